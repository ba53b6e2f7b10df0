# What run.sh, test.sh and .ci/run share. They set $root, the checkout, and then source this.
# Nothing here reads standard input or writes standard output: those are the program's.

build_packages=(g++ cmake ninja-build pkgconf libboost-context-dev libfmt-dev libhwloc-dev
  libcli11-dev libhwy-dev liblapacke-dev libopenblas-dev libstb-dev nlohmann-json3-dev
  libgraphviz-dev libpng-dev libpugixml-dev libboost-math-dev)
# Without these everything but `tessera view` builds.
viewer_packages=(libimgui-dev libsdl2-dev libfontconfig-dev fonts-open-sans fonts-dejavu-core)
# Without the first there is no OpenCL driver, and without the second its tests need a GPU.
opencl_packages=(ocl-icd-opencl-dev pocl-opencl-icd)
# Without the first a program has one rank. The second has mpirun.
mpi_packages=(libopenmpi-dev openmpi-bin)
test_packages=(libgmock-dev libgtest-dev spin graphviz pajeng patch xvfb xdotool
  "${viewer_packages[@]}" "${opencl_packages[@]}" "${mpi_packages[@]}")

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(env -u OMP_NUM_THREADS nproc)}
ctest_options=(--parallel "$jobs" --output-on-failure --no-tests=error)

# install_missing PACKAGE...
install_missing() {
  # On other systems CMake says what it lacks.
  command -v apt-get >/dev/null || return 0
  local installed package missing=() as_root=()
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null) || true
  for package; do
    # A program may have come from elsewhere. The package ninja-build has the program ninja.
    if [[ $'\n'$installed$'\n' != *$'\n'"installed $package"$'\n'* ]]; then
      command -v "${package%-build}" >/dev/null || missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  ((EUID == 0)) || as_root=(sudo)
  echo "Tessera needs these packages: ${missing[*]}" >&2
  # Without a terminal, sudo fails instead of asking for a password.
  if "${as_root[@]}" true 2>/dev/null; then
    "${as_root[@]}" apt-get update -q </dev/null >&2 || true # One dead source need not matter.
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -qy --no-install-recommends "${missing[@]}" </dev/null >&2 && return 0
  fi
  echo "They could not be installed. This command installs them:" >&2
  echo "  sudo sh -c 'apt-get update && apt-get install -y ${missing[*]}'" >&2
  return 1
}

is_configured() {
  [[ -e $1/build.ninja || -e $1/Makefile ]] &&
    [[ $(sed -n 's/^CMAKE_HOME_DIRECTORY:INTERNAL=//p' "$1/CMakeCache.txt") -ef $root ]]
}

# configure FOLDER OPTION...: keeps the folder's other settings, unless the checkout has moved.
configure() {
  local folder=$1
  shift
  if ! is_configured "$folder"; then
    cmake --fresh -G Ninja -S "$root" -B "$folder" "$@"
  elif (($# > 0)); then
    cmake -S "$root" -B "$folder" "$@"
  fi </dev/null >&2
}

# build FOLDER TARGET OPTION...: configures and builds, in silence if there is nothing to do.
build() (
  local folder=$1 target=$2
  shift 2
  mkdir -p "$folder"
  exec 9<"$folder" # Two scripts that start together take turns.
  flock 9
  configure "$folder" "$@"
  cmake --build "$folder" --target "$target" --parallel "$jobs" </dev/null |
    sed -u '/Re-checking globbed directories/d; /^ninja: no work to do/d' >&2
)
