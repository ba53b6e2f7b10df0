#!/usr/bin/env bash
# Times `tessera run life` beside Golly's QuickLife on one random board, then on more cores.
#
#   tests/bench/life.sh [SIZE [STEPS [RUNS]]]     defaults: 8192 1000 3
#
# TESSERA and BGOLLY may name the two programs. Times are medians, and leave out reading the file.
set -euo pipefail
export LC_ALL=C
size=${1:-8192} steps=${2:-1000} runs=${3:-3}
tessera=${TESSERA:-$(dirname "${BASH_SOURCE[0]}")/../../build/bin/tessera}
bgolly=${BGOLLY:-bgolly}
for program in "$tessera" "$bgolly"; do
  command -v "$program" >/dev/null ||
    { echo "$program is missing: ./run.sh builds tessera, and Debian's golly has bgolly" >&2; exit 1; }
done

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
board=$folder/board.rle

# Both run it on the unbounded plane, because QuickLife is much slower on a bounded board.
"$tessera" run life --size "$size" --steps 0 --devices none --output "$board" >/dev/null
sed -i '/^#/d; s/:P[0-9,]*$//' "$board"

# The one-core runs are held to the same processor, Tessera's submitting thread included.
processor=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
one_core=(taskset -c "$processor")

# Each of these prints seconds and a population.
quicklife() {
  # It stamps each generation and each population that it prints; the last step lies between them.
  "${one_core[@]}" "$bgolly" -a QuickLife -M 16384 -b -m "$steps" -i "$steps" "$board" 2>&1 |
    awk '$2 == "pop" { gsub(",", "", $3); cells = $3; if (start == "") start = $1; next }
         { end = $1 }
         END { print end - start, cells }'
}
life() {
  local cpus=$1 devices=$2
  shift 2
  "$@" "$tessera" run life --input "$board" --steps "$steps" --cpus "$cpus" --devices "$devices" --json |
    tr -d ' "\n' | awk -F: -v RS='[,{}]' '{ value[$1] = $2 } END { print value["seconds"], value["population"] }'
}

row() {
  local name=$1 results seconds
  shift
  results=$(for ((run = 0; run < runs; ++run)); do "$@" || exit; done | sort -g)
  read -r seconds _ < <(sed -n "$((runs / 2 + 1))p" <<<"$results")
  : "${golly_seconds:=$seconds}" "${population:=${results##* }}"
  if [[ -z $population ]] || grep -qv " $population\$" <<<"$results"; then
    echo "$name: not every population is QuickLife's, '$population':"$'\n'"$results" >&2
    exit 1
  fi
  [[ $1 == quicklife ]] || : "${one_core_seconds:=$seconds}"
  awk -v name="$name" -v t="$seconds" -v golly="$golly_seconds" -v one="${one_core_seconds:-}" \
    -v cells="$((size * size * steps))" 'BEGIN {
      printf "%-22s %9.4f %9.1f %11.1f %9s\n", name, t, cells / t / 1e9, golly / t,
             one == "" ? "" : sprintf("%.2f", one / t) }'
}

echo "Life on ${size}x$size random cells, $steps steps; median of $runs"
printf '%-22s %9s %9s %11s %9s\n' "" seconds Gcell/s "x QuickLife" "x 1 core"
row "QuickLife, 1 core" quicklife
row "Tessera, 1 core" life 1 none "${one_core[@]}"
cores=$(nproc)
for ((cpus = 2; cpus < 2 * cores; cpus *= 2)); do
  used=$((cpus < cores ? cpus : cores))
  row "Tessera, $used cores" life "$used" none
done
if "$tessera" machine | grep -q '\bcuda0\b'; then row "Tessera, GPU" life "$cores" cuda; fi
echo "Every run ended with $population live cells."
