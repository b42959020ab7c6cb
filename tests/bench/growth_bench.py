"""The daemon's CPU and memory at a usual size and at ten times that, and how long a bystander waits."""

import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

from daemons import SERIAL, Instance, children_of, cpu_seconds, instances, proc_number, wait_until
from report import BIN, Report

SLEEP_SECONDS = 10
LEAST_MIB = 1  # below this, a difference is the allocator's


@dataclass
class Cost:
    cpu_seconds: float = 0
    mib: float = 0
    longest_wait_seconds: float = 0


def peak_mib(pid: int) -> float:
    return proc_number(pid, "status", "VmHWM") / 1024


def empty_daemon_mib() -> float:
    with instances(slots=2) as start:
        return peak_mib(start("host1").process.pid)


@contextmanager
def measured(node: Instance, cost: Cost) -> Iterator[None]:
    """Meanwhile, a bystander runs lsid ten times a second."""
    is_over = threading.Event()

    def stand_by() -> None:
        while not is_over.wait(0.1):
            start = time.perf_counter()
            is_answered = node.run("lsid", check=False) != ""
            waited = time.perf_counter() - start if is_answered else float("inf")
            cost.longest_wait_seconds = max(cost.longest_wait_seconds, waited)

    bystander, before = threading.Thread(target=stand_by), cpu_seconds(node.process.pid)
    bystander.start()
    try:
        yield
    finally:
        is_over.set()
        bystander.join()
    cost.cpu_seconds += cpu_seconds(node.process.pid) - before
    cost.mib += peak_mib(node.process.pid)


@contextmanager
def one_host(slots: int = 2, files: dict[str, str] | None = None) -> Iterator[Instance]:
    with instances(slots, files) as start:
        node = start("host1")
        try:
            yield node
        finally:
            node.run("bkill", "-r", "0", check=False)
            wait_until(lambda: len(processes_of(node)) <= 2)


def is_probe(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/comm").read_text() == "nodeward-probe\n"
    except OSError:
        return True  # only probes come and go


def processes_of(node: Instance) -> list[int]:
    """The daemon, its fork server and the shepherds."""
    servers = [pid for pid in children_of(node.process.pid) if not is_probe(pid)]
    return [node.process.pid, *servers, *(pid for server in servers for pid in children_of(server))]


def wait_on_steps(steps: int, waiters: int, cost: Cost) -> None:
    with one_host() as node, measured(node, cost):
        node.run("badmin", "hclose")
        node.submit_many(steps, "-J", f"step{SERIAL}", "true")
        node.submit_many(waiters, "-w", 'ended("step*")', "true")
        node.run("bkill", "-J", "step*", "0")
        wait_until(lambda: "dependency" not in node.run("bjobs", "-p", str(steps + waiters)))


def fan_in(size: int, cost: Cost) -> None:
    wait_on_steps(size, 1, cost)


def barrier(size: int, cost: Cost) -> None:
    wait_on_steps(size, size, cost)


def restart(size: int, cost: Cost) -> None:
    with one_host() as node:
        node.run("bsub", "-H", "-J", f"a[1-{size}]", "true")
        node.submit_many(size, "-w", f"done(1[{SERIAL}])", "true")
        node.restart()
        cost.cpu_seconds, cost.mib = cpu_seconds(node.process.pid), peak_mib(node.process.pid)


def cleaning(size: int, cost: Cost) -> None:
    with one_host() as node:
        node.submit_many(size, "-H", "true")
        database = node.directory / "jobs.db"
        with measured(node, cost):
            node.run("bkill", "0")
            full_bytes = database.stat().st_size
            (node.work / "lsb.params").write_text("Begin Parameters\nCLEAN_PERIOD = 1\nEnd Parameters\n")
            node.run("badmin", "reconfig")
            wait_until(lambda: database.stat().st_size < full_bytes / 2 and node.run("bjobs", "-a") == "")


def listing(size: int, cost: Cost) -> None:
    with one_host() as node:
        node.run("bsub", "-H", "-J", f"a[1-{size}]", "true " + "x" * 4096)
        with measured(node, cost):
            argv = ["time", "-f", "%U %S %M", str(BIN / "nodeward"), "bjobs"]
            bjobs = subprocess.run(argv, env=node.env, capture_output=True, text=True, check=True)
        assert bjobs.stdout.count("PSUSP") == size
        user_seconds, system_seconds, kib = map(float, bjobs.stderr.split())
        cost.cpu_seconds += user_seconds + system_seconds
        cost.mib += kib / 1024


def host_groups(size: int, cost: Cost) -> None:
    groups = "".join(f"g{first} (h[{first}-{first + 9}])\n" for first in range(1, size, 10))
    text = f"Begin Host\nHOST_NAME MXJ\nh[1-{size}] 8\nEnd Host\n"
    text += f"Begin HostGroup\nGROUP_NAME GROUP_MEMBER\n{groups}End HostGroup\n"
    with one_host(files={"lsb.hosts": text}) as node, measured(node, cost):
        for command in ("lsid", "bhosts", "bmgroup", "bqueues") * 5:
            node.run(command)
        assert node.run("bhosts").count("unavail") == size


def preemption(size: int, cost: Cost) -> None:
    """Ten urgent jobs pass, while `size` run and four times as many kinds of urgent job cannot start."""
    queues = "Begin Queue\nQUEUE_NAME = normal\nPRIORITY = 1\nEnd Queue\n"
    queues += "Begin Queue\nQUEUE_NAME = urgent\nPRIORITY = 90\nPREEMPTION = PREEMPTIVE[normal]\nEnd Queue\n"
    with one_host(size, {"lsb.queues": queues}) as node:
        node.run("bsub", "-q", "normal", "-J", f"a[1-{size}]", "sleep 600")
        wait_until(lambda: len(processes_of(node)) == size + 2)
        node.submit_many(4 * size, "-q", "urgent", "-R", f"select[r15s>1{SERIAL}]", "true")
        with measured(node, cost):
            for _ in range(10):
                node.run("bsub", "-K", "-q", "urgent", "true")


def sleeping_jobs(size: int, cost: Cost) -> None:
    with one_host(size) as node:
        node.run("bsub", "-M", "100MB", "-J", f"a[1-{size}]", "sleep 600")
        wait_until(lambda: len(processes_of(node)) == size + 2)
        time.sleep(2)  # a new job is looked at sooner
        pids = processes_of(node)
        before = sum(map(cpu_seconds, pids))
        time.sleep(SLEEP_SECONDS)
        cost.cpu_seconds = sum(map(cpu_seconds, pids)) - before
        cost.mib = peak_mib(pids[0]) + sum(proc_number(pid, "smaps_rollup", "Pss") for pid in pids[1:]) / 1024
        with measured(node, stopping := Cost()):
            node.run("bstop", "0")
        cost.longest_wait_seconds = stopping.longest_wait_seconds


CASES: list[tuple[str, Callable[[int, Cost], None], int]] = [
    ("one job waits on N", fan_in, 1000),
    ("N jobs wait on N", barrier, 1000),
    ("restart with N dependents", restart, 2000),
    ("killing and cleaning N", cleaning, 10_000),
    ("bjobs of N", listing, 10_000),
    ("N hosts in groups of 10", host_groups, 1000),
    ("preemption among N", preemption, 25),
    ("N sleeping -M jobs", sleeping_jobs, 25),
]


def run(report: Report) -> None:
    empty_mib = empty_daemon_mib()
    for name, case, size in CASES:
        print(f"{name}, for N = {size:,} and {10 * size:,}")
        case(size, usual := Cost())
        case(10 * size, large := Cost())
        usual_mib, large_mib = (max(cost.mib - empty_mib, LEAST_MIB) for cost in (usual, large))
        report.figure("CPU at the larger size", large.cpu_seconds, "s")
        report.at_most("CPU: larger / usual", large.cpu_seconds / usual.cpu_seconds, "x", 15)
        report.figure("memory at the larger size, above an empty daemon's", large_mib, "MiB")
        report.at_most("memory: larger / usual", large_mib / usual_mib, "x", 15)
        if large.longest_wait_seconds:
            report.at_most("a bystander's longest lsid", large.longest_wait_seconds * 1e3, "ms", 250)
        if case is sleeping_jobs:
            report.at_most("share of a CPU", 100 * large.cpu_seconds / SLEEP_SECONDS, "%", 5)
