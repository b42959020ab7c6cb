"""Two hosts in network namespaces of their own, with the cable cut or either side killed."""

import os
import shutil
import subprocess

import pytest
from cluster import slots, until
from harness import is_running, needs_root, run, unshare, wait_until, write

pytestmark = needs_root


class Network:
    def __init__(self, cluster):
        if not shutil.which("nft", path="/usr/sbin:/usr/bin"):
            pytest.skip("nftables is not installed")
        hold = [*unshare("--net"), "sh", "-c", "echo; read -r _"]
        self.holders = [
            subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(2)
        ]
        assert all(holder.stdout.readline() for holder in self.holders)
        self.inside = [["nsenter", f"--net=/proc/{holder.pid}/ns/net"] for holder in self.holders]
        run(
            *self.inside[0],
            "ip",
            "link",
            "add",
            "wire",
            "type",
            "veth",
            "peer",
            "name",
            "wire",
            "netns",
            self.holders[1].pid,
        )
        for number, inside in enumerate(self.inside, 1):
            run(*inside, "sh", "-c", f"ip addr add 192.0.2.{number}/24 dev wire && ip link set wire up")
        cluster.address = "192.0.2.1:17878"
        self.boot_id = write(cluster.work / "boot_id", "first\n")
        conf = write(cluster.work / "member" / "nodeward.conf", f"BOOT_ID_FILE={self.boot_id}\n").parent
        files = {"lsb.hosts": slots(dispatcher=1, node=8), "nodeward.conf": "HOST_TIMEOUT=3\n"}
        self.dispatcher = cluster.dispatcher("head", files, prefix=self.inside[0])
        self.node = cluster.member("node", prefix=self.inside[1], conf=conf).start()

    def cut(self):
        rules = "table inet cut { chain in { type filter hook input priority 0; policy drop; }; }"
        for inside in self.inside:
            run(*inside, "nft", rules)

    def mend(self):
        for inside in self.inside:
            run(*inside, "nft", "delete table inet cut")

    def close(self):
        for holder in self.holders:
            holder.communicate()


@pytest.fixture
def net(cluster):
    network = Network(cluster)
    yield network
    network.close()


def start(net, name, *flags, then="exit 0"):
    """A job on the node that notes each of its runs, and waits for the file NAME.go."""
    job = net.dispatcher.submit("-m", "node", *flags, f"echo $$ >>{name}; {until(name + '.go')}; {then}")
    return job, wait_until(lambda: runs_of(net, name))[0]


def runs_of(net, name):
    path = net.dispatcher.work / name
    return path.read_text().split() if path.exists() else []


@pytest.mark.parametrize("meanwhile", ["nothing", "head is killed", "node is killed"])
def test_a_partition(net, meanwhile):
    dispatcher, work = net.dispatcher, net.dispatcher.work
    (ends, ends_pid), (stays, stays_pid) = start(net, "ends", then="exit 6"), start(net, "stays", "-r")
    doomed, doomed_pid = start(net, "doomed")
    net.cut()
    # This one is dispatched into the void, unless the silence has been noticed already.
    unheard = dispatcher.submit("-m", "node", "echo $$ >>unheard")
    dispatcher.wait(ends, "UNKWN")
    assert dispatcher.host_statuses()["node"] == "unavail" and dispatcher.load("mem")["node"] is None
    dispatcher.run("bkill", doomed)
    write(work / "ends.go", "")
    wait_until(lambda: not is_running(ends_pid))
    wait_until(lambda: "cannot reach the dispatcher" in net.node.run("bjobs", status=255).stderr)
    if meanwhile == "head is killed":
        dispatcher.restart()
    if meanwhile == "node is killed":
        net.node.stop()
        net.node.launch()
    assert (
        dispatcher.statuses(ends, stays, doomed) == ["UNKWN"] * 3
        and is_running(stays_pid)
        and is_running(doomed_pid)
    )

    net.mend()
    assert [dispatcher.wait(job) for job in (ends, doomed, unheard)] == ["EXIT", "EXIT", "DONE"]
    assert (
        dispatcher.field(ends, "exit_code") == "6"
        and not is_running(doomed_pid)
        and dispatcher.wait(stays, "RUN")
    )
    assert [len(runs_of(net, name)) for name in ("ends", "stays", "doomed", "unheard")] == [1] * 4


def test_a_job_removed_during_a_partition_is_killed_after_it(net):
    job, pid = start(net, "job")
    net.cut()
    net.dispatcher.run("bkill", "-r", job)
    assert net.dispatcher.statuses(job) == ["EXIT"] and is_running(pid)
    net.dispatcher.restart()
    net.mend()
    wait_until(lambda: not is_running(pid) and os.listdir(net.node.dir / "runs") == ["id"])


def test_a_reboot(net):
    (lost, _), (rerun, _) = start(net, "lost"), start(net, "rerun", "-r")
    wide = net.dispatcher.submit("-n", 2, "-m", "head! node", "-R", "span[ptile=1]", "sleep 600")
    net.dispatcher.wait(wide, "RUN")
    net.cut()  # so that the dispatcher sees no goodbye, as in a power cut
    net.node.pull_the_plug()
    write(net.boot_id, "second\n")
    write(net.dispatcher.work / "rerun.go", "")
    net.mend()
    net.node.start()
    assert [net.dispatcher.wait(job) for job in (lost, wide, rerun)] == ["EXIT", "EXIT", "DONE"]
    assert all("TERM_HOST_LOST" in net.dispatcher.field(job, "exit_reason") for job in (lost, wide))
    assert (len(runs_of(net, "lost")), len(runs_of(net, "rerun"))) == (1, 2)
