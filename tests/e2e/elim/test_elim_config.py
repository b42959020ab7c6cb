"""nodeward.conf, and the interval from lsf.shared."""

import pytest
from harness import CHECKOUT, ELIM, run, write
from lim import open_lim_env
from roots import busy_disks


def rules(*rows):
    return "\n".join(["Begin Disks", "HOSTS DEVICES USE", *rows, "End Disks", ""])


@pytest.fixture
def node(tmp_path):
    """/ is on sda; /scratch is LVM over RAID over sdb1 and sdc; sdd is iSCSI."""
    node = busy_disks(tmp_path, sda=50, sdb=30, sdb1=30, sdc=20, sdd=90, md0=60, **{"dm-0": 70})
    node.disk("sda", files={"device/wwid": "naa.5000c500aa"}).disk("sdb").disk("sdc")
    node.disk("sdd", bus="host2/session1")
    node.disk("md0", device=False, files={"slaves/sdb1": "", "slaves/sdc": ""})
    node.disk("dm-0", device=False, files={"slaves/md0": ""})
    node.link("dev/disk/by-id/ata-ACME_123", "../../sdb").link("work", "scratch/jobs")
    node.file("scratch/jobs/x", "").file("var/tmp/x", "").file(
        "proc/sys/kernel/hostname", "node07.example.org"
    )
    mounts = [
        "1 0 8:0 / / rw - ext4 /dev/sda rw",
        "2 1 8:96 / /scratch rw shared:1 - xfs /dev/mapper/vg-s rw",
        "3 1 0:44 / /pool rw - btrfs /dev/sdc rw",
        "4 1 0:45 / /home rw - nfs server:/home rw",
    ]
    return node.file("proc/self/mountinfo", "\n".join(mounts))


@pytest.mark.parametrize(
    "rows, line",
    [
        (["all sda exclude"], "1 diskut 30.0"),
        (["all (sda sdb) exclude"], "1 diskut 20.0"),
        (["all sd[ab] ssd"], "2 diskut 20.0 ssdut 50.0"),
        (["all sd* ssd"], "2 diskut 50.0 ssdut 50.0"),
        (["all sdd include"], "1 diskut 90.0"),
        (["all sdd (include ssd)"], "2 diskut 50.0 ssdut 90.0"),
        (["all dm-* exclude"], "1 diskut 50.0"),
        (["all id:naa.5000c5* exclude"], "1 diskut 30.0"),
        (["all id:ata-ACME_123 ssd"], "2 diskut 50.0 ssdut 30.0"),
        (["all /dev/disk/by-id/ata-* ssd"], "2 diskut 50.0 ssdut 30.0"),
        (["all /dev/sda exclude"], "1 diskut 30.0"),
        (["all * exclude", "all /scratch/ include"], "1 diskut 30.0"),
        (["all /work ssd"], "2 diskut 50.0 ssdut 30.0"),
        (["all /pool ssd"], "2 diskut 50.0 ssdut 20.0"),
        (["all /var/tmp exclude"], "1 diskut 30.0"),
        (["all /not/here exclude"], "1 diskut 50.0"),
        (["all /home exclude"], "1 diskut 50.0"),
        (["node[01-08] sda exclude"], "1 diskut 30.0"),
        (["node[09-16] sda exclude"], "1 diskut 50.0"),
        (["(all ~node07) sda exclude"], "1 diskut 50.0"),
    ],
)
def test_rules(node, rows, line):
    assert node.lines(conf=rules(*rows)) == [line]


def test_an_included_raid_does_not_add_its_members_bytes_again(node):
    plain, both = (node.lines(conf="INDICES=diskmbps\n" + rules(*rows)) for rows in ([], ["all md0 include"]))
    assert (plain, both) == (["2 diskut 50.0 diskmbps 0.49"], ["2 diskut 60.0 diskmbps 0.49"])


def test_a_multipath_volume_counts_as_one_disk(tmp_path):
    node = busy_disks(tmp_path, sda=50, sdb=50, **{"dm-0": 100})
    node.disk("sda", bus="rport-1").disk("sdb", bus="rport-2").file(
        "proc/mounts", "/dev/dm-0 /san xfs rw 0 0"
    )
    node.disk("dm-0", device=False, files={"slaves/sda": "", "slaves/sdb": "", "dm/uuid": "mpath-36"})
    assert node.lines(conf="INDICES=diskmbps\n" + rules("all /san include")) == [
        "2 diskut 100.0 diskmbps 0.49"
    ]


def test_a_rule_that_may_surprise_says_so(node):
    assert ":3: `md0` is stacked" in node.run(conf=rules("all md0 exclude")).stderr
    assert "(/var/tmp is on /)" in node.run("--explain", conf=rules("all /var/tmp exclude")).stdout


def test_explain_names_the_rule_and_one_that_matches_nothing(node):
    text = node.run("--explain", conf=rules("all sda exclude", "all sdx ssd")).stdout
    rows = {line.split()[0]: line for line in text.splitlines() if line}
    assert rows["sda"].split()[1:4] == ["hdd", "no", "50.0"] and rows["sda"].endswith("nodeward.conf:3")
    assert rows["no"].endswith("nodeward.conf:4 (`sdx`)")
    assert rows["diskut"].split()[1] == "30.0"


@pytest.mark.parametrize(
    "text, message",
    [
        ("\nINTERVL=5", ":2: unknown key `INTERVL`; did you mean `INTERVAL`?"),
        ("INTERVAL=0", ":1: INTERVAL: expected a number of seconds"),
        ('INDICES="diskq', ":1: the value of INDICES lacks its closing quote"),
        ("INDICES=diskqq", "did you mean `diskq`?"),
        ("SCRATCH_DIR=scratch", "not an absolute path"),
        ("CONF_VERSION=2", "this release reads version 1"),
        ("export INTERVAL=5", ":1: expected KEY=value"),
        ("\x1b[2J", "`\\x1b[2J`"),
        ("Begin Disks\n", ":1: section `Disks` has no End"),
        (rules("all sda"), ":3: 2 values under a header of 3 columns"),
        (rules("other sda exlude"), ":3: unknown USE `exlude`; did you mean `exclude`?"),
        (rules("all sda (hdd ssd)"), "contradicts"),
        (rules("all sda,sdb ssd"), "separate several with blanks"),
        (rules("n[3-1] sda ssd"), "runs backwards"),
        ("A\0B", "NUL bytes"),
    ],
)
def test_a_mistake_is_named_and_stops_nothing(node, text, message):
    by_hand = node.run(conf=text, status=2)
    assert message in by_hand.stderr and "nodeward.conf" in by_hand.stderr
    under_lim = node.run(conf=text, env=open_lim_env("diskut"))
    assert message in under_lim.stderr and under_lim.stdout == "1 diskut 50.0\n"


def test_the_example_file_is_valid_as_it_is_and_uncommented(node):
    example = (CHECKOUT / "packaging" / "nodeward.conf").read_text()
    assert node.lines(conf=example) == ["1 diskut 50.0"]
    uncommented = "\n".join(
        line[1:] if line[1:2].isalpha() and line[0] == "#" else line for line in example.splitlines()
    )
    assert "diskq" in node.lines(conf=uncommented)[0]


def test_where_the_interval_comes_from(node, tmp_path):
    def interval(*arguments, **env):
        lines = node.lines("--explain", *arguments, env={"LSF_ENVDIR": tmp_path / "env", **env})
        return next(line.split()[1] for line in lines if line.startswith("interval:"))

    assert interval() == "60"
    write(tmp_path / "env/lsf.conf", f"LSF_CONFDIR={tmp_path}/conf\n")
    write(tmp_path / "conf/lsf.shared", '#INCLUDE "resources"\n')
    write(
        tmp_path / "conf/resources",
        "Begin Resource\nTYPE RESOURCENAME INCREASING INTERVAL DESCRIPTION\nNumeric broken\n"
        "Numeric other Y 20 (x)\nNumeric diskut Y 45 (HDD busy %)\nNumeric ssdut Y 90 (x)\nEnd Resource\n",
    )
    assert interval() == "45"
    write(tmp_path / "env/nodeward.conf", "INTERVAL=30\n")
    assert interval() == "30"
    assert interval("--interval", "0.5") == "0.5"
    assert interval("--interval", "0.5", LSF_RESOURCES="diskut") == "15"


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--interval nan", "--interval: expected a number"),
        ("--count 0", "--count takes a whole number"),
        ("--config /nonexistent", "/nonexistent: No such file"),
        ("--root /nonexistent", "/nonexistent/proc/diskstats: No such file"),
        ("--replay /", "two or more"),
        ("stray", "unexpected argument `stray`"),
    ],
)
def test_bad_usage(arguments, message):
    assert message in run(ELIM, *arguments.split(), status=2).stderr
