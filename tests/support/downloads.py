"""Debian's packages, fetched once and unpacked in the user's cache, but never installed."""

import os
import subprocess
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nodeward"


def unpacked(name: str, download: str, finish: str = ":") -> Path:
    """Two shell scripts: one fetches .debs into its directory, and one may change their files, in `new`."""
    home = CACHE / name
    script = f"""set -e; work=$(mktemp -d -p "${{0%/*}}"); trap 'rm -r "$work"' EXIT; cd "$work"
        {download}
        for package in *.deb; do dpkg-deb -x "$package" new; done
        {finish}
        mv -T new "$0" || [ -d "$0" ]"""
    if not home.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        subprocess.run(["sh", "-c", script, home], check=True, capture_output=True, text=True)
    return home
