"""Real files from the test suites of sysstat and Prometheus."""

import re

import pytest
from harness import corpus
from roots import Captures


def real(name):
    return corpus(f"data/diskstats/{name}").read_text()


def explained(tmp_path, names, uptimes):
    """For each interval, each device's figures."""
    node = Captures(tmp_path, *(real(name).splitlines() for name in names)).file("proc/uptime", *uptimes)
    whole = r"\b(?:sd[a-z]|[xv]+d[a-z]|nvme0n1|mmcblk0|cciss/c0d0)(?= )"
    for disk in set(re.findall(whole, " ".join(map(real, names)))):
        node.disk(disk)
    reports = node.run("--explain").stdout.split("host:")[1:]
    return [{row.split()[0]: row.split()[1:7] for row in text.splitlines() if row} for text in reports]


def test_figures_equal_iostats(tmp_path):
    (ours,) = explained(tmp_path, ["sysstat.root1.diskstats", "sysstat.root2.diskstats"], [7192.55, 7223.72])
    rows = [line.split() for line in real("sysstat.expected.iostat-xs").split("Device")[2].splitlines()]
    theirs = {row[0]: row for row in rows if row and row[0].startswith("sd")}
    assert len(theirs) == 5
    for disk, (_, per_second, *_, wait, _, _, busy) in theirs.items():
        assert float(ours[disk][2]) == pytest.approx(float(busy), abs=0.06)
        assert ours[disk][4] == wait
        # iostat takes its queue from column 14, which we do not trust. This is Little's law.
        assert float(ours[disk][3]) == pytest.approx(float(per_second) * float(wait) / 1000, abs=0.011)


def test_resets_and_hot_plug(tmp_path):
    names = [f"sysstat.root{i}.diskstats" for i in range(2, 6)]
    reports = explained(tmp_path, names, [7223.72, 7254.96, 7293.46, 7315.85])
    unknown = [{name for name, row in report.items() if row[1:3] == ["yes", "-"]} for report in reports]
    assert unknown == [{"sdb"}, {"sda", "sdf", "sdg", "sds"}, {"sdq"}]


@pytest.mark.parametrize(
    "name, disks",
    [
        ("node_exporter.diskstats", "sda mmcblk0 vda nvme0n1 sdb sdc"),
        ("procfs.diskstats", "sda mmcblk0 vda nvme0n1 sdb sdc"),
        ("sysstat.root6.diskstats", "sda sdb sde sdc sdd cciss/c0d0 xvdp xvdq"),
    ],
)
def test_every_line_is_read(tmp_path, name, disks):
    (report,) = explained(tmp_path, [name, name], [1, 2])
    assert {line.split()[2] for line in real(name).splitlines()} <= set(report)
    assert [device for device, row in report.items() if row[1:2] == ["yes"]] == disks.split()


def test_the_other_sources(tmp_path):
    node = Captures(tmp_path, [], []).file("proc/pressure/io", real("node_exporter.pressure-io"))
    node.file("proc/net/dev", real("procfs.net-dev"))
    for number in range(3):
        node.file(
            f"sys/devices/system/node/node{number}/meminfo", real(f"node_exporter.node{number}-meminfo")
        )
    for line in real("node_exporter.infiniband.txt").splitlines():
        node.file(*line[1:].split(":", 1))
    assert node.lines(env={"LSF_RESOURCES": "iopsi netmbps ibmbps numafree"}) == [
        f"4 iopsi 0.0 netmbps 0.00 ibmbps 0.00 numafree {53030372 / 1024:.0f}"
    ]
