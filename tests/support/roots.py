"""Made-up captures of /proc and /sys, for elim.disk --replay and --root."""

import threading
import time

from harness import ELIM, run, write

UNKNOWN = 2147483647


def stats(name, busy=0, ms=None, done=None, sectors=None, queue=None, in_flight=0, number="8 0"):
    """A 20-column line. By default the disk's other counters move along with its busy time."""
    ms, done, sectors = (busy if value is None else value for value in (ms, done, sectors))
    queue = ms if queue is None else queue
    return f"{number} {name} {done} 0 {sectors} {ms} 0 0 0 0 {in_flight} {busy} {queue} 0 0 0 0 0 0"


class Root:
    def __init__(self, path, uptime, lines):
        self.path = path
        self.file("proc/uptime", f"{uptime} 0.00")
        self.file("proc/diskstats", "\n".join(lines))

    def file(self, name, text):
        write(self.path / name, f"{text}\n")

    def link(self, name, target):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).symlink_to(target)

    def disk(self, name, rotational=1, bus="pci0/ata1/host0", device=True, files=()):
        entry = name.replace("/", "!")
        home = f"devices/{bus}/block/{entry}"
        self.link(f"sys/block/{entry}", f"../{home}")
        self.file(f"sys/{home}/queue/rotational", rotational)
        if device:
            self.file(f"sys/{home}/device/model", "test")
        for file, text in dict(files).items():
            self.file(f"sys/{home}/{file}", text)


class Captures:
    """A series of roots, ten seconds apart."""

    def __init__(self, directory, *samples):
        self.directory = directory
        self.roots = [Root(directory / f"r{i}", 100 + 10 * i, lines) for i, lines in enumerate(samples)]

    def disk(self, *arguments, **options):
        for root in self.roots:
            root.disk(*arguments, **options)
        return self

    def file(self, name, *texts):
        """One text for every root, or one for each; None leaves the file out."""
        for root, text in zip(self.roots, texts * len(self.roots)):
            if text is not None:
                root.file(name, text)
        return self

    def link(self, name, target):
        for root in self.roots:
            root.link(name, target)
        return self

    def run(self, *arguments, conf=None, **options):
        if conf is not None:
            arguments += ("--config", write(self.directory / "nodeward.conf", conf))
        return run(ELIM, *arguments, "--replay", *(root.path for root in self.roots), **options)

    def lines(self, *arguments, **options):
        return self.run(*arguments, **options).stdout.splitlines()


def busy_disks(directory, **percent):
    """Two roots between which each named disk was that busy."""
    numbers = {name: f"8 {16 * place}" for place, name in enumerate(percent)}
    return Captures(
        directory,
        [stats(name, number=numbers[name]) for name in percent],
        [stats(name, 100 * share, number=numbers[name]) for name, share in percent.items()],
    )


class LiveRoot(Root):
    """A root with one disk, sda, whose counters follow `busy_percent` while it is entered."""

    def __init__(self, path):
        super().__init__(path, 100, [stats("sda")])
        self.disk("sda", files={"device/state": "running"})
        self.busy_percent, self.in_flight = 0, 0
        self.stopped = threading.Event()
        self.thread = threading.Thread(target=self._count)

    def set_state(self, state):
        write(self.path / "draft.state", state).rename(self.path / "sys/block/sda/device/state")

    def _count(self):
        busy_ms, last = 0.0, time.monotonic()
        while not self.stopped.wait(0.03):
            now = time.monotonic()
            busy_ms, last = busy_ms + 10 * self.busy_percent * (now - last), now
            line = stats("sda", int(busy_ms), in_flight=self.in_flight)
            for name, text in (("diskstats", line), ("uptime", f"{now:.2f} 0")):
                write(self.path / "draft", text + "\n").rename(self.path / "proc" / name)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self.thread.join()
