#!/usr/bin/env bash
# install_test.sh BUILD_FOLDER LIBDIR: installs, moves the tree, and uses it as an outsider would.
set -euxo pipefail
build=$1 libdir=$2
outside=$(dirname "$(readlink -f "$0")")/outside
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export XDG_CACHE_HOME="$work/cache"

cmake --install "$build" --prefix "$work/first"
prefix="$work/moved here"
mv first "$prefix"
# Had anything a path into the build folder, it would work here and nowhere else.
if grep -rlF "$build" "$prefix/$libdir"/{cmake,pkgconfig}; then exit 1; fi

cmake -S "$outside" -B cmake -DCMAKE_PREFIX_PATH="$prefix" -DWITH_CUDA="${CUDACXX:+ON}"
cmake --build cmake
[[ $(cmake/sum) == 5050 ]]
if [[ -n ${CUDACXX-} ]]; then [[ $(cmake/answer) == 42 ]]; fi

# xargs undoes the escapes that pkg-config puts before spaces.
PKG_CONFIG_PATH="$prefix/$libdir/pkgconfig" pkg-config --cflags --libs tessera |
  xargs "${CXX:-c++}" "$outside/sum.cpp" -o sum
[[ $(./sum) == 5050 ]]

# A plug-in is compiled against the headers that moved with the library.
[[ $(TESSERA_SCHEDULER="$outside/../../../apps/examples/plug-ins/fifo.cpp" ./sum) == 5050 ]]
grep -qF "$work/moved\ here/" cache/tessera/plug-ins/fifo-*.inputs

if [[ -e $build/bin/tessera ]]; then
  [[ $(ldd "$prefix/bin/tessera") == *"$prefix"* ]]
  "$prefix/bin/tessera" run life --check
  "$prefix/bin/tessera" run cholesky --size 300 --check # Its kernels are in a module.

  # A starter finds the Tessera that wrote it, and prints what its guide says.
  "$prefix/bin/tessera" new app plate
  "$prefix/bin/tessera" new app cluster --kind nbody
  if "$prefix/bin/tessera" new app plate --kind nbody; then exit 1; fi
  if "$prefix/bin/tessera" new app 'a)b'; then exit 1; fi
  for starter in plate:stencil cluster:nbody; do
    name=${starter%:*}
    cmake -S "$name" -B "$name/build" -DCMAKE_BUILD_TYPE=None
    cmake --build "$name/build"
    "$name/build/$name" | diff - "$outside/../../../apps/examples/${starter#*:}_port.out"
  done
fi

# To find that there is no display, a user's program has to load the live window's module.
if [[ -e $build/lib/tessera/libtessera_live.so ]]; then
  [[ $(env -u DISPLAY -u WAYLAND_DISPLAY cmake/sum --live) == *"there is no display"* ]]
fi
