"""Real daemons on loopback: joining, trust, and jobs over several hosts."""

import json
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from cluster import NODEWARDD, SAVER, queue, section, slots, until
from harness import NODEWARD, is_running, run, wait_until, write
from tasks import CPUS, PROBE, masks
from test_place import WALKTHROUGH

pytestmark = pytest.mark.sanitized


def test_commands_work_on_every_node(cluster):
    login, *_ = nodes = cluster.several(["login", "n2", "n10"], {"lsb.hosts": slots(login=0, default=2)})
    assert list(login.host_statuses().items()) == [("login", "closed_Full"), ("n2", "ok"), ("n10", "ok")]
    for node in nodes:
        assert node.output("-m", "n10", "echo $LSB_SUB_HOST $LSB_HOSTS $NODEWARD_DIR").split() == [
            node.name,
            "n10",
            str(nodes[2].dir),
        ]
    # A job's own commands go through the agent that runs it.
    login.submit("-K", "-m", "n2", "badmin hclose")
    assert nodes[2].host_statuses()["n2"] == "closed_Adm"
    assert "Too many processors" in nodes[1].run("bsub", "-n", 5, "true", status=255).stderr
    snapshot = json.loads(nodes[1].run("nodeward", "snapshot").stdout)
    assert [(host["name"], host["free"]) for host in snapshot["hosts"]] == [
        ("login", 0),
        ("n2", 2),
        ("n10", 2),
    ]
    assert json.loads(nodes[1].run("nodeward", "place", "-n", 2, "--json").stdout)["hosts"] == [
        {"name": "n10", "slots": 2}
    ]


def test_order_picks_the_idlest_disk(cluster):
    dispatcher = cluster.dispatcher("host1", env=cluster.fake_elim("1 diskut 30"))
    for name, busy in (("host2", 5), ("host3", 20)):
        cluster.member(name, env=cluster.report(name, f"1 diskut {busy}")).start()
    wait_until(lambda: dispatcher.load("diskut") == {"host2": "5.0", "host3": "20.0", "host1": "30.0"})
    assert dispatcher.output("-R", "order[diskut]", "echo $LSB_HOSTS") == "host2\n"
    cluster.report("host2", "1 diskut 90")
    wait_until(lambda: dispatcher.load("diskut")["host2"] == "90.0")
    assert dispatcher.output("-R", "order[diskut]", "echo $LSB_HOSTS") == "host3\n"


def test_the_walkthroughs_compute_units_with_real_jobs(cluster):
    units = section(
        "ComputeUnit",
        "NAME MEMBER TYPE",
        "cu1 (a1) enclosure",
        "cu2 (b[1-2]) enclosure",
        "cu3 (c*) enclosure",
    )
    files = {
        "lsb.hosts": slots(default=4) + units,
        "lsb.params": section("Parameters", "COMPUTE_UNIT_TYPES = enclosure"),
        "lsb.queues": queue("normal", EXCLUSIVE="CU[enclosure]"),
    }
    dispatcher, *_ = cluster.several(["a1", "b1", "b2", "c1", "c2"], files)
    assert dispatcher.run("bmgroup", "-cu", "-r").stdout.splitlines()[3].split() == [
        "cu3",
        "enclosure",
        "c1",
        "c2",
    ]
    dispatcher.submit("-n", 2, "-m", "b1", "sleep 600")
    for requirement, results in WALKTHROUGH.items():
        for count, expected in results.items():
            hosts = dispatcher.output("-n", count, "-R", requirement, "echo $LSB_HOSTS").split()
            assert "/".join(str(sum(host[0] == unit for host in hosts)) for unit in "abc") == expected, (
                requirement,
                count,
            )
    dispatcher.submit("-m", "cu2 cu3", "-R", "cu[excl]", "sleep 600")
    assert [name for name, status in dispatcher.host_statuses().items() if status == "closed_Excl"] == [
        "c1",
        "c2",
    ]


def test_a_job_on_several_hosts(cluster):
    one, two, _ = cluster.several(["h1", "h2", "h3"], {"lsb.hosts": slots(default=3)})
    write(cluster.work / "layout", "# ranks\nh2 2\nh1\nh2\n")
    shown = one.output(
        "-hostfile", "layout", "echo $NODEWARD_HOST; echo $LSB_MCPU_HOSTS; echo $(cat $LSB_DJOB_HOSTFILE)"
    )
    assert shown == "h2\nh2 3 h1 1\nh2 h2 h1 h2\n"

    spread = ["-n", 4, "-R", "span[ptile=2]", "-m", "h1! h2"]
    assert sorted(one.output(*spread, "blaunch 'echo $NODEWARD_HOST $LSF_PM_TASKID'").splitlines()) == [
        "h1 1",
        "h1 2",
        "h2 3",
        "h2 4",
    ]
    script = """blaunch -no-shell h2 sh -c 'echo "$1" >&2; exit 5' sh 'a  b'; echo $?
        blaunch h2 head -c 3000000 /dev/zero | wc -c; blaunch h3 true; echo $?"""
    assert one.output(*spread, script) == "a  b\n5\n3000000\nJob <3>: h3 is not one of the job's hosts\n255\n"

    job = one.submit(*spread, "blaunch h2 'echo $$ >task; exec sleep 600'")
    task = wait_until(
        lambda: (cluster.work / "task").exists() and (cluster.work / "task").read_text().strip()
    )
    assert [line.split()[4] for line in two.run("bhosts").stdout.splitlines()[1:]] == ["2", "2", "0"]
    one.restart(), two.restart()
    one.run("bstop", job)
    wait_until(lambda: "T (stopped)" in open(f"/proc/{task}/status").read())
    one.run("bkill", job)
    assert one.wait(job) == "EXIT"
    wait_until(lambda: not is_running(task) and os.listdir(two.dir / "runs") == ["id"])


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_tasks_are_bound_and_their_cores_held(cluster):
    one, two = cluster.several(["h1", "h2"], {"lsb.hosts": slots(default=4)})
    asks = ["-n", 4, "-R", "span[ptile=2] affinity[thread]", "-m", "h1! h2"]
    job = one.submit(
        *asks,
        "-o",
        "out",
        f"blaunch -z 'h2 h2' {PROBE} >ranks; blaunch h2 {PROBE} >whole; echo >up; {until('go')}",
    )
    wait_until((cluster.work / "up").exists)
    planned = [int(cpu) for cpu in re.findall(r"(?m)^ +h2 +\d +(\d+)", one.run("bjobs", "-aff", job).stdout)]
    assert sorted(masks((cluster.work / "ranks").read_text())) == [[cpu] for cpu in sorted(planned)]
    assert masks((cluster.work / "whole").read_text()) == [sorted(planned)] and len(set(planned)) == 2
    ledger = {"NODEWARD_LEDGER": two.dir / "ledger"}
    assert run(NODEWARD, "topology", env=ledger).stdout.count(f"job.{job}") == 1
    write(cluster.work / "go", "")
    wait_until(lambda: "No launch" in run(NODEWARD, "topology", env=ledger).stdout)


def test_keys(cluster):
    dispatcher = cluster.dispatcher("head")
    assert (
        cluster.key.stat().st_mode & 0o777 == 0o600
        and "File exists" in run(NODEWARD, "keygen", cluster.key, status=2).stderr
    )
    for text, mode, cause in (
        (cluster.key.read_text(), 0o640, "has mode 0640"),
        ("secret\n", 0o600, "was not made by"),
    ):
        member = cluster.member("n1", key=write(cluster.work / "bad", text, mode)).launch()
        assert member.process.wait(30) == 2 and cause in member.log.read_text()

    run(NODEWARD, "keygen", cluster.work / "other")
    stranger = cluster.member("n2", key=cluster.work / "other").launch()
    wait_until(
        lambda: "the same key?" in stranger.log.read_text()
        and "dropped a connection" in dispatcher.log.read_text()
    )
    assert "cannot reach the dispatcher" in stranger.run("bhosts", status=255).stderr and list(
        dispatcher.host_statuses()
    ) == ["head"]


def test_nothing_listens_unless_asked(cluster):
    node = cluster.single()
    assert f"pid={node.process.pid}," not in run("ss", "-Hlntup").stdout
    assert f"pid={cluster.dispatcher('head').process.pid}," in run("ss", "-Hlntup").stdout


def test_the_same_in_one_shared_file(cluster):
    run(NODEWARD, "keygen", cluster.key)
    settings = f"DISPATCHER=head\nLISTEN={cluster.address}\nJOIN={cluster.address}\nKEY_FILE={cluster.key}\n"
    cluster.configure({"nodeward.conf": settings})
    cluster.add("head").start()
    assert cluster.add("n1").start().host_statuses() == {"head": "ok", "n1": "ok"}
    cluster.configure({"nodeward.conf": settings.replace("=head", "=Y")})
    assert (
        "exclude each other"
        in run(NODEWARDD, "--dir", cluster.work / "x", "--conf", cluster.conf, status=2).stderr
    )


def test_a_live_hosts_name_is_refused(cluster):
    dispatcher, member = cluster.several(["head", "n1"])
    for name in ("n1", "head"):
        twin = cluster.member(name, directory=f"twin-{name}").launch()
        assert twin.process.wait(30) == 1 and f"a live host is already called {name}" in twin.log.read_text()
    assert dispatcher.output("-m", "n1", "echo $NODEWARD_DIR") == f"{member.dir}\n"


def test_strangers_learn_nothing_and_use_up_nothing(cluster):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
    dispatcher = cluster.dispatcher("head")
    host, port = cluster.address.split(":")
    usual = dispatcher.connections()
    with socket.create_connection((host, int(port)), 30) as garbage:
        garbage.sendall(b"GET / HTTP/1.0\r\n\r\n")
        try:
            assert len(garbage.recv(100)) <= 7  # a TLS alert, at most
        except ConnectionResetError:
            pass
    silent = [socket.create_connection((host, int(port)), 30) for _ in range(1000)]
    assert cluster.member("n1").start().host_statuses() == {"head": "ok", "n1": "ok"}
    assert dispatcher.connections() <= usual + 130
    wait_until(lambda: dispatcher.connections() <= usual + 1)
    for each in silent:
        each.close()


def test_tls_and_protocol_versions(cluster):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    dispatcher = cluster.dispatcher("head")
    client = ["openssl", "s_client", "-connect", cluster.address, "-quiet"]
    key = ["-psk_identity", "nodeward", "-psk", cluster.key.read_text().strip().split(":")[1]]

    def talk(*flags):
        return subprocess.run(
            [*client, *flags], input=b"\0\0\0\x02\x07\0", capture_output=True, timeout=60
        ).stdout

    assert talk() == talk(*key, "-tls1_2") == b""
    assert b"speaks version 7 of nodeward's protocol, and this side version 2" in talk(*key, "-tls1_3")
    wait_until(lambda: "speaks version 7" in dispatcher.log.read_text())


ACROSS = ["-n", 2, "-R", "span[ptile=1]", "-m", "h1! h2"]


def test_blaunch_waits_for_the_dispatcher_and_passes_on_a_kill(cluster):
    dispatcher, *_ = cluster.several(["head", "h1", "h2"])
    write(cluster.work / "saver", SAVER, 0o755)
    job = dispatcher.submit(*ACROSS, f"echo >up; {until('go')}; echo >trying; blaunch h2 ./saver")
    wait_until((cluster.work / "up").exists)
    dispatcher.stop()
    write(cluster.work / "go", "")
    wait_until((cluster.work / "trying").exists)
    dispatcher.start()
    wait_until((cluster.work / "got").exists)
    dispatcher.run("bkill", job)
    assert dispatcher.wait(job) == "EXIT" and (cluster.work / "got").read_text() == "saved\n"


def test_losing_a_jobs_second_host(cluster):
    one, two = cluster.several(["h1", "h2"])
    shepherds = cluster.work / "shepherds"
    job = one.submit("-r", *ACROSS, "blaunch h2 'echo $PPID >>shepherds; exec sleep 600'")
    wait_until(lambda: shepherds.exists() and shepherds.read_text())
    os.kill(int(shepherds.read_text()), signal.SIGTERM)  # as a shutdown does
    wait_until(lambda: len(shepherds.read_text().split()) == 2)
    assert "host h2 was shut down" in one.run("bhist", "-UF", job).stdout
    one.run("bkill", job)

    fails = one.submit(*ACROSS, f"{until('go')}; exit 1")
    one.wait(fails, "RUN")
    two.stop()
    one.wait(fails, "UNKWN")
    write(cluster.work / "go", "")
    assert one.wait(fails) == "EXIT" and "h2 was out of reach" in one.field(fails, "exit_reason")


def test_a_copy_of_an_agent_is_kept_out(cluster):
    dispatcher, member = cluster.several(["head", "n1"])
    shutil.copytree(member.dir / "runs", cluster.work / "copy.state" / "runs")
    copy = cluster.member("n1", directory="copy").launch()
    wait_until(lambda: "a live host is already called n1" in copy.log.read_text())
    assert dispatcher.output("-m", "n1", "echo $NODEWARD_DIR") == f"{member.dir}\n"
    assert dispatcher.log.read_text().count("has joined") == 1


def test_polling_a_task_does_not_send_its_job_again(cluster):
    dispatcher, member = cluster.several(["h1", "h2"], {"lsb.hosts": slots(default=1)})
    job = dispatcher.submit("-m", "h2", "-P", "p" * 100_000, until("go"))
    dispatcher.wait(job, "RUN")
    bytes_read = lambda: int(Path(f"/proc/{member.process.pid}/io").read_text().split()[1])  # noqa: E731
    before = bytes_read()
    dispatcher.run(
        "blaunch", "h2", "for line in $(seq 40); do echo; sleep 0.02; done", env={"LSB_JOBID": job}
    )
    assert bytes_read() - before < 1_500_000
