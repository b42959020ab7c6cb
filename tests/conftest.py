import pytest
from cluster import Cluster
from tasks import CPUS, Node


@pytest.fixture
def host(tmp_path):
    if len(CPUS) < 2:
        pytest.skip("needs two CPUs")
    node = Node(tmp_path / "ledger")
    yield node
    node.close()


@pytest.fixture
def cluster(tmp_path):
    made = Cluster(tmp_path)
    yield made
    made.close()
