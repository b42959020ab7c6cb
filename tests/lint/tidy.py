"""tidy.py CLANG_TIDY BUILD_DIR [FOLDER...]: runs clang-tidy on what has not passed in its present form.

clang-tidy spends seconds on the standard headers of any source, so a folder's sources are checked as
one, unless each is a program of its own.

A pass is remembered under a hash of all that could change it: the tool, its settings, the compiler's flags,
and the text of the sources and of every header that they include. The checkout's own path plays no part.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nodeward" / "tidy"
# The analyser follows included sources only below a file with this name.
UNIFIED = "UnifiedSource.cpp"
ANALYSER = ["-Xclang", "-analyzer-config", "-Xclang", "c++-stdlib-inlining=false,max-nodes=20000"]


@functools.lru_cache(maxsize=None)
def digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


class Batch:
    def __init__(self, command: list[str], sources: list[str], work: str) -> None:
        self.command, self.sources = command, sources
        self.unified = Path(tempfile.mkdtemp(dir=work)) / UNIFIED
        lines = [f'#include "{source}"  // NOLINT(bugprone-suspicious-include)\n' for source in sources]
        self.unified.write_text("".join(lines))

    def key(self, version: str) -> str:
        rule = subprocess.check_output([*self.command, "-M", self.unified], text=True)
        inputs = shlex.split(rule.replace("\\\n", " "))[2:]
        key = hashlib.sha256(" ".join([version, *self.command, *inputs]).replace(str(ROOT), "").encode())
        for path in [str(ROOT / ".clang-tidy"), __file__, *inputs]:
            key.update(digest(path))
        return key.hexdigest()

    def findings(self, tool: str) -> str:
        options = ["--quiet", f"--config-file={ROOT}/.clang-tidy"]
        if Path(self.sources[0]).is_relative_to(ROOT / "tests"):
            options.append("--checks=-clang-analyzer-*")  # it spends its whole budget in GoogleTest's macros
        flags = [*self.command[1:], "-w", *ANALYSER]
        run = subprocess.run([tool, *options, self.unified, "--", *flags], capture_output=True, text=True)
        return "" if run.returncode == 0 else run.stdout or run.stderr or f"{tool} failed on {self.sources}"


def sources_in(compiled: Path) -> list[Path]:
    """The build compiles a library as one generated file, which includes the library's sources."""
    if compiled.parent.name != "Unity":
        return [compiled]
    return [Path(name) for name in re.findall(r'^#include "(.*)"', compiled.read_text(), re.MULTILINE)]


def compilations(build: str) -> Iterator[tuple[Path, list[str]]]:
    for entry in json.loads((Path(build) / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        yield from ((source, words) for source in sources_in(Path(entry["file"])))


def batches(build: str, folders: list[str], work: str) -> list[Batch]:
    groups: dict[Path, tuple[list[str], list[str]]] = {}
    for source, words in compilations(build):
        if folders and not any(source.is_relative_to(ROOT / folder) for folder in folders):
            continue
        is_program = source.is_relative_to(ROOT / "tests") and not source.name.endswith("_test.cpp")
        command, sources = groups.setdefault(source if is_program else source.parent, ([words[0]], []))
        for word, following in zip(words, words[1:]):
            flag = f"-isystem{following}" if word == "-isystem" else word
            if flag.startswith(("-D", "-I", "-isystem", "-std")) and flag not in command:
                command.append(flag)
        if str(source) not in sources:  # a `main` may be in two programs
            sources.append(str(source))
    return [Batch(*group, work) for group in sorted(groups.values(), key=lambda group: -len(group[1]))]


def main(tool: str, build: str, *folders: str) -> int:
    version = subprocess.check_output([tool, "--version"], text=True).split("Host CPU")[0]
    CACHE.mkdir(parents=True, exist_ok=True)

    def check(batch: Batch) -> str:
        stamp = CACHE / batch.key(version)
        if stamp.exists():
            return "cached"
        if findings := batch.findings(tool):
            print(findings, flush=True)
            return "failed"
        stamp.touch()
        return "clean"

    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(check, batches(build, list(folders), work)))
    counts = ", ".join(f"{outcomes.count(kind)} {kind}" for kind in ("clean", "cached", "failed"))
    print(f"clang-tidy, by folder: {counts}")
    return 1 if "failed" in outcomes or not outcomes else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
