"""What an upgrade meets: stored data, and programs replaced while they run.

The files in stored/ were written by that release. Never regenerate them; a new format gets files of its own.
"""

import fcntl
import json
import os
import re
import shutil
import signal
import sqlite3
import struct
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from cluster import NODEWARDD, section, slots, until
from harness import NODEWARD, needs_root, run, wait_until, write
from machines import Machines
from rollouts import Maintainer, entered
from roots import busy_disks

STORED = Path(__file__).parent / "stored"


def install(program, path):
    """As a package manager does: a new file takes the old one's name."""
    return Path(shutil.copy(program, f"{path}.new")).rename(path)


@pytest.fixture
def restored(cluster):
    """Root's jobs on h1 and h2. Job 7 ended, with 9, while the daemon was down."""
    boot_id = write(cluster.work / "boot_id", "first\n")
    files = {"nodeward.conf": f"BOOT_ID_FILE={boot_id}\n", "lsb.hosts": slots(default=2)}
    cluster.configure(files | {"lsb.params": section("Parameters", "CLEAN_PERIOD = 2000000000")})
    node = cluster.add("h1")
    for name, digits in json.loads((STORED / "runs.json").read_text()).items():
        write(node.dir / "runs" / name, bytes.fromhex(digits))
    node.dir.chmod(0o700)
    with closing(sqlite3.connect(node.dir / "jobs.db")) as database:
        database.executescript((STORED / "jobs.sql").read_text())
    return node.start()


def test_a_stored_database_and_spool_open_whole(restored):
    fields = "jobid job_name stat exit_code exec_host dependency proj_name memlimit runtimelimit"
    listed = restored.run("bjobs", "-a", "-u", "root", "-noheader", "-o", f"{fields} delimiter='|'").stdout
    assert sorted(listed.splitlines()) == [
        "1|done|DONE|-|h1|-|default|-|-",
        "2|failed|EXIT|3|h1|-|default|-|-",
        "3|held|PSUSP|-|-|-|chips|1048576 K|90.0",
        "4|array[1]|PEND|-|-|ended(held)|default|-|-",
        "4|array[3]|EXIT|-|-|ended(held)|default|-|-",
        "4|array[5]|PEND|-|-|ended(held)|default|-|-",
        "5|dependent|PEND|-|-|done(1) && exit(3, 7)|default|-|-",
        "6|pending|PEND|-|-|-|default|-|-",
        "7|running|EXIT|9|h1|-|default|-|-",
    ]
    assert "Started on <h1>" in restored.run("bhist", "-l", 1).stdout
    assert "AFFINITY:" in restored.run("bjobs", "-aff", 1).stdout
    assert "LOCK <disk> by <root>" in restored.run("bhosts", "-l", "h2").stdout
    assert "Host <h2> closed" in restored.run("badmin", "hhist").stdout
    assert 'COMMENT: "holiday"' in restored.run("bqueues", "-l").stdout
    restored.run("badmin", "qopen", "normal")
    assert restored.submit("-H", "true") == 8


@needs_root
def test_stored_jobs_run_as_they_were_submitted(restored):
    restored.run("bresume", 3)
    assert [restored.wait(job) for job in (3, 4, 5)] == ["EXIT", "EXIT", "DONE"]
    assert [restored.field(job, "exit_code") for job in (3, "4[1]", "4[5]")] == ["7", "1", "5"]


@contextmanager
def controller_locked(directory):
    """Meanwhile, no controller can start."""
    with open(directory / "controller.lock", "w") as lock:
        fcntl.fcntl(lock, fcntl.F_OFD_SETLK, struct.pack("hhqqi", fcntl.F_WRLCK, 0, 0, 0, 0))
        yield


def has_all_of(new, old):
    """A later release may add fields."""
    return all(has_all_of(new[key], old[key]) for key in old) if isinstance(old, dict) else new == old


def test_a_stored_rollout_opens_whole(tmp_path):
    stored = json.loads((STORED / "rollout.json").read_text())
    record = write(tmp_path / "rollout.json", (STORED / "rollout.json").read_text())
    env = {"MAINTAIN_DIR": tmp_path}
    with controller_locked(tmp_path):
        status = json.loads(run(NODEWARD, "maintain", "pause", "--json", env=env).stdout)
    assert [host["step"] for host in status["hosts"]] == ["done", "failed", "script", "waiting"]
    assert has_all_of(
        json.loads(record.read_text()), stored | {"mode": "paused", "pause_reason": "by request"}
    )


def test_a_rollout_may_have_more_or_fewer_fields_than_this_release_knows(tmp_path):
    stored = json.loads((STORED / "rollout.json").read_text())
    stored["plan"]["added_later"] = 1
    del stored["plan"]["check_seconds"], stored["hosts"][0]["retries"]
    env = {"MAINTAIN_DIR": tmp_path}
    write(tmp_path / "rollout.json", json.dumps(stored | {"mode": "paused"}))
    with controller_locked(tmp_path):
        assert len(json.loads(run(NODEWARD, "maintain", "pause", "--json", env=env).stdout)["hosts"]) == 4
        del stored["hosts"][2]["is_touched"]
        write(tmp_path / "rollout.json", json.dumps(stored))
        assert "damaged" in run(NODEWARD, "maintain", "pause", env=env, status=None).stderr


def test_a_stored_nodeward_conf_opens_whole(tmp_path):
    shutil.copy(STORED / "nodeward.conf", tmp_path)
    assert run(NODEWARD, "check", "--conf", tmp_path).stderr == ""
    (line,) = busy_disks(tmp_path, vda=10).disk("vda").lines("--config", tmp_path / "nodeward.conf")
    assert "diskq" in line.split()


def test_a_stored_claim_keeps_its_core(host):
    """Only the boot and the holder are changed, to this boot and this process."""
    holder = [os.getpid(), Path("/proc/self/stat").read_text().rsplit(")", 1)[1].split()[19]]
    holder += [os.stat(f"/proc/self/ns/{kind}").st_ino for kind in ("pid", "ipc")]
    text = re.sub(
        r"holder all( \d+){4}", "holder all " + " ".join(map(str, holder)), (STORED / "claim.txt").read_text()
    )
    text = re.sub("boot .*\n", "boot " + Path("/proc/sys/kernel/random/boot_id").read_text(), text)
    write(host.ledger / "claim.stored", text)
    assert host.free() == [cpu for cpu in host.cpus if cpu != 0]


def test_the_daemon_is_replaced_under_its_jobs(cluster):
    program = install(NODEWARDD, cluster.work / "nodewardd")
    node = cluster.add("host1")
    node.argv[0] = program
    job = node.start().submit(f"echo >up; {until('go')}; exit 4")
    wait_until((cluster.work / "up").exists)
    install(NODEWARDD, program)
    fork_server = node.fork_server()
    os.kill(fork_server, signal.SIGKILL)
    node.run("bstop", job)
    later = node.submit("-H", "true")
    node.run("brun", "-m", "host1", later)
    assert node.wait(later) == "DONE"
    node.restart(signal.SIGTERM).run("bresume", job)
    write(cluster.work / "go", "")
    assert node.wait(job) == "EXIT" and node.field(job, "exit_code") == "4"


@pytest.fixture
def machines(tmp_path):
    yield from entered(Machines(tmp_path, 1))


def test_a_replaced_command_still_restarts_the_controller(machines, tmp_path):
    admin, program = Maintainer(machines, tmp_path, []), install(NODEWARD, tmp_path / "nodeward")
    admin.start("h1", body="pause script")
    env = {name: str(value) for name, value in (machines.env | admin.env).items()}
    command = machines.command(program, "maintain", "status", "--wait")
    follower = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)
    assert any("h1: script" in line for line in follower.stdout)
    install(NODEWARD, program)
    machines.run("kill", "-9", admin.controller())
    admin.release("script")
    assert "1 of 1 host done" in follower.communicate(timeout=60)[0] and follower.returncode == 0
