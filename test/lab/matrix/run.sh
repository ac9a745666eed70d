#!/bin/bash
# Injects faults into real clusters under one alert name, and prints what was injected against what was diagnosed.
set -euo pipefail

usage="Usage: npm run matrix -- [--only REGEXP] [--sample N] [--seed TEXT] [--repair[=REGEXP]] [--jobs N]"
export MATRIX_SAMPLE=all MATRIX_REPAIR=
while (($#)); do
  case $1 in
    --only | --sample | --seed | --jobs)
      (($# > 1)) || { echo "$1 needs a value. $usage" >&2 && exit 2; }
      option=${1#--}
      export "MATRIX_${option^^}=$2"
      shift
      ;;
    --repair) MATRIX_REPAIR=. ;;
    --repair=*) MATRIX_REPAIR=${1#*=} ;;
    *) echo "Unknown option $1. $usage" >&2 && exit 2 ;;
  esac
  shift
done
exec bash "$(dirname "$0")/../run.sh" matrix/matrix.test.ts
