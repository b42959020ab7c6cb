"""`nodeward slurm-update` as the HealthCheckProgram of a real nine-node Slurm."""

from contextlib import ExitStack

import pytest
from harness import NODEWARD, wait_until, write
from rollouts import Maintainer, entered
from roots import LiveRoot
from slurm import Slurm

pytestmark = pytest.mark.peers


@pytest.fixture
def rig(tmp_path):
    conf = write(tmp_path / "nodeward.conf", "HEALTH_CLEAR_TIME=2\n")
    hook = f"""#!/bin/sh
export SLURM_CONF=/run/slurm/slurm.conf PATH=/usr/bin:/bin
exec >>{tmp_path}/log 2>&1
exec {NODEWARD} slurm-update --interval 1.5 --config {conf} --root {tmp_path}/$SLURMD_NODENAME
"""
    settings = f"HealthCheckProgram={write(tmp_path / 'hook', hook, 0o755)}\nHealthCheckInterval=3\n"
    slurm = Slurm(conf=settings + "NodeName=DEFAULT Features=ib Weight=10")
    with ExitStack() as stack:
        slurm.roots = {name: stack.enter_context(LiveRoot(tmp_path / name)) for name in slurm.nodes}
        yield from entered(slurm)


def field(rig, letter):
    return dict(line.split(" ", 1) for line in rig.run("sinfo", "-Nho", f"%N %{letter}").stdout.splitlines())


def where_jobs_go(rig, count, *options):
    return set(rig.run("srun", f"-N{count}", *options, "printenv", "SLURMD_NODENAME").stdout.split())


def test_jobs_go_to_the_idlest_disk_and_avoid_a_sick_node(rig, tmp_path):
    for name, root in rig.roots.items():
        root.busy_percent = {"n7": 0, "n8": 0, "n9": 38}.get(name, 98)
    weights = dict.fromkeys(rig.nodes, "13") | {"n7": "10", "n8": "10", "n9": "11"}
    wait_until(lambda: field(rig, "w") == weights, 90)
    assert where_jobs_go(rig, 2) == {"n7", "n8"} and where_jobs_go(rig, 3, "-C", "ib&diskidle") == {
        "n7",
        "n8",
        "n9",
    }

    rig.run("scontrol", "update", "nodename=n1", "state=drain", "reason=new fan")
    for name in ("n1", "n7"):
        rig.roots[name].set_state("offline")
    wait_until(lambda: field(rig, "E")["n7"].startswith("nodeward health: disk sda: expected"), 90)
    assert where_jobs_go(rig, 2) == {"n8", "n9"}
    shown = rig.run(NODEWARD, "doctor", "--cluster", status=1).stdout
    assert shown.count("fault ") == 1 and "n7: disk sda" in shown

    rig.run("scontrol", "reconfigure")
    for name in ("n1", "n7"):
        rig.roots[name].set_state("running")
    wait_until(lambda: field(rig, "T")["n7"] == "idle" and field(rig, "w") == weights, 90)
    assert field(rig, "E")["n1"] == "new fan" and where_jobs_go(rig, 2) == {"n7", "n8"}
    assert all("ib" in features.split(",") for features in field(rig, "b").values())
    # An idle node was told of once at the start, and at most once after the reconfiguration.
    assert (tmp_path / "log").read_text().count("nodename=n8") <= 2


def test_a_rollout_services_a_sick_node_and_leaves_its_return_to_the_check(rig, tmp_path):
    rig.roots["n3"].set_state("offline")
    wait_until(lambda: field(rig, "T")["n3"] == "drained", 90)
    admin = Maintainer(rig, tmp_path, rig.nodes)
    admin.start("n3", "--wait")
    assert admin.events() == ["script n3"] and field(rig, "E")["n3"].startswith("nodeward health: ")
    rig.roots["n3"].set_state("running")
    wait_until(lambda: field(rig, "T")["n3"] == "idle", 90)
