"""A job gives the same output and status with our JOB_STARTER as without it, and all of it is bound."""

import shutil
import socket

import pytest
from cluster import LSF_BIN, queue
from harness import BIN, CHECKOUT, NODEWARD, unshare, write
from sites import starter_line
from tasks import CPUS, PROBE, THREAD, masks, mpi_recipe

HOST = socket.gethostname()
STARTER = starter_line(CHECKOUT / "packaging/starter.sh")
PATH = f"{BIN}:/usr/bin:/bin"
WITH_MEMORY = "affinity[thread:membind=localprefer]"
# How LSF wraps a job's command.
JOB_FILE = """#!{shell}
$LSB_TRAPSIGS
$LSB_RCP1
$LSB_RCP2
$LSB_RCP3
# LSBATCH: User input
{line}
ExitStat=$?
wait
# LSBATCH: End user input
true
exit `expr $? "|" $ExitStat`
"""
COMMANDS = [
    "cd sub && pwd",
    "A=1 printenv A",
    ". ./env.sh && echo $B",
    "export C=3; sh -c 'echo $C'",
    "ulimit -n 77; ulimit -n; umask 027; umask",
    "for i in 1 2; do echo $i; done",
    "(cd sub; pwd); pwd; { echo a; echo b; } | wc -l",
    "f() { return 5; }; f",
    'echo $? $# "$*" $-; false',
    "cat; exit 7",
    "! true",
    "no-such-command 2>/dev/null",
    "exec echo replaced",
    "echo late & wait",
    "cat <<END\n$PATH\nEND",
    "set | grep -c ^nodeward_",
    "# only a comment",
    "echo once >>count; cat count; rm count",
]


class Jobs:
    def __init__(self, host, work, shell):
        self.host, self.work = host, work
        if not shutil.which(shell):
            pytest.skip(f"{shell} is not installed")
        (work / "sub").mkdir()
        write(work / "env.sh", "B=2\n")
        self.shell = work / "sh"  # under this name bash follows POSIX, as on RHEL
        self.shell.symlink_to(shutil.which(shell))

    def argv(self, line, has_job_file=True):
        if not has_job_file:
            return [self.shell, "-c", line]
        return [write(self.work / "job", JOB_FILE.format(shell=self.shell, line=line), 0o755)]

    def run(self, command, starter=STARTER, has_job_file=True, status=0, **env):
        argv = self.argv(f"{starter} {command}", has_job_file)
        return self.host.run(*argv, env={"PATH": PATH} | env, cwd=self.work, input="in\n", status=status)

    def variables(self, **env):
        return dict(line.split("=", 1) for line in self.run("env", **env).stdout.splitlines())


@pytest.fixture(params=["dash", "bash"])
def jobs(request, host, tmp_path):
    return Jobs(host, tmp_path, request.param)


@pytest.mark.parametrize("has_job_file", [True, False])
@pytest.mark.parametrize("requirement", ["select[type == local] ", THREAD, WITH_MEMORY])
def test_every_command_means_the_same(jobs, has_job_file, requirement):
    for command in COMMANDS:
        options = {"has_job_file": has_job_file, "status": None, "LSB_EFFECTIVE_RSRCREQ": requirement}
        without, done = jobs.run(command, "", **options), jobs.run(command, **options)
        assert (done.stdout, done.returncode) == (without.stdout, without.returncode), command
        assert done.stderr == without.stderr or "cannot recognise" in done.stderr or "refuses" in done.stderr


@pytest.mark.parametrize("variable", ["NODEWARD_AFFINITY", "LSB_EFFECTIVE_RSRCREQ"])
def test_all_of_the_line_is_bound_and_files_are_copied_once(jobs, variable):
    done = jobs.run(f"cd sub && {PROBE}; ({PROBE} | cat)", LSB_RCP1="echo copied", **{variable: WITH_MEMORY})
    first, second = masks(done.stdout)
    assert len(first) == 1 and first == second and done.stdout.count("copied") == 1
    assert done.stdout.count("policy=prefer") == 2 or "running without a memory policy" in done.stderr
    assert jobs.host.free() == jobs.host.cpus


def test_the_schedulers_own_placement_is_followed(jobs, tmp_path):
    placement = write(tmp_path / "placement", f"other 0\n{HOST} {jobs.host.cpus[1]}\n")
    done = jobs.run(PROBE, LSB_AFFINITY_HOSTFILE=placement, LSB_MCPU_HOSTS=f"{HOST} 1 other 1")
    assert (masks(done.stdout), done.stderr) == ([jobs.host.cpus[1:]], "")


@pytest.mark.parametrize("affinity", [THREAD, WITH_MEMORY])
def test_the_claim_lasts_as_long_as_the_job(jobs, affinity):
    job = jobs.host.start(
        *jobs.argv(f"{STARTER} {PROBE} hold"), env={"PATH": PATH, "NODEWARD_AFFINITY": affinity}
    )
    (held,) = masks(job.stdout.readline())
    assert sorted(jobs.host.free() + held) == jobs.host.cpus
    jobs.host.close()
    assert jobs.host.free() == jobs.host.cpus


@pytest.mark.parametrize(
    "starter, has_job_file",
    [(STARTER, False), (f"echo site; {STARTER}", True), (f"echo site\n{STARTER}", True)],
)
def test_what_cannot_be_read_again_gets_its_cpus_and_a_warning(jobs, starter, has_job_file):
    done = jobs.run(
        f"{PROBE}; echo $LSB_BIND_MEM_POLICY", starter, has_job_file, NODEWARD_AFFINITY=WITH_MEMORY
    )
    assert len(masks(done.stdout)[0]) == 1 and "cannot recognise the job file" in done.stderr
    assert done.stdout.count("site") <= 1 and "prefer" not in done.stdout


@pytest.mark.parametrize("wrapper", ["exit 1", "kill -SEGV $$", "echo 'exit 9'; exit 125", "echo 'if ('"])
def test_a_broken_wrapper_loses_no_job(jobs, tmp_path, wrapper):
    write(tmp_path / "bin/nodeward-bind", f"#!/bin/sh\n{wrapper}\n", 0o755)
    done = jobs.run(
        f"{PROBE}; exit 3", status=3, NODEWARD_AFFINITY=THREAD, PATH=f"{tmp_path}/bin:/usr/bin:/bin"
    )
    assert masks(done.stdout) == [jobs.host.cpus] and done.stderr


def test_a_host_without_the_package_runs_the_job(jobs):
    done = jobs.run(PROBE, starter_line("/nonexistent/nodeward/starter.sh"), NODEWARD_AFFINITY=THREAD)
    assert (masks(done.stdout), done.stderr) == ([jobs.host.cpus], "")


@pytest.mark.parametrize("affinity", ["affinity[core(4000)]", "affinity[cor]"])
def test_what_cannot_be_bound_runs_unbound(jobs, affinity):
    done = jobs.run(PROBE, NODEWARD_AFFINITY=affinity)
    assert masks(done.stdout) == [jobs.host.cpus] and "running unbound" in done.stderr


def test_the_released_line_still_binds(jobs):
    done = jobs.run(PROBE, f". {CHECKOUT}/packaging/starter.sh;", NODEWARD_AFFINITY=WITH_MEMORY)
    assert len(masks(done.stdout)[0]) == 1 and "recognise" not in done.stderr


@pytest.mark.parametrize("source", ["NODEWARD_AFFINITY", "LSB_AFFINITY_HOSTFILE"])
def test_a_job_that_a_bound_job_submits_is_as_if_submitted_by_hand(jobs, tmp_path, source):
    value = (
        WITH_MEMORY if source == "NODEWARD_AFFINITY" else write(tmp_path / "placed", f"{HOST} {CPUS[0]}\n")
    )
    parent = jobs.variables(NODEWARD_PIN_THREADS="Y", **{source: value})
    assert parent["OMP_NUM_THREADS"] == "1" and "OMP_PLACES" in parent
    child, by_hand = jobs.variables(**parent), jobs.variables(NODEWARD_PIN_THREADS="Y")
    assert set(child) == set(by_hand) and masks(jobs.run(PROBE, **parent).stdout) == [jobs.host.cpus]
    assert jobs.variables(**parent | {"OMP_NUM_THREADS": 5})["OMP_NUM_THREADS"] == "5"


def test_a_job_on_several_hosts_exports_nothing_that_narrows_the_others(jobs):
    env = {"NODEWARD_AFFINITY": THREAD, "LSB_MCPU_HOSTS": f"{HOST} 1 other 2", "NODEWARD_PIN_THREADS": "Y"}
    done = jobs.run("env", **env)
    assert "OMP_" not in done.stdout and "is bound only on the first" in done.stderr


def test_the_manuals_mpi_recipe_binds_and_claims_on_every_host(host, tmp_path):
    """The other host is a namespace with its own name, ledger and mask, which a stand-in for ssh enters."""
    cpus = ",".join(map(str, host.cpus))
    enter = " ".join(unshare("--uts"))
    fresh = f"env -i PATH={PATH} NODEWARD_LEDGER={tmp_path}/far taskset -c {cpus}"
    remote = f'shift; exec {fresh} {enter} sh -c "hostname far; $*"'
    settings = {
        "OMPI_ALLOW_RUN_AS_ROOT": 1,
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
        "OMPI_MCA_plm_rsh_agent": write(tmp_path / "remote", f"#!/bin/sh\n{remote}\n", 0o755),
        "OMPI_MCA_oob_tcp_if_include": "lo",
        "OMPI_MCA_if_base_do_not_resolve": 1,
    }
    report = f"{PROBE}; echo $(hostname) $OMP_NUM_THREADS $({NODEWARD} topology | grep -c ' solver$')"
    write(tmp_path / "solver", f"#!/bin/sh\n{report}\n", 0o755)
    env = {"NODEWARD_AFFINITY": THREAD, "LSB_MCPU_HOSTS": f"{HOST} 1 far 1", "LSB_HOSTS": f"{HOST} far"}
    done = Jobs(host, tmp_path, "sh").run(mpi_recipe(), **env, **settings)
    assert [len(mask) for mask in masks(done.stdout)] == [1, 1]
    assert {f"{HOST} 1 1", "far 1 1"} <= set(done.stdout.splitlines())


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_on_our_dispatcher_the_starter_does_nothing(cluster):
    node = cluster.single({"lsb.queues": queue("q", JOB_STARTER=STARTER)})
    said = node.output(
        "-q", "q", "-R", WITH_MEMORY, f"cd / && {PROBE} 2>&1", env={"PATH": f"{LSF_BIN}:{PATH}"}
    )
    assert len(masks(said)[0]) == 1 and "recognise" not in said


def test_a_job_of_several_tasks_gets_no_thread_count_for_its_ranks_to_inherit(jobs):
    def threads(request, slots):
        env = {"NODEWARD_AFFINITY": request, "LSB_MCPU_HOSTS": f"{HOST} {slots}"}
        return jobs.variables(**env).get("OMP_NUM_THREADS")

    assert threads(THREAD, 2) is None and threads("affinity[thread(2)]", 1) == "2"
