"""nodeward elim-check names each way in which a site's ELIM can break the protocol."""

import re

import pytest
from harness import ELIM, NODEWARD, is_running, needs_root, run, wait_until, write
from sites import Site

GOOD = 'echo "1 lic 7"'
WAIT = "exec sleep 600"


def check(directory, body, *options, status=1, **more):
    program = write(directory / "elim.site", f"#!/bin/sh\n{body}\n", 0o755)
    done = run(NODEWARD, "elim-check", *(options or ("--seconds", 4)), program, status=status, **more)
    return done.stdout


def findings(text, kind="breach"):
    return re.findall(rf"^{kind}: (.*?)(?: \(\d+ times\))?$", text, re.MULTILINE)


def test_our_own_elim_passes(tmp_path):
    site = Site(tmp_path, "ibm")
    site.apply()
    text = site.run("elim-check", ELIM, "--interval", 15).stdout
    assert re.search(r"^2 reports in \d+ s: no breach\.\n\Z", text, re.MULTILINE) and "unwise" not in text


def test_the_program_is_started_as_a_lim_starts_it(tmp_path):
    state = tmp_path / "state"
    Site(tmp_path, "ibm")
    body = f"""[ -e /proc/$$/fd/2 ] && stderr=open
        echo "$PWD $LSF_RESOURCES $LSF_MASTER $ELIM_ABORT_VALUE $1" ${{LSF_SERVERDIR##*/}} $stderr >{state}
        readlink /proc/$$/fd/0 >>{state}; exit $ELIM_ABORT_VALUE"""
    program = write(tmp_path / "elim.x", body, 0o755)  # with no #! line, which a LIM allows
    done = run(NODEWARD, "elim-check", "--conf", tmp_path / "conf", program, "--own", status=1)
    assert state.read_text() == "/tmp lic N 97 --own etc\n/dev/null\n"
    assert findings(done.stdout) == [] and "nothing to check" in done.stdout


# These end at once, which is a breach too, so that no test waits for them.
@pytest.mark.parametrize(
    "output, breach",
    [
        (r"Starting up\n1 lic 7\n", "`Starting` where a count belongs"),
        (r"-1 lic 7\n", "`-1` where a count belongs"),
        (r"1 lic 7 more 8\n", "`more` where a count belongs"),
        (r"2 lic 7\n1 lic 7\n", "a line announced 2 values and gave 1"),
        (r"1 lic \n", "no value after `lic`"),
        (r"1 a.b 7\n", "`a.b` where a resource name belongs"),
        (r"1 lic 7\n\n", "an empty line"),
        (r"1 lic 7", "output ends inside a report, or without its final newline"),
        (r"1 lic -\n", "`-` as the value of lic"),
        (r"1 lic 11,50\n", "`11,50` as the value of lic"),
        (r"1 lic nan\n", "`nan` as the value of lic"),
        (r"1 lic 3e9\n", "`3e9` as the value of lic"),
        (r"1 lic \033[2J\n", r"`\x1b[2J` as the value of lic"),
        (r"1 swap 3\n", "`swap` is an alias"),
        (r"2 Lic 7 tmp 5\n", "`Lic` is not declared in lsf.shared"),
        (r"1 fs 1\n", "`fs` has no INTERVAL in lsf.shared"),
        (r"1 lic 7\n1 lic 8\n", "reports less than 5 s apart"),
    ],
)
def test_breaches_of_the_line(tmp_path, output, breach):
    env = Site(tmp_path, "ibm").env
    text = check(tmp_path, f"printf -- '{output}'", "--seconds", 60, env=env)
    assert findings(text) == [breach, "it exits with status 0"] and "\x1b" not in text


@pytest.mark.parametrize(
    "output, advice",
    [
        (r"1 lic 7\r\n", "more than one blank after a report, such as CR and LF"),
        (r"2 lic 7 lic 8\n", "`lic` twice in one report"),
        (r"1 lic 53687091\n", "lic is over 16777216"),
        ("200" + "".join(f" resource_number_{n} 1" for n in range(200)) + r"\n", "a line of over 4096 bytes"),
        ("1 lic 2147483647 ", None),
    ],
)
def test_what_is_only_unwise(tmp_path, output, advice):
    text = check(tmp_path, f"printf '{output}'", "--seconds", 60)
    assert findings(text) == ["it exits with status 0"]
    assert findings(text, "unwise") == ([advice] if advice else [])


@pytest.mark.parametrize(
    "body, breach",
    [
        (f"printf '2 lic 7 '; {WAIT}", "a report left unfinished for over 2 s"),
        (f"({GOOD}; {WAIT}) | sed s/7/8/", "no report in"),
        (f"{GOOD}; {WAIT} >&-", "it closes its output"),
        (f"trap '' TERM; {GOOD}; {WAIT}", "it still runs 3 s after SIGTERM"),
        (f"/bin/{GOOD}; {WAIT}", "it goes on after a failed write"),
        (f"{GOOD}; kill -SEGV $$", "it is killed by signal 11"),
        (f"{GOOD}; sleep 1; echo 1 lic N/A; {WAIT}", "`N/A` as the value of lic"),
        ("exec yes 0", "a flood of output"),
    ],
)
def test_breaches_of_conduct(tmp_path, body, breach):
    assert any(each.startswith(breach) for each in findings(check(tmp_path, body, "--seconds", 6)))


def test_nothing_that_it_started_is_left(tmp_path):
    check(tmp_path, f"sleep 600 & echo $! >>{tmp_path}/pids; {GOOD}; wait", status=0)
    pids = (tmp_path / "pids").read_text().split()
    assert len(pids) == 2
    wait_until(lambda: not any(map(is_running, pids)))


def test_a_program_that_cannot_be_started(tmp_path):
    for text, mode, cause in [
        ("#!/bin/sh\r\necho 0\r\n", 0o755, "ends in a carriage return"),
        ("#!/gone/python\n", 0o755, "`#!/gone/python`: No such file"),
        ("#!/bin/sh\n", 0o644, "chmod +x"),
    ]:
        assert cause in run(NODEWARD, "elim-check", write(tmp_path / "elim", text, mode), status=1).stdout
    assert "No such file" in run(NODEWARD, "elim-check", tmp_path / "gone", status=2).stderr


@needs_root
def test_root_runs_nothing_that_others_can_change(tmp_path):
    program = write(tmp_path / "elim", f"#!/bin/sh\ntouch {tmp_path}/ran\n", 0o777)
    assert "as another user" in run(NODEWARD, "elim-check", program, status=2).stderr
    assert not (tmp_path / "ran").exists()
