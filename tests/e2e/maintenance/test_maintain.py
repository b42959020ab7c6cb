"""Rollouts on our own dispatcher, with real daemons and stand-in reboots."""

import fcntl
import json
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time

import pytest
from cluster import section
from harness import NODEWARD, wait_until, write
from machines import Machines
from rollouts import Maintainer, entered


@pytest.fixture
def cluster(request, tmp_path):
    kind, *sizes = getattr(request, "param", (Machines, 2))
    yield from entered(kind(tmp_path, *sizes))


@pytest.fixture
def admin(cluster, tmp_path):
    return Maintainer(cluster, tmp_path, [], {"MAINTAIN_REBOOT_COMMAND": cluster.reboot_command})


def occupy(cluster, host, name, *options):
    """Starts a user's job that ends, and says so, when its name is released."""
    job = cluster.bsub(
        "-m", host, *options, f"until [ -e go.{name} ]; do sleep 0.05; done; echo end {name} >>events"
    )
    wait_until(lambda: cluster.jobs()[job] == "RUN")
    return job


def wait_for_event(admin, event):
    wait_until(lambda: event in admin.events())


@pytest.mark.parametrize("cluster", [(Machines, 5)], indirect=True)
def test_rollout_in_the_gaps_between_jobs(cluster, admin, tmp_path):
    running, stopped = occupy(cluster, "h1", "running"), occupy(cluster, "h2", "stopped", "-q", "e52680v3ib")
    cluster.run("bstop", stopped)
    firmware = write(tmp_path / "stage/lib/firm ware", os.urandom(2_500_000))
    write(tmp_path / "stage/flash", f"#!/bin/sh\ncmp 'lib/firm ware' '{firmware}'\n", 0o755)
    body = "set -e; ./flash; stat -c %a .. >$W/mode; bhosts -w | grep -c closed_Adm >>$W/out || :; reboot"
    admin.start("h[1-5]", "--stage", tmp_path / "stage", "--check", "./flash", "--max-parallel", 2, body=body)

    admin.wait_for(h3="done", h4="done", h5="done")
    assert admin.hosts("detail")["h1"] == f"job {running} of root (RUN)"
    assert admin.hosts("detail")["h2"] == f"job {stopped} of root (USUSP)"
    # A host that waits for its gap is open, and nothing is kept back on it, even from the lowest queue.
    cluster.bsub("-K", "-q", "e52680v3ib", "-m", "h1", "true")
    cluster.run("bresume", stopped)
    admin.release("running", "stopped")
    assert "is done: 5 of 5" in admin.finish()

    events, out = admin.events(), [int(count) for count in (tmp_path / "out").read_text().split()]
    assert events.index("end running") < events.index("script h1")
    assert events.index("end stopped") < events.index("script h2")
    expected = [f"{event} {host}" for event in ("reboot", "script") for host in cluster.hosts]
    assert sorted(event for event in events if not event.startswith("end")) == expected
    assert events[:2] == ["script h3", "reboot h3"] and out[0] == 1 and max(out) <= 2
    assert (tmp_path / "mode").read_text() == "700\n"
    assert cluster.jobs()[running] == cluster.jobs()[stopped] == "DONE"
    assert set(cluster.states().values()) == {"ok"}


@pytest.mark.parametrize("cluster", [(Machines, 5)], indirect=True)
def test_the_cap_holds_when_all_fall_idle_together(cluster, admin):
    for host in cluster.hosts[1:]:
        occupy(cluster, host, "all")
    admin.start("all", "--max-parallel", 2, body="[ $NODEWARD_HOST = h1 ] || pause scripts")
    wait_until(lambda: list(cluster.jobs().values()).count("PEND") == 4 and admin.hosts()["h1"] == "done")
    admin.release("all")
    wait_until(lambda: sorted(cluster.states().values()) == ["closed_Adm"] * 2 + ["ok"] * 3)
    wait_until(lambda: sorted(admin.hosts().values()) == ["done", "script", "script", "waiting", "waiting"])
    admin.release("scripts")
    admin.finish()


def test_a_failed_script_pauses_and_retry_reads_it_afresh(cluster, admin):
    shown = admin.start(
        "h1,h2", "--reboot", "--wait", body=r"printf 'no \033card\n'; exit 3", status=1
    ).stdout
    assert "is paused (h1 failed)" in shown and "failed with status 3" in shown and r"  no \x1bcard" in shown
    assert cluster.states() == {"h1": "closed_Adm", "h2": "ok"} and admin.events() == ["script h1"]
    assert "failed: the script failed" in cluster.run("bhosts", "-l", "h1").stdout
    assert "is paused; let it end" in admin.start("h2", status=1).stderr
    assert "h2 has not failed" in admin.run("retry", "h2", status=1).stderr
    admin.run("retry", "--wait")
    assert admin.events() == ["script h1", "script h1", "reboot h1", "script h2", "reboot h2"]


def test_a_failed_check_keeps_the_host_closed(cluster, admin, tmp_path):
    check = f"echo check $NODEWARD_HOST >>{tmp_path}/events; test -e {tmp_path}/go.check"
    admin.start("h1 h2", "--check", check, "--check-limit", 1, "--max-failures", 2, "--wait", status=1)
    assert admin.hosts() == {"h1": "failed", "h2": "failed"} and set(cluster.states().values()) == {
        "closed_Adm"
    }
    admin.release("check")
    admin.run("retry", "h2", "--wait", status=1)
    assert cluster.states() == {"h1": "closed_Adm", "h2": "ok"}
    admin.run("retry", "--check", "true", "--wait")
    assert [event for event in admin.events() if "script" in event] == ["script h1", "script h2"]


def test_a_check_is_retried_until_it_passes(admin, tmp_path):
    admin.start("h1", "--check", f"echo >>{tmp_path}/tries; [ $(wc -l <{tmp_path}/tries) = 3 ]", "--wait")


def test_a_host_that_does_not_return_stays_closed(cluster, admin, tmp_path):
    admin.start("h2", "--reboot", "--return-limit", 2, "--wait", body="touch $W/off.h2", status=1)
    assert admin.hosts("detail")["h2"].startswith("did not return in 2 s")
    (tmp_path / "off.h2").unlink()
    wait_until(lambda: cluster.states()["h2"] == "closed_Adm")


def test_a_script_that_reboots_by_itself(admin):
    admin.start("h2", "--reboot", "--wait", body="$W/bin/reboot  # not through PATH\n")
    assert admin.events() == ["script h2", "reboot h2"]


def test_an_interrupted_script_is_not_run_again_unasked(cluster, admin):
    admin.start("h2", body="export LD_LIBRARY_PATH=/opt PATH=$PATH:/opt  # no sudo here\npause never\nreboot")
    wait_for_event(admin, "script h2")
    cluster.order("h2", "reboot")
    assert "the script was interrupted by a reboot" in admin.finish(status=1)
    admin.run("resume", "--wait", status=1)
    assert cluster.states()["h2"] == "closed_Adm"
    admin.run("retry", "--skip-script", "--wait")
    assert admin.events() == ["script h2"] and cluster.states()["h2"] == "ok"


def test_a_script_outlives_the_dispatcher_and_the_controller(cluster, admin):
    admin.start("h1 h2", body="pause script")
    wait_for_event(admin, "script h1")
    cluster.order("h1", "restart")
    admin.kill_controller()
    shown = admin.run("status").stdout
    assert shown.startswith("The controller has stopped") and "is running" not in shown
    assert re.search(
        "fault +rollout .* has no controller", cluster.run(NODEWARD, "doctor", env=admin.env, status=1).stdout
    )
    admin.run("resume")
    assert re.search(
        "ok +rollout .* is running", cluster.run(NODEWARD, "doctor", env=admin.env, status=None).stdout
    )
    admin.release("script")
    admin.finish()
    assert admin.events() == ["script h1", "script h2"]


def test_the_live_table_and_the_death_of_its_command(cluster, admin):
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    start = [
        NODEWARD,
        "maintain",
        "start",
        "--hosts",
        "all",
        "--script",
        admin.script("pause script"),
        "--wait",
    ]
    env = {name: str(value) for name, value in (cluster.env | admin.env).items()}
    command = subprocess.Popen(cluster.command(*start), env=env, stdout=theirs, start_new_session=True)
    os.close(theirs)
    screen = b""
    while not re.search(rb"h1 +script.*\nh2 +waiting", screen):
        assert select.select([ours], [], [], 60)[0], screen
        screen += os.read(ours, 4096)
    os.killpg(command.pid, signal.SIGKILL)
    command.wait()
    os.close(ours)
    admin.release("script")
    admin.wait_for(h1="done", h2="done")


def test_even_in_a_preempting_queue_nobody_is_suspended(cluster, admin):
    job = occupy(cluster, "h1", "job", "-q", "e52680v3ib", "-n", 2)
    admin.start("h1", "--queue", "normal")
    wait_until(lambda: admin.hosts("detail")["h1"] == f"job {job} of root (RUN)")
    assert cluster.jobs() == {job: "RUN", "2": "PEND"}
    admin.release("job")
    admin.finish()
    assert admin.events() == ["end job", "script h1"]


@pytest.mark.parametrize("call", ["fsync", "rename"])
def test_the_controller_is_killed_at_each_step(cluster, admin, call):
    admin.start_without_controller("h1 h2", "--reboot", "--check", "true")
    seen = set()
    for hosts in admin.kill_controllers_at(call):
        seen.add(hosts["h2"])
        assert len([state for state in cluster.states().values() if state == "closed_Adm"]) <= 1
    assert seen >= {"closing", "staging", "script", "rebooting", "checking", "opening", "done"}
    assert admin.events() == ["script h1", "reboot h1", "script h2", "reboot h2"]
    wait_until(lambda: set(cluster.states().values()) == {"ok"})


def test_closes_by_others_stay(cluster, admin):
    cluster.run("badmin", "hclose", "-C", "bad fan", "h1")
    admin.start("h1 h2", "--wait", body="[ $NODEWARD_HOST = h1 ] || badmin hclose -i nhc h2")
    assert admin.hosts("detail") == {
        "h1": "left closed by someone else: bad fan",
        "h2": "left closed by someone else: nhc",
    }
    assert set(cluster.states().values()) == {"closed_Adm"}
    cluster.run("badmin", "hopen", "h1")
    cluster.run("badmin", "hopen", "-i", "nhc", "h2")
    assert set(cluster.states().values()) == {"ok"}


def test_deadline_pause_and_cancel(cluster, admin):
    jobs = [occupy(cluster, host, host) for host in cluster.hosts]
    admin.start("h1 h2", "--deadline", "1s", body="pause script")
    admin.wait_for(h1="draining", h2="waiting")
    assert cluster.states() == {"h1": "closed_Adm", "h2": "ok"}
    admin.run("pause", "--wait", status=1)
    assert admin.status()["state"] == "paused" and cluster.states()["h1"] == "ok"
    admin.run("resume")
    admin.release("h1")
    wait_for_event(admin, "script h1")
    admin.run("cancel")
    admin.release("script")
    admin.finish(status=1)
    assert admin.hosts() == {"h1": "done", "h2": "cancelled"} and set(cluster.states().values()) == {"ok"}
    assert {job: state for job, state in cluster.jobs().items() if state in ("PEND", "RUN")} == {
        jobs[1]: "RUN"
    }


def test_staged_files_that_were_changed_are_not_run(cluster, admin, tmp_path):
    occupy(cluster, "h1", "job")
    write(tmp_path / "stage/firmware", "version 2")
    admin.start("h1", "--stage", tmp_path / "stage")
    (archive,) = tmp_path.glob("maintenance/*/stage.*.tar")
    archive.write_bytes(archive.read_bytes().replace(b"version 2", b"version 3"))
    admin.release("job")
    assert "the staged files differ" in admin.finish(status=1) and admin.events() == ["end job"]


def test_a_dry_run_and_bad_input_change_nothing(cluster, admin, tmp_path):
    hosts = write(tmp_path / "hosts", "\ufeffh2  # first\r\n\r\nH1\r\n")
    shown = admin.run("start", "--hostfile", hosts, "--script", admin.script(), "--dry-run").stdout
    assert "queue e52680v3ib" in shown and "h2    idle\nh1    idle\n" in shown
    write(tmp_path / "stage/file", "", 0o666)
    for arguments, cause in [
        (["--hosts", "h[1-3]"], "no host `h3`"),
        (["--hosts", "h[1-999999999]"], "100000"),
        (["--hostfile", write(tmp_path / "typed", "h1\nh［2］\n")], "typed:2: not a list of hosts (`［`"),
        (["--script", tmp_path / "missing"], "No such file"),
        (["--script", write(tmp_path / "open.sh", "true", 0o666)], "others can change it"),
        (["--script", write(tmp_path / "big.sh", "#" * 300_000)], "larger than 256 KiB"),
        (["--stage", tmp_path / "stage"], "others can change it"),
        (["--stage", hosts], "is not a directory"),
        (["--queue", "nosuch"], "no queue"),
        (["--deadline", "2001-01-01"], "has passed"),
        (["--deadline", "soon"], "--deadline takes"),
        (["--deadline", "18"], "--deadline takes"),
        (["--max-parallel", 0], "--max-parallel takes"),
        (["--scheduler", "slrum"], "did you mean"),
    ]:
        assert cause in admin.start("h1", *arguments, status=2).stderr
    assert cluster.jobs() == {} and "no rollout" in admin.run("status", status=1).stderr


@pytest.mark.parametrize(
    "text, options, warning",
    [
        ("#!/bin/sh\nyum -y update\necho done\n", ["--check", "true"], ""),
        ("#!/bin/bash\nset -euo pipefail\ncat <<<x\necho done\n", [], ""),
        ("#!/bin/sh -e\n# cat <<<x\na\nb\n", [], ""),
        ("a &&\n  b\n", [], ""),
        ("#!/usr/bin/env python3\nx =(1, 2)\nprint(x)\n", [], ""),
        ("set -e\ncat <<<x\n", [], "line 2 has `<<<`, which needs bash, but a script with no #! line"),
        ("#!/bin/sh\ncd /x && source x\n", [], "line 2 has `source`"),
        ("echo ${y//a/b}\n", [], "line 1 has `${y/`"),
    ],
)
def test_warnings_about_a_script(admin, tmp_path, text, options, warning):
    script = write(tmp_path / "other.sh", text)
    said = admin.run("start", "--hosts", "h1", "--script", script, "--dry-run", *options).stderr
    assert warning in said and bool(said) == bool(warning)


@pytest.mark.parametrize(
    "first_lines, step",
    [
        ("", "failed"),
        ("#!/usr/bin/env bash\n", "failed"),
        ("#!/bin/bash --noprofile\n", "failed"),
        ("#!/bin/sh -\nset +e\n", "done"),
    ],
)
def test_a_script_stops_at_its_first_failed_command(admin, tmp_path, first_lines, step):
    script = write(tmp_path / "other.sh", f"{first_lines}false\ntouch {tmp_path}/went-on\n")
    admin.run("start", "--hosts", "h1", "--script", script, "--wait", status=None)
    assert admin.hosts() == {"h1": step} and (tmp_path / "went-on").exists() == (step == "done")


@pytest.mark.parametrize("cluster", [(Machines, 5)], indirect=True)
def test_racks_and_a_window(cluster, admin, tmp_path):
    groups = section("HostGroup", "GROUP_NAME GROUP_MEMBER", "rack1 (h[1-3])", "rack2 (h4 h5)")
    path = tmp_path / "conf.h1/lsb.hosts"
    write(path, path.read_text() + groups)
    cluster.run("badmin", "reconfig")
    for options, cause in [
        (["rack3"], "no host `rack3`, nor a group"),
        (["all", "--window", "Mon-Fry"], "--window: `Mon-Fry` is not a day"),
    ]:
        assert cause in admin.start(*options, status=2).stderr
    day = time.strftime("%a", time.localtime(time.time() + 3 * 86400))
    admin.start("rack2", "--window", f"{day} 8-9", "--deadline", 0)
    wait_until(lambda: set(admin.hosts("detail").values()) == {f"the window opens on {day} at 08:00"})
    admin.run("cancel", "--wait", status=1)
    assert admin.events() == []

    body = "[ $NODEWARD_HOST = h1 ] || pause all; [ $NODEWARD_HOST != h2 ]"
    options = "--max-parallel 4 --max-per-group 1 --max-failures 3 --window Sun-Sat".split()
    admin.start("rack[1-2]", *options, body=body)
    admin.wait_for(h1="done", h2="script", h3="waiting", h4="script", h5="waiting")
    wait_until(lambda: admin.hosts("detail")["h5"] == "its turn in rack2, after h4")
    elsewhere = admin.run("status", env={"MAINTAIN_DIR": tmp_path / "elsewhere"}).stdout
    assert re.search(r"h4 +closed +maintenance from", elsewhere)
    admin.release("all")
    assert "failed hosts use up --max-per-group" in admin.finish(status=1)
    assert admin.hosts() == {"h1": "done", "h2": "failed", "h3": "waiting", "h4": "done", "h5": "done"}
    shown = cluster.run(NODEWARD, "doctor", "--cluster", status=1).stdout
    assert "because the script failed with status 1: h2" in shown


def test_a_script_saved_on_windows_and_a_record_from_the_future(admin, tmp_path):
    script = write(tmp_path / "dos.sh", "\ufeff#!/bin/sh\r\nexit 0\r\n")
    admin.run("start", "--hosts", "h1", "--script", script, "--wait")
    record = tmp_path / "maintenance/rollout.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": 2}))
    assert "has version 2" in admin.run("resume", status=1).stderr


def test_snapshot_and_place(cluster):
    occupy(cluster, "h1", "job")
    assert [host["free"] for host in json.loads(cluster.run(NODEWARD, "snapshot").stdout)["hosts"]] == [1, 2]
    placed = json.loads(cluster.run(NODEWARD, "place", "-n", 2, "-R", "span[hosts=1]", "--json").stdout)
    assert [(host["name"], host["slots"]) for host in placed["hosts"]] == [("h2", 2)]


class WithUpgradeFiles(Machines):
    def set_up(self):
        self.run("mkdir", "upper", "work")
        self.run(
            "mount", "-t", "overlay", "-o", "lowerdir=/root,upperdir=upper,workdir=work", "none", "/root"
        )
        upgrade = '#!/bin/sh\n[ "${LSB_HOSTS%% *}" = h2 ] || exit 1\nreboot\n'
        write(self.path("/root/mellanox/up.sh"), upgrade, 0o755)
        super().set_up()


@pytest.mark.parametrize("cluster", [(WithUpgradeFiles, 3, 24)], indirect=True)
def test_the_hand_written_recipe(cluster, admin, tmp_path):
    """It runs as written, holes included: a failed upgrade reopens a host, and a reboot leaves one closed."""
    occupy(cluster, "h2", "job")
    recipe = 'bsub -q e52680v3ib -n 24 -m $i -o $i "badmin hclose $i;/root/mellanox/up.sh;badmin hopen $i"'
    (tmp_path / "out").mkdir()
    cluster.run("sh", "-ec", f"for i in h2 h3; do {recipe}; done", cwd=tmp_path / "out")
    wait_until(lambda: cluster.jobs() == {"1": "RUN", "2": "PEND", "3": "DONE"})
    assert "Close <h3> ...... done\nOpen <h3> ...... done" in (tmp_path / "out/h3").read_text()
    admin.release("job")
    wait_until(lambda: cluster.jobs()["2"] == "EXIT")
    assert admin.events() == ["end job", "reboot h2"]
    wait_until(lambda: cluster.states() == {"h1": "ok", "h2": "closed_Adm", "h3": "ok"})


def test_a_reboot_that_the_script_passes_over_is_not_done(admin):
    admin.start("h2", "--wait", body="[ -e /nonexistent ] && reboot\nexit 0")
    assert admin.events() == ["script h2"]


def test_a_host_that_its_script_opens_is_closed_again_and_retry_keeps_the_reboot(cluster, admin):
    admin.start("h2", "--wait", body="set -e; badmin hopen -i all h2; exit 1\nreboot", status=1)
    wait_until(lambda: cluster.states()["h2"] == "closed_Adm")
    assert "cannot be empty" in admin.run("retry", "--check", "", status=1).stderr
    admin.run("retry", "--skip-script", "--wait")
    assert admin.events() == ["script h2", "reboot h2"]


def test_a_late_script_is_never_rebooted_under(admin):
    body = "pause script; echo ended >>$W/events"
    admin.start("h2", "--reboot", "--script-limit", 1, "--wait", body=body, status=1)
    admin.run("retry", "--skip-script")
    wait_until(lambda: admin.hosts("detail")["h2"] == "the script is still running")
    admin.release("script")
    admin.finish()
    assert admin.events() == ["script h2", "ended", "reboot h2"]


def test_a_rollout_from_another_node_is_noticed(admin, tmp_path):
    admin.start("h2", body="pause script")
    wait_for_event(admin, "script h2")
    refused = admin.start("h1 h2", env={"MAINTAIN_DIR": tmp_path / "elsewhere"}, status=1)
    assert "another rollout is at work on h2" in refused.stderr


@pytest.mark.parametrize("cluster", [(Machines, 1, 0)], indirect=True)
def test_a_login_node_behind_closed_queues(cluster, admin):
    cluster.run("badmin", "qclose", "all")
    admin.start("h1", "--wait")
    assert admin.events() == ["script h1"]
