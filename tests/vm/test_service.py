"""nodeward as it is installed from its .debs: under systemd, with cgroup v2, two users and a slow disk."""

from pathlib import Path

import pytest
from full_guest import boot


@pytest.mark.vm
@pytest.mark.parametrize("name", ["service.sh", "lifetime.sh", "health.sh", "top.sh"])
def test_each_step(tmp_path, name):
    script = Path(__file__).with_name(name)
    status, output = boot(tmp_path, script, [script.with_name("steps.sh")])
    assert status == 0, output
    assert output.count("\nstep ") + 1 == script.read_text().count("\necho step ")
