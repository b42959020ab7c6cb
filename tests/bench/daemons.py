"""Private nodewardd instances for the benchmarks, and what /proc says of them."""

import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

from report import BIN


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


class Instance:
    def __init__(self, work: Path, name: str, *options: str) -> None:
        self.work, self.directory = work, work / name
        self.env = {"PATH": os.defpath, "NODEWARD_DIR": str(self.directory), "LSF_ENVDIR": str(work)}
        argv = [str(BIN / "nodewardd"), "--dir", str(self.directory), "--name", name, *options]
        argv += ["--key", str(work / "key")]
        self.process = subprocess.Popen(argv, env=self.env, stderr=subprocess.DEVNULL)

    def run(self, *arguments: str, check: bool = True) -> str:
        argv = [str(BIN / "nodeward"), *arguments]
        return subprocess.run(
            argv, env=self.env, cwd=self.work, check=check, capture_output=True, text=True
        ).stdout


@contextmanager
def instances(slots: int) -> Iterator[Callable[..., Instance]]:
    """Gives a function that starts one. Their state is in the build directory, so syncs are real."""
    started: list[Instance] = []
    with tempfile.TemporaryDirectory(dir=BIN.parent) as name:
        work = Path(name)
        (work / "lsb.hosts").write_text(f"Begin Host\nHOST_NAME MXJ\ndefault {slots}\nEnd Host\n")

        def start(host: str, *options: str) -> Instance:
            started.append(instance := Instance(work, host, *options))
            if "--join" not in options:
                wait_until(lambda: instance.run("lsid", check=False) != "")
            return instance

        try:
            subprocess.run([BIN / "nodeward", "keygen", work / "key"], check=True, stdout=subprocess.DEVNULL)
            yield start
        finally:
            for instance in started:
                instance.process.terminate()
            for instance in started:
                instance.process.wait()
