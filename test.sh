#!/usr/bin/env bash
# Installs what is missing, builds everything, and runs the tests. Arguments go to CTest, as in
# `./test.sh -R Life`.
set -euo pipefail
root=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
source "$root/scripts/common.sh"

install_missing "${build_packages[@]}" "${test_packages[@]}"
build "$root/build" all -DTESSERA_TESTS=ON
ctest --test-dir "$root/build" "${ctest_options[@]}" "$@"
