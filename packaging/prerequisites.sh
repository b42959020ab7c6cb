# shellcheck shell=bash disable=SC2034 # ./dev reads this, and uses the lists
# What each of ./dev's commands needs of the distribution, and how to get it.

# Each entry is DEBIAN_NAME or DEBIAN_NAME:FEDORA_NAME.
build_packages=(g++:gcc-c++ cmake ninja-build ccache libfmt-dev:fmt-devel libhwloc-dev:hwloc-devel
  libnuma-dev:numactl-devel libc6-dev:glibc-static g++:libstdc++-static nlohmann-json3-dev:json-devel
  pkgconf:pkgconf-pkg-config libsystemd-dev:systemd-devel libspdlog-dev:spdlog-devel libsqlite3-dev:sqlite-devel
  libssl-dev:openssl-devel libutfcpp-dev:utf8cpp-devel scdoc)
packaging_tools=(rpm:rpm-build)
! command -v dpkg-query >/dev/null || packaging_tools+=(build-essential debhelper)
unit_packages=(libgtest-dev:gtest-devel libgmock-dev:gmock-devel librapidcheck-dev:rapidcheck-devel
  libbenchmark-dev:google-benchmark-devel)
test_packages=(python3-pytest python3-pytest-xdist strace gdb procps:procps-ng fio sysstat util-linux locales:glibc-locale-source
  hwloc-nox:hwloc openmpi-bin:openmpi qemu-system-x86 busybox-static:busybox iproute2:iproute nftables openssl kmod)
vm_packages=(python3-pytest python3-pytest-xdist qemu-system-x86 mmdebstrap e2fsprogs kmod lintian
  busybox-static:busybox xfsprogs dmsetup:device-mapper iproute2:iproute libtirpc3 libwrap0 libxml2)
portable_packages=(python3-pytest python3-pytest-xdist binutils qemu-user busybox-static:busybox)
slurm_services=(slurmctld:slurm-slurmctld slurmd:slurm-slurmd munge)
slurm_packages=(slurm-client:slurm iproute2:iproute)
mpi_packages=(libopenmpi-dev:openmpi-devel mpich libmpich-dev:mpich-devel)
fuzz_packages=(clang-16:clang libclang-rt-16-dev:compiler-rt)
lint_packages=(git clang-format-16:clang-tools-extra clang-tidy-22:clang-tools-extra shellcheck:ShellCheck
  mypy:python3-mypy black flake8:python3-flake8)
bench_packages=(python3 fio task-spooler time procps:procps-ng strace sysstat util-linux numactl hwloc-nox:hwloc)

cache=${XDG_CACHE_HOME:-$HOME/.cache}/nodeward

say() { printf '== %s\n' "$*" >&2; }
refuse() { printf './dev: %s\n' "$*" >&2 && exit 2; }

need() {
  local entry missing=() as_root=()
  for entry in "$@"; do
    if command -v dpkg-query >/dev/null; then
      entry=${entry%:*}
      [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$entry" 2>/dev/null) == installed* ]] || missing+=("$entry")
    else
      rpm -q --whatprovides "${entry#*:}" &>/dev/null || missing+=("${entry#*:}")
    fi
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || { say "there is no sudo: install those as root, then try again" && exit 1; }
    as_root=(sudo)
  fi
  if command -v apt-get >/dev/null; then
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      "${missing[@]}" >/dev/null
  else
    "${as_root[@]}" dnf install -y -q "${missing[@]}"
  fi
}

# For packages named like their service, such as munge, slurmctld and slurmd. Debian would start each as it is
# installed, and again at every boot; the tests run their own, in private namespaces.
need_without_services() {
  local name new=() as_root=() policy=/usr/sbin/policy-rc.d
  command -v dpkg-query >/dev/null || { need "$@" && return; }
  for name in "${@%:*}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$name" 2>/dev/null) == installed* ]] || new+=("$name")
  done
  ((${#new[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  (
    if [[ ! -e $policy ]]; then
      trap '"${as_root[@]}" rm -f $policy' EXIT
      printf '#!/bin/sh\nexit 101\n' | "${as_root[@]}" install -m 755 /dev/stdin $policy
    fi
    need "${new[@]}"
  )
  ! command -v systemctl >/dev/null || "${as_root[@]}" systemctl --quiet disable "${new[@]}"
}

need_to_build() {
  # RHEL 8's own compiler has no C++20.
  if grep -qs '^PLATFORM_ID="platform:el8"' /etc/os-release; then
    need gcc-toolset-12-gcc-c++
    PATH=/opt/rh/gcc-toolset-12/root/usr/bin:$PATH
  fi
  need "${build_packages[@]}" "$@"
}

need_slurm() {
  need_without_services "${slurm_services[@]}"
  need "${slurm_packages[@]}"
}

# Only the program is taken from atop's package, which would otherwise turn on process accounting.
get_atop() {
  if [[ -e $cache/bin/atop ]] || command -v atop >/dev/null || ! command -v apt-get >/dev/null; then return; fi
  say "fetching atop into $cache"
  need libncursesw6
  mkdir -p "$cache/bin"
  (cd "$cache" && apt-get download -qq atop &&
    dpkg-deb --fsys-tarfile atop_*.deb | tar -x --strip-components=2 ./usr/bin/atop && rm atop_*.deb)
}

# Only promtool is taken from Prometheus's package, which would otherwise start a server.
get_peers() {
  need_slurm
  need "${mpi_packages[@]}"
  mkdir -p "$cache/bin"
  if [[ ! -e $cache/bin/promtool ]] && ! command -v promtool >/dev/null && command -v apt-get >/dev/null; then
    say "fetching promtool into $cache"
    (cd "$cache" && apt-get download -qq prometheus &&
      dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x --strip-components=2 ./usr/bin/promtool && rm prometheus_*.deb)
  fi
  if [[ ! -e $cache/clients/bin/python && -z ${NODEWARD_CLIENTS_PYTHON:-} ]] && command -v micromamba >/dev/null; then
    say "installing dask-jobqueue and Parsl from conda-forge into $cache"
    micromamba create -q -y -p "$cache/clients" -c conda-forge dask-jobqueue parsl
  fi
}
