"""The core ledger: races, the life of a claim, and what other users can do to it."""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BIND, CHECKOUT, NOBODY, NODEWARD, TOPOLOGY, needs_root, unshare, wait_until, write
from tasks import PROBE, THREAD, masks


@pytest.fixture
def public(host):
    """A directory that every user can reach, with the programs and a shared ledger in it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        directory = Path(name)
        directory.chmod(0o1777)
        for program in BIND, TOPOLOGY, PROBE, CHECKOUT / "packaging/starter.sh":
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
    without_semaphore = re.sub(r"( \d+){4} \+\n$", " -1 0 0\n", text)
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
        mkdir {public}; cp {TOPOLOGY.name} {public}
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


def test_a_lock_on_the_ledger_stops_nobody(host):
    host.free()
    lock = os.open(host.ledger, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    assert host.free() == host.cpus
    os.close(lock)


@needs_root
@pytest.mark.parametrize("kernel", ["", "./probe old"], ids=["this kernel", "no pidfd"])
def test_under_hidepid_a_starters_claim_ends_although_its_pid_is_used_again(host, public, kernel):
    other = " ".join([*as_user(60001), f"./{BIND.name} -R {THREAD} true"])
    script = f"""set -f; mount -t proc -o hidepid=2 proc /proc; mkfifo -m 666 bound
        NODEWARD_AFFINITY='affinity[thread(2)]' PATH=.:$PATH {kernel} {" ".join(as_user(60000))} \\
            sh -c '. ./starter.sh; echo >bound; exec sleep 100' & job=$!
        read _ <bound; {other}; echo $?
        kill -9 $job; wait $job
        until ! pgrep -x nodeward-bind -r S,R,D >/dev/null; do sleep 0.05; done
        echo $((job - 1)) >/proc/sys/kernel/ns_last_pid; sleep 100 & [ $! = $job ] || echo not reused
        {other}; echo $?"""
    done = host.run(*unshare("--mount", "--pid", "--fork", "--kill-child"), "sh", "-c", script, cwd=public)
    assert done.stdout.split() == ["125", "0"], done.stderr


FLOODS = {
    "a large file": "cat /dev/zero >$0/big",
    "a large file in a directory": "mkdir $0/d; cat /dev/zero >$0/d/big",
    "empty claims": "cd $0; seq -f claim.%g 200000 | xargs touch",
    "large claims": "cd $0; seq -f claim.%g 5000 | xargs truncate -s 4M",
}


@needs_root
@pytest.mark.parametrize("flood", FLOODS)
def test_one_users_flood_stops_nobody_and_doctor_names_the_user(host, public, flood):
    launch = f"./{BIND.name} -R {THREAD}"
    script = f"""set -f; mount -t tmpfs -o size=16m,nr_inodes=200000,mode=755 none /run
        mount -t tmpfs none /dev/shm; unset NODEWARD_LEDGER
        install -d /run/nodeward; install -d -m 1777 /run/nodeward/ledger; mkfifo -m 666 held
        {" ".join(as_user(NOBODY))} sh -c '{FLOODS[flood]}' /run/nodeward/ledger 2>/dev/null
        {" ".join(as_user(60000))} {launch} ./probe hold >held & cat held
        {launch} ./probe
        {" ".join(as_user(60001))} {launch} -n 2 true 2>&1; kill $!
        {NODEWARD} doctor"""
    done = host.run(*unshare("--mount"), "sh", "-c", script, cwd=public, status=1)
    assert masks(done.stdout) == [[cpu] for cpu in host.cpus] and "1 of 2 free" in done.stdout
    assert re.search(r"^fault +ledger +user nobody has put \d+ file", done.stdout, re.M), done.stdout
    assert ("is full, so claims go to /dev/shm" in done.stdout) == (flood != "large claims")


@needs_root
def test_a_claim_in_the_name_of_another_users_process_holds_nothing(host, public):
    host.hold("-R", "affinity[thread(2)]")
    (entry,) = entries(host)
    entry.write_text(re.sub(r"( \d+){4} \+\n$", " -1 0 0\n", entry.read_text()))
    assert host.free() == []
    os.chown(entry, NOBODY, NOBODY)
    assert host.free() == host.cpus


def test_a_line_that_a_killed_rank_left_half_written_costs_nothing(host):
    first = host.hold("-R", THREAD, "-n", 2, "--rank", 0)
    (entry,) = entries(host)
    with open(entry, "a") as file:
        file.write("\nholder 1 12")
    second = host.hold("-R", THREAD, "-n", 2, "--rank", 1)
    assert first.cpus + second.cpus == host.cpus and entries(host) == [entry] and host.free() == []


@pytest.mark.parametrize("arguments", [[], ["-n", 2, "--rank", 0]], ids=["a job", "a rank"])
def test_what_the_last_release_bound_keeps_its_cores(host, arguments):
    if not os.environ.get("NODEWARD_RELEASED"):
        pytest.skip("NODEWARD_RELEASED names no build of an earlier release")
    old = Path(os.environ["NODEWARD_RELEASED"], "bin", BIND.name)
    task = host.start(old, "-R", THREAD, *arguments, PROBE, "hold")
    assert masks(task.stdout.readline()) == [host.cpus[:1]]
    assert host.masks("-R", THREAD, *arguments[:3], *([1] if arguments else [])) == [host.cpus[1:]]
    assert host.free() == host.cpus[1:]
    task.kill()
    task.wait()
    assert host.free() == host.cpus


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
        return "libhwloc" in host.run("strace", "-f", "-e", "trace=openat", BIND, "-R", THREAD, "true").stderr

    assert loads_hwloc() and not loads_hwloc()
    cache = host.ledger / f"topology.{os.geteuid()}"
    os.truncate(cache, cache.stat().st_size - 9)
    assert loads_hwloc() and not loads_hwloc()
    cache.chmod(0o666)
    assert loads_hwloc() and not loads_hwloc()
    if os.geteuid() == 0:
        cache.chmod(0o644)
        os.chown(cache, NOBODY, NOBODY)
        assert loads_hwloc()


def test_without_the_topology_program_a_job_runs_unbound_and_is_told_why(host, tmp_path):
    shutil.copy(BIND, tmp_path)
    env = {"PATH": f"{tmp_path}:/usr/bin", "NODEWARD_AFFINITY": THREAD}
    done = host.run("sh", "-c", f". {CHECKOUT}/packaging/starter.sh; {PROBE}", env=env)
    assert masks(done.stdout) == [host.cpus]
    assert "running unbound: cannot look at the machine: nodeward-topology is in neither" in done.stderr
    write(tmp_path / TOPOLOGY.name, "#!/bin/sh\necho libhwloc.so.15 is missing >&2; exit 127\n", 0o755)
    done = host.run(tmp_path / BIND.name, "-R", THREAD, "true", status=125)
    assert "nodeward-topology failed: libhwloc.so.15 is missing" in done.stderr


def test_a_launch_that_is_stopped_in_discovery_delays_no_other(host, tmp_path):
    shutil.copy(BIND, tmp_path)
    write(tmp_path / TOPOLOGY.name, f"#!/bin/sh\n: >{tmp_path}/began; kill -STOP 0\n", 0o755)
    host.start(tmp_path / BIND.name, "-R", THREAD, "-n", 2, "--rank", 0, "true", env={"LSB_JOBID": 1})
    wait_until((tmp_path / "began").exists)
    other = host.run("strace", BIND, "-R", THREAD, "-n", 2, "--rank", 0, PROBE, env={"LSB_JOBID": 2})
    assert len(masks(other.stdout)[0]) == 1 and "nanosleep" not in other.stderr


def test_masks_and_policies_go_through_libnuma(host):
    if not shutil.which("gdb"):
        pytest.skip("gdb is not installed")
    names = "numa_sched_getaffinity numa_sched_setaffinity set_mempolicy get_mempolicy".split()
    orders = ["break main", "run", *(f'dprintf {name},"called {name}\\n"' for name in names), "continue"]
    argv = [word for order in orders for word in ("-ex", order)]
    host.free()
    done = host.run(
        "gdb", "-batch", *argv, "--args", BIND, "-R", "affinity[core:membind=localprefer]", "true"
    )
    assert set(re.findall(r"^called (\w+)", done.stdout, re.M)) == set(names), done.stdout
