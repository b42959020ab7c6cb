"""`nodeward check --conf` on LSF's own files."""

import pytest
from harness import NODEWARD, run, write
from lsf_files import SITE, groups, locations, queue, resources, section, units

SHARED = """\
Begin Resource
RESOURCENAME TYPE    INTERVAL INCREASING DESCRIPTION
diskut       Numeric 60       Y          (HDD busy %)
ssdut        Numeric 60       Y          (SSD busy %)
End Resource
"""
MAP = """\
Begin ResourceMap
RESOURCENAME LOCATION
diskut       [default]
ssdut        [default]
End ResourceMap
"""
HOSTS = """\
Begin Host
HOST_NAME MXJ   r1m     pg    ls    tmp  DISPATCH_WINDOW  AFFINITY
default    !    ()      ()    ()     ()     ()            (Y)
End Host
"""
WALKTHROUGH = {
    "lsf.conf": "LSF_ROOT_REX=local\n",
    "lsf.shared": SHARED,
    "lsf.cluster.lab": MAP,
    "lsb.hosts": HOSTS,
}
SITE_SUMMARY = """\
cluster lab: default queue low; administrators ann bob; sizes in GB; finished jobs kept 60 s; \
default unit type rack
resource diskut: increasing; dynamic; every 60 s
resource lic: decreasing; static; shared 5@[n01 n02]; shared 2@[others]
resource rack: decreasing; static
resource os: string; static
resource ib: Boolean
host n01: 2 slots; affinity on; CPUs 1,3,5-7; type X86; model E5; CPU factor 12.5; has rack=7 ib=1; \
measures diskut; mem at least 2048; ut up to 0.8; diskut up to 50; open 20:00-8:30
host n02: 3 slots; affinity off; type X86; model E5; CPU factor 12.5; has rack=7 ib=1; measures diskut
host n03 ... n06 (4): 24 slots; affinity on; type X86; model E5; CPU factor 12.5; has rack=7 ib=1; \
measures diskut; mem at least 100; ut up to 0.8
host arm1: unlimited slots; affinity on; type ARM; has os=rocky9; measures diskut
host spare: a slot per CPU; affinity on; has ib=1; measures diskut
host default: a slot per CPU; affinity on; measures diskut
group front: n[01-03]
group back: n* ~front
encl e1: front
encl e2: back
rack r1: e1 e2
queue top: priority 30; exclusive jobs; exclusive units up to encl; preempts low mid; starter nice
queue mid: priority 20; hosts front+1 others; requires select[os == rocky9] rusage[lic=1]; preempts low
queue low: priority 10; r1m up to 0.5; rerunnable
"""


@pytest.fixture
def check(tmp_path):
    def call(files, *argv, **options):
        for name, text in files.items():
            write(tmp_path / name, text)
        done = run(NODEWARD, "check", "--conf", tmp_path, *argv, **options)
        done.stderr = done.stderr.replace(f"{tmp_path}/", "").replace("nodeward: ", "")
        return done

    return call


def test_no_files_give_the_defaults(check, tmp_path):
    lines = check({}).stdout.splitlines()
    assert lines[-2:] == [
        "host default: a slot per CPU; affinity on; measures diskut ssdut",
        "queue normal: priority 30; exclusive jobs",
    ]
    assert "No such file" in run(NODEWARD, "check", "--conf", tmp_path / "none", status=2).stderr


def test_the_walkthrough(check):
    done = check(WALKTHROUGH)
    assert done.stderr == ""
    assert done.stdout.splitlines()[:4] == [
        "cluster lab: default queue normal; root may submit",
        "resource diskut: increasing; dynamic; every 60 s",
        "resource ssdut: increasing; dynamic; every 60 s",
        "host default: a slot per CPU; affinity on; measures diskut ssdut",
    ]
    text = "select[diskut < 10] order[diskut] rusage[diskut=10]"
    assert check({}, "-R", text).stdout == text + "\n"


def test_a_whole_site(check):
    done = check(SITE)
    assert (done.stdout, done.stderr) == (SITE_SUMMARY, "")


@pytest.mark.parametrize(
    "text, cause",
    [
        ("1*{select[mem>1]} + 4*{span[ptile=2]}", "compound requirements"),
        ("{select[mem>1]} || {select[swp>1]}", "alternative requirements"),
        ("rusage[mem=(50 10):duration=(5)]", "multi-phase reservations"),
        ("rusage[ngpus_shared=1]", "LSF's GPU resources"),
    ],
)
def test_an_unsupported_res_req_costs_only_its_queue(check, text, cause):
    done = check({"lsb.queues": queue("a", "RES_REQ = ncores>4") + queue("b", f"RES_REQ = {text}")})
    assert done.stderr.startswith(f"warning: lsb.queues:5: the queue `b` takes no jobs: RES_REQ `{text}`: ")
    assert cause in done.stderr
    assert (
        "queue a: priority 1; requires select[ncores > 4]\nqueue b: priority 1; takes no jobs" in done.stdout
    )


def test_a_site_may_declare_ncores_itself(check):
    assert (
        "resource ncores: string; static\n"
        in check({"lsf.shared": resources("ncores String () () ()")}).stdout
    )


def test_the_directory_wins_over_lsf_conf_and_the_environment(check, tmp_path):
    live = tmp_path / "live"
    files = {
        "lsf.conf": f"LSF_CONFDIR={live}\nLSB_CONFDIR={live}/lsbatch\n",
        "lsf.cluster.lab": "",
        "live/lsf.cluster.real": "",
        "live/lsbatch/lab/configdir/lsb.queues": queue("real"),
        "live/lsbatch/lab/configdir/lsb.hosts": groups("pointed (a)"),
        "lsbatch/aaa/configdir/lsb.queues": queue("foreign"),
        "lsbatch/lab/configdir/lsb.queues": '#INCLUDE "lsb.more"\n',
        "lsbatch/lab/configdir/lsb.more": queue("copy"),
    }
    done = check(files, env={"LSF_ENVDIR": live, "LSB_CONFDIR": "/nonexistent", "LSF_ROOT_USER": "Y"})
    assert done.stdout.startswith("cluster lab: default queue copy\n")
    assert "group pointed: a" in done.stdout
    assert done.stderr == ""


def test_what_is_not_supported_gets_one_warning(check):
    files = {
        "lsf.conf": "LSF_SERVERDIR=/x\nLSF_LIM_PORT=1\nLSF_LINUX_CGROUP_ACCT=Y\nLSF_LOGDIR=/log\n",
        "lsf.shared": SHARED,
        "lsf.cluster.lab": locations("diskut [default]", "ngpus [default]")
        + section("Host", "HOSTNAME RESOURCES", "a (mg)", "b (mg)"),
        "lsb.hosts": section("Host", "HOST_NAME JL/U r1m", "a 1 1/2", "b 1 /3")
        + section("HostPartition", "x") * 2
        + units("u1 (a) switch"),
        "lsb.queues": queue("a", "NICE = 1", 'DESCRIPTION = for 19" racks', "pg = 1/2")
        + queue("b", "nice = 2", "#if time(8:00-9:00)", "PRIORITY = 2", "#else", "PRIORITY = 3", "#endif"),
        "lsb.resources": "",
        "lsb.hosts.old": "",
    }
    done = check(files)
    ignored = " is not supported and is ignored"
    assert done.stderr.replace("warning: ", "").splitlines() == [
        "lsf.conf:3: LSF_LINUX_CGROUP_ACCT" + ignored,
        "lsf.cluster.lab:8: `mg` is not declared in lsf.shared and is ignored",
        "lsf.cluster.lab:4: ngpus" + ignored,
        "lsf.shared:4: `ssdut` is in no ResourceMap row, so no host measures it",
        "lsb.hosts:14: lsb.params has no COMPUTE_UNIT_TYPES, so the types are `switch`, finest first",
        "lsb.hosts:6: section HostPartition" + ignored,
        "lsb.hosts:2: JL/U" + ignored,
        "lsb.hosts:3: the stop half of a load threshold" + ignored,
        "lsb.queues:10: #if is not supported; every branch is read, and the last value wins",
        "lsb.queues:3: NICE" + ignored,
        "lsb.resources: lsb.resources" + ignored,
        "also ignored, but not known to change how jobs run: LSF_LIM_PORT, LSF_LOGDIR",
    ]
    assert "queue b: priority 3\n" in done.stdout
    assert "host default: a slot per CPU; affinity on; measures diskut\n" in done.stdout


def test_without_a_map_every_host_measures(check):
    done = check({"lsf.shared": resources("temp Numeric 5 Y ()")})
    assert "host default: a slot per CPU; affinity on; measures temp\n" in done.stdout
    assert done.stderr == ""


FAULTS = [
    ("lsf.conf", "LSF_UNIT_FOR_LIMITS=lots", 1, "expected KB, MB"),
    ("lsf.shared", resources("mem Numeric 5 Y ()"), 3, "`mem` is a built-in resource"),
    ("lsf.shared", resources("a-b Boolean () () ()"), 3, "not a resource name"),
    ("lsf.shared", resources("x Number 5 Y ()"), 3, "expected Boolean, Numeric or String"),
    ("lsf.shared", resources("x Numeric 0 Y ()"), 3, "INTERVAL: expected a whole number"),
    ("lsf.shared", resources("x Numeric 5 Y two words"), 3, "6 values under a header of 5"),
    ("lsf.cluster.a", locations("diskutt [default]"), 3, "did you mean `diskut`?"),
    ("lsf.cluster.a", locations("diskut default"), 3, "expected [hosts] or value@[hosts]"),
    ("lsf.cluster.a", locations("diskut ([a b] [all ~a])"), 3, "`b` is in two instances"),
    ("lsf.cluster.a", section("Host", "HOSTNAME", "n[1-3]", "N2.lab"), 4, "`N2.lab` is listed twice"),
    ("lsf.cluster.a", section("Host", "HOSTNAME", "n[1-999][1-999]"), 3, "more than 65536 names"),
    ("lsb.params", section("Parameters", "DEFAULT_QUEUE = x"), 2, "no queue is called `x`"),
    ("lsb.params", section("Parameters", "COMPUTE_UNIT_TYPES = a! b!"), 2, "only one type"),
    ("lsb.hosts", section("Host", "default 4"), 2, "with HOST_NAME among them"),
    ("lsb.hosts", section("Host", "HOST_NAME MXJ", "a -2"), 3, "MXJ: expected `!` or"),
    ("lsb.hosts", section("Host", "HOST_NAME ut", "a 0,8"), 3, "ut: `0,8` is not a number"),
    ("lsb.hosts", section("Host", "HOST_NAME AFFINITY", "a (maybe)"), 3, "expected (Y), (N)"),
    ("lsb.hosts", groups("a (b)", "b (h)"), 3, "must be defined above"),
    ("lsb.hosts", groups("all (h)"), 3, "reserved word"),
    (
        "lsb.hosts",
        groups("g0 (h)", *(f"g{n + 1} (g{n} g{n})" for n in range(12))),
        15,
        "more than 4096 groups",
    ),
    ("lsb.hosts", units("a (h1 h2) encl", "b (h*) encl"), 4, "`h1` is already in the compute unit `a`"),
    ("lsb.hosts", units("a (h1) encl", "a (h2) encl"), 4, "already the name"),
    ("lsb.hosts", units("a (h1) encl", "b (a) encl"), 4, "holds only hosts and host groups"),
    ("lsb.hosts", units("a (h1) rack"), 3, "`h1` is not a compute unit of type `encl`"),
    ("lsb.hosts", units("a (h1) encl", "r (a) rack", "s (a) rack"), 5, "already in the compute unit `r`"),
    ("lsb.hosts", units("a (h1) rak"), 3, "did you mean `rack`?"),
    ("lsb.queues", section("Queue", "PRIORITY = 1"), 1, "no QUEUE_NAME"),
    ("lsb.queues", queue("a") * 2, 5, "declared twice"),
    ("lsb.queues", queue("a", "RES_REQ = select[mem >]"), 3, "RES_REQ: "),
    ("lsb.queues", queue("a", "RES_REQ = order[disk]"), 3, "no resource is called `disk`"),
    ("lsb.queues", queue("a", "HOSTS = n[1-"), 3, "`[` has no `]`"),
    ("lsb.queues", queue("a", "EXCLUSIVE = CU[row]"), 3, "not one of COMPUTE_UNIT_TYPES"),
    ("lsb.queues", queue("a", "PREEMPTION = PREEMPTIVE[b]"), 3, "no queue is called `b`"),
    ("lsb.queues", queue("a", "DISPATCH_WINDOW = nights"), 3, "not a time window"),
    ("lsb.queues", queue("a", "RUNLIMIT = 2h"), 3, "expected [default] maximum"),
    ("lsb.queues", queue("a", "RESRSV_LIMIT = mem=5"), 3, "expected [resource=least,most]"),
    ("lsb.queues", queue("a", "RUN_LIMIT = 10"), 3, "did you mean `runlimit`"),
    ("lsf.conf", "LSB_JOB_MEMLIMIT=ja", 1, "LSB_JOB_MEMLIMIT"),
    ("lsb.queues", '#INCLUDE "gone"', 1, "No such file"),
    ("lsb.queues", "#INCLUDE lsb.more", 1, "in double quotes"),
    ("lsb.queues", "#include “lsb.more”", 1, "typographic quote"),
    ("nodeward.conf", "INTERVAL=soon", 1, "expected a number of seconds"),
    ("nodeward.conf", "DISPATCHER=a,b", 1, "one host's name"),
    ("nodeward.conf", "JOIN=head:70000", 1, "expected ADDRESS:PORT"),
]


@pytest.mark.parametrize("name, text, line, cause", FAULTS, ids=[fault[3] for fault in FAULTS])
def test_a_fault_names_file_line_and_cause(check, name, text, line, cause):
    done = check(
        {"lsb.params": section("Parameters", "COMPUTE_UNIT_TYPES = encl rack"), name: text}, status=2
    )
    [fault] = done.stderr.splitlines()
    assert fault.startswith(f"{name}:{line}: ") and cause in fault
    assert done.stdout == ""


def test_one_run_lists_every_fault(check):
    files = {
        "lsf.conf": "oops",
        "lsb.queues": queue("a", "PRIORITY = x", "RERUNNABLE = x"),
        "nodeward.conf": "A=1",
    }
    places = [line.split(": ")[0] for line in check(files, status=2).stderr.splitlines()]
    assert places == ["lsf.conf:1", "lsb.queues:3", "lsb.queues:4", "nodeward.conf:1"]


def test_names_in_requirement_strings(check):
    check(SITE, "-R", "os==rocky9 && X86!=type && defined(lic) && swap>1 same[rack] cu[type=encl]")
    for text in ["ssdut<1", "rack==seven", "os==x && y", "defined(x)", "same[x]", "rusage[x=1]"]:
        assert "no resource is called" in check({}, "-R", text, status=2).stderr
    assert "cannot be reserved" in check({}, "-R", "rusage[os=1]", status=2).stderr
    assert "COMPUTE_UNIT_TYPES" in check({}, "-R", "cu[type=row]", status=2).stderr


def test_a_misspelt_maintenance_key_is_found(tmp_path):
    write(tmp_path / "nodeward.conf", "MAINTAIN_REBOT_COMMAND=kexec -e\n")
    done = run(NODEWARD, "check", "--conf", tmp_path, status=None)
    assert "MAINTAIN_REBOT_COMMAND" in done.stderr and "MAINTAIN_REBOOT_COMMAND" in done.stderr
