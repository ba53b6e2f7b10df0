#!/usr/bin/env bash
# Times `tessera run nbody` beside its variant omp and beside REBOUND, from tiny to ten times the
# usual size, on the cores that it is allowed. For two: taskset -c 0,1 tests/bench/nbody.sh
#
#   tests/bench/nbody.sh [direct] [single] [tree] [cells] [rebound] [gpu]     default: all
#
# BUILD may name the build folder, and RUNS the number of runs, of which the fastest counts.
# "Run" is the app's own `seconds`. "Whole" is the process, which also reads and writes a table of
# text and finds two energies. docs/nbody.md says how to build the part for REBOUND.
set -euo pipefail
export LC_ALL=C
build=${BUILD:-$(dirname "${BASH_SOURCE[0]}")/../../build} runs=${RUNS:-3} cores=$(nproc)
tessera=$build/bin/tessera
(($# > 0)) || set -- direct single tree cells rebound gpu
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# best WORDS...: prints the least seconds of the run, and of the whole process.
best() {
  local run start seconds
  for ((run = 0; run < runs; ++run)); do
    start=$EPOCHREALTIME
    seconds=$("$tessera" run nbody --input "$folder/in" --output "$folder/out" --json "$@" |
      grep -o '"seconds": *[^,]*') || exit
    echo "${seconds#*:} $start $EPOCHREALTIME"
  done | awk 'NR == 1 || $1 < run { run = $1 } NR == 1 || $3 - $2 < whole { whole = $3 - $2 }
              END { print run, whole }'
}

# row TITLE BODIES STEPS WORDS...: the options in `ours` against those in `theirs`.
row() {
  local title=$1 bodies=$2 steps=$3 fast slow
  shift 3
  "$tessera" run nbody --size "$bodies" --steps 0 --devices none --output "$folder/in" "$@" >/dev/null
  fast=$(best --steps "$steps" "${ours[@]}" "$@")
  slow=$(best --steps "$steps" "${theirs[@]}" "$@")
  awk '{ printf "%-8s %8d %6d  %8.4f %8.4f %6.2f  %8.3f %8.3f %6.2f\n", $1, $2, $3, $4, $6, $6 / $4,
         $5, $7, $7 / $5 }' <<<"$title $bodies $steps $fast $slow"
}

heading() {
  printf '\n%-8s %8s %6s  %8s %8s %6s  %8s %8s %6s\n' "" bodies steps "$1" "$2" ratio whole whole ratio
}

# A gas with about 50 bodies within the cutoff.
cells() {
  row cells "$1" "$2" --method cells --box 1 --softening 0.001 \
    --cutoff "$(awk -v n="$1" 'BEGIN { print (12 / n) ^ (1 / 3) }')"
}

rebound() {
  local order result
  for order in monopole quadrupole; do
    [[ $order == monopole && $1 -gt 10000 ]] && continue # It only falls further behind.
    result=$("$build/bench/rebound-$order" "$@")
    awk '{ printf "%-10s %8d %5d %5.2f %9s %6.3f  %8.4f %8.4f %6.1f\n", $1, $2, $3, $4, $5, $6, $7, $8,
           $8 / $7 }' <<<"$order $* $result"
  done
}

echo "nbody on $cores cores, in seconds; the best of $runs"
scale=$((cores > 4 ? 4 : 1))
for part; do
  ours=(--devices none) theirs=(--devices none --variant omp)
  case $part in
    direct | single)
      [[ $part == single ]] && precision=single || precision=double
      heading tiled omp
      for size in 16,20000 128,2000 1024,100 4096,$((20 * scale)) 40960,$scale; do
        row "$part" "${size%,*}" "${size#*,}" --precision "$precision"
      done
      ;;
    tree)
      heading tiled omp
      for size in 128,1000 4096,50 100000,$((4 * scale)) 1000000,$scale; do
        row tree "${size%,*}" "${size#*,}" --method tree
      done
      ;;
    cells)
      heading tiled omp
      for size in 128,1000 4096,200 100000,$((10 * scale)) 1000000,$((4 * scale)); do
        cells "${size%,*}" "${size#*,}"
      done
      ;;
    rebound)
      [[ -x $build/bench/rebound-monopole ]] || { echo "REBOUND was not built"; continue; }
      printf '\n%-10s %8s %5s %5s %9s %6s  %8s %8s %6s\n' \
        REBOUND bodies steps theta error theirs tiled REBOUND ratio
      rebound 1000 20 0.5
      rebound 10000 $((3 * scale)) 0.5
      rebound 100000 "$scale" 0.5
      rebound 100000 "$scale" 1
      ((cores <= 4)) || rebound 1000000 1 1
      ;;
    gpu)
      [[ $("$tessera" machine) == *cuda0* ]] || { echo "There is no GPU"; continue; }
      ours=(--devices cuda) theirs=(--devices none)
      heading GPU cores
      row direct 4096 100
      row direct 65536 4
      row single 65536 4 --precision single
      row tree 1000000 8 --method tree
      cells 1000000 32
      ;;
    *) echo "there is no part '$part'" >&2 && exit 2 ;;
  esac
done
