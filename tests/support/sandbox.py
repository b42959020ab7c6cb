"""A private machine made of namespaces: its own processes, network, host name, /run and /etc/hosts.

Leaving it ends all that runs inside, and nothing inside can reboot or reach the real machine's services.
"""

import os
import subprocess
from pathlib import Path
from types import TracebackType
from typing import Mapping, Optional, TypeVar

Self = TypeVar("Self", bound="Sandbox")

# Some daemons cannot resolve 127.0.0.1 while it is the only address.
INIT = """set -e
hostname host1; ip link set lo up; ip addr add 127.0.0.2/8 dev lo
mount -t tmpfs -o mode=755 none /run
echo '127.0.0.1 host1 localhost' >/run/hosts; mount --bind /run/hosts /etc/hosts
echo ready; read -r _
"""


class Unavailable(Exception):
    """This machine cannot run the rig; the message says why."""


class Sandbox:
    def __init__(self) -> None:
        self.env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LSF_ENVDIR": "/nonexistent"}

    def __enter__(self: Self) -> Self:
        if os.geteuid() != 0:
            raise Unavailable("needs root, to make namespaces in which daemons can change user")
        unshare = "unshare --net --uts --mount --pid --fork --mount-proc --kill-child bash -c".split()
        pipe = subprocess.PIPE
        self.init = subprocess.Popen([*unshare, INIT], env=self.env, stdin=pipe, stdout=pipe, stderr=pipe)
        assert self.init.stdout
        if not self.init.stdout.readline():
            raise Unavailable(f"cannot make namespaces here: {self.init.communicate()[1].decode().strip()}")
        try:
            self.set_up()
        except BaseException:
            self.init.communicate()
            raise
        return self

    def __exit__(self, kind: object, error: object, traceback: Optional[TracebackType]) -> None:
        self.init.communicate()  # at the end of its input process 1 exits, and the kernel ends the rest

    def set_up(self) -> None:
        """For a subclass to start its daemons."""

    def path(self, inside: str) -> Path:
        """A file of the sandbox, as seen from outside."""
        return Path(f"/proc/{self.init.pid}/root{inside}")

    def command(self, *argv: object, cwd: object = "/run") -> list[str]:
        """The argument vector that runs `argv` inside. Give it `self.env`."""
        spaces = f"/proc/{self.init.pid}/ns"
        enter = [f"--net={spaces}/net", f"--uts={spaces}/uts", f"--mount={spaces}/mnt"]
        return ["nsenter", *enter, f"--pid={spaces}/pid_for_children", "env", "-C", *map(str, (cwd, *argv))]

    def run(
        self,
        *argv: object,
        status: Optional[int] = 0,
        env: Optional[Mapping[str, object]] = None,
        cwd: object = "/run",
        stdin: str = "",
        seconds: float = 120,
    ) -> "subprocess.CompletedProcess[str]":
        variables = self.env | {name: str(value) for name, value in (env or {}).items()}
        command = self.command(*argv, cwd=cwd)
        done = subprocess.run(
            command, env=variables, input=stdin, capture_output=True, text=True, timeout=seconds
        )
        assert (
            status is None or done.returncode == status
        ), f"{argv}: {done.returncode}\n{done.stdout}{done.stderr}"
        return done
