"""nodeward place on hand-written snapshots."""

import json

import pytest
from harness import NODEWARD, run

TWO_NODES = "pack:2 [numa(memory=4GB)] core:2 pu:1"
ONE_CPU = {"cpus": [[0, 0, 0, 0, 0]], "sockets": [0]}


def host(name, free, **more):
    return {"name": name, "free": free, **more}


def in_units(*units, **more):
    """Units cu1, cu2, ...; each is a list of hosts, or the free slots of its only host."""
    lists = [each if isinstance(each, list) else [host(f"h{i}", each)] for i, each in enumerate(units, 1)]
    return {
        "hosts": [each for hosts in lists for each in hosts],
        "compute_unit_types": ["enclosure"],
        "compute_units": [
            {"name": f"cu{i}", "type": "enclosure", "members": [each["name"] for each in hosts]}
            for i, hosts in enumerate(lists, 1)
        ],
        **more,
    }


def in_racks(*racks):
    snapshot = in_units(*(free for rack in racks for free in rack), compute_unit_types=["enclosure", "rack"])
    names = iter([unit["name"] for unit in snapshot["compute_units"]])
    for i, rack in enumerate(racks, 1):
        members = [next(names) for _ in rack]
        snapshot["compute_units"].append({"name": f"r{i}", "type": "rack", "members": members})
    return snapshot


def place(snapshot, slots, resreq, *options, status=0):
    if isinstance(snapshot, list):
        snapshot = {"hosts": snapshot}
    text = snapshot if isinstance(snapshot, str) else json.dumps(snapshot)
    return run(
        NODEWARD, "place", "--snapshot", "-", "-n", slots, "-R", resreq, *options, input=text, status=status
    )


def where(snapshot, slots, resreq="", *options):
    done = place(snapshot, slots, resreq, "--json", *options, status=None)
    assert done.returncode in (0, 1), done.stderr
    hosts = json.loads(done.stdout)["hosts"]
    assert done.returncode == (0 if hosts else 1)
    return " ".join(f"{each['name']}:{each['slots']}" for each in hosts)


def split(snapshot, slots, resreq):
    """Slots taken of each enclosure, as 4/2/0."""
    answer = json.loads(place(snapshot, slots, resreq, "--json").stdout)
    taken = {each["name"]: each["slots"] for each in answer["hosts"]}
    enclosures = [unit for unit in snapshot["compute_units"] if unit["type"] == "enclosure"]
    return "/".join(str(sum(taken.get(name, 0) for name in unit["members"])) for unit in enclosures)


def obstacles(snapshot, slots, resreq=""):
    return json.loads(place(snapshot, slots, resreq, "--json", status=1).stdout)["obstacles"]


WALKTHROUGH = {
    "cu[pref=minavail]": {4: "4/0/0", 6: "4/2/0"},
    "cu[pref=maxavail]": {6: "0/0/6", 10: "0/2/8"},
    "cu[balance]": {6: "0/6/0", 8: "0/0/8", 10: "0/5/5", 12: "0/6/6", 14: "4/5/5"},
    "cu[balance:pref=minavail]": {4: "4/0/0"},
    "cu[balance:pref=maxavail]": {4: "0/0/4"},
    "cu[pref=compact]": {4: "4/0/0", 6: "0/6/0", 7: "0/0/7", 10: "2/0/8", 13: "0/5/8", 15: "1/6/8"},
}


@pytest.mark.parametrize("resreq", WALKTHROUGH)
def test_units_with_4_6_and_8_free(resreq):
    pairs = [[host(f"h{free}{i}", 2) for i in range(free // 2)] for free in (4, 6, 8)]
    for snapshot in (in_units(4, 6, 8), in_units(*pairs)):
        assert {slots: split(snapshot, slots, resreq) for slots in WALKTHROUGH[resreq]} == WALKTHROUGH[resreq]


@pytest.mark.parametrize(
    "snapshot, slots, resreq, expected",
    [
        (in_units(4, 6, 8), 10, "cu[pref=bestfit]", "2/0/8"),
        (in_units(4, 6, 8), 12, "cu[maxcus=2]", "4/0/8"),
        (in_units(4, 6, 8), "2,20", "cu[maxcus=2]", "0/6/8"),
        (in_units(4, 6, 8), 11, "cu[usablecuslots=5]", "0/6/5"),
        (in_units(4, 6, 8), 17, "cu[balance]", "4/6/7"),
        (in_units(4, 6, 8), 4, "cu[pref=maxavail] span[hosts=1]", "0/0/4"),
        (in_units(4, 6, 8), 8, "cu[balance] span[block=4] select[hname!=h3]", "4/4/0"),
        (in_units(8, [host("a", 2), host("b", 2)]), 4, "cu[pref=compact] span[ptile=2]", "0/4"),
        (in_units(4, [host("a", 4), host("b", 1)]), 5, "cu[pref=compact] span[ptile=4]", "0/5"),
        (in_racks([2, 2, 2, 2], [8, 8]), 8, "cu[pref=compact]", "0/0/0/0/8/0"),
        (in_racks([2, 2, 2, 2], [8, 8]), 8, "cu[type=rack:pref=compact]", "0/0/0/0/8/0"),
        (in_racks([2, 2, 2, 2], [8, 8]), 8, "cu[type=rack:pref=minavail]", "2/2/2/2/0/0"),
        (in_racks([2, 2, 2, 2], [4], [4]), 8, "cu[pref=compact]", "2/2/2/2/0/0"),
        (in_racks([2, 2, 2, 2], [4], [4]), 8, "cu[pref=compact:maxcus=2]", "0/0/0/0/4/4"),
        (in_racks([4, 4], [4, 4]), 10, "cu[type=rack:pref=compact:usablecuslots=4]", "4/2/4/0"),
        (in_racks(*[[2] * 9] * 40, [8, 8], [8, 8]), 32, "cu[pref=compact]", "0/" * 360 + "8/8/8/8"),
    ],
    ids=lambda value: "" if isinstance(value, dict) else str(value)[:40],
)
def test_units(snapshot, slots, resreq, expected):
    assert split(snapshot, slots, resreq) == expected


def test_only_usable_slots_count_for_a_unit():
    small = host("small", 3, load={"mem": 3000}, topology="core:3 pu:1")
    large = host("large", 8, load={"mem": 2000}, topology=TWO_NODES, busy="0-1")
    snapshot = in_units([small], [large, host("shut", 9, status="closed_Adm")])
    assert where(snapshot, 2, "cu[pref=maxavail]") == "large:2"
    assert where(snapshot, 2, "cu[pref=maxavail] rusage[mem=1000/task]") == "small:2"
    assert where(snapshot, 2, "cu[pref=maxavail] affinity[core]") == "small:2"
    assert where(snapshot, 4, "cu[balance] affinity[core]") == "small:2 large:2"
    assert where(snapshot, 4, "cu[maxcus=1] affinity[core]") == ""
    assert where(snapshot, 2, "cu[pref=maxavail]", "-m", "cu1") == "small:2"


def test_compact_fills_hosts_by_its_own_rule_unless_ordered():
    snapshot = in_units([host(f"h{free}", free, load={"ut": free / 10}) for free in (4, 6, 8)])
    assert where(snapshot, 10, "cu[pref=compact]") == "h8:8 h4:2"
    assert where(snapshot, 10, "cu[pref=compact] order[ut]") == "h4:4 h6:6"


def test_compact_chooses_among_kinds_of_host():
    old, new = {"resources": {"model": "old"}}, {"resources": {"model": "new"}}
    snapshot = in_units([host("a", 4, **old)], [host("b", 4, **old)], [host("c", 8, **new)])
    assert where(snapshot, 6, "same[model] cu[pref=config]") == "a:4 b:2"
    assert where(snapshot, 6, "same[model] cu[pref=compact]") == "c:6"


MIXED = [
    host("a", 1, load={"diskut": 5, "mem": 2048, "r1m": 4}, resources={"ncpus": 8, "os": "el7", "gpu": True}),
    host("b", 1, load={"diskut": 50, "ssdut": 1, "mem": 8192, "r1m": 2}, resources={"ncpus": 1, "os": "el9"}),
    host("c", 1, load={"diskut": 5, "ssdut": 90, "mem": 4096, "swp": 1}, resources={"type": "X"}),
]


@pytest.mark.parametrize(
    "resreq, expected",
    [
        ("diskut < 10", "ac"),
        ("ssdut < 10", "b"),
        ("!(ssdut < 10)", "c"),
        ("!defined(ssdut) || ssdut < 10", "ab"),
        ("ssdut > 10 || diskut <= 5", "ac"),
        ("!(defined(ssdut) && ssdut > 10)", "ab"),
        ("gpu", "a"),
        ("!gpu", "bc"),
        ("mem >= 4GB && 0 < swap", "c"),
        ("mem / 2 - 24 == 1000 || -diskut * 2 + 1 < -90", "ab"),
        ("mem / 0 > 1", ""),
        ("cpu < 1", "a"),
        ("os >= el8", "b"),
        ("os != 'el9'", "a"),
        ("os == gpu || hname = c", "c"),
        ("type == any && status == ok && slots == maxslots", "abc"),
        ("order[mem]", "bca"),
        ("order[-mem]", "acb"),
        ("order[diskut:mem]", "cab"),
        ("order[ssdut]", "bca"),
        ("order[-ssdut]", "cba"),
        ("order[r1m]", "abc"),
        ("rusage[mem=4096]", "bc"),
        ("rusage[ssdut=50]", "bc"),
        ("rusage[mem=9000 || swp=1]", "c"),
    ],
)
def test_select_order_and_rusage(resreq, expected):
    assert where(MIXED, "1,3", resreq) == " ".join(f"{name}:1" for name in expected)


def test_default_order_and_size_unit():
    loads = [{"r15s": 1, "pg": 0}, {"r15s": 0, "pg": 1}, {"r15s": 0, "pg": 0}]
    assert where([host(name, 1, load=load) for name, load in zip("abc", loads)], 3) == "c:1 b:1 a:1"
    assert where({"hosts": MIXED, "size_unit": "GB"}, "1,3", "mem > 3 && mem < 8000MB") == "c:1"


def test_order_holds_far_down_a_long_list():
    hosts = [host(f"h{i}", 1, load={"ut": i * 37 % 1500}) for i in range(1500)]
    ranked = sorted(hosts, key=lambda each: each["load"]["ut"])
    assert where(hosts, 1400, "order[ut]") == " ".join(f"{each['name']}:1" for each in ranked[:1400])


SIZES = [
    host("a", 1, slots=4, resources={"type": "X"}),
    host("b", 4, resources={"type": "Y"}),
    host("c", 6, resources={"type": "X"}),
    host("d", 4, resources={"type": "Y"}),
]


@pytest.mark.parametrize(
    "slots, resreq, expected",
    [
        (6, "", "a:1 b:4 c:1"),
        ("2,99", "span[hosts=-1]", "a:1 b:4 c:6 d:4"),
        (3, "span[hosts=1]", "b:3"),
        ("2,9", "span[hosts=1]", "c:6"),
        (5, "span[ptile=2]", "b:2 c:2 d:1"),
        (13, "span[ptile=4]", "b:4 c:4 d:4 a:1"),
        (14, "span[ptile=4]", ""),
        (12, "span[ptile='!']", "b:4 c:6 d:2"),
        (6, "span[ptile='!',X:1,Y:3] same[type]", "b:3 d:3"),
        (9, "span[block=3]", "b:3 c:6"),
        (7, "same[type]", "a:1 c:6"),
        ("1,9", "same[type]", "b:4 d:4"),
    ],
)
def test_span_and_same(slots, resreq, expected):
    assert where(SIZES, slots, resreq) == expected


def test_affinity_limits_what_a_host_gives():
    hosts = [host("off", 4), host("a", 4, topology=TWO_NODES, busy=[0]), host("b", 4, topology=TWO_NODES)]
    answer = json.loads(place(hosts, 3, "affinity[core(2,same=numa)]", "--json").stdout)
    assert answer == {
        "hosts": [{"name": "a", "slots": 1, "cpus": [2, 3]}, {"name": "b", "slots": 2, "cpus": [0, 1, 2, 3]}]
    }
    off, cores = obstacles(hosts, 1, "affinity[core(3,same=numa)]")[0]["details"][:2]
    assert off == "off: affinity is not enabled"
    assert cores.startswith("a: same=numa: needs 3 cores on one NUMA node")


def test_local_memory_of_a_host_is_divided_among_its_tasks():
    hosts = [host("a", 4, topology=TWO_NODES, load={"mem": 8000})]
    resreq = "affinity[core:membind=localonly] rusage[mem=6000]"
    assert (where(hosts, 1, resreq), where(hosts, 2, resreq)) == ("", "a:2")


def test_says_which_clause_removed_how_many_hosts():
    busy = {"load": {"diskut": 52.5}, "reserved": {"diskut": 10}}
    idle = {"load": {"diskut": 0, "mem": 10}}
    hosts = [host("h1", 4, **busy), host("h2", 4), host("h3", 4, status="closed_Adm"), host("h4", 4, **idle)]
    assert place(hosts, 1, "select[diskut<50] rusage[mem=20]", status=1).stdout == (
        "The job does not fit.\n"
        "  select[diskut < 50] removed 2 hosts: Job's resource requirements not satisfied\n"
        "    h1: diskut is 52.5 (42.5 measured + 10 reserved), needs < 50\n"
        "    h2: diskut has no value, needs < 50\n"
        "  status removed 1 host: Closed by LSF administrator\n"
        "    h3: status is closed_Adm\n"
        "  rusage[mem=20] removed 1 host: Job's requirements for reserving resource (mem) not satisfied\n"
        "    h4: mem is 10MB, needs 20MB\n"
    )


@pytest.mark.parametrize(
    "snapshot, slots, resreq, clause, detail",
    [
        ([], 1, "", "-n 1", "needs 1 slot, and can have 0"),
        ([host("a", 2, status="closed_Full")], 1, "", "slots", "a: no slot is free"),
        (SIZES, 16, "span[ptile=1]", "-n 16", "needs 16 slots, and can have 15"),
        (SIZES, 7, "span[hosts=1]", "span[hosts=1]", "a: 1 slot free, needs 7"),
        (SIZES, 5, "span[ptile=1]", "span[ptile=1]", "needs 5 slots, and can have 4"),
        (SIZES, 9, "same[type]", "same[type]", "needs 9 slots, and can have 8"),
        (in_units(4, 6, 8), 9, "cu[maxcus=1]", "cu[maxcus=1]", "needs 9 slots, and can have 8"),
        (in_units([host("a", 1, slots=2)]), 1, "cu[excl]", "cu[excl]", "a: cu1 has other jobs"),
        (
            in_units(1, hosts=[host("h1", 0), host("x", 1)]),
            1,
            "cu[balance]",
            "cu[balance]",
            "x: in no enclosure",
        ),
        ([host("a", 4, load={"mem": 9})], 4, "rusage[mem=3/task]", "rusage[mem=3/task]", "can have 3"),
        ([host("a", 4, topology=TWO_NODES)], 3, "affinity[core(2)]", "affinity[core(2)*1]", "can have 2"),
    ],
)
def test_blames_the_right_clause(snapshot, slots, resreq, clause, detail):
    last = obstacles(snapshot, slots, resreq)[-1]
    assert last["clause"] == clause and detail in last["details"][0]


def test_compare():
    answer = json.loads(place(in_units(4, 6, 8), 10, "", "--compare", "--json").stdout)
    pairs = {each["policy"]: each["cross_unit_pairs"] for each in answer["policies"]}
    assert pairs == {"config": 24, "minavail": 24, "maxavail": 16, "balance": 25, "compact": 16}
    assert "not fit under compact" in place(in_units(4, 6), 7, "cu[maxcus=1]", "--compare", status=1).stdout


def test_chart_of_a_large_cluster_stays_small():
    lines = place(in_units(*[960] * 100), 1000, "cu[pref=compact]").stdout.splitlines()
    assert len(lines) < 12 and max(map(len, lines)) < 80
    assert "Not shown: 98 units without a share." in lines


def test_hostfile(tmp_path):
    ranks = tmp_path / "ranks"
    place(in_units(1, 2, 3), 9, "", "--hostfile", ranks, status=1)
    assert not ranks.exists()
    place(in_units(1, 2, 3), 4, "cu[pref=compact]", "--hostfile", ranks)
    assert ranks.read_text() == "h3\nh3\nh3\nh1\n"
    assert "cannot write" in place(in_units(1), 1, "", "--hostfile", tmp_path, status=1).stderr


def test_counts_from_the_topology():
    hosts = [host("a", 1), host("b", 1, topology="pack:2 core:4 pu:2"), host("c", 1, topology="core:6 pu:1")]
    assert where(hosts, "1,3", "nprocs == 2 && ncores == 4 && nthreads == 2") == "b:1"
    assert where(hosts, "1,3", "!(ncores > 5)") == "b:1"
    assert where(hosts, 3, "order[ncores]") == "c:1 b:1 a:1"
    assert where([host("a", 1, resources={"ncores": 9})], 1, "ncores == 9") == "a:1"


def test_a_range_of_slots_is_not_tried_count_by_count():
    """That would take minutes."""
    snapshot = in_units(*[500] * 2000)
    assert where(snapshot, "1,1000000", "cu[usablecuslots=501]") == "h1:500"
    snapshot["hosts"][0]["free"] = 0
    place(
        snapshot,
        "1,1000000",
        "cu[pref=config]",
        "-m",
        "h1! " + " ".join(f"cu{i}" for i in range(2, 2001)),
        status=1,
    )


@pytest.mark.parametrize(
    "slots, resreq, message",
    [
        (0, "", "-n takes SLOTS or MIN,MAX"),
        ("4,2", "", "-n takes SLOTS or MIN,MAX"),
        (1, "disku < 1", "did you mean `diskut`"),
        (1, "os > 7", "compares a string with a number"),
        (1, "mem == 'big'", "compares a string with a number"),
        (1, "os", "is a string"),
        (1, "order[os]", "takes numbers"),
        (1, "rusage[gpu=1]", "not a resource that a job can use up"),
        (1, "same[mem]", "takes static resources"),
        (1, "span[stripe]", "span[stripe] is not supported"),
        (2, "span[hosts=2]", "span[hosts=2] is not supported"),
        (3, "span[block=2]", "that 2 divides"),
        (1, "span[ptile=X:2]", "needs same[type]"),
        (1, "cu[type=rack]", "unknown compute unit type"),
    ],
)
def test_refuses_bad_requests(slots, resreq, message):
    assert message in place(in_units(MIXED), slots, resreq, status=2).stderr


@pytest.mark.parametrize(
    "snapshot, message",
    [
        ('{"hosts":\n[}', "line 2, column 2"),
        ("", "not JSON"),
        ("[" * 100_000, "nested more than 32"),
        ({}, "hosts: expected an array"),
        ([host("a", 1), {"name": "b"}], "hosts[1]: free: expected a number"),
        ([host("a", 1.5)], "hosts[0]: free: expected a whole number"),
        ([host("a", 2, slots=1)], "hosts[0]: slots: expected a whole number from 2"),
        ([host("a", 1), host("a", 1)], "a second host"),
        ([host("a\nb", 1)], "a blank or a control character"),
        ([host("a", 1, load={"mem": "8G"})], "hosts[0]: load: `mem`: expected a number"),
        ([host("a", 1, topology="none")], "hosts[0]: topology: `none` is neither"),
        ([host("a", 1, topology=0)], "has no machines"),
        ({"hosts": [], "machines": [{"cpus": [[0, 0, 0, 5, 0]]}]}, "machines[0]: cpus: CPU 0"),
        ({"hosts": [], "machines": [ONE_CPU | {"domains": [{"id": 0}] * 99}]}, "more sockets or domains"),
        (in_units(1, hosts=[]), "compute_units[0]: members[0]: `h1` is no host"),
        (in_units([host("a", 1)], [host("a", 1)], hosts=[host("a", 1)]), "`a` is in `cu1` already"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refuses_bad_snapshots(snapshot, message):
    assert message in place(snapshot, 1, "", status=2).stderr


def test_refuses_unknown_hosts_and_endless_files():
    assert "`h9` is no host" in place(SIZES, 1, "", "-m", "a h9", status=2).stderr
    assert "/dev/zero" in run(NODEWARD, "place", "-n", 1, "--snapshot", "/dev/zero", status=2).stderr


def test_the_chart_counts_only_slots_that_the_job_could_use():
    snapshot = in_units([host("a", 4), host("b", 1)], 3)
    rows = [line.split() for line in place(snapshot, 1, "select[hname != a]").stdout.splitlines()]
    assert [row[:2] for row in rows if row[:1] in (["cu1"], ["cu2"])] == [["cu1", "1"], ["cu2", "3"]]
    assert place(snapshot, 9, "", "--compare", status=1).stdout.count("does not fit") == 1


def test_preferred_and_first_hosts():
    hosts = [host(name, 1) for name in "abc"]
    assert where(hosts, 3, "", "-m", "a b+2 c!") == "c:1 b:1 a:1"


def test_a_host_list_is_read_as_bsub_reads_it():
    hosts = [host(f"n{i:02}", 1) for i in range(1, 6)]
    assert where(hosts, 2, "", "-m", "N[03-04]") == "n03:1 n04:1"
    assert where(hosts, 1, "", "-m", "all ~n0[1-4]") == "n05:1"
