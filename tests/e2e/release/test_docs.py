"""The manual's commands run, and print what the manual shows."""

import re
import shlex

import pytest
from cluster import LSF_BIN, NODEWARDD
from harness import BIN, CHECKOUT, run, wait_until
from sandbox import Sandbox, Unavailable
from sites import Site

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *CHECKOUT.glob("docs/**/*.md")]

# What is installed or edited from here on lands in the sandbox's memory.
SCRATCH_MACHINE = """set -e
hostname node01
for top in usr etc var opt; do
  mkdir -p /run/layers/$top/new /run/layers/$top/work
  mount -t overlay none -o lowerdir=/$top,upperdir=/run/layers/$top/new,workdir=/run/layers/$top/work /$top
done
mkdir /run/checkout && mount --rbind "$0" /run/checkout
mount -t tmpfs none /tmp
rm -rf /opt/volclava /etc/nodeward /var/lib/man-db/auto-update
echo 'APT::Get::Assume-Yes "true";' >/etc/apt/apt.conf.d/yes
"""


def examples(page):
    found = re.findall(r"^\$ (.*)\n((?:(?!\$|```).*\n)*)", (CHECKOUT / page).read_text(), re.MULTILINE)
    assert found
    return found


def pattern_of(shown):
    """`...` is any lines. Only a backup's time and a host's load may differ."""
    parts = []
    for line in shown.splitlines():
        part = re.sub(r"\d{8}\\-\d{6}", r"[-.\\d]+", re.escape(line)) + "\n"
        if line.startswith("HOST_NAME"):
            part = " +".join(line.split()) + "\n"
        if line.startswith("node01 "):
            part = r"node01 +ok +\d+\.\d +(-|\d+\.\d)\n"
        parts.append(r"(.*\n)*" if line == "..." else part)
    return "".join(parts)


class Newcomer(Sandbox):
    """Root on a machine with volclava's files. A private nodewardd stands in for volclava's daemons."""

    def set_up(self):
        made = self.run("sh", "-c", SCRATCH_MACHINE, CHECKOUT, status=None)
        if made.returncode != 0:
            raise Unavailable(f"cannot overlay this machine's directories: {made.stderr}")
        site = Site(self.path("/opt/volclava"), "volclava")
        site.lsf_conf.write_text(site.lsf_conf.read_text().replace(str(self.path("")), ""))
        daemon, commands = (f"/run/checkout/{path.relative_to(CHECKOUT)}" for path in (NODEWARDD, LSF_BIN))
        self.env |= {"LSF_ENVDIR": "/opt/volclava/etc", "NODEWARD_DIR": "/run/lsf"}
        self.env["PATH"] += f":{commands}"
        self.run("sh", "-c", f"{daemon} --dir /run/lsf >/run/lsf.log 2>&1 &")
        wait_until(lambda: self.run("lsid", status=None).returncode == 0)

    def types(self, command, status=0):
        return self.run("bash", "-c", f"exec 2>&1; {command}", cwd="/run/checkout", status=status).stdout


@pytest.mark.parametrize(
    "pages",
    [
        pytest.param("README.md", marks=pytest.mark.portable),
        pytest.param("docs/quickstart.zh.md", marks=pytest.mark.portable),
        pytest.param("docs/setup.md docs/diagnosis.md", marks=pytest.mark.vm),
    ],
)
def test_a_newcomers_session(pages):
    if not list(BIN.parent.glob("*.deb" if "setup" in pages else "*.el8.*.rpm")):
        pytest.skip("the packages that these pages install have not been made")
    try:
        with Newcomer() as root:
            for command, shown in [example for page in pages.split() for example in examples(page)]:
                if command.startswith("./dev"):
                    continue  # it has made the packages
                command = command.replace("dnf install", "rpm --dbpath /tmp/rpm --install --nodeps")
                if command.startswith("lsload"):
                    wait_until(lambda: re.fullmatch(pattern_of(shown), root.types(command)))
                    continue
                # A doctor's verdict depends on the machine, and the ELIM that is checked is a bad one.
                printed = root.types(command, None if re.search("doctor|elim-check", command) else 0)
                assert re.fullmatch(pattern_of(shown), printed), f"$ {command}\n{printed}"
    except Unavailable as why:
        pytest.skip(str(why))


@pytest.mark.parametrize("page", ["docs/requirements.md", "docs/dispatcher/compute-units.md"])
def test_examples(page):
    for command, shown in examples(page):
        assert run("sh", "-c", f"{BIN}/{command} 2>&1", status=None, cwd=CHECKOUT).stdout == shown


def test_ci_runs_the_readmes_dev_commands():
    shown = re.findall(r"^\./dev.*", (CHECKOUT / "README.md").read_text(), re.MULTILINE)
    in_ci = [line.split() for line in (CHECKOUT / ".ci/run").read_text().splitlines()]
    assert shown and all(shlex.split(command, comments=True) in in_ci for command in shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        # Only these are installed.
        assert target.resolve().relative_to(CHECKOUT).parts[0] in ("README.md", "CHANGELOG.md", "docs")
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
