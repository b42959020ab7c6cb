"""The look at the whole cluster, and `setup` under configuration management."""

import json
import os
import subprocess
import time

import pytest
from cluster import section
from farm import pretend_farm
from harness import NODEWARD, clean_env, run, write
from sites import Site, install

HOSTS = section("Host", "HOST_NAME MXJ", "default !")


@pytest.fixture
def site(tmp_path):
    made = Site(tmp_path / "lsf", "volclava", install(tmp_path / "prefix"))
    made.hosts = write(made.conf / "lsb.hosts", HOSTS)
    return made


def test_the_doctor_groups_the_hosts(tmp_path):
    major, minor, patch = map(int, run(NODEWARD, "--version").stdout.split()[1].split("."))
    ours, minute = 10000 * major + 100 * minor + patch, int(time.time()) // 60

    def load(faults="0.0", checks=0, settings=0, age=0):
        return f"ok 0.1 2.0 {faults} {checks}.0 {settings}.0 {ours}.0 {(minute - age) % 10000}.0"

    loads = {f"node{number:03}": load("*1.0", 512) for number in range(1, 481)}
    loads |= {"node007": load("*2.0", 513), "good": load(age=-1), "stale": load(age=30)}
    loads |= {"trial": load(checks=4), "own": load(settings=1234), "typo": load(settings=1)}
    loads |= {"old": "ok 0.1 2.0 - - - - -", "mute": "busy 9.0 - - - - - -", "down": "unavail"}
    closes = {"good": "nodeward-20300101-0000-abcd: failed: the check failed", "own": "new fan"}
    env = pretend_farm(tmp_path, loads, closes, bare="node002")
    write(tmp_path / "nodeward.conf", "# nothing\nCONF_VERSION=1\n")
    shown = run(NODEWARD, "doctor", "--cluster", "--scheduler", "lsf", "--json", env=env, status=1).stdout
    checks = json.loads(shown)["checks"]
    assert checks[0]["finding"].startswith("mount: node[001-480] (480 of 488 hosts, so they probably share")
    assert len(checks[0]["hosts"]) == 480 and "all all - warn" in checks[0]["mend"]
    assert [
        (each["level"], each["subject"], *each["hosts"], each["finding"][:12]) for each in checks[1:]
    ] == [
        ("fault", "settings", "typo", "nodeward.con"),
        ("fault", "sick", "node007", "disk: node00"),
        ("fault", "silent", "mute", "nothing of n"),
        ("fault", "silent", "down", "unavailable:"),
        ("fault", "stale", "stale", "no report fo"),
        ("fault", "threshold", "node002", "sick, but op"),
        ("doubt", "settings", "own", "other settin"),
        ("doubt", "version", "old", "an older rel"),
        ("doubt", "warning", "trial", "memory: tria"),
        ("fault", "rollout", "good", "closed by ro"),
    ]


def test_many_hosts_set_up_at_once(site):
    before = site.files()
    argv = [site.program, *"setup lsf --health --bind normal --apply --json".split()]
    for _ in range(10):
        runs = [subprocess.Popen(argv, env=clean_env(**site.env), stdout=subprocess.PIPE) for _ in range(6)]
        changed = sorted(json.loads(each.communicate()[0])["changed"] for each in runs)
        assert changed == [False] * 5 + [True] and site.hosts.read_text().count("faults") == 1
        site.apply("--remove")
        assert site.files() == before


def test_the_lock_of_a_dead_run_is_taken_over(site):
    strace = "strace -o /dev/null -e trace=fsync -e inject=fsync:signal=KILL".split()
    run(*strace, site.program, "setup", "lsf", "--apply", env=site.env, status=-9)
    assert os.path.lexists(site.conf / ".nodeward-setup.lock")
    assert "Done" in site.apply().stdout and not os.path.lexists(site.conf / ".nodeward-setup.lock")


def test_check_and_the_removal_of_one_feature(site):
    before = site.files()
    wanted = json.loads(site.setup("--check", "--json", status=1).stdout)
    assert not wanted["changed"] and str(site.shared) in [each["path"] for each in wanted["changes"]]
    assert site.files() == before
    site.apply()
    plain = site.files()
    site.setup("--check")
    site.setup("--check", "--apply", status=2)
    features = [["--health"], ["--bind", "normal"], ["--indices", "diskq"]]
    site.apply(*sum(features, []))
    assert "no queue `nomral`" in site.apply("--remove", "--bind", "nomral", status=2).stderr
    for gone, feature in enumerate(features, 1):
        site.apply("--remove", *feature)
        site.setup("--check", *feature, status=1)
        site.setup("--check", *sum(features[gone:], []))
    assert site.files() == plain
    site.apply("--remove")
    assert site.files() == before


def test_a_lost_or_doubled_threshold_is_found(site):
    site.apply("--health")
    assert "threshold" not in site.run("doctor", status=None).stdout
    write(site.hosts, HOSTS)
    assert "lsb.hosts:3: this row has no threshold on faults" in site.run("doctor", status=None).stdout
    write(site.hosts, section("Host", "HOST_NAME faults faults MXJ", "default 0.5 0.5 !"))
    assert "column `faults` appears twice" in site.run("doctor", status=1).stdout
    assert "appears twice" in site.apply("--health", status=2).stderr


def test_check_beside_a_real_lsf_and_rows_that_miss_their_hosts(site):
    write(
        site.hosts,
        section("Host", "HOST_NAME MXJ JL/U", "default ! 1")
        + section("HostGroup", "GROUP_NAME GROUP_MEMBER", "rack1 (node01)"),
    )
    rows = [f"{hosts} cpus - 1" for hosts in ("rack1", "node[1-64]", "(node01 ndoe02)", "node[01-64]")]
    write(site.conf / "nodeward.conf", section("Health", "HOSTS CHECK ITEM EXPECT", *rows))
    done = site.run("check", "--conf", site.conf)
    assert len(done.stdout.splitlines()) == 2
    assert [line.split("nodeward.conf:")[1] for line in done.stderr.splitlines()] == [
        "4: `node[1-64]` misses the host node01; write the leading zeros",
        "5: `ndoe02` matches no host or host group",
    ]
    assert "JL/U" in site.run("check", "--conf", site.conf, "--dispatcher").stderr
    assert "ndoe02" in site.run("doctor", status=None).stdout
    write(site.conf / "nodeward.conf", section("Health", "HOSTS CHECK ITEM EXPECT", "all cpu - 1"))
    assert "unknown CHECK `cpu`" in site.apply("--health", status=2).stderr
