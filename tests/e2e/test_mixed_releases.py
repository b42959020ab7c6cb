"""This release and an earlier one in one cluster. NODEWARD_RELEASED names that release's build directory."""

import os
from pathlib import Path

import pytest
from cluster import LSF_BIN, slots, until
from harness import NODEWARD, run

RELEASED = os.environ.get("NODEWARD_RELEASED")
pytestmark = pytest.mark.skipif(not RELEASED, reason="NODEWARD_RELEASED names no build of an earlier release")


def use_release(daemon, build):
    daemon.argv[0] = build / "bin/nodewardd"
    return daemon


@pytest.mark.parametrize("commands", ["old", "new"])
@pytest.mark.parametrize("dispatcher, agent", [("old", "new"), ("new", "old")])
def test_jobs_limits_and_tasks_cross_releases(cluster, dispatcher, agent, commands):
    builds = {"old": Path(RELEASED), "new": LSF_BIN.parent}
    cluster.configure({"lsb.hosts": slots(default=2)})
    run(NODEWARD, "keygen", cluster.key)
    first = cluster.add("h1", "--listen", cluster.address, "--key", cluster.key)
    hosts = [use_release(first, builds[dispatcher]), use_release(cluster.member("h2"), builds[agent])]
    for host in hosts:
        host.env["PATH"] = f"{builds[commands]}/lsf-bin:{builds[commands]}/bin:/usr/bin:/bin"
        host.start()

    for host in hosts:
        assert host.host_statuses() == {"h1": "ok", "h2": "ok"}
        assert host.output("-n", 2, "-R", "span[ptile=1]", "blaunch -z 'h1 h2' echo task") == "task\n" * 2
    greedy = first.submit(
        "-m", "h2", "-M", "20MB", "python3 -c 'import time; a = b\"x\" * 10**8; time.sleep(60)'"
    )
    assert first.wait(greedy) == "EXIT" and "TERM_MEMLIMIT" in first.field(greedy, "exit_reason")

    # Both hosts change release under a running job.
    job = first.submit("-m", "h2", until("go"))
    first.wait(job, "RUN")
    use_release(hosts[0], builds[agent]).restart()
    use_release(hosts[1], builds[dispatcher]).restart()
    (cluster.work / "go").touch()
    assert first.wait(job) == "DONE"
