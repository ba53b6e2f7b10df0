#!/usr/bin/env bash
# Records one run of Cholesky, predicts its time under other policies, and then measures those.
#
#   tests/bench/prediction.sh [RUNS [OPTIONS OF run cholesky...]]    default: 5 --devices none
#
# RECORDED names the policy that is recorded, POLICIES the others, and TESSERA the command. With
# KEEP=FOLDER the traces and cost models stay there. Real times are medians of interleaved runs.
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
  if ((run == runs / 2)); then thaw && cholesky "$recorded" --trace "$folder/recorded.trace" >/dev/null; fi
  for policy in "$recorded" "${policies[@]}"; do
    thaw
    cholesky "$policy" ${KEEP:+--trace "$folder/$policy.$run.trace"} >>"$folder/$policy.seconds"
  done
done

thaw
printf '%-12s %10s %10s %21s %7s\n' policy predicted real 'least to most' error
for policy in "$recorded" "${policies[@]}"; do
  predicted=$("$tessera" simulate "$folder/recorded.trace" --scheduler "$policy" --json | field program_end)
  sort -g "$folder/$policy.seconds" | awk -v policy="$policy" -v predicted="$predicted" '
    { time[NR] = $1 }
    END {
      real = (time[int((NR + 1) / 2)] + time[int(NR / 2) + 1]) / 2
      printf "%-12s %10.4f %10.4f %10.4f %10.4f %+6.1f%%\n", policy, predicted, real, time[1],
        time[NR], 100 * (predicted / real - 1)
    }'
done
