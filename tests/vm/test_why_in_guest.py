"""A disk hog next door, a CPU quota, far memory and a memory limit, on a real kernel."""

import json
from pathlib import Path

import pytest
from guest import boot, steps_of
from harness import NODEWARD, run

pytestmark = pytest.mark.vm


def test_planted_causes(tmp_path):
    run("truncate", "-s", "256M", tmp_path / "slow")
    disk = "-drive file=slow,format=raw,if=none,id=slow,cache=unsafe,throttling.iops-total=120"
    output = boot(
        tmp_path,
        Path(__file__).with_name("why.sh"),
        [NODEWARD],
        f"{disk} -device nvme,drive=slow,serial=slow",
    )
    print(output)
    steps = steps_of(output)
    accounts = {name: json.loads(lines[1]) for name, lines in steps.items() if name != "end"}
    for name, part, words in [
        ("disk", "disk", "were job 790"),
        ("quota", "cpu", "0.25 CPUs"),
        ("memory", "memory", "limit of 12 MB"),
    ]:
        real, user, system = map(float, steps[name][0].split())
        assert accounts[name]["shares"][part] == pytest.approx(
            100 * (1 - (user + system) / real), abs=10
        ), name
        (finding,) = accounts[name]["findings"]
        assert words in finding["message"]
    assert accounts["healthy"]["findings"] == []
    assert [finding["kind"] for finding in accounts["numa"]["findings"]] == ["numa"]
