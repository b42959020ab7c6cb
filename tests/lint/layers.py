"""Checks the libraries' includes against the links that their CMakeLists.txt files declare."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# What runs under any scheduler: elim.disk, nodeward-bind, and the daemon's part on every node.
NODE_SIDE = ("elim", "agent/cores/bind", "agent/node")


def breaches(root: Path) -> Iterator[str]:
    folders = re.findall(
        r"^add_subdirectory\((?!tests|packaging)(\S+)\)", (root / "CMakeLists.txt").read_text(), re.M
    )
    folder_of: dict[str, str] = {}
    reach: dict[str, set[str]] = {}
    for folder in folders:
        declared = re.findall(
            r"^nodeward_library\((.*)\)", (root / folder / "CMakeLists.txt").read_text(), re.M
        )
        name, *links = declared[0].split()
        reach[folder] = {folder}
        for link in links:
            if link in folder_of:
                reach[folder] |= reach[folder_of[link]]
            else:
                yield f"{folder}: links to {link}, which is not above it in CMakeLists.txt"
        folder_of[name] = folder
        for source in sorted((root / folder).glob("*.[ch]pp")):
            for included in re.findall(r'^#include "(.*)/[^/]*"', source.read_text(), re.M):
                if included not in reach[folder]:
                    yield f"{source.relative_to(root)}: {name} does not link to {included}/"
    for folder in NODE_SIDE:
        for reached in sorted(reach[folder]):
            if reached.startswith("agent/batch/"):
                yield f"{folder}: reaches {reached}/, but the node side must work without the dispatcher"


if __name__ == "__main__":
    sys.exit("\n".join(breaches(ROOT)) or None)
