"""Installed as `elim`, it runs the elim.* programs beside it."""

import os
import shutil
from pathlib import Path

import pytest
from harness import ELIM, NOBODY, is_running, needs_root, run, wait_until, write
from lim import BUILT_IN, Lim, open_lim_env
from roots import UNKNOWN, busy_disks


class ServerDir:
    def __init__(self, path):
        self.path = path
        self.root = busy_disks(path, sda=0).disk("sda").roots[0].path
        shutil.copy(ELIM, path / "elim")

    def sibling(self, name, script):
        return write(self.path / f"elim.{name}", f"#!/bin/sh\ncd {self.path}\n{script}\n", 0o755)

    def start(self, program="elim", **env):
        with open(self.path / "log", "w") as log:
            argv = [self.path / program, "--root", self.root, "--interval", "0.05"]
            return Lim(*argv, env={"LSF_ENVDIR": self.path, **env}, stderr=log)

    def text(self, name):
        return (self.path / name).read_text() if (self.path / name).exists() else ""


@pytest.fixture
def server(tmp_path):
    return ServerDir(tmp_path)


def test_it_merges_siblings_and_skips_copies_of_itself(server):
    server.sibling("a", "echo 2 one 1 two 2.5; sleep 100")
    server.sibling("b", "printf '1 three 3 '; sleep 100")
    write(server.path / "elim.plain", "echo 1 four 4; sleep 100\n", 0o755)
    write(server.path / "elim.notes", "#!/bin/sh\necho 1 never 1\n", 0o644)
    write(server.path / "elim.disk", ELIM.read_bytes() + b"another release", 0o755)
    (server.path / "elim.link").symlink_to("elim")
    with server.start() as lim:
        lim.read_until(diskut=0.0, one=1, two=2.5, three=3, four=4)
        pid = lim.process.pid
        assert len(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()) == 3
        assert "never" not in lim.load and server.text("log") == ""


def test_under_its_own_name_it_starts_nobody(server):
    server.sibling("a", "touch started")
    shutil.copy(ELIM, server.path / "elim.disk")
    run(server.path / "elim.disk", "--count", "1")
    assert not (server.path / "started").exists()


def test_a_link_named_elim_looks_beside_the_link(server):
    (server.path / "elim").unlink()
    (server.path / "elim").symlink_to(ELIM)
    server.sibling("a", "echo 1 one 1; sleep 100")
    with server.start() as lim:
        lim.read_until(one=1)


def test_half_lines_and_bad_values_never_pass(server):
    server.sibling("half", "echo 2 half 5; sleep 100")
    server.sibling("bad", "echo Starting up; echo 5 a nan b - c 11,50 d inf fine 7; sleep 100")
    server.sibling(
        "turns", "echo 1 turns 4; until [ -e go ]; do sleep .01; done; echo 1 turns N/A; sleep 100"
    )
    with server.start() as lim:
        lim.read_until(fine=7, turns=4)
        (server.path / "go").touch()
        lim.read_until(turns=UNKNOWN)
        assert set(lim.load) == {"diskut", "fine", "turns"}
    assert "elim.bad: `nan` is not a usable value of a" in server.text("log")


@pytest.mark.parametrize("broken", ["1 one", "2 two one 5", "2 two 1 one 2 two 70 one 80"])
def test_a_broken_report_withdraws_the_old_values(server, broken):
    server.sibling(
        "a", f"echo 1 one 1; echo debug; until [ -e go ]; do sleep .01; done; echo {broken}; sleep 100"
    )
    with server.start() as lim:
        lim.read_until(one=1)
        (server.path / "go").touch()
        lim.read_until(one=UNKNOWN)


def test_floods_are_held_back(server):
    server.sibling("lines", "exec yes 1 flood 1")
    server.sibling("zeros", "exec cat /dev/zero")
    server.sibling("names", "seq -f '1 name%g 1' 5000; sleep 100")
    with server.start() as lim:
        lim.read_until(flood=1)
        wait_until(lambda: lim.read() and "elim.zeros: floods" in server.text("log"))
        lim.read_until(**{f"name{i + 1}": 1 for i in range(1024)})
        assert len(lim.load) == 1024 + 2


def test_a_dead_sibling_is_withdrawn_then_restarted_with_back_off(server):
    server.sibling(
        "a", "date +%s.%N >>starts; echo 1 one 1; until rm go 2>/dev/null; do sleep .01; done; exit 3"
    )
    with server.start() as lim:
        for _ in range(2):
            lim.read_until(one=1)
            (server.path / "go").touch()
            lim.read_until(one=UNKNOWN)
        lim.read_until(one=1)
    first, second, third = map(float, server.text("starts").split())
    assert second - first >= 1 and third - second >= 2
    assert "elim.a: exited with status 3" in server.text("log")


def test_a_sibling_that_aborts_stays_down(server):
    server.sibling("a", "echo x >>aborts; exit $ELIM_ABORT_VALUE")
    server.sibling("b", "echo x >>crashes; exit 1")
    with server.start() as lim:
        wait_until(lambda: lim.read() and server.text("crashes") == "x\n" * 3)
    assert server.text("aborts") == "x\n"


def test_it_aborts_once_every_sibling_has(server):
    server.sibling("a", "exit $ELIM_ABORT_VALUE")
    run(server.path / "elim", env={"LSF_RESOURCES": "other", "ELIM_ABORT_VALUE": 99}, status=99)


def test_silence_withdraws_each_kind_of_resource_in_its_own_way(server):
    write(server.path / "nodeward.conf", "SILENCE_LIMIT=1\n")
    write(
        server.path / "lsf.shared",
        "Begin Resource\nRESOURCENAME TYPE INTERVAL INCREASING\n"
        "lic Numeric 60 no\ntextual String 60 ()\nEnd Resource\n",
    )
    write(
        server.path / "lsf.cluster.c", "Begin ResourceMap\nRESOURCENAME LOCATION\nlic [all]\nEnd ResourceMap"
    )
    server.sibling("a", "until [ -e go ]; do echo 3 one 1 lic 8 textual red; sleep .05; done; sleep 100")
    with server.start() as lim:
        lim.read_until(one=1, lic=8, textual="red")
        (server.path / "go").touch()
        lim.read_until(one=UNKNOWN, lic=0, textual="-")


def test_one_that_stops_is_withdrawn_and_one_that_reports_once_is_not(server):
    server.sibling("a", "for n in 1 2 3; do echo 1 often $n; sleep 1; done; sleep 100")
    server.sibling("b", "echo 1 once 7; sleep 100")
    with server.start() as lim:
        lim.read_until(often=3, once=7)
        lim.read_until(often=UNKNOWN, once=7)


def test_siblings_get_a_whole_list_and_end_with_it(server):
    server.sibling("a", "trap '' TERM; sleep 100 & echo $$ $! \"$LSF_RESOURCES\" >seen; wait")
    with server.start(**open_lim_env(" one") | {"LS_ELIM_RESOURCES": f"{BUILT_IN} two one"}):
        shell, sleep, *resources = wait_until(lambda: server.text("seen")).split()
    assert resources == ["one", "two"]
    wait_until(lambda: not is_running(shell) and not is_running(sleep))


@needs_root
@pytest.mark.parametrize("lines", ["Administrators = (daemon)", "ADMINISTRATORS\ndaemon"])
def test_root_runs_only_what_administrators_control(server, lines):
    os.chown(server.sibling("foreign", "touch ran"), NOBODY, 0)
    server.sibling("open", "touch ran").chmod(0o777)
    os.chown(server.sibling("admin", "echo 1 one 1; sleep 100"), 1, 0)
    write(server.path / "lsf.cluster.c", f"Begin ClusterAdmins\n{lines}\n＃ nobody\nEnd ClusterAdmins\n")
    with server.start() as lim:
        lim.read_until(one=1)
    assert not (server.path / "ran").exists()
    assert f"belongs to uid {NOBODY}" in server.text("log") and "has mode 0777" in server.text("log")
