"""Many launches at once, some stopped or killed, on a simulated machine that has a core for each."""

import os
import random
import re
import signal
import subprocess
import time

import pytest
from devices import large_machine
from harness import BIN, clean_env, lines_of, run, wait_until
from tasks import CPUS

CORE = ["-R", "affinity[core]"]


def start_together(work, commands, env):
    """One shell starts the tasks at a gate, in a process group that ends by itself after five minutes."""
    os.mkfifo(work / "gate")
    task = "sh -c 'echo $LSB_BIND_CPU_LIST >>cpus; exec sleep 300'"
    lines = [f"(read _ <&3; exec {' '.join(map(str, words))} {task}) 2>>errors &" for words in commands]
    script = "\n".join(["exec 4<>gate 3<gate", *(line.replace("(", "(exec 4>&-; ", 1) for line in lines)])
    argv = ["timeout", "--signal=KILL", "300", "nice", "sh", "-c", f"{script}\nexec 4>&-; wait"]
    return subprocess.Popen(argv, env=clean_env(**env), cwd=work, start_new_session=True)


@pytest.mark.alone
@pytest.mark.parametrize("are_ranks", [False, True], ids=["launches", "ranks"])
def test_384_at_once_each_get_a_core(tmp_path, are_ranks):
    wrapper, env = large_machine(tmp_path / "ledger", 384)
    commands = [[wrapper, *CORE, *(["-n", 384, "--rank", k] if are_ranks else [])] for k in range(384)]
    crowd, cpus, errors = start_together(tmp_path, commands, env), tmp_path / "cpus", tmp_path / "errors"
    try:
        wait_until(lambda: len(lines_of(cpus)) == 384 or lines_of(errors), 200)
        assert sorted(map(int, lines_of(cpus))) == list(range(384)), errors.read_text()
        assert len(list(tmp_path.glob("ledger/claim.*"))) == 384 or are_ranks
    finally:
        os.killpg(crowd.pid, signal.SIGKILL)
        crowd.wait()


@pytest.mark.parametrize("seed", [1, 2])
def test_launches_that_are_stopped_and_killed_at_random_instructions(tmp_path, seed):
    wrapper, env = large_machine(tmp_path / "ledger", 96)
    launches = int(os.environ.get("NODEWARD_LAUNCHES", 1000))
    # Each step wakes another process, which costs far less on one CPU.
    argv = ["taskset", "-c", CPUS[seed % len(CPUS)], BIN / "launch_storm", wrapper, launches, seed]
    done = subprocess.run(map(str, argv), env=clean_env(**env), capture_output=True, text=True)
    if "cannot trace" in done.stderr:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    counts = {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", done.stdout)}
    assert counts["stops"] > 5 * launches and min(counts["killed"], counts["alone"]) > launches / 10


def test_a_preempted_launch_of_64_ranks_stops_no_other(tmp_path):
    wrapper, env = large_machine(tmp_path / "ledger", 384)
    for trial in range(10):
        (work := tmp_path / str(trial)).mkdir()
        ranks = start_together(work, [[wrapper, *CORE, "-n", 64, "--rank", k] for k in range(64)], env)
        try:
            wait_until((work / "errors").exists)
            time.sleep(random.uniform(0, 0.1))  # any moment must do
            os.killpg(ranks.pid, signal.SIGSTOP)
            other = run(wrapper, *CORE, "printenv", "LSB_BIND_CPU_LIST", env=env)
            assert other.stdout.strip() not in lines_of(work / "cpus") and other.stderr == ""
        finally:
            os.killpg(ranks.pid, signal.SIGKILL)
            ranks.wait()


@pytest.mark.parametrize("task", ["true", "sleep 300"], ids=["ended", "running"])
def test_the_last_rank_makes_as_many_system_calls_as_the_second(tmp_path, task):
    wrapper, env = large_machine(tmp_path / "ledger", 384)
    rank = f"{wrapper} -R 'affinity[core]' -n 384 --rank $k"
    script = f"""exec 3<>bound; for k in $(seq 0 383); do
        case $k in 1|383) tracer="strace -o trace.$k" ;; *) tracer= ;; esac
        $tracer {rank} sh -c 'echo >bound; exec {task}' & read _ <&3
        {"wait" if task == "true" else ""}
        done; : >ready; wait"""
    os.mkfifo(tmp_path / "bound")
    argv = ["timeout", "--signal=KILL", "300", "sh", "-c", script]
    ranks = subprocess.Popen(argv, env=clean_env(**env), cwd=tmp_path, start_new_session=True)
    try:
        wait_until((tmp_path / "ready").exists, 200)
    finally:
        os.killpg(ranks.pid, signal.SIGKILL)
        ranks.wait()

    def calls(k):
        names = re.findall(r"^(\w+)\(", (tmp_path / f"trace.{k}").read_text(), re.M)
        # These repeat by chance: the heap and /dev/shm's listing grow in steps, and a semaphore may be taken.
        by_chance = ("brk", "getdents64", "getrandom", "semtimedop", "semop")
        return [name for name in names[: names.index("execve", 1)] if name not in by_chance]

    assert calls(383) == calls(1) and "sched_setaffinity" in calls(1)
