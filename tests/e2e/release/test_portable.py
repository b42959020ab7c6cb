"""The builds for RHEL and for Arm. NODEWARD_EL names the release of RHEL; the default is 8."""

import os
import re
import shutil
import tarfile

import pytest
from full_guest import packages
from downloads import CACHE
from harness import BIN, CHECKOUT, ELIM, run, unshare, write
from sites import Site

pytestmark = pytest.mark.portable

EL = os.environ.get("NODEWARD_EL", "8")
TOOLCHAIN = CACHE / f"toolchains/el{EL}"
# The libraries that the release ships, and the newest symbol version of each family that they have.
OPENSSL = {"8": "1.1", "9": "3"}[EL]
SHIPPED = {
    *"libc.so.6 libm.so.6 libpthread.so.0 libdl.so.2 librt.so.1 ld-linux-x86-64.so.2".split(),
    *"libhwloc.so.15 libnuma.so.1 libsqlite3.so.0 libsystemd.so.0".split(),
    *(f"lib{name}.so.{OPENSSL}" for name in ("ssl", "crypto")),
}
NEWEST = {
    "8": {"GLIBC": (2, 28), "LIBSYSTEMD": (239,), "OPENSSL": (1, 1, 1), "libnuma": (1, 4)},
    "9": {"GLIBC": (2, 34), "LIBSYSTEMD": (249,), "OPENSSL": (3, 0, 0), "libnuma": (1, 4)},
}[EL]
# From each program, and through each shared library.
SAMPLE = """elim/test_elim_indices.py binding/test_bind_plans.py dispatcher/test_lsf_output.py
    site/test_setup_removal.py dispatcher/test_many_hosts.py::test_a_job_on_several_hosts""".split()
# The root has no `unshare`, and hwloc 2.0 knows no dies.
SELECTION = "not (alone or vm or peers or scratch or hung_mount or keep_their_domains)"
# $0 is the root, $1 the toolchain, $2 the checkout, $3 what stands for its build folder.
ENTER = """set -e
cd "$0"; mkdir -p proc dev sys tmp run etc usr/lib64
mount -t tmpfs none tmp; mkdir -p ".$1" ".$2"
for each in /proc /dev /sys "$1" "$2"; do mount --rbind "$each" ".$each"; done
mount --rbind "$3" ".$2/build"
cp /etc/passwd /etc/group /etc/hosts etc
ln -s "$1/root/bin" usr/bin; ln -s usr/bin bin; ln -s usr/lib64 lib64; ln -s bash usr/bin/sh 2>/dev/null || :
ln -s "$1"/compiler/*/sysroot/lib64/*.so* "$1"/libraries/lib/libsqlite3.so.0 usr/lib64
ln -s "$1"/root/lib/lib{ssl,crypto,hwloc,numa,systemd}.so.* usr/lib64
for each in "$1"/root/lib/*.so.*; do [ -e "usr/lib64/${each##*/}" ] || ln -s "$each" usr/lib64; done
ip link set lo up
shift 3; exec chroot . "$@"
"""


def unpack(pattern, directory):
    (path,) = packages(pattern)
    with tarfile.open(path) as archive:
        archive.extractall(directory)
    (top,) = directory.iterdir()
    return top


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return unpack(f"-*-el{EL}-x86_64.tar.gz", tmp_path_factory.mktemp("tools"))


def is_shipped(library, version=""):
    family, _, number = version.partition("_")
    numbers = tuple(int(each) for each in re.findall(r"\d+", number))
    return library in SHIPPED and (not version or family in NEWEST and numbers and numbers <= NEWEST[family])


def test_each_program_needs_only_what_the_release_ships(tree):
    files = [path for path in tree.rglob("*") if path.is_file() and not path.is_symlink()]
    needs = {}
    for path in (each for each in files if each.read_bytes().startswith(b"\x7fELF")):
        shown = run("readelf", "--wide", "--dynamic", "--version-info", "--program-headers", path).stdout
        assert "RPATH" not in shown and "RUNPATH" not in shown and "toolchain" not in shown, path
        needs[path.name] = set(re.findall(r"NEEDED.*\[(.*)\]", shown))
        assert needs[path.name] <= SHIPPED, path
        for library, versions in re.findall(r"File: (\S+).*\n((?:.*Name: .*\n)+)", shown):
            assert all(is_shipped(library, each) for each in re.findall(r"Name: (\S+)", versions)), versions
    assert len(needs) == 6 and needs["elim.disk"] == set()
    # So that LDAP users are found, and the distribution's fixes arrive.
    assert all("libc.so.6" in needs[name] for name in ("nodeward", "nodewardd", "nodeward-shepherd"))
    assert f"libssl.so.{OPENSSL}" in needs["nodewardd"]


def test_each_rpm_requires_only_what_the_release_ships(tmp_path):
    rpms = packages(f"*.el{EL}.x86_64.rpm")
    assert len(rpms) == 4
    required = run("rpm", "--dbpath", tmp_path, "-qp", "--requires", *rpms).stdout.splitlines()
    libraries = [re.fullmatch(r"(.*)\((.*)\)\(64bit\)", each) for each in required]
    assert any(libraries) and all(is_shipped(*each.groups()) for each in libraries if each)
    others = {line.split()[0] for line, library in zip(required, libraries) if not library}
    # RHEL 8's rpm knows these features.
    known = r"/bin/sh|rtld\(GNU_HASH\)|(config\()?nodeward.*|"
    known += r"rpmlib\((CompressedFileNames|FileDigests|PayloadFilesHavePrefix|PayloadIs(Xz|Zstd))\)"
    assert [each for each in others if not re.fullmatch(known, each)] == []


def test_a_sample_of_the_tests_in_a_root_with_the_releases_glibc(tree, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("needs root, to make that root")
    build = tmp_path / "build"
    shutil.copytree(tree / "bin", build / "bin")
    shutil.copytree(BIN.parent / "lsf-bin", build / "lsf-bin", symlinks=True)
    for helper in [*tree.glob("libexec/nodeward/nodeward-*"), BIN / "probe"]:
        shutil.copy(helper, build / "bin")
    (tmp_path / "root").mkdir()
    enter = [*unshare("--mount", "--net"), "bash", "-c", ENTER, tmp_path / "root", TOOLCHAIN, CHECKOUT, build]
    script = '/lib64/libc.so.6; export PYTHONDONTWRITEBYTECODE=1; exec python -m pytest -n 3 -k "$0" "$@"'
    tests = [CHECKOUT / "tests/e2e" / each for each in SAMPLE]
    done = run(*enter, "bash", "-c", script, SELECTION, *tests, status=None)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "version {}.{}".format(*NEWEST["GLIBC"]) in done.stdout
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 100, done.stdout


def test_the_tarball_binds_jobs_from_any_directory(tree, tmp_path):
    site = Site(tmp_path / "lsf", "ibm", tree / "bin/nodeward")
    site.apply("--bind", "normal")
    assert "Nothing to change" in site.setup("--bind", "normal").stdout
    starter = re.search("JOB_STARTER *= (.*nodeward.*)", site.queues.read_text())[1]
    job = {"NODEWARD_AFFINITY": "affinity[thread]", "NODEWARD_LEDGER": tmp_path / "ledger"}
    done = run("sh", "-c", f"{starter} nproc; set | grep -c '^nodeward_' || :", env=job)
    assert done.stdout == "1\n0\n", done.stderr
    site.apply("--remove")
    assert "nodeward" not in site.queues.read_text()


def test_the_arm_elim(tmp_path):
    arm = unpack("-elim-*-aarch64.tar.gz", tmp_path / "arm")
    shown = run("readelf", "--wide", "--file-header", "--program-headers", arm).stdout
    assert "AArch64" in shown and "INTERP" not in shown
    # RHEL 8 on Arm has pages of 64 KiB.
    assert set(re.findall(r"LOAD .* (\S+)\n", shown)) == {"0x10000"}
    for name, seconds, busy_ms in ("a", 100, 0), ("b", 110, 2500):
        write(tmp_path / name / "proc/uptime", f"{seconds}.00 0\n")
        write(tmp_path / name / "proc/diskstats", f"8 0 sda {busy_ms} 0 8 {busy_ms} 0 0 0 0 0 {busy_ms} 0\n")
        write(tmp_path / name / "sys/block/sda/queue/rotational", "1\n")
        (tmp_path / name / "sys/block/sda/device").mkdir()
    replay = ["--replay", tmp_path / "a", tmp_path / "b"]
    assert run("qemu-aarch64", arm, *replay).stdout == run(ELIM, *replay).stdout == "1 diskut 25.0\n"
    config = write(tmp_path / "conf", "INDICES=faults\nBegin Health\nHOSTS CHECK ITEM EXPECT\n")
    write(config, config.read_text() + "all file /nonexistent -\nEnd Health\n")
    assert " faults 1" in run("qemu-aarch64", arm, "--count", "1", "--config", config).stdout

    site = Site(tmp_path / "lsf", "ibm")
    servers = write(site.top / "10.1/linux3.12-glibc2.17-armv8/etc/lim", arm.read_bytes()[:64]).parent
    site.apply("--elim", arm)
    assert (servers / "elim.disk").read_bytes() == arm.read_bytes()
    assert not (site.servers / "elim.disk").exists()


@pytest.mark.parametrize(
    "options, saying",
    [
        ("--el 7", "Give --el 8 or --el 9"),
        ("--el", "Give --el 8 or --el 9"),
        ("--arch riscv64", "Give --arch aarch64"),
        ("--el 8 --arch aarch64", "cannot build for"),
        ("--el 9", "Put micromamba on your PATH"),
    ],
)
def test_what_cannot_be_built_is_refused(tmp_path, options, saying):
    for tool in "bash dirname cat uname".split():
        (tmp_path / tool).symlink_to(shutil.which(tool))
    done = run(
        CHECKOUT / "dev", "package", *options.split(), env={"PATH": tmp_path, "HOME": tmp_path}, status=2
    )
    assert saying in done.stderr
