"""Which devices count, and what the disk indices say, on captured roots."""

import pytest
from roots import UNKNOWN, Captures, busy_disks, stats


def test_class_comes_from_the_flag_and_the_busiest_wins(tmp_path):
    node = busy_disks(tmp_path, sda=70, sdb=12, sdaa=30, nvme0n1=45)
    node.disk("sda", 0).disk("sdb").disk("sdaa").disk("nvme0n1", 0)
    assert node.lines() == ["2 diskut 30.0 ssdut 70.0"]


@pytest.mark.parametrize(
    "flag, line", [(1, "1 diskut 25.0"), (0, "2 diskut 25.0 ssdut 25.0"), ("", "1 diskut 25.0")]
)
def test_one_disk(tmp_path, flag, line):
    assert busy_disks(tmp_path, vda=25).disk("vda", flag).lines() == [line]


def test_a_diskless_node_reports_nothing(tmp_path):
    assert busy_disks(tmp_path, loop0=50).disk("loop0", device=False).lines() == ["0"]


@pytest.mark.parametrize(
    "before, after, busy",
    [
        (stats("sda"), stats("sda", 9000, ms=250), "2.5"),
        (stats("sda"), stats("sda", 12000), "100.0"),
        (stats("sda", 2**32 - 1000, done=1, sectors=1), stats("sda", 3000, done=9, sectors=9), "40.0"),
        (stats("sda", 5, in_flight=2), stats("sda", 5, in_flight=1), "100.0"),
        (stats("sda", 5), stats("sda", 5, in_flight=1), "0.0"),
        ("8 0 sda 1 0 1 1 0 0 0 0 0 1 1", "8 0 sda 2 0 2 901 0 0 0 0 0 501 901", "5.0"),
        (stats("sda") + " 1 2 3", stats("sda", 700) + " 4 5 6", "7.0"),
        (stats("sda", 9000), stats("sda", 100), UNKNOWN),
        (stats("sda"), stats("sda", 100, number="8 16"), UNKNOWN),
    ],
    ids="overcounted over-100 wrap hung just-started 14-columns 23-columns reset renumbered".split(),
)
def test_busy(tmp_path, before, after, busy):
    assert Captures(tmp_path, [before], [after]).disk("sda").lines() == [f"1 diskut {busy}"]


@pytest.mark.parametrize(
    "name, options, why",
    [
        ("sda1", None, "part of sda"),
        ("sdz", None, "not in /sys/block"),
        ("zram0", {}, "RAM disk"),
        ("sr0", {}, "optical drive"),
        ("dm-0", {"device": False}, "device mapper"),
        ("md127", {"device": False}, "software RAID"),
        ("rbd0", {}, "Ceph"),
        ("nbd0", {}, "network block device"),
        ("cache0", {"device": False, "files": {"slaves/sda": ""}}, "repeats its members"),
        ("sdb", {"bus": "platform/host3/session1/target3:0:0"}, "iSCSI"),
        ("sdb", {"bus": "pci0/host5/rport-5:0-2/target5:0:0"}, "Fibre Channel"),
        ("sdb", {"bus": "pci0/host7/target7:0:0"}, "SRP"),
        ("sdb", {"bus": "pci0/usb2/2-1/host6"}, "USB"),
        ("sdb", {"files": {"removable": 1}}, "removable"),
        ("sdb", {"files": {"removable": 1, "size": 0}}, "removable"),
        ("sdb", {"files": {"size": 0}}, "empty"),
        ("nvme1n1", {"files": {"device/transport": "tcp"}}, "over fabrics"),
        ("nvme1n1", {"files": {"device/nvme4/transport": "rdma"}}, "over fabrics"),
        ("nvme1n1", {"bus": "virtual/nvme-fabrics/ctl/nvme1"}, "over fabrics"),
    ],
)
def test_what_is_no_local_disk(tmp_path, name, options, why):
    node = busy_disks(tmp_path, sda=10, **{name: 90}).disk("sda").file("sys/class/srp_host/host7/x", "")
    if options is not None:
        node.disk(name, **options)
    assert node.lines() == ["1 diskut 10.0"]
    (row,) = [line for line in node.lines("--explain") if line.startswith(name + " ")]
    assert row.split()[2] == "no" and why in row


def test_a_raid_volume_that_calls_itself_removable(tmp_path):
    node = busy_disks(tmp_path, sda=90).disk("sda", files={"removable": 1, "size": 1 << 32})
    assert node.lines() == ["1 diskut 90.0"]


def test_a_slash_in_the_name(tmp_path):
    assert busy_disks(tmp_path, **{"cciss/c0d0": 8}).disk("cciss/c0d0").lines() == ["1 diskut 8.0"]


@pytest.mark.parametrize("head, paths, busy", [(0, [40], 40), (35, [40], 35), (0, [30, 20], 50), (0, [0], 0)])
def test_hidden_nvme_paths_count_once(tmp_path, head, paths, busy):
    names = {f"nvme0c{i}n1": share for i, share in enumerate(paths)}
    node = busy_disks(tmp_path, **names, nvme0n1=head)
    node.disk("nvme0n1", 0, bus="virtual/nvme-subsystem/nvme-subsys0", files={"queue/iostats": min(head, 1)})
    for name in names:
        node.disk(name, 0, files={"hidden": 1, "device/transport": "pcie"})
    mbps = busy * 100 * 512 / 2**20 / 10
    assert node.lines(env={"LSF_RESOURCES": "ssdut ssdmbps"}) == [f"2 ssdut {busy}.0 ssdmbps {mbps:.2f}"]


def test_a_head_is_as_remote_as_its_paths(tmp_path):
    node = busy_disks(tmp_path, nvme0c0n1=40, nvme0n1=40).disk("nvme0n1", 0)
    assert node.disk("nvme0c0n1", 0, files={"device/transport": "fc"}).lines() == ["0"]


def test_iostats_off_is_unknown_and_said_once(tmp_path):
    node = Captures(tmp_path, *([stats("sda", 7), stats("sdb", 1000 * i)] for i in range(3)))
    done = node.disk("sda", files={"queue/iostats": 0}).disk("sdb", 0).run()
    assert done.stdout == f"2 diskut {UNKNOWN} ssdut 10.0\n" * 2
    assert done.stderr.count("sda: queue/iostats is 0") == 1


def test_hot_plug(tmp_path):
    node = Captures(
        tmp_path,
        [stats("sda")],
        [stats("sdb", 90000), stats("sda", 1000)],
        [stats("sdb", 92000), stats("sda", 2000)],
        [stats("sdb", 95000)],
        [stats("sda", 50)],
        [stats("sda", 550)],
    )
    assert node.disk("sda").disk("sdb", 0).lines() == [
        f"2 diskut 10.0 ssdut {UNKNOWN}",  # a new disk's lifetime totals are not one interval's
        "2 diskut 10.0 ssdut 20.0",
        f"2 diskut {UNKNOWN} ssdut 30.0",  # the SSD does not stand in for a lost hard disk
        f"2 diskut {UNKNOWN} ssdut {UNKNOWN}",
        f"2 diskut 5.0 ssdut {UNKNOWN}",
    ]


def test_the_ssd_does_not_stand_in_for_a_hard_disk_that_fails_in_place(tmp_path):
    node = busy_disks(tmp_path, sda=0, sdb=1).disk("sda").disk("sdb", 0).file("sys/block/sda/size", 999, 0)
    assert node.lines() == [f"2 diskut {UNKNOWN} ssdut 1.0"]


def test_another_disk_under_the_same_name(tmp_path):
    node = busy_disks(tmp_path, sda=90).disk("sda").file("sys/block/sda/diskseq", 3, 4)
    assert node.lines() == [f"1 diskut {UNKNOWN}"]


@pytest.mark.parametrize("uptime", [100, 5])
def test_a_clock_that_does_not_advance(tmp_path, uptime):
    node = busy_disks(tmp_path, sda=90).disk("sda").file("proc/uptime", 100, uptime)
    assert node.lines() == [f"1 diskut {UNKNOWN}"]


def test_a_broken_capture_is_named(tmp_path):
    node = busy_disks(tmp_path, sda=1).file("proc/uptime", 1, "soon")
    assert "r1/proc/uptime: expected seconds since boot, found `soon`" in node.run(status=2).stderr


def test_queue_and_wait_are_the_worst_and_throughput_is_the_sum(tmp_path):
    node = Captures(
        tmp_path,
        [stats(name) for name in ("sda", "sdb", "sdc")],
        [
            stats("sda", 5000, done=3125, ms=25000, sectors=204800),
            stats("sdb", 1000, done=40, ms=1200, sectors=102400),
            stats("sdc", 100, done=2000, ms=500, sectors=2048000),
        ],
    )
    node.disk("sda").disk("sdb").disk("sdc", 0)
    assert node.lines(conf='INDICES="diskq ssdq diskawait ssdawait diskmbps ssdmbps"') == [
        "8 diskut 50.0 ssdut 1.0 diskq 2.50 ssdq 0.05 diskawait 30.00"
        " ssdawait 0.25 diskmbps 15.00 ssdmbps 100.00"
    ]


@pytest.mark.parametrize(
    "before, after, figures",
    [
        (stats("d"), stats("d", 10000, done=400_000, ms=160_000, queue=0), "100.0 ssdq 16.00"),
        (stats("d"), stats("d", 10000, done=50, ms=100, queue=10000), "1.0 ssdq 0.01"),
        (stats("d"), stats("d", 10000, done=0, sectors=0, ms=0, queue=10000), "0.0 ssdq 0.00"),
        (stats("d", in_flight=2**32 - 1), stats("d", in_flight=2**32 - 1), "0.0 ssdq 0.00"),
        (stats("d"), "8 0 d 0 0 0 0 0 0 0 0 0 9000 0 5 0 9 3000 7 4000", "70.0 ssdq 0.70"),
    ],
    ids="linux-5.0 nvme-on-4.19 idle-nvme negative-in-flight discards-and-flushes".split(),
)
def test_the_summed_times_decide(tmp_path, before, after, figures):
    node = Captures(tmp_path, [before], [after]).disk("d", 0)
    assert node.lines(env={"LSF_RESOURCES": "ssdut ssdq"}) == [f"2 ssdut {figures}"]


@pytest.mark.parametrize("state", ["offline", "transport-offline", "blocked"])
@pytest.mark.parametrize("failing_quickly", [0, 1])
def test_a_disk_out_of_service_withdraws_its_pool(tmp_path, state, failing_quickly):
    node = busy_disks(tmp_path, sda=failing_quickly, sdb=0, sdc=5).disk("sda").disk("sdb").disk("sdc", 0)
    node.file("sys/block/sda/device/state", "running", state).file("sys/block/sdc/device/state", "running")
    done = node.run(env={"LSF_RESOURCES": "diskut ssdut diskq"})
    assert done.stdout == f"3 diskut {UNKNOWN} ssdut 5.0 diskq {UNKNOWN}\n"
    assert f"sda: its state is `{state}`" in done.stderr
    assert f"unknown: its state is {state}" in node.run("--explain").stdout


def test_a_drive_that_was_dead_from_the_start(tmp_path):
    node = busy_disks(tmp_path, nvme0n1=0, nvme1n1=0).disk("nvme1n1", 0, files={"device/state": "live"})
    node.disk("nvme0n1", 0, files={"device/state": "dead", "size": 0})
    assert node.lines() == [f"2 diskut {UNKNOWN} ssdut {UNKNOWN}"]


@pytest.mark.parametrize("second, busy", [("live", "0.0"), ("dead", UNKNOWN)])
def test_an_nvme_head_works_while_one_path_does(tmp_path, second, busy):
    node = busy_disks(tmp_path, nvme0c0n1=0, nvme0c1n1=0, nvme0n1=0).disk("nvme0n1", 0)
    node.disk("nvme0c0n1", 0, files={"device/state": "dead"})
    node.disk("nvme0c1n1", 0, files={"device/state": second})
    assert node.lines(env={"LSF_RESOURCES": "ssdut"}) == [f"1 ssdut {busy}"]
