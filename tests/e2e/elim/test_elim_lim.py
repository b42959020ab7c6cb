"""The shipped elim.disk under a stand-in LIM."""

import json
import os
import re
import shutil
import socket
import subprocess
import time

import pytest
from harness import BIN, ELIM, clean_env, run, unshare, write
from lim import BUILT_IN, Lim, ibm_lim_env, open_lim_env
from roots import UNKNOWN, busy_disks, stats


@pytest.fixture
def root(tmp_path):
    return busy_disks(tmp_path, sda=0, sdb=0).disk("sda").disk("sdb", 0).roots[0].path


def test_it_runs_alone_in_an_empty_file_system(root):
    shutil.copy(ELIM, root)
    done = run(*unshare("--mount"), "chroot", root, "/elim.disk", "--count", "1")
    assert (done.stdout, done.stderr) == ("2 diskut 0.0 ssdut 0.0\n", "")


@pytest.mark.alone
def test_the_first_line_comes_within_two_seconds(root):
    with Lim(ELIM, "--root", root, env=open_lim_env("diskut ssdut")) as lim:
        assert lim.read(seconds=2) == {"diskut": "0.0", "ssdut": "0.0"}


def test_a_lim_never_gets_lines_closer_than_15_s_and_each_is_the_mean(root):
    with Lim(ELIM, "--root", root, "--interval", "1", env=ibm_lim_env("diskut")) as lim:
        lim.read()
        write(root / "proc/diskstats", stats("sda", 3000))
        line = lim.read()
        since_start = time.monotonic() - lim.started
        assert since_start >= 15.5
        assert 300 / since_start - 0.1 <= float(line["diskut"]) <= 20


@pytest.mark.parametrize(
    "env, names",
    [
        ({}, "diskut ssdut"),
        (ibm_lim_env("ssdut licences diskq "), "ssdut diskq"),
        (ibm_lim_env("diskut ssdut2 mydiskq"), "diskut"),
        ({"LSF_RESOURCES": " ssdut", "LS_ELIM_RESOURCES": f"{BUILT_IN} diskut ssdut"}, "diskut ssdut"),
        (open_lim_env("licences"), ""),
    ],
)
def test_it_reports_what_is_asked(root, env, names):
    with Lim(ELIM, "--root", root, env=env) as lim:
        assert list(lim.read()) == names.split()


@pytest.mark.parametrize("asked", ["licences diskutil", ""])
def test_it_aborts_when_it_serves_nothing(asked):
    assert run(ELIM, env={"LSF_RESOURCES": asked, "ELIM_ABORT_VALUE": 42}, status=42).stdout == ""


def test_sigterm_ends_it_even_if_handed_down_blocked(root):
    with Lim(ELIM, "--root", root, block_all=True) as lim:
        lim.read()
        assert os.readlink(f"/proc/{lim.process.pid}/fd/2") == "/dev/null"
        lim.process.terminate()
        assert lim.process.wait(10) == 0


def test_it_does_not_outlive_its_reader(root):
    elim = subprocess.Popen([ELIM, "--root", root], stdout=subprocess.PIPE, env=clean_env())
    elim.stdout.readline()
    elim.stdout.close()
    assert elim.wait(10) == 1


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_a_failed_write_ends_it(redirection):
    assert "cannot write" in run("sh", "-c", f"exec {ELIM} --interval .1 {redirection}", status=1).stderr


def test_a_vanished_diskstats_is_withdrawn_and_comes_back(root):
    with Lim(ELIM, "--root", root, "--interval", "0.02") as lim:
        lim.read()
        (root / "proc/diskstats").rename(root / "away")
        lim.read_until(diskut=UNKNOWN, ssdut=UNKNOWN)
        (root / "away").rename(root / "proc/diskstats")
        lim.read_until(diskut=0.0, ssdut=0.0)


def test_a_comma_locale_changes_nothing(tmp_path):
    run("localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8")
    german = {"LOCPATH": tmp_path, "LC_ALL": "de_DE.UTF-8"}
    assert run("/usr/bin/printf", "%.1f", "1", env=german).stdout == "1,0"
    assert busy_disks(tmp_path, sda=11).disk("sda").lines("--interval", "0.5", env=german) == [
        "1 diskut 11.0"
    ]


def test_problems_reach_syslog_once(root, tmp_path):
    write(root / "sys/block/sda/queue/iostats", "0\n")
    (tmp_path / "dev").mkdir()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind(str(tmp_path / "dev/log"))
        script = (
            f"mount --bind {tmp_path}/dev /dev && exec {ELIM} --root {root} --interval .01 --count 20 2>&-"
        )
        run(*unshare("--mount"), "sh", "-c", script)
        syslog.setblocking(False)
        assert re.match(rb"<28>elim.disk\[\d+\]: sda: queue/iostats is 0", syslog.recv(4096))
        with pytest.raises(BlockingIOError):
            syslog.recv(4096)


@pytest.mark.parametrize("program", ["elim.disk", "nodeward-bind", "nodeward"])
def test_help_and_version(program):
    assert run(BIN / program, "--help").stdout.startswith(f"Usage: {program}")
    assert re.fullmatch(rf"{program} \d+\.\d+\.\d+\n", run(BIN / program, "--version").stdout)


@pytest.mark.alone
def test_under_fio_it_agrees_with_iostat(tmp_path):
    conf = write(tmp_path / "conf", f"Begin Disks\nDEVICES USE\n* exclude\n{BIN} (include hdd)\nEnd Disks\n")
    explained = run(ELIM, "--config", conf, "--explain", "--interval", "0.01").stdout
    disks = re.findall(r"^(\S+) +hdd +yes +\d", explained, re.MULTILINE)
    if not disks:
        pytest.skip("the build directory is not on a disk that the kernel accounts for")
    # A few small reads at a time keep the disk busy, and ask little of a host that others share.
    load = f"--name=load --filename={BIN.parent}/fio.data --size=64m --direct=1 --rw=randread --bs=4k"
    fio = ["fio", *load.split(), "--output=/dev/null"]
    run(*fio, "--create_only=1")
    with subprocess.Popen([*fio, "--ioengine=libaio", "--iodepth=4", "--time_based", "--runtime=30"]) as busy:
        try:
            with Lim(ELIM, "--config", conf, "--interval", "5") as lim:
                lim.read()
                lim.read()  # by now fio is under way, and iostat starts with the ELIM's next interval
                report = json.loads(run("iostat", "-dxy", "-o", "JSON", *disks, "5", "1").stdout)
                ours = float(lim.read()["diskut"])
        finally:
            busy.terminate()
    (BIN.parent / "fio.data").unlink()
    theirs = max(disk["util"] for disk in report["sysstat"]["hosts"][0]["statistics"][0]["disk"])
    print(f"diskut {ours}, iostat %util {theirs}")
    if theirs < 50:
        pytest.skip(f"fio kept the disk only {theirs}% busy")
    assert abs(ours - min(theirs, 100)) <= 5


@pytest.mark.parametrize(
    "arguments", ["-c /site/lic.conf", "lic1 27000", "-h lic1", "--interval 5m", "--config /site/lic.conf"]
)
def test_elimargs_that_are_meant_for_another_elim(arguments):
    with Lim(ELIM, *arguments.split(), env=ibm_lim_env("diskut")) as lim:
        assert "diskut" in lim.read()
