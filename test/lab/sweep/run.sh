#!/bin/bash
# Breaks one of 100 nodes at a time, and scores what `kubemend diagnose` says. See main.ts for the options.
set -euo pipefail
cd "$(dirname "$0")/../../.."

if ((EUID != 0)); then
  echo "The lab needs root: it makes namespaces." >&2
  exit 1
fi
bash test/programs.sh lab
[[ -n ${KUBEMEND_LAB_NO_BUILD:-} ]] || npm run --silent build
exec bash test/lab/sandbox.sh sweep node_modules/.bin/jiti test/lab/sweep/main.ts "$@"
