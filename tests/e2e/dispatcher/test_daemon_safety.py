"""A shared instance keeps its users apart, and no client can hold up another."""

import os
import resource
import shutil
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from cluster import NODEWARDD, Commands, queue, section, slots, until
from harness import NODEWARD, PRETEND, wait_until, write
from sandbox import Sandbox, Unavailable

# Accounts that every system has.
ALICE, BOB, ADMIN = ("nobody", 65534), ("daemon", 1), ("bin", 2)


class User(Commands):
    def __init__(self, box, uid, groups="100,101"):
        self.box, self.home = box, f"/run/home/{uid}"
        self.prefix = ["setpriv", f"--reuid={uid}", f"--regid={uid}", f"--groups={groups}"]
        box.run("install", "-d", "-o", uid, "-m", "700", self.home)

    def argv(self, program, *arguments):
        is_lsf = program.startswith(("b", "ls")) and program != "ls"
        return [*self.prefix, *(["/run/bin/nodeward"] if is_lsf else []), program, *arguments]

    def run(self, *argv, status=0, env=None):
        return self.box.run(
            *self.argv(*argv), status=status, env={"HOME": self.home, **(env or {})}, cwd=self.home
        )


class Machine(Sandbox):
    def set_up(self):
        self.run("sh", "-c", "mount -t tmpfs -o mode=755 none /var/lib; mkdir /run/bin /run/conf")
        for program in (NODEWARD, NODEWARDD):
            shutil.copy(program, self.path("/run/bin"))
        self.root, self.alice, self.bob, self.admin = (
            User(self, uid) for uid in (0, ALICE[1], BOB[1], ADMIN[1])
        )

    def serve(self, settings="DISPATCHER=Y\n", env=None):
        write(self.path("/run/conf/nodeward.conf"), settings)
        write(self.path("/run/conf/lsf.cluster.c"), section("ClusterAdmins", f"Administrators = {ADMIN[0]}"))
        self.run("sh", "-c", "/run/bin/nodewardd --conf /run/conf </dev/null >/run/log 2>&1 &", env=env)
        wait_until(lambda: "ready" in self.path("/run/log").read_text())
        return self


@pytest.fixture
def machine():
    try:
        with Machine() as box:
            yield box
    except Unavailable as why:
        pytest.skip(str(why))


def test_the_service_runs_no_jobs_until_asked(machine):
    assert "runs no jobs; DISPATCHER=Y" in machine.serve("").alice.run("bsub", "true", status=255).stderr
    assert machine.run("ss", "-Hltn").stdout == ""


def test_beside_a_real_scheduler_it_starts_no_elim_and_opens_no_database(machine):
    write(machine.path("/run/conf/lsf.conf"), "LSF_SERVERDIR=/run/conf\n")
    write(machine.path("/run/conf/elim.site"), "#!/bin/sh\n: >/run/started; exec sleep 60\n", 0o755)
    machine.serve("METRICS_FILE=/run/metrics\nINTERVAL=0.1\n")
    seen = set()
    wait_until(lambda: seen.add(machine.path("/run/metrics").stat().st_mtime_ns) or len(seen) > 3)
    assert not machine.path("/run/started").exists()
    assert machine.run("ls", "/var/lib/nodeward").stdout == "accounts\nlock\n"


def test_beside_a_real_lsf_our_commands_say_whom_they_ask(cluster):
    node = cluster.single()
    assert "not LSF" not in node.run(NODEWARD, "bjobs", status=None).stderr
    lsf = write(cluster.work / "lsf/badmin", "#!/bin/sh\n", 0o755).parent
    assert "own dispatcher, and not LSF" in node.run(NODEWARD, "bjobs", env={"PATH": lsf}, status=None).stderr


def test_a_users_own_instance(machine):
    alice = machine.alice
    alice.run("sh", "-c", "/run/bin/nodewardd </dev/null >log 2>&1 &")
    wait_until(lambda: alice.run("lsid", status=None).returncode == 0)
    alice.submit("-K", "-o", "out", "/run/bin/nodeward bjobs")
    assert "RUN" in alice.run("cat", "out").stdout
    directory = {"NODEWARD_DIR": f"{alice.home}/.local/state/nodeward/host1"}
    assert "Permission denied" in machine.bob.run("bsub", "true", env=directory, status=255).stderr
    assert "serves only that user" in machine.root.run("bsub", "true", env=directory, status=255).stderr


def test_roots_private_instance_serves_only_root(machine):
    machine.run("sh", "-c", "/run/bin/nodewardd --dir /run/mine </dev/null >/run/log 2>&1 &")
    mine = {"NODEWARD_DIR": "/run/mine"}
    wait_until(lambda: machine.root.run("bsub", "-K", "true", env=mine, status=None).returncode == 0)
    machine.run("chmod", "777", "/run/mine", "/run/mine/socket")
    assert "serves only uid 0" in machine.alice.run("bsub", "true", env=mine, status=255).stderr
    assert "others can change it" in machine.run("/run/bin/nodewardd", "--dir", "/run/mine", status=2).stderr


def test_a_job_runs_as_its_submitter(machine):
    alice = machine.serve().alice
    alice.submit(
        "-K",
        "-N",
        "-o",
        "out",
        "id -u; id -g; id -G; pwd; grep CapEff /proc/self/status; wc -l <$LSB_DJOB_HOSTFILE",
    )
    assert (
        alice.run("cat", "out").stdout.split()
        == f"65534 65534 65534 100 101 {alice.home} CapEff: {'0' * 16} 1".split()
    )
    assert machine.path(f"{alice.home}/out").stat().st_uid == ALICE[1]
    assert "Root job submission is disabled" in machine.root.run("bsub", "true", status=255).stderr
    write(machine.path("/run/up.sh"), "true\n")
    dry_run = "/run/bin/nodeward maintain start --hosts all --script /run/up.sh --dry-run".split()
    env = {"LSF_ENVDIR": "/run/conf", "MAINTAIN_DIR": "/run/maintenance"}
    assert "root's jobs will be refused" in machine.root.run(*dry_run, env=env).stderr
    write(machine.path("/run/conf/lsf.conf"), "LSF_ROOT_REX=local\n")
    assert machine.root.run(*dry_run, env=env).stderr == ""
    machine.root.run("badmin", "mbdrestart")
    machine.root.run("lsadmin", "resrestart", "all")
    machine.root.run("bsub", "-K", "test $(id -u) = 0")


def test_a_queue_takes_only_its_users(machine):
    allowed = {"named": ALICE[0], "team": "lab", "others": "all ~lab", "system": "nogroup/"}
    queues = "".join(queue(name, USERS=users) for name, users in allowed.items())
    write(machine.path("/run/conf/lsb.queues"), queues)
    groups = section("UserGroup", "GROUP_NAME GROUP_MEMBER", f"core ({ALICE[0]})", "lab (core carol)")
    write(machine.path("/run/conf/lsb.users"), groups)
    machine.serve()

    def queues_of(user):
        return [name for name in allowed if user.run("bsub", "-q", name, "true", status=None).returncode == 0]

    assert queues_of(machine.alice) == ["named", "team", "system"] and queues_of(machine.bob) == ["others"]
    assert queues_of(machine.admin) == list(allowed)
    assert "User cannot use the queue" in machine.bob.run("bsub", "true", status=255).stderr


def test_users_cannot_touch_each_other(machine):
    alice, bob = machine.serve().alice, machine.bob
    job = alice.submit(f"echo $TOKEN; echo >up; {until('go')}", env={"TOKEN": "hunter2"})
    held = alice.submit("-H", "true", env={"TOKEN": "hunter2"})
    alice.run("sh", "-c", "echo 'login hunter2' | /run/bin/nodeward bsub -H")
    wait_until(machine.path(f"{alice.home}/up").exists)
    for argv in (
        ["bkill", job],
        ["bkill", "-s", "USR1", job],
        ["bkill", "-u", "all", 0],
        ["bstop", job],
        ["bresume", held],
        ["bpeek", job],
        ["brun", "-m", "host1", held],
        ["blaunch", "host1", "true"],
        ["badmin", "hclose"],
        ["badmin", "qclose"],
        ["badmin", "reconfig"],
        ["lsadmin", "limrestart"],
    ):
        assert "User permission denied" in bob.run(*argv, env={"LSB_JOBID": job}, status=255).stderr, argv
    assert alice.statuses(job, held) == ["RUN", "PSUSP"] and "hunter2" in alice.run("bpeek", job).stdout
    assert bob.run("bjobs").stderr == "No unfinished job found\n"
    assert "hunter2" not in bob.run("bjobs", "-u", "all", "-l").stdout
    assert bob.run("bjobs", "-u", "all", "-J", "*hunter*").stdout == ""
    search = ["grep", "-rlsa", "-D", "skip", "hunter2", "/var/lib", "/run/home", "/run/nodeward"]
    assert bob.run(*search, status=None).stdout == "" and machine.root.run(*search, status=None).stdout != ""

    admin = machine.admin
    assert (
        "User permission denied"
        in admin.run("blaunch", "host1", "true", env={"LSB_JOBID": job}, status=255).stderr
    )
    admin.run("badmin", "hclose")
    admin.run("bkill", job)
    assert alice.wait(job) == "EXIT" and "TERM_ADMIN" in alice.field(job, "exit_reason")


def test_a_slow_look_up_of_one_user_delays_no_other(machine):
    shutil.copy(PRETEND, machine.path("/run/bin"))
    machine.serve(env={"LD_PRELOAD": "/run/bin/libpretend.so", "PRETEND_SLOW": "/run/slow"})
    machine.alice.submit("-K", "true")  # this waits for her name
    machine.path("/run/slow").touch()
    machine.bob.run("sh", "-c", "/run/bin/nodeward bsub -K true </dev/null >said 2>&1 &")
    wait_until(machine.path("/run/slow.waiting").exists)
    machine.alice.submit("-K", "true")
    machine.path("/run/slow").unlink()
    wait_until(lambda: "Job is finished" in machine.bob.run("cat", "said").stdout)


def test_one_users_pending_jobs_do_not_shut_out_another(machine):
    write(machine.path("/run/conf/lsb.params"), section("Parameters", "MAX_PEND_JOBS = 100"))
    machine.serve().alice.submit("-H", "-J", "a[1-100]", "true")
    assert "limit of 100 pending jobs" in machine.alice.run("bsub", "true", status=255).stderr
    machine.bob.submit("-K", "true")


@pytest.mark.parametrize("flag", ["-o", "-oo", "-e", "-i", "-cwd"])
def test_root_opens_no_path_for_a_user(machine, flag):
    alice = machine.serve().alice
    machine.run(
        "sh", "-c", "mkdir -m 700 /run/secret; echo precious >/run/secret/file; chmod 600 /run/secret/file"
    )
    alice.run("ln", "-s", "/run/secret" + ("" if flag == "-cwd" else "/file"), "link")
    assert "Permission denied" in alice.run("bsub", "-K", flag, "link", "echo >ran", status=127).stderr
    # The report is appended after the job, when the path may lead elsewhere.
    alice.submit("-K", "-o", "late", "ln -sf /run/secret/file late")
    assert machine.path("/run/secret/file").read_text() == "precious\n"
    assert not machine.path(f"{alice.home}/ran").exists()


def connect(node, data=b""):
    client = socket.socket(socket.AF_UNIX)
    directory = os.open(node.dir, os.O_PATH)
    client.connect(f"/proc/self/fd/{directory}/socket")
    os.close(directory)
    client.settimeout(30)
    try:
        client.sendall(data)
    except OSError:
        pass
    return client


def reply_to(node, data):
    with connect(node, data) as client:
        return client.recv(4096)


def resident_mib(node):
    return int(open(f"/proc/{node.process.pid}/statm").read().split()[1]) * resource.getpagesize() / 2**20


def test_bad_requests_are_refused_by_name(cluster):
    node = cluster.single(
        {"lsb.params": section("Parameters", "MAX_JOB_ARRAY_SIZE = 10", "MAX_PEND_JOBS = 12")}
    )
    assert b"past the limit of 4096 KiB" in reply_to(node, b"\xff\xff\xff\xff")
    unknown_request, await_job_with_a_new_field = b"\x02\x63\x00", b"\x02\x04\x02\x05\x01"
    for body in (b"\x02\xff\xff\xff", unknown_request, await_job_with_a_new_field):
        assert b"malformed" in reply_to(node, struct.pack(">I", len(body)) + body)
    assert b"speaks version 9" in reply_to(node, struct.pack(">I", 2) + b"\x09\x00")
    assert "limit of 4096 KiB" in node.run("bsub", input="#" * 5_000_000, status=255).stderr
    assert (
        "more than 10 jobs (MAX_JOB_ARRAY_SIZE)"
        in node.run("bsub", "-J", "a[1-2000000000]", "true", status=255).stderr
    )
    node.submit("-H", "-J", "a[1-10]", "true")
    assert "limit of 12 pending jobs" in node.run("bsub", "-H", "-J", "a[1-3]", "true", status=255).stderr


def test_slow_and_silent_clients_delay_nobody(cluster):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
    node = cluster.single()
    usual = node.connections()
    clients = [connect(node, b"\0\0"[: number % 3]) for number in range(1300)]
    clients += [connect(node, struct.pack(">I", 4_000_000) + b"x" * 3_000_000) for _ in range(80)]
    assert node.output("echo served") == "served\n"
    assert node.connections() <= usual + 1030 and resident_mib(node) < 160
    wait_until(lambda: node.connections() <= usual)
    for client in clients:
        client.close()


def test_a_waiting_bsub_that_is_killed_costs_nothing(cluster):
    node = cluster.single()
    usual = node.connections()
    waiter = node.popen("bsub", "-K", "-H", "true")
    assert "Waiting" in waiter.stderr.readline()
    waiter.kill()
    assert waiter.wait() == -subprocess.signal.SIGKILL
    wait_until(lambda: node.connections() <= usual)
    assert node.statuses(1) == ["PSUSP"]


def cpu_seconds(node):
    fields = Path(f"/proc/{node.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("way", ["each element", "the array for each element", "with dependents"])
def test_killing_a_large_array_does_not_stall_the_dispatcher(cluster, way):
    """Work for each pair of an element and an id, or a condition, would take over half a minute."""
    node, count = cluster.single(), 20_000
    array = node.submit("-H", "-J", f"a[1-{count}]", "true")
    condition = " && ".join([f"ended({array})"] * 5000)
    dependents = [node.submit("-w", condition, "true") for _ in range(10) if way == "with dependents"]
    ids = {"each element": [f"{array}[1-{count}]"], "the array for each element": [array] * count}
    said = node.run("bkill", *ids.get(way, [array])).stdout
    assert said.count("is being terminated") == (1 if dependents else count)
    assert node.run("bjobs", "-p", array, status=255).stdout == "" and cpu_seconds(node) < 15
    assert all(node.wait(job) == "DONE" for job in dependents)


def test_no_job_can_spoil_replies_or_the_database(cluster):
    node = cluster.single({"lsb.hosts": slots(default=2)})
    huge = ["-n", 2, "-R", "rusage[diskut=1e308/task]", "true"]
    assert "may reserve at most 1e+15 of diskut" in node.run("bsub", *huge, status=255).stderr
    for _ in range(2):
        node.submit("-H", input="#BSUB" + " -R ''" * 200_000 + "\ntrue\n")
    node.submit("-K", "-b", "1970:1:1:0:0", "true", env={"TZ": "CST-8"})
    assert [record["STAT"] for record in node.restart().records("stat", "-a")] == ["PSUSP", "PSUSP", "DONE"]
