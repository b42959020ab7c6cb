"""nodeward-bind beside taskset, numactl and hwloc-bind; and the planner alone."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from devices import gpu_machine, large_machine, plant
from report import BIN, Report

REQUEST = "affinity[core:membind=localprefer:distribute=pack]"


def compare_launches(report: Report) -> None:
    # The real ledger is on a tmpfs too.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as ledger, tempfile.TemporaryDirectory() as place:
        env = {"PATH": "/usr/bin:/bin", "LC_ALL": "C", "NODEWARD_LEDGER": ledger}
        plant(Path(ledger), gpu_machine([sorted(os.sched_getaffinity(0))], gpus_each=4))
        # As installed. The pages of a file that the linker has just written take longer to map.
        ours = [str(shutil.copy(BIN / "nodeward-bind", place)), "-R", REQUEST]
        (task,) = json.loads(subprocess.check_output([*ours, "--dry-run", "--json"], env=env))["tasks"]
        cpus, node = ",".join(map(str, task["cpus"])), task["nodes"][0]
        launchers: dict[str, list[str]] = {
            "no wrapper": [],
            "taskset (CPUs only)": ["taskset", "-c", cpus],
            "numactl": ["numactl", f"--physcpubind={cpus}", f"--preferred={node}"],
            "hwloc-bind": ["hwloc-bind", "--cpubind", "core:0", "--membind", "node:0", "--"],
            "nodeward-bind": ours,
            "nodeward-bind --near gpu": [*ours, "--near", "gpu"],
        }
        words = []
        for launcher in launchers.values():
            program, *arguments = [*launcher, "/bin/true"]
            words += [";", shutil.which(program) or program, *arguments]
        output = subprocess.check_output([str(BIN / "launch_timer"), "1500", *words[1:]], env=env)
    times = dict(zip(launchers, map(float, output.split())))
    for name, time in times.items():
        report.figure(f"launching /bin/true, median: {name}", time, "us")
    ours_us, numactl_us = times["nodeward-bind"], times["numactl"]
    report.at_most("nodeward-bind / numactl", ours_us / numactl_us, "x", 1.1)
    report.at_most(
        "nodeward-bind --near gpu / numactl", times["nodeward-bind --near gpu"] / numactl_us, "x", 1.15
    )
    report.at_least("hwloc-bind / nodeward-bind", times["hwloc-bind"] / ours_us, "x", 10)


def compare_ranks(report: Report) -> None:
    """Ranks start one after another, and each goes on running, on a simulated machine of 192 cores."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as ledger, tempfile.TemporaryDirectory() as place:
        wrapper, env = large_machine(Path(ledger), 192)
        ours = [str(shutil.copy(wrapper, place)), "-R", "affinity[core:membind=localprefer]"]
        numactl = ["/usr/bin/numactl", f"--physcpubind={min(os.sched_getaffinity(0))}", "--preferred=0"]
        launches = [(192, numactl), *((n, [*ours, "-n", str(n), "--rank", "%k"]) for n in (192, 19))]
        rounds = [
            [
                float(subprocess.check_output([BIN / "rank_timer", str(n), *words], env=env))
                for n, words in launches
            ]
            for _ in range(15)
        ]
    numactl_ms, many_ms, few_ms = (statistics.median(each[at] for each in rounds) for at in range(3))
    report.figure("192 runs of numactl", numactl_ms, "ms")
    report.figure("192 ranks", many_ms, "ms")
    report.at_most("192 ranks / 192 runs of numactl", many_ms / numactl_ms, "x", 1.3)
    report.at_most("192 ranks / 19 ranks", many_ms / few_ms, "x", 12)


def run(report: Report) -> None:
    print("nodeward-bind")
    compare_launches(report)
    compare_ranks(report)
    results = json.loads(subprocess.check_output([BIN / "plan_bench", "--benchmark_format=json"]))
    for result in results["benchmarks"]:
        assert not result.get("error_occurred"), result["error_message"]
        what = f"planning 192 tasks on 384 threads: {result['name'].split('/')[1]}"
        report.at_most(what, result["real_time"] / 1e6, "ms", 1)
