"""On a real kernel, with stand-ins for GPUs on given nodes and an HBM-like node: masks and pages."""

from pathlib import Path

import pytest
from guest import assert_lines, boot, steps_of
from harness import BIND, NODEWARD, TOPOLOGY
from tasks import PROBE

pytestmark = pytest.mark.alone


def hardware():
    """GPU 0 and a network card are on node 1, and GPU 1 on node 0. Node 2 is fast memory beside node 0."""
    words = "-M hmat=on -m 1280M -object memory-backend-ram,id=m2,size=256M"
    words += " -numa node,nodeid=2,memdev=m2,initiator=0 -device VGA,romfile="
    for initiator, bandwidths in enumerate([(100, 50, 400), (50, 100, 40)]):
        for target, bandwidth in enumerate(bandwidths):
            pair = f" -numa hmat-lb,initiator={initiator},target={target},hierarchy=memory,data-type=access"
            words += f"{pair}-bandwidth,bandwidth={bandwidth}G"
            words += f"{pair}-latency,latency={10 if bandwidth >= 100 else 20}"
    for number, (node, device) in enumerate(
        [(1, "bochs-display"), (0, "bochs-display"), (1, "virtio-net-pci")], 1
    ):
        words += f" -device pxb-pcie,id=x{number},bus=pcie.0,bus_nr={32 * number},numa_node={node}"
        words += f" -device pcie-root-port,id=r{number},bus=x{number},chassis={number}"
        words += f" -device {device},bus=r{number},romfile="
    return words


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    script, work = Path(__file__).with_name("devices.sh"), tmp_path_factory.mktemp("guest")
    return steps_of(boot(work, script, [BIND, NODEWARD, PROBE, TOPOLOGY], hardware()))


@pytest.mark.parametrize(
    "step, patterns",
    [
        (
            "near-gpu",
            ["0 GPU-aaaa cpus=4-7 policy=prefer:1 N1=2048", "1 GPU-bbbb cpus=0-3 policy=prefer:0 N0=2048"],
        ),
        ("near-nic", ["cpus=4-5 policy=bind:1 N1=2048"]),
        ("uuid", ["cpus=0-1 policy=bind:0 N0=2048"]),
        ("hbm", ["cpus=0-1 policy=bind:2 N2=2048", "cpus=0-3 policy=prefer:2 N2=2048"]),
        ("device-cgroup", ["0000:41:00.0 0 cpus=0-3 policy=prefer:0 N0=2048"]),
        (
            "audit",
            [
                "cpus=0-1 .*",
                "gpu: .* runs on CPUs 0-1, but has GPU 0000:21:00.0 open, .* CPUs 4-7",
                "1 finding.*",
            ],
        ),
        ("capture", [r" +0 +0-3 +0-3 +localonly 2 +GPU 0 \(0000:41:00.0\)"]),
    ],
)
def test_step(steps, step, patterns):
    assert_lines(steps[step], patterns)
