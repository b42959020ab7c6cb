"""Checks that a library includes only from itself and from those above it in CMakeLists.txt."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def main() -> int:
    order = re.findall(
        r"^add_subdirectory\((?!tests)(\S+)\)", (ROOT / "CMakeLists.txt").read_text(), re.MULTILINE
    )
    breaches = [
        f"{source.relative_to(ROOT)}: includes from {folder}/, which is not above {library}/"
        for place, library in enumerate(order)
        for source in sorted((ROOT / library).glob("*.[ch]pp"))
        for folder in re.findall(r'^#include "(.*)/[^/]*"', source.read_text(), re.MULTILINE)
        if folder not in order[: place + 1]
    ]
    if not order:
        breaches.append("CMakeLists.txt lists no library")
    for breach in breaches:
        print(breach, file=sys.stderr)
    return 1 if breaches else 0


if __name__ == "__main__":
    sys.exit(main())
