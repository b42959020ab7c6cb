"""What `./dev package` has made. tests/vm installs the .debs."""

import os
import shutil
import tarfile
from pathlib import Path

import pytest
from full_guest import packages
from harness import NODEWARD, run, unshare, write

pytestmark = pytest.mark.vm
needs_debian = pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="only Debian makes the .debs")

DIST = "debian" if shutil.which("dpkg-deb") else "*"
SETTINGS = {"nodeward-elim": ["/etc/nodeward/nodeward.conf"], "nodeward-cli": ["/etc/default/nodeward"]}
NEEDS = {
    "nodeward-elim": set(),
    "nodeward-bind": set(),
    "nodeward-cli": {"nodeward-elim", "nodeward-bind"},
    "nodeward": {"nodeward-elim", "nodeward-bind", "nodeward-cli"},
}


def version():
    return run(NODEWARD, "--version").stdout.split()[1]


def deb(name):
    (path,) = packages(f"{name.removeprefix('nodeward')}_{version()}_*.deb")
    return path


def rpm(name):
    (path,) = packages(f"{name.removeprefix('nodeward')}-{version()}-1.{DIST}.{os.uname().machine}.rpm")
    return path


def ask_rpm(work, package, *question):
    return run("rpm", "--dbpath", work / "db", "-qp", *question, package).stdout.splitlines()


def test_the_tarball_holds_only_a_static_elim(tmp_path):
    with tarfile.open(*packages(f"-elim-{version()}-{os.uname().machine}.tar.gz")) as archive:
        assert [(each.name, each.mode, each.uid) for each in archive] == [("elim.disk", 0o755, 0)]
        image = archive.extractfile("elim.disk").read()
    write(tmp_path / "elim.disk", image, 0o755)
    alone = run(*unshare("--mount"), "chroot", tmp_path, "/elim.disk", "--version")
    assert alone.stdout == f"elim.disk {version()}\n"


@needs_debian
def test_lintian():
    done = run("lintian", "--fail-on", "error,warning", *packages("*.deb"), status=None)
    assert done.returncode == 0 and "unused-override" not in done.stdout, done.stdout + done.stderr


@needs_debian
@pytest.mark.parametrize("name", NEEDS)
def test_both_kinds_have_the_same_files_and_needs(tmp_path, name):
    run("dpkg-deb", "--raw-extract", deb(name), tmp_path / "deb")
    conffiles = tmp_path / "deb/DEBIAN/conffiles"
    assert (conffiles.read_text().split() if conffiles.exists() else []) == SETTINGS.get(name, [])

    def common(paths):
        of_one_kind = ("/DEBIAN/", "/lintian/", "/changelog", "/copyright", "/licenses/")
        kept = (path for path in paths if not any(part in path for part in of_one_kind))
        return {path.removeprefix("/usr").removesuffix(".gz") for path in kept}

    in_deb = [f"/{path.relative_to(tmp_path / 'deb')}" for path in tmp_path.rglob("*") if not path.is_dir()]
    rows = ask_rpm(tmp_path, rpm(name), "--qf", r"[%{FILEMODES:perms} %{FILENAMES}\n]")
    assert common(in_deb) == common(row.split()[1] for row in rows if row[0] != "d")

    assert "libnuma" in (tmp_path / f"deb/usr/share/doc/{name}/NOTICE").read_text()
    depends = run("dpkg-deb", "--field", deb(name), "Depends").stdout.strip()
    needs = {each.split()[0] for each in depends.split(",") if each}
    assert {each for each in needs if each.startswith("nodeward")} == NEEDS[name]
    assert needs == {"nodeward-elim": set(), "nodeward-bind": {"libc6", "libhwloc15"}}.get(name, needs)


@pytest.mark.parametrize("name", NEEDS)
def test_an_rpms_settings_and_needs(tmp_path, name):
    rows = ask_rpm(tmp_path, rpm(name), "--qf", r"[%{FILEFLAGS:fflags} %{FILENAMES}\n]")
    assert [row for row in rows if row[0] == "c"] == [f"cn {path}" for path in SETTINGS.get(name, [])]
    needs = {row.split()[0] for row in ask_rpm(tmp_path, rpm(name), "--requires")}
    assert {each for each in needs if each.startswith("nodeward")} == NEEDS[name]
    assert any(each.startswith("libhwloc.so.15") for each in needs) == (name == "nodeward-bind")
    assert name != "nodeward-elim" or all(each.startswith(("rpmlib(", "config(")) for each in needs)


def test_the_rpms_in_a_scratch_root(tmp_path):
    """Their scriptlets run under BusyBox, and stand-ins note what they ask of systemd."""
    root = tmp_path / "root"
    (root / "run/systemd/system").mkdir(parents=True)
    write(root / "dev/null", "")
    write(root / "bin/sh", Path(shutil.which("busybox")).read_bytes(), 0o755)
    for name in ("systemctl", "systemd-tmpfiles"):
        write(root / "bin" / name, f'#!/bin/sh\necho {name} "$@" >>/asked\n', 0o755)

    def asked_by(*arguments):
        write(root / "asked", "")
        done = run(*unshare("--mount"), "rpm", "--root", root, "--dbpath", "/db", "--nodeps", *arguments)
        assert "scriptlet" not in done.stderr
        return set((root / "asked").read_text().splitlines()) - {"systemctl daemon-reload"}

    rpms = [rpm(name) for name in NEEDS]
    ledger = "systemd-tmpfiles --create nodeward.conf"
    assert asked_by("--install", *rpms) == {ledger}
    assert run(root / "usr/libexec/nodeward/lsf-bin/bsub", "-V").stdout == f"bsub (nodeward) {version()}\n"

    # To the scriptlets, a reinstallation is an upgrade.
    settings = write(root / "etc/nodeward/nodeward.conf", "DISPATCHER=Y\n")
    assert asked_by("--reinstall", *rpms) == {ledger, "systemctl try-restart nodewardd.service"}
    assert settings.read_text() == "DISPATCHER=Y\n"

    assert asked_by("--erase", *NEEDS) == {
        "systemctl --quiet --no-reload disable nodewardd.socket nodewardd.service",
        "systemctl stop nodewardd.socket nodewardd.service",
        "systemctl stop nodeward-maintain.service",
    }
    left = [str(path.relative_to(root)) for path in root.rglob("*")]
    assert [path for path in left if "nodeward" in path or "elim" in path] == [
        "etc/nodeward",
        "etc/nodeward/nodeward.conf.rpmsave",
    ]
