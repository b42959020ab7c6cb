"""Rollouts, placement and binding on a real nine-node Slurm."""

import json

import pytest
from harness import BIND, NODEWARD, wait_until, write
from rollouts import Maintainer, entered
from slurm import RESTART_SLURMD, Slurm
from tasks import CPUS, PROBE, masks

pytestmark = pytest.mark.peers


@pytest.fixture(scope="module")
def cluster():
    yield from entered(Slurm(conf="NodeName=DEFAULT Features=ib"))


@pytest.fixture
def rig(cluster):
    yield cluster
    cluster.run("scancel", "--user=root")
    cluster.run("scontrol", "update", "nodename=n[1-9]", "state=resume", status=None)
    wait_until(lambda: set(states(cluster).values()) == {"idle"}, 60)


@pytest.fixture
def admin(rig, tmp_path):
    maintainer = Maintainer(rig, tmp_path, rig.nodes)
    yield maintainer
    maintainer.run("cancel", "--wait", status=None)


def states(rig, field="%T"):
    return dict(line.split(" ", 1) for line in rig.run("sinfo", "-Nho", f"%N {field}").stdout.splitlines())


def occupy(admin, node, name="job"):
    """Starts a user's job that ends, and says so, when its name is released."""
    work = admin.work
    job = f"cd {work}; touch in.{name}; until [ -e go.{name} ]; do sleep 0.1; done; echo end {name} >>events"
    number = admin.sandbox.run("sbatch", "--parsable", "-w", node, "-o", "/dev/null", "--wrap", job).stdout
    wait_until((work / f"in.{name}").exists)
    return number.strip()


def test_rollout_in_the_gaps_between_jobs(rig, admin, tmp_path):
    job, suspended = occupy(admin, "n1"), occupy(admin, "n2", "suspended")
    rig.run("scontrol", "suspend", suspended)
    rig.run("scontrol", "update", "nodename=n3", "state=drain", "reason=bad fan")
    write(tmp_path / "stage/lib/firmware", "v2\n")
    # Slurm is told of each reboot too, and takes it for an unexpected one.
    write(tmp_path / "on-reboot", RESTART_SLURMD)
    body = """set -e; grep -q v2 lib/firmware
        [ -z "$(squeue -h -w $NODEWARD_HOST -t R,S)" ]
        sinfo -t drain,down -Nho '%N %E' | grep -c nodeward- >>$W/out"""
    options = [
        "--stage",
        tmp_path / "stage",
        "--reboot",
        "--check",
        "test -s lib/firmware",
        "--max-parallel",
        3,
    ]
    admin.start("n[1-9]", *options, body=body)

    admin.wait_for(120, n3="skipped", **{f"n{number}": "done" for number in range(4, 10)})
    assert admin.hosts("detail")["n1"] == f"job {job} of root (RUNNING)"
    assert admin.hosts("detail")["n2"] == f"job {suspended} of root (SUSPENDED)"
    assert "drain" not in states(rig)["n1"] + states(rig)["n2"]
    rig.run("scontrol", "resume", suspended)
    admin.release("job", "suspended")
    assert "closed by someone else: bad fan" in admin.finish(status=1)

    events, out = admin.events(), [int(count) for count in (tmp_path / "out").read_text().split()]
    assert events.index("end job") < events.index("script n1")
    assert events.index("end suspended") < events.index("script n2")
    serviced = [node for node in rig.nodes if node != "n3"]
    assert sorted(e for e in events if e[0] != "e") == [
        f"{e} {n}" for e in ("reboot", "script") for n in serviced
    ]
    assert out[0] == 1 and max(out) <= 3
    wait_until(lambda: states(rig) == dict.fromkeys(serviced, "idle") | {"n3": "drained"})
    assert states(rig, "%E")["n3"] == "bad fan" and rig.run("squeue", "-h").stdout == ""


def test_a_failure_and_another_close_both_stay(rig, admin):
    drain = "scontrol update nodename=n2 state=drain reason=mine"
    body = f"case $NODEWARD_HOST in n1) echo no such card; exit 3;; n2) {drain};; esac"
    shown = admin.start("n[1-2]", "--wait", body=body, status=1).stdout
    assert "is paused (n1 failed)" in shown and "  no such card" in shown
    assert states(rig, "%E")["n1"].endswith("failed: the script failed with status 3")
    admin.run("resume", "--wait", status=1)
    assert admin.hosts() == {"n1": "failed", "n2": "done"}
    assert states(rig)["n1"] == states(rig)["n2"] == "drained"


def test_a_rebooted_node_stays_drained_until_slurmd_has_reported(rig, admin, tmp_path):
    write(tmp_path / "remote", """#!/bin/sh\nsed 's|^cat /proc/uptime$|echo 5.00 0|' | sh\n""", 0o755)
    admin.start("n3", "--reboot")
    wait_until(lambda: admin.hosts("detail") == {"n3": "slurmd has not reported since the reboot"})
    assert states(rig)["n3"] == "drained"
    rig.run("sh", "-c", RESTART_SLURMD, env={"NODEWARD_HOST": "n3"})
    admin.finish()
    rig.run("srun", "-w", "n3", "true")


def test_a_remote_command_that_cannot_work_is_found_at_the_start(admin):
    refused = admin.start("n1", env={"MAINTAIN_REMOTE_COMMAND": "true %h"}, status=2)
    assert "cannot run a shell by true n1 /bin/sh" in refused.stderr


def test_snapshot_and_place(rig, admin, tmp_path):
    occupy(admin, "n9")
    rig.run("scontrol", "update", "nodename=n1", "state=drain", "reason=x")
    snapshot = json.loads(rig.run(NODEWARD, "snapshot").stdout)
    hosts = {host["name"]: host for host in snapshot["hosts"]}
    assert (hosts["n9"]["free"], hosts["n2"]["free"], hosts["n1"]["status"]) == (1, 2, "closed_Adm")
    units = {unit["name"]: unit["members"] for unit in snapshot["compute_units"]}
    assert units["cu2"] == ["n3", "n4", "n5"] and units["top"] == ["cu1", "cu2", "cu3"]

    # Given only a task count, Slurm itself would start at n2 and cross a switch.
    file = tmp_path / "hosts"
    rig.run(NODEWARD, "place", "-n", 6, "-R", "select[ib] cu[pref=compact]", "--hostfile", file)
    srun = ["srun", "-n", 6, "--distribution=arbitrary", "printenv", "SLURMD_NODENAME"]
    assert sorted(rig.run(*srun, env={"SLURM_HOSTFILE": file}).stdout.split()) == sorted(
        ["n3", "n4", "n5"] * 2
    )


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_binding_under_srun(rig, tmp_path):
    srun = ["srun", "-N1", "-n2", "--cpu-bind=none", BIND, "-R", "affinity[thread]", PROBE]
    first, second = masks(rig.run(*srun, env={"NODEWARD_LEDGER": tmp_path / "ledger"}).stdout)
    assert len(first) == len(second) == 1 and first != second
