import pytest
from tasks import CPUS, Node


@pytest.fixture
def host(tmp_path):
    if len(CPUS) < 2:
        pytest.skip("needs two CPUs")
    node = Node(tmp_path / "ledger")
    yield node
    node.close()
