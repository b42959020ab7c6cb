"""Real MPI launchers and workflow engines, unmodified."""

import os
import shutil
from pathlib import Path

import pytest
from cluster import section, slots
from downloads import CACHE
from harness import BIND, CHECKOUT, run, write
from tasks import CPUS

pytestmark = pytest.mark.peers

QUICK_KILLS = {"lsb.params": section("Parameters", "JOB_TERMINATE_INTERVAL = 1")}
# Both hosts are this machine, and its loopback is the only network.
ON_ONE_MACHINE = {
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",  # over TCP, MPICH 4.0 sometimes hangs in MPI_Finalize, under any launcher
    "UCX_LOG_LEVEL": "error",
}


def run_client(node, program):
    python = Path(os.environ.get("NODEWARD_CLIENTS_PYTHON") or CACHE / "clients/bin/python")
    if not python.exists():
        pytest.skip("no Python with dask-jobqueue and Parsl; ./dev test --peers makes one, given micromamba")
    line = 'eval "$(nodeward profile)" && exec "$@"'
    env = {"HOME": node.work, "PATH": f"{python.parent}:{node.env['PATH']}"}
    return node.run("sh", "-c", line, "sh", python, write(node.work / "client.py", program), env=env).stdout


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("is_bound", [False, True])
@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_mpi_over_two_hosts(cluster, mpi, is_bound):
    if not shutil.which(f"mpicc.{mpi}"):
        pytest.skip(f"there is no mpicc.{mpi}; ./dev test --peers installs it, on Debian")
    run(f"mpicc.{mpi}", "-o", cluster.work / "ranks", CHECKOUT / "tests/support/ranks.c")
    one, _ = cluster.several(["h1", "h2"], {"lsb.hosts": slots(default=2)})
    asks = ["-n", 4, "-R", "span[ptile=2]" + " affinity[thread]" * is_bound, "-e", "errors"]
    command = [f"mpirun.{mpi}", *[BIND] * is_bound, "./ranks"]
    printed = one.output(*asks, *command, env=ON_ONE_MACHINE | {"TMPDIR": cluster.work})
    ranks = [dict(word.split("=") for word in line.split()) for line in printed.splitlines()]
    assert sorted((rank["host"], rank["sum"]) for rank in ranks) == [("h1", "6")] * 2 + [("h2", "6")] * 2
    if is_bound:
        assert all(rank["cpus"] == "1" and f"/{rank['host']}.state/" in rank["ledger"] for rank in ranks)
        assert "nodeward-bind" not in (cluster.work / "errors").read_text()
        assert len({(rank["host"], rank["first"]) for rank in ranks}) == 4


def test_dask_computes_on_it(cluster):
    node = cluster.single({"lsb.hosts": slots(default=2), **QUICK_KILLS})
    program = """if __name__ == "__main__":
    import os
    from dask.distributed import Client
    from dask_jobqueue import LSFCluster

    options = {"host": "127.0.0.1", "dashboard_address": None}
    lsf = LSFCluster(cores=1, memory="1GB", walltime="00:10", log_directory="logs", scheduler_options=options,
                     worker_extra_args=["--host", "127.0.0.1", "--no-dashboard"])
    with lsf, Client(lsf) as client:
        lsf.scale(jobs=2)
        client.wait_for_workers(2, timeout=200)
        print(client.submit(sum, client.map(lambda x: x * x, range(100))).result())
        print(sorted(client.run(lambda: os.environ["LSB_JOBID"]).values()))
"""
    assert run_client(node, program) == "328350\n['1', '2']\n"
    assert {node.wait(job) for job in (1, 2)} <= {"DONE", "EXIT"}


def test_parsl_computes_on_it(cluster):
    node = cluster.single({"lsb.hosts": slots(default=2), **QUICK_KILLS})
    program = """import parsl
from parsl.executors import HighThroughputExecutor
from parsl.providers import LSFProvider

@parsl.python_app
def square(x):
    import os
    return x * x, os.environ["LSB_JOBID"]

if __name__ == "__main__":
    executor = HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=1, provider=LSFProvider())
    with parsl.load(parsl.Config(executors=[executor], usage_tracking=0)):
        squares, jobs = zip(*(future.result() for future in [square(x) for x in range(10)]))
        print(sum(squares), set(jobs))
"""
    assert run_client(node, program) == "285 {'1'}\n"
    assert node.wait(1) in ("DONE", "EXIT")
