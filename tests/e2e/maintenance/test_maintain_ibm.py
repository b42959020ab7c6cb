"""Rollouts on a stand-in for IBM LSF, whose answers are stale and condensed."""

import json
import sys

import ibm_lsf
import pytest
from cluster import section
from harness import NODEWARD, wait_until, write
from rollouts import Maintainer, entered
from sandbox import Sandbox

# The long name moves the line breaks of `bjobs -l`.
H1, H2 = "h1", "compute-node-0002.rack1.example"
LOW, NORMAL = {"name": "low", "priority": 1}, {"name": "normal", "priority": 30}


class Ibm(Sandbox):
    def __init__(self, work, stale_seconds=1, says_so=True, **settings):
        super().__init__()
        self.work, self.home = work, work / "lsf"
        self.settings = {
            "hosts": [H1, H2],
            "queues": [LOW, NORMAL],
            "stale_seconds": stale_seconds,
            "arrival_chance": 0,
            "private": [],
            "has_lsrun": True,
            "refuses_impossible_jobs": False,
        } | settings
        self.env |= {"PATH": f"{self.home}/bin:{self.env['PATH']}", "LSF_ENVDIR": str(self.home)}
        port = "LSB_QUERY_PORT=6891\nLSB_QUERY_ENH=Y\n" if stale_seconds and says_so else ""
        write(self.home / "lsf.conf", f"LSF_ROOT_USER=Y\nLSB_CONFDIR={self.home}/lsbatch\n{port}")
        parameters = f"Begin Parameters\nMBD_REFRESH_TIME={stale_seconds}\nEnd Parameters\n"
        write(self.home / "lsbatch/c/configdir/lsb.params", parameters)
        write(
            self.home / "lsbatch/an-old-one/configdir/lsb.params",
            section("Parameters", "MBD_REFRESH_TIME=0.01"),
        )

    def set_up(self):
        for name in "badmin bhosts bjobs bkill bqueues brun bsub lsrun".split():
            write(self.home / "bin" / name, ibm_lsf.COMMAND, 0o755)
        self.harm, self.closes = write(self.home / "harm", ""), write(self.home / "closes", "")
        server = [sys.executable, ibm_lsf.__file__, json.dumps(self.settings)]
        self.run("sh", "-c", '"$@" </dev/null >log 2>&1 &', "sh", *server, cwd=self.home)
        wait_until(lambda: self.run("bhosts", "-l", status=None).returncode == 0)


@pytest.fixture
def site(tmp_path):
    """Makes the cluster and its administrator. Afterwards, nothing may have been harmed."""
    made = []

    def make(**settings):
        made.append(entered(Ibm(tmp_path, **settings)))
        lsf = next(made[-1])
        return lsf, Maintainer(lsf, tmp_path, [H1, H2], {"MAINTAIN_HOST_DIR": tmp_path / "on-hosts"})

    yield make
    for sandbox in made:
        sandbox.close()
    assert (tmp_path / "lsf/harm").read_text() == (tmp_path / "lsf/log").read_text() == ""


def serviced(*hosts):
    return [f"{event} {host}" for host in hosts for event in ("script", "reboot")]


def assert_each_serviced_once(admin):
    assert admin.events() in (serviced(H1, H2), serviced(H2, H1))


@pytest.mark.parametrize("refuses", [False, True])
def test_a_rollout_among_users_jobs(site, tmp_path, refuses):
    lsf, admin = site(arrival_chance=0.04, refuses_impossible_jobs=refuses)
    write(tmp_path / "stage/firmware", "v2")
    options = ["--stage", tmp_path / "stage", "--reboot", "--check", "true", "--deadline", "20s"]
    admin.start("all", *options, body="sleep 2; test -s firmware")
    admin.wait_for(240, **{H1: "done", H2: "done"})
    assert_each_serviced_once(admin)
    assert lsf.closes.read_text().splitlines()[-1].startswith("hopen")


def test_a_good_rollout_leaves_no_failed_job_and_is_seen_from_elsewhere(site, tmp_path):
    lsf, admin = site(stale_seconds=0)
    admin.start("all", "--check", "true", body="pause script; reboot")
    wait_until(lambda: "script" in admin.hosts().values())
    elsewhere = {"MAINTAIN_DIR": tmp_path / "elsewhere"}
    wait_until(lambda: "the first host has yet to succeed" in admin.run("status", env=elsewhere).stdout)
    assert "has its record on host1" in admin.run("pause", env=elsewhere, status=1).stderr
    assert str(tmp_path / "lsf/bin") not in (lsf.home / "nodeward-rollouts/host1.json").read_text()
    admin.release("script")
    assert "2 of 2 hosts done" in admin.run("status", "--wait", env=elsewhere).stdout
    assert set((lsf.home / "ends").read_text().split()) == {"DONE"}


def test_a_host_that_only_looks_empty_after_its_close(site):
    _, admin = site(arrival_chance=0.3)
    admin.start("all", "--deadline", 0, "--reboot")
    admin.wait_for(240, **{H1: "done", H2: "done"})
    assert_each_serviced_once(admin)


def test_a_script_is_not_killed_where_the_files_do_not_tell_of_stale_answers(site):
    _, admin = site(says_so=False)
    admin.start(H2, "--wait", body="sleep 3; echo ended >>$W/events")
    assert admin.events() == [f"script {H2}", "ended"]


@pytest.mark.parametrize("call", ["fsync", "rename"])
def test_the_controller_is_killed_at_each_step(site, call):
    _, admin = site(stale_seconds=0.5, arrival_chance=0.02)
    admin.start_without_controller("all", "--reboot", "--check", "true", "--deadline", "10s")
    seen = {hosts[H2] for hosts in admin.kill_controllers_at(call)}
    assert seen >= {"closing", "staging", "script", "rebooting", "checking", "opening", "done"}
    assert_each_serviced_once(admin)


def test_pause_and_cancel_leave_no_host_closed(site):
    lsf, admin = site()
    admin.start("all", body="pause script")
    wait_until(lambda: admin.events(), 90)
    admin.run("cancel")
    admin.release("script")
    admin.finish(status=1)
    assert sorted(admin.hosts().values()) == ["cancelled", "done"]
    assert lsf.closes.read_text().split()[::2] == ["hclose", "hopen"]
    assert "No unfinished job" in lsf.run("bjobs", "-w", status=255).stderr


@pytest.mark.parametrize(
    "traits, cause, is_certain",
    [
        ({"policies": "SCHEDULING POLICIES:  ONLY_INTERACTIVE"}, "only interactive", True),
        ({"status": "Open:Inact_Adm"}, "its status is Open:Inact_Adm", True),
        ({"status": "Closed:Active"}, "is closed", True),
        ({"limits": "\n TASKLIMIT\n 1\n"}, "limits a job to 1 slots", True),
        ({"limits": "\n RUNLIMIT      TASKLIMIT\n 60.0 min of h1 2 2 8\n"}, "fewer than 2 slots", True),
        ({"more": "RES_REQ:  select[ngpus>0] order[ut]"}, "by its RES_REQ select[ngpus>0]", True),
        ({"hosts": "gpu01 gpu02+1"}, "leaves out h1 by its HOSTS", True),
        ({"hosts": f"all ~{H2}"}, f"leaves out {H2}", False),
        ({"hosts": f"all ~{ibm_lsf.GROUP}/"}, "leaves out h1 by its HOSTS", True),
        ({"more": "RES_REQ:  rusage[mem=9000000]"}, "requires rusage[mem=9000000]", False),
        ({"limits": "\n RUNLIMIT\n 1.0 min of h1\n"}, "ends a job after 1 minutes", False),
        ({"users": "alice bob"}, "USERS that do not name root", False),
        ({"r1m": "0.3"}, "load thresholds", False),
        ({"more": "RUN_WINDOW:  5:19:00-1:8:30 20:00-8:30"}, "time window", False),
    ],
)
def test_a_queue_that_cannot_run_the_hold_is_passed_over(site, traits, cause, is_certain):
    _, admin = site(queues=[LOW | traits, NORMAL | {"hosts": f"{ibm_lsf.GROUP}/"}])
    done = admin.start("all", "--dry-run", "--check", "true")
    assert "queue normal" in done.stdout and done.stderr == ""
    assert cause in admin.start("all", "--dry-run", "--queue", "low", status=2 if is_certain else 0).stderr


def test_an_inactive_queue_serves_a_rollout_that_waits_for_no_gap(site):
    _, admin = site(queues=[LOW | {"status": "Open:Inact_Adm"}])
    assert "queue low" in admin.start("all", "--dry-run", "--deadline", 0).stdout


@pytest.mark.parametrize("has_lsrun", [True, False])
def test_a_stage_that_a_host_lacks_is_found_before_it_is_closed(site, tmp_path, has_lsrun):
    stage = write(tmp_path / "root/stage/firmware", "v2").parent
    lsf, admin = site(stale_seconds=0, private=[str(stage.parent)], has_lsrun=has_lsrun)
    if has_lsrun:
        for dry_run in [], ["--dry-run"]:
            said = admin.start("all", "--stage", stage, *dry_run, status=2).stderr
            assert f"{H2} cannot read --stage {stage}" in said and "No such file" in said
    else:
        assert "each host is asked before" in admin.start("all", "--stage", stage, "--wait", status=1).stderr
        assert admin.hosts() == {H1: "done", H2: "skipped"}
        assert f"cannot read {stage} (No such file or directory)" in admin.hosts("detail")[H2]
    assert H2 not in lsf.closes.read_text()


@pytest.mark.parametrize("has_lsrun, status", [(True, 200), (False, 3), (False, 127)])
def test_a_failed_script_is_shown_first_where_nothing_is_shared(site, tmp_path, has_lsrun, status):
    (tmp_path / "maintenance").mkdir(mode=0o700)
    lsf, admin = site(stale_seconds=0, private=[str(tmp_path / "maintenance")], has_lsrun=has_lsrun)
    admin.start(H2, "--wait", body=f"echo no such card; exit {status}", status=1)
    shown = lsf.run(NODEWARD, "maintain", "status", env=admin.env).stdout
    assert shown.startswith(f"{H2} has failed: the script failed with status {status}\n")
    assert ("  no such card\n" if has_lsrun else f"Log: {H2}:{tmp_path}/on-hosts/") in shown
