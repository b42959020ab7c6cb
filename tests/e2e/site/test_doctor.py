"""nodeward doctor finds each fault, and its remedy makes the finding go away."""

import json
import os
import shutil
import signal
import socket

import pytest
from harness import ELIM, NOBODY, NODEWARD, needs_root, run, unshare, wait_until, write
from lim import Lim, ibm_lim_env
from roots import Root, stats
from sites import CLUSTER, Site, elim_like, starter_line
from tasks import PROBE


class Node(Site):
    """A sound node: an LSF that has been set up, one hard disk, the ledger and cgroup v2."""

    def __init__(self, directory, kind):
        super().__init__(directory / "lsf", kind)
        self.apply()
        self.root = Root(directory / "root", 100, [stats("sda")])
        self.root.disk("sda")
        self.root.file("sys/fs/cgroup/cgroup.controllers", "cpuset cpu io memory pids")
        self.root.file("run/systemd/system/there", "")
        self.ledger = self.root.path / "run/nodeward/ledger"
        self.ledger.mkdir(parents=True)
        self.ledger.parent.chmod(0o755)
        self.ledger.chmod(0o1777)

    def configure(self, text):
        write(self.conf / "nodeward.conf", text)

    def findings(self, subject, **options):
        done = self.run("doctor", "--json", "--root", self.root.path, status=None, **options)
        checks = json.loads(done.stdout)["checks"]
        assert done.returncode == any(check["level"] == "fault" for check in checks)
        assert all((check["level"] == "ok") == (check["mend"] is None) for check in checks)
        assert subject in [check["subject"] for check in checks]
        return [check for check in checks if check["subject"] == subject and check["level"] != "ok"]

    def finding(self, subject, level, saying, **options):
        (only,) = self.findings(subject, **options)
        assert only["level"] == level and saying in only["finding"]
        return only["mend"]

    def mend(self, subject, command):
        run("sh", "-c", command, env=self.env | {"PATH": f"{NODEWARD.parent}:/usr/bin:/bin"})
        assert self.findings(subject) == []


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path, "ibm")


@needs_root
def test_a_sound_node(node):
    if node.findings("binding"):
        pytest.skip("this kernel or container refuses memory policies")
    lines = node.run("doctor", "--root", node.root.path).stdout.splitlines()
    subjects = "settings lsf elim indices disks health binding ledger cgroups dispatcher"
    assert [line.split()[:2] for line in lines] == [["ok", subject] for subject in subjects.split()]
    assert node.run("doctor", "-q", "--root", node.root.path).stdout == ""


def test_undeclared_and_unmapped_indices(node):
    write(node.cluster, CLUSTER.replace("End ResourceMap", "diskut [default]\nEnd ResourceMap"))
    node.mend("indices", node.finding("indices", "fault", f"ssdut is not mapped in {node.cluster}"))
    node.configure("INDICES=diskq\n")
    node.mend("indices", node.finding("indices", "fault", f"diskq is not declared in {node.shared}"))
    write(node.cluster, node.cluster.read_text().replace("diskut [default]", "diskut [all]"))
    node.finding("indices", "fault", "make its LOCATION [default]")


def test_an_elim_that_is_missing_misnamed_or_old(tmp_path):
    node = Node(tmp_path, "volclava")
    (node.servers / "elim").rename(node.servers / "elim.disk")
    node.mend("elim", node.finding("elim", "fault", f"volclava starts {node.servers}/elim, which is missing"))
    write(node.servers / "elim", elim_like("0.2.9"), 0o755)
    node.finding("elim", "doubt", "is of release 0.2.9")
    node.apply()
    write(node.servers / "elim.lic", "", 0o777)
    node.finding("elim", "fault", "will not run")


@pytest.mark.parametrize(
    "name, level",
    [
        (f"elim.{end}", "fault")
        for end in "disk.bak lic.orig old lic~ lic.20260131 lic_bak2 x.dpkg-old".split()
    ]
    + [
        (f"elim.{end}", None)
        for end in "tmp gold backup matlab-2023b gpu_2080ti power_save lic_27000".split()
    ]
    + [("elim.disk.bak", "doubt"), ("elim_backup", None)],
)
def test_strays(node, name, level):
    write(node.servers / name, "#!/bin/sh\n", 0o644 if level == "doubt" else 0o755)
    assert [each["level"] for each in node.findings("elim")] == ([level] if level else [])


@pytest.mark.parametrize(
    "old", [". /usr/libexec/nodeward/starter.sh;", "/usr/bin/nodeward-bind --on-full unbound --"]
)
def test_a_released_starter(node, old):
    write(node.queues, node.queues.read_text().replace("/site/gpu-starter", old))
    assert (
        node.finding("lsf", "fault", "lsb.queues:8: this is an old starter") == "nodeward setup lsf --apply"
    )
    node.apply()
    assert starter_line("/usr/libexec/nodeward/starter.sh") in node.queues.read_text()


@pytest.mark.parametrize(
    "file, save, subject, saying",
    [
        ("shared", lambda text: text.encode("utf-16"), "indices", "UTF-16"),
        ("queues", lambda text: text.encode("utf-16"), "lsf", "UTF-16"),
        ("lsf_conf", lambda text: text.encode("utf-16"), "lsf", "UTF-16"),
        ("shared", lambda text: text.replace("\n", "\r"), "lsf", "CR alone"),
        ("cluster", lambda text: "\ufeff" + text, "lsf", "lsf.cluster.hpc:1: LSF takes the byte order mark"),
        (
            "shared",
            lambda text: text.replace("diskut ", "diskut\u00a0"),
            "lsf",
            "lsf.shared:11: it has a no-break",
        ),
        ("queues", lambda text: text.replace("= 30", "= \\\r\n30"), "lsf", "does not continue the line"),
        ("lsf_conf", lambda text: text + "LSB_QUERY_PORT = 6891\n", "lsf", "no blank before or after"),
        ("cluster", lambda text: text.replace("RESOURCENAME", "#RESOURCENAME"), "indices", "commented out"),
    ],
)
def test_files_are_judged_as_lsf_reads_them(node, file, save, subject, saying):
    path = getattr(node, file)
    write(path, save(path.read_text()))
    node.finding(subject, "fault", saying)
    done = node.setup("--bind", "normal", status=2) if "UTF" in saying else node.setup(status=None)
    assert saying in done.stdout + done.stderr


def test_what_lsf_reads_well_is_no_fault(node):
    write(node.shared, node.shared.read_text().replace("\n", "\r\n").replace("File server", "文件\u3000服务器"))
    write(node.lsf_conf, node.lsf_conf.read_text() + 'A=\nB= # none\nC="x = y"\n# D = 1\n')
    write(
        node.queues, node.queues.read_text().replace("30\n", "30\nDESCRIPTION = 普通\u3000队列 \\\n a\u00a0b\n")
    )
    assert node.findings("lsf") == node.findings("indices") == []


def test_an_elim_that_is_not_running_or_is_stopped(node):
    write(node.cluster, node.cluster.read_text().replace("node01", socket.gethostname()))
    node.finding("elim", "fault", "no ELIM is running")
    with Lim(node.servers / "elim.disk", env=ibm_lim_env("diskut")) as lim:
        lim.read()
        assert node.findings("elim") == []
        lim.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: node.findings("elim"))
        node.mend("elim", node.finding("elim", "fault", f"(pid {lim.process.pid}) is stopped").split(",")[0])


def test_a_file_that_the_service_cannot_find(node, tmp_path):
    node.configure("INTERVAL=30\n")
    own = write(tmp_path / "etc/nodeward/nodeward.conf", "CONF_VERSION=1\n")
    with_etc = [
        *unshare("--mount"),
        "sh",
        "-c",
        f'mount -t overlay -o lowerdir={tmp_path}/etc:/etc none /etc && exec "$@"',
        "sh",
        NODEWARD,
    ]
    assert "cannot find" not in run(*with_etc, "doctor", env=node.env, status=None).stdout
    write(own, "METRICS_FILE=/run/metrics\n")
    assert "nodewardd cannot find" in run(*with_etc, "doctor", env=node.env, status=None).stdout
    write(tmp_path / "etc/default/nodeward", f"LSF_ENVDIR={node.env['LSF_ENVDIR']}\n")
    assert "cannot find" not in run(*with_etc, "doctor", env=node.env, status=None).stdout


def test_a_starter_or_esub_that_this_host_lacks(node):
    write(
        node.queues,
        node.queues.read_text().replace("/site/gpu-starter", starter_line("/gone/nodeward/starter.sh")),
    )
    node.finding("lsf", "doubt", "lsb.queues:8: this host has no /gone/nodeward/starter.sh")
    write(node.queues, "")
    write(node.lsf_conf, node.lsf_conf.read_text() + "LSB_ESUB_METHOD=nodeward\n")
    node.finding("lsf", "doubt", "esub.nodeward is missing")


def test_a_second_copy_of_ours_is_a_stray(node):
    shutil.copy(ELIM, node.servers / "elim.io")
    assert node.finding("elim", "fault", "elim.io is a stray copy") == f"move it out of {node.servers}"


@pytest.mark.parametrize(
    "name, flag, model, saying",
    [
        ("vda", 1, "", "virtio"),
        ("xvda", 0, "", "Xen"),
        ("sdb", 1, "PERC H730P Mini", "RAID volume"),
        ("sdb", 1, "Virtual disk", "virtual"),
        ("sdb", 1, "INTEL SSDSC2KB48", "its model is"),
        ("sdb", "", "ST4000NM0035", "does not say"),
    ],
)
def test_doubtful_rotational_flags(node, name, flag, model, saying):
    node.root.file("proc/diskstats", "\n".join([stats("sda"), stats(name, number="8 16")]))
    node.root.disk(name, flag, files={"device/model": model})
    assert f"`{name} ssd` or `{name} hdd`" in node.finding("disks", "doubt", saying)
    for use in ("ssd", "hdd", "exclude"):
        node.configure(f"Begin Disks\nDEVICES USE\n{name} {use}\nEnd Disks\n")
        assert node.findings("disks") == []


def test_a_disk_without_statistics_and_a_faulty_file(node):
    node.root.file("sys/block/sda/queue/iostats", 0)
    assert node.finding("disks", "fault", "no statistics") == "echo 1 >/sys/block/sda/queue/iostats"
    node.configure("INTERVAL＝5\n")
    node.finding("settings", "fault", "nodeward.conf:1:")


def test_a_refused_memory_policy():
    done = run(PROBE, "forbid", NODEWARD, "doctor", "-q", status=1)
    assert "the kernel refuses membind=localonly" in done.stdout and "--cap-add SYS_NICE" in done.stdout


@needs_root
def test_ledger_permissions(node):
    for path, mode, saying in [
        (node.ledger, 0o755, "cannot claim"),
        (node.ledger, 0o777, "delete each other's"),
        (node.ledger.parent, 0o700, "cannot reach"),
    ]:
        path.chmod(mode)
        node.mend("ledger", node.finding("ledger", "fault", saying))
    os.chown(node.ledger, NOBODY, NOBODY)
    node.mend("ledger", node.finding("ledger", "fault", f"belongs to uid {NOBODY}"))
    node.ledger.rmdir()
    assert "systemd-tmpfiles" in node.finding("ledger", "doubt", "No such file")
    assert not node.ledger.exists()


def test_cgroup_v1_matters_only_where_jobs_run(node, tmp_path):
    (node.root.path / "sys/fs/cgroup/cgroup.controllers").unlink()
    node.root.file("sys/fs/cgroup/cpuset/tasks", "")
    assert node.findings("cgroups") == []
    node.configure("DISPATCHER=Y\n")
    remedy = node.finding("cgroups", "doubt", "cgroup v1", env={"NODEWARD_DIR": tmp_path})
    assert "systemd.unified_cgroup_hierarchy=1" in remedy


def test_an_unreachable_dispatcher(cluster):
    dispatcher, member = cluster.several(["head", "n2"])

    def dispatcher_lines(node):
        return node.run("nodeward", "doctor", status=None).stdout.split(" dispatcher ", 1)[1]

    assert dispatcher_lines(member).strip() == "head answers, with 2 hosts"
    dispatcher.stop()
    wait_until(lambda: "cannot reach" in dispatcher_lines(member))
    assert "both nodes have the same key" in dispatcher_lines(member)
    assert f"mend: start nodewardd --dir {dispatcher.dir}" in dispatcher_lines(dispatcher)
