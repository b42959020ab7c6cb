#!/usr/bin/env bash
# Usage: build.sh native|el8|el9|aarch64. Makes that platform's packages in build/; `./dev package` runs it.
#
# Each kind is built from the source tarball, as a site would build it. That compiles nothing twice: the flags
# and the relative paths are always the same, and so ccache has every object.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
umask 022

version=$(sed -n 's/^project(nodeward VERSION \([0-9.]*\) .*/\1/p' CMakeLists.txt)
name=nodeward-$version
results=$(pwd -P)/build
platform=$1
work=$results/packages-$platform
made=$work/made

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
  tar -cz --sort=name --owner=0 --group=0 -C "$work" -f "$work/$name.tar.gz" "$name"
}

# make_elim_tarball BUILD_DIRECTORY PROCESSOR
make_elim_tarball() {
  install -s --strip-program="$(sed -n 's/^CMAKE_STRIP:FILEPATH=//p' "$1/CMakeCache.txt")" "$1/bin/elim.disk" "$work"
  tar -cz --owner=0 --group=0 -C "$work" -f "$made/nodeward-elim-$version-$2.tar.gz" elim.disk
}

make_debs() {
  cp -r "$work/$name/packaging/debian" "$work/$name/"
  # debhelper gives the build a HOME of its own.
  quietly deb env -C "$work/$name" CCACHE_DIR="$(ccache -k cache_dir)" dpkg-buildpackage --build=binary --no-sign
  mv "$work"/*.deb "$made"
}

# rpm_build NAME OPTION...
rpm_build() {
  # rpmbuild sets LANG, which ccache takes for a part of the command.
  local options=(--define "_topdir $work/rpm" --define "__cmake env -u LANG ${LANG+LANG=$LANG} cmake")
  # On Debian, rpm knows nothing of what is installed. With a toolchain, what is installed does not matter.
  if command -v dpkg-query >/dev/null || [[ $platform != native ]]; then
    options+=(--nodeps --define "_dbpath $work/rpm/db")
  fi
  quietly "$1" rpmbuild "${options[@]}" "${@:2}"
}

make_native() {
  local options=()
  make_elim_tarball build "$(uname -m)"
  if command -v dpkg-query >/dev/null; then
    make_debs
    options=(--define 'dist .debian') # warns that these link Debian's libraries, not RHEL's
  fi
  rpm_build srpm --define 'dist %{nil}' -ts "$work/$name.tar.gz"
  rpm_build rpm "${options[@]}" --rebuild "$work"/rpm/SRPMS/*.rpm
  mv "$work"/rpm/SRPMS/*.rpm "$work"/rpm/RPMS/*/*.rpm "$work/$name.tar.gz" "$made"
}

make_for_rhel() {
  rpm_build "$platform" --define "dist .$platform" --with toolchain --noclean -tb "$work/$name.tar.gz"
  mv "$work"/rpm/RPMS/*/*.rpm "$made"
  # The default prefix changes no path in any file. The programs find each other from wherever they lie.
  DESTDIR=$work/tree quietly tarball cmake --install "$(find "$work/rpm/BUILD" -name CMakeCache.txt -printf %h)" --strip
  mv "$work/tree/usr/local" "$work/tree/$name"
  tar -cz --sort=name --owner=0 --group=0 -C "$work/tree" -f "$made/$name-$platform-x86_64.tar.gz" "$name"
}

make_cross_elim() {
  quietly "$platform" env -C "$work/$name" sh -c 'cmake --preset release -DNODEWARD_ONLY_ELIM=ON \
    -DCMAKE_TOOLCHAIN_FILE=packaging/toolchain.cmake && cmake --build build --target elim.disk'
  make_elim_tarball "$work/$name/build" "$platform"
}

# The last run's packages go too, because they may be of another version.
[[ ! -e $work/list ]] || (cd build && xargs rm -f <"$work/list")
rm -rf "$work"
mkdir -p "$made"
make_source
case $platform in
  native) make_native ;;
  el*) make_for_rhel ;;
  *) make_cross_elim ;;
esac
ls "$made" >"$work/list"
mv "$made"/* "$results"
sed 's,^,build/,' "$work/list"
