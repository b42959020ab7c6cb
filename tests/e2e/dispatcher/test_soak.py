"""Three daemons under mixed load and random kills, for NODEWARD_SOAK_MINUTES; `-s` shows the figures.

The time is cut into rounds, and the cluster is drained and measured after each. Daemons are killed only in
the first third, because a restart would hide a leak.
"""

import collections
import contextlib
import itertools
import json
import os
import random
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

from cluster import FINISHED, children_of, lasting_files, open_files, section, slots
from harness import NODEWARD, run, wait_until

MINUTES = float(os.environ.get("NODEWARD_SOAK_MINUTES", "0.2"))
IS_LONG = MINUTES >= 10  # enough for memory and the database to settle
ROUNDS = 9 if IS_LONG else 3
HOSTS = ["h1", "h2", "h3"]
MOST_UNFINISHED = 40
GATE_EVENTS_KEPT = 10_000
PATIENCE_SECONDS = 120

# bsub's options, the array's indices, and what follows the job's mark.
KINDS = [
    ([], [0], "true"),
    ([], [0], "sleep 0.7"),
    (["-J", "a[1-4]%2"], [1, 2, 3, 4], "sleep 0.1"),
    (["-R", "affinity[thread] rusage[mem=1]"], [0], "sleep 0.3"),
    (["-n", 2, "-R", "span[ptile=1] affinity[thread]"], [0], "blaunch sleep 0.2"),
    (["-M", "1GB", "-W", 60], [0], "sleep 1.2"),
]
Figures = collections.namedtuple("Figures", "descriptors memory_kb database_kb")


def run_of(shepherd):
    """The job whose FIFO that process holds, if any."""
    found = re.search(r"/runs/(\d+)\.[\d.]+\.ctl", " ".join(open_files(shepherd)))
    return found and int(found[1])


def descriptors_of(pid):
    """But for those on the kernel's files, which are opened when first needed.

    Each may be open three times: for the load, for the accounts and for the health checks.
    """
    counts = collections.Counter(lasting_files(pid))
    return sum(max(0, n - 3) if path.startswith(("/sys/", "/proc/")) else n for path, n in counts.items())


class Soak:
    def __init__(self, cluster):
        self.cluster, self.ran = cluster, cluster.work / "ran"
        parameters = section("Parameters", "CLEAN_PERIOD = 60", "JOB_TERMINATE_INTERVAL = 1")
        files = {"lsb.hosts": slots(default=3), "lsb.params": parameters, "nodeward.conf": "INTERVAL=1\n"}
        self.nodes = cluster.several(HOSTS, files)
        self.dispatcher = self.nodes[0]
        self.chance, self.marks = random.Random(1), itertools.count()
        self.accepted = {}  # job: its mark, indices and exit code
        self.ends = {}  # (job, index): its status and exit code
        self.unfinished, self.victims = [], set()
        self.done = collections.Counter()

    def ask(self, *argv):
        """Any command may be refused: a daemon may be down, or a job over."""
        reply = self.chance.choice(self.nodes).run(*argv, status=None)
        assert reply.returncode in (0, 255), f"{argv}: {reply.returncode}\n{reply.stderr}"
        return reply.stdout

    def submit(self, *more, hangs_up=False):
        if len(self.unfinished) > MOST_UNFINISHED:
            return
        options, indices, work = self.chance.choice(KINDS)
        mark, code = next(self.marks), self.chance.choice([0, 0, 3])
        script = f"echo {mark}.$LSB_JOBINDEX >>{self.ran}; {work} && exit {code}"
        argv = ["bsub", "-o", "/dev/null", *options, *more, script]
        if hangs_up:
            with self.chance.choice(self.nodes).popen(argv[0], "-K", *argv[1:]) as waiter:
                reply = waiter.stdout.readline()
                waiter.kill()
        else:
            reply = self.ask(*argv)
        if found := re.match(r"Job <(\d+)> is submitted", reply):
            assert int(found[1]) not in self.accepted
            self.accepted[int(found[1])] = (mark, indices, code)

    def submit_and_hang_up(self):
        self.submit(hangs_up=True)

    def submit_dependent(self):
        self.submit("-w", f"ended({max(self.accepted, default=1)})")

    def some_job(self):
        return self.chance.choice(self.unfinished or [max(self.accepted, default=1)])

    def bkill(self):
        self.victims.add(job := self.some_job())
        self.ask("bkill", *self.chance.choice([[], ["-r"], ["-s", "KILL"]]), job)

    def stop_or_close(self):
        close = ["badmin", "hclose", "-C", "soak", self.chance.choice(HOSTS)]
        self.ask(*self.chance.choice([["bstop", self.some_job()], close]))

    def resume_and_open(self):
        self.ask("bresume", 0)
        self.ask("badmin", "hopen", "all")

    def reconfigure(self):
        self.ask(self.chance.choice(["badmin", "lsadmin"]), "reconfig")

    def look(self):
        self.ask(*self.chance.choice(["bjobs -p", "bjobs -l", "bhosts -l", "bqueues", "lsload"]).split())

    def misbehave(self):
        """Nothing, noise, half a frame, or a whole one that makes no sense."""
        noise = self.chance.randbytes(40)
        host, port = self.cluster.address.split(":")
        places = [(socket.AF_UNIX, str(node.dir / "socket")) for node in self.nodes]
        family, address = self.chance.choice([*places, (socket.AF_INET, (host, int(port)))])
        with socket.socket(family) as client, contextlib.suppress(OSError):
            client.connect(address)
            client.send(self.chance.choice([b"", noise, b"\0\1\0\0\1" + noise, b"\0\0\0\x2a\1\x7f" + noise]))

    def note_ends(self):
        """False if the dispatcher did not answer."""
        reply = self.dispatcher.run(
            "bjobs", "-a", "-json", "-o", "jobid jobindex stat exit_code", status=None
        )
        if reply.returncode != 0:
            return False
        self.unfinished = []
        for record in json.loads(reply.stdout)["RECORDS"]:
            job, end = int(record["JOBID"]), (record["STAT"], record["EXIT_CODE"])
            if record["STAT"] in FINISHED:
                assert self.ends.setdefault((job, int(record["JOBINDEX"] or 0)), end) == end
            else:
                assert (job, int(record["JOBINDEX"] or 0)) not in self.ends
                self.unfinished.append(job)
        return True

    def load(self, deadline):
        weights = {self.submit: 10, self.submit_dependent: 2, self.submit_and_hang_up: 2, self.bkill: 1}
        weights |= {self.stop_or_close: 1, self.resume_and_open: 2, self.reconfigure: 1}
        weights |= {self.look: 3, self.misbehave: 3}
        for step in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count()):
            (action,) = self.chance.choices(list(weights), list(weights.values()))
            action()
            self.done[action.__name__] += 1
            if step % 10 == 0:
                self.note_ends()
            time.sleep(0.08)

    def kill_below(self, node, chance):
        # What is chosen may end meanwhile.
        with contextlib.suppress(IndexError, FileNotFoundError, ProcessLookupError, PermissionError):
            pid = chance.choice(node.shepherds())
            if pid in children_of(node.process.pid):
                kind = "fork server"
            elif job := run_of(pid):
                kind, pid = chance.choice([("shepherd", pid), *(("job", each) for each in children_of(pid))])
                self.victims.add(job)
            else:
                return
            os.kill(pid, signal.SIGKILL)
            self.done[f"SIGKILL {kind}"] += 1

    def kill(self, deadline, daemons, chance):
        for node in itertools.cycle(daemons or [None]):
            for _ in range(4):
                time.sleep(chance.uniform(0, 1.5 if IS_LONG else 0.4))
                self.kill_below(chance.choice(self.nodes), chance)
            if node:
                node.restart()
                self.done[f"SIGKILL {node.name}"] += 1
            if time.monotonic() >= deadline:
                return

    def is_drained(self):
        self.resume_and_open()
        return self.note_ends() and not self.unfinished

    def drain(self):
        """Leaves every host idle, having just run a job, and checks that nothing is left on any."""
        wait_until(self.is_drained, PATIENCE_SECONDS)
        for node in self.nodes:
            wait_until(lambda: node.run("lsid", status=None).returncode == 0)
            self.dispatcher.run("badmin", "hopen", node.name)
            node.run("bsub", "-K", "-o", "/dev/null", "-m", node.name, "true")
            wait_until(lambda: os.listdir(node.dir / "runs") + os.listdir(node.dir / "jobs") == ["id"])
            wait_until(lambda: node.shepherds() == node.children())
            ledger = {"NODEWARD_LEDGER": node.dir / "ledger"}
            wait_until(lambda: "No launch" in run(NODEWARD, "topology", env=ledger).stdout)
        rows = [line.split() for line in self.dispatcher.run("bhosts", "-w").stdout.splitlines()[1:]]
        assert rows == [[name, "ok", "-", "3", "0", "0", "0", "0", "0"] for name in HOSTS]

    def descriptors(self):
        return [descriptors_of(node.process.pid) for node in self.nodes]

    def measure(self):
        # The least over some seconds: the dispatcher gives back a peak only when it has cleaned jobs.
        samples = []
        for _ in range(60 if IS_LONG else 1):
            samples.append([node.memory_kb() for node in self.nodes])
            time.sleep(0.1)
        return Figures(
            descriptors=[len(lasting_files(node.process.pid)) for node in self.nodes],
            memory_kb=[min(each) for each in zip(*samples)],
            database_kb=(self.dispatcher.dir / "jobs.db").stat().st_size // 1024,
        )

    def check_every_job(self):
        ran = collections.Counter(self.ran.read_text().split())
        assert max(ran.values()) == 1, ran.most_common(3)
        for job, (mark, indices, code) in self.accepted.items():
            for index in indices:
                assert (job, index) in self.ends, f"job {job}[{index}] was lost"
                end, has_run = self.ends[job, index], f"{mark}.{index}" in ran
                is_as_asked = has_run and end == (("EXIT", str(code)) if code else ("DONE", ""))
                assert is_as_asked or (job in self.victims and end[0] == "EXIT"), (job, index, end, has_run)


def test_mixed_load_and_random_kills(cluster):
    soak, rounds = Soak(cluster), []
    # The history of closes and opens grows until it is full.
    for _ in range(GATE_EVENTS_KEPT // len(HOSTS) if IS_LONG else 0):
        soak.dispatcher.run("badmin", "hopen", "all")
    soak.drain()
    fresh = soak.descriptors()
    for number in range(ROUNDS):
        deadline = time.monotonic() + MINUTES * 60 / ROUNDS
        daemons = soak.nodes[:2] if number < ROUNDS / 3 else []
        with ThreadPoolExecutor() as pool:
            killer = pool.submit(soak.kill, deadline, daemons, random.Random(number))
            soak.load(deadline)
            killer.result()
        soak.drain()
        # A daemon may be taking a sample, or seeing off the last command.
        wait_until(lambda: all(now <= then for now, then in zip(soak.descriptors(), fresh)))
        rounds.append(soak.measure())
        print(f"round {number + 1}: {len(soak.ends)} jobs ended; {rounds[-1]}", flush=True)
        soak.check_every_job()
    print(dict(sorted(soak.done.items())))
    if IS_LONG:
        settled, last = rounds[ROUNDS // 2], rounds[-1]
        # Both follow the number of jobs that ended in the last CLEAN_PERIOD, and so the machine's load.
        assert all(now <= then + 512 for now, then in zip(last.memory_kb, settled.memory_kb))
        assert last.database_kb <= settled.database_kb * 1.25
