"""On a real NUMA kernel: the masks, and the nodes that touched pages land on."""

from pathlib import Path

import pytest
from guest import assert_lines, boot, is_old_kernel, steps_of
from harness import BIND, ELIM, NODEWARD, TOPOLOGY
from tasks import PROBE

pytestmark = pytest.mark.alone
SEVERAL_PREFERRED = "default" if is_old_kernel() else r"prefer\(many\):0-1"  # that came with Linux 5.15


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    script = Path(__file__).with_name("numa.sh")
    output = boot(tmp_path_factory.mktemp("guest"), script, [BIND, NODEWARD, ELIM, PROBE, TOPOLOGY])
    return steps_of(output)


@pytest.mark.parametrize(
    "step, patterns",
    [
        ("localprefer", ["cpus=0-1 policy=prefer:0 N0=2048"]),
        ("balance", [f"cpus={2 * i}-{2 * i + 1} policy=bind:{i // 2} N{i // 2}=2048" for i in range(4)]),
        ("interleave", ["cpus=0-7 policy=interleave:0-1 N0=1024 N1=1024"]),
        ("prefer-many", [f"cpus=0-5 policy={SEVERAL_PREFERRED} N.*"]),
        ("pack-beside-another", ["cpus=0 .*", "cpus=4-7 policy=bind:1 N1=2048"]),
        ("exclusive", ["cpus=0 .*", "cpus=4-7 .*"]),
        ("memory-steers", ["cpus=0-1 policy=bind:0 N0=2048", "cpus=4-5 policy=bind:1 N1=2048"]),
        ("bound-apart", ["cpus=0-1 .*", ".*bound the ranks apart .rank 1 has CPUs 4-7, another had 0-3.*"]),
        ("cpuset", ["cpus=4-5 policy=bind:1 N1=2048", "cpus=2-3 policy=prefer:1 N1=2048"]),
        ("audit", ["cpus=0-1 .*", "0 findings.*", "memory: probe .* on node 1, but the plan is localonly 0"]),
        ("hot-plug", ["cpus=0 .*", "cpus=0-1 .*"]),
        ("nvme", ["nvme0c0n1 +path +no .* folded into nvme0n1", r"nvme0n1 +ssd +yes +[1-9]\d.* local disk"]),
    ],
)
def test_step(steps, step, patterns):
    assert_lines(steps[step], patterns)
