"""One host: how a job is started, what it sees, and how it ends."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from cluster import LSF_BIN, NODEWARDD, SAVER, section, slots, until
from harness import BIND, NODEWARD, clean_env, is_running, lines_of, run, wait_until, write
from tasks import CPUS, PROBE, masks

pytestmark = pytest.mark.sanitized

QUICK_KILL = {"lsb.params": section("Parameters", "JOB_TERMINATE_INTERVAL = 1")}
needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def pids_in(path, count):
    wait_until(lambda: path.exists() and len(path.read_text().split()) == count)
    return [int(word) for word in path.read_text().split()]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]


def test_with_no_configuration(tmp_path):
    directory = tmp_path / ("long" * 30)  # too long for a socket's address
    daemon = subprocess.Popen(
        [NODEWARDD, "--dir", directory], env=clean_env(), stderr=subprocess.PIPE, text=True
    )
    try:
        lines = [daemon.stderr.readline()]
        while "ready" not in lines[-1]:
            assert lines[-1]
            lines.append(daemon.stderr.readline())
        assert sum("cgroups" in line for line in lines) == 1
        env = {"NODEWARD_DIR": directory}
        assert run(NODEWARD, "bhosts", env=env).stdout.splitlines()[1].split()[1:4] == [
            "ok",
            "-",
            str(len(CPUS)),
        ]
        assert "AFFINITY: Enabled" in run(LSF_BIN / "bhosts", "-l", "-aff", env=env).stdout
        assert run(LSF_BIN / "lsload", "-l", env=env).stdout.split("\n")[0].split()[-2:] == [
            "diskut",
            "ssdut",
        ]
        assert len(run(LSF_BIN / "bqueues", env=env).stdout.splitlines()) == 2
        run(LSF_BIN / "bsub", "-K", "exit 3", env=env, status=3, cwd=tmp_path)
        assert "another nodewardd" in run(NODEWARDD, "--dir", directory, status=1).stderr
    finally:
        daemon.terminate()
    assert daemon.wait(30) == 0
    assert "Cannot reach nodewardd" in run(LSF_BIN / "bjobs", env=env, status=255).stderr


def test_the_job_sees_its_submitter_and_lsf(cluster):
    node = cluster.single({"lsb.hosts": slots(default=4)})
    place = cluster.work / "a place"
    place.mkdir()
    stale = {"LSB_AFFINITY_HOSTFILE": "/stale", "LSB_BIND_CPU_LIST": "7", "MINE": "x y"}
    script = "env; echo pwd=$(pwd); echo umask=$(umask); echo file=$(cat $LSB_DJOB_HOSTFILE)"
    output = node.output("-n", 2, "-J", "hello", "-R", "mem>1", script, cwd=place, env=stale, umask=0o027)
    seen = dict(line.split("=", 1) for line in output.splitlines())
    expected = {
        "MINE": "x y",
        "pwd": str(place),
        "umask": "0027",
        "file": "host1 host1",
        "LSB_JOBID": "1",
        "LSB_JOBINDEX": "0",
        "LSB_JOBNAME": "hello",
        "LSB_QUEUE": "normal",
        "LSB_HOSTS": "host1 host1",
        "LSB_MCPU_HOSTS": "host1 2",
        "LSB_DJOB_NUMPROC": "2",
        "LSB_SUB_HOST": "host1",
        "LS_SUBCWD": str(place),
    }
    assert {name: seen.get(name) for name in expected} == expected
    assert "mem" in seen["LSB_EFFECTIVE_RSRCREQ"] and not {
        "LSB_AFFINITY_HOSTFILE",
        "LSB_BIND_CPU_LIST",
    } & set(seen)
    assert node.output("exec ls /proc/self/fd").split() == ["0", "1", "2", "3"]
    assert node.output("exec grep -E 'SigIgn|SigBlk' /proc/self/status").split()[1::2] == ["0" * 16] * 2


def test_any_bytes_arrive_intact(cluster):
    node = cluster.single()
    words = [bytes(range(1, 256)), b"", b"a b", b"$HOME", b"'\"\\", b"-x", b"*", b"\n", b"~", b"x" * 120_000]
    odd = bytes(range(1, 256))
    env = {os.fsencode(name): os.fsencode(str(value)) for name, value in node.env.items()} | {b"ODD": odd}
    command = [b"sh", b"-c", b'printf "%s\\0" "$ODD" "$@"', b"sh", *words]
    subprocess.run(
        [LSF_BIN / "bsub", "-K", "-N", "-o", "raw", *command], env=env, cwd=cluster.work, check=True
    )
    assert (cluster.work / "raw").read_bytes().split(b"\0")[:-1] == [odd, *words]


def test_control_characters_never_reach_a_terminal(cluster):
    node = cluster.single()
    nasty = "a\x1b]0;x\x07\rb\u009b"
    job = node.submit("-H", "-J", nasty, "-P", nasty, "-o", nasty, f"true {nasty}")
    node.run("badmin", "hclose", "-C", nasty)
    views = [
        ["bjobs", *flags]
        for flags in (["-w"], ["-l"], ["-p", "-w"], ["-o", "name command"], ["-json", "-o", "name"])
    ]
    for argv in [
        *views,
        ["bhist", "-l", job],
        ["bhosts", "-l"],
        ["badmin", "hhist"],
        ["bjobs", "-J", nasty + "x"],
    ]:
        done = subprocess.run(
            argv[:1] + [str(word) for word in argv[1:]], env=clean_env(**node.env), capture_output=True
        )
        shown = (done.stdout + done.stderr).decode()
        assert "]0;x" in shown and not set(shown) & set("\x1b\x07\r\u009b"), argv


def test_output_files(cluster):
    node, work = cluster.single(), cluster.work
    write(work / "in", "given\n")
    for flag in ("-o", "-o"):
        node.submit("-K", flag, "both", "-i", "in", "cat; echo bad >&2")
    text = (work / "both").read_text()
    assert text.count("given\nbad\n") == 2
    assert text.count("Successfully completed.\n\nResource usage summary:") == 2
    node.run("bsub", "-K", "-oo", "both", "-eo", "logs/", "echo new; echo bad >&2; exit 4", status=4)
    assert (work / "both").read_text().startswith("new\n") and "Exited with exit code 4." in (
        work / "both"
    ).read_text()
    assert (work / "logs/3.err").read_text() == "bad\n"

    talks, silent = node.submit("-K", "echo kept"), node.submit("-K", "true")
    assert [path.name for path in (node.dir / "output").iterdir()] == [f"{talks}.out"]
    assert "kept" in node.run("bpeek", talks).stdout and "kept" not in node.run("bpeek", silent).stdout
    wait_until(lambda: os.listdir(node.dir / "runs") == ["id"] and not os.listdir(node.dir / "jobs"))


@pytest.mark.parametrize(
    "flags, cause",
    [(["-cwd", "/no/where"], "cannot enter /no/where"), (["-i", "absent"], "absent: No such file")],
)
def test_a_job_that_cannot_start_says_why(cluster, flags, cause):
    node = cluster.single()
    assert cause in node.run("bsub", "-K", *flags, "true", status=127).stderr
    assert cause in node.field(1, "exit_reason")


def test_nothing_outlives_its_job(cluster):
    node, pids = cluster.single(QUICK_KILL), cluster.work / "pids"
    stray = f"sh -c 'trap \"\" TERM HUP; echo $$ >>{pids}; exec sleep 600'"
    job = node.submit(f"{stray} & (setsid {stray} &); {until('go')}")
    strays = pids_in(pids, 2)
    write(cluster.work / "go", "")
    node.run("bkill", job)
    assert node.wait(job) == "EXIT" and not any(map(is_running, strays))


def test_bkill_escalates(cluster):
    node, work = cluster.single(QUICK_KILL), cluster.work
    traps = "trap 'echo INT >>got' INT; trap 'echo TERM >>got' TERM; trap 'echo USR1 >>got' USR1"
    job = node.submit(f"{traps}; echo $$ >pid; while :; do sleep 0.05; done")
    pids_in(work / "pid", 1)
    assert node.run("bkill", "-s", "USR1", job).stdout == f"Job <{job}> is being signaled\n"
    wait_until((work / "got").exists)
    assert node.run("bkill", job).stdout == f"Job <{job}> is being terminated\n"
    assert node.wait(job) == "EXIT" and (work / "got").read_text().split() == ["USR1", "INT", "TERM"]
    assert node.records("exit_code exit_reason", job) == [
        {"EXIT_CODE": "137", "EXIT_REASON": "TERM_OWNER: job killed by owner"}
    ]
    assert node.run("bkill", job, status=255).stderr == f"Job <{job}>: Job has already finished\n"
    assert node.run("bkill", 66, status=255).stderr == "Job <66>: No matching job found\n"


def test_bstop_and_bresume(cluster):
    node = cluster.single()
    job = node.submit("sleep 600 & echo $$ $! >pids; wait")
    pids = pids_in(cluster.work / "pids", 2)
    assert node.run("bstop", job).stdout == f"Job <{job}> is being stopped\n"
    wait_until(lambda: [state_of(pid) for pid in pids] == ["T", "T"])
    assert node.restart().statuses(job) == ["USUSP"]
    node.run("bresume", job)
    wait_until(lambda: "T" not in [state_of(pid) for pid in pids])
    node.run("bstop", job)
    node.run("bkill", "-d", job)
    assert node.wait(job) == "DONE" and not any(map(is_running, pids))


def test_memory_limit(cluster):
    node = cluster.single()
    hog = "/usr/bin/python3 -c 'import time; a = b\"x\" * (150 << 20); time.sleep(600)'"
    job = node.submit("-M", "50MB", hog)
    assert node.wait(job) == "EXIT" and "TERM_MEMLIMIT" in node.field(job, "exit_reason")


def test_run_limit(cluster):
    node = cluster.single()
    job = node.submit("-W", 1, "echo $PPID >shepherd; exec sleep 600")
    # RUN only says that the dispatcher has decided. The shepherd may not exist yet.
    (shepherd,) = wait_until(lambda: lines_of(cluster.work / "shepherd"))
    node.stop(signal.SIGTERM)  # the shepherd alone keeps the limit
    wait_until(lambda: not is_running(shepherd), 120)
    assert node.start().wait(job) == "EXIT"
    assert "TERM_RUNLIMIT" in node.field(job, "exit_reason")
    assert node.field(job, "exit_code") == str(128 + signal.SIGUSR2)
    assert 60 <= int(node.field(job, "run_time").split()[0]) < 100


@needs_two_cpus
def test_jobs_and_launches_share_the_ledger(cluster):
    node = cluster.single({"lsb.hosts": slots(default=8)}, prefix=["taskset", "-c", f"{CPUS[0]},{CPUS[1]}"])
    env = {"NODEWARD_LEDGER": node.dir / "ledger"}
    bind = ["taskset", "-c", f"{CPUS[0]},{CPUS[1]}", BIND, "-R", "affinity[thread]"]
    thread = ["-R", "affinity[thread]"]

    first = node.submit(*thread, "-o", "first", f"{PROBE}; cat $LSB_AFFINITY_HOSTFILE; {until('go')}")
    wait_until(lambda: (cluster.work / "first").exists() and "host1" in (cluster.work / "first").read_text())
    ((held,),) = masks((cluster.work / "first").read_text())
    assert (cluster.work / "first").read_text().endswith(f"host1 {held}\n")
    assert f"job.{first}" in run(NODEWARD, "topology", env=env).stdout
    assert [line.split()[:3] for line in node.run("bjobs", "-aff", first).stdout.splitlines()][-1] == [
        "host1",
        "0",
        str(held),
    ]
    (other,) = set(CPUS[:2]) - {held}
    assert masks(run(*bind, PROBE, env=env).stdout) == masks(node.output(*thread, PROBE)) == [[other]]

    both = node.submit("-n", 2, *thread, "-N", "-o", "both", BIND, "--spawn", PROBE)
    assert "1 of 2 free" in node.run("bjobs", "-p", both).stdout
    write(cluster.work / "go", "")
    assert node.wait(both) == "DONE" and sorted(masks((cluster.work / "both").read_text())) == [
        [cpu] for cpu in CPUS[:2]
    ]

    # Another's claim is avoided, but never waited for.
    launch = subprocess.Popen(
        [*map(str, bind), PROBE, "hold"], env=clean_env(**env), stdout=subprocess.PIPE, text=True
    )
    try:
        ((claimed,),) = masks(launch.stdout.readline())
        wait_until(lambda: masks(node.output(*thread, PROBE)) != [[claimed]])
        assert masks(node.output("-n", 2, *thread, PROBE)) == [CPUS[:2]]
    finally:
        launch.kill()
        launch.wait()


@pytest.mark.parametrize("form", ["./saver", "./saver; echo never"])
def test_a_program_gets_its_time_to_save(cluster, form):
    node, got = cluster.single(), cluster.work / "got"
    write(cluster.work / "saver", SAVER, 0o755)
    job = node.submit(form)
    wait_until(got.exists)
    if form == "./saver":
        node.run("bkill", "-s", "USR1", job)
        wait_until(lambda: "USR1" in got.read_text())
    node.run("bkill", job)
    assert node.wait(job) == "EXIT" and got.read_text().endswith("saved\n")


def test_pages_shared_since_a_fork_count_once(cluster):
    program = "import os, time; a = b'x' * (60 << 20); [os.fork() for _ in range(3)]; time.sleep(2.5)"
    cluster.single().submit("-K", "-M", "200MB", "/usr/bin/python3", "-c", program)
