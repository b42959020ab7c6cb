"""The CPU time of an NFS sample, beside a resident nfsiostat. Both read the same made-up file."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from nfs import files_of, mount, tool
from report import Report
from watcher import ELIM, ENV, cpu_ns

SAMPLES = 8
# nfsiostat's only way to another file
PEER = """import builtins, runpy, sys
real, root = open, sys.argv.pop(1)
builtins.open = lambda path, *a, **k: real(root + path if str(path).startswith("/proc/") else path, *a, **k)
runpy.run_path(sys.argv.pop(1), run_name="__main__")"""


def us_per_sample(*argv: str) -> float:
    with subprocess.Popen(argv, env=ENV, stdout=subprocess.DEVNULL) as process:
        time.sleep(2.5)
        before = cpu_ns(process.pid)
        time.sleep(SAMPLES)
        used = cpu_ns(process.pid) - before
        assert process.poll() is None
        process.terminate()
    return used / 1000 / SAMPLES


def measure(count: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as root:
        mounts = [
            mount(f"fs{n % 9}:/p{n}", f"/p{n}", ops=10**6, ms=10**7, mb=10**5, device=n + 50)
            for n in range(count)
        ]
        files = files_of(*mounts) | {
            "proc/diskstats": "",
            "nodeward.conf": "INDICES=nfsawait nfsops nfsmbps\n",
        }
        Path(root, "proc/self").mkdir(parents=True)
        for name, text in files.items():
            Path(root, name).write_text(text)
        ours = us_per_sample(ELIM, "--root", root, "--config", f"{root}/nodeward.conf", "--interval", "1")
        return ours, us_per_sample(sys.executable, "-c", PEER, root, str(tool("nfsiostat")), "1")


def run(report: Report) -> None:
    print("NFS indices")
    costs = {}
    for count in (5, 50, 500):
        costs[count], peer = measure(count)
        report.figure(f"CPU for a sample with {count} mounts", costs[count], "us")
        report.at_least("... nfsiostat takes", peer / costs[count], "x", 10)
    report.at_most("500 mounts over 50", costs[500] / costs[50], "x", 12)
