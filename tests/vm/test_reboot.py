"""A rollout that upgrades nodeward and really reboots its host, which is a guest."""

from pathlib import Path

import pytest
from full_guest import boot


@pytest.mark.vm
def test_the_node_stays_closed_until_its_check_passes(tmp_path):
    status, output = boot(tmp_path, Path(__file__).with_name("reboot.sh"))
    assert status == 0, output
    assert output.splitlines()[1:] == [
        "new boot id",
        "the check failed",
        "after the failed check: closed_Adm",
        "retry: 0",
        "after the passed check: ok",
        "upgraded",
    ]
