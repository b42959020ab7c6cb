"""How faults and a sharp rise in load reach a scheduler: the ELIM's lines, our dispatcher, and set-up."""

import os
import re
import select
import time

import pytest
from cluster import section, slots, until
from harness import ELIM, NODEWARD, wait_until, write
from lim import Lim, open_lim_env
from roots import LiveRoot
from sites import Site

FAULTS = section("Resource", "RESOURCENAME TYPE INTERVAL INCREASING DESCRIPTION", "faults Numeric 60 Y (x)")


def is_quiet(lim, seconds):
    return not select.select([lim.pipe], [], [], seconds)[0]


def test_a_rise_is_reported_early_and_a_burst_or_a_fall_is_not(tmp_path):
    env = open_lim_env("diskut diskq")
    with LiveRoot(tmp_path) as root, Lim(ELIM, "--root", root.path, env=env) as lim:
        with Lim(ELIM, "--root", root.path, "--interval", 60, env=env) as fixed:
            assert lim.read() == fixed.read() == {"diskut": "0.0", "diskq": "0.00"}
            assert is_quiet(lim, 12)
            root.busy_percent = 95
            assert is_quiet(lim, 2)
            root.busy_percent = 0
            assert is_quiet(lim, 6)
            root.busy_percent = 95
            line = lim.read(25)
            assert float(line["diskut"]) > 75 and float(line["diskq"]) > 0.75
            assert is_quiet(fixed, 0)
        root.busy_percent = 0
        assert is_quiet(lim, 17)


def test_faults_come_and_go_in_the_lines_and_the_log(tmp_path):
    conf, log = write(tmp_path / "nodeward.conf", "HEALTH_CLEAR_TIME=1\n"), tmp_path / "log"
    with LiveRoot(tmp_path / "root") as root, open(log, "w") as errors:
        with Lim(
            ELIM, "--root", root.path, "--config", conf, env=open_lim_env("faults"), stderr=errors
        ) as lim:
            assert lim.read() == {"faults": "0"}
            for lines, state, count in ((1, "offline", "1"), (2, "running", "0")):
                root.set_state(state)
                # Only a lower bound: a slow machine cannot break it.
                assert lim.read(30) == {"faults": count} and time.monotonic() - lim.started > 14 * lines
    assert re.findall(r"health change (\d): ([a-z ]+): disk sda: .* offline", log.read_text()) == [
        ("1", "new fault"),
        ("2", "cleared"),
    ]


def test_a_hung_check_delays_no_line_and_is_started_once(tmp_path):
    root = LiveRoot(tmp_path / "root")
    (root.path / "sys/block/md0/md").mkdir(parents=True)
    os.mkfifo(root.path / "sys/block/md0/md/degraded")
    conf = write(tmp_path / "nodeward.conf", "INDICES=faults\n")
    with Lim(ELIM, "--root", root.path, "--config", conf, "--interval", 0.5) as lim:
        assert {lim.read(5)["faults"] for _ in range(24)} == {"1"}
        children = f"/proc/{lim.process.pid}/task/{lim.process.pid}/children"
        # One hangs, one runs the other checks, and one watches the settings.
        wait_until(lambda: len(open(children).read().split()) == 3)


def sick_while(path):
    """Settings under which a node is sick while that file exists."""
    script = write(path.with_suffix(".sh"), f"#!/bin/sh\n! cat {path} 2>/dev/null\n", 0o755)
    return "HEALTH_CLEAR_TIME=0.5\n" + section("Health", "CHECK ITEM EXPECT", f"program {script} every=1")


def test_the_dispatcher_keeps_new_jobs_off_a_sick_host(cluster):
    sign, metrics = cluster.work / "sign", cluster.work / "metrics"
    conf = sick_while(sign) + f"METRICS_FILE={metrics}\n"
    node = cluster.single({"lsf.shared": FAULTS, "lsb.hosts": slots(default=2), "nodeward.conf": conf})
    running = node.submit(until("go"))
    node.wait(running, "RUN")
    assert "all are sound" in node.run("nodeward", "doctor", "--cluster").stdout
    write(sign, "the fan has stopped\n")
    wait_until(lambda: node.host_statuses() == {"host1": "closed_Busy"})
    waiting = node.submit("true")
    for argv, status in (
        (["bhosts", "-l"], 0),
        (["bjobs", "-p"], 0),
        (["nodeward", "doctor", "--cluster"], 1),
    ):
        assert "found status 1: the fan has stopped" in node.run(*argv, status=status).stdout
    wait_until(lambda: 'nodeward_fault{check="program"' in metrics.read_text())
    assert node.restart().statuses(running, waiting) == ["RUN", "PEND"]
    write(cluster.work / "go", "")

    repair = write(cluster.work / "repair.sh", f"#!/bin/sh\nrm {sign}\n")
    check = f"{NODEWARD} health --config {cluster.conf}/nodeward.conf"
    node.run(
        "nodeward", "maintain", "start", "--hosts", "host1", "--script", repair, "--check", check, "--wait"
    )
    assert node.wait(waiting) == node.wait(running) == "DONE"


def test_a_host_takes_no_job_until_it_has_passed(cluster):
    slow = write(cluster.work / "slow", f"#!/bin/sh\n{until(cluster.work / 'pass')}\n", 0o755)
    rows = section("Health", "HOSTS CHECK ITEM EXPECT", f"h2 program {slow} limit=100")
    head = cluster.dispatcher(
        "h1", {"lsf.shared": FAULTS, "lsb.hosts": slots(h1=0, h2=1), "nodeward.conf": rows}
    )
    job = head.submit("true")
    cluster.member("h2").start()
    wait_until(lambda: "every check to pass once" in head.run("bjobs", "-p").stdout)
    write(cluster.work / "pass", "")
    assert head.wait(job) == "DONE"


def test_faults_stop_nothing_where_the_index_is_not_declared(cluster):
    metrics = cluster.work / "metrics"
    node = cluster.single(
        {"nodeward.conf": sick_while(write(cluster.work / "sign", "")) + f"METRICS_FILE={metrics}\n"}
    )
    wait_until(lambda: metrics.exists() and 'nodeward_fault{check="program"' in metrics.read_text())
    node.run("bsub", "-K", "true")


HOSTS = """Begin Host
HOST_NAME   MXJ  r1m   DISPATCH_WINDOW  # keywords
#old        1    ()    ()
node01\t!\t3/5\t(19:00-8:00 5:19:00-1:8:30)
default     !    ()    ()
End Host
"""


@pytest.mark.parametrize("kind", ["ibm", "volclava"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_set_up_adds_a_threshold_and_takes_it_out(tmp_path, kind, ending):
    site = Site(tmp_path, kind)
    assert "no lsb.hosts" in site.setup("--health", status=2).stderr
    hosts = write(site.queues.with_name("lsb.hosts"), HOSTS.replace("\n", ending))
    before = site.files()
    site.apply("--health", "--interval", 30)
    assert [line.split()[:3] for line in hosts.read_text().splitlines()[1:-1]] == [
        ["HOST_NAME", "faults", "MXJ"],
        ["#old", "1", "()"],
        ["node01", "0.5", "!"],
        ["default", "0.5", "!"],
    ]
    assert "Nothing to change" in site.setup("--health").stdout
    site.apply("--interval", 120)
    intervals = dict(re.findall(r"(\w+) +Numeric (\d+)", site.shared.read_text()))
    assert intervals == {"lic": "30"} | dict.fromkeys(
        "diskut ssdut faults faultset elimconf elimver elimtime".split(), "120"
    )
    site.apply("--remove")
    assert site.files() == before


def test_set_up_refuses_what_would_harm(tmp_path):
    site = Site(tmp_path, "volclava")
    for text, cause in [
        (section("Host", "HOST_NAME faults", "a ()", "b 0/1"), "would suspend running jobs"),
        (section("HostGroup", "GROUP_NAME GROUP_MEMBER"), "no Host table"),
    ]:
        write(site.queues.with_name("lsb.hosts"), text)
        assert cause in site.apply("--health", status=2).stderr
    assert "from 15" in site.setup("--interval", 5, status=2).stderr
