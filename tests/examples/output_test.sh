#!/usr/bin/env bash
# output_test.sh PROGRAM EXPECTED: an example prints the same under every policy and worker count.
set -euo pipefail
unset TESSERA_TRACE
export XDG_CACHE_HOME=/dev/null # Nothing is read from the user's cache, or stored there.

for setting in auto,1 auto,4 ws,2 heft,3 static,2; do
  export TESSERA_SCHEDULER=${setting%,*} TESSERA_CPUS=${setting#*,}
  if ! "$1" 2>&1 | diff -u "$2" -; then
    echo "$1 failed with TESSERA_SCHEDULER=$TESSERA_SCHEDULER TESSERA_CPUS=$TESSERA_CPUS"
    exit 1
  fi
done
