"""nodeward-bind beside taskset, numactl and hwloc-bind; and the planner alone."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from devices import gpu_machine, plant
from report import BIN, Report

REQUEST = "affinity[core:membind=localprefer:distribute=pack]"


def compare_launches(report: Report) -> None:
    # The real ledger is on a tmpfs too.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as ledger, tempfile.TemporaryDirectory() as place:
        env = {"PATH": "/usr/bin:/bin", "NODEWARD_LEDGER": ledger}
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
    for name in ("nodeward-bind", "nodeward-bind --near gpu"):
        report.at_most(f"{name} / taskset", times[name] / times["taskset (CPUs only)"], "x", 1.1)


def run(report: Report) -> None:
    print("nodeward-bind")
    compare_launches(report)
    results = json.loads(subprocess.check_output([BIN / "plan_bench", "--benchmark_format=json"]))
    for result in results["benchmarks"]:
        assert not result.get("error_occurred"), result["error_message"]
        what = f"planning 192 tasks on 384 threads: {result['name'].split('/')[1]}"
        report.at_most(what, result["real_time"] / 1e6, "ms", 1)
