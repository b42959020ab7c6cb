"""nodeward top on this machine's own disk. The true shares are checked in the guest, by vm/top.sh."""

import contextlib
import json
import os
import pty
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BIND, NOBODY, NODEWARD, clean_env, needs_root, run, wait_until
from sandbox import Sandbox
from tasks import CPUS, THREAD, Node

# Each dd has cleared its variables, and has ended long before the report.
READER = "while :; do env -i dd if=$0 of=/dev/null iflag=direct bs=4k count=50 status=none; sleep 0.01; done"


@pytest.fixture
def node(tmp_path):
    """Job 812[3] holds a CPU, and reads a real disk."""
    node = Node(tmp_path / "ledger")
    with tempfile.NamedTemporaryFile(dir="/var/tmp") as file:
        file.write(bytes(1 << 20))
        os.fsync(file.fileno())
        if not Path(f"/sys/dev/block/{os.major(s := os.stat(file.name).st_dev)}:{os.minor(s)}").exists():
            pytest.skip("/var/tmp is not on a block device")
        job = {"LSB_JOBID": 812, "LSB_JOBINDEX": 3}
        node.start(BIND, "-R", THREAD, "sh", "-c", READER, file.name, env=job)
        yield node
        node.close()


def disk_and_job(node, *options, program=NODEWARD, **more):
    def look():
        done = node.run(program, "top", "--json", "--count", 1, "--interval", 0.5, *options, **more)
        disks = json.loads(done.stdout)["disks"]
        return next(((disk, job) for disk in disks for job in disk["jobs"] if job["job"] == "812[3]"), None)

    return wait_until(look)


@needs_root
@pytest.mark.parametrize("options", [[], ["--no-trace"]])
def test_children_that_have_ended_count_for_their_job(node, options):
    disk, job = disk_and_job(node, *options)
    if not options and "the kernel refuses it" in str(disk["notes"]):
        pytest.skip(disk["notes"][0])
    assert disk["method"] == ("estimate" if options else "trace")
    assert (job["user"], job["cpus"]) == ("root", CPUS[:1]) and job["iops"] > 0 and len(job["nodes"]) == 1
    assert disk["other"] + sum(each["busy"] for each in disk["jobs"]) == pytest.approx(disk["busy"], abs=0.3)
    assert "sh in job 812[3]" in node.run(NODEWARD, "topology").stdout


@needs_root
def test_without_root_it_says_what_it_cannot_see(node):
    with tempfile.TemporaryDirectory() as public:
        os.chmod(public, 0o755)
        report = run(
            shutil.copy(NODEWARD, public), "top", "--count", 1, "--interval", 0.2, user=NOBODY
        ).stdout
    assert re.search("Shares are estimates.* it needs root", report)
    assert re.search(r"The I/O of \d+ processes of other users cannot be read", report)


@pytest.mark.parametrize("variables", [{}, {"NO_COLOR": 1}])
def test_the_live_view_fits_and_leaves_on_q(node, variables):
    terminal, its_side = pty.openpty()
    os.set_blocking(terminal, False)
    command = ["setsid", "--ctty", NODEWARD, "top", "--interval", "0.2"]
    top = subprocess.Popen(command, stdin=its_side, stdout=its_side, env=clean_env(TERM="xterm", **variables))
    screen = bytearray()

    def shown():
        with contextlib.suppress(BlockingIOError):
            screen.extend(os.read(terminal, 65536))
        return screen

    try:
        wait_until(lambda: re.search(rb"812\[3\].*Press q", shown(), re.DOTALL))
        os.write(terminal, b"q")
        wait_until(lambda: shown() and top.poll() is not None)
        assert top.returncode == 0
    finally:
        top.kill()
        top.wait()
        os.close(terminal)
        os.close(its_side)
    assert bool(re.search(rb"\x1b\[3\dm", screen)) == (not variables)
    assert max(map(len, re.sub(rb"\x1b\[\d*.", b"", screen).splitlines())) <= 80


@needs_root
def test_sigkill_leaves_nothing_behind(node):
    """In namespaces of its own, where any new process, mount or file is the work of `top`."""
    look = "ps -eo comm= -o stat= | grep -v ' Z'; cat /proc/mounts; find /run /dev/shm /tmp -xdev"
    own_places = "mount --bind $0 /run/nodeward && for d in /dev/shm /tmp; do mount -t tmpfs none $d; done"
    with Sandbox() as box:
        box.run("sh", "-c", f"touch /run/nodeward && {own_places}", NODEWARD)

        def state():
            switches = Path("/sys/kernel/tracing").glob("events/block/*/enable")
            words = box.run("sh", "-c", look).stdout.split()
            return {word for word in words if not re.fullmatch("[RSD][s+]*|grep", word)}, [
                *map(Path.read_text, switches)
            ]

        before = state()
        command = box.command("/run/nodeward", "top", "--interval", 0.1)
        with subprocess.Popen(command, env=box.env, stdout=subprocess.PIPE) as first:
            try:
                assert first.stdout.readline().startswith(b"DISK/JOB")
                pid = box.run("pgrep", "-ox", "nodeward").stdout.strip()
                is_tracing = "perf_event" in box.run("ls", "-l", f"/proc/{pid}/fd", status=None).stdout
                assert state() != before
                disk, _ = disk_and_job(node)
                assert is_tracing == (disk["method"] == "trace")  # two can trace at once
            finally:
                box.run("pkill", "-KILL", "-ox", "nodeward")
        wait_until(lambda: state() == before)


def test_the_metrics_have_figures_for_another_schedulers_job(node, cluster):
    path = cluster.work / "node.prom"
    cluster.single({"nodeward.conf": "INTERVAL=0.3\n"}, "--metrics", path)
    wait_until(lambda: re.search(r'job_disk_bytes_per_second{jobid="812\[3\]"} [1-9]', path.read_text()))


@pytest.mark.parametrize("option, value", [("--interval", "0"), ("--interval", "soon"), ("--count", "0")])
def test_a_bad_value_is_named(option, value):
    assert option in run(NODEWARD, "top", option, value, status=2).stderr


@needs_root
def test_one_job(node):
    disk, job = disk_and_job(node, "--job", 812)
    assert disk["jobs"] == [job]
    assert (
        "no process"
        in node.run(NODEWARD, "top", "--count", 1, "--interval", 0.2, "--job", 813, status=1).stderr
    )
