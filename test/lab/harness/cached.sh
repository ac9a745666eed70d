#!/bin/bash
# Runs COMMAND in an empty folder that then becomes FOLDER, unless that exists. A second caller waits for the first.
# Usage: cached.sh FOLDER COMMAND...
set -euo pipefail
folder=$1
shift

mkdir -p "$(dirname "$folder")"
exec 9>"$folder.lock"
flock 9
[[ ! -d $folder ]] || exit 0
rm -rf --one-file-system "$folder.part"
mkdir "$folder.part"
(cd "$folder.part" && "$@")
mv "$folder.part" "$folder"
