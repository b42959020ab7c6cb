"""A server that hangs, so that whatever touches it cannot be killed."""

import json
import os
import subprocess
import time

import pytest
from cluster import section
from harness import BIN, ELIM, NODEWARD, write
from rollouts import entered
from sandbox import Sandbox

SCRATCH = "/run/scratch"


@pytest.fixture
def box():
    yield from entered(Sandbox())


@pytest.fixture
def server(box):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("this machine has no /dev/fuse")
    box.run("mkdir", SCRATCH)
    with subprocess.Popen(
        box.command(BIN / "hung_fuse", SCRATCH), env=box.env, stdout=subprocess.PIPE
    ) as hung:
        assert hung.stdout.readline() == b"mounted\n"
        try:
            yield
        finally:
            box.run("kill", box.run("pgrep", "-x", "hung_fuse").stdout.strip())


def health(box, conf, status):
    return json.loads(box.run(NODEWARD, "health", "--json", "--config", conf, status=status).stdout)


def test_many_rows_get_one_verdict_and_one_stuck_process_each(box, server, tmp_path):
    program = write(tmp_path / "check", f"#!/bin/sh\nls {SCRATCH} | cat\n", 0o755)
    rows = [*(f"mount {SCRATCH}/{n} rw" for n in range(60)), f"program {program} limit=0.5", "cpus - 100000"]
    conf = write(tmp_path / "conf", section("Health", "CHECK ITEM EXPECT", *rows))
    began = time.monotonic()
    found = [each["found"] for each in health(box, conf, 1)["findings"]]
    # One after another, they would take a minute.
    assert found.count("it hung") == 61 and len(found) == 62 and time.monotonic() - began < 40
    processes = box.run("pgrep", "-c", "nodeward-probe|^ls$").stdout
    for _ in range(3):
        assert health(box, conf, 1)["faults"] == 62
    assert box.run("pgrep", "-c", "nodeward-probe|^ls$").stdout == processes and int(processes) <= 62

    box.run("sh", "-c", f"umount -l {SCRATCH} && mount -t tmpfs none {SCRATCH}")
    conf = write(tmp_path / "conf", section("Health", "CHECK ITEM EXPECT", f"file {SCRATCH} dir"))
    assert health(box, conf, 0)["faults"] == 0


def test_a_shared_scratch_closes_no_host_and_holds_up_no_line(box, server, tmp_path):
    conf = write(tmp_path / "conf", f"SCRATCH_DIR={SCRATCH}/tmp\nINDICES=scratchfree,faults\n")
    assert health(box, conf, 0)["faults"] == 0
    for _ in range(3):
        lines = box.run(ELIM, "--config", conf, "--interval", 0.3, "--count", 3).stdout.splitlines()
        assert lines[-1].endswith(" scratchfree 2147483647 faults 0")
    assert int(box.run("pgrep", "-c", "nodeward-probe").stdout) == 1
