#!/usr/bin/env bash
# Records a run of Cholesky, predicts from it the time under other policies, and measures those.
# That is done RUNS times, because a machine's speed drifts; the table has the medians.
#
#   tests/bench/prediction.sh [RUNS [OPTIONS OF run cholesky...]]    default: 5 --devices none
#
# RECORDED names the policy that is recorded, POLICIES the others, and TESSERA the command. With
# KEEP=FOLDER the traces and cost models stay there.
set -euo pipefail
export LC_ALL=C
runs=${1:-5}
if (($# > 1)); then options=("${@:2}"); else options=(--devices none); fi
tessera=${TESSERA:-$(dirname "${BASH_SOURCE[0]}")/../../build/bin/tessera}
recorded=${RECORDED:-heft}
read -ra policies <<<"${POLICIES:-eager prio dmda}"

folder=${KEEP:-$(mktemp -d)}
[[ -n ${KEEP:-} ]] || trap 'rm -rf "$folder"' EXIT
mkdir -p "$folder/models"
export XDG_CACHE_HOME=$folder/cache

field() { sed -n "s/^  \"$1\": *\([^,]*\),\?$/\1/p"; }
cholesky() { "$tessera" run cholesky "${options[@]}" --json --scheduler "$@" | field seconds; }
# Every run starts from the same cost models.
thaw() { rm -rf "$XDG_CACHE_HOME" && cp -r "$folder/models" "$XDG_CACHE_HOME"; }

# A simulated policy knows the kernels' times, so a real one has to have learnt them.
# With a GPU the recorded policy may leave the cores idle, so they learn the GPU's tiles alone.
"$tessera" run cholesky --size 6144 --tile 1024 --devices none --scheduler dmda >/dev/null
cholesky "$recorded" >/dev/null
cholesky "$recorded" >/dev/null
[[ ! -d $XDG_CACHE_HOME ]] || cp -r "$XDG_CACHE_HOME/." "$folder/models"

for ((run = 0; run < runs; ++run)); do
  trace=$folder/$recorded.$run.trace
  thaw && cholesky "$recorded" --trace "$trace" >/dev/null
  for policy in "${policies[@]}"; do
    thaw
    predicted=$("$tessera" simulate "$trace" --scheduler "$policy" --json | field program_end)
    real=$(cholesky "$policy" ${KEEP:+--trace "$folder/$policy.$run.trace"})
    echo "$predicted $real" >>"$folder/$policy.seconds"
  done
done

# Prints the median, the least and the most.
summary() {
  sort -g | awk '{ x[NR] = $1 } END { print (x[int((NR + 1) / 2)] + x[int(NR / 2) + 1]) / 2, x[1], x[NR] }'
}
printf '%-12s %28s %28s\n' policy 'real seconds (least to most)' 'error (least to most)'
for policy in "${policies[@]}"; do
  read -ra real < <(cut -d' ' -f2 "$folder/$policy.seconds" | summary)
  read -ra error < <(awk '{ print 100 * ($1 / $2 - 1) }' "$folder/$policy.seconds" | summary)
  printf '%-12s %9.4f (%.4f to %.4f) %+9.1f%% (%+.1f to %+.1f)\n' "$policy" "${real[@]}" "${error[@]}"
done
