#!/usr/bin/env bash
# Installs what is missing, builds the tessera command, and runs it with these arguments.
set -euo pipefail
root=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
source "$root/scripts/common.sh"

install_missing "${build_packages[@]}"
# The viewer's packages are large, so they wait until it is wanted. CMake then looks for them again.
if [[ (${1-} == view || " $* " == *" --live "*) &&
  ! -e $root/build/lib/tessera/libtessera_viewer.so ]]; then
  install_missing "${viewer_packages[@]}"
  build "$root/build" tessera_cli -DTESSERA_VIEWER=ON
fi
# So do OpenCL's headers. A platform comes with the device's driver, and is the user's to choose.
if [[ " $* ${TESSERA_DEVICES:+--devices=$TESSERA_DEVICES}" =~ --devices[\ =][^\ ]*opencl &&
  ! -e $root/build/lib/tessera/libtessera_opencl.so ]]; then
  install_missing "${opencl_packages[0]}"
  build "$root/build" tessera_cli -DTESSERA_OPENCL=ON
fi
# And MPI's, until Open MPI's mpirun starts this script. Its ranks take turns, and the first builds.
if [[ -n ${OMPI_COMM_WORLD_SIZE-} ]]; then
  (
    flock 8
    [[ ! -e $root/build/lib/tessera/libtessera_mpi.so ]] || exit 0
    # A cluster's own MPI has its own headers.
    if [[ $(command -v mpirun) -ef /usr/bin/mpirun ]]; then install_missing "${mpi_packages[0]}"; fi
    build "$root/build" tessera_cli -DTESSERA_MPI=ON
  ) 8<"$root/run.sh"
fi
if (($# > 0)); then
  build "$root/build" tessera_cli
  exec "$root/build/bin/tessera" "$@"
fi

build "$root/build" tessera_first_run
"$root/build/apps/cli/tessera_first_run" run life --devices none
self=$(printf %q "$0")
cat <<END

That was Conway's Life, run as tiled tasks. Try these; the first builds the rest of the command:
  $self run life --output life.png
  $self run cholesky --size 4096 --check --trace cholesky.trace
  $self report cholesky.trace
  $self view cholesky.trace
  $self list
  $self run life --help
END
