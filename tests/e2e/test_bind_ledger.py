"""The core ledger: races, the life of a claim, and what other users can do to it."""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import BIND, NOBODY, needs_root, unshare, wait_until, write
from tasks import PROBE, THREAD, masks


@pytest.fixture
def public(host):
    """A directory that every user can reach, with the programs and a shared ledger in it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        directory = Path(name)
        directory.chmod(0o1777)
        for program in BIND, PROBE:
            shutil.copy(program, directory)
        host.ledger = directory / "ledger"
        host.free()
        yield directory


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"] if os.geteuid() == 0 else []


def entries(host):
    return sorted(host.ledger.glob("claim.*"))


def test_64_racing_launches_of_several_users_never_share(host, public):
    # mkdir fails if another task is on this CPU. Each launch waits at a gate, so that all start together.
    task = f"mkdir {public}/cpu$LSB_BIND_CPU_LIST && sleep .02 && rmdir {public}/cpu$LSB_BIND_CPU_LIST"
    launch = [
        "sh",
        "-c",
        'umask 077; read _; exec "$@"',
        "-",
        public / BIND.name,
        "-R",
        THREAD,
        "--on-full",
        "wait",
    ]
    gate, opener = os.pipe()
    racers = [host.start(*as_user(60000 + i % 4), *launch, "sh", "-c", task, stdin=gate) for i in range(64)]
    os.close(opener)
    assert [racer.wait(100) for racer in racers] == [0] * 64


def test_a_claim_outlasts_its_descriptors_and_ends_with_a_zombie(host):
    task = host.hold("-R", THREAD)
    assert task.stdout.read() == ""
    assert sorted(host.free() + task.cpus) == host.cpus
    task.kill()
    os.waitid(os.P_PID, task.pid, os.WEXITED | os.WNOWAIT)
    assert host.free() == host.cpus
    assert len(entries(host)) == 1, "ended claims are tidied away"


def test_a_reused_pid_or_another_boot_holds_nothing(host):
    host.hold("-R", "affinity[thread(2)]")
    (entry,) = entries(host)
    text = entry.read_text()
    without_semaphore = re.sub(r"( \d+){3}\n$", " -1 0 0\n", text)
    entry.write_text(without_semaphore)
    assert host.free() == []
    entry.write_text(re.sub(r"(holder all \d+) \d+", r"\1 1", without_semaphore))
    assert host.free() == host.cpus
    write(entry, re.sub(r"boot .*", "boot earlier", text))
    assert host.free() == host.cpus


@pytest.mark.parametrize(
    "flags", [["--pid"], ["--pid", "--mount-proc"], ["--pid", "--mount-proc", "--ipc"]], ids=" ".join
)
def test_pid_namespaces(host, flags):
    def free_inside():
        done = host.run(*inside, BIND, "-R", THREAD, "-n", 2, "true", status=None)
        return 2 if done.returncode == 0 else int(re.search(r"(\d) of 2 free", done.stderr)[1])

    inside = unshare("--fork", "--kill-child", *flags)
    if "--ipc" in flags and os.stat("/proc/self/ns/pid").st_ino != 0xEFFFFFFC:
        pytest.skip("only the host's PID namespace can see that another IPC namespace's task has ended")
    task = host.hold("-R", THREAD, prefix=inside)
    assert free_inside() == 1 and len(host.free()) == 1
    task.kill()
    wait_until(lambda: host.free() == host.cpus)
    outer = host.hold("-R", THREAD)
    assert free_inside() == 1
    outer.kill()
    outer.wait()
    # With neither namespace in common nothing can be known of a holder, and its claim stands.
    assert free_inside() == (1 if "--ipc" in flags else 2)


def test_a_task_that_enters_an_ipc_namespace_keeps_its_claim(host):
    host.hold("-R", THREAD, *unshare("--ipc"))
    assert len(host.free()) == 1


@needs_root
def test_hidepid(host, public):
    def status_for_nobody():
        launch = " ".join([*as_user(NOBODY), f"{public}/{BIND.name} -R 'affinity[thread(2)]' true"])
        script = f"mount -t proc -o hidepid=2 proc /proc && exec {launch}"
        return host.run(*unshare("--mount"), "sh", "-c", script, status=None).returncode

    task = host.hold("-R", THREAD)
    assert status_for_nobody() == 125
    task.kill()
    os.waitid(os.P_PID, task.pid, os.WEXITED | os.WNOWAIT)
    assert status_for_nobody() == 0


@needs_root
def test_root_makes_the_nodes_ledger_and_without_it_each_user_has_one(host, public):
    script = f"""set -ef; cd {public}; mount -t tmpfs -o mode=755 none /run; mount -t tmpfs none /tmp
        unset NODEWARD_LEDGER
        launch() {{ "$@" ./{BIND.name} -R {THREAD} true; }}
        umask 077
        launch {" ".join(as_user(NOBODY))}; stat -c '%a %u' /tmp/nodeward-ledger.{NOBODY}
        launch; stat -c '%a %u' /run/nodeward /run/nodeward/ledger
        launch {" ".join(as_user(NOBODY))}; stat -c '%a %u' /run/nodeward/ledger/topology.{NOBODY}"""
    lines = host.run(*unshare("--mount"), "sh", "-c", script).stdout.splitlines()
    assert lines == [f"700 {NOBODY}", "755 0", "1777 0", f"600 {NOBODY}"]


def test_planted_files_do_no_harm(host, tmp_path):
    victim = write(tmp_path / "victim", "precious")
    host.ledger.mkdir()
    (host.ledger / f"topology.{os.geteuid()}").symlink_to(victim)
    (host.ledger / "claim.link").symlink_to("/dev/zero")
    (host.ledger / "claim.directory").mkdir()
    os.mkfifo(host.ledger / "claim.fifo")
    os.link(victim, host.ledger / "claim.hard")
    write(host.ledger / "claim.junk", bytes(range(256)) * 9)
    write(host.ledger / "claim.cut", "nodeward-claim 1\ntask 0-99999999999")
    later = write(host.ledger / "claim.later", "nodeward-claim 2\n")
    os.truncate(write(host.ledger / "claim.huge", ""), 2**36)
    assert host.free() == host.cpus
    assert victim.read_text() == "precious" and later.exists()


@pytest.mark.alone
def test_a_stopped_holder_of_the_lock_delays_a_launch_by_under_two_seconds(host):
    host.free()
    lock = os.open(host.ledger, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    started = time.monotonic()
    assert "keeps the ledger" in host.run(BIND, "-R", THREAD, "true", status=125).stderr
    assert time.monotonic() - started < 2
    assert host.masks("-R", THREAD, "--on-full", "unbound") == [host.cpus]
    waiter = host.start(BIND, "-R", THREAD, "--on-full", "wait", PROBE, stderr=subprocess.PIPE)
    assert waiter.stderr.readline().endswith("; waiting\n")
    os.close(lock)
    assert len(masks(waiter.stdout.read())[0]) == 1


def test_on_a_full_node(host):
    task = host.hold("-R", "affinity[thread(2)]")
    assert "thread(1): needs 1 thread; 0 of 2 free" in host.run(BIND, "-R", THREAD, "true", status=125).stderr
    done = host.run(BIND, "-R", THREAD, "--on-full", "unbound", PROBE)
    assert masks(done.stdout) == [host.cpus] and "running unbound: thread(1): needs" in done.stderr
    host.run(BIND, "-R", "affinity[thread(3)]", "--on-full", "wait", "true", status=125)  # could never fit
    waiter = host.start(BIND, "-R", THREAD, "--on-full", "wait", PROBE, stderr=subprocess.PIPE)
    assert waiter.stderr.readline().endswith("; waiting\n")
    task.kill()
    assert len(masks(waiter.stdout.read())[0]) == 1


def test_an_unusable_ledger_does_not_lose_a_job_that_asked_to_run_anyway(host):
    host.ledger = "/proc/no/such"
    assert "cannot open the ledger" in host.run(BIND, "-R", THREAD, "true", status=125).stderr
    assert host.masks("-R", THREAD, "--on-full", "unbound") == [host.cpus]


def test_hwloc_is_loaded_only_without_a_good_cache_of_ones_own(host):
    def loads_hwloc():
        return "libhwloc" in host.run("strace", "-e", "trace=openat", BIND, "-R", THREAD, "true").stderr

    assert loads_hwloc() and not loads_hwloc()
    cache = host.ledger / f"topology.{os.geteuid()}"
    os.truncate(cache, cache.stat().st_size - 9)
    assert loads_hwloc() and not loads_hwloc()
    cache.chmod(0o666)
    assert loads_hwloc()
    if os.geteuid() == 0:
        cache.chmod(0o644)
        os.chown(cache, NOBODY, NOBODY)
        assert loads_hwloc()
