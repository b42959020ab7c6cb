"""nodeward-bind launching real tasks on this machine."""

import json
import os
import signal
import socket
import sys

import pytest
from harness import BIND, NODEWARD, run, wait_until, write
from tasks import PROBE, THREAD, masks

HOST = socket.gethostname()
LAUNCHERS = {
    "--bind-to none": ("OMPI_COMM_WORLD_LOCAL_RANK", {"OMPI_COMM_WORLD_LOCAL_SIZE": 2, "PMIX_NAMESPACE": 7}),
    "-bind-to none": ("MPI_LOCALRANKID", {"MPI_LOCALNRANKS": 2}),
    "MV2_ENABLE_AFFINITY=0": ("MV2_COMM_WORLD_LOCAL_RANK", {"MV2_COMM_WORLD_LOCAL_SIZE": 2}),
    "--cpu-bind=none": ("SLURM_LOCALID", {"SLURM_STEP_TASKS_PER_NODE": "9(x2),2", "SLURM_NODEID": 2}),
    "--cpu-bind none": ("PALS_LOCAL_RANKID", {"PALS_LOCAL_SIZE": 2, "PALS_APID": "a1"}),
    "cpu-affinity=on": (
        "FLUX_TASK_LOCAL_ID",
        {"FLUX_JOB_SIZE": 6, "FLUX_JOB_NNODES": 3, "FLUX_JOB_ID": "f2"},
    ),
    "torchrun": ("LOCAL_RANK", {"LOCAL_WORLD_SIZE": 2}),
}


def as_rank(rank, remedy="--bind-to none"):
    variable, others = LAUNCHERS[remedy]
    return {variable: rank, **others}


def variables(host, *arguments, **options):
    return dict(
        line.split("=", 1) for line in host.run(BIND, *arguments, "env", **options).stdout.splitlines()
    )


def needs_memory_policy(host):
    if host.run(BIND, "-R", "affinity[thread:membind=localonly]", "true", status=None).returncode != 0:
        pytest.skip("this kernel or container refuses memory policies")


@pytest.mark.parametrize(
    "membind, policy", [("localonly", "bind"), ("localprefer", "prefer"), ("interleave", "interleave")]
)
def test_the_kernel_reports_the_mask_and_policy(host, membind, policy):
    needs_memory_policy(host)
    request = f"affinity[thread:membind={membind}:distribute=pack]"
    exported = variables(host, "-R", request)
    cpu, node = exported["LSB_BIND_CPU_LIST"], exported["LSB_BIND_MEM_LIST"]
    assert host.run(BIND, "-R", request, PROBE).stdout.startswith(
        f"cpus={cpu} policy={policy}:{node} N{node}="
    )
    assert exported["LSB_BIND_MEM_POLICY"] == membind


def test_openmp_variables_unless_set_and_no_stale_memory_ones(host):
    exported = variables(
        host, "-R", "affinity[thread(2)]", env={"OMP_NUM_THREADS": 9, "LSB_BIND_MEM_LIST": 5}
    )
    assert exported["OMP_NUM_THREADS"] == "9" and "LSB_BIND_MEM_LIST" not in exported
    assert "OMP_PLACES" not in exported


@pytest.mark.parametrize("option, env", [(["--pin-threads"], {}), ([], {"NODEWARD_PIN_THREADS": "Y"})])
def test_threads_are_pinned_on_request(host, option, env):
    places = variables(host, *option, "-R", "affinity[thread(2)]", env=env)["OMP_PLACES"]
    assert sorted(places.split(",")) == sorted(f"{{{cpu}}}" for cpu in host.cpus)


def test_workers_forked_after_openmp_is_loaded_keep_all_cpus(host):
    pool = f"import ctypes, subprocess; ctypes.CDLL('libgomp.so.1'); subprocess.run('{PROBE}')"
    assert masks(host.run(BIND, "-R", "affinity[thread(2)]", sys.executable, "-c", pool).stdout) == [
        host.cpus
    ]


def test_exit_statuses_and_arguments(host, tmp_path):
    assert host.run(BIND, "-R", THREAD, "printf", "%s|", "-n", "a b", "$HOME", "").stdout == "-n|a b|$HOME||"
    host.run(BIND, "-R", THREAD, "--", "sh", "-c", "exit 7", status=7)
    host.run(BIND, "-R", THREAD, write(tmp_path / "text", ""), status=126)
    assert "cannot run `no-such`" in host.run(BIND, "-R", THREAD, "no-such", status=127).stderr
    assert "^" in host.run(BIND, "-R", "affinity[cor]", "true", status=125).stderr


@pytest.mark.parametrize(
    "string", ["", "select[type == local] order[r15s:pg] ", "2*{affinity_ok} + 1*{select[b]}"]
)
def test_with_no_affinity_the_command_just_runs(host, string):
    env = {"LSB_EFFECTIVE_RSRCREQ": string, "LSB_AFFINITY_HOSTFILE": "/dev/null"}
    done = host.run(BIND, PROBE, env=env | as_rank("junk"))
    assert (masks(done.stdout), done.stderr) == ([host.cpus], "") and not host.ledger.exists()


def test_where_the_string_and_the_count_come_from(host):
    def width(*arguments, **env):
        return len(host.masks(*arguments, env=env)[0])

    two = "span[gtile=!] rusage[mem=(5 1)] affinity[thread(2)*1] "
    assert width(LSB_EFFECTIVE_RSRCREQ=two) == 2
    assert width(LSB_EFFECTIVE_RSRCREQ=two, NODEWARD_AFFINITY=THREAD) == 1
    assert width("-R", two, NODEWARD_AFFINITY=THREAD) == 2
    assert width("-R", THREAD, LSB_MCPU_HOSTS=f"other 8 {HOST} 2 ") == 2
    assert width("-R", THREAD, "-n", 1, LSB_MCPU_HOSTS=f"{HOST} 2") == 1
    assert width("-R", THREAD, LSB_MCPU_HOSTS="other 8") == 1


def test_it_stays_inside_the_mask_whatever_hwloc_is_told(host):
    stale = {"HWLOC_SYNTHETIC": "core:1 pu:1", "HWLOC_XMLFILE": "/nonexistent"}
    assert host.masks("-R", "affinity[core:cpubind=socket]", cpus=host.cpus[1:], env=stale) == [host.cpus[1:]]
    assert variables(host, "-R", THREAD, env=stale)["HWLOC_SYNTHETIC"] == "core:1 pu:1"


@pytest.fixture
def placed(host, tmp_path):
    """A compound job that the scheduler has placed, rank 0 on the second CPU."""
    node = variables(host, "-R", "affinity[thread:membind=localprefer]").get("LSB_BIND_MEM_LIST", 0)
    lines = f"other 0\n{HOST} {host.cpus[1]} {node} 2\n{HOST} {host.cpus[0]}\n"
    return {
        "LSB_AFFINITY_HOSTFILE": write(tmp_path / "hosts", lines),
        "LSB_EFFECTIVE_RSRCREQ": "1*{affinity[core]} + 2*{affinity[core]}",
    }


def test_each_rank_gets_its_line_of_the_schedulers_file(host, placed):
    needs_memory_policy(host)
    assert host.run(BIND, PROBE, env=placed | as_rank(0)).stdout.startswith(
        f"cpus={host.cpus[1]} policy=prefer:"
    )
    assert host.run(BIND, PROBE, env=placed | as_rank(1)).stdout.startswith(
        f"cpus={host.cpus[0]} policy=default"
    )
    assert host.masks(env=placed) == [host.cpus]
    assert host.masks(env=placed | as_rank(0), cpus=host.cpus[1:]) == [host.cpus[1:]]
    assert (
        "--bind-to none"
        in host.run(BIND, "true", env=placed | as_rank(0), cpus=host.cpus[:1], status=125).stderr
    )
    assert "places only 2 tasks" in host.run(BIND, "--rank", 2, "true", env=placed, status=125).stderr


@pytest.mark.parametrize("line", [f"{HOST} 8000", "other 0", None])
def test_a_stale_file_is_ignored_with_a_warning(host, tmp_path, line):
    path = write(tmp_path / "hosts", line) if line else tmp_path / "gone"
    done = host.run(BIND, "-R", THREAD, PROBE, env={"LSB_AFFINITY_HOSTFILE": path} | as_rank(1))
    assert "ignoring LSB_AFFINITY_HOSTFILE" in done.stderr and len(masks(done.stdout)[0]) == 1


@pytest.mark.parametrize("remedy", LAUNCHERS)
def test_ranks_share_one_plan_whichever_starts_first(host, remedy):
    second = host.hold("-R", THREAD, env=as_rank(1, remedy))
    assert host.free() == [], "the late rank's core is kept for it"
    first = host.hold("-R", THREAD, env=as_rank(0, remedy))
    assert sorted(first.cpus + second.cpus) == host.cpus
    first.kill()
    first.wait()
    assert host.free() == first.cpus
    assert host.masks("-R", THREAD, env=as_rank(0, remedy)) == [first.cpus], "a restarted rank gets its part"


def test_a_late_rank_gets_its_part_after_the_others_have_ended(host):
    (second,) = host.masks("-R", THREAD, "-n", 2, "--rank", 1)
    assert host.free() == host.cpus
    (first,) = host.masks("-R", THREAD, "-n", 2, "--rank", 0, "--job-distribute", "pack")
    assert sorted(first + second) == host.cpus
    assert (
        "rank 2 is not among 2 tasks"
        in host.run(BIND, "-R", THREAD, "-n", 2, "--rank", 2, "true", status=125).stderr
    )


@pytest.mark.parametrize("remedy", LAUNCHERS)
def test_ranks_already_bound_apart_are_told_the_remedy(host, remedy):
    done = host.run(BIND, "-R", THREAD, "true", env=as_rank(0, remedy), cpus=host.cpus[:1], status=125)
    assert "bound the ranks apart" in done.stderr and remedy in done.stderr


def test_real_mpirun(host):
    mpirun = [
        "mpirun",
        "--allow-run-as-root",
        "--oversubscribe",
        "--use-hwthread-cpus",
        "-n",
        2,
        "--mca",
        "plm",
        "isolated",
    ]
    done = host.run(*mpirun, "--bind-to", "none", BIND, "-R", THREAD, PROBE)
    assert sorted(masks(done.stdout)) == [[cpu] for cpu in host.cpus]
    done = host.run(*mpirun, "--bind-to", "hwthread", BIND, "-R", THREAD, PROBE, status=125)
    assert "give mpirun --bind-to none" in done.stderr


@pytest.mark.parametrize("scrub", ["", "env -u NODEWARD_CLAIM"])
def test_a_wrapper_inside_a_bound_job_divides_its_claim(host, scrub):
    inner = f"{scrub} {BIND} -R {THREAD} {PROBE}"
    job = host.start(
        BIND, "-R", "affinity[thread(2)]", "sh", "-c", f"set -f; {inner} hold & {inner} hold & wait"
    )
    assert sorted(masks(job.stdout.readline() + job.stdout.readline())) == [[cpu] for cpu in host.cpus]
    assert host.free() == []
    assert "C in A" in host.run(NODEWARD, "topology").stdout
    assert host.run(NODEWARD, "audit").stdout == "0 findings (launches: 3, processes: 3)\n"


def test_inside_a_placed_job_a_string_divides_the_claim_and_its_own_ranks_get_their_lines(host, placed):
    assert sorted(host.masks(BIND, "-R", THREAD, "-n", 2, "--spawn", env=placed)) == [
        [cpu] for cpu in host.cpus
    ]
    assert len(host.masks(BIND, "-R", THREAD, env=placed)[0]) == 1
    rank_0 = [f"{name}={value}" for name, value in as_rank(0).items()]
    assert host.masks("env", *rank_0, BIND, "-R", THREAD, env=placed) == [host.cpus[1:]]


def test_unbound_loses_no_job_to_what_it_inherited(host, tmp_path):
    for inherited in (
        {"LSB_EFFECTIVE_RSRCREQ": "1*{affinity[core]} + 1*{affinity[core]}"},
        {"LSB_AFFINITY_HOSTFILE": write(tmp_path / "hosts", f"{HOST} 0 0 0")},
    ):
        host.run(BIND, "true", env=inherited, status=125)
        stale = inherited | {"LSB_BIND_CPU_LIST": 40}
        assert "LSB_BIND_CPU_LIST" not in variables(host, "--on-full", "unbound", env=stale)
    host.run(BIND, "--on-full", "unbound", "-R", "affinity[cor]", "true", status=125)


def test_a_launcher_with_one_task(host):
    one = {"SLURM_LOCALID": 0, "SLURM_STEP_TASKS_PER_NODE": 1}
    assert host.masks("-R", THREAD, "-n", 2, env=one) == [host.cpus]
    done = host.run(BIND, "-R", "affinity[thread(2)]", "true", env=one, cpus=host.cpus[:1], status=125)
    assert "if Slurm set that mask, give srun --cpu-bind=none" in done.stderr


def test_a_wide_mask_does_not_let_an_inner_wrapper_take_more(host):
    outer = [BIND, "-R", "affinity[thread:cpubind=numa]"]
    assert "1 of" in host.run(*outer, BIND, "-R", "affinity[thread(2)]", "true", status=125).stderr


def test_a_rank_wrapped_twice_is_served_once(host):
    env = as_rank(1) | {"NODEWARD_AFFINITY": THREAD}
    assert host.masks(BIND, env=env) == host.masks(env=env)


def test_spawn_gives_each_task_its_part_and_returns_the_first_failure(host, tmp_path):
    assert sorted(host.masks("-R", THREAD, "-n", 2, "--spawn")) == [[cpu] for cpu in host.cpus]
    script = """if [ $NODEWARD_RANK = 1 ]; then echo $$ >p; mv p pid; exit 5; fi
        until [ -e pid ] && ! kill -0 $(cat pid); do sleep .01; done; exit 6"""
    host.run(BIND, "-R", THREAD, "-n", 2, "--spawn", "sh", "-c", script, cwd=tmp_path, status=5)
    host.run(BIND, "-n", 3, "--spawn", "sh", "-c", "kill -9 $$", status=137)


def test_spawn_forwards_signals(host):
    script = "trap 'echo usr1' USR1; echo ready; while :; do sleep .01; done"
    job = host.start(BIND, "-R", THREAD, "-n", 2, "--spawn", "sh", "-c", script)
    assert [job.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
    job.send_signal(signal.SIGUSR1)
    assert [job.stdout.readline() for _ in range(2)] == ["usr1\n"] * 2
    job.terminate()
    assert job.wait(30) == 128 + signal.SIGTERM


def test_spawned_tasks_keep_their_cores_if_the_wrapper_is_killed(host):
    job = host.start(BIND, "-R", THREAD, "--spawn", PROBE, "hold")
    (held,) = masks(job.stdout.readline())
    job.kill()
    os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)
    assert sorted(host.free() + held) == host.cpus
    os.killpg(job.pid, signal.SIGKILL)
    wait_until(lambda: host.free() == host.cpus)


def test_where_the_kernel_refuses_policies(host):
    forbidden = [PROBE, "forbid", BIND, "-n", 2, "--spawn", "-R"]
    done = host.run(*forbidden, "affinity[thread:membind=localprefer]", PROBE)
    assert len(masks(done.stdout)) == 2 and done.stderr.count("running without a memory policy") == 1
    done = host.run(*forbidden, "affinity[thread:membind=localonly]", PROBE, status=125)
    assert done.stdout == "" and "Operation not permitted" in done.stderr
    done = host.run(*forbidden, "affinity[thread:membind=localonly]", "--on-full", "unbound", PROBE)
    assert len(masks(done.stdout)) == 2 and "running without a memory policy" in done.stderr


def test_audit_finds_overlaps_and_stray_threads(host, tmp_path):
    task = host.hold("-R", THREAD)
    row = host.run(NODEWARD, "topology").stdout.splitlines()[-1].split()
    assert row[2:] == [str(task.pid), "1", str(task.cpus[0]), "-", "probe"]
    os.sched_setaffinity(task.pid, host.cpus)
    assert (
        f"cpus: probe (pid {task.pid}): 1 thread may run on" in host.run(NODEWARD, "audit", status=1).stdout
    )
    os.sched_setaffinity(task.pid, task.cpus)
    rival = host.hold(env={"LSB_AFFINITY_HOSTFILE": write(tmp_path / "hosts", f"{HOST} {task.cpus[0]}")})
    (finding,) = json.loads(host.run(NODEWARD, "audit", "--json", status=1).stdout)["findings"]
    assert (finding["kind"], sorted(finding["pids"])) == ("overlap", sorted([task.pid, rival.pid]))


def test_the_command_line():
    assert (
        run(NODEWARD, "check", "-R", "mem>4", "-R", "affinity[core]").stdout
        == "select[mem > 4] affinity[core(1)*1]\n"
    )
    assert "did you mean `check`?" in run(NODEWARD, "chekc", status=2).stderr
    assert "nothing to check" in run(NODEWARD, "check", status=2).stderr
    assert "unexpected argument" in run(NODEWARD, "audit", "now", status=2).stderr
