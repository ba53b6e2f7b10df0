#!/usr/bin/env bash
# vectorised_test.sh PROGRAM: every AVX-512 loop in it, the helper's and OpenMP's, multiplies whole
# vectors and calls no formula. One call that is left behind makes a stencil five times slower.
set -euo pipefail
objdump -dC --no-show-raw-insn "$1" | awk '
  /^[0-9a-f]+ </ { name = /^[0-9a-f]+ <auto tessera::detail::with_avx512</ && !/\.cold/ ? $0 : ""; if (name) vectors[name] = 0; next }
  name && /vmulpd.*zmm/ { ++vectors[name] }
  name && /\tcall/ && !/__stack_chk_fail/ { print "a call in " name; failed = 1 }
  END {
    for (name in vectors) if (++count && !vectors[name]) { print "no vectors in " name; failed = 1 }
    exit failed || count < 6
  }'
