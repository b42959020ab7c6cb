# On RHEL 8 or 9, with EPEL and CRB (PowerTools) enabled:
#
#   dnf builddep nodeward-*.src.rpm && rpmbuild --rebuild nodeward-*.src.rpm
#
# `./dev package` fills in the version, from CMakeLists.txt. `./dev package --el N` builds --with toolchain.
%bcond_with toolchain
Name:           nodeward
Version:        0
Release:        1%{?dist}
Summary:        Node agent and small job dispatcher with LSF's commands
# glibc, and libnuma where there is a libnuma.a, are linked in: see NOTICE.
License:        MIT AND LGPL-2.1-only AND LGPL-2.1-or-later
Source0:        nodeward-%{version}.tar.gz

%if 0%{?rhel} == 8
BuildRequires:  gcc-toolset-12-gcc-c++
%else
BuildRequires:  gcc-c++ libstdc++-static
%endif
BuildRequires:  cmake >= 3.20
BuildRequires:  fmt-devel glibc-static hwloc-devel json-devel ninja-build numactl-devel openssl-devel
BuildRequires:  utf8cpp-devel pkgconf-pkg-config scdoc spdlog-devel sqlite-devel systemd-devel
Requires:       nodeward-bind = %{version}-%{release}
Requires:       nodeward-cli = %{version}-%{release}
Requires:       nodeward-elim = %{version}-%{release}

# The release preset has no debug information.
%global debug_package %{nil}
%global _build_id_links none
%{!?__cmake: %global __cmake cmake}

%description
nodewardd keeps a node's metrics, and on machines with no scheduler it runs
jobs. LSF's files and commands work on it. The service is installed disabled,
and the commands are kept off PATH, so that a real LSF is never shadowed.

%package elim
Summary:        Disk load indices for LSF

%description elim
elim.disk tells LSF, volclava or OpenLava how busy each node's disks are, so
that jobs can avoid them. It is one static file, and needs no daemon.

%package bind
Summary:        CPU and NUMA binding from LSF's affinity strings

%description bind
nodeward-bind puts each task on its own cores and NUMA memory, through
libnuma, and keeps launches off each other's cores. It works under LSF, Slurm
and MPI launchers, and needs no daemon and no root.

%package cli
Summary:        Set-up, checks and maintenance for LSF and Slurm nodes
Requires:       nodeward-bind = %{version}-%{release}
Requires:       nodeward-elim = %{version}-%{release}

%description cli
The nodeward program adds the ELIM and the wrapper to an LSF site, checks nodes
and configuration, and upgrades and reboots hosts in the gaps between jobs.
This is the package for a site that has a scheduler. It holds the manual.

%prep
%setup -q

%build
%if 0%{?rhel} == 8 && %{without toolchain}
. /opt/rh/gcc-toolset-12/enable
%endif
# The preset's own flags and no others: these are the programs that were tested, and ccache has their objects.
%{__cmake} --preset release -DNODEWARD_TESTS=OFF -DCMAKE_CXX_FLAGS= -DCMAKE_EXE_LINKER_FLAGS= \
  %{?with_toolchain:-DCMAKE_TOOLCHAIN_FILE=packaging/toolchain.cmake}
%{__cmake} --build build %{?_smp_mflags}

%install
# Each package has the files of CMake's component of its name, and the directories of ours that hold them.
for package in nodeward-elim nodeward-bind nodeward-cli nodeward; do
  DESTDIR=%{buildroot} %{__cmake} --install build --prefix /usr --component $package --strip
  awk '{
    print (/^\/etc\// ? "%%config(noreplace) " : "") $0 (/\/man\/man[0-9]\// ? "*" : "")
    while (sub(/\/[^\/]*$/, "") && /\/nodeward(-[a-z]+)?(\/|$)/) if (!seen[$0]++) print "%%dir " $0
  }' build/install_manifest_$package.txt >$package.files
done

# The scriptlets use no systemd macros, so that the spec also builds where there are none. Nothing is enabled or
# started until the administrator asks.
%post bind
systemd-tmpfiles --create nodeward.conf >/dev/null 2>&1 || :

%post
[ ! -d /run/systemd/system ] || systemctl daemon-reload || :

%preun
# The jobs are not in these units, and run on.
if [ "$1" = 0 ]; then
  systemctl --quiet --no-reload disable nodewardd.socket nodewardd.service 2>/dev/null || :
  [ ! -d /run/systemd/system ] || systemctl stop nodewardd.socket nodewardd.service || :
fi

%postun
# An upgrade restarts a running daemon, which adopts its jobs again. Commands wait at the socket meanwhile.
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  [ "$1" = 0 ] || systemctl try-restart nodewardd.service || :
fi

%preun cli
# An upgrade leaves a rollout alone: its script may be doing this very upgrade.
[ "$1" != 0 ] || [ ! -d /run/systemd/system ] || systemctl stop nodeward-maintain.service || :

%postun cli
[ ! -d /run/systemd/system ] || systemctl daemon-reload || :

%files -f nodeward.files

%files elim -f nodeward-elim.files
%license LICENSE

%files bind -f nodeward-bind.files
%license LICENSE

%files cli -f nodeward-cli.files
