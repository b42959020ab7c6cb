"""The ELIM, the binding and rollouts on the test cluster that LSF_ENVDIR names: `./dev test --lsf`.

Run it as an administrator on one of the cluster's servers. It closes and reopens that host, with no reboot.
"""

import json
import os
import re
import socket

import pytest
from harness import NODEWARD, run, wait_until, write
from rollouts import Maintainer
from tasks import PROBE, masks

pytestmark = pytest.mark.lsf


class Live:
    def __init__(self):
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("NODEWARD_")}
        listed = [line.split()[0] for line in self.run("bhosts", "-w").stdout.splitlines()[1:]]
        here = [name for name in listed if name.split(".")[0] == socket.gethostname().split(".")[0]]
        if not here:
            pytest.skip("this machine is not one of the cluster's servers")
        self.host = here[0]

    def run(self, *argv, env=(), **options):
        return run(*argv, env=self.env | dict(env), **options)

    def submit(self, *arguments, **options):
        reply = self.run("bsub", "-m", self.host, "-o", "/dev/null", *arguments, **options).stdout
        return re.search(r"Job <(\d+)>", reply)[1]

    def state(self, job):
        return self.run("bjobs", "-a", "-w", job).stdout.splitlines()[1].split()[2]

    def status(self):
        return self.run("bhosts", "-w", self.host).stdout.splitlines()[1].split()[1]


@pytest.fixture
def lsf(request):
    if request.config.option.markexpr != "lsf":
        pytest.skip("it closes a host of a real cluster, so only ./dev test --lsf runs it")
    if not os.environ.get("LSF_ENVDIR"):
        pytest.skip("LSF_ENVDIR is not set, so there is no test cluster")
    live = Live()
    if live.status() == "closed_Adm":
        pytest.skip(f"{live.host} is closed, and these tests would reopen it")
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
