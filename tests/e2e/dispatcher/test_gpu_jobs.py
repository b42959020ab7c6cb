"""bsub -gpu, on daemons that take their machine to have GPUs."""

import pytest
from cluster import slots, until
from devices import gpu_address, gpu_machine, plant
from harness import wait_until
from tasks import CPUS

pytestmark = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
SHOW = "echo ${CUDA_VISIBLE_DEVICES-all}"


def with_gpus(cluster, name, **options):
    """Each of two CPUs is a socket with two GPUs."""
    plant(cluster.work / f"{name}.state/ledger", gpu_machine([[cpu] for cpu in CPUS[:2]], **options))


@pytest.fixture
def node(cluster):
    with_gpus(cluster, "host1")
    return cluster.single({"lsb.hosts": slots(default=8)})


def test_a_job_has_its_own_gpus_until_it_ends(node):
    first = node.submit("-gpu", "-", until("go"))
    second = node.submit("-n", 2, "-gpu", "num=1/task:mode=shared:j_exclusive=yes", until("end"))
    node.wait(second, "RUN")
    node.restart()
    assert [node.field(job, "gpu_alloc") for job in (first, second)] == ["host1:0", "host1:2,3"]
    assert node.output("-R", "select[ngpus>0] rusage[ngpus_physical=1.00]", SHOW) == "1\n"
    assert node.output(SHOW) == "all\n"
    assert gpu_address(3) in node.run("bjobs", "-l", second).stdout
    assert [row.split()[3] for row in node.run("bhosts", "-gpu").stdout.splitlines()] == [
        "JOBID",
        "1",
        "-",
        "2",
        "2",
    ]
    assert gpu_address(1) in node.run("bhosts", "-l").stdout

    third = node.submit("-gpu", "num=2", "-o", "third", "-N", f"{SHOW} $CUDA_DEVICE_ORDER")
    assert "(ngpus_physical) not satisfied" in node.run("bjobs", "-p", third).stdout
    assert "needs GPUs" in node.run("brun", "-m", "host1", third, status=255).stderr
    (node.work / "go").touch()
    node.wait(third)
    assert (node.work / "third").read_text() == "0,1 PCI_BUS_ID\n"


def test_with_affinity_the_cores_are_on_the_gpus_socket(node):
    node.wait(node.submit("-R", "affinity[core]", until("go")), "RUN")
    assert node.output("-gpu", "-", "-R", "affinity[core]", f"{SHOW} $LSB_BIND_CPU_LIST") == f"2 {CPUS[1]}\n"
    node.wait(node.submit("-gpu", "num=4", "true"))
    holders = [node.submit("-gpu", "num=2", until(name)) for name in ("free", "go")]
    node.wait(holders[1], "RUN")
    (node.work / "free").touch()
    node.wait(holders[0])
    waiting = node.submit("-gpu", "-", "-R", "affinity[core]", "true")
    assert "with -gpu aff=no" in node.run("bjobs", "-p", waiting).stdout
    assert (
        node.output("-gpu", "aff=no", "-R", "affinity[core]", f"{SHOW} $LSB_BIND_CPU_LIST")
        == f"0 {CPUS[1]}\n"
    )


def test_a_child_job_does_not_inherit_gpus(node):
    node.submit("-K", "-gpu", "-", f"bsub -K -N -o child '{SHOW}'")
    assert (node.work / "child").read_text() == "all\n"


def test_each_host_has_its_own_numbers_and_variable(cluster):
    with_gpus(cluster, "h1")
    with_gpus(cluster, "h2", vendor="1002")
    first, _ = cluster.several(["h1", "h2"], {"lsb.hosts": slots(default=2)})
    first.wait(first.submit("-m", "h1", "-gpu", "-", until("never")), "RUN")
    wait_until(lambda: set(first.host_statuses().values()) == {"ok"})
    each = "blaunch -z 'h1 h2' 'echo $NODEWARD_HOST $CUDA_VISIBLE_DEVICES/$ROCR_VISIBLE_DEVICES'"
    lines = first.output("-n", 2, "-R", "span[ptile=1]", "-gpu", "num=1", each).splitlines()
    assert sorted(lines) == ["h1 1/", "h2 /0"]


@pytest.mark.parametrize(
    "words, saying",
    [
        ("-gpu num=5", "could never run"),
        ("-gpu num=0", "num must be a count from 1"),
        ("-gpu num=1:mode=exclusive_process", "mode=exclusive_process is not supported"),
        ("-gpu mps=yes", "`mps=yes` is not supported"),
        ("-gpu gmodel=V100", "`gmodel=V100` is not supported"),
        ("-gpu nun=1", "unknown key `nun`"),
        ("-gpu num=2 -R rusage[ngpus_physical=1]", "num differs"),
        ("-R rusage[ngpus_physical=0.5]", "whole number"),
        ("-R rusage[ngpus_physical=1:duration=5]", "no duration"),
        ("-R rusage[ngpus_shared=1]", "ngpus_shared"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(node, words, saying):
    assert saying in node.run("bsub", *words.split(), "true", status=255).stderr
