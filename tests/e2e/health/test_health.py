"""`nodeward health`: each check, the table of what a node should have, and the site's own programs."""

import json
import os
import re
import shutil
import signal

import pytest
from cluster import section
from harness import ELIM, NODEWARD, corpus, is_running, needs_root, run, unshare, write
from roots import UNKNOWN, LiveRoot, Root, busy_disks, stats

ROOT_MOUNT = "20 1 8:1 / / rw - ext4 /dev/sda1 rw"
SCRATCH = "21 20 8:17 / /scratch {} - xfs /dev/sdb1 {}"
PORT = "sys/class/infiniband/mlx5_0/ports/1"
FULL = "free space; it full; nobody has at least 4 MB, most in `/a`. Log in and remove files"
FAST_PORT = "infiniband mlx5_0/1: 1 active port at 200 Gbps on PCIe x16"
FAST_INTERFACE = "interface eno1: 1 active interface at 25 Gbps"
GPU = "sys/bus/pci/devices/0000:17:00.0"


def table(*rows):
    return section("Health", "HOSTS CHECK ITEM EXPECT", *rows)


def mounts(*lines):
    return {"proc/self/mountinfo": "\n".join([ROOT_MOUNT, *lines])}


def process(name, uid, state="S (sleeping)"):
    return f"Name:\t{name}\nState:\t{state}\nUid:\t{uid}\t{uid}\t{uid}\t{uid}"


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
        f"{GPU}/current_link_width": 16,
        "sys/class/infiniband/mlx5_0/device/current_link_width": 16,
        "sys/class/net/eno1/device/vendor": "0x8086",
        "sys/class/net/eno1/operstate": "up",
        "sys/class/net/eno1/speed": 25000,
        "proc/1/status": process("systemd", 0),
        "proc/812/status": process("sshd", 0),
        "sys/block/md1/md/array_state": "clean",
        "sys/block/md127/md/array_state": "inactive",  # a firmware RAID's container
        "sys/bus/pci/devices/0000:02:00.0/class": "0x030000",
        "sys/bus/pci/devices/0000:02:00.0/vendor": "0x1a03",
        **mounts(SCRATCH.format("rw", "rw")),
    }
    for name, text in files.items():
        root.file(name, text)
    root.link(f"{GPU}/driver", "../../drivers/nvidia")
    return root


def faults(root, conf="", prefix=(), **options):
    """Each finding as a line. With no root, those of this machine."""
    where = ["--root", root.path] if isinstance(root, Root) else []
    settings = write((root.path if where else root) / "nodeward.conf", conf)
    done = run(*prefix, NODEWARD, "health", "--json", "--config", settings, *where, status=None, **options)
    answer = json.loads(done.stdout)
    assert not answer["mistakes"] and not answer["unknowns"]
    assert (done.returncode, answer["faults"]) == (bool(answer["findings"]), len(answer["findings"]))
    return ["{check} {item}: {expected}; {found}".format(**finding) for finding in answer["findings"]]


def report(root, conf, status):
    """All that `health` prints."""
    settings = write(root.path / "nodeward.conf", conf)
    done = run(NODEWARD, "health", "--config", settings, "--root", root.path, status=status)
    return done.stdout + done.stderr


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
        ({"sys/block/md1/md/array_state": "broken"}, False, "array md1: all its members; it broken"),
        ({f"{GPU}/class": "0x068000"}, True, "gpus : at least 1 at x16; 0"),
        ({f"{GPU}/current_link_width": 8}, True, "gpus : at least 1 at x16; 0 (0000:17:00.0 is at x8)"),
        ({f"{PORT}/state": "1: DOWN"}, True, f"{FAST_PORT}; mlx5_0/1 DOWN"),
        ({f"{PORT}/rate": "50 Gb/sec"}, True, f"{FAST_PORT}; mlx5_0/1 at 50 Gbps on PCIe x16"),
        (
            {"sys/class/infiniband/mlx5_0/device/current_link_width": 4},
            True,
            f"{FAST_PORT}; mlx5_0/1 at 200 Gbps on PCIe x4",
        ),
        ({"sys/class/net/eno1/operstate": "down"}, True, f"{FAST_INTERFACE}; eno1 down"),
        ({"sys/class/net/eno1/speed": 100}, True, f"{FAST_INTERFACE}; eno1 at 0.1 Gbps"),
        (
            {"proc/812/status": process("sshd", 0, "Z (zombie)")},
            True,
            "process sshd: it running as root; none",
        ),
        (
            {"proc/812/status": process("sshd", 1003)},
            True,
            "process sshd: it running as root; it only as uid 1003",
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
        ([], "/dev/sdb1 /scratch xfs noauto", []),
        ([data.format("rw", "ro"), "23 20 8:33 /a /bound ro - ext4 /dev/sdc1 ro"], "", ["/data"]),
        # What hosts share, and what a user can mount.
        ([], "server:/scratch /scratch nfs defaults", []),
        (["21 20 0:50 / /scratch ro - lustre 10.0.0.1@o2ib:/fs ro"], "", []),
        (["21 20 0:50 / /scratch rw - gpfs /dev/fs0 ro"], "", []),
        (["21 20 8:49 / /run/media/eve/stick rw,nosuid,nodev - ext4 /dev/sdd1 ro"], "", []),
        (["21 20 0:50 / /tmp/a\rrw\r-\rext4\r/dev/sdz\rro rw,nosuid,nodev - fuse x rw"], "", []),
    ]:
        node.file(*mounts(*lines).popitem())
        node.file("etc/fstab", fstab)
        assert [re.split("[ :]", line)[1] for line in faults(node)] == found, (lines, fstab)
    node.file("sys/block/sda/device/state", "blocked")
    assert "doubt  disk sda" in run(NODEWARD, "health", "--root", node.path, "--config", os.devnull).stdout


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
        "gpus : at least 1; 0 (0000:17:00.0 does not answer)",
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
        ("all infiniband mlx5_0/1 200", "write 200Gbps"),
        ("all infiniband mlx5_* 100", "write 100Gbps"),
        ("all infiniband ib0 100Gbps", "use the check `interface`"),
        ("all infiniband - (2 100)", "lacks its unit"),
        ("all interface eno1 10000", "10000Mbps"),
        ("all interface 10.0.0.1 up", "not an address"),
        ("all disk sda 2", "is one disk"),
        ("all disk sda,sdb 1", "not one name or pattern"),
        ("all disk all 1", "write - for all"),
        ("all disk /dev/disk/by-id/x 1", "not the kernel's name"),
        ("all mount /scratch 95%", "write 5% to allow 95% used"),
        ("all mount /scratch* rw", "must be one path"),
        ("all process sshd.service root", "ps -e"),
        ("all file /tmp drwxrwxrwt", "permissions such as 1777"),
    ],
)
def test_a_bad_row_is_named_and_closes_no_host(node, row, cause):
    named = f"nodeward.conf:3: .*{re.escape(cause)}"
    assert re.search(named, report(node, table(row), status=0))
    assert re.search(named, run(NODEWARD, "check", "--conf", node.path, status=2).stderr)


@pytest.mark.parametrize(
    "row",
    [
        "infiniband mlx5_0:1 100Gbps",
        "infiniband mlx5_0 (200 Gb/sec)",
        "infiniband mlx5_0/1 ACTIVE",
        "disk /dev/sd* 2",
        "disk /dev/md0 1",
        "interface eno1 -",
        "interface eno* (up, 10000 Mb/s)",
        "interface - 25GbE",
        "process /usr/sbin/sshd root",
        "process sshd -",
        "memory - (250 GiB)",
        "memory - 256GB",
        "gpus - x16",
        "mount /scratch/ rw",
    ],
)
def test_a_row_as_people_write_it(node, row):
    node.file("sys/devices/system/memory/block_size_bytes", "1000000000")
    for block in range(4):
        node.file(f"sys/devices/system/memory/memory{block}/state", "online")
    node.file("sys/block/md0/slaves/sda/size", 1)
    assert faults(node, table(f"all {row}")) == []
    # The row was not just dropped.
    for name in ("sys/class", "sys/bus", "sys/block/md0", "sys/devices", "proc/812", "proc/self"):
        shutil.rmtree(node.path / name)
    node.file("proc/meminfo", "MemTotal: 246600000 kB")
    assert [line.split()[0] for line in faults(node, table(f"all {row}"))] == [row.split()[0]]


@pytest.mark.parametrize(
    "mistake",
    [
        "INTERVL=5",
        "INTERVAL=soon",
        "Begin Helth\nEnd Helth",
        "End Health",
        table("all cpus - many"),
        "Begin Disks",
    ],
)
def test_a_mistake_costs_only_its_own_line(node, mistake):
    conf = f"{mistake}\nINDICES=faults\n" + table("all cpus - 128")
    named = r"nodeward.conf:[13]: "
    assert re.search(f"(?s)fault  cpus.*{named}", report(node, conf, status=1))
    options = ["--root", node.path, "--config", node.path / "nodeward.conf"]
    done = run(ELIM, *options, "--count", 1, env={"LSF_RESOURCES": "diskut"})
    assert done.stdout.endswith(" faults 1\n") and re.search(named, done.stderr)
    shown = run(NODEWARD, "doctor", "--root", node.path, env={"LSF_ENVDIR": node.path}, status=1).stdout
    assert re.search(f"fault +settings .*{named}", shown) and re.search("fault +health +cpus", shown)


@needs_root
def test_every_program_reads_both_files_and_lsfs_wins(node, tmp_path):
    write(
        tmp_path / "etc/nodeward/nodeward.conf", "INDICES=faults\n" + table("all cpus - 128", "all gpus - 2")
    )
    write(tmp_path / "lsf/nodeward.conf", table("all cpus - 64", "all memory - 2TB"))
    write(tmp_path / "etc/default/nodeward", f"LSF_ENVDIR={tmp_path}/lsf\n")
    prefix = [*unshare("--mount"), "sh", "-c", 'mount --bind "$0" /etc && exec "$@"', tmp_path / "etc"]
    for env in ({"LSF_ENVDIR": tmp_path / "lsf"}, {"LSF_ENVDIR": ""}):
        shown = run(*prefix, NODEWARD, "health", "--root", node.path, env=env, status=1).stdout
        assert re.findall(r"fault  (\w+)", shown) == ["gpus", "memory"]
        assert run(*prefix, ELIM, "--root", node.path, "--count", 1, env=env).stdout.endswith(" faults 2\n")


def test_a_gpu_needs_its_driver(node):
    for driver in (None, "nouveau"):
        (node.path / GPU / "driver").unlink(missing_ok=True)
        if driver:
            node.link(f"{GPU}/driver", f"../../drivers/{driver}")
        assert faults(node, table("all gpus - 1")) == ["gpus : at least 1; 0 (0000:17:00.0 has no driver)"]


def test_an_ethernet_port_does_not_stand_in_for_infiniband(node):
    node.file(f"{PORT}/link_layer", "Ethernet")
    for item in ("-", "mlx5_*"):
        assert faults(node, table(f"all infiniband {item} 1"))[0].endswith("; mlx5_1/1 DOWN")
    assert faults(node, table("all infiniband - (1 ethernet)", "all infiniband mlx5_0 1")) == []


def test_a_file(node):
    (node.path / "tmp").mkdir()
    (node.path / "tmp").chmod(0o1777)
    rows = run(NODEWARD, "health", "--suggest", "--root", node.path).stdout
    assert (
        "(dir 1777)" in rows and faults(node, rows + table(f"all file /tmp/ (777 user={os.getuid()})")) == []
    )
    (node.path / "tmp").chmod(0o755)
    assert faults(node, rows) == ["file /tmp: permissions 1777; 0755"]
    (node.path / "tmp").rmdir()
    assert faults(node, rows) == ["file /tmp: it to exist; none"]
    node.file("tmp", "")
    assert faults(node, rows) == ["file /tmp: a dir; a file"]


def test_no_suggested_row_can_close_every_host(node):
    node.file(*mounts("21 20 0:50 / /home rw - nfs4 server:/home rw").popitem())
    rows = run(NODEWARD, "health", "--suggest", "--root", node.path).stdout
    assert re.findall(r"(?m)^(\S+) +mount +(\S+) +(.*)", rows) == [("gpu01", "/home", "(rw warn)")]


def test_a_service_that_sees_every_mount_read_only(node):
    node.file(
        "proc/self/mountinfo", "\n".join([ROOT_MOUNT.replace(" rw - ", " ro - "), SCRATCH.format("ro", "rw")])
    )
    assert faults(node) == faults(node, table("all mount /scratch rw")) == []
    node.file(*mounts(SCRATCH.format("ro", "rw")).popitem())
    assert faults(node) == ["mount /scratch: it writable; it read-only"]


def test_what_could_not_be_looked_at_is_not_sound(node, tmp_path):
    (tmp_path / "empty").mkdir()
    assert (
        "must have a directory proc" in run(NODEWARD, "health", "--root", tmp_path / "empty", status=2).stderr
    )
    for row, cause in [
        ("program /no/such -", "it cannot be run"),
        ("process sshd user=no-such-user", "no user is called"),
    ]:
        assert re.match(f"unknown .*{cause}", report(node, table(f"all {row}"), status=1))
    assert re.match("unknown  settings.*NUL bytes", report(node, table("all cpus - 128") + "\0", status=1))
    (state := node.path / "sys/block/sdb/device/state").unlink()
    state.mkdir()
    assert "unknown  disk: not checked" in report(node, table("all disk - 3"), status=1)
    options = ["--root", node.path, "--config", write(tmp_path / "conf", "INDICES=faults")]
    assert run(ELIM, *options, "--count", 1).stdout.endswith(f" faults {UNKNOWN}\n")


@pytest.mark.parametrize("limit", [4, 5, 6, 7, 8])
def test_few_descriptors_hide_no_fault(node, limit):
    node.file(*mounts(SCRATCH.format("ro", "ro")).popitem())
    argv = [NODEWARD, "health", "--root", node.path, "--config", os.devnull]
    assert "sound" not in run("prlimit", f"--nofile={limit}", *argv, status=1).stdout


def test_the_doctor_sees_a_dead_disk(node):
    node.file("sys/block/sda/device/state", "offline")
    assert re.search("fault +health +disk sda", run(NODEWARD, "doctor", "--root", node.path, status=1).stdout)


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
        ("head -c 3M /dev/zero >$0/a", "50%", "50% free; 25.0%; root has at least 3 MB, most in `/a`"),
        ("head -c 5M /dev/zero >$0/a", "rw", None),
        ("touch $0/1 $0/2", "inodes=2", "2 inodes free; 1; root has at least 2 files"),
        ("touch $0/1 $0/2", "inodes=30%", "30% of inodes free; 25.0%"),
        ("mkdir $0/job; head -c 5M /dev/zero >$0/job/a; chown -R 65534 $0/job", None, FULL),
        ("touch $0/1 $0/2 $0/3", None, "free inodes; it full"),
        ("mount -o remount,ro $0", "rw", "it writable; it read-only"),
        ("mount -o remount,ro $0", "ro", None),
    ],
)
def test_a_real_file_system(tmp_path, set_up, expected, found):
    """With no expectation, it is the scratch."""
    (point := tmp_path / ("my data" if expected else "s")).mkdir()
    quoted = set_up.replace("$0", '"$0"')
    script = f'mount -t tmpfs -o size=4M,nr_inodes=4 none "$0"; {quoted}; exec "$@"'
    prefix = [*unshare("--mount"), "sh", "-c", script, point]
    conf = table(f"all mount ({point}) {expected}") if expected else f"SCRATCH_DIR={point}"
    lines = [line.replace(f"mount {point}: ", "") for line in faults(tmp_path, conf, prefix)]
    # A long path is cut.
    lines = [re.sub("most in `.*`", "most in `/a`", line)[: len(found)] for line in lines]
    assert lines == [found] * bool(found)


def test_a_hung_check_hides_no_other(node):
    (node.path / "sys/block/md0/md/degraded").unlink()
    os.mkfifo(node.path / "sys/block/md0/md/degraded")
    node.file("sys/devices/system/edac/mc/mc0/ue_count", 1)
    assert faults(node) == ["array : an answer; it hung", "ecc mc0: no uncorrected errors; 1"]


def test_a_sites_program(node, tmp_path):
    def found(body, expected="-", **options):
        program = write(tmp_path / "check", f"#!/bin/sh\n{body}\n", 0o755)
        return [
            line.split("; ", 1)[1]
            for line in faults(node, table(f"all program ({program} 'a;b') {expected}"), **options)
        ]

    assert found("sleep 600 & exit 0") == []
    assert found("true", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)) == []
    assert found(r'seq 100000; printf "bad\033 $1\n" >&2; exit 3') == [r"status 3: bad\x1b 'a;b'"]
    assert found(f"sleep 600 & echo $! >{tmp_path}/child; wait", "limit=2") == ["it still running after 2 s"]
    assert not is_running((tmp_path / "child").read_text().strip())
    if os.geteuid() == 0:
        program = write(tmp_path / "check", f"#!/bin/sh\ntouch {tmp_path}/ran\n", 0o777)
        assert re.match("unknown .*others can change it", report(node, table(f"all program {program} -"), 1))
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
