"""What the job accounts cost: the service, and the job that is watched."""

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from daemons import cpu_ms_with_children, cpu_seconds, proc_number, wait_until
from report import BIN, Report
from top_bench import ms_per_report

# Wakes between any two samples, so that none of its threads can be skipped.
THREADS = """import sys, threading, time
threading.stack_size(1 << 16)
def work():
    while True: time.sleep(5)
for _ in range(int(sys.argv[1]) - 1): threading.Thread(target=work).start()
print(flush=True)"""
WAKER = "tail -s 0.9 ---disable-inotify -f /etc/hostname >/dev/null"


def start_jobs(stack: ExitStack, jobs: int, script: str) -> None:
    """Each job's script prints a line when it is ready."""
    command = [
        "sh",
        "-c",
        f'for i in $(seq {jobs}); do LSB_JOBID=$i sh -c "$0" "$1" & done; wait',
        script,
        THREADS,
    ]
    crowd = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True))
    stack.callback(os.killpg, crowd.pid, 9)
    assert crowd.stdout
    crowd.stdout.read(jobs)


class Service:
    def __init__(self, stack: ExitStack) -> None:
        self.directory = stack.enter_context(tempfile.TemporaryDirectory())
        self.env = {"PATH": os.defpath, "NODEWARD_DIR": self.directory, "LSF_ENVDIR": self.directory}
        argv = [str(BIN / "nodewardd"), "--dir", self.directory]
        self.process = stack.enter_context(subprocess.Popen(argv, env=self.env, stderr=subprocess.DEVNULL))
        stack.callback(self.process.terminate)
        wait_until(Path(self.directory, "accounts/refresh").exists)

    def used_ms(self) -> float:
        """With its children."""
        assert self.process.poll() is None, "the daemon has ended"
        return cpu_ms_with_children(self.process.pid)

    def percent_of_a_cpu(self) -> float:
        time.sleep(18)  # until its probe has started, and has been seen to be no job
        before = self.used_ms()
        time.sleep(60)
        return (self.used_ms() - before) / 600

    def sample_ms(self, count: int = 30) -> float:
        """Asks for each sample as `nodeward why` does, but for no record. Its other work counts too."""
        before = 0.0
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as asker:
            asker.bind("")
            for number in range(-3, count):
                before = self.used_ms() if number <= 0 else before
                asker.sendto(b"0", f"{self.directory}/accounts/refresh")
                asker.recv(1)
                time.sleep(1)
        return (self.used_ms() - before) / count


def measure_slowdown(report: Report) -> None:
    """On one CPU, whatever the watcher uses is lost to the job."""
    with ExitStack() as stack:
        script = "while :; do :; done"
        argv = [
            "taskset",
            "-c",
            str(min(os.sched_getaffinity(0))),
            str(BIN / "nodeward"),
            "why",
            "--",
            "timeout",
            "30",
            "sh",
            "-c",
            script,
        ]
        watcher = stack.enter_context(subprocess.Popen(argv, stderr=subprocess.DEVNULL))
        time.sleep(29.5)
        report.at_most(
            "a command of 30 s on the watcher's CPU is slowed by",
            100 * cpu_seconds(watcher.pid) / 29.5,
            "%",
            1,
        )


def run(report: Report) -> None:
    print("nodeward why")
    # The kernel tells the time of ended children only in ticks, which is coarse beside a small sample.
    for jobs, each, rounds in ((5, 10, 3), (10, 100, 1)):
        with ExitStack() as stack:
            start_jobs(stack, jobs, f"{WAKER} & for i in $(seq {each - 2}); do sleep 300 & done; echo; wait")
            service = Service(stack)
            turns = [(service.sample_ms(), ms_per_report("atop", "-P", "CPU", 1)) for _ in range(rounds)]
        ours, peer = map(statistics.fmean, zip(*turns))
        report.figure(f"CPU for a sample with {jobs * each} processes", ours, "ms")
        report.at_most("... over atop's", ours / peer, "x", 0.33)
    with ExitStack() as stack:
        report.at_most("the idle service, in a minute", 600 * Service(stack).percent_of_a_cpu(), "ms", 6.9)
    for what, jobs, script, limit in (
        ("64 jobs", 64, f"echo; {WAKER}", 0.2),
        ("10,000 threads", 10, f'{sys.executable} -c "$0" 1000', 1),
    ):
        with ExitStack() as stack:
            start_jobs(stack, jobs, script)
            service = Service(stack)
            report.at_most(f"the service with {what}, of a CPU", service.percent_of_a_cpu(), "%", limit)
            report.at_most(
                "... peak memory", proc_number(service.process.pid, "status", "VmHWM") / 1024, "MiB", 16
            )
    measure_slowdown(report)
