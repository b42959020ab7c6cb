"""nodewardd as it is installed: under systemd, with cgroup v2, two users and a slow disk."""

from pathlib import Path

import pytest
from full_guest import boot


@pytest.mark.vm
def test_the_service(tmp_path):
    script = Path(__file__).with_name("service.sh")
    status, output = boot(tmp_path, script)
    assert status == 0, output
    assert output.count("\nstep ") + 1 == script.read_text().count("\necho step ")
