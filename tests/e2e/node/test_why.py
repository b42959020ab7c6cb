"""nodeward why, with planted causes. Disks, memory and NUMA are in the guests."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import CHECKOUT, NOBODY, NODEWARD, clean_env, needs_root, run, unshare, wait_until, write
from sites import QUEUES, Site, install
from sandbox import Unavailable
from slurm import Slurm
from tasks import CPUS

SPIN = ":"
BUILD = "sh -c 'i=0; while [ $i -lt {} ]; do i=$((i + 1)); done'"


def kinds(account):
    return [finding["kind"] for finding in account["findings"]]


def watch(tmp_path, step, loops=1, cpu=0, asleep=0):
    """Sleeps, and then repeats the step in each loop until three seconds are over, all on one CPU.

    Returns the account, and the percentage of their time in which the loops ran, by the shell's own count.
    So whatever else the machine does is in both."""
    loop = f"until [ -e stop ]; do {step}; done & "
    script = f"sleep {asleep}; {loops * loop} sleep {3 - asleep}; : >stop; wait; rm stop; times"
    command = ["taskset", "-c", CPUS[cpu], "sh", "-c", script]
    done = run(NODEWARD, "why", "--json", "--", *command, cwd=tmp_path)
    account = json.loads(done.stderr)
    seconds_run = sum(map(float, re.findall(r"0m([\d.]+)s", done.stdout)))
    return account, 100 * seconds_run / loops / (account["seconds"] - asleep)


def assert_waited_for_the_rest(account, percent_run):
    shares = account["shares"]
    assert (shares["running"], shares["cpu"]) == pytest.approx((percent_run, 100 - percent_run), abs=10)
    assert account["idle"] < 10 and set(kinds(account)) == {"cpu"}


@pytest.mark.alone
def test_too_many_threads(tmp_path):
    account, percent_run = watch(tmp_path, SPIN, loops=4)
    assert_waited_for_the_rest(account, percent_run)
    assert "4 busy threads shared 1 CPU" in account["findings"][0]["message"]


@pytest.mark.alone
def test_a_build_of_short_children(tmp_path):
    assert_waited_for_the_rest(*watch(tmp_path, BUILD.format(3000), loops=2))


@pytest.mark.alone
def test_a_sleeper(tmp_path):
    account, _ = watch(tmp_path, SPIN, asleep=2)
    assert kinds(account) == ["asleep"] and account["findings"][0]["percent"] == pytest.approx(67, abs=10)


@pytest.mark.alone
def test_a_neighbour_slows_only_the_job_on_its_core(tmp_path):
    if len(CPUS) < 2:
        pytest.skip("needs two CPUs")
    command = ["taskset", "-c", str(CPUS[0]), "timeout", "30", "sh", "-c", "while :; do :; done"]
    with subprocess.Popen(command, env=clean_env(LSB_JOBID=790)) as neighbour:
        try:
            beside, build = watch(tmp_path, SPIN), watch(tmp_path, BUILD.format(5000))
            apart, percent_run = watch(tmp_path, SPIN, cpu=1)
        finally:
            neighbour.terminate()
    assert_waited_for_the_rest(*beside)
    assert "job 790" in beside[0]["findings"][0]["message"]
    assert_waited_for_the_rest(*build)
    # It has a right to a finding only if something else has really taken its CPU.
    assert set(kinds(apart)) <= ({"cpu"} if percent_run < 90 else set()) and "job 790" not in str(apart)


def test_time_suspended(tmp_path):
    command = ["sh", "-c", "(sleep 1.5; kill -CONT $$) & kill -STOP $$"]
    assert kinds(json.loads(run(NODEWARD, "why", "--json", "--", *command).stderr))[0] == "suspended"


def test_the_command_keeps_its_streams_and_its_status():
    done = run(NODEWARD, "why", "--", "sh", "-c", "cat; exit 7", input="text", status=7)
    assert done.stdout == "text" and done.stderr.startswith("The command of ")
    assert "no-such" in run(NODEWARD, "why", "--", "no-such", status=127).stderr


@pytest.mark.parametrize(
    "words", [["--"], ["1", "2"], ["../1"], ["1;id"], ["-o", "x", "1"], ["1", "--", "true"]]
)
def test_bad_usage(words):
    assert run(NODEWARD, "why", *words, status=2).stderr


class Jobs:
    """Processes with LSF's variables. Every daemon on this machine sees them, so their number is rare."""

    def __init__(self, node):
        self.node, self.number, self.started = node, random.randrange(10**8, 10**9), []

    def start(self, user=None, **more):
        env = clean_env(LSB_JOBID=self.number, LSB_JOBEXIT_STAT=0, **more)  # as on volclava
        self.started.append(subprocess.Popen(["sleep", "100"], env=env, user=user, cwd="/"))
        return self.started[-1]

    def ask(self, job=None):
        return json.loads(
            self.node.run(NODEWARD, "why", "--here", "--json", job or self.number, status=None).stdout or "{}"
        )

    def wait_for(self, is_right, job=None):
        return wait_until(lambda: (account := self.ask(job)) and is_right(account) and account)

    def end_all(self):
        for process in self.started:
            process.kill()
            process.wait()


@pytest.fixture
def jobs(cluster):
    made = Jobs(cluster.single({}, "--metrics", cluster.work / "metrics"))
    yield made
    made.end_all()


@pytest.mark.sanitized
def test_an_account_outlives_the_daemon_and_a_requeued_job_gets_another(jobs):
    jobs.start(LSB_DJOB_NUMPROC=4, LSB_MCPU_HOSTS=f"{os.uname().nodename} 4")
    first = jobs.wait_for(lambda account: account["seconds"] > 1)
    assert first["ended"] is False and first["slots"] == 4
    jobs.node.stop(signal.SIGKILL)
    assert jobs.ask()["seconds"] >= first["seconds"] and jobs.ask()["ended"] is None
    jobs.node.start()
    resumed = jobs.wait_for(lambda account: account["seconds"] > first["seconds"] + 1)
    assert (resumed["started"], resumed["earlier"]) == (first["started"], [])
    jobs.end_all()
    jobs.start()
    again = jobs.wait_for(lambda account: account["earlier"])
    assert (
        again["earlier"][0]["ended"] and again["earlier"][0]["started"] == first["started"] < again["started"]
    )


def test_elements_are_kept_apart_and_a_damaged_record_costs_only_itself(jobs):
    for index in (1, 2):
        jobs.start(LSB_JOBINDEX=index)
    jobs.wait_for(lambda listing: len(listing["jobs"]) == 2)
    jobs.node.stop(signal.SIGTERM)
    (record,) = jobs.node.dir.glob(f"accounts/*/{jobs.number}?1?@*")
    record.write_bytes(record.read_bytes()[:-30])
    done = jobs.node.run(NODEWARD, "why", "--json", jobs.number)
    assert [each["job"] for each in json.loads(done.stdout)["jobs"]] == [f"{jobs.number}[2]"]
    assert "damaged" in done.stderr


def test_a_job_that_nobody_asks_about_is_found_on_an_idle_node(tmp_path):
    # In a namespace of its own, so that no other test's job keeps the daemon sampling.
    script = """exec 2>log; "$0" --dir state & until [ -e state/accounts/refresh ]; do sleep 0.1; done
        sleep 7; LSB_JOBID=812 sleep 100 & until [ -e state/accounts/0/812@* ]; do sleep 0.1; done"""
    apart = unshare("--pid", "--mount-proc", "--kill-child")
    run(*apart, "timeout", 50, "sh", "-c", script, NODEWARD.with_name("nodewardd"), cwd=tmp_path)
    assert (
        "Job 812 "
        in run(NODEWARD, "why", "--all", "--here", 812, env={"NODEWARD_DIR": tmp_path / "state"}).stdout
    )


def test_questions_at_any_moment_get_fresh_answers(jobs):
    jobs.start()
    seen = jobs.wait_for(lambda account: account)["seconds"]
    for pause in (0, 0, 0.3, 0.6, 0, 1):
        time.sleep(pause)  # right after a sample, a question must wait for the next
        seen = jobs.wait_for(lambda account: account["seconds"] > seen)["seconds"]
    assert jobs.node.process.poll() is None


def test_a_list_does_not_show_a_sleeper_as_running(jobs):
    jobs.start()
    jobs.wait_for(lambda account: account["seconds"] > 2)
    listing = jobs.node.run(NODEWARD, "why", "--all").stdout  # other tests' jobs are there too
    assert int(re.search(rf"(?m)^{jobs.number} .* (\d+)  +\S.*$", listing)[1]) < 10


def test_the_shares_are_in_the_metrics(jobs):
    jobs.start()
    metrics = jobs.node.work / "metrics"
    wait_until(
        lambda: metrics.exists() and f'nodeward_job_idle_ratio{{jobid="{jobs.number}"' in metrics.read_text()
    )


def test_a_job_of_our_dispatcher_has_an_account(cluster):
    node = cluster.single()
    job = node.submit("-o", "/dev/null", "sleep 100")
    wait_until(lambda: " on host1, 1 slot, " in node.run(NODEWARD, "why", "--all", job, status=None).stdout)
    assert "knows no job" in node.run(NODEWARD, "why", 987654321, status=1).stderr


def test_a_stored_record_of_version_1(tmp_path):
    write(
        tmp_path / "accounts/0/812@1767000000000",
        (CHECKOUT / "tests/e2e/release/stored/account.txt").read_text(),
    )
    shown = run(NODEWARD, "why", "--timeline", 812, env={"NODEWARD_DIR": tmp_path, "TZ": "UTC"}).stdout
    assert shown.startswith(
        "Job 812 of root on node07, 4 slots, ended after 20 min\nrunning 50%   disk 10%   NFS 40%\n"
    )
    assert "Dec 29 09:30-09:40  40%  NFS: fs1:/proj took 180 ms an operation, against 2 ms before." in shown
    assert "NFS | *|" in shown


@needs_root
def test_only_the_owner_and_the_administrators_can_read_a_record():
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        top.chmod(0o755)
        program = shutil.copy(NODEWARD, top)
        # Only root's own service follows every user, so it gets directories of its own.
        script = 'mount -t tmpfs -o mode=755 none /run && mount --bind "$0" /var/lib && exec "$1"'
        (top / "lib").mkdir()
        argv = ["unshare", "--mount", "sh", "-c", script, top / "lib", NODEWARD.with_name("nodewardd")]
        jobs = Jobs(None)

        def ask(user):
            return run(
                program,
                "why",
                "--here",
                jobs.number,
                env={"NODEWARD_DIR": top / "lib/nodeward"},
                user=user,
                group=user,
                extra_groups=[],
                cwd="/",
                status=None,
            )

        with subprocess.Popen(argv, env=clean_env()) as daemon:
            try:
                jobs.start(user=NOBODY)
                wait_until(lambda: ask(NOBODY).returncode == 0)
                assert ask(0).returncode == 0 and (ask(1).returncode, ask(1).stdout) == (1, "")
                (record,) = top.glob(f"lib/nodeward/accounts/{NOBODY}/{jobs.number}@*")
                run("cat", record, user=1, status=1)
                run("rm", "-f", record, user=NOBODY, status=1)
            finally:
                jobs.end_all()
                daemon.terminate()


def test_the_hook_appends_to_the_error_file_or_else_the_output_and_never_fails(jobs, tmp_path):
    hook = install(tmp_path / "usr").parents[1] / "libexec/nodeward/why-hook"
    jobs.start()
    jobs.wait_for(lambda account: account["seconds"] > 1)
    output, errors = write(tmp_path / f"out.{jobs.number}", "mine\n"), write(tmp_path / "err", "")
    os.mkfifo(tmp_path / "pipe")
    env = {"LSB_JOBID": jobs.number, "LSB_JOBINDEX": 0, "LSB_OUTPUTFILE": "out.%J", "LS_SUBCWD": tmp_path}
    env["LSFUSER"] = run("id", "-un").stdout.strip()
    for more in {"LSB_ERRORFILE": errors}, {}, {"LSB_ERRORFILE": "pipe"}, {"LSB_OUTPUTFILE": "/no/such"}:
        done = jobs.node.run(hook, env=env | more)
        assert done.stdout + done.stderr == ""
    assert errors.read_text().count(f"nodeward why: Job {jobs.number} ") == 1
    assert output.read_text().startswith("mine\n") and output.read_text().count("nodeward why:") == 1


@pytest.mark.parametrize("own", ["", "POST_EXEC = /site/post -x\n"])
def test_setup_adds_the_hook_once_and_keeps_the_sites_own(tmp_path, own):
    site = Site(tmp_path / "lsf", "volclava", install(tmp_path / "usr"))
    before = write(site.queues, QUEUES.replace("30\n", f"30\n{own}")).read_text()
    site.apply("--why")
    site.setup("--why", "--check")
    after = site.queues.read_text()
    assert after.count("why-hook; fi;") == after.count("QUEUE_NAME") and (
        "fi; /site/post -x\n" in after
    ) == bool(own)
    site.apply("--remove", "--why")
    assert site.queues.read_text() == before and "diskut" in site.shared.read_text()


@pytest.mark.peers
def test_under_slurm_with_the_manuals_epilog():
    epilog = re.search(r"#!/bin/sh\n.*?\nexit 0\n", (CHECKOUT / "docs/why.md").read_text(), re.S)[0]
    try:
        with Slurm(1, "TaskEpilog=/run/epilog") as rig:
            write(rig.path("/run/epilog"), epilog, 0o755)
            rig.env |= {"NODEWARD_DIR": "/run/ours", "PATH": f"{NODEWARD.parent}:{rig.env['PATH']}"}
            rig.run("sh", "-c", "nodewardd --dir /run/ours >/dev/null 2>&1 &")
            rig.run("sbatch", "--wait", "-n", 2, "-o", "/run/out", "--wrap", "srun -n 2 sleep 14", cwd="/run")
            written = rig.path("/run/out").read_text()
            assert written.count("Job 1 of root") == 1 and "2 slots" in written and "asleep" in written
            asked = rig.run(
                "nodeward", "why", "--scheduler", "slurm", 1, env={"NODEWARD_DIR": "/none"}, status=1
            )
            assert "ssh n1 nodeward why --here 1" in asked.stderr
    except Unavailable as why:
        pytest.skip(str(why))
