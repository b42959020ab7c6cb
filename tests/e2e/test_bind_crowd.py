"""Hundreds of separate launches at once, on a simulated machine that has a core for each."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import BIN, BIND, PRETEND, clean_env, lines_of, run, wait_until

CORES = 768


@pytest.mark.alone
@pytest.mark.parametrize("released_share", [0, 16])
def test_every_launch_gets_a_core_of_its_own(tmp_path, released_share):
    if released_share and not os.environ.get("NODEWARD_RELEASED"):
        pytest.skip("NODEWARD_RELEASED names no build of an earlier release")
    env = {"LD_PRELOAD": PRETEND, "PRETEND_CPUS": CORES, "NODEWARD_LEDGER": tmp_path / "ledger"}
    run(BIND, "-R", "affinity[core]", "true", env={"NODEWARD_LEDGER": tmp_path / "ledger"})
    run(
        BIN / "plant_topology",
        tmp_path / f"ledger/topology.{os.geteuid()}",
        f"package:4 core:{CORES // 4} pu:1",
    )
    start, end = os.pipe(), os.pipe()
    task = "echo $LSB_BIND_CPU_LIST >>cpus; read _ <&1"
    launches = []
    for number in range(CORES):
        # A released wrapper gives up on the lock sooner, so it is told to try again.
        is_released = released_share and number % released_share == 0
        wrapper = (
            [Path(os.environ["NODEWARD_RELEASED"], "bin/nodeward-bind"), "--on-full=wait"]
            if is_released
            else [BIND]
        )
        argv = [
            "sh",
            "-c",
            'read _; exec "$@" 2>>errors',
            "sh",
            *wrapper,
            "-R",
            "affinity[core]",
            "sh",
            "-c",
            task,
        ]
        launches.append(
            subprocess.Popen(argv, stdin=start[0], stdout=end[0], env=clean_env(**env), cwd=tmp_path)
        )
    os.close(start[1])
    try:
        wait_until(
            lambda: len(lines_of(tmp_path / "cpus")) == CORES or any(map(subprocess.Popen.poll, launches)),
            120,
        )
        assert sorted(map(int, lines_of(tmp_path / "cpus"))) == list(range(CORES)), (
            tmp_path / "errors"
        ).read_text()
    finally:
        for descriptor in (start[0], *end):
            os.close(descriptor)
        for launch in launches:
            launch.wait(120)
