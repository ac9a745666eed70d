#!/bin/bash
# Runs the tests that need real servers and tools. Arguments go to vitest.
set -euo pipefail
cd "$(dirname "$0")/../.."

bash test/programs.sh services
export PATH=$PATH:${KUBEMEND_LAB_PREFIX:-/opt/kubemend-lab}/bin
npm run --silent build
exec node_modules/.bin/vitest run --project services "$@"
