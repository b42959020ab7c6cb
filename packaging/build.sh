#!/usr/bin/env bash
# Makes in build/ the packages that this distribution can make. `./dev package` runs it, after the ordinary build.
#
# Each kind is built from the source tarball, as a site would build it. That compiles nothing again: the flags
# and the relative paths are the same, and so ccache has every object.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
umask 022

version=$(sed -n 's/^project(nodeward VERSION \([0-9.]*\) .*/\1/p' CMakeLists.txt)
name=nodeward-$version
results=$(pwd -P)/build
work=$results/packages

# quietly NAME COMMAND...: shows the output only if the command fails.
quietly() {
  echo "== packaging ($1)" >&2
  "${@:2}" >>"$work/$1.log" 2>&1 || { cat "$work/$1.log" >&2 && return 1; }
}

make_source() {
  local tree=$work/$name maintainer
  mkdir "$tree"
  tar -c --exclude=__pycache__ --mode=go-w,a+rX .ci .clang-format .clang-tidy .gitignore CMakeLists.txt \
    CMakePresets.json CHANGELOG.md LICENSE README.md dev agent collectors docs elim packaging systemd tests |
    tar -x --no-same-owner -C "$tree"
  sed -i "s/^\(Version: *\).*/\1$version/" "$tree/packaging/nodeward.spec"
  maintainer=$(sed -n 's/^Maintainer: //p' packaging/debian/control)
  printf 'nodeward (%s) unstable; urgency=medium\n\n  * Version %s.\n\n -- %s  %s\n' "$version" "$version" \
    "$maintainer" "$(date -R -u -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")" >"$tree/packaging/debian/changelog"
  tar -cz --sort=name --owner=0 --group=0 -C "$work" -f "$results/$name.tar.gz" "$name"
}

make_elim_tarball() {
  install -s build/bin/elim.disk "$work/elim.disk"
  tar -cz --owner=0 --group=0 -C "$work" -f "$results/nodeward-elim-$version-$(uname -m).tar.gz" elim.disk
}

make_debs() {
  cp -r "$work/$name/packaging/debian" "$work/$name/"
  # debhelper gives the build a HOME of its own.
  quietly deb env -C "$work/$name" CCACHE_DIR="$(ccache -k cache_dir)" dpkg-buildpackage --build=binary --no-sign
  mv "$work"/*.deb "$results"
}

make_rpms() {
  # rpmbuild sets LANG, which ccache takes for a part of the command.
  local options=(--define "_topdir $work/rpm" --define "__cmake env -u LANG ${LANG+LANG=$LANG} cmake")
  if command -v dpkg-query >/dev/null; then
    # rpm knows nothing of what is installed here. The name warns that these link Debian's libraries, not RHEL's.
    options+=(--nodeps --define "_dbpath $work/rpm/db" --define 'dist .debian')
  fi
  quietly srpm rpmbuild "${options[@]}" --define 'dist %{nil}' -ts "$results/$name.tar.gz"
  quietly rpm rpmbuild "${options[@]}" --rebuild "$work"/rpm/SRPMS/*.rpm
  mv "$work"/rpm/SRPMS/*.rpm "$work"/rpm/RPMS/*/*.rpm "$results"
}

rm -rf "$work" build/nodeward*.{deb,rpm,tar.gz}
mkdir -p "$work"
make_source
make_elim_tarball
! command -v dpkg-query >/dev/null || make_debs
make_rpms
compgen -G 'build/nodeward*.*' | sort
