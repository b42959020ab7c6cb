"""A server that hangs, so that whatever touches it cannot be killed."""

import contextlib
import json
import os
import signal
import subprocess
import time

import pytest
from cluster import children_of, section
from harness import BIN, BIND, ELIM, NODEWARD, wait_until, write
from lim import Lim
from rollouts import entered
from sandbox import Sandbox

SCRATCH = "/run/scratch"


@pytest.fixture
def box():
    yield from entered(Sandbox())


@contextlib.contextmanager
def hung_mount(box, *arguments):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("this machine has no /dev/fuse")
    command = box.command(BIN / "hung_fuse", *arguments)
    with subprocess.Popen(command, env=box.env, stdout=subprocess.PIPE) as hung:
        assert hung.stdout.readline() == b"mounted\n"
        try:
            yield
        finally:
            os.kill(*children_of(hung.pid), signal.SIGKILL)


@pytest.fixture
def server(box):
    box.run("mkdir", SCRATCH)
    with hung_mount(box, SCRATCH):
        yield


def health(box, conf, status):
    return json.loads(box.run(NODEWARD, "health", "--json", "--config", conf, status=status).stdout)


def test_many_rows_get_one_verdict_and_one_stuck_process_each(box, server, tmp_path):
    program = write(tmp_path / "check", f"#!/bin/sh\nls {SCRATCH} | cat\n", 0o755)
    rows = [*(f"mount {SCRATCH}/{n} rw" for n in range(60)), f"program {program} limit=0.5", "cpus - 100000"]
    conf = write(tmp_path / "conf", section("Health", "CHECK ITEM EXPECT", *rows))
    found = [each["found"] for each in health(box, conf, 1)["findings"]]
    assert found.count("it hung") == 61 and len(found) == 62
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


# munmap waits for the server with the process's memory locked. The second thread wants that lock too.
STUCK_IN_MUNMAP = """
import ctypes, mmap, os, threading
page = mmap.mmap(os.open("/run/file", os.O_RDWR), 4096)
page[0] = 1
threading.Thread(target=lambda: [mmap.mmap(-1, 4096).close() for _ in iter(int, 1)], daemon=True).start()
open("/run/pid", "w").write(str(os.getpid()))
ctypes.CDLL(None).munmap(ctypes.byref(ctypes.c_char.from_buffer(page)), 4096)
"""


@pytest.mark.alone  # it blocks `ps` and `pgrep` too
def test_a_stuck_process_blocks_no_report(box, tmp_path):
    script = write(tmp_path / "stuck.py", STUCK_IN_MUNMAP)
    box.run("touch", "/run/file", "/run/pid")
    with hung_mount(box, "/run/file", "writes"):
        job = f"{BIND} -R 'affinity[thread:membind=localonly]' /usr/bin/python3 {script}"
        box.run("sh", "-c", f'LSB_JOBID=5 sh -c "{job}; :" </dev/null >/dev/null 2>&1 &')
        pid = wait_until(box.path("/run/pid").read_text)
        read = f"timeout -s KILL 1 cat /proc/{pid}/environ >/dev/null"
        wait_until(lambda: box.run("sh", "-c", read, status=None).returncode == 137)
        assert "python3 in job 5" in box.run(NODEWARD, "topology").stdout
        assert "disks" in json.loads(
            box.run(NODEWARD, "top", "--json", "--count", 1, "--interval", 0.1).stdout
        )
        assert f"(pid {pid}) in job 5 cannot be read: it is stuck" in box.run(NODEWARD, "audit").stdout


def test_settings_on_a_mount_that_hangs_delay_no_line(box):
    rows = section("Health", "CHECK ITEM EXPECT", "file /missing -")
    write(box.path(f"{SCRATCH}/nodeward.conf"), f'INDICES="faults elimconf"\n{rows}')
    command = box.command(ELIM, "--interval", 0.2, "--config", f"{SCRATCH}/nodeward.conf")
    with Lim(*command) as lim:
        lim.read_until(faults=1)
        good = int(lim.load["elimconf"])
        with hung_mount(box, SCRATCH):
            while lim.read(2.5)["elimconf"] != str(good + 1):
                assert lim.load["faults"] == "1" and time.monotonic() < lim.started + 60
