"""What nodeward capture writes shows, elsewhere, what nodeward saw on the machine."""

import re

from harness import BIN, BIND, ELIM, NODEWARD, run, write
from roots import UNKNOWN, Root, busy_disks, stats


def devices(explanation):
    """Each device's name, class, whether it counts, and why."""
    rows = explanation.split("\n\n")[1].splitlines()[1:]
    return [
        [*row.split()[:3], re.sub(r"\S*/nodeward.conf", "nodeward.conf", row.split(None, 7)[7])]
        for row in rows
    ]


def test_this_machine(tmp_path):
    said = run(NODEWARD, "capture", "--interval", 0.1, "--count", 3, tmp_path / "new/c").stdout
    moved = (tmp_path / "new/c").rename(tmp_path / "moved")
    replay, dry_run = (
        run("sh", "-c", f"{BIN}/{command}", cwd=moved).stdout
        for command in re.findall("^  (.*)", said, re.MULTILINE)
    )
    assert replay.count("DEVICE") == 2 and "socket" in dry_run
    here = devices(run(ELIM, "--explain", "--interval", 0.1).stdout)
    assert [row[:3] for row in devices(replay)] == [row[:3] for row in here]
    request = ("--dry-run", "--json", "-R", "affinity[socket:membind=localonly]", "--topology")
    run("lstopo-no-graphics", "--no-io", tmp_path / "lstopo.xml")
    assert (
        run(BIND, *request, moved / "topology.xml").stdout
        == run(BIND, *request, tmp_path / "lstopo.xml").stdout
    )


def test_odd_hardware_and_the_sites_rules_replay_alike(tmp_path):
    names = ["sda", "sda1", "sdb", "sdc", "sdd", "sde", "nvme0n1", "dm-0", "cciss/c0d0"]
    root = Root(tmp_path / "machine", 100, [stats(name, number=f"8 {i}") for i, name in enumerate(names)])
    root.file("proc/sys/kernel/hostname", "node07")
    root.file(
        "proc/self/mountinfo", "1 0 8:1 / / rw - xfs /dev/sda1 rw\n2 1 0:40 / /big rw - xfs /dev/mapper/vg rw"
    )
    for name in ("sda", "sde", "cciss/c0d0"):
        root.disk(name)
    root.disk("sdb", bus="pci0/host4/session1/target4")
    root.disk("sdc", bus="pci0/usb1/host5")
    root.disk("sdd", files={"device/wwid": "naa.600a", "queue/iostats": 0})
    root.disk("nvme0n1", 0, files={"device/nvme0/transport": "tcp"})
    root.disk("dm-0", bus="virtual", device=False)
    root.link("sys/devices/virtual/block/dm-0/slaves/sde", "../../../../pci0/ata1/host0/block/sde")
    root.link("dev/mapper/vg", "../dm-0")
    outside = tmp_path / "outside"
    outside.mkdir()
    root.link("escape", outside)
    root.file(f"{str(outside)[1:]}/secret", "a user's data")
    root.link("scratch", "/big")
    root.file("big/secret", "a user's data")
    rules = "node07 /scratch ssd\nall id:naa.600a exclude\nall /escape/secret hdd\n"
    conf = write(tmp_path / "conf/nodeward.conf", f"Begin Disks\nHOSTS DEVICES USE\n{rules}End Disks\n")

    out = tmp_path / "capture"
    run(NODEWARD, "capture", "--root", root.path, "--interval", 0.01, out, env={"LSF_ENVDIR": conf.parent})
    original = run(ELIM, "--explain", "--config", conf, "--replay", root.path, root.path).stdout
    replayed = run(
        ELIM, "--explain", "--config", out / "nodeward.conf", "--replay", out / "root1", out / "root2"
    )
    assert devices(replayed.stdout) == devices(original)
    for evidence in ("iSCSI", "USB", "NVMe over fabrics", "excluded by", "(/scratch is on /big)"):
        assert evidence in original
    assert list(outside.iterdir()) == [] and run("grep", "-r", "user's data", out, status=1)


def test_every_index_but_scratchfree_replays(tmp_path):
    machine = busy_disks(tmp_path, sda=50, sdb=20).disk("sda").disk("sdb", 0)
    machine.file("proc/pressure/io", *(f"some avg10=0 total={us}" for us in (0, 3_000_000)))
    machine.file("proc/net/dev", *(f"\n\neth0: {count} {'0 ' * 15}" for count in (0, 2**30)))
    machine.file("sys/class/net/eth0/device/vendor", "")
    machine.file("sys/devices/system/node/node0/meminfo", "Node 0 MemFree: 2048 kB")
    machine.file("sys/devices/system/node/node1/meminfo", "Node 1 MemFree: 9999 kB")
    machine.file("sys/devices/system/node/node0/cpulist", "0").file(
        "sys/devices/system/node/node1/cpulist", ""
    )
    for direction in ("rcv", "xmit"):
        machine.file(f"sys/class/infiniband/mlx0/ports/1/counters/port_{direction}_data", 0, 2**24)
    (original,) = machine.lines(conf='INDICES="diskq ssdmbps iopsi netmbps ibmbps numafree"')
    assert original.startswith("8 ") and str(UNKNOWN) not in original
    for root in machine.roots:
        run(NODEWARD, "capture", "--root", root.path, "--interval", 0.01, f"{root.path}.copy")
    copies = [f"{root.path}.copy/root1" for root in machine.roots]
    assert run(ELIM, "--config", tmp_path / "nodeward.conf", "--replay", *copies).stdout == f"{original}\n"


def test_it_overwrites_nothing(tmp_path):
    kept = write(tmp_path / "notes", "mine")
    for target in (tmp_path, kept):
        assert "is there already" in run(NODEWARD, "capture", target, status=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
