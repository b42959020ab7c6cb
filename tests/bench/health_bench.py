"""A pass of the health checks beside NHC, and its growth with rows and mounts."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from report import Report
from watcher import ELIM, ENV, Watcher

PASSES = 8
SECONDS_A_PASS = 4
# Each of our rows, and NHC's check for the same thing.
LIKE_CHECKS = {
    "memory - 1GB": "check_hw_physmem 1gb 100tb",
    "cpus - 1": "check_hw_cpuinfo '' '' {cpus}",
    "mount / (rw 1MB inodes=10)": "check_fs_mount_rw -f /; check_fs_free / 1MB; check_fs_ifree / 10",
    "interface lo up": "check_hw_eth lo",
    "process {name} user={uid}": "check_ps_service -u {uid} {name}",
    "file /tmp (dir 1777)": "check_file_test -r -w -x -d -k /tmp",
}
# It runs in a mount namespace of its own: COUNT DIRECTORY COMMAND...
MOUNT_MANY = """import ctypes, os, sys
for number in range(int(sys.argv[1])):
    os.makedirs(point := f"{sys.argv[2]}/{number}", exist_ok=True)
    assert ctypes.CDLL(None).mount(b"none", point.encode(), b"tmpfs", 0, None) == 0
os.execv(sys.argv[3], sys.argv[3:])"""


def pass_us(work: Path, rows: list[str], *prefix: str) -> float:
    """With the waking of both processes, as an ELIM runs it."""
    (work / "conf").write_text("\n".join(["Begin Health", "CHECK ITEM EXPECT", *rows, "End Health\n"]))
    with Watcher(*prefix, ELIM, "--config", str(work / "conf"), resources="faults") as elim:
        assert elim.first_line == "1 faults 0\n", elim.first_line
        return elim.cpu_us_over(PASSES * SECONDS_A_PASS) / PASSES


def nhc_us(nhc: str, work: Path, checks: list[str]) -> float:
    (work / "nhc.conf").write_text("".join(f"* || {check}\n" for check in "; ".join(checks).split("; ")))
    scripts = Path(nhc).with_name("scripts")  # in its source tree
    argv = [nhc, "-c", f"{work}/nhc.conf", "-l", "-", "MARK_OFFLINE=0", "NHC_RM=pbs"]
    times: list[float] = []
    for _ in range(9):
        process = subprocess.Popen(argv + [f"INCDIR={scripts}"] * scripts.exists(), env=ENV)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, "a check of NHC failed"
        times.append((usage.ru_utime + usage.ru_stime) * 1e6)
    return statistics.median(times)


def compare_with_nhc(report: Report, work: Path) -> None:
    with subprocess.Popen(["sleep", "200"]) as daemon:
        facts = {"cpus": os.cpu_count(), "name": "sleep", "uid": os.geteuid()}
        ours = pass_us(work, [row.format(**facts) for row in LIKE_CHECKS])
        report.figure("CPU of a pass with six rows", ours, "us")
        if nhc := os.environ.get("NODEWARD_NHC") or shutil.which("nhc"):
            theirs = nhc_us(nhc, work, [check.format(**facts) for check in LIKE_CHECKS.values()])
            report.figure("CPU of NHC with like checks", theirs, "us")
            report.at_least("NHC / a pass", theirs / ours, "x", 100)
        else:
            print("  NHC is left out: it is not in PATH, and NODEWARD_NHC does not name it")
        daemon.terminate()


def run(report: Report) -> None:
    print("The health checks")
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        compare_with_nhc(report, work)
        costs = {}
        for rows, mounts in ((25, 500), (250, 500), (250, 5000)):
            prefix = ["unshare", "-rm", sys.executable, "-c", MOUNT_MANY, str(mounts), directory]
            costs[rows, mounts] = pass_us(work, [f"mount {work}/{n} rw" for n in range(rows)], *prefix)
            report.figure(f"CPU of a pass with {rows} rows and {mounts:,} mounts", costs[rows, mounts], "us")
    report.at_most("ten times the rows", costs[250, 500] / costs[25, 500], "x", 10)
    report.at_most("ten times the mounts", costs[250, 5000] / costs[250, 500], "x", 10)
