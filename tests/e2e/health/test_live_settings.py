"""A changed nodeward.conf takes effect by itself, and rows that only warn."""

import json

import pytest
from cluster import section
from harness import ELIM, NODEWARD, run, wait_until, write
from lim import Lim
from roots import LiveRoot

INDICES = 'INDICES="faults faultset elimconf"\n'
FILE, DISK = 1024, 1  # their bits in faultset


def table(*rows):
    return section("Health", "HOSTS CHECK ITEM EXPECT", *rows)


@pytest.fixture
def root(tmp_path):
    with LiveRoot(tmp_path / "root") as made:
        made.file("proc/sys/kernel/hostname", "node07")
        made.file("proc/meminfo", "MemTotal: 1000000 kB")
        yield made


def elim(root, **options):
    return Lim(ELIM, "--root", root.path, "--interval", 0.3, env={"LSF_ENVDIR": root.path.parent}, **options)


def test_a_removed_row_clears_at_once_and_a_real_fault_stays(root, tmp_path):
    conf = write(tmp_path / "nodeward.conf", INDICES + table("all file /missing -"))
    root.set_state("offline")
    with elim(root) as lim:
        lim.read_until(faults=2, faultset=FILE + DISK)
        old = lim.load["elimconf"]
        root.set_state("running")  # this fault must still stay away for a minute
        write(conf, INDICES + table())
        while lim.read()["faults"] == "2":
            pass
        lim.read_until(faults=1, faultset=DISK)
        assert lim.load["elimconf"] != old


def test_the_override_for_an_emergency_in_a_file_that_is_new(root, tmp_path):
    root.set_state("offline")
    with Lim(
        ELIM,
        "--root",
        root.path,
        env={"LSF_ENVDIR": tmp_path, "LSF_RESOURCES": "faults faultset", "LSF_MASTER": "N"},
    ) as lim:
        lim.read_until(faults=1)
        write(tmp_path / "nodeward.conf", table("all all - warn"))
        assert lim.read(20) == {"faults": "0", "faultset": str(DISK)}


@pytest.mark.parametrize(
    "damage, cause",
    [
        (lambda text: text[: text.index("all file")], "has no End"),
        (lambda text: text[:12], "seems to stop in the middle of a line"),
        (lambda text: "", "is empty"),
    ],
)
def test_a_half_written_file_leaves_the_last_good_one(root, tmp_path, damage, cause):
    text = "HEALTH_CLEAR_TIME=1\n" + INDICES + table("all file /missing -")
    conf = write(tmp_path / "nodeward.conf", text)
    with open(tmp_path / "log", "w") as log, elim(root, stderr=log) as lim:
        lim.read_until(faults=1, faultset=FILE)
        write(conf, damage(text))
        lim.read_until(elimconf=int(lim.load["elimconf"]) + 1)
        assert [lim.read()["faults"] for _ in range(5)] == ["1"] * 5
    assert cause in (tmp_path / "log").read_text()


@pytest.mark.sanitized
def test_the_service_takes_up_a_metrics_file_and_a_row(cluster):
    cluster.single({"nodeward.conf": "# nothing yet\n"})
    path = cluster.work / "metrics"
    cluster.configure({"nodeward.conf": f"METRICS_FILE={path}\n" + table("all file /missing warn")})
    wanted = 'nodeward_warning{check="file",item="/missing"'
    text = wait_until(lambda: path.exists() and wanted in (text := path.read_text()) and text, 40)
    assert "nodeward_fault{" not in text


@pytest.mark.parametrize(
    "rows, faults, warnings",
    [
        (["all memory - (9TB warn)", "all disk - (4,WARN)"], ["disk sda"], ["disk ", "memory "]),
        (["all memory - 9TB", "all disk sd* warn"], ["memory "], ["disk sda"]),
        (["all memory - warn", "all memory - 9TB", "all infiniband - warn"], ["disk sda"], ["memory "]),
        (["* * - warn", "all program /bin/false -"], [], ["disk sda", "program /bin/false"]),
        (
            ["all mount /data warn", "all program /bin/false warn"],
            ["disk sda"],
            ["mount /data", "program /bin/false"],
        ),
        (
            ["rack[1-2] memory - 9TB", "(all ~rack1) file /missing -", "other file /x -"],
            ["disk sda", "memory "],
            [],
        ),
    ],
)
def test_rows_that_warn_and_rows_for_groups(root, tmp_path, rows, faults, warnings):
    root.set_state("offline")
    root.file("proc/self/mountinfo", "20 1 0:1 / / rw - tmpfs none rw")
    groups = section("HostGroup", "GROUP_NAME GROUP_MEMBER", "chassis (node0[1-8])", "other (node09)")
    write(
        tmp_path / "lsb.hosts",
        groups + section("ComputeUnit", "NAME MEMBER TYPE", "rack1 (e1) rack", "e1 (chassis) box"),
    )
    write(tmp_path / "nodeward.conf", table(*rows))
    done = run(
        NODEWARD,
        "health",
        "--json",
        "--root",
        root.path,
        env={"LSF_ENVDIR": tmp_path},
        status=1 if faults else 0,
    )
    found = json.loads(done.stdout)
    names = [[f"{each['check']} {each['item']}" for each in found[kind]] for kind in ("findings", "warnings")]
    assert names == [faults, warnings] and found["mistakes"] == []


@pytest.mark.parametrize(
    "row", ["all all /x warn", "all all - ignore", "all disk sda (warn ignore)", "all mount data warn"]
)
def test_a_bad_row_that_warns_is_named(tmp_path, row):
    write(tmp_path / "nodeward.conf", table(row))
    assert "nodeward.conf:3: " in run(NODEWARD, "check", "--conf", tmp_path, status=2).stderr
