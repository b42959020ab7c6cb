"""What `doctor --cluster` costs, apart from the scheduler's own commands."""

import subprocess
import tempfile
import time
from pathlib import Path

from farm import pretend_farm
from report import BIN, Report


def seconds_for(hosts: int) -> float:
    """Nine in ten are sick, and those that are not run hundreds of different settings."""
    loads = {
        f"n{number:05}": f"ok 0.1 2.0 {min(number % 10, 1)} 513 {0 if number % 10 else number % 9998} 300 0"
        for number in range(hosts)
    }
    with tempfile.TemporaryDirectory() as work:
        env = pretend_farm(Path(work), loads, {})
        command = [str(BIN / "nodeward"), "doctor", "--cluster", "--scheduler", "lsf", "--json"]
        start = time.monotonic()
        done = subprocess.run(command, env=env, capture_output=True)
        assert done.returncode == 1 and b"share one cause" in done.stdout, done.stderr
        return time.monotonic() - start


def run(report: Report) -> None:
    print("nodeward doctor --cluster")
    usual, large = seconds_for(5000), seconds_for(50000)
    report.at_most("5,000 hosts", usual, "s", 2)
    report.at_most("50,000, over that", large / usual, "x", 15)
