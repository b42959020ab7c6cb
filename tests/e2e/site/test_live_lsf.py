"""The ELIM, the binding and rollouts on the test cluster that LSF_ENVDIR names: `./dev test --lsf`.

Run it as an administrator on one of the cluster's servers. It closes and reopens hosts, with no reboot.
The tests on several hosts need `lsrun`, and a directory that all hosts share in NODEWARD_SHARED_DIR.
"""

import json
import os
import re
import shutil
import signal
import socket
import tempfile
from pathlib import Path

import pytest
from harness import NODEWARD, run, wait_until, write
from rollouts import Maintainer
from tasks import PROBE, masks, mpi_recipe

pytestmark = pytest.mark.lsf
SHOW_MASK = "sed -n s/^Cpus_allowed_list:./cpus=/p /proc/self/status"


class Live:
    def __init__(self):
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("NODEWARD_")}
        listed = [line.split()[0] for line in self.run("bhosts", "-w").stdout.splitlines()[1:]]
        here = [name for name in listed if name.split(".")[0] == socket.gethostname().split(".")[0]]
        if not here:
            pytest.skip("this machine is not one of the cluster's servers")
        self.host = here[0]
        self.hosts = [self.host, *(name for name in listed if name != self.host)]

    def run(self, *argv, env=(), **options):
        return run(*argv, env=self.env | dict(env), **options)

    def submit(self, *arguments, host=None, **options):
        reply = self.run("bsub", "-m", host or self.host, "-o", "/dev/null", *arguments, **options).stdout
        return re.search(r"Job <(\d+)>", reply)[1]

    def state(self, job):
        return self.run("bjobs", "-a", "-w", job).stdout.splitlines()[1].split()[2]

    def output(self, work, text, *options, host=None):
        """Runs a command line as a job to its end, and returns all that it and the starter printed."""
        report = Path(tempfile.mkstemp(dir=work)[1])
        self.run("bsub", "-K", "-m", host or self.host, "-o", report, *options, f"{text}; echo end", cwd=work)
        return (
            wait_until(lambda: re.search(r"follows:\s*(.*\n)?end\n", report.read_text(), re.DOTALL))[1] or ""
        )

    def has_file(self, host, path):
        """By the output, because volclava's lsrun always exits with 0."""
        return self.run("lsrun", "-m", host, "find", path, status=None, input="").stdout.startswith(str(path))

    def has_wrapper(self, host):
        return self.has_file(host, shutil.which("nodeward-bind") or "/usr/bin/nodeward-bind")

    def status(self, host=None):
        return self.run("bhosts", "-w", host or self.host).stdout.splitlines()[1].split()[1]


@pytest.fixture
def lsf(request):
    if request.config.option.markexpr != "lsf":
        pytest.skip("it closes a host of a real cluster, so only ./dev test --lsf runs it")
    if not os.environ.get("LSF_ENVDIR"):
        pytest.skip("LSF_ENVDIR is not set, so there is no test cluster")
    live = Live()
    if "closed_Adm" in map(live.status, live.hosts):
        pytest.skip("a host is closed, and these tests would reopen it")
    return live


@pytest.fixture
def admin(lsf, tmp_path):
    maintainer = Maintainer(lsf, tmp_path, [lsf.host], {"MAINTAIN_POLL": 1})
    yield maintainer
    maintainer.release("job", "script")
    maintainer.run("cancel", "--wait", status=None)
    lsf.run("badmin", "hopen", lsf.host)


@pytest.fixture
def starter_queue(lsf):
    for queue in lsf.run("bqueues", "-l").stdout.split("QUEUE: ")[1:]:
        if re.search("JOB_STARTER.*nodeward/starter.sh", queue):
            return queue.split()[0]
    pytest.skip("no queue has nodeward's starter.sh; see docs/setup.md")


@pytest.fixture
def shared(lsf):
    if len(lsf.hosts) < 2 or not os.environ.get("NODEWARD_SHARED_DIR"):
        pytest.skip("needs several hosts, and a directory that they share in NODEWARD_SHARED_DIR")
    with tempfile.TemporaryDirectory(dir=os.environ["NODEWARD_SHARED_DIR"]) as directory:
        yield Path(directory)


@pytest.fixture
def cluster_admin(lsf, shared):
    maintainer = Maintainer(lsf, shared, lsf.hosts, {"MAINTAIN_POLL": 1})
    yield maintainer
    maintainer.release("job")
    maintainer.run("cancel", "--wait", status=None)
    lsf.run("badmin", "hopen", *lsf.hosts)


@pytest.fixture
def plain_queue(lsf):
    for queue in lsf.run("bqueues", "-l").stdout.split("QUEUE: ")[1:]:
        if "JOB_STARTER" not in queue and "Open:Active" in queue:
            return queue.split()[0]
    pytest.skip("every queue has a starter")


def occupy(lsf, work):
    job = lsf.submit(f"until [ -e {work}/go.job ]; do sleep 0.2; done; echo end job >>{work}/events")
    wait_until(lambda: lsf.state(job) == "RUN", 120)
    return job


def test_the_elim_steers_jobs(lsf):
    if "diskut" not in lsf.run("lsinfo").stdout:
        pytest.skip("the cluster does not declare diskut; see docs/elim.md")
    wait_until(
        lambda: re.search(r"\d+\.\d$", lsf.run("lsload", "-I", "diskut", lsf.host).stdout.strip()), 180
    )
    never = lsf.submit("-R", "select[diskut>100]", "true")
    try:
        lsf.submit("-K", "-R", "select[diskut<=100] order[diskut]", "true")
        assert lsf.state(never) == "PEND"
    finally:
        lsf.run("bkill", never)


def test_snapshot_and_place(lsf):
    hosts = {host["name"]: host for host in json.loads(lsf.run(NODEWARD, "snapshot").stdout)["hosts"]}
    assert hosts[lsf.host]["load"]["mem"] > 0
    placed = lsf.run(NODEWARD, "place", "-n", 1, "-R", f"select[hname=={lsf.host}]", "--json").stdout
    assert [host["name"] for host in json.loads(placed)["hosts"]] == [lsf.host]


@pytest.mark.parametrize("form", ["command", "script"])
def test_all_of_a_job_is_bound(lsf, starter_queue, tmp_path, form):
    text = f"{PROBE} >{tmp_path}/out; {PROBE} | {{ cat; {PROBE}; }} >>{tmp_path}/out; exit 3"
    options = ["-K", "-q", starter_queue, "-R", "select[mem>0] affinity[thread(1)]"]
    if form == "command":
        lsf.submit(*options, text, status=3)
    else:
        lsf.submit(*options, input=f"#!/bin/sh\n{text}\n", status=3)
    first, second, third = masks((tmp_path / "out").read_text())
    assert len(first) == 1 and first == second == third


def test_a_rollout_waits_for_a_suspended_job(lsf, admin, tmp_path):
    job = occupy(lsf, tmp_path)
    lsf.run("bstop", job)
    wait_until(lambda: lsf.state(job) == "USUSP", 120)
    write(tmp_path / "stage/firmware", "v2\n")
    options = ["--stage", tmp_path / "stage", "--check", "test -s firmware"]
    admin.start(lsf.host, *options, body="grep v2 firmware && reboot\n" + "# padding\n" * 20000)
    wait_until(lambda: "(USUSP)" in admin.hosts("detail")[lsf.host])
    assert lsf.status() != "closed_Adm"
    lsf.run("bresume", job)
    admin.release("job")
    admin.finish()
    assert admin.events() == ["end job", f"script {lsf.host}", f"reboot {lsf.host}"]
    assert lsf.state(job) == "DONE" and lsf.status() != "closed_Adm"


def test_a_deadline_drains_and_a_failure_stays_closed(lsf, admin, tmp_path):
    occupy(lsf, tmp_path)
    admin.start(lsf.host, "--deadline", 0, body="pause script; echo no such card; exit 3")
    admin.wait_for(**{lsf.host: "draining"})
    admin.release("job")
    wait_until(lambda: len(admin.events()) == 2, 120)
    admin.kill_controller()
    admin.release("script")
    assert "no such card" in admin.run("resume", "--wait", status=1).stdout
    assert lsf.status() == "closed_Adm" and admin.events() == ["end job", f"script {lsf.host}"]
    admin.script()
    admin.run("retry", "--wait")
    assert lsf.status() != "closed_Adm"


def test_a_close_by_someone_else_stays(lsf, admin):
    lsf.run("badmin", "hclose", "-C", "bad fan", lsf.host)
    assert "closed by someone else: " in admin.start(lsf.host, "--wait", status=1).stdout
    assert lsf.status() == "closed_Adm" and admin.events() == []


def test_doctor_sees_a_stopped_elim(lsf):
    def findings():
        checks = json.loads(lsf.run(NODEWARD, "doctor", "--json", status=None).stdout)["checks"]
        return [
            check["finding"] for check in checks if check["subject"] == "elim" and check["level"] == "fault"
        ]

    assert findings() == []
    elim = int(lsf.run("pgrep", "--oldest", "--exact", r"elim(\.disk)?").stdout)
    os.kill(elim, signal.SIGSTOP)
    try:
        wait_until(lambda: "is stopped" in str(findings()))
    finally:
        os.kill(elim, signal.SIGCONT)


def test_jobs_run_on_every_host_and_are_bound_where_the_package_is(lsf, starter_queue, shared):
    command = f"cd / && A=1 printenv A && pwd && {SHOW_MASK}"
    for host in lsf.hosts:
        plain = lsf.output(shared, command, "-q", starter_queue, host=host)
        assert plain.startswith("1\n/\n")
        bound = lsf.output(shared, command, "-q", starter_queue, "-R", "affinity[thread]", host=host)
        assert bound.startswith("1\n/\n")
        assert len(masks(bound)[0]) == (1 if lsf.has_wrapper(host) else len(masks(plain)[0]))


def test_a_job_on_two_hosts(lsf, starter_queue, shared):
    pair = [host for host in lsf.hosts if lsf.has_wrapper(host)][:2]
    if len(pair) < 2 or not shutil.which("mpirun"):
        pytest.skip("needs Open MPI, and two hosts with nodeward-bind")
    # lsrun takes a command's options for its own, so it gets a script.
    remote = f'#!/bin/sh\nhost=$1; shift; echo "$*" >{shared}/orted; exec lsrun -m $host sh {shared}/orted\n'
    write(shared / "solver", f"#!/bin/sh\n{SHOW_MASK}; echo $(hostname) ${{OMP_NUM_THREADS-none}}\n", 0o755)
    lsf.env |= {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1}
    lsf.env["OMPI_MCA_plm_rsh_agent"] = write(shared / "remote", remote, 0o755)
    options = ["-q", starter_queue, "-n", 2, "-R", "span[ptile=1] affinity[thread]"]

    unwrapped = write(shared / "unwrapped", mpi_recipe().replace("nodeward-bind --on-full unbound", ""))
    printed = lsf.output(shared, f"sh {unwrapped}", *options, host=" ".join(pair))
    assert printed.count(" none\n") == 2 and max(map(len, masks(printed))) > 1
    assert "is bound only on the first" in printed

    show_claim = "nodeward topology | grep ' solver in job '\n"
    write(shared / "solver", (shared / "solver").read_text() + show_claim, 0o755)
    printed = lsf.output(
        shared, f"sh {write(shared / 'recipe', mpi_recipe())}", *options, host=" ".join(pair)
    )
    assert [len(mask) for mask in masks(printed)] == [1, 1] and printed.count(" solver in job ") == 2
    assert all(f"{host} 1\n" in printed for host in pair)


@pytest.mark.parametrize("has_starter", [True, False])
def test_a_job_that_a_bound_job_submits(lsf, starter_queue, plain_queue, shared, has_starter):
    child = write(shared / "child", f"{{ env; {SHOW_MASK}; }} >{shared}/new; mv {shared}/new {shared}/seen\n")
    submit = f"bsub -q {starter_queue if has_starter else plain_queue} -m {lsf.host} -o /dev/null sh {child}"
    lsf.output(shared, submit, "-q", starter_queue, "-R", "affinity[thread:membind=localprefer]")
    wait_until((shared / "seen").exists, 120)
    seen = (shared / "seen").read_text()
    assert (
        not re.findall("^(?:OMP_|LSB_BIND_|LSB_RCP|NODEWARD_).*", seen, re.MULTILINE)
        and len(masks(seen)[0]) > 1
    )


def test_the_submitter_hears_of_a_queue_without_the_starter(lsf, starter_queue, plain_queue):
    said = lsf.run("bsub", "-q", plain_queue, "-o", "/dev/null", "-R", "affinity[core]", "true").stderr
    assert "will run unbound" in said and starter_queue in said


def test_a_rollout_on_every_host(lsf, cluster_admin, shared):
    last = lsf.hosts[-1]
    job = lsf.submit("-J", "sweep[3]", f"until [ -e {shared}/go.job ]; do sleep 0.2; done", host=last)
    wait_until(lambda: lsf.state(job) == "RUN", 120)
    write(shared / "stage/firmware", "v2\n")
    cluster_admin.start(
        "all",
        "--stage",
        shared / "stage",
        "--check",
        "true",
        "--max-parallel",
        2,
        body="grep v2 firmware && reboot",
    )
    cluster_admin.wait_for(300, **dict.fromkeys(lsf.hosts[:-1], "done"))
    assert cluster_admin.hosts("detail")[last].startswith(f"job {job}[3] of ")
    cluster_admin.release("job")
    cluster_admin.wait_for(300, **{last: "done"})
    assert sorted(cluster_admin.events()) == sorted(
        f"{step} {host}" for step in ("script", "reboot") for host in lsf.hosts
    )
    assert "closed_Adm" not in map(lsf.status, lsf.hosts)


def test_what_another_host_does_not_share(lsf, cluster_admin, tmp_path):
    other, stage = lsf.hosts[-1], write(tmp_path / "stage/firmware", "v2\n").parent
    if lsf.has_file(other, stage):
        pytest.skip(f"{other} shares {tmp_path}")
    said = cluster_admin.start(other, "--stage", stage, "--dry-run", status=2).stderr
    assert f"{other} cannot read --stage" in said and "No such file" in said

    cluster_admin.env |= {
        "MAINTAIN_DIR": tmp_path / "maintenance",
        "MAINTAIN_HOST_DIR": cluster_admin.work / "hosts",
    }
    cluster_admin.start(other, "--wait", body="echo no such card; exit 200", status=1)
    shown = cluster_admin.run("status").stdout
    assert (
        shown.startswith(f"{other} has failed: the script failed with status 200")
        and "  no such card" in shown
    )
