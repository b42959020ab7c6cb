"""One placement: 4,096 slots over 1,000 and 10,000 hosts under each policy, and one slot on one host."""

import json
import subprocess

from report import BIN, Report

OPTIONS = [
    "--benchmark_format=json",
    "--benchmark_min_time=0.05",
    "--benchmark_repetitions=5",
    "--benchmark_enable_random_interleaving=true",
]


def median_cpu_ns() -> dict[tuple[int, str], float]:
    """By count of hosts and request. CPU time, so that other work on the machine matters less."""
    times: dict[tuple[int, str], float] = {}
    for result in json.loads(subprocess.check_output([BIN / "place_bench", *OPTIONS]))["benchmarks"]:
        assert not result.get("error_occurred"), result["error_message"]
        if result.get("aggregate_name") == "median":
            hosts, request = result["run_name"].split("/")
            times[int(hosts), request] = result["cpu_time"]
    return times


def run(report: Report) -> None:
    print("placement")
    times = median_cpu_ns()
    for (hosts, request), time in sorted(times.items()):
        if hosts == 1:
            report.figure(f"1 slot on 1 host: {request}", time / 1e3, "us")
        elif hosts == 10_000:
            report.at_most(f"4,096 slots over 10,000 hosts: {request}", time / 1e6, "ms", 5)
            report.at_most(f"10,000 hosts / 1,000 hosts: {request}", time / times[1_000, request], "x", 15)
