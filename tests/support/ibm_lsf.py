"""A stand-in for IBM LSF's commands, with the habits in which it differs from volclava.

`ibm_lsf.py SETTINGS` is the batch system, and COMMAND is the text of each of its commands.

- Queries show the cluster as it was `stale_seconds` ago, which is the worst that LSB_QUERY_PORT allows.
- `bjobs` names the condensed group in place of a host, unless it gets -X.
- `bjobs -l` has years in its times, and breaks its lines at column 79.
- Users' jobs arrive at random, and start on any open host that has room. They have no processes.

Whatever would harm a real site is written to the file `harm`.
"""

import copy
import json
import os
import random
import re
import select
import signal
import socket
import subprocess
import sys
import time

SLOTS = 2
GROUP = "rack1"
QUEUE = """QUEUE: {name}
  -- A queue.

PARAMETERS/STATISTICS
PRIO NICE STATUS          MAX JL/U JL/P JL/H NJOBS  PEND   RUN SSUSP USUSP  RSV PJOBS
{priority:3}    0  {status:15} -    -    -    -     0     0     0     0     0    0     0
{limits}
SCHEDULING PARAMETERS
           r15s   r1m  r15m   ut      pg    io   ls    it    tmp    swp    mem
 loadSched   -     {r1m}     -     -       -     -    -     -     -      -      -
 loadStop    -     -     -     -       -     -    -     -     -      -      -

{policies}
USERS: {users}
HOSTS:  {hosts}
{more}
"""
PLAIN_QUEUE = dict(status="Open:Active", limits="", r1m="-", policies="", users="all", hosts="all", more="")

COMMAND = f"""#!{sys.executable} -IS
import json, os, socket, sys
os.chdir(os.path.dirname(sys.argv[0]) + "/..")  # a socket's path must be short
server = socket.socket(socket.AF_UNIX)
server.connect("socket")
server.sendall(json.dumps([os.path.basename(sys.argv[0]), sys.argv[1:], sys.stdin.read()]).encode())
server.shutdown(socket.SHUT_WR)
status, output, errors = json.load(server.makefile())
sys.stdout.write(output)
sys.stderr.write(errors)
sys.exit(status)
"""


class Refusal(Exception):
    pass


def option(argv, name):
    return argv[argv.index(name) + 1] if name in argv else None


def folded(text):
    lines, text = [text[:79]], text[79:]
    while text:
        lines, text = [*lines, " " * 26 + text[:53]], text[53:]
    return "\n".join(lines) + "\n"


class BatchSystem:
    def __init__(self, settings):
        self.settings = settings
        self.closes = dict.fromkeys(settings["hosts"])
        self.jobs = {}
        self.processes = {}
        self.history = [(0, copy.deepcopy((self.closes, self.jobs)))]
        self.random = random.Random(1)

    def harm(self, text):
        with open("harm", "a") as file:
            print(text, file=file)

    def remember(self):
        if self.history[-1][1] != (self.closes, self.jobs):
            self.history.append((time.monotonic(), copy.deepcopy((self.closes, self.jobs))))

    def stale(self):
        then = time.monotonic() - self.settings["stale_seconds"]
        return next(state for moment, state in reversed(self.history) if moment <= then)

    def running(self, host, jobs=None):
        jobs = self.jobs if jobs is None else jobs
        return [job for job in jobs.values() if job["state"] == "RUN" and job["host"] == host]

    def add_job(self, **job):
        number = str(len(self.jobs) + 1)
        self.jobs[number] = {
            "id": number,
            "state": "PEND",
            "user": "root",
            "slots": 1,
            "is_work": False,
        } | job
        return self.jobs[number]

    def on_host(self, host):
        """The prefix for a command there. All but the first host have their own `private` directories."""
        private = self.settings["private"] if host != self.settings["hosts"][0] else []
        mounts = "".join(f"mount -t tmpfs none {path}; " for path in private)
        return ["unshare", "--mount", "sh", "-c", f'{mounts}exec "$@"', "sh"]

    def start(self, job):
        job["state"] = "RUN"
        with open(f"job.{job['id']}", "w") as file:
            file.write(job["script"])
        argv = [*self.on_host(job["host"]), "sh", file.name]
        self.processes[job["id"]] = subprocess.Popen(argv, stdout=subprocess.DEVNULL, start_new_session=True)

    def tick(self):
        for number, process in list(self.processes.items()):
            if process.poll() is not None:
                self.jobs[number].update(
                    state="EXIT" if process.returncode else "DONE", code=process.returncode
                )
                del self.processes[number]
                with open("ends", "a") as file:
                    print(self.jobs[number]["state"], file=file)
        for job in self.jobs.values():
            if job["state"] == "RUN" and job.get("ends", float("inf")) < time.monotonic():
                job["state"] = "DONE"
        for host in (host for host, comment in self.closes.items() if comment is None):
            for job in self.jobs.values():
                if (
                    job["state"] == "PEND"
                    and job["host"] == host
                    and job["may_start"]
                    and not self.running(host)
                ):
                    self.start(job)
            # Now and then one starts beside a hold, as a job of a preemptive queue would.
            is_full = sum(job["slots"] for job in self.running(host)) >= SLOTS
            if self.random.random() < self.settings["arrival_chance"] / (4 if is_full else 1):
                ends = time.monotonic() + self.random.uniform(0.2, 1.5)
                self.add_job(name="sweep[7]", user="alice", host=host, state="RUN", ends=ends)
        for host, comment in self.closes.items():
            jobs = self.running(host)
            if any(job["is_work"] for job in jobs) and (
                comment is None or any("ends" in job for job in jobs)
            ):
                self.harm(f"maintenance runs on {host}, which is open or has a user's job")

    def bsub(self, argv, script):
        requirement = option(argv, "-R")
        if "ncpus<0" in requirement and self.settings["refuses_impossible_jobs"]:
            raise Refusal("There are no suitable hosts for the job. Job not submitted.")
        job = self.add_job(
            name=option(argv, "-J"), host=option(argv, "-m"), slots=int(option(argv, "-n") or 1)
        )
        job.update(script=script, may_start="ncpus<0" not in requirement and "-b" not in argv)
        job["is_work"] = bool(re.search("^step=(stage|script|reboot|check)$", script, re.MULTILINE))
        return f"Job <{job['id']}> is submitted to queue <{option(argv, '-q')}>.\n"

    def brun(self, argv, _):
        self.start(self.jobs[argv[-1]])
        return f"Job <{argv[-1]}> is being forced to run.\n"

    def bkill(self, argv, _):
        job = self.jobs[argv[-1]]
        if job["state"] == "RUN" and ".hold." not in job["name"]:
            self.harm(f"killed {job['name']}")
        if job["state"] not in ("PEND", "RUN"):
            raise Refusal(f"Job <{job['id']}>: Job has already finished")
        if option(argv, "-s"):
            if process := self.processes.get(job["id"]):
                os.killpg(process.pid, signal.Signals["SIG" + option(argv, "-s")])
            return f"Job <{job['id']}> is being signaled\n"
        if process := self.processes.pop(job["id"], None):
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        job.update(state="EXIT", code=130)
        with open("ends", "a") as file:
            print("EXIT", file=file)
        return f"Job <{job['id']}> is being terminated\n"

    def badmin(self, argv, _):
        self.closes[argv[-1]] = option(argv, "-C") if argv[0] == "hclose" else None
        with open("closes", "a") as file:
            print(argv[0], argv[-1], file=file)
        return "done\n"

    def lsrun(self, argv, script):
        if not self.settings["has_lsrun"]:
            raise Refusal("lsrun: permission denied")
        done = subprocess.run(
            [*self.on_host(argv[1]), *argv[2:]], input=script, capture_output=True, text=True
        )
        return done.returncode, done.stdout, done.stderr

    def bqueues(self, argv, _):
        queues = [each for each in self.settings["queues"] if argv[1:] in ([], [each["name"]])]
        return "\n".join(QUEUE.format(**PLAIN_QUEUE | each) for each in queues)

    def bhosts(self, argv, _):
        closes, jobs = self.stale()
        if "ngpus" in (option(argv, "-R") or ""):
            raise Refusal("No matching host found")
        names = [] if "-R" in argv or GROUP in argv else argv[1:]
        text = ""
        for host, comment in closes.items():
            used = sum(job["slots"] for job in self.running(host, jobs))
            status = "closed_Adm" if comment is not None else "closed_Full" if used >= SLOTS else "ok"
            block = f"HOST  {host}\nSTATUS CPUF JL/U MAX NJOBS RUN SSUSP USUSP RSV DISPATCH_WINDOW\n"
            block += f"{status} 60.00 - {SLOTS} {used} {used} 0 0 0 -\n\n"
            block += f' ADMIN ACTION COMMENT: "{comment}"\n\n' if comment else ""
            text += block if host in names or not names else ""
        return text

    def bjobs(self, argv, _):
        _, jobs = self.stale()
        if "-l" in argv:
            return self.describe(jobs, argv[-1])
        rows = [job for job in jobs.values() if job["state"] in ("PEND", "RUN")]
        if not rows:
            raise Refusal("No unfinished job found")
        text = "JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME\n"
        for job in rows:
            where = (
                f"{job['slots']}*{job['host'] if '-X' in argv else GROUP}" if job["state"] == "RUN" else "-"
            )
            cells = [job["id"], job["user"], job["state"], "low", "login1", where, job["name"]]
            text += " ".join(cells) + " Aug  4 12:28 2030\n"
        return text

    def describe(self, jobs, number):
        if number not in jobs:
            raise Refusal(f"Job <{number}> is not found")
        job, when = jobs[number], "Mon Aug  4 12:28:51 2030:"
        text = folded(
            f"Job <{number}>, Job Name <{job['name']}>, User <root>, Project <default>, "
            f"Status <{job['state']}>, Queue <low>, Command <#!/bin/sh>"
        )
        text += folded(f"{when} Submitted from host <login1>, CWD </>, Specified Hosts <{job['host']}>;")
        if job["state"] == "EXIT":
            text += folded(f"{when} Exited with exit code {job['code']}. The CPU time used is 0.1 seconds.")
        return "\n" + text

    def serve(self):
        with socket.create_server("socket", family=socket.AF_UNIX) as listener:
            while True:
                next_tick = time.monotonic() + 0.05
                while select.select([listener], [], [], max(0, next_tick - time.monotonic()))[0]:
                    with listener.accept()[0] as client:
                        self.answer(client)
                self.tick()
                self.remember()

    def answer(self, client):
        command, argv, given = json.load(client.makefile())
        try:
            reply = getattr(self, command)(argv, given)
        except Refusal as refusal:
            reply = 255, "", f"{refusal}\n"
        self.remember()
        client.sendall(json.dumps((0, reply, "") if isinstance(reply, str) else reply).encode())


if __name__ == "__main__":
    BatchSystem(json.loads(sys.argv[1])).serve()
