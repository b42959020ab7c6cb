"""Private nodewardd instances for the benchmarks, and what /proc says of them."""

import os
import re
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Callable, Iterator

from report import BIN

SERIAL = "7654321"
SUBMITTED = 1  # its position among the kinds of reply


def wait_until(condition: Callable[[], bool], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def proc_number(pid: int, file: str, key: str) -> int:
    found = re.search(rf"(?m)^{key}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text())
    assert found, key
    return int(found[1])


def cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def children_of(parent: int) -> list[int]:
    """Of its first thread. None if it has gone."""
    with suppress(OSError):
        return [int(pid) for pid in Path(f"/proc/{parent}/task/{parent}/children").read_text().split()]
    return []


def cpu_ms_with_children(pid: int) -> float:
    """With those that it has reaped, and those that are still there."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = cpu_seconds(pid) + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    for child in children_of(pid):
        with suppress(OSError):
            seconds += cpu_seconds(child)
    return 1000 * seconds


def proportional_mib(pid: int) -> float:
    """With its children. A page that several processes share is divided among them."""
    return sum(proc_number(each, "smaps_rollup", "Pss") for each in [pid, *children_of(pid)]) / 1024


class Instance:
    def __init__(self, work: Path, name: str, *options: str) -> None:
        self.work, self.directory = work, work / name
        self.env = {"PATH": os.defpath, "NODEWARD_DIR": str(self.directory), "LSF_ENVDIR": str(work)}
        self.argv = [str(BIN / "nodewardd"), "--dir", str(self.directory), "--name", name, *options]
        self.argv += ["--key", str(work / "key")]
        self.process = subprocess.Popen(self.argv, env=self.env, stderr=subprocess.DEVNULL)

    def wait_until_ready(self) -> None:
        wait_until(lambda: self.run("lsid", check=False) != "")

    def restart(self) -> None:
        self.process.kill()
        self.process.wait()
        self.process = subprocess.Popen(self.argv, env=self.env, stderr=subprocess.DEVNULL)
        self.wait_until_ready()

    def submit_many(self, count: int, *arguments: str) -> None:
        """Replays one bsub's request, with 1, 2, 3... in the place of SERIAL."""
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(str(self.work / "socket"))
            server.listen()
            argv, env = [str(BIN / "nodeward"), "bsub", *arguments], self.env | {
                "NODEWARD_DIR": str(self.work)
            }
            with subprocess.Popen(argv, env=env, cwd=self.work, stderr=subprocess.DEVNULL), server.accept()[
                0
            ] as bsub:
                request = bsub.recv(1 << 20)
        (self.work / "socket").unlink()
        for first in range(1, count + 1, 200):
            clients = [socket.socket(socket.AF_UNIX) for _ in range(min(200, count + 1 - first))]
            for number, client in enumerate(clients, first):
                client.connect(str(self.directory / "socket"))
                client.sendall(request.replace(SERIAL.encode(), b"%07d" % number))
            for client in clients:
                reply = client.recv(4096)
                assert reply[5] == SUBMITTED, reply
                client.close()

    def run(self, *arguments: str, check: bool = True) -> str:
        argv = [str(BIN / "nodeward"), *arguments]
        return subprocess.run(
            argv, env=self.env, cwd=self.work, check=check, capture_output=True, text=True
        ).stdout


@contextmanager
def instances(slots: int, files: dict[str, str] | None = None) -> Iterator[Callable[..., Instance]]:
    """Gives a function that starts one. Their state is in the build directory, so syncs are real."""
    started: list[Instance] = []
    with tempfile.TemporaryDirectory(dir=BIN.parent) as name:
        work = Path(name)
        (work / "lsb.hosts").write_text(f"Begin Host\nHOST_NAME MXJ\ndefault {slots}\nEnd Host\n")
        for file, text in (files or {}).items():
            with open(work / file, "a") as out:
                out.write(text)

        def start(host: str, *options: str) -> Instance:
            started.append(instance := Instance(work, host, *options))
            if "--join" not in options:
                instance.wait_until_ready()
            return instance

        try:
            subprocess.run([BIN / "nodeward", "keygen", work / "key"], check=True, stdout=subprocess.DEVNULL)
            yield start
        finally:
            for instance in started:
                instance.process.terminate()
            for instance in started:
                instance.process.wait()
