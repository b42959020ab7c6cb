"""A stand-in LIM: starts an ELIM as volclava does, and holds every read to the protocol."""

import math
import os
import re
import select
import signal
import subprocess
import time

from harness import clean_env

LEFT_OPEN = "HUP INT QUIT TERM PIPE ILL TRAP FPE BUS SEGV"
BUILT_IN = "r15s r1m r15m ut pg io ls it tmp swp mem"


def open_lim_env(resources):
    return {"LSF_MASTER": "N", "LSF_RESOURCES": resources, "LS_ELIM_RESOURCES": f"{BUILT_IN} {resources}"}


def ibm_lim_env(resources):
    return {"LSF_MASTER": "N", "LSF_RESOURCES": resources, "ELIM_ABORT_VALUE": 99}


class Lim:
    def __init__(self, *argv, env=None, stderr=None, block_all=False):
        def hand_down_state():
            left_open = set() if block_all else {signal.Signals[f"SIG{name}"] for name in LEFT_OPEN.split()}
            signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - left_open)
            if stderr is None:
                os.close(2)

        # In packet mode a read returns one write, which shows that each line is one write.
        self.pipe, theirs = os.pipe2(os.O_DIRECT | os.O_CLOEXEC)
        self.process = subprocess.Popen(
            [str(word) for word in argv],
            env=clean_env(**(env or {})),
            stdin=subprocess.DEVNULL,
            stdout=theirs,
            stderr=stderr,
            cwd="/tmp",
            preexec_fn=hand_down_state,
        )
        os.close(theirs)
        self.started = time.monotonic()
        self.load = {}  # as in a real LIM, a value stays until it is replaced

    def read(self, seconds=40):
        assert select.select([self.pipe], [], [], seconds)[0], "no line came"
        text = os.read(self.pipe, 65536).decode()
        assert re.fullmatch(r"\d+( [^\s\d]\S{0,38} \S{1,39})*\n", text), f"not one whole line: {text!r}"
        count, *tokens = text.split()
        line = dict(zip(tokens[::2], tokens[1::2]))
        assert int(count) == len(line) == len(tokens) / 2
        for name, value in line.items():
            assert name.startswith("text") or math.isfinite(float(value))
        self.load |= line
        return line

    def read_until(self, **expected):
        deadline = time.monotonic() + 60
        while any(self.load.get(name) != str(value) for name, value in expected.items()):
            assert time.monotonic() < deadline, f"wanted {expected}, have {self.load}"
            self.read()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(10)
        finally:
            self.process.kill()
            os.close(self.pipe)
