"""Requirement strings from real sites, and plans on real machines checked against hwloc's own view."""

import functools
import json
import re

import pytest
from harness import NODEWARD, corpus, run
from tasks import dry_run, plan

# cores, NUMA domains, and cores that have local memory
MACHINES = {
    "xeon-2s-interleaved": (12, 2, 12),
    "xeon-2s-snc2": (40, 4, 40),
    "xeon-16s-4numa": (96, 4, 96),
    "xeon-24s-384pu": (192, 24, 192),
    "epyc-2s-8numa": (48, 8, 48),
    "knl-snc4-hbm": (68, 4, 68),
    "power9-gpumem": (40, 2, 40),
    "arm-2s-smt4": (64, 2, 64),
    "hybrid-6p8e": (14, 1, 14),
    "offline-cpus": (6, 1, 6),
    "offline-node0": (17, 2, 8),
    "cpuset-pruned": (10, 6, 4),
    "cgroup2-disallowed": (6, 2, 6),
    "memoryless-nodes": (24, 4, 12),
    "dgx2-16v100": (4, 2, 4),
    "epyc-4h200-4ib": (128, 8, 128),
    "epyc-8mi250x-4slingshot": (64, 4, 64),
    "power9-4v100-4ib": (40, 2, 40),
    "xeon-2p100-one-side": (36, 2, 36),
    "xeon-8t4-1efa": (48, 2, 48),
}
NOT_DRAM = {"knl-snc4-hbm": {4, 5, 6, 7}, "power9-gpumem": {252, 253, 254, 255}, "memoryless-nodes": {0, 3}}


def xml(name):
    return corpus(f"data/topologies/{name}.xml")


@functools.cache
def objects(name, kind):
    """(OS number, CPUs) of each object of a kind that has CPUs, as lstopo reports them."""
    listing = run("lstopo-no-graphics", "-i", xml(name), "--only", kind, "-p", "-c", "--taskset").stdout
    found = [(int(id), int(mask, 16)) for id, mask in re.findall(r"P#(\d+).* cpuset=(\w+)", listing)]
    return [(id, [cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1]) for id, mask in found if mask]


def test_the_table_covers_the_corpus():
    assert {path.stem for path in corpus("data/topologies").glob("*.xml")} == set(MACHINES)


@pytest.mark.parametrize("name", MACHINES)
def test_units_are_the_machines_own(name):
    cores, domains, _ = MACHINES[name]
    for unit, kind in ("core", "core"), ("socket", "package"), ("thread", "pu"):
        theirs = sorted(cpus for _, cpus in objects(name, kind))
        assert sorted(task["cpus"] for task in plan(xml(name), f"affinity[{unit}]", len(theirs))) == theirs
    assert f"{cores} of {cores} free" in dry_run(xml(name), "affinity[core]", cores + 1, status=125).stderr
    assert (
        f"{domains} of {domains} free" in dry_run(xml(name), "affinity[numa]", domains + 1, status=125).stderr
    )


@pytest.mark.parametrize("name", MACHINES)
def test_memory_is_local_dram_or_the_nearest(name):
    cores, _, with_memory = MACHINES[name]
    dram = {id: cpus for id, cpus in objects(name, "numanode") if id not in NOT_DRAM.get(name, ())}
    for task in plan(xml(name), "affinity[core:membind=localonly]", with_memory):
        assert task["nodes"] == [id for id, cpus in dram.items() if task["cpus"][0] in cpus] != []
    for task in plan(xml(name), "affinity[core:membind=localprefer]", cores):
        assert len(task["nodes"]) == 1 and task["nodes"][0] not in NOT_DRAM.get(name, ())
    if with_memory < cores:
        assert (
            "usable memory"
            in dry_run(xml(name), "affinity[core:membind=localonly]", cores, status=125).stderr
        )


@pytest.mark.parametrize("name", MACHINES)
def test_pack_takes_the_fewest_nodes_and_balance_all_of_them(name):
    nodes = [set(cpus) for id, cpus in objects(name, "numanode") if id not in NOT_DRAM.get(name, ())]
    sizes = sorted(
        (sum(set(cpus) <= node for _, cpus in objects(name, "core")) for node in nodes), reverse=True
    )
    for fewest, tasks in (1, sizes[0]), (2, sizes[0] + 1):
        if fewest <= len(sizes):
            packed = plan(xml(name), "affinity[core:membind=localonly:distribute=pack]", tasks)
            assert len({task["nodes"][0] for task in packed}) == fewest
    each = min(sizes[-1], 3)
    spread = [
        t["nodes"][0]
        for t in plan(xml(name), "affinity[core:membind=localonly:distribute=balance]", each * len(nodes))
    ]
    assert len(set(spread)) == len(nodes) and spread == [node for node in spread[::each] for _ in range(each)]


@pytest.mark.parametrize(
    "name, tasks, busy, kind, count",
    [
        ("epyc-2s-8numa", 12, "0-17", "package", 1),
        ("epyc-2s-8numa", 3, "0,3", "l3cache", 1),
        ("xeon-16s-4numa", 12, "0", "package", 2),
        ("xeon-2s-snc2", 20, "0", "package", 1),
    ],
)
def test_pack_then_takes_few_sockets_and_caches(name, tasks, busy, kind, count):
    cpus = [
        str(task["cpus"][0])
        for task in plan(xml(name), "affinity[core:distribute=pack]", tasks, "--busy", busy)
    ]
    touched = run("hwloc-calc", "-i", xml(name), "--pi", "--intersect", kind, *(f"pu:{cpu}" for cpu in cpus))
    assert len(touched.stdout.split(",")) == count


@pytest.mark.parametrize(
    "section, fits",
    [
        ("core(12,exclusive=(socket,injob))", 12),
        ("thread(3,same=numa,exclusive=(core,injob))", 96),
        ("core(3,same=socket,exclusive=(socket,intask))*5", 9),
        ("thread(1,exclusive=(core,intask))*3", 128),
    ],
)
def test_the_largest_machine_is_filled_exactly(section, fits):
    request = f"affinity[{section}:distribute=pack]"
    assert len(json.loads(dry_run(xml("xeon-24s-384pu"), request, fits, "--json").stdout)["tasks"]) == fits
    assert "bounded search" not in dry_run(xml("xeon-24s-384pu"), request, fits + 1, status=125).stderr


def wild(part):
    return re.split(r"^# \w+\n", corpus("cases/resreq-wild.txt").read_text(), flags=re.MULTILINE)[
        part
    ].splitlines()


def test_wild_strings_parse_to_a_fixed_point():
    assert len(wild(0)) > 80
    for text in wild(0):
        canonical = run(NODEWARD, "check", "-R", text).stdout
        assert run(NODEWARD, "check", "-R", canonical).stdout == canonical


def test_invalid_strings_get_a_caret():
    assert wild(1)
    for text in wild(1):
        assert run(NODEWARD, "check", "-R", text, status=2).stderr.splitlines()[-1].strip() == "^"


def test_exotic_strings_parse_or_are_refused_by_name():
    for text in wild(2):
        unsupported = "{" in text or "=(" in text
        done = run(NODEWARD, "check", "-R", text, status=2 * unsupported)
        assert (
            bool(re.search("(compound|alternative|multi-phase) .* not supported", done.stderr)) == unsupported
        )
