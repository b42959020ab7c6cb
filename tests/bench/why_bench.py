"""What the job accounts cost: the service, and the job that is watched."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from daemons import cpu_ms_with_children, cpu_seconds, proc_number, proportional_mib, wait_until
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
    def __init__(self, stack: ExitStack, programs: Path = BIN) -> None:
        self.directory = stack.enter_context(tempfile.TemporaryDirectory())
        self.env = {"PATH": os.defpath, "NODEWARD_DIR": self.directory, "LSF_ENVDIR": self.directory}
        argv = [str(programs / "nodewardd"), "--dir", self.directory]
        self.process = stack.enter_context(subprocess.Popen(argv, env=self.env, stderr=subprocess.DEVNULL))
        stack.callback(self.process.terminate)

    def used_ms(self) -> float:
        """With its children."""
        assert self.process.poll() is None, "the daemon has ended"
        return cpu_ms_with_children(self.process.pid)

    def sample_ms(self, count: int = 30) -> float:
        """Asks for each sample as `nodeward why` does, but for no record. Its other work counts too."""
        wait_until(Path(self.directory, "accounts/refresh").exists)
        before = 0.0
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as asker:
            asker.bind("")
            for number in range(-3, count):
                before = self.used_ms() if number <= 0 else before
                asker.sendto(b"0", f"{self.directory}/accounts/refresh")
                asker.recv(1)
                time.sleep(1)
        return (self.used_ms() - before) / count


def ms_in_a_minute(*services: Service, minutes: int = 1) -> list[float]:
    time.sleep(26)  # until each one's probe has started, and has been seen to be no job
    before = [service.used_ms() for service in services]
    time.sleep(60 * minutes)
    return [(service.used_ms() - earlier) / minutes for service, earlier in zip(services, before)]


def measure_idleness(report: Report) -> None:
    released = [Path(build, "bin") for build in filter(None, [os.environ.get("NODEWARD_RELEASED")])]
    with ExitStack() as stack:
        # No real node is ever quite still.
        chores = stack.enter_context(subprocess.Popen(["sh", "-c", "while sleep 1; do :; done"]))
        stack.callback(chores.kill)
        services = []
        for programs in [BIN, *released]:
            services.append(Service(stack, programs))
            time.sleep(1.5)  # if they woke together, one would warm the caches for the other
        ours, *peers = ms_in_a_minute(*services)
    report.figure("the idle service, in a minute", ours, "ms")
    if peers:
        report.at_most("... over the earlier release's", ours / peers[0], "x", 1)
    else:
        print("  (NODEWARD_RELEASED names no build of an earlier release to compare that with)")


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
    for jobs, each in ((5, 10), (10, 100)):
        with ExitStack() as stack:
            start_jobs(stack, jobs, f"{WAKER} & for i in $(seq {each - 2}); do sleep 300 & done; echo; wait")
            ours, peer = Service(stack).sample_ms(), ms_per_report("atop", "-P", "CPU", 1)
        report.figure(f"CPU for a sample with {jobs * each} processes", ours, "ms")
        report.at_most("... over atop's", ours / peer, "x", 0.33)
    measure_idleness(report)
    # So many threads are sampled only two or three times a minute.
    for what, jobs, script, minutes, limit in (
        ("64 jobs", 64, f"echo; {WAKER}", 1, 0.2),
        ("10,000 threads", 10, f'{sys.executable} -c "$0" 1000', 3, 1),
    ):
        with ExitStack() as stack:
            start_jobs(stack, jobs, script)
            service = Service(stack)
            (used,) = ms_in_a_minute(service, minutes=minutes)
            report.at_most(f"the service with {what}, of a CPU", used / 600, "%", limit)
            pid = service.process.pid
            report.at_most("... peak resident memory", proc_number(pid, "status", "VmHWM") / 1024, "MiB", 16)
            report.at_most("... proportional memory, with its children", proportional_mib(pid), "MiB", 16)
    measure_slowdown(report)
