"""Who goes first, on one host."""

import time

import pytest
from cluster import queue, section, slots, until
from harness import wait_until, write

QUEUES = {
    "lsb.queues": queue("low", PRIORITY=10, EXCLUSIVE="Y")
    + queue("high", PRIORITY=50)
    + queue("urgent", PRIORITY=90, PREEMPTION="PREEMPTIVE[low]"),
    "lsb.params": section("Parameters", "DEFAULT_QUEUE = low"),
}


def node_with(cluster, count, files=None):
    return cluster.single(QUEUES | {"lsb.hosts": slots(default=count)} | (files or {}))


def release(cluster, *names):
    for name in names:
        write(cluster.work / name, "")


def test_priority_then_submission_order(cluster):
    node = node_with(cluster, 1)
    node.run("badmin", "hclose")
    asks = [[], ["-q", "high"], ["-R", "mem>1"], [], ["-q", "high", "-R", "mem>2"]]
    jobs = [node.submit(*flags, "echo $LSB_JOBID >>order") for flags in asks]
    assert "Closed by LSF administrator: 1 host;" in node.run("bjobs", "-p").stdout
    node.run("badmin", "hopen")
    assert {node.wait(job) for job in jobs} == {"DONE"}
    assert (cluster.work / "order").read_text().split() == ["2", "5", "1", "3", "4"]


def test_a_queue_whose_res_req_is_not_supported_refuses_jobs(cluster):
    queues = queue("low", RES_REQ="nprocs * ncores * nthreads >= 1") + queue("mpi", RES_REQ="2*{mem>1}")
    node = cluster.single({"lsb.queues": queues})
    assert node.wait(node.submit("true")) == "DONE"
    assert (
        "mpi: Queue takes no jobs: RES_REQ `2*{mem>1}`"
        in node.run("bsub", "-q", "mpi", "true", status=255).stderr
    )
    assert "TAKES_NO_JOBS: " in node.run("bqueues", "-l", "mpi").stdout


def test_preemption_suspends_and_resumes(cluster):
    node = node_with(cluster, 2)
    older, younger = (node.submit(f"echo $$ >pid$LSB_JOBID; {until('end')}") for _ in range(2))
    pid = wait_until(lambda: (path := cluster.work / f"pid{younger}").exists() and path.read_text().strip())
    polite = node.submit("-q", "high", until("polite"))
    urgent = node.submit("-q", "urgent", until("urgent"))
    assert node.statuses(older, younger, polite, urgent) == ["RUN", "SSUSP", "PEND", "RUN"]
    wait_until(lambda: "T (stopped)" in open(f"/proc/{pid}/status").read())
    assert node.restart().run("bhosts").stdout.splitlines()[1].split()[3:] == "2 3 2 1 0 0".split()
    behind = node.submit("true")
    release(cluster, "urgent")
    assert node.wait(polite, "RUN") and node.statuses(younger) == ["SSUSP"]
    release(cluster, "polite")
    assert node.wait(younger, "RUN") and node.statuses(behind) == ["PEND"]
    release(cluster, "end")
    assert [node.wait(job) for job in (older, younger, behind)] == ["DONE"] * 3


def test_preemption_frees_no_core(cluster):
    node = node_with(
        cluster, 1, {"lsb.hosts": section("Host", "HOST_NAME MXJ AFFINITY", 'default 1 (CPU_LIST="0")')}
    )
    bound = node.submit("-R", "affinity[thread]", until("end"))
    urgent = node.submit("-q", "urgent", "-R", "affinity[thread]", "true")
    assert node.statuses(bound, urgent) == ["RUN", "PEND"]


@pytest.mark.parametrize("wide", [["-n", 3], ["-x"]])
def test_narrow_jobs_do_not_starve_a_wide_one(cluster, wide):
    node = node_with(cluster, 3)
    first, second = node.submit(until("first")), node.submit(until("second"))
    big = node.submit(*wide, until("big"))
    narrow = node.submit("true")
    assert "kept for a wide" in node.run("bjobs", "-p", narrow).stdout
    node.submit("-K", "-q", "high", "true")
    release(cluster, "first")
    assert node.wait(first) == "DONE" and node.statuses(second, big, narrow) == ["RUN", "PEND", "PEND"]
    release(cluster, "second")
    assert node.wait(big, "RUN") and node.statuses(narrow) == ["PEND"]
    assert node.host_statuses() == {"host1": "closed_Excl" if wide == ["-x"] else "closed_Full"}
    release(cluster, "big")
    assert node.wait(narrow) == "DONE"


def test_a_job_that_could_not_fit_holds_nothing_back(cluster):
    node = node_with(cluster, 2)
    node.submit(until("end"))
    stuck = node.submit("-n", 2, "-R", "select[r1m < 0]", "true")
    node.submit("-K", "true")
    assert node.statuses(stuck) == ["PEND"]


@pytest.mark.parametrize(
    "flags, reason",
    [
        (["-n", 3], "Too many processors requested"),
        (["-R", "select[ncpus > 100000]"], "ncpus is"),
        (["-R", "rusage[mem=900TB]"], "mem"),
        (["-R", "affinity[core(4000)]"], "4000 cores"),
        (["-n", 2, "-R", "span[ptile=1]"], "could never run"),
        (["-R", "select[nosuch < 10]"], "nosuch"),
        (["-R", "cu[pref=minavail]"], "compute unit"),
        (["-q", "high", "-x"], "high: Queue does not accept EXCLUSIVE jobs"),
    ],
)
def test_a_job_that_can_never_run_is_refused(cluster, flags, reason):
    node = node_with(cluster, 2)
    node.run("badmin", "hclose")
    reply = node.run("bsub", *flags, "true", status=255)
    assert reason in reply.stderr and reply.stderr.endswith("Job not submitted.\n") and reply.stdout == ""
    assert node.submit("-n", "2,9", "true") == 1


def test_arrays(cluster):
    node = node_with(cluster, 8)
    job = node.submit(
        "-J",
        "a[1-7:2,10]%2",
        "-N",
        "-o",
        "out.%J.%I",
        f"echo $LSB_JOBNAME; {until('go')}; exit $((LSB_JOBINDEX / 10))",
    )
    assert node.statuses(job) == ["RUN"] * 2 + ["PEND"] * 3
    assert "running element limit" in node.run("bjobs", "-p", f"{job}[5]").stdout
    assert node.run("bkill", f"{job}[5]").stdout == f"Job <{job}[5]> is being terminated\n"
    release(cluster, "go")
    node.wait(job)
    found = {record["JOBINDEX"]: record["STAT"] for record in node.restart().records("jobindex stat", job)}
    assert found == {"1": "DONE", "3": "DONE", "5": "EXIT", "7": "DONE", "10": "EXIT"}
    assert (cluster.work / f"out.{job}.7").read_text() == "a[7]\n"
    big = node.submit("-H", "-J", "big[1-2500]", "true")
    assert len(node.run("bjobs", "-noheader", big).stdout.splitlines()) == 2500


def test_dependencies(cluster):
    node = node_with(cluster, 8)
    good, bad = node.submit("-J", "good[1-2]", until("go")), node.submit(
        "-J", "bad", f"{until('go')}; exit 3"
    )
    conditions = {
        f"{good}": True,
        "done(good) && ended('bad')": True,
        f'exit("b*") && done({good}[2])': True,
        f"exit({bad}, > 2)": True,
        f"(done({bad}) || done({good})) && !exit({good})": True,
        f"exit({bad}, 4)": False,
        f"done({bad})": False,
        f"exit({good})": False,
    }
    jobs = [node.submit("-w", condition, "true") for condition in conditions]
    assert set(node.restart().statuses(*jobs)) == {"PEND"}
    release(cluster, "go")
    node.wait(good), node.wait(bad)
    for job, is_met in zip(jobs, conditions.values()):
        assert node.wait(job) == "DONE" if is_met else "never satisfied" in node.field(job, "pend_reason")
    for condition, cause in {
        "done(99)": "No matching job",
        "post_done(1)": "not supported",
        "done(1": "expected `)`",
        "(" * 500: "deep",
    }.items():
        assert cause in node.run("bsub", "-w", condition, "true", status=255).stderr


def test_holds_windows_and_brun(cluster):
    later = time.localtime(time.time() + 3 * 3600).tm_hour
    node = node_with(
        cluster,
        1,
        {"lsb.hosts": section("Host", "HOST_NAME MXJ DISPATCH_WINDOW", f"default 1 ({later}:00-{later}:30)")},
    )
    held, shut_out, timed = (
        node.submit("-H", "true"),
        node.submit("true"),
        node.submit("-b", f"{later}:00", "true"),
    )
    assert node.host_statuses() == {"host1": "closed_Wind"} and "Dispatch windows closed" in node.field(
        shut_out, "pend_reason"
    )
    assert node.run("brun", "-m", "host1", shut_out).stdout == f"Job <{shut_out}> is being forced to run.\n"
    assert node.wait(shut_out) == "DONE"
    cluster.configure({"lsb.hosts": slots(default=1)})
    node.run("badmin", "reconfig")
    assert node.statuses(held, timed) == ["PSUSP", "PEND"] and "start time" in node.field(
        timed, "pend_reason"
    )
    node.run("bresume", held)
    assert node.wait(held) == "DONE"


def test_a_queues_requirement_and_starter(cluster):
    starter = write(cluster.work / "starter", '#!/bin/sh\necho "started $#"\nexec "$@"\n', 0o755)
    queues = queue("q", RES_REQ="select[mem>1] rusage[mem=200]", JOB_STARTER=starter)
    node = cluster.single({"lsb.queues": queues, "lsf.conf": "LSF_UNIT_FOR_LIMITS=MB\n"})
    assert node.output("-R", "select[tmp>1]", "-M", 100, "echo", "two words") == "started 2\ntwo words\n"
    assert all(
        part in node.field(1, "effective_resreq").replace(" ", "") for part in ("mem>1", "tmp>1", "mem=200")
    )
    assert node.field(1, "memlimit") == "102400 K"
    assert "mem" in node.run("bsub", "-R", "rusage[mem=300]", "true", status=255).stderr


def test_closes_have_owners_and_survive_restarts(cluster):
    node = node_with(cluster, 1)
    node.run("badmin", "hclose", "-i", "disk", "-C", "sdb failing", "host1")
    node.run("badmin", "hclose", "-i", "firmware", "host1")
    node.run("badmin", "qclose", "high")
    node.restart()
    assert "remains closed due to lock disk, lock firmware" in node.run("badmin", "hopen", "host1").stdout
    node.run("badmin", "hopen", "-i", "firmware", "host1")
    assert (
        node.host_statuses() == {"host1": "closed_Adm"} and "sdb failing" in node.run("bhosts", "-l").stdout
    )
    assert node.run("badmin", "hopen", "-i", "disk", "host1").stdout == "Open <host1> ...... done\n"
    assert node.host_statuses() == {"host1": "ok"}
    assert node.run("badmin", "hhist", "host1").stdout.count("Host <host1>") == 5
    assert "Queue has been closed" in node.run("bsub", "-q", "high", "true", status=255).stderr
    assert "Closed:Active" in node.run("bqueues", "high").stdout
    node.run("badmin", "qopen", "high")
    node.submit("-K", "-q", "high", "true")


def test_a_suspended_job_resumes_though_its_host_is_awaited(cluster):
    node = node_with(cluster, 2)
    low = node.submit("-n", 2, until("low"))
    urgent = node.submit("-q", "urgent", until("urgent"))
    cluster.configure(
        {"lsb.queues": QUEUES["lsb.queues"].replace("PRIORITY = 50", "PRIORITY = 50\nEXCLUSIVE = Y")}
    )
    node.run("badmin", "reconfig")
    whole = node.submit("-q", "high", "-x", "true")
    assert node.statuses(low, urgent, whole) == ["SSUSP", "RUN", "PEND"]
    release(cluster, "urgent", "low")
    assert node.wait(whole) == "DONE"


def test_licences_are_held_back_too(cluster):
    files = {
        "lsf.shared": section("Resource", "RESOURCENAME TYPE INCREASING", "lic Numeric N"),
        "lsf.cluster.lab": section("ResourceMap", "RESOURCENAME LOCATION", "lic (2@[all])"),
    }
    node = node_with(cluster, 6, files)
    node.submit("-R", "rusage[lic=1]", until("first"))
    wide = node.submit("-n", 2, "-R", "rusage[lic=2]", "true")
    narrow = node.submit("-R", "rusage[lic=1]", "sleep 600")
    assert node.statuses(wide, narrow) == ["PEND", "PEND"]
    assert node.run("bhosts", "-s").stdout.splitlines()[1].split()[:3] == ["lic", "1.0", "1.0"]
    release(cluster, "first")
    assert node.wait(wide) == "DONE"


def test_a_job_can_wait_for_its_own_jobs_ahead_of_a_wide_one(cluster):
    node = node_with(cluster, 2)
    driver = node.submit(f"{until('go')}; bsub -K true")
    wide = node.submit("-n", 2, "true")
    release(cluster, "go")
    assert [node.wait(job) for job in (driver, wide)] == ["DONE", "DONE"]


def test_forcing_one_element_leaves_the_others_waiting(cluster):
    node = node_with(cluster, 4)
    array = node.submit("-w", f"done({node.submit('-H', 'true')})", "-J", "d[1-2]", "true")
    node.run("brun", "-m", "host1", f"{array}[1]")
    node.wait(f"{array}[1]")
    assert node.restart().statuses(f"{array}[2]") == ["PEND"]
