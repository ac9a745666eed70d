#!/bin/bash
# Measures kubemend against baselines, inside the lab's sandbox. See docs/performance.md.
# Usage: run.sh [--quick] [ROW]...
set -euo pipefail
cd "$(dirname "$0")/../.."

if ((EUID != 0)); then
  echo "The benchmark needs root: it makes namespaces and runs kubelets." >&2
  exit 1
fi

bash test/programs.sh lab
bash test/programs.sh services
[[ -n ${KUBEMEND_LAB_NO_BUILD:-} ]] || npm run --silent build
exec bash test/lab/sandbox.sh bench node --import ./test/bench/typescript.mjs test/bench/main.ts "$@"
