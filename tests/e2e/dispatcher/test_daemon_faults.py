"""Whatever fails or is damaged, no job runs twice and no closed host reopens unannounced."""

import errno
import mmap
import os
import shutil
import signal
import sqlite3

import pytest
from cluster import FINISHED, slots, until
from harness import PRETEND, is_running, lines_of, wait_until, write

MOST_CALLS = 400
each_error = pytest.mark.parametrize("error", ["EIO", "ENOSPC", "EMFILE"])


class Fault:
    """Fails one call on the state directory, in the daemon or in a shepherd."""

    def __init__(self, cluster, error):
        with open(write(cluster.work / "fault", bytes(8)), "r+b") as file:
            self.shared = memoryview(mmap.mmap(file.fileno(), 8)).cast("i")
        self.shared[1] = getattr(errno, error)
        self.env = {"LD_PRELOAD": PRETEND, "PRETEND_FAULT": file.name}
        self.env["PRETEND_FAULT_DIR"] = cluster.work / "host1.state"

    def fail_call(self, number):
        self.shared[0] = number

    def has_happened(self):
        left, self.shared[0] = self.shared[0], 0
        return left <= 0


class Scene:
    """A killed daemon that leaves a closed host, a finished job, a running job, and one that ends later."""

    def __init__(self, node, name):
        self.node, self.marks, self.gate = node, node.work / f"ran.{name}", node.work / f"gate.{name}"
        mark = f"echo $LSB_JOBID:$$ >>{self.marks}"
        node.submit("-K", mark)
        self.jobs = [node.submit(f"{mark}; {until(f'{self.gate}.{which}')}") for which in (1, 2)]
        wait_until(lambda: len(lines_of(self.marks)) == 3)
        node.run("badmin", "hclose")
        node.stop()
        write(node.work / f"{self.gate}.1", "")
        pids = dict(line.split(":") for line in lines_of(self.marks))
        wait_until(lambda: not is_running(pids[str(self.jobs[0])]))
        node.log.write_text("")

    def finish(self):
        node = self.node
        is_closed = node.host_statuses() == {"host1": "closed_Adm"}
        assert is_closed or "hosts and queues that were closed are open" in node.log.read_text()
        node.run("badmin", "hopen")
        write(node.work / f"{self.gate}.2", "")
        wait_for_all(node)
        ran = [line.split(":")[0] for line in lines_of(self.marks)]
        assert len(ran) == len(set(ran)) == 3


def wait_for_all(node):
    wait_until(lambda: "No unfinished job" in node.run("bjobs").stderr)
    assert all(job["STAT"] == "DONE" or job["EXIT_REASON"] for job in node.records("stat exit_reason", "-a"))


@each_error
def test_each_call_of_start_up_fails_in_turn(cluster, error):
    fault = Fault(cluster, error)
    node = cluster.single({"lsb.hosts": slots(default=2)}, env=fault.env)
    for call in range(1, MOST_CALLS + 1):
        scene = Scene(node, call)
        fault.fail_call(call)
        has_started = node.try_to_start()
        has_happened = fault.has_happened()
        if not has_started:
            assert node.process.returncode in (1, 2) and str(node.dir) in node.log.read_text()
            node.start()
        scene.finish()
        if not has_happened:
            break
        # A database that grew would take ever more calls to read.
        node.pull_the_plug()
        shutil.rmtree(node.dir)
        node.start()
    assert 50 < call < MOST_CALLS


@each_error
def test_each_call_of_a_jobs_start_and_end_fails_in_turn(cluster, error):
    fault = Fault(cluster, error)
    node = cluster.single(env=fault.env)
    for call in range(1, MOST_CALLS + 1):
        fault.fail_call(call)
        marks = cluster.work / f"ran.{call}"
        reply = node.run("bsub", input=f"echo ran >>{marks}\n", status=None)
        wait_for_all(node)
        has_happened = fault.has_happened()
        wait_for_all(node.restart())
        if reply.returncode == 0:
            status = node.statuses(reply.stdout.split("<")[1].split(">")[0])[0]
            assert lines_of(marks) == ["ran"] or (status == "EXIT" and not marks.exists())
        else:
            assert "may have been" in reply.stderr or not marks.exists(), reply.stderr
            assert len(lines_of(marks)) <= 1
        if not has_happened:
            break
    assert 50 < call < MOST_CALLS


DAMAGES = {
    "gone": None,
    "emptied": lambda old: b"",
    "cut": lambda old: old[: len(old) // 2],
    "zeroed": lambda old: bytes(len(old)),
    "garbled": lambda old: bytes(byte ^ 0x55 for byte in old),
    "garbled at the end": lambda old: old[: len(old) // 2] + b"\xff" * (len(old) - len(old) // 2),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(
    "files",
    [
        "jobs.db",
        "jobs.db-wal",
        "jobs.db-commits",
        "jobs.db*",
        "serial",
        "runs/id",
        "runs/*.0",
        "runs/*.ctl",
        "runs/[0-9]*",
        "runs/*",
    ],
)
def test_each_stored_file_is_damaged_in_turn(cluster, files, damage):
    node = cluster.single({"lsb.hosts": slots(default=2)})
    scene = Scene(node, "only")
    paths = list(node.dir.glob(files))
    assert paths
    for path in paths:
        old = path.read_bytes() if path.is_file() else b"not a FIFO"
        path.unlink()
        if DAMAGES[damage]:
            write(path, DAMAGES[damage](old), 0o600)
    if not node.try_to_start():
        assert "from a backup, or move both away" in node.log.read_text()
        for path in node.dir.glob("jobs.db*"):
            path.unlink()
        node.start()
    scene.finish()


def test_too_few_descriptors_stop_the_daemon_and_lose_nothing(cluster):
    node = cluster.single({"lsb.hosts": slots(default=150)})
    os.mkfifo(cluster.work / "gate")
    array = node.submit("-J", "a[1-150]", "echo $LSB_JOBINDEX >>ran; exec cat gate")
    with open(cluster.work / "gate", "r+b", buffering=0):
        wait_until(lambda: len(lines_of(cluster.work / "ran")) == 150)
        node.stop()
        usual, node.argv = node.argv, ["prlimit", "--nofile=128", *node.argv]
        assert not node.try_to_start() and "raise `ulimit -n`" in node.log.read_text()
        node.argv = usual
        assert set(node.start().statuses(array)) == {"RUN"}
        node.run("bkill", array)
    assert node.wait(array) in FINISHED and len(lines_of(cluster.work / "ran")) == 150


def test_an_old_copy_of_the_database_is_refused(cluster):
    node = cluster.single()
    job = node.submit("-H", "echo ran >>ran")
    node.stop(signal.SIGTERM)
    backup = (node.dir / "jobs.db").read_bytes()
    node.start().run("bresume", job)
    node.wait(job)
    node.stop(signal.SIGTERM)
    (node.dir / "jobs.db").write_bytes(backup)
    assert not node.try_to_start() and "it is an old copy" in node.log.read_text()
    with sqlite3.connect(node.dir / "jobs.db") as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
    database.close()


def test_a_rerun_does_not_meet_the_first_runs_detached_child(cluster):
    node = cluster.single()
    job = node.submit("-r", "setsid sleep 600 & echo $PPID $! >>pids; wait")
    shepherd, child = wait_until(lambda: lines_of(cluster.work / "pids"))
    os.kill(int(shepherd), signal.SIGKILL)
    wait_until(lambda: len(lines_of(cluster.work / "pids")) == 4)
    assert not is_running(child) and node.statuses(job) == ["RUN"]


def test_a_met_negation_stays_met_across_a_restart(cluster):
    node = cluster.single()
    first = node.submit("-H", "-J", "a", "true")
    second = node.submit("-H", "-w", "!done(a)", "true")
    node.run("bresume", first)
    node.wait(first)
    node.restart().run("bresume", second)
    assert node.wait(second) == "DONE"
