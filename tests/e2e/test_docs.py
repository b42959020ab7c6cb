"""The manual's examples print what the manual shows."""

import re

import pytest
from harness import BIN, CHECKOUT, run


@pytest.mark.parametrize("page", ["README.md", "docs/requirements.md", "docs/compute-units.md"])
def test_examples(page):
    examples = re.findall(
        r"^\$ (nodeward.*)\n((?:(?!\$|```).*\n)*)", (CHECKOUT / page).read_text(), re.MULTILINE
    )
    assert examples
    for command, shown in examples:
        assert run("sh", "-c", f"{BIN}/{command} 2>&1", status=None, cwd=CHECKOUT).stdout == shown
