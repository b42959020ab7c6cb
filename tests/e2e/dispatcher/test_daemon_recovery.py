"""Kills, power cuts and full disks lose no job and run none twice."""

import os
import random
import signal
import sqlite3
import threading
import time

import pytest
from cluster import FINISHED, children_of, of_each_process, section, slots, until
from harness import is_running, lines_of, run, wait_until, write


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.sanitized
def test_jobs_outlive_the_daemon(cluster, how):
    node, work = cluster.single({"lsb.hosts": slots(default=2)}), cluster.work
    ends_meanwhile = node.submit(f"echo $$ >>pid; {until('first')}; exit 7")
    goes_on = node.submit(f"{until('second')}; exit 9")
    waits = node.submit("-n", 2, "true")
    waiter = node.popen("bsub", "-K", "-w", f"ended({goes_on})", "exit 5")
    assert "is submitted" in waiter.stdout.readline()
    (pid,) = wait_until(lambda: lines_of(work / "pid"))
    node.stop(how)
    write(work / "first", "")
    wait_until(lambda: not is_running(pid))
    node.start().wait(ends_meanwhile)
    assert node.statuses(goes_on, waits) == ["RUN", "PEND"]
    write(work / "second", "")
    assert waiter.wait(30) == 5 and node.wait(waits) == "DONE"
    assert [node.field(job, "exit_code") for job in (ends_meanwhile, goes_on)] == ["7", "9"]
    assert lines_of(work / "pid") == [pid] and node.submit("true") == 5


@pytest.mark.sanitized
def test_kills_at_random_moments(cluster):
    node, work = cluster.single({"lsb.hosts": slots(default=6)}), cluster.work
    acknowledged, done = {}, threading.Event()

    def submit_some(first):
        for token in range(first, 300, 2):
            # A refusal leaves it unknown whether the job was taken, so each try has its own mark.
            for attempt in range(10_000):
                reply = node.run("bsub", f"echo {token}.{attempt} >>ran; exit {token % 5}", status=None)
                if reply.returncode == 0:
                    acknowledged[f"{token}.{attempt}"] = reply.stdout.split("<")[1].split(">")[0]
                    break
                assert "Job not submitted" in reply.stderr or "may have been" in reply.stderr
                time.sleep(0.02)

    submitters = [threading.Thread(target=submit_some, args=[first]) for first in (0, 1)]
    for thread in submitters:
        thread.start()
    chance, kills = random.Random(1), 0
    while any(thread.is_alive() for thread in submitters):
        # A count, so that a faster machine gets as many kills; then a random instant.
        goal = len(acknowledged) + chance.randrange(1, 12)
        wait_until(lambda: len(acknowledged) >= min(goal, 300) or not any(t.is_alive() for t in submitters))
        done.wait(chance.random() / 100)
        node.restart()
        kills += 1
    assert len(acknowledged) == len(set(acknowledged.values())) == 300 and kills > 10

    wait_until(lambda: all(record["STAT"] in FINISHED for record in node.records("stat", "-a")))
    ran = lines_of(work / "ran")
    assert len(ran) == len(set(ran)) and set(acknowledged) <= set(ran)
    records = {record["JOBID"]: record for record in node.records("jobid stat exit_code", "-a")}
    assert len(records) == len(ran)
    for mark, job in acknowledged.items():
        code = int(mark.split(".")[0]) % 5
        assert (records[job]["STAT"], records[job]["EXIT_CODE"]) == (
            ("EXIT", str(code)) if code else ("DONE", "")
        )


@pytest.mark.parametrize("spool", ["kept", "unsynced", "torn"])
@pytest.mark.sanitized
def test_a_power_cut_runs_nothing_twice(cluster, spool):
    boot_id = write(cluster.work / "boot_id", "first\n")
    node = cluster.single({"lsb.hosts": slots(default=2), "nodeward.conf": f"BOOT_ID_FILE={boot_id}\n"})
    once = node.submit(f"echo once >>ran; {until('go')}")
    again = node.submit("-r", f"echo again >>ran; {until('go')}")
    later = node.submit("echo later >>ran")
    wait_until(lambda: len(lines_of(cluster.work / "ran")) == 2)
    node.pull_the_plug()
    for path in (node.dir / "runs").glob("[0-9]*"):
        if spool == "unsynced":
            path.unlink()
        elif spool == "torn" and path.is_file():
            path.write_bytes(b"\0" * 100)
    write(boot_id, "second\n")
    write(cluster.work / "go", "")
    node.start()
    assert [node.wait(job) for job in (once, again, later)] == ["EXIT", "DONE", "DONE"]
    assert (
        "TERM_HOST_LOST" in node.field(once, "exit_reason")
        and "Requeued" in node.run("bhist", "-l", again).stdout
    )
    assert sorted(lines_of(cluster.work / "ran")) == ["again", "again", "later", "once"]


def test_killed_shepherds_and_nursery(cluster):
    node = cluster.single()
    job = node.submit("sleep 600 & echo $PPID $$ $! >pids; wait")
    shepherd, *processes = map(int, wait_until(lambda: lines_of(cluster.work / "pids")))
    os.kill(shepherd, signal.SIGKILL)
    assert node.wait(job) == "EXIT" and "shepherd was killed" in node.field(job, "exit_reason")
    wait_until(lambda: not any(map(is_running, processes)))
    fork_server = node.fork_server()
    os.kill(fork_server, signal.SIGKILL)
    assert node.output("echo fine") == "fine\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to trace a process that is not its child")
def test_a_shepherd_killed_as_it_forks_leaves_no_job_running(cluster):
    node = cluster.single()
    fork_server = node.fork_server()
    # A shepherd's first write says that it has begun, and its second names the job's process.
    at_its_second_write = ["-e", "trace=write", "-e", "inject=write:signal=KILL:when=2"]
    with node.popen("strace", "-f", "-o", "/dev/null", *at_its_second_write, "-p", fork_server) as tracer:
        try:
            assert "attached" in tracer.stderr.readline()
            job = node.submit(mark := f"sleep 60; : {cluster.work}")
            assert node.wait(job) == "EXIT" and "shepherd was killed" in node.field(job, "exit_reason")
            wait_until(lambda: node.shepherds() == [fork_server])
            wait_until(lambda: all(mark.encode() not in line for _, line in of_each_process("cmdline")))
        finally:
            tracer.terminate()


def test_a_job_that_was_suspended_before_it_began_ends_with_its_shepherd(cluster):
    node = cluster.single()
    fork_server = node.fork_server()
    # On one CPU, the shepherd usually gets to its orders before its child has run.
    os.sched_setaffinity(fork_server, [min(os.sched_getaffinity(0))])

    def stopped_job():
        stats = (stat.rpartition(b")")[2].split() for _, stat in of_each_process("stat"))
        return [int(s[1]) for s in stats if s[:1] == [b"T"] and int(s[1]) in children_of(fork_server)]

    for _ in range(3):
        os.kill(fork_server, signal.SIGSTOP)
        job = node.submit("-o", "/dev/null", "exec sleep 600")
        node.wait(job, "RUN")
        node.run("bstop", job)
        os.kill(fork_server, signal.SIGCONT)
        os.kill(*wait_until(stopped_job), signal.SIGKILL)
        assert node.wait(job) == "EXIT" and "shepherd was killed" in node.field(job, "exit_reason")


def test_a_full_disk(cluster):
    node, inside = cluster.on_small_disk("2m", {"lsb.hosts": slots(default=2)})
    ends = node.submit("-o", "/dev/null", f"echo >up1; {until('go')}; exit 3")
    killed = node.submit("-o", "/dev/null", "echo $$ >up2; exec sleep 600")
    waits = node.submit("-o", "/dev/null", "echo waited >>ran")
    wait_until(lambda: (cluster.work / "up1").exists() and lines_of(cluster.work / "up2"))

    run("dd", "if=/dev/zero", f"of={inside}/filler", "bs=4k", status=1)
    taken = []
    while (
        reply := node.run("bsub", "-o", "/dev/null", "echo $LSB_JOBID >>ran", status=None)
    ).returncode == 0:
        taken.append(reply.stdout.split("<")[1].split(">")[0])
    assert "No space left on device. Job not submitted." in reply.stderr
    write(cluster.work / "go", "")
    assert "is being terminated" in node.run("bkill", killed, status=None).stdout
    wait_until(lambda: not is_running(lines_of(cluster.work / "up2")[0]))

    os.unlink(f"{inside}/filler")
    assert [node.wait(job) for job in (ends, killed, waits, *taken)] == ["EXIT", "EXIT", "DONE"] + [
        "DONE"
    ] * len(taken)
    assert node.field(ends, "exit_code") == "3" and node.output("echo fine") == "fine\n"
    assert sorted(lines_of(cluster.work / "ran")) == sorted(["waited", *taken])


def test_finished_jobs_are_cleaned(cluster):
    node = cluster.single({"lsb.params": section("Parameters", "CLEAN_PERIOD = 1")})
    gate = node.submit("-H", "true")
    needed = node.submit("-K", "true")
    dependent = node.submit("-w", f"done({needed}) && ended({gate})", "echo >ran")
    array = node.submit("-K", "-J", "a[1-20]", "true")
    wait_until(lambda: "not found" in node.run("bjobs", array, status=None).stderr)
    assert node.restart().statuses(needed, dependent) == ["DONE", "PEND"]
    node.run("bresume", gate)
    wait_until(lambda: node.run("bjobs", "-a").stderr == "No job found\n")
    node.stop(signal.SIGTERM)
    with sqlite3.connect(node.dir / "jobs.db") as database:
        assert [
            database.execute(f"SELECT count(*) FROM {table}").fetchone() for table in ("jobs", "submissions")
        ] == [(0,)] * 2
    database.close()
    assert (cluster.work / "ran").exists() and node.start().submit("true") == array + 1


def test_cleaned_jobs_give_their_memory_back(cluster):
    node = cluster.single({"lsb.params": section("Parameters", "CLEAN_PERIOD = 1")})
    before, array = node.memory_kb(), node.submit("-H", "-J", "a[1-20000]", "true")
    node.submit("-H", "true")  # it lies above the array in the heap
    assert node.memory_kb() > before + 6000
    node.run("bkill", array)
    wait_until(lambda: node.memory_kb() < before + 4000)


@pytest.mark.parametrize(
    "damage, cause",
    [
        ("PRAGMA user_version = 2", "schema version 2"),
        ("UPDATE submissions SET record = x'ff'", "is damaged"),
    ],
)
def test_a_database_that_cannot_be_read_is_left_alone(cluster, damage, cause):
    node = cluster.single()
    node.submit("-H", "true")
    node.stop(signal.SIGTERM)
    database = sqlite3.connect(node.dir / "jobs.db", isolation_level=None)
    database.execute(damage)
    database.close()
    before = (node.dir / "jobs.db").read_bytes()
    assert node.launch().process.wait(30) == 1 and cause in node.log.read_text()
    assert (node.dir / "jobs.db").read_bytes() == before
