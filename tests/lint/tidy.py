"""tidy.py CLANG_TIDY BUILD_DIR: runs clang-tidy on every source that has not passed in its present form.

A pass is remembered under a hash of all that could change it: the tool, its settings, the compiler's flags,
and the text of the source and of every header that it includes. The checkout's own path plays no part.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nodeward" / "tidy"


@functools.lru_cache(maxsize=None)
def digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


def key_of(entry: dict[str, str], tool_version: str) -> str:
    command = shlex.split(entry["command"])
    flags = [flag for flag in command[: command.index("-o")] if flag != "-Werror"]
    rule = subprocess.check_output([*flags, "-M", entry["file"]], text=True)
    inputs = shlex.split(rule.replace("\\\n", " "))[1:]
    settings = [str(ROOT / ".clang-tidy"), str(ROOT / "tests" / ".clang-tidy")]
    key = hashlib.sha256(" ".join([tool_version, *flags, entry["file"]]).replace(str(ROOT), "").encode())
    for path in settings + inputs:
        key.update(digest(path))
    return key.hexdigest()


def main(tool: str, build: str) -> int:
    version = subprocess.check_output([tool, "--version"], text=True).split("Host CPU")[0]
    entries = json.loads((Path(build) / "compile_commands.json").read_text())
    CACHE.mkdir(parents=True, exist_ok=True)

    def check(entry: dict[str, str]) -> str:
        stamp = CACHE / key_of(entry, version)
        if stamp.exists():
            return "cached"
        command = [tool, "--quiet", "-p", build, "--extra-arg=-Wno-unknown-warning-option", entry["file"]]
        run = subprocess.run(command, capture_output=True, text=True)
        if run.returncode != 0:
            print(run.stdout or run.stderr, flush=True)
            return "failed"
        stamp.touch()
        return "clean"

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = list(pool.map(check, entries))
    print(
        "clang-tidy:", ", ".join(f"{outcomes.count(kind)} {kind}" for kind in ("clean", "cached", "failed"))
    )
    return 1 if "failed" in outcomes or not outcomes else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
