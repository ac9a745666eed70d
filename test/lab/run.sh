#!/bin/bash
# Runs the real-cluster tests, each file in a sandbox of its own.
# Usage: run.sh [part of a file's path]... [vitest options]
set -euo pipefail
cd "$(dirname "$0")/../.."

filters=()
while (($#)) && [[ $1 != -* ]]; do
  filters+=(-e "$1")
  shift
done
# The long tests run only when a filter names them.
((${#filters[@]})) || filters=(-v -e test/lab/long/)
files=$(find test/lab -name '*.test.ts' | sort | grep -F "${filters[@]}") || {
  echo "No lab test matches. There are: $(find test/lab -name '*.test.ts' -printf '%P ')" >&2
  exit 2
}

bash test/lab/prepare.sh

xargs -P "${KUBEMEND_LAB_JOBS:-1}" -I{} \
  bash test/lab/sandbox.sh {} node_modules/.bin/vitest run --config test/lab/vitest.config.ts {} "$@" \
  <<<"$files" || exit 1
