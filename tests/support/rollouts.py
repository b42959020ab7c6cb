"""`nodeward maintain` inside a sandbox, where the reboot command and the boot id are stand-ins."""

import fcntl
import json
import os
import struct
import time

import pytest
from harness import NODEWARD, wait_until, write
from sandbox import Unavailable

# Each hook is a shell script that a test may put in the work directory.
REBOOT = """#!/bin/sh
cd "$(dirname "$0")"
echo "reboot $NODEWARD_HOST" >>events
[ ! -e on-reboot ] || . ./on-reboot
cat /proc/sys/kernel/random/uuid >"boot.$NODEWARD_HOST"
"""
# All hosts are this machine, so their remote shell is a local one.
REMOTE = '#!/bin/sh\nshift\nexec "$@"\n'


def entered(sandbox):
    """The body of a fixture: yields the sandbox, or skips with the reason why there can be none."""
    try:
        with sandbox:
            yield sandbox
    except Unavailable as reason:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(reason))


class Maintainer:
    """Runs the command, and keeps in `events` what scripts and reboots have happened."""

    def __init__(self, sandbox, work, hosts, env=()):
        self.sandbox, self.work = sandbox, work
        for host in hosts:
            write(work / f"boot.{host}", "first\n")
        self.events_file = write(work / "events", "")
        self.env = {
            "MAINTAIN_DIR": work / "maintenance",
            "MAINTAIN_REBOOT_COMMAND": write(work / "stand-in-reboot", REBOOT, 0o755),
            "MAINTAIN_BOOT_ID_FILE": work / "boot.%h",
            "MAINTAIN_REMOTE_COMMAND": write(work / "remote", REMOTE, 0o755),
            "MAINTAIN_POLL": 0.2,
            **dict(env),
        }

    def run(self, *arguments, env=(), **options):
        return self.sandbox.run(NODEWARD, "maintain", *arguments, env=self.env | dict(env), **options)

    def script(self, body=""):
        """`body` can use $W, the work directory, and `pause NAME`, which waits for release(NAME)."""
        text = f"""#!/bin/sh
W={self.work}
pause() {{ until [ -e "$W/go.$1" ]; do sleep 0.05; done; }}
echo "script $NODEWARD_HOST" >>$W/events
{body}
"""
        return write(self.work / "up.sh", text)

    def release(self, *names):
        for name in names:
            write(self.work / f"go.{name}", "")

    def start(self, hosts, *arguments, body="", **options):
        return self.run("start", "--hosts", hosts, "--script", self.script(body), *arguments, **options)

    def start_without_controller(self, *arguments):
        with open(write(self.work / "maintenance/controller.lock", ""), "w") as lock:
            fcntl.fcntl(lock, fcntl.F_OFD_SETLK, struct.pack("hhqqi", fcntl.F_WRLCK, 0, 0, 0, 0))
            self.start(*arguments)

    def kill_controllers_at(self, call):
        """Runs one controller after another to the rollout's end, and yields the hosts' steps after each.

        At its second fsync a step is recorded but not taken; at its second rename, taken but not recorded.
        """
        calls = "fsync" if call == "fsync" else "/^rename"
        strace = f"strace -o /dev/null -e trace={calls} -e inject={calls}:signal=KILL:when=2".split()
        deadline = time.monotonic() + 120
        while self.status()["state"] == "running":
            assert time.monotonic() < deadline, "the rollout makes no progress"
            done = self.sandbox.run(*strace, NODEWARD, "maintain", "run", env=self.env, status=None)
            assert done.returncode in (0, -9, 137), done.stderr
            yield self.hosts()

    def status(self):
        return json.loads(self.run("status", "--json").stdout)

    def hosts(self, key="step"):
        return {host["name"]: host[key] for host in self.status()["hosts"]}

    def wait_for(self, seconds=60, **steps):
        try:
            wait_until(lambda: self.hosts().items() >= steps.items(), seconds)
        except AssertionError:
            raise AssertionError(f"wanted {steps}:\n{self.run('status').stdout}") from None

    def finish(self, status=0):
        return self.run("status", "--wait", status=status).stdout

    def events(self):
        return self.events_file.read_text().splitlines()

    def controller(self):
        """Its pid. Found by the lock that it holds, and so never another test's."""
        lock = self.work / "maintenance" / "controller.lock"
        found = self.sandbox.run("find", "/proc", "-maxdepth", 3, "-lname", lock, status=None).stdout
        (pid,) = {line.split("/")[2] for line in found.splitlines()}
        return pid

    def kill_controller(self):
        self.sandbox.run("kill", "-9", self.controller())
        wait_until(lambda: not self.status()["has_controller"])
