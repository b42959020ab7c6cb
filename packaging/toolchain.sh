# shellcheck shell=bash disable=SC2154 # ./dev reads this after prerequisites.sh
# The compilers and libraries for other platforms, from conda-forge. Each set is fetched once into the cache.

# The libraries are the release's own versions, or the nearest that conda-forge has, so that a build also shows
# that the source suits that release. hwloc's headers must be 2.3 or later for dies and HBM; the programs still run
# on RHEL 8's hwloc 2.2.
declare -A toolchain_compiler=(
  [el8]="gxx_linux-64=12.4 sysroot_linux-64=2.28"
  [el9]="gxx_linux-64=11.4 sysroot_linux-64=2.34"
  [aarch64]="gxx_linux-aarch64=14.3 sysroot_linux-aarch64=2.28"
)
common_libraries="libhwloc=2.4.1 libnuma=2.0.16 libsystemd0=249 utfcpp=3.2.1"
declare -A toolchain_libraries=(
  [el8]="fmt=6.2.1 spdlog=1.5.0 nlohmann_json=3.6.1 openssl=1.1.1k sqlite=3.26.0 $common_libraries"
  [el9]="fmt=8.1.1 spdlog=1.10.0 nlohmann_json=3.11.3 openssl=3.0.7 sqlite=3.34.0 $common_libraries"
  [aarch64]="fmt=8.1.1 nlohmann_json=3.11.3 utfcpp=3.2.1" # only their headers
)
# What the tests put beside each release's glibc, to make a root that stands in for that release.
common_root="python=3.9 pytest pytest-xdist bash coreutils grep sed gawk procps-ng libnuma=2.0.16 libsystemd0=249"
declare -A test_root_packages=(
  [el8]="openssl=1.1.1 libhwloc=2.0.3 $common_root"
  [el9]="openssl=3.0 libhwloc=2.4.1 $common_root"
)

# from_conda_forge DIRECTORY PACKAGES [OPTION...]: does nothing if the directory has just those packages.
from_conda_forge() {
  local directory=$1 packages
  read -ra packages <<<"$2"
  [[ $(cat "$directory/.packages" 2>/dev/null) != "$2" ]] || return 0
  command -v micromamba >/dev/null || refuse "builds for other platforms take their compiler from conda-forge," \
    "through micromamba. Put micromamba on your PATH (see https://mamba.readthedocs.io), then run this again."
  say "installing $2 from conda-forge into $directory"
  rm -rf "$directory"
  micromamba create -q -y -p "$directory" --override-channels -c conda-forge "${@:3}" "${packages[@]}"
  echo "$2" >"$directory/.packages"
}

# get_toolchain NAME: afterwards packaging/toolchain.cmake can use it.
get_toolchain() {
  [[ $(uname -m) == x86_64 ]] || refuse "builds for other platforms need an x86-64 machine. Here, run ./dev package."
  export NODEWARD_TOOLCHAIN=$cache/toolchains/$1
  from_conda_forge "$NODEWARD_TOOLCHAIN/compiler" "${toolchain_compiler[$1]}"
  from_conda_forge "$NODEWARD_TOOLCHAIN/libraries" "${toolchain_libraries[$1]}" --no-deps
  # These compilers would write their own directory into each program's RPATH.
  local specs libraries=$NODEWARD_TOOLCHAIN/libraries
  for specs in "$NODEWARD_TOOLCHAIN"/compiler/lib/gcc/*/*/specs; do
    ! grep -q -e -rpath "$specs" || sed -i 's/-rpath [^ }]*//g' "$specs"
  done
  [[ -e $libraries/lib/libsystemd.so.0 ]] || return 0
  # That package has only the library. The tests check that we call nothing which the release's systemd lacks.
  ln -sfn /usr/include/systemd "$libraries/include/systemd"
  ln -sf libsystemd.so.0 "$libraries/lib/libsystemd.so"
  printf '%s\n' 'Name: libsystemd' 'Description: systemd' 'Version: 249' "Libs: -L$libraries/lib -lsystemd" \
    >"$libraries/lib/pkgconfig/libsystemd.pc"
}

get_test_root() {
  from_conda_forge "$cache/toolchains/$1/root" "${test_root_packages[$1]}"
}
