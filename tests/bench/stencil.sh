#!/usr/bin/env bash
# Times the stencil apps and three more stencils beside their OpenMP versions.
#
#   tests/bench/stencil.sh [RUNS [PATTERN]]     defaults: 3 runs of every case
#
# CORES lists the core counts, and TESSERA and PORTS may name the two programs. The two sides take
# turns, and times are medians. "whole" is one run of the command with its input and output in files.
set -euo pipefail
export LC_ALL=C
runs=${1:-3} pattern=${2:-.}
build=$(dirname "${BASH_SOURCE[0]}")/../../build
tessera=${TESSERA:-$build/bin/tessera} ports=${PORTS:-$build/bench/stencil_ports}
for program in "$tessera" "$ports"; do
  [[ -x $program ]] || { echo "$program is missing: ./test.sh builds it" >&2; exit 1; }
done
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# For each: tiny, the usual size, ten times its cells, and beyond any cache.
cases="heat 64 2000
heat 512 1000
heat 1620 200
heat 6000 96
heat 24x24x24 1000
heat 64x64x64 500
heat 138x138x138 200
heat 350x350x350 80
wave 32 400
wave 96 200
wave 207 100
wave 400 72
ocean 66 2000
ocean 258 1000
ocean 816 300
ocean 6000 48
adi 1000 50
adi 6000 10
chip 200 2000
chip 5000 96
nine 200 2000
nine 5000 64
coupled 200 2000
coupled 5000 64"

mapfile -t allowed < <(awk '/^Cpus_allowed_list/ {
  count = split($2, ranges, ",")
  for (i = 1; i <= count; i++) {
    ends = split(ranges[i], range, "-")
    for (cpu = range[1]; cpu <= range[ends]; cpu++) print cpu
  } }' /proc/self/status)

on_cores() { taskset -c "$(IFS=,; echo "${allowed[*]:0:cores}")" "$@"; }
run_app() { on_cores "$tessera" run "$name" --devices none --json "$@"; }
seconds() { run_app --size "$size" --steps "$steps" "$@" | sed -n 's/.*"seconds": *\([^,}]*\).*/\1/p'; }
median() { cut -d' ' -f"$1" "$folder/times" | sort -g | sed -n "$(((runs + 1) / 2))p"; }

whole_command() {
  local source=(--size "$size")
  # The output of wave is no velocity field.
  if [[ $name != wave ]]; then
    run_app --size "$size" --steps 1 --output "$folder/in.npy" >/dev/null
    source=(--input "$folder/in.npy")
  fi
  local start=$EPOCHREALTIME
  run_app "${source[@]}" --steps "$steps" --output "$folder/out.npy" >/dev/null
  awk -v start="$start" -v end="$EPOCHREALTIME" 'BEGIN { printf "%.3f", end - start }'
}

for cores in ${CORES:-$(printf '%s\n' 2 "${#allowed[@]}" | uniq)}; do
  printf '%-24s %6s %9s %9s %7s %8s\n' "$cores cores" steps "omp s" "tessera s" ratio "whole s"
  while read -r name size steps; do
    whole=
    if [[ $name =~ ^(chip|nine|coupled)$ ]]; then
      for ((run = 0; run < runs; ++run)); do on_cores "$ports" "$name" "$size" "$steps"; done
    else
      for ((run = 0; run < runs; ++run)); do
        omp=$(seconds --variant omp)
        default=$(seconds)
        echo "$omp $default"
      done
      whole=$(whole_command)
    fi >"$folder/times"
    awk -v what="$name $size" -v steps="$steps" -v omp="$(median 1)" -v own="$(median 2)" -v whole="$whole" \
      'BEGIN { printf "%-24s %6d %9.4f %9.4f %7.2f %8s\n", what, steps, omp, own, omp / own, whole }'
  done < <(grep -E -e "$pattern" <<<"$cases")
done
