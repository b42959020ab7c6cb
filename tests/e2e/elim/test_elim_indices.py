"""The indices that do not come from /proc/diskstats."""

import ctypes
import os
import sys

import pytest
from harness import ELIM, needs_root, run, unshare, write
from lim import ibm_lim_env, open_lim_env
from roots import Root, UNKNOWN, Captures

MB = 2**20


def values(node, name, env=open_lim_env, **options):
    return [line.split()[2:] for line in node.lines(env=env(name), **options)]


@pytest.fixture
def node(tmp_path):
    return Captures(tmp_path, [], [], [])


def test_iopsi(node):
    text = "some avg10=99.00 avg60=0.00 avg300=0.00 total={}\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=1"
    node.file("proc/pressure/io", text.format(5), text.format(2500005), None)
    assert values(node, "iopsi") == [["25.0"], [str(UNKNOWN)]]


@pytest.mark.parametrize("name", "iopsi netmbps ibmbps numafree scratchfree".split())
def test_a_source_that_the_node_lacks_is_left_out(node, name):
    assert values(node, name) == [[], []]


@pytest.mark.parametrize("has_sysfs", [True, False])
def test_netmbps_counts_each_byte_once(node, has_sysfs):
    def table(count):
        rows = [f"{name}:{count} 0 0 0 0 0 0 0 {2 * count} 0 0 0 0 0 0 0" for name in names]
        return "Inter-| Receive\n face |bytes\n" + "\n".join(rows)

    names = ["lo", "eth0", "eth1", "bond0", "bond0.7"] + ["storage"] * has_sysfs
    node.file("proc/net/dev", table(10 * MB), table(60 * MB), table(0))
    if has_sysfs:
        node.file("sys/class/net/eth0/device/vendor", "").file("sys/class/net/eth1/device/vendor", "")
    assert values(node, "netmbps") == [["30.00"], [str(UNKNOWN)]]


def test_ibmbps_counts_words_and_distrusts_a_saturated_counter(node):
    for way in ("rcv", "xmit"):
        node.file(f"sys/class/infiniband/a/ports/1/counters/port_{way}_data", 0, 10 * MB, 2**32 - 1)
        node.file(f"sys/class/infiniband/b/ports/1/counters/port_{way}_data", 2**32 - 1)
        node.file(f"sys/class/infiniband/b/ports/1/counters_ext/port_{way}_data_64", 0, 5 * MB, 5 * MB)
        node.file(f"sys/class/infiniband/c/ports/1/counters/port_{way}_data", "N/A (no PMA)")
    node.file("sys/class/infiniband/b/ports/1/state", "4: ACTIVE", "4: ACTIVE", "1: DOWN")
    assert values(node, "ibmbps") == [["12.00"], [str(UNKNOWN)]]


@pytest.mark.parametrize("env, withdrawal", [(open_lim_env, UNKNOWN), (ibm_lim_env, 0)])
def test_numafree_and_how_a_decreasing_index_is_withdrawn(node, env, withdrawal):
    for number, free_kb in ((0, 1024), (8, 4096000)):
        text = f"Node {number} MemTotal: 9999999 kB\nNode {number} MemFree: {free_kb} kB"
        node.file(f"sys/devices/system/node/node{number}/meminfo", text, text, None)
    assert values(node, "numafree", env) == [["4000"], [str(withdrawal)]]


def test_numafree_leaves_out_memory_without_cpus(node):
    for number, cpus, free_kb in ((0, "0-71", 2048), (1, "", 96 * MB)):
        node.file(f"sys/devices/system/node/node{number}/meminfo", f"Node {number} MemFree: {free_kb} kB")
        node.file(f"sys/devices/system/node/node{number}/cpulist", cpus)
    assert values(node, "numafree") == [["2"], ["2"]]


def test_scratchfree_is_the_first_directory_that_exists(tmp_path):
    conf = write(tmp_path / "conf", f'SCRATCH_DIR="/nonexistent {tmp_path}"\nINDICES=scratchfree')
    script = (
        f"mount -t tmpfs -o size=48m none {tmp_path} && {ELIM} --count 3 --interval .3 --config /dev/stdin"
    )
    done = run(*unshare("--mount"), "sh", "-c", script, input=conf.read_text())
    assert done.stdout.endswith(" scratchfree 48\n")


@pytest.mark.parametrize("options, then", [("ro", "true"), ("nr_inodes=2", "touch scratch/last")])
def test_a_scratch_that_takes_no_files_has_no_room(tmp_path, options, then):
    write(tmp_path / "conf", f"SCRATCH_DIR={tmp_path}/scratch\nINDICES=scratchfree")
    script = f"mkdir scratch && mount -t tmpfs -o {options} none scratch && {then}"
    elim = f"{ELIM} --count 3 --interval .3 --config conf"
    done = run(*unshare("--mount"), "sh", "-c", f"{script} && {elim}", cwd=tmp_path)
    assert done.stdout.endswith(" scratchfree 0\n")


@pytest.mark.parametrize(
    "directory, fstab, mounted, expected",
    [
        ("/scratch", "LABEL=s /scratch xfs nofail 0 0", "", "not mounted"),
        ("/scratch/local /data", "LABEL=s /scratch/ xfs defaults\r", "", "not mounted"),
        ("/link", "LABEL=s /data xfs defaults", "", "not mounted"),
        ("/link", "LABEL=s /link xfs defaults", "/data rw - xfs /dev/sdb rw", "room"),
        ("/scratch", "#LABEL=s /scratch xfs defaults", "", "room"),
        ("/scratch", "LABEL=s /scratch xfs defaults", "/scratch rw - xfs /dev/sdb rw", "room"),
        ("/scratch", "", "/scratch rw - ext4 /dev/sdb ro,errors=remount-ro", "read-only"),
        ("/scratch", "", "/scratch rw - ext4 /dev/sdb rw,emergency_ro", "read-only"),
    ],
)
def test_a_scratch_is_judged_by_its_mount(tmp_path, directory, fstab, mounted, expected):
    root = Root(tmp_path / "root", 100, [])
    for name in ("scratch", "data"):
        (root.path / name).mkdir()
    root.link("link", "data")
    root.file("etc/fstab", f"/dev/sda1 / ext4 defaults 0 1\n{fstab}")
    root.file("proc/self/mountinfo", f"1 0 8:1 / / rw - ext4 /dev/sda1 rw\n2 1 8:16 / {mounted}")
    conf = write(tmp_path / "conf", f'SCRATCH_DIR="{directory}"\nINDICES=scratchfree')
    done = run(ELIM, "--root", root.path, "--config", conf, "--count", 3, "--interval", 0.3)
    value = int(done.stdout.split()[-1])
    assert {UNKNOWN: "not mounted", 0: "read-only"}.get(value, "room") == expected
    assert expected == "room" or expected in done.stderr


@needs_root
def test_a_hung_mount_does_not_stall_the_line(tmp_path):
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("needs /dev/fuse, to make a mount that never answers")
    conf = write(tmp_path / "conf", f"SCRATCH_DIR={tmp_path}/hung\nINDICES=scratchfree")
    (tmp_path / "hung").mkdir()
    done = run(
        *unshare("--mount"),
        sys.executable,
        __file__,
        tmp_path / "hung",
        conf,
        env={"PYTHONPATH": ":".join(sys.path)},
    )
    assert [line.split()[-2:] for line in done.stdout.splitlines()] == [["scratchfree", str(UNKNOWN)]] * 5
    assert done.stderr.count("does not answer") == 1


if __name__ == "__main__":
    # Mounts a FUSE file system that has no server, and runs the ELIM against it.
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
    assert ctypes.CDLL(None).mount(b"hung", sys.argv[1].encode(), b"fuse", 0, options) == 0
    result = run(ELIM, "--config", sys.argv[2], "--interval", "0.05", "--count", "5")
    print(result.stdout, end="")
    print(result.stderr, file=sys.stderr)
