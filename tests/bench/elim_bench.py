"""elim.disk beside the sar pipeline, a resident iostat and a bare loop."""

import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from daemons import children_of
from report import BIN, Report
from watcher import ELIM, ENV, Watcher, cpu_ns

SAR_LOOP = (
    "for i in $(seq {}); do v=$(sar -d 1 1 | grep Average | grep -v DEV | awk '{{print $10}}'); echo $v; done"
)
SAMPLES = 20


def status(pid: int, key: str) -> int:
    return int(re.findall(rf"^{key}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)[0])


class Resident:
    """A program that prints without end. Its figures are read from outside, between two of its lines."""

    def __init__(self, *argv: str, marker: bytes = b"diskut") -> None:
        self.process = subprocess.Popen(argv, stdout=subprocess.PIPE, env=ENV)
        self.pid = self.process.pid
        self.marker = marker

    def skip(self, samples: int) -> None:
        assert self.process.stdout
        while samples > 0:
            line = self.process.stdout.readline()
            assert line, "the program ended"
            samples -= self.marker in line

    def cpu_us_per_sample(self, samples: int) -> float:
        self.skip(2)
        before = cpu_ns(self.pid)
        self.skip(samples)
        return (cpu_ns(self.pid) - before) / 1000 / samples

    def __enter__(self) -> "Resident":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()


def cpu_us(*argv: str, samples: int = SAMPLES, marker: bytes = b"diskut") -> float:
    with Resident(*argv, marker=marker) as program:
        return program.cpu_us_per_sample(samples)


def compare_cpu(report: Report) -> float:
    """Returns the CPU time of one pass of the sar pipeline, in microseconds."""
    # Samples lie far enough apart to meet cold caches, as real ones do. The two take turns.
    rounds = [
        (cpu_us(ELIM, "--interval", "0.1"), cpu_us(str(BIN / "bare_loop"), "100000", "999")) for _ in range(7)
    ]
    ours, bare = (statistics.median(times) for times in zip(*rounds))
    ours_1s = cpu_us(ELIM, "--interval", "1")
    iostat = cpu_us("iostat", "-dx", "1", marker=b"Device", samples=10)
    shell = subprocess.Popen(["bash", "-c", SAR_LOOP.format(10)], stdout=subprocess.DEVNULL, env=ENV)
    usage = os.wait4(shell.pid, 0)[2]
    pipeline = (usage.ru_utime + usage.ru_stime) * 1e6 / 10
    report.figure("CPU a sample, every 0.1 s: elim.disk", ours, "us")
    report.figure("CPU a sample, every 0.1 s: bare loop", bare, "us")
    report.at_most("elim.disk / bare loop", ours / bare, "x", 1.5)
    report.figure("CPU a sample, every 1 s: elim.disk", ours_1s, "us")
    report.figure("CPU a sample, every 1 s: resident iostat", iostat, "us")
    report.figure("CPU a sample, every 1 s: sar pipeline", pipeline, "us")
    report.at_least("sar pipeline / elim.disk", pipeline / ours_1s, "x", 50)
    return float(pipeline)


def watch_under_a_lim(report: Report, pipeline_us: float) -> None:
    """ELIMs run for a minute, with the indices that `setup` declares. Their children are counted."""
    names = ("diskut ssdut", "diskut ssdut faults")
    plain, with_health = (Watcher(ELIM, resources=each) for each in names)
    for what, elim, limit in (("", plain, 0.4), (" with `faults`", with_health, 1)):
        with elim:
            cost = elim.cpu_us_over(60)
        report.figure(f"CPU of a minute under a LIM{what}", cost, "us")
        report.at_most("that minute / one pass of the sar pipeline", cost / pipeline_us, "x", limit)


def count_events(report: Report) -> None:
    def system_calls(samples: int) -> int:
        argv = ["strace", "-f", ELIM, "--interval", "0.01", "--count", str(samples)]
        return subprocess.run(argv, env=ENV, capture_output=True, check=True).stderr.count(b"\n")

    report.at_most("system calls a sample", (system_calls(210) - system_calls(10)) / 200, "", 6)
    with Resident(ELIM, "--interval", "0.02") as elim:
        elim.skip(2)
        before = status(elim.pid, "voluntary_ctxt_switches")
        elim.skip(200)
        wakeups = status(elim.pid, "voluntary_ctxt_switches") - before
    # Either reading may fall just before or just after the program goes back to sleep.
    report.at_most("wake-ups a sample", round(wakeups / 200, 1), "", 1)


def watch_memory(report: Report) -> None:
    with Resident(ELIM, "--interval", "0.00001") as elim:
        # Its first look at the settings starts a child.
        while not children_of(elim.pid):
            elim.skip(1000)
        elim.skip(1000)
        early_kib = status(elim.pid, "VmRSS")
        elim.skip(100_000)
        late_kib = status(elim.pid, "VmRSS")
    report.at_most("RSS", late_kib / 1024, "MiB", 1.5)
    report.at_most("RSS growth over 100,000 samples", late_kib - early_kib, "KiB", 0)


def cpu_us_with(devices: int) -> float:
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        for number in range(devices):
            (root / f"sys/block/disk{number}x/queue").mkdir(parents=True)
            (root / f"sys/block/disk{number}x/device").touch()
            (root / f"sys/block/disk{number}x/queue/rotational").write_text(f"{number % 2}\n")
        (root / "proc").mkdir()
        lines = (
            f"259 {number} disk{number}x{' 123456789' * 8} 0{' 1234567' * 8}\n" for number in range(devices)
        )
        (root / "proc/diskstats").write_text("".join(lines))
        return cpu_us(ELIM, "--root", directory, "--interval", "0.02", samples=100)


def run(report: Report) -> None:
    print(f"elim.disk, with {len(Path('/proc/diskstats').read_text().splitlines())} lines in /proc/diskstats")
    watch_under_a_lim(report, compare_cpu(report))
    count_events(report)
    watch_memory(report)
    times = {devices: cpu_us_with(devices) for devices in (100, 1000, 10000)}
    for devices, cost in times.items():
        report.figure(f"CPU a sample with {devices:,} disks", cost, "us")
    report.at_most("cost of a disk at 10,000 / at 1,000", times[10000] / times[1000] / 10, "x", 1.25)
