"""What `nodeward top` costs: the jobs that it watches, and itself."""

import functools
import json
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from typing import Callable

from daemons import cpu_ms_with_children, proc_number
from report import BIN, Report

ROUNDS = 36
INTERVAL_SECONDS = 1


def start_top(stack: ExitStack, *options: str) -> subprocess.Popen[bytes]:
    top = subprocess.Popen([str(BIN / "nodeward"), "top", "--json", *options], stdout=subprocess.PIPE)
    stack.enter_context(top)
    stack.callback(top.kill)
    return top


def next_methods(top: subprocess.Popen[bytes]) -> set[str]:
    assert top.stdout
    return {disk["method"] for disk in json.loads(top.stdout.readline())["disks"]}


def start_load(stack: ExitStack, file: str) -> subprocess.Popen[bytes]:
    shape = "--size=64m --direct=1 --rw=randread --bs=4k --ioengine=libaio --iodepth=32"
    command = ["fio", "--name=x", f"--filename={file}", "--thread", "--time_based", "--runtime=600"]
    load = stack.enter_context(subprocess.Popen([*command, *shape.split()], stdout=subprocess.DEVNULL))
    stack.callback(load.terminate)
    return load


def requests_per_second(load: subprocess.Popen[bytes], wait: Callable[[], object]) -> float:
    def requests() -> float:
        return proc_number(load.pid, "io", "read_bytes") / 4096

    before, start = requests(), time.monotonic()
    wait()
    return (requests() - before) / (time.monotonic() - start)


def measure_slowdown(report: Report, load: subprocess.Popen[bytes]) -> None:
    """A virtual disk's speed drifts, so each watched interval is set against those before and after it."""
    pause = functools.partial(time.sleep, INTERVAL_SECONDS)
    pause()  # fio writes its file
    alone, ratios = [requests_per_second(load, pause)], []
    for _ in range(ROUNDS):
        with ExitStack() as stack:
            top = start_top(stack, "--interval", str(INTERVAL_SECONDS))
            assert "trace" in next_methods(top), "tracing is not possible here; run this as root"
            watched = requests_per_second(load, functools.partial(next_methods, top))
        alone.append(requests_per_second(load, pause))
        ratios.append(watched / statistics.mean(alone[-2:]))
    report.figure("a saturating fio, alone", statistics.median(alone), "/s")
    report.at_most("slowed by watching, median", 100 * (1 - statistics.median(ratios)), "%", 5)
    report.figure("standard error of the rounds' mean", 100 * statistics.stdev(ratios) / ROUNDS**0.5, "%")


def measure_memory(report: Report) -> None:
    with ExitStack() as stack:
        top = start_top(stack, "--interval", "0.25")
        peaks_mib = []
        for refreshes in (10, 90):
            for _ in range(refreshes):
                next_methods(top)
            peaks_mib.append(proc_number(top.pid, "status", "VmHWM") / 1024)
    report.figure("peak memory after 100 refreshes under that load", peaks_mib[1], "MiB")
    report.at_most("... over that after 10", peaks_mib[1] / peaks_mib[0], "x", 1.1)


def ms_per_report(*command: object) -> float:
    """The CPU time of a program and its children for each report but the first three."""
    quiet = os.environ | {"ATOPACCT": ""}  # or atop would turn on the machine's process accounting
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, env=quiet) as process:
        assert process.stdout
        used_ms = []
        for line in process.stdout:
            if line.startswith((b"{", b"SEP")):
                used_ms.append(cpu_ms_with_children(process.pid))
            if len(used_ms) == 23:
                process.terminate()
                break
    return (used_ms[-1] - used_ms[2]) / 20


def refresh_ms(processes: int, are_awake: bool = False) -> tuple[float, float]:
    """Ours and atop's. Processes that are awake run between any two looks."""
    with ExitStack() as stack:
        script = f'for i in $(seq {processes // 100}); do LSB_JOBID=$i sh -c "$0" & done; wait'
        waker = "tail -s 0.9 ---disable-inotify -f /etc/hostname >/dev/null"
        tasks = f"for i in $(seq 99); do {waker if are_awake else 'sleep 300'} & done; echo; wait"
        command = ["sh", "-c", script, tasks]
        crowd = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True))
        stack.callback(os.killpg, crowd.pid, 9)
        assert crowd.stdout
        crowd.stdout.read(processes // 100)
        time.sleep(1)
        ours = ms_per_report(BIN / "nodeward", "top", "--json", "--interval", 1)
        peer = ms_per_report("atop", "-P", "CPU", 1)
    return ours, peer


def run(report: Report) -> None:
    print("nodeward top")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory, ExitStack() as stack:
        measure_slowdown(report, start_load(stack, f"{directory}/file"))
        measure_memory(report)
    (usual, peer), (large, _), (awake, its_peer) = refresh_ms(1000), refresh_ms(10000), refresh_ms(1000, True)
    report.figure("CPU for a refresh with 1,000 processes", usual, "ms")
    report.at_most("... over atop's sample", usual / peer, "x", 0.5)
    report.at_most("... with 10,000, over that with 1,000", large / usual, "x", 12)
    report.at_most("... with 1,000 that all run, over atop's sample", awake / its_peer, "x", 0.7)
