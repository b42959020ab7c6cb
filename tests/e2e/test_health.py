"""`nodeward health`: each check, the table of what a node should have, and the site's own programs."""

import json
import os
import re

import pytest
from cluster import section
from harness import NODEWARD, corpus, is_running, needs_root, run, unshare, write
from roots import LiveRoot, Root, busy_disks, stats

ROOT_MOUNT = "20 1 8:1 / / rw - ext4 /dev/sda1 rw"
SCRATCH = "21 20 8:17 / /scratch {} - xfs /dev/sdb1 {}"
PORT = "sys/class/infiniband/mlx5_0/ports/1"
GPU = "sys/bus/pci/devices/0000:17:00.0"


def table(*rows):
    return section("Health", "HOSTS CHECK ITEM EXPECT", *rows)


def mounts(*lines):
    return {"proc/self/mountinfo": "\n".join([ROOT_MOUNT, *lines])}


@pytest.fixture
def node(tmp_path):
    """A sound GPU node, with an uncabled port and a BMC's display."""
    root = Root(tmp_path / "root", 100, [stats("sda"), stats("sdb", number="8 16")])
    for name in ("sda", "sdb"):
        root.disk(name, files={"device/state": "running"})
    files = {
        "proc/sys/kernel/hostname": "gpu01",
        "proc/meminfo": "MemTotal:       263000000 kB",
        "sys/block/md0/md/degraded": 0,
        "sys/devices/system/cpu/online": "0-63",
        "sys/devices/system/edac/mc/mc0/ue_count": 0,
        f"{PORT}/state": "4: ACTIVE",
        f"{PORT}/rate": "200 Gb/sec (4X HDR)",
        "sys/class/infiniband/mlx5_1/ports/1/state": "1: DOWN",
        f"{GPU}/class": "0x030200",
        f"{GPU}/vendor": "0x10de",
        "sys/bus/pci/devices/0000:02:00.0/class": "0x030000",
        "sys/bus/pci/devices/0000:02:00.0/vendor": "0x1a03",
        **mounts(SCRATCH.format("rw", "rw")),
    }
    for name, text in files.items():
        root.file(name, text)
    return root


def faults(root, conf="", prefix=(), **options):
    """Each finding as a line. With no root, those of this machine."""
    where = ["--root", root.path] if isinstance(root, Root) else []
    settings = write((root.path if where else root) / "nodeward.conf", conf)
    done = run(*prefix, NODEWARD, "health", "--json", "--config", settings, *where, status=None, **options)
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["faults"]) == (bool(answer["findings"]), len(answer["findings"]))
    return ["{check} {item}: {expected}; {found}".format(**finding) for finding in answer["findings"]]


@pytest.mark.parametrize(
    "changes, needs_rule, finding",
    [
        ({"sys/block/sdb/device/state": "offline"}, False, "disk sdb: a working disk; it offline"),
        ({"sys/block/md0/md/degraded": 1}, False, "array md0: all its members; it degraded, with 1 missing"),
        ({"sys/devices/system/edac/mc/mc0/ue_count": 2}, False, "ecc mc0: no uncorrected errors; 2"),
        (mounts(SCRATCH.format("ro", "ro")), False, "mount /scratch: it writable; it read-only"),
        (mounts(SCRATCH.format("rw", "ro")), False, "mount /scratch: it writable; it read-only"),
        (mounts(), True, "mount /scratch: a mounted file system; none"),
        ({"proc/meminfo": "MemTotal: 246600000 kB"}, True, "memory : at least 251699 MB; 240820 MB"),
        ({"sys/devices/system/cpu/online": "0-31"}, True, "cpus : at least 64; 32"),
        ({f"{GPU}/class": "0x068000"}, True, "gpus : at least 1; 0"),
        ({f"{PORT}/state": "1: DOWN"}, True, "infiniband mlx5_0/1: 1 active port at 200 Gbps; mlx5_0/1 DOWN"),
        (
            {f"{PORT}/rate": "50 Gb/sec"},
            True,
            "infiniband mlx5_0/1: 1 active port at 200 Gbps; mlx5_0/1 at 50 Gbps",
        ),
        ({"sys/block/sdb/size": 0}, True, "disk : at least 2; 1"),
    ],
)
def test_each_sign(node, changes, needs_rule, finding):
    suggested = run(NODEWARD, "health", "--suggest", "--root", node.path).stdout
    node.file("proc/meminfo", "MemTotal: 262100000 kB")  # as after a new kernel
    assert faults(node) == faults(node, suggested) == []
    for name, text in changes.items():
        node.file(name, text)
    assert faults(node, suggested) == [finding]
    assert faults(node) == ([] if needs_rule else [finding])
    assert faults(node, suggested + table(f"gpu* {finding.split()[0]} - ignore")) == []


def test_only_what_is_surely_wrong_needs_no_rule(node):
    data = "22 20 8:33 / /data {} - ext4 /dev/sdc1 {}"
    bound = "23 20 8:33 /a /bound rw - ext4 /dev/sdc1 ro"
    for lines, fstab, found in [
        ([data.format("ro", "ro"), bound], "", []),
        ([data.format("ro", "rw")], "/dev/sdc1 /data ext4 defaults", []),  # a service's sandbox
        ([], "server:/old /old nfs defaults", []),
        ([SCRATCH.format("ro", "ro")], "/dev/sdb1 /scratch xfs ro", []),
        ([data.format("ro", "ro")], "/dev/sdc1 /data ext4 defaults", ["/data"]),
        ([data.format("rw", "rw,emergency_ro")], "", ["/data"]),
        ([], "/dev/sdb1 /scratch xfs nofail", ["/scratch"]),
    ]:
        node.file(*mounts(*lines).popitem())
        node.file("etc/fstab", fstab)
        assert [re.split("[ :]", line)[1] for line in faults(node)] == found, (lines, fstab)
    node.file("sys/block/sda/device/state", "blocked")
    assert (
        "doubt  disk sda"
        in run(NODEWARD, "health", "--root", node.path, "--config", os.devnull, status=1).stdout
    )


def test_rows_apply_by_host_and_the_last_one_counts(node):
    write(node.path / GPU / "config", b"\xff" * 64)
    rows = [
        "all cpus - 128",
        "gpu[01-04] cpus - 64",
        "big* memory - 2TB",
        "all gpus - 1",
        "all infiniband mlx5_* 2",
    ]
    assert faults(node, table(*rows)) == [
        "gpus : at least 1; 0",
        "infiniband mlx5_*: 2 active ports; mlx5_0/1 at 200 Gbps and mlx5_1/1 DOWN",
    ]


@pytest.mark.parametrize(
    "row, cause",
    [
        ("other memroy - 1GB", "did you mean `memory`"),
        ("all memory - 250", "a size such as 250GB"),
        ("all cpus all 4", "takes no ITEM"),
        ("all gpus - -", "EXPECT is empty"),
        ("all mount scratch rw", "absolute path"),
        ("all mount /scratch 200%", "from 0 to 100"),
        ("all program nhc -", "absolute path"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    path = write(tmp_path / "nodeward.conf", table(row))
    for argv in (["health", "--config", path], ["check", "--conf", tmp_path]):
        assert re.search(f"nodeward.conf:3: .*{cause}", run(NODEWARD, *argv, status=2).stderr)


def test_an_empty_root_is_sound(tmp_path):
    assert "is sound" in run(NODEWARD, "health", "--root", tmp_path).stdout


def test_a_stuck_disk_is_told_from_a_busy_one(tmp_path):
    with LiveRoot(tmp_path / "root") as root:
        root.busy_percent, root.in_flight = 100, 32
        assert faults(root) == []
        root.busy_percent = 0
        root.stopped.wait(0.2)
        assert faults(root) == ["disk sda: its requests to end; it stuck, with 32 in flight"]


def test_replay(tmp_path):
    node = busy_disks(tmp_path, sda=10).disk("sda").file("sys/block/sda/device/state", "running", "offline")
    assert node.lines(conf="INDICES=faults") == ["2 diskut 2147483647 faults 1"]
    assert "disk sda: expected a working disk" in node.run("--explain", conf="INDICES=faults").stdout


@needs_root
@pytest.mark.parametrize(
    "set_up, expected, found",
    [
        ("true", "rw", None),
        ("true", "9MB", "9 MB free; 4 MB"),
        ("head -c 3M /dev/zero >$0/a", "50%", "50% free; 25.0%"),
        ("head -c 5M /dev/zero >$0/a", "rw", "free space; it full"),
        ("touch $0/1 $0/2 $0/3", "rw", "free inodes; it full"),
        ("mount -o remount,ro $0", "rw", "it writable; it read-only"),
        ("mount -o remount,ro $0", "ro", None),
    ],
)
def test_a_real_file_system(tmp_path, set_up, expected, found):
    (point := tmp_path / "my data").mkdir()
    quoted = set_up.replace("$0", '"$0"')
    script = f'mount -t tmpfs -o size=4M,nr_inodes=4 none "$0"; {quoted}; exec "$@"'
    prefix = [*unshare("--mount"), "sh", "-c", script, point]
    assert faults(tmp_path, table(f"all mount ({point}) {expected}"), prefix) == [
        f"mount {point}: {found}"
    ] * bool(found)


def test_a_hung_check_hides_no_other(node):
    (node.path / "sys/block/md0/md/degraded").unlink()
    os.mkfifo(node.path / "sys/block/md0/md/degraded")
    node.file("sys/devices/system/edac/mc/mc0/ue_count", 1)
    assert faults(node) == ["array : an answer; it hung", "ecc mc0: no uncorrected errors; 1"]


def test_a_sites_program(node, tmp_path):
    def found(body, expected="-", mode=0o755):
        program = write(tmp_path / "check", f"#!/bin/sh\n{body}\n", mode)
        return [
            line.split("; ", 1)[1]
            for line in faults(node, table(f"all program ({program} 'a;b') {expected}"))
        ]

    assert found("sleep 600 & exit 0") == []
    assert found(r'seq 100000; printf "bad\033 $1\n" >&2; exit 3') == [r"status 3: bad\x1b 'a;b'"]
    assert found(f"sleep 600 & echo $! >{tmp_path}/child; wait", "limit=2") == ["it still running after 2 s"]
    assert not is_running((tmp_path / "child").read_text().strip())
    if os.geteuid() == 0:
        assert "others can change it" in found(f"touch {tmp_path}/ran", mode=0o777)[0]
        assert not (tmp_path / "ran").exists()


def test_no_real_machine_of_the_corpus_is_sick(tmp_path):
    directory = corpus("data/diskstats")
    samples = sorted(directory.glob("*.diskstats"))
    assert len(samples) >= 9
    for sample in samples:
        root = Root(tmp_path / sample.name, 100, sample.read_text().splitlines())
        for listing in directory.glob(f"{sample.name.split('.')[0]}.*.txt"):
            for path, text in re.findall(r"(?m)^/(sys/\S+?):(.*)", listing.read_text()):
                root.file(path, text)
        for disk in set(re.findall(r"\b(?:sd[a-z]|[xv]+d[a-z]|nvme0n1|mmcblk0)(?= )", sample.read_text())):
            root.file(f"sys/block/{disk}/device/model", "unknown")
        assert (
            faults(root)
            == faults(root, run(NODEWARD, "health", "--suggest", "--root", root.path).stdout)
            == []
        )
