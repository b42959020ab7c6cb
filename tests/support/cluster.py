"""Real nodewardd daemons with private directories, driven through LSF's command names."""

import contextlib
import itertools
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BIN, NODEWARD, clean_env, run, unshare, wait_until, write

NODEWARDD = Path(os.environ.get("NODEWARD_DAEMON") or BIN / "nodewardd")
LSF_BIN = BIN.parent / "lsf-bin"
FINISHED = ("DONE", "EXIT")
# A program that takes a while to obey SIGINT.
SAVER = """#!/bin/sh
trap 'echo USR1 >>got' USR1
trap 'trap : INT; sleep 0.3; sleep 0.3; echo saved >>got; exit 1' INT
: >got; while :; do sleep 0.05; done
"""
_addresses = itertools.count(1)


def section(name, *rows):
    return "\n".join([f"Begin {name}", *rows, f"End {name}", ""])


def queue(name, **settings):
    return section("Queue", f"QUEUE_NAME = {name}", *(f"{key} = {value}" for key, value in settings.items()))


def slots(**hosts):
    return section("Host", "HOST_NAME MXJ", *(f"{name} {count}" for name, count in hosts.items()))


def until(path):
    """A shell command that ends once the file exists."""
    return f"until [ -e {path} ]; do sleep 0.02; done"


def of_each_process(name):
    """Each process's id, with that file of its directory in /proc. Any may end meanwhile."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            yield int(pid), Path(f"/proc/{pid}/{name}").read_bytes()
        except OSError:
            continue


def open_files(pid):
    paths = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            paths.append(os.readlink(link))
    return paths


def lasting_files(pid):
    """Without the sockets to its probes, which come and go. Those are its only streams that have no name."""
    before = open_files(pid)
    rows = map(str.split, Path(f"/proc/{pid}/net/unix").read_text(errors="replace").splitlines())
    to_probes = {f"socket:[{row[6]}]" for row in rows if len(row) == 7 and row[4] == "0001"}
    return [path for path in open_files(pid) if path in before and path not in to_probes]


def children_of(parent):
    stats = of_each_process("stat")
    return [pid for pid, stat in stats if stat.rpartition(b")")[2].split()[1:2] == [b"%d" % parent]]


def kill_tree(pid):
    try:
        os.kill(pid, signal.SIGSTOP)
        for child in children_of(pid):
            kill_tree(child)
        os.kill(pid, signal.SIGKILL)
    except ProcessLookupError:
        pass


class Commands:
    """LSF's commands, for anything that has a `run`."""

    def submit(self, *arguments, **options):
        return int(re.match(r"Job <(\d+)> is submitted", self.run("bsub", *arguments, **options).stdout)[1])

    def records(self, fields, *arguments):
        return json.loads(self.run("bjobs", "-json", "-o", fields, *arguments).stdout)["RECORDS"]

    def field(self, job, name):
        return self.records(name, job)[0][name.upper()]

    def statuses(self, *jobs):
        return [record["STAT"] for job in jobs for record in self.records("stat", job)]

    def wait(self, job, *wanted, seconds=30):
        """Until the job has one of those statuses; by default, until it has finished."""
        wait_until(lambda: set(self.statuses(job)) <= set(wanted or FINISHED), seconds)
        return self.statuses(job)[0]

    def host_statuses(self):
        return dict(line.split()[:2] for line in self.run("bhosts", "-w").stdout.splitlines()[1:])

    def load(self, index):
        """Each host's value, or None."""
        records = json.loads(self.run("lsload", "-json", "-o", f"host_name {index}").stdout)["RECORDS"]
        return {record["HOST_NAME"]: record[index.upper()] or None for record in records}


class Daemon(Commands):
    def __init__(self, cluster, name, arguments, conf=None, prefix=(), directory=None, env=None):
        self.work, self.name = cluster.work, name
        self.dir = self.work / f"{directory or name}.state"
        self.log = self.work / f"{directory or name}.log"
        self.argv = [*prefix, NODEWARDD, "--dir", self.dir, "--name", name, "--conf", conf or cluster.conf]
        self.argv += arguments
        reports = (
            f"log_path={self.work}/sanitizer"  # from a daemon that was built with them, and its children
        )
        self.own_env = {"ASAN_OPTIONS": reports, "UBSAN_OPTIONS": reports, **(env or {})}
        self.env = {"NODEWARD_DIR": self.dir, "PATH": f"{LSF_BIN}:{BIN}:{clean_env()['PATH']}"}
        self.process = None

    def launch(self):
        with open(self.log, "a") as log:
            argv, env = [str(word) for word in self.argv], clean_env(**self.own_env)
            self.process = subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, stderr=log)
        return self

    def try_to_start(self):
        self.launch()
        wait_until(lambda: self.process.poll() is not None or self.run("lsid", status=None).returncode == 0)
        return self.process.poll() is None

    def start(self):
        """Returns once it answers; for a member, once it has joined."""
        assert self.try_to_start(), self.log.read_text()
        return self

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        return self.process.wait(30)

    def restart(self, how=signal.SIGKILL):
        self.stop(how)
        return self.start()

    def memory_kb(self):
        return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1])

    def connections(self):
        """How many sockets it has. Its other descriptors come and go with samples and name look-ups."""
        return sum(path.startswith("socket:") for path in lasting_files(self.process.pid))

    def shepherds(self):
        """With their fork server, if it runs. They name this daemon's directory, so they are ours."""
        wanted = b"nodeward-shepherd\0" + bytes(self.dir) + b"\0"
        return [pid for pid, cmdline in of_each_process("cmdline") if cmdline == wanted]

    def children(self):
        """Without its probes, which come and go with the jobs of the whole machine."""
        probes = [pid for pid, name in of_each_process("comm") if name == b"nodeward-probe\n"]
        return [pid for pid in children_of(self.process.pid) if pid not in probes]

    def fork_server(self):
        (pid,) = set(self.children()) & set(self.shepherds())
        return pid

    def pull_the_plug(self):
        if self.process and self.process.poll() is None:
            self.stop()
        # All are stopped first, so that none lives to record another's death.
        for how in (lambda pid: os.kill(pid, signal.SIGSTOP), kill_tree):
            for pid in self.shepherds():
                try:
                    how(pid)
                except ProcessLookupError:
                    pass
        wait_until(lambda: not self.shepherds())

    def run(self, *argv, env=None, **options):
        return run(*argv, env=self.env | (env or {}), **{"cwd": self.work, **options})

    def popen(self, *argv):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [str(word) for word in argv], env=clean_env(**self.env), cwd=self.work, **streams
        )

    def output(self, *arguments, **options):
        """Runs a job to its end, and returns what it printed."""
        job = self.submit("-K", "-N", "-o", self.work / "out.%J", *arguments, **options)
        return (self.work / f"out.{job}").read_text()


class Cluster:
    def __init__(self, work):
        self.work, self.conf, self.key = work, work / "conf", work / "key"
        self.conf.mkdir()
        self.daemons = []
        # Every address of 127/8 is this machine, so tests that run together need not find free ports.
        self.address = (
            f"127.{os.getpid() % 250 + 1}.{os.getpid() // 250 % 250}.{next(_addresses) % 250 + 1}:17878"
        )

    def configure(self, files):
        for name, text in files.items():
            write(self.conf / name, text)

    def add(self, name, *arguments, **options):
        self.daemons.append(Daemon(self, name, list(arguments), **options))
        return self.daemons[-1]

    def single(self, files=None, *arguments, **options):
        """One host, called host1."""
        self.configure(files or {})
        return self.add("host1", *arguments, **options).start()

    def on_small_disk(self, size, files):
        """One host, and the path by which its state can be seen from outside."""
        if os.geteuid() != 0:
            pytest.skip("needs root, to mount a small file system")
        (state := self.work / "host1.state").mkdir()
        mount = f'mount -t tmpfs -o size={size},mode=700 none {state} && exec "$@"'
        self.configure(files)
        node = self.add("host1", prefix=[*unshare("--mount"), "sh", "-c", mount, "sh"]).launch()
        inside = node.env["NODEWARD_DIR"] = f"/proc/{node.process.pid}/root{state}"
        wait_until(lambda: node.run("lsid", status=None).returncode == 0)
        return node, Path(inside)

    def dispatcher(self, name, files=None, **options):
        self.configure(files or {})
        run(NODEWARD, "keygen", self.key)
        return self.add(name, "--listen", self.address, "--key", self.key, **options).start()

    def member(self, name, key=None, **options):
        """Not yet started."""
        return self.add(name, "--join", self.address, "--key", key or self.key, **options)

    def several(self, names, files=None):
        """The first holds the dispatcher."""
        return [self.dispatcher(names[0], files), *(self.member(name).start() for name in names[1:])]

    def fake_elim(self, line):
        """Each daemon gets an ELIM that reports its file NAME.elim, which starts as `line`."""
        script = '#!/bin/sh\nwhile cat "$ELIM_FILE"; do sleep 0.05; done\n'
        write(self.work / "server" / "elim.fake", script, 0o755)
        self.configure({"lsf.conf": f"LSF_SERVERDIR={self.work}/server\n"})
        self.report("host1", line)
        return {"ELIM_FILE": self.work / "host1.elim"}

    def report(self, name, line):
        write(self.work / "draft", line + "\n").rename(self.work / f"{name}.elim")
        return {"ELIM_FILE": self.work / f"{name}.elim"}

    def close(self):
        for daemon in self.daemons:
            crashed = daemon.process and daemon.process.poll() in (-signal.SIGSEGV, -signal.SIGABRT)
            daemon.pull_the_plug()
            assert not crashed, daemon.log.read_text()
        assert not [report.read_text() for report in self.work.glob("sanitizer.*")]
