"""run.py [NAME]...: the benchmarks. Fails if a target is missed."""

import sys

import bind_bench
import dispatch_bench
import elim_bench
import farm_bench
import growth_bench
import health_bench
import nfs_bench
import place_bench
import stream_bench
import top_bench
import why_bench
from report import Report

BENCHMARKS = {
    "elim": elim_bench.run,
    "health": health_bench.run,
    "farm": farm_bench.run,
    "bind": bind_bench.run,
    "top": top_bench.run,
    "nfs": nfs_bench.run,
    "why": why_bench.run,
    "dispatch": dispatch_bench.run,
    "growth": growth_bench.run,
    "agents": dispatch_bench.run_agents,
    "place": place_bench.run,
    "streams": stream_bench.run,
}


def main(names: list[str]) -> int:
    if unknown := set(names) - set(BENCHMARKS):
        print(f"no benchmark is called {unknown.pop()}; there are {', '.join(BENCHMARKS)}", file=sys.stderr)
        return 2
    report = Report()
    for name in names or list(BENCHMARKS):
        BENCHMARKS[name](report)
    return 1 if report.misses else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
