"""`nodeward slurm-update` as the HealthCheckProgram of a real nine-node Slurm."""

import os
from contextlib import ExitStack

import pytest
from cluster import section
from harness import NODEWARD, lines_of, wait_until, write
from rollouts import Maintainer, entered
from roots import LiveRoot
from slurm import RESTART_SLURMD, Slurm

pytestmark = pytest.mark.peers


@pytest.fixture
def rig(tmp_path):
    conf = write(tmp_path / "nodeward.conf", "HEALTH_CLEAR_TIME=2\n")
    hook = f"""#!/bin/sh
export SLURM_CONF=/run/slurm/slurm.conf PATH={os.environ.get("NODEWARD_SLURM", "/usr")}/bin:/usr/bin:/bin
exec >>{tmp_path}/log 2>&1
exec {NODEWARD} slurm-update --weights --interval 1.5 --config {conf} --root {tmp_path}/$SLURMD_NODENAME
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
    assert shown.count("fault ") == 1 and "on n7, disk sda" in shown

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


POWER_SAVING = "SuspendProgram=/bin/true\nResumeProgram=/bin/true\nSuspendTimeout=600\n"


class ByHand:
    """Runs the health check of n1 when the test says so."""

    def __init__(self, rig, work, conf=""):
        self.rig, self.root = rig, LiveRoot(work / "root")
        self.conf = write(work / "nodeward.conf", "HEALTH_CLEAR_TIME=0.1\n" + conf)

    def update(self, *options, env=None):
        fixed = ["--node", "n1", "--interval", 0.3, "--config", self.conf, "--root", self.root.path]
        return self.rig.run(NODEWARD, "slurm-update", *fixed, *options, env=env).stdout

    def show(self, column):
        return self.rig.run("sinfo", "-Nhn", "n1", "-O", f"{column}:0").stdout.strip()

    def order(self, *changes):
        self.rig.run("scontrol", "update", "nodename=n1", *changes)


@pytest.fixture
def small(request):
    yield from entered(Slurm(2, *getattr(request, "param", ())))


@pytest.mark.parametrize("small", [[POWER_SAVING + "SuspendTime=3600"]], indirect=True)
def test_the_administrators_orders_stand(small, tmp_path):
    node = ByHand(small, tmp_path)
    small.run("sbatch", "-w", "n1", "-o", "/dev/null", "--wrap", "sleep 600")
    wait_until(lambda: small.run("squeue", "-ht", "R").stdout)
    node.root.set_state("offline")
    node.update("--no-load")
    small.run("scontrol", "reboot", "ASAP", "n1")
    node.root.set_state("running")
    assert "undrain" not in "".join(node.update("--no-load") for _ in range(3))
    assert {"drain", "reboot_requested"} <= set(node.show("StateComplete").split("+"))

    node.order("state=resume")
    wait_until(lambda: node.show("StateComplete") in ("mixed", "allocated"), 120)
    node.order("state=power_down")
    node.root.set_state("offline")
    node.update("--no-load")
    assert {"drain", "power_down"} <= set(node.show("StateComplete").split("+"))
    assert "on n1, disk sda" in small.run(NODEWARD, "doctor", "--cluster", status=1).stdout


def test_reasons_weights_and_programs(small, tmp_path):
    program = write(tmp_path / "check", f"#!/bin/sh\necho ran >>{tmp_path}/runs\n", 0o755)
    rows = [f"program {program} every=600", "file /s2 -", "file /s -"]
    node = ByHand(small, tmp_path, section("Health", "CHECK ITEM EXPECT", *rows))
    for there, missing in (("s", "s2"), ("s2", "s")):
        node.root.file(there, "")
        (node.root.path / missing).unlink(missing_ok=True)
        node.update("--no-load")
        assert node.show("Reason").startswith(f"nodeward health: file /{missing}: ")
    node.root.file("s", "")
    node.order("state=drain", "reason=nodeward health: sound since 2999-01-01T00:00:00Z")
    wait_until(lambda: "undrain" in node.update("--no-load"))
    assert lines_of(tmp_path / "runs") == ["ran"]

    with node.root as root:
        assert "weight" not in node.update() and node.show("Features") == "diskidle"
        root.busy_percent = 100
        wait_until(lambda: node.update("--weights") is not None and node.show("Weight") == "4")
        node.update()
        assert (node.show("Weight"), node.show("Features")) == ("1", "(null)")

    # Only `scontrol show node` downloads every node.
    spy = write(tmp_path / "bin/scontrol", f"#!/bin/sh\necho $1 >>{tmp_path}/asked\n", 0o755)
    node.update(env={"PATH": f"{spy.parent}:{small.env['PATH']}"})
    assert lines_of(tmp_path / "asked") == ["update"]


HELPERS = [
    "NodeFeaturesPlugins=node_features/helpers\nNodeName=DEFAULT Features=ib",
    {"helpers.conf": "Feature=a1 Helper=/bin/true\n"},
]


@pytest.mark.parametrize("small", [HELPERS], indirect=True)
def test_an_update_is_sent_once_under_a_features_plugin(small, tmp_path):
    node = ByHand(small, tmp_path)
    assert "diskidle" in node.update() and node.update() == ""
    assert "availablefeatures" in node.update("--no-load") and node.update("--no-load") == ""


@pytest.mark.parametrize("small", [[POWER_SAVING + "SuspendTime=9"]], indirect=True)
def test_power_saving_leaves_a_node_on_during_its_script(small, tmp_path):
    admin = Maintainer(small, tmp_path, small.nodes)
    small.run("srun", "-w", "n1", "true")
    # The other node shows that power saving is at work.
    body = """start=$(date +%s)
        other_is_off() { sinfo -Nhn n2 -O StateComplete:0 | grep -q power; }
        until [ $(($(date +%s) - start)) -gt 22 ] && other_is_off; do sleep 1; done
        sinfo -Nhn n1 -O StateComplete:0 >$W/state"""
    admin.start("n1", "--wait", body=body)
    assert "power" not in (tmp_path / "state").read_text() and admin.hosts() == {"n1": "done"}
    assert small.run("scontrol", "show", "reservation").stdout.startswith("No reservations")


def test_a_sick_node_is_not_left_down_after_its_reboot(small, tmp_path):
    node = ByHand(small, tmp_path)
    node.root.set_state("offline")
    node.update("--no-load")
    write(tmp_path / "on-reboot", RESTART_SLURMD)
    Maintainer(small, tmp_path, small.nodes).start("n1", "--reboot", "--wait")
    assert "down" not in node.show("StateComplete") and "drain" in node.show("StateComplete")
    node.root.set_state("running")
    wait_until(lambda: node.update("--no-load") is not None and node.show("StateComplete") == "idle")
