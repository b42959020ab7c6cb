"""The compute-unit policies side by side, on the same job streams."""

import subprocess
import tempfile

from report import BIN, Report


def run(report: Report) -> None:
    print("job streams on 1,000 simulated hosts")
    with tempfile.TemporaryDirectory() as directory:
        lines = subprocess.check_output([BIN / "stream_bench", directory], text=True).splitlines()
    figures = [
        ("units a job", ""),
        ("task pairs across units", "%"),
        ("mean wait", "s"),
        ("slots in use", "%"),
    ]
    for policy, *values in map(str.split, lines):
        for (what, unit), value in zip(figures, values):
            report.figure(f"cu[{policy}]: {what}", float(value), unit)
