"""Plans and running tasks, for the tests of nodeward-bind."""

import json
import os
import re
import subprocess

from harness import BIN, BIND, CHECKOUT, clean_env, run

PROBE = BIN / "probe"
CPUS = sorted(os.sched_getaffinity(0))
THREAD = "affinity[thread]"


def ids(text):
    """[0, 1, 2, 8] from "0-2,8"."""
    ranges = [piece.split("-") for piece in text.split(",") if piece]
    return [number for ends in ranges for number in range(int(ends[0]), int(ends[-1]) + 1)]


def masks(output):
    """The mask of each probe that printed."""
    return [ids(line.split()[0][5:]) for line in output.splitlines() if line.startswith("cpus=")]


def mpi_recipe():
    """The manual's command for a job on several hosts."""
    (recipe,) = re.findall(
        "^mpirun .* -x NODEWARD_AFFINITY .*", (CHECKOUT / "docs/binding.md").read_text(), re.MULTILINE
    )
    return recipe


def dry_run(topology, request, tasks=1, *arguments, **options):
    return run(BIND, "-R", request, "-n", tasks, "--dry-run", "--topology", topology, *arguments, **options)


def plan(*arguments, **options):
    topology, request, tasks, *rest = (*arguments, 1) if len(arguments) == 2 else arguments
    return json.loads(dry_run(topology, request, tasks, "--json", *rest, **options).stdout)["tasks"]


class Node:
    """This machine with a private ledger, and confined to two CPUs so that it is soon full."""

    def __init__(self, ledger):
        self.ledger = ledger
        self.cpus = CPUS[:2]
        self.holders = []

    def _options(self, env=None, cpus=None, **options):
        confine = {"preexec_fn": lambda: os.sched_setaffinity(0, cpus or self.cpus)}
        return {"env": {"NODEWARD_LEDGER": self.ledger, **(env or {})}, **confine, **options}

    def run(self, *argv, **options):
        return run(*argv, **self._options(**options))

    def masks(self, *arguments, **options):
        return masks(self.run(BIND, *arguments, PROBE, **options).stdout)

    def start(self, *argv, **options):
        options = {"stdout": subprocess.PIPE, "text": True, **self._options(**options)}
        options["env"] = clean_env(**options["env"])
        self.holders.append(subprocess.Popen([str(word) for word in argv], start_new_session=True, **options))
        return self.holders[-1]

    def hold(self, *arguments, prefix=(), **options):
        """Starts a task that keeps its claim with no descriptor open. Its `cpus` are its mask."""
        task = self.start(*prefix, BIND, *arguments, PROBE, "hold", **options)
        (task.cpus,) = masks(task.stdout.readline())
        return task

    def free(self, **options):
        """The CPUs that a launch could get now."""
        for count in (2, 1):
            done = self.run(BIND, "-R", THREAD, "-n", count, PROBE, status=None, **options)
            if done.returncode == 0:
                return masks(done.stdout)[0]
            assert "of 2 free" in done.stderr
        return []

    def close(self):
        for holder in self.holders:
            if holder.returncode is None:
                os.killpg(holder.pid, 9)
                holder.wait()
