"""What `nodeward top` costs: the jobs that it watches, and itself."""

import json
import os
import statistics
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from report import BIN, Report

ROUNDS = 12


def start_top(stack: ExitStack, *options: str) -> subprocess.Popen[bytes]:
    top = subprocess.Popen([str(BIN / "nodeward"), "top", "--json", *options], stdout=subprocess.PIPE)
    stack.enter_context(top)
    stack.callback(top.kill)
    return top


def next_methods(top: subprocess.Popen[bytes]) -> set[str]:
    assert top.stdout
    return {disk["method"] for disk in json.loads(top.stdout.readline())["disks"]}


def fio(file: str, seconds: int) -> list[str]:
    load = "--size=64m --direct=1 --rw=randread --bs=4k --ioengine=libaio --iodepth=32 --time_based"
    return [
        "fio",
        "--name=x",
        f"--filename={file}",
        f"--runtime={seconds}",
        "--output-format=json",
        *load.split(),
    ]


def requests_per_second(file: str) -> float:
    return float(json.loads(subprocess.check_output(fio(file, 2)))["jobs"][0]["read"]["iops"])


def measure_slowdown(report: Report, file: str) -> None:
    alone, watched = [], []
    for _ in range(ROUNDS):
        alone.append(requests_per_second(file))
        with ExitStack() as stack:
            top = start_top(stack)
            watched.append(requests_per_second(file))
            assert "trace" in next_methods(top), "tracing is not possible here; run this as root"
    report.figure("a saturating fio, alone", statistics.median(alone), "/s")
    ratio = statistics.median(slow / fast for slow, fast in zip(watched, alone))
    report.at_most("slowed by watching, median of pairs", 100 * (1 - ratio), "%", 5)


def measure_memory(report: Report, file: str) -> None:
    with ExitStack() as stack:
        load = stack.enter_context(subprocess.Popen(fio(file, 60), stdout=subprocess.DEVNULL))
        stack.callback(load.terminate)
        top = start_top(stack, "--interval", "0.25")
        peaks_mib = []
        for refreshes in (10, 90):
            for _ in range(refreshes):
                next_methods(top)
            status = Path(f"/proc/{top.pid}/status").read_text()
            peaks_mib.append(int(status.split("VmHWM:")[1].split()[0]) / 1024)
    report.figure("peak memory after 100 refreshes under that load", peaks_mib[1], "MiB")
    report.at_most("... over that after 10", peaks_mib[1] / peaks_mib[0], "x", 1.1)


def refresh_ms(processes: int) -> float:
    with ExitStack() as stack:
        script = f'for i in $(seq {processes // 100}); do LSB_JOBID=$i sh -c "$0" & done; wait'
        sleepers = "for i in $(seq 99); do sleep 300 & done; echo; wait"
        command = ["sh", "-c", script, sleepers]
        crowd = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True))
        stack.callback(os.killpg, crowd.pid, 9)
        assert crowd.stdout
        crowd.stdout.read(processes // 100)
        top = start_top(stack, "--interval", "0.5")
        used_ns = []
        for _ in range(10):
            next_methods(top)
            used_ns.append(int(Path(f"/proc/{top.pid}/schedstat").read_text().split()[0]))
    return (used_ns[-1] - used_ns[1]) / 8e6


def run(report: Report) -> None:
    print("nodeward top")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        measure_slowdown(report, f"{directory}/file")
        measure_memory(report, f"{directory}/file")
    usual, large = refresh_ms(1000), refresh_ms(10000)
    report.figure("CPU for a refresh with 1,000 processes", usual, "ms")
    report.at_most("... with 10,000, over that", large / usual, "x", 15)
