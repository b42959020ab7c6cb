"""nodeward-bind --dry-run on synthetic machines: LSF's documented examples, and our own choices."""

import os
import pty
import subprocess

import pytest
from harness import BIND, clean_env, corpus, run, write
from tasks import dry_run, plan

# Two sockets, each one node of 8 cores; CPU k and k+16 are one core.
TWO = "pack:2 [numa] core:8 pu:2(indexes=2*16:1*2)"
SOCKETS = [[*range(0, 8), *range(16, 24)], [*range(8, 16), *range(24, 32)]]
NODES_OF_SOCKETS = "numa:2 pack:4 core:2 pu:1"
SUB_NUMA = "pack:2 numa:2 l3:2 core:2 pu:1"


def cores(task):
    """On TWO: the task's cores, which must be whole."""
    found = {cpu % 16 for cpu in task["allocated"]}
    assert len(task["allocated"]) == 2 * len(found)
    return found


def socket(task):
    (found,) = {cpu % 16 // 8 for cpu in task["allocated"]}
    return found


def column(tasks, key):
    return [task[key] for task in tasks]


def in_one_socket(tasks):
    return len({core for task in tasks for core in cores(task)}) == 6 and len(set(map(socket, tasks))) == 1


def one_core(policy, nodes):
    return (
        lambda t: len(cores(t[0])) == 1
        and t[0]["cpus"] == t[0]["allocated"]
        and (t[0]["policy"], t[0]["nodes"]) == (policy, nodes)
    )


def blocks(tasks, size, per_node):
    expected = [([*range(size * i, size * (i + 1))], [i // per_node], "localonly") for i in range(len(tasks))]
    return [(task["cpus"], task["nodes"], task["policy"]) for task in tasks] == expected


# id: machine, tasks, section, and what must hold or what the refusal must say.
CASES = {
    "doc-core5": (TWO, 1, "core(5)", lambda t: len(cores(t[0])) == 5),
    "doc-thread-same-core": (TWO, 1, "thread(2,same=core)", lambda t: len(cores(t[0])) == 1),
    "doc-pack": (TWO, 6, "core(1):distribute=pack", in_one_socket),
    "doc-pack-socket": (TWO, 6, "core(1):distribute=pack(socket=1)", in_one_socket),
    "doc-pack-socket-nofit": (
        "pack:2 [numa] core:4 pu:2",
        6,
        "core(1):distribute=pack(socket=1)",
        "distribute=pack(socket=1): needs 6 cores on one socket; the emptiest has 4 free",
    ),
    "doc-injob": (
        TWO,
        2,
        "core(2, same=socket, exclusive=(socket, injob))",
        lambda t: [(len(cores(task)), socket(task)) for task in t] == [(2, 0), (2, 1)],
    ),
    "doc-alljobs-balance": (
        "pack:4 [numa] core:4 pu:2",
        4,
        "core(2, same=socket, exclusive=(socket, alljobs)): cpubind=socket:distribute=balance",
        lambda t: column(t, "cpus") == column(t, "reserved") == [[*range(i, i + 8)] for i in (0, 8, 16, 24)]
        and column(t, "allocated") == [[*range(i, i + 4)] for i in (0, 8, 16, 24)],
    ),
    "doc-numa-localonly": (
        TWO,
        2,
        "core(5,same=numa):cpubind=numa:membind=localonly",
        lambda t: [(len(cores(x)), x["cpus"], x["nodes"], x["policy"]) for x in t]
        == [(5, SOCKETS[i], [i], "localonly") for i in (0, 1)],
    ),
    "doc-manage": (
        NODES_OF_SOCKETS,
        6,
        "core(1,same=socket,exclusive=(socket,injob)):cpubind=socket:membind=localonly:distribute=pack",
        lambda t: [(x["allocated"], x["cpus"], x["nodes"]) for x in t]
        == [([i], [i, i + 1], [i // 8]) for i in range(0, 12, 2)],
    ),
    "doc-localprefer": (TWO, 1, "core:membind=localprefer", one_core("localprefer", [0])),
    "doc-auto": (TWO, 1, "core(1)", one_core("none", [])),
    "rule-alias-mcm": (
        TWO,
        1,
        "mcm(1)",
        lambda t: t == plan(TWO, "affinity[numa(1)]") and t[0]["cpus"] == SOCKETS[0],
    ),
    "rule-alias-cpu": (TWO, 2, "cpu(2)", lambda t: t == plan(TWO, "affinity[thread(2)]", 2)),
    "rule-same-not-higher": (TWO, 1, "core(2,same=core)", "must name a level above core"),
    "rule-same-lower": (TWO, 1, "socket(1,same=thread)", "must name a level above socket"),
    "rule-exclusive-thread": (TWO, 1, "thread(1,exclusive=(thread,injob))", "takes numa, socket or core"),
    "rule-injob-nofit": (
        TWO,
        3,
        "core(2, same=socket, exclusive=(socket, injob))",
        "needs 3 tasks of 2 cores with no two tasks on one socket; 16 free on 2 sockets, which is room for 2",
    ),
    "real-balance-hybrid": (
        "pack:2 numa:2 core:24 pu:1",
        16,
        "core(6, same=numa):membind=localonly:distribute=balance",
        lambda t: blocks(t, 6, 4),
    ),
    "real-smt8": (
        "pack:2 [numa] core:10 pu:8",
        6,
        "core(2,same=numa):cpubind=core:membind=localonly",
        lambda t: blocks(t, 16, 5),
    ),
    "recall-count-intask": (
        TWO,
        1,
        "thread(2,same=core,exclusive=(socket,intask))*2",
        lambda t: cores(t[0]) == {0, 8},
    ),
    "recall-cpubind-lower": (TWO, 1, "core(2):cpubind=thread", lambda t: t[0]["cpus"] == [0, 1, 16, 17]),
    "recall-pack-numa": (
        NODES_OF_SOCKETS,
        2,
        "core(1,exclusive=(socket,injob)):distribute=pack(numa=1)",
        lambda t: column(t, "cpus") == [[0], [2]],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_documented_case(case):
    machine, count, section, expected = CASES[case]
    if isinstance(expected, str):
        assert expected in dry_run(machine, f"affinity[{section}]", count, status=125).stderr
    else:
        tasks = plan(machine, f"affinity[{section}]", count)
        assert column(tasks, "rank") == [*range(count)] and expected(tasks), tasks


def test_every_documented_row_of_the_corpus_is_a_case():
    rows = [line.split("\t") for line in corpus("cases/affinity.tsv").read_text().splitlines()[1:]]
    required = {row[0]: row[1:4] for row in rows if not row[0].startswith("recall-")}
    assert len(required) >= 19
    assert required == {id: [CASES[id][0], str(CASES[id][1]), f"affinity[{CASES[id][2]}]"] for id in required}


@pytest.mark.parametrize(
    "section, count, busy, expected",
    [
        ("core:distribute=pack", 3, "0-1", [[4], [5], [6]]),
        ("core:distribute=pack", 2, "0", [[2], [3]]),
        ("core:distribute=pack", 6, "0-2", [[8], [9], [10], [11], [12], [13]]),
        ("core(2):distribute=pack", 3, "0,4,8,9", [[10, 11], [12, 13], [14, 15]]),
        ("core(3):distribute=pack", 2, "", [[0, 1, 2], [4, 5, 6]]),
        ("core:distribute=balance", 2, "", [[0], [8]]),
        ("core:distribute=balance", 6, "", [[0], [1], [4], [8], [9], [12]]),
        ("core:distribute=balance", 5, "1-7", [[0], [8], [9], [12], [13]]),
        ("core(3)", 2, "", [[0, 1, 2], [4, 5, 6]]),
        ("core(6)", 1, "0-1", [[2, 3, 4, 5, 6, 7]]),
        ("numa(1)*2:distribute=balance", 2, "", [[*range(8)], [*range(8, 16)]]),
        ("core(6)", 1, "0-2", [[*range(8, 14)]]),
        ("core(1,exclusive=(socket))", 2, "", [[0], [8]]),
        ("core(1,exclusive=(numa,alljobs))", 2, "3", [[4], [5]]),
        ("numa(2,same=socket)", 1, "0", [[*range(8, 16)]]),
    ],
    ids="pack-one-node pack-one-cache pack-one-socket pack-unsplit-tasks pack-task-per-node balance-sockets"
    " balance-blocks balance-uneven whole-tasks straddle-few balance-large straddle-in-socket"
    " default-scope alljobs numa-in-socket".split(),
)
def test_choice(section, count, busy, expected):
    assert column(plan(SUB_NUMA, f"affinity[{section}]", count, "--busy", busy), "allocated") == expected


def test_balance_spreads_over_sockets_whichever_way_they_nest():
    large = plan("pack:2 numa:4 core:2 pu:1", "affinity[core(3):distribute=balance]", 2)
    assert column(large, "allocated") == [[0, 1, 2], [8, 9, 10]]
    small = plan("numa:2 pack:2 core:3 pu:1", "affinity[core(2):distribute=balance]", 4)
    assert column(small, "allocated") == [[0, 1], [3, 4], [6, 7], [9, 10]]


@pytest.mark.parametrize("policy, cpu", [("any", 1), ("pack", 7), ("BALANCE", 8)])
def test_job_distribute_on_host(tmp_path, policy, cpu):
    write(
        tmp_path / "lsbatch/c/configdir/lsb.params",
        f"Begin Parameters\nJOB_DISTRIBUTE_ON_HOST = {policy}\nEnd Parameters",
    )
    for arguments, env in (
        ([], {"LSF_ENVDIR": tmp_path}),
        ([], {"JOB_DISTRIBUTE_ON_HOST": policy}),
        (["--job-distribute", policy], {}),
    ):
        assert plan(SUB_NUMA, "affinity[core]", 1, "--busy", "0,4-6", *arguments, env=env)[0]["cpus"] == [cpu]


@pytest.mark.parametrize(
    "rusage, env, nodes",
    [
        ("mem=4096", {}, [[0], [0]]),
        ("mem=3GB/task", {}, [[0], [1]]),
        ("mem=6", {"LSF_UNIT_FOR_LIMITS": "GB"}, [[0], [1]]),
        ("mem=3000", {"RESOURCE_RESERVE_PER_TASK": "Y"}, [[0], [1]]),
        ("mem=3000", {"RESOURCE_RESERVE_PER_SLOT": "yes"}, [[0], [1]]),
    ],
)
def test_memory_steers_localonly(rusage, env, nodes):
    request = f"rusage[{rusage}] affinity[core:membind=localonly:distribute=pack]"
    assert column(plan("pack:2 [numa(memory=4294967296)] core:4 pu:1", request, 2, env=env), "nodes") == nodes


@pytest.mark.parametrize(
    "request_text, count, busy, reason",
    [
        (
            "affinity[core(8,same=numa)]",
            1,
            "0,1,8-10",
            "needs 8 cores on one NUMA node; the emptiest has 6 free",
        ),
        (
            "affinity[core(5,same=numa)]",
            3,
            "",
            "needs 5 cores on one NUMA node, 3 times; there is room for 2",
        ),
        ("affinity[core(4)*2]", 2, "16", "core(4)*2: needs 16 cores for 2 tasks; 15 of 16 free"),
        ("affinity[core(65536)*65536]", 8192, "", "16 of 16 free"),
        (
            "affinity[core(1,exclusive=(socket,alljobs))]",
            1,
            "0,8",
            "on sockets that no other job uses; 0 free",
        ),
    ],
)
def test_a_refusal_names_the_clause_and_the_numbers(request_text, count, busy, reason):
    assert reason in dry_run(TWO, request_text, count, "--busy", busy, status=125).stderr


def test_no_node_has_the_memory():
    request = "rusage[mem=2GB] affinity[core:membind=localonly]"
    refusal = dry_run("pack:2 [numa(memory=1073741824)] core:4 pu:1", request, status=125).stderr
    assert "needs 2048 MB of local memory" in refusal and "has 1024 MB" in refusal


def test_the_picture():
    request = "affinity[thread(3,exclusive=(core,alljobs|injob)):membind=interleave]"
    assert dry_run("pack:2 [numa] core:3 pu:2", request, 2, "--busy", "0").stdout.splitlines()[1:] == [
        "2 sockets, 2 NUMA nodes, 6 cores, 12 threads",
        "",
        "socket 0  node 0  x/.   0 0/+",
        "socket 1  node 1    1 1/+   .",
        "",
        "Each cell is a core (a/b: its threads differ).  0 1 ... ranks  . free"
        "  + closed to other jobs  x taken",
        "",
        "RANK  ALLOCATED  MASK  MEMORY",
        "   0  2-4        2-4   interleave 0",
        "   1  6-8        6-8   interleave 1",
    ]


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": 1}, False)])
def test_colour_on_a_terminal(env, coloured):
    ours, theirs = pty.openpty()
    argv = [BIND, "-R", "affinity[core]", "--dry-run", "--topology", TWO]
    subprocess.run(argv, stdout=theirs, env=clean_env(**env), check=True)
    os.close(theirs)
    text = b""
    while b"RANK" not in text:
        text += os.read(ours, 4096)
    assert (b"\x1b[" in text) == coloured


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--dry-run", "--topology", "missing.xml"], "missing.xml: cannot open: No such file"),
        (["--dry-run", "--topology", "/etc/passwd"], "not a topology"),
        (["--dry-run", "--topology", "cheese:3"], "neither a file nor a synthetic topology"),
        (["--dry-run", "--topology", "core:100000 pu:100000"], "more than 8192 CPUs"),
        (["--dry-run", "--busy", "4-2"], "--busy: `4-2`"),
        (["--json", "true"], "--json needs --dry-run"),
        (["--on-full", "wiat", "true"], "did you mean `wait`?"),
        (["-n", "0", "true"], "from 1 to 8192"),
        ([], "no command"),
    ],
)
def test_bad_usage(arguments, message):
    assert message in run(BIND, *arguments, status=125).stderr


@pytest.mark.parametrize("level", ["die", "l3"])
def test_cpus_whose_nodes_are_not_allowed_keep_their_domains(tmp_path, level):
    path = tmp_path / "machine.xml"
    run("lstopo-no-graphics", "-i", f"pack:1 {level}:4 [numa] core:8 pu:1", path)
    write(path, path.read_text().replace('allowed_nodeset="0x0000000f"', 'allowed_nodeset="0x00000003"'))
    assert "4 of 4 free" in dry_run(path, "affinity[numa]", 5, status=125).stderr
    dry_run(path, "affinity[core(12,same=numa)]", status=125)


def test_the_xml_of_a_newer_hwloc(tmp_path):
    path = tmp_path / "machine.xml"
    run("lstopo-no-graphics", "-i", "core:2 pu:1", path)
    write(path, path.read_text().replace('<topology version="2.0"', '<topology version="3.0"'))
    error = dry_run(path, "affinity[core]", status=125).stderr
    assert "XML of hwloc 3" in error and "--export-xml-flags v2" in error
