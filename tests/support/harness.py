"""What the end-to-end tests share: the built programs, a clean environment, and polling."""

import os
import subprocess
import time
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
BIN = CHECKOUT / "build" / "bin"
ELIM = BIN / "elim.disk"
BIND = BIN / "nodeward-bind"
TOPOLOGY = BIN / "nodeward-topology"
NODEWARD = BIN / "nodeward"
PRETEND = BIN / "libpretend.so"
NOBODY = 65534

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as several users")


def clean_env(**variables):
    """No variable or file of a real LSF, MPI or Slurm on this machine reaches the program."""
    base = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LSF_ENVDIR": "/nonexistent"}
    return base | {name: str(value) for name, value in variables.items()}


def run(*argv, status=0, env=None, **options):
    argv = [str(word) for word in argv]
    done = subprocess.run(
        argv, env=clean_env(**(env or {})), capture_output=True, text=True, timeout=120, **options
    )
    assert status is None or done.returncode == status, f"{argv}: {done.returncode}\n{done.stderr}"
    return done


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out waiting for a condition"
        time.sleep(0.01)
    return value


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    path.chmod(mode)
    return path


def lines_of(path):
    return path.read_text().split() if path.exists() else []


def corpus(name):
    """A path in the collection of real machines' files that NODEWARD_CORPUS names."""
    if not os.environ.get("NODEWARD_CORPUS"):
        pytest.skip("NODEWARD_CORPUS is not set, so the real machines' files are not at hand")
    return CHECKOUT / os.environ["NODEWARD_CORPUS"] / name


def unshare(*flags):
    """The command prefix that enters new namespaces, or a skip where the kernel refuses them."""
    prefix = ["unshare", *([] if os.geteuid() == 0 else ["--map-root-user"]), *flags]
    trial = run(*prefix, "true", status=None)
    if trial.returncode != 0:
        pytest.skip(f"cannot make namespaces here: {trial.stderr.strip()}")
    return prefix
