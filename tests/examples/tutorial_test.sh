#!/usr/bin/env bash
# tutorial_test.sh TESSERA ROOT: the tutorial's policies build, are valid, and give its figures.
set -euo pipefail
tessera=$1 page=$2/docs/scheduler-tutorial.md
cd "$2/apps/examples/plug-ins"
XDG_CACHE_HOME=$(mktemp -d)
export XDG_CACHE_HOME LC_ALL=C
trap 'rm -rf "$XDG_CACHE_HOME"' EXIT
unset TESSERA_TRACE

figures=""
for policy in fifo.cpp fastest.cpp soonest.cpp; do
  figures+=$("$tessera" simulate cholesky:tiles=12 --platform desktop.json --scheduler $policy --check |
    awk '$1 == "makespan" { printf "**%.0f ms**", $2 * 1000 }')
  "$tessera" run cholesky --size 300 --tile 50 --cpus 3 --devices none --scheduler $policy --check
done
stated=$(grep -o '\*\*[0-9]* ms\*\*' "$page" | tr -d '\n')
if [[ -z $figures || $figures != "$stated" ]]; then
  echo "the policies take $figures, but the tutorial says $stated"
  exit 1
fi
