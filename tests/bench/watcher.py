"""An ELIM under a stand-in LIM, whose CPU time is read from outside."""

import subprocess
import time
from pathlib import Path

from daemons import children_of
from report import BIN

ENV = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LSF_ENVDIR": "/nonexistent", "LANG": "C.UTF-8"}
ELIM = str(BIN / "elim.disk")


def cpu_ns(pid: int) -> int:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


class Watcher:
    def __init__(self, *argv: str, resources: str) -> None:
        self.argv, self.env = argv, ENV | {"LSF_RESOURCES": resources}

    def __enter__(self) -> "Watcher":
        self.process = subprocess.Popen(self.argv, stdout=subprocess.PIPE, env=self.env)
        assert self.process.stdout
        self.first_line = self.process.stdout.readline().decode()
        assert self.first_line, "the ELIM ended"
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def family(self) -> list[int]:
        return [self.process.pid, *children_of(self.process.pid)]

    def cpu_us_over(self, seconds: float) -> float:
        time.sleep(13)  # until the children have started, and so that neither end falls on a pass
        family = self.family()
        before = sum(map(cpu_ns, family))
        time.sleep(seconds)
        assert self.family() == family, "a child has ended, and its time would be lost"
        return (sum(map(cpu_ns, family)) - before) / 1000
