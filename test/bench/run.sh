#!/bin/bash
# Measures kubemend against baselines, inside the lab's sandbox. See docs/performance.md.
# Usage: run.sh [--quick] [ROW]...
set -euo pipefail
cd "$(dirname "$0")/../.."

bash test/lab/prepare.sh
bash test/programs.sh services
exec bash test/lab/sandbox.sh bench node --import ./test/bench/typescript.mjs test/bench/main.ts "$@"
