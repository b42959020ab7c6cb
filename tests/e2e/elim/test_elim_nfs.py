"""The NFS indices and mempsi, on made-up roots. A real server is in vm/test_nfs.py."""

import json
import re

import pytest
from harness import ELIM, NODEWARD, corpus, run, write
from lim import Lim, open_lim_env
from nfs import files_of, mount
from roots import UNKNOWN, Captures, LiveRoot, stats

ALL = "nfsawait nfsops nfsmbps"


def captures(path, *samples):
    made = Captures(path, *[[stats("sda")]] * len(samples))
    for root, mounts in zip(made.roots, samples):
        for name, text in files_of(*mounts).items():
            root.file(name, text)
    return made


def figures(made, names=ALL):
    lines = [line.split()[1:] for line in made.lines(env={"LSF_RESOURCES": names})]
    return [[float(dict(zip(line[::2], line[1::2]))[name]) for name in names.split()] for line in lines]


def test_the_wait_is_the_slowest_file_systems_and_the_rates_are_sums(tmp_path):
    other = dict(source="fs2:/home", point="/home", device=51)
    made = captures(
        tmp_path,
        [mount(), mount(**other)],
        [mount(ops=100, ms=3000, mb=50), mount(**other, ops=900, ms=900, mb=10)],
    )
    assert figures(made) == [[30, 100, 6]]
    assert re.search(r"fs1:/proj .*30", made.run("--explain", env={"LSF_RESOURCES": ALL}).stdout)


def test_a_file_system_that_is_mounted_twice_counts_once(tmp_path):
    samples = [[mount(ops=n, ms=n), mount("fs1:/proj/a", "/a", ops=n, ms=n)] for n in (0, 500)]
    assert figures(captures(tmp_path, *samples)) == [[1, 50, 0]]


def test_a_hung_server_never_looks_idle(tmp_path):
    samples = [[mount(ops=9, waiting=n)] for n in (0, 3, 3, 3)] + [[mount(ops=12, ms=60)]] * 2
    waits = [line[0] for line in figures(captures(tmp_path, *samples))]
    assert waits == [10000, 10000, 10000, 20, 0]


HISTORIES = [dict(version="3", connects=3, lost=4), dict(version="4.1", lost=4)]


@pytest.mark.parametrize("history", [dict(version="3"), *HISTORIES])
@pytest.mark.parametrize("waiting, wait", [(1, 10000), (0, 0)])
def test_a_request_that_is_on_its_way_at_every_sample_can_stall(tmp_path, history, waiting, wait):
    samples = [[mount(ops=n, ms=n, waiting=waiting, **history)] for n in (9, 19, 19)]
    assert [line[0] for line in figures(captures(tmp_path, *samples))] == [1, wait]


def test_a_stall_that_began_before_the_first_sample(tmp_path):
    assert figures(captures(tmp_path, *[[mount(version="3", ops=9, waiting=1)]] * 2))[0][0] == 10000


@pytest.mark.parametrize("history", HISTORIES)
def test_answers_that_were_lost_long_ago_or_never_due_are_no_stall(tmp_path, history):
    assert figures(captures(tmp_path, *[[mount(ops=9, **history)]] * 2)) == [[0, 0, 0]]


@pytest.mark.parametrize(
    "after, expected",
    [(dict(age=4, ops=20, ms=40), [2, 2, 0]), (dict(age=400, ops=20, ms=40), [UNKNOWN] * 3)],
)
def test_counters_that_start_again_give_no_wild_value(tmp_path, after, expected):
    assert figures(captures(tmp_path, [mount(ops=10**9, ms=10**9)], [mount(**after)])) == [expected]


def test_unknown_lines_are_skipped(tmp_path):
    more = "\tfsc:\t1 2 3 4 5\n\timpl_id:\tname='',domain=''\n\tNEW: a b\nnonsense\n"
    assert figures(captures(tmp_path, [mount(more=more)], [mount(ops=10, ms=70, more=more)])) == [[7, 1, 0]]


def test_a_node_with_no_mount_has_no_load(tmp_path):
    assert figures(captures(tmp_path, [], [])) == [[0, 0, 0]]


def test_a_real_machines_file(tmp_path):
    text = corpus("data/mountstats/node_exporter.mountstats").read_text()
    later = re.sub(
        r"(?m)^(\s*READ:) (\d+)((?: \d+){6}) (\d+)",
        lambda m: f"{m[1]} {int(m[2]) + 50}{m[3]} {int(m[4]) + 400}",
        text,
    )
    made = Captures(tmp_path, [stats("sda")], [stats("sda")]).file("proc/self/mountstats", text, later)
    assert figures(made, "nfsawait") == [[8]]


def test_mempsi_is_unknown_where_the_kernel_does_not_tell(tmp_path):
    made = captures(tmp_path, [], [], [])
    texts = [f"some avg10=0.00 avg60=0.00 avg300=0.00 total={total}" for total in (0, 2500000)]
    assert figures(made.file("proc/pressure/memory", *texts, None), "mempsi") == [[25], [UNKNOWN]]


def plant(root, *mounts):
    for name, text in files_of(*mounts).items():
        (root.path / name).parent.mkdir(exist_ok=True)
        write(root.path / "nfs.draft", text).rename(root.path / name)


def test_a_stall_is_sent_before_the_next_regular_line(tmp_path):
    with LiveRoot(tmp_path / "root") as root:
        plant(root, mount(ops=5))
        with Lim(ELIM, "--root", root.path, env=open_lim_env("nfsawait")) as lim:
            assert lim.read() == {"nfsawait": "0.00"}
            plant(root, mount(ops=5, waiting=2))
            assert float(lim.read(30)["nfsawait"]) > 500


@pytest.mark.parametrize("row, status", [("", 0), ("nfs fs1 up", 1), ("nfs fs2 up", 0)])
def test_a_stalled_server_closes_a_host_only_if_a_row_asks(tmp_path, row, status):
    conf = write(tmp_path / "nodeward.conf", f"Begin Health\nCHECK ITEM EXPECT\n{row}\nEnd Health\n")
    with LiveRoot(tmp_path / "root") as root:
        plant(root, mount(ops=5))
        root.file("sys/kernel/sunrpc/xprt-switches/switch-0/xprt-0-tcp/dstaddr", "10.0.0.1")
        root.file("sys/kernel/sunrpc/xprt-switches/switch-0/xprt-0-tcp/xprt_info", "tasks_queuelen=3")
        done = run(NODEWARD, "health", "--json", "--root", root.path, "--config", conf, status=status)
    assert "fs1" in str(json.loads(done.stdout)["findings" if status else "warnings"])


def test_a_site_that_asks_for_no_nfs_index_pays_nothing(tmp_path):
    made = captures(tmp_path, [mount()], [mount()])
    roots = [root.path for root in made.roots]
    for names, reads in (("diskut", False), ("diskut nfsops", True)):
        trace = run(
            "strace", "-e", "trace=file", ELIM, "--replay", *roots, env={"LSF_RESOURCES": names}
        ).stderr
        assert ("mountstats" in trace) == reads
