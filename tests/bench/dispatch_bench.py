"""The dispatcher, with durability on, beside task-spooler, a tuned one-host Slurm and xargs."""

import os
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path
from typing import Callable, Sequence

from daemons import (
    SERIAL,
    Instance,
    children_of,
    cpu_seconds,
    instances,
    proc_number,
    proportional_mib,
    wait_until,
)
from report import BIN, Report
from sandbox import Unavailable
from slurm import Slurm

IDLE_SECONDS = 60
LOOK_SECONDS = 4
SETTINGS_SECONDS = 12
SAMPLE_SECONDS = 15


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def medians(actions: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """They take turns, so that a slow spell of the machine hits all alike."""
    times = [[seconds_of(action) for action in actions] for _ in range(rounds)]
    return [statistics.median(each[at] for each in times) for at in range(len(actions))]


def submit_to_start(
    submitters: Sequence[Callable[[str], object]], is_idle: Callable[[], bool], work: Path, count: int
) -> list[float]:
    """The median time from starting each submitting command until the job's shell has written to a FIFO."""
    os.mkfifo(fifo := work / f"started.{count}")
    listener = os.open(fifo, os.O_RDWR)
    times: list[list[float]] = [[] for _ in submitters]
    for _ in range(count):
        for submit, its_times in zip(submitters, times):
            wait_until(is_idle)
            its_times.append(seconds_of(lambda: (submit(f"echo >{fifo}"), os.read(listener, 1))))
    os.close(listener)
    return [statistics.median(each) for each in times]


def beside_slurm(report: Report, node: Instance, ours_seconds: float, our_rate: float) -> None:
    try:
        with Slurm(nodes=1) as rig:
            sbatch = ["sbatch", "-o", "/dev/null"]
            (theirs,) = submit_to_start(
                [lambda command: rig.run(*sbatch, "--wrap", command)],
                lambda: rig.run("squeue", "-h").stdout == "",
                node.work,
                11,
            )
            rig.run(*sbatch, "--array=1-40", "--wrap", "true")
            rate = 40 / seconds_of(lambda: wait_until(lambda: rig.run("squeue", "-h").stdout == ""))
    except Unavailable as why:
        print(f"  Slurm was not measured: {why}")
        report.misses += 1
        return
    report.figure("submit to start: Slurm", theirs * 1e3, "ms")
    report.at_least("submit to start: Slurm / nodewardd", theirs / ours_seconds, "x", 50)
    report.figure("trivial jobs on 2 slots: Slurm", rate, "/s")
    report.figure("trivial jobs on 2 slots: nodewardd", our_rate, "/s")


def beside_task_spooler(report: Report, node: Instance) -> None:
    env = node.env | {"TS_SOCKET": str(node.work / "tsp"), "TS_SLOTS": "2", "TMPDIR": str(node.work)}

    def tsp(*arguments: str) -> str:
        return subprocess.run(["tsp", *arguments], env=env, capture_output=True, text=True, check=True).stdout

    def quietly(*argv: str) -> None:
        # task-spooler's client stays to run the job, so a pipe would stay open until the job has ended.
        subprocess.run(argv, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)

    def is_idle() -> bool:
        return node.run("bjobs") == "" and "run=0/" in tsp() and " queued " not in tsp()

    def one_by_one() -> None:
        quietly("sh", "-c", "for n in $(seq 2000); do tsp -n true; done")
        wait_until(is_idle)

    quietly("tsp")
    try:
        submitters: list[Callable[[str], object]] = [
            lambda command: quietly(str(BIN / "nodeward"), "bsub", "-o", "/dev/null", command),
            lambda command: quietly("tsp", "-n", "sh", "-c", command),
        ]
        ours, theirs = submit_to_start(submitters, is_idle, node.work, 201)
        report.figure("submit to start: task-spooler", theirs * 1e3, "ms")
        report.at_most("submit to start: nodewardd / task-spooler", ours / theirs, "x", 2.5)
        tsp("-C")
        array = partial(node.run, "bsub", "-K", "-o", "/dev/null", "-J", "a[1-2000]", "true")
        ours, theirs = medians([array, one_by_one], 5)
        report.figure("2,000 true jobs: task-spooler", theirs, "s")
        report.at_most("2,000 true jobs: nodewardd / task-spooler", ours / theirs, "x", 1.2)
    finally:
        tsp("-K")


def measure_crowding(report: Report) -> None:
    with instances(slots=2) as start:
        nodes = [start("empty"), start("crowded")]
        for node in nodes:
            node.run("badmin", "hclose")
        # The worst case: separate jobs that all ask for something different.
        nodes[1].submit_many(100_000, "-R", f"select[mem>0.{SERIAL}]", "true")
        empty, crowded = medians([partial(node.run, "bsub", "true") for node in nodes], 300)
        report.figure("a submit with none pending", empty * 1e3, "ms")
        report.at_most("a submit with 100,000 pending / with none", crowded / empty, "x", 1.5)
        report.figure(
            "resident with 100,000 pending",
            proc_number(nodes[1].process.pid, "status", "VmRSS") / 1024,
            "MiB",
        )


def measure_idleness(report: Report, node: Instance) -> None:
    time.sleep(26)  # until its probe has started, and has been seen to be no job
    pid = node.process.pid
    pids = [pid, *children_of(pid)]

    def sleeps() -> int:
        return sum(proc_number(each, "status", "voluntary_ctxt_switches") for each in pids)

    before, cpu_before = sleeps(), sum(map(cpu_seconds, pids))
    time.sleep(IDLE_SECONDS)
    # For the settings, the child wakes, and the daemon wakes again for its answer.
    expected = IDLE_SECONDS * (1 / SAMPLE_SECONDS + 1 / LOOK_SECONDS + 2 / SETTINGS_SECONDS)
    report.at_most("idle: wake-ups for each sample or look", round((sleeps() - before) / expected, 1), "", 1)
    report.figure(
        "idle: CPU a minute", (sum(map(cpu_seconds, pids)) - cpu_before) * 60e3 / IDLE_SECONDS, "ms"
    )
    report.at_most(
        "idle: the daemon's resident memory", proc_number(pid, "status", "VmRSS") / 1024, "MiB", 16
    )
    report.at_most("idle: proportional memory, with its children", proportional_mib(pid), "MiB", 16)


def run(report: Report) -> None:
    print("nodewardd")
    with instances(slots=2) as start:
        node = start("host1")
        measure_idleness(report, node)
        bsub = ["bsub", "-o", "/dev/null"]
        (latency,) = submit_to_start(
            [lambda command: node.run(*bsub, command)], lambda: node.run("bjobs") == "", node.work, 101
        )
        report.figure("submit to start: nodewardd", latency * 1e3, "ms")
        floor = ["sh", "-c", "seq 2000 | xargs -P2 -n1 sh -c true"]
        actions = [
            lambda: subprocess.run(floor, env=node.env),
            lambda: node.run("bsub", "-K", "-J", "a[1-2000]", "true"),
        ]
        xargs, ours = medians(actions, 5)
        report.figure("2,000 true jobs: xargs -P2", xargs, "s")
        report.at_most("2,000 true jobs: nodewardd / xargs", ours / xargs, "x", 5)
        beside_task_spooler(report, node)
        beside_slurm(report, node, latency, 2000 / ours)
    measure_crowding(report)


def run_agents(report: Report) -> None:
    print("256 agents on one dispatcher")
    with instances(slots=2) as start:
        address = f"127.0.{os.getpid() % 250}.2:17879"
        dispatcher = start("head", "--listen", address)
        for number in range(256):
            start(f"n{number}", "--join", address)
        wait_until(lambda: dispatcher.run("bhosts").count(" ok ") == 257)
        pid = dispatcher.process.pid
        time.sleep(2)
        before = cpu_seconds(pid)
        time.sleep(30)
        report.figure("the dispatcher's CPU, idle", (cpu_seconds(pid) - before) / 30 * 100, "%")
        report.figure("its resident memory", proc_number(pid, "status", "VmRSS") / 1024, "MiB")
        before = cpu_seconds(pid)
        dispatcher.run("bsub", "-K", "-J", "a[1-5000]", "true")
        report.figure("its CPU for each of 5,000 jobs", (cpu_seconds(pid) - before) / 5000 * 1e3, "ms")
