#!/bin/bash
# Installs the lab's programs, and builds kubemend.
set -euo pipefail
cd "$(dirname "$0")/../.."

if ((EUID != 0)); then
  echo "The lab needs root: it makes namespaces and runs kubelets." >&2
  exit 1
fi
bash test/programs.sh lab
[[ -n ${KUBEMEND_LAB_NO_BUILD:-} ]] || npm run --silent build
