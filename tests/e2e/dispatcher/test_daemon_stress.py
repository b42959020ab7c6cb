"""No user can stall or starve the others, and the figures of a job are those of the whole job."""

import os
import resource
import subprocess

import pytest
from cluster import queue, section, slots, until
from harness import PRETEND, clean_env, lines_of, run, wait_until, write

EATER = "python3 -c 'import time; a = b\"x\" * 10**8; time.sleep(600)'"


def disk_bytes(directory):
    return int(run("du", "-s", "--block-size=1", f"{directory}/", status=None).stdout.split()[0])


def test_only_a_star_is_special_in_a_name(cluster):
    node = cluster.single()
    names = ["why?", "why\\z", "whyz", "a*b"]
    jobs = [node.submit("-H", "-J", name, "true") for name in names]
    array = node.submit("-H", "-J", "a[1-3]", "true")
    assert [job["JOB_NAME"] for job in node.records("job_name", "-J", "a[2]")] == ["a[2]"]
    assert [job["JOB_NAME"] for job in node.records("job_name", "-J", "why*")] == names[:3]
    node.run("bkill", "-J", "why?", 0)
    assert node.statuses(*jobs, array) == ["EXIT"] + ["PSUSP"] * 6


def test_a_name_cannot_reverse_a_line(cluster):
    node = cluster.single()
    node.submit("-H", "-J", "safe\u202etxt", "true")
    assert "\u202e" not in node.run("bjobs", "-w").stdout + node.run("bjobs", "-l").stdout


def test_cleaning_works_on_a_nearly_full_disk_and_gives_space_back(cluster):
    params = {"lsb.params": section("Parameters", "CLEAN_PERIOD = 3600")}
    node, state = cluster.on_small_disk("16m", params)
    for _ in range(80):
        node.submit("-H", input="true\n" * 20_000)
    node.submit("-H", "-J", "a[1-7000]", "true")
    node.run("bkill", 0)
    assert disk_bytes(state) > 9 << 20
    run("dd", "if=/dev/zero", f"of={state}/filler", "bs=4k", status=1)
    cluster.configure({"lsb.params": section("Parameters", "CLEAN_PERIOD = 1")})
    node.run("badmin", "reconfig")
    wait_until(lambda: (state / "jobs.db").stat().st_size < 1 << 20)
    assert node.output("echo fine") == "fine\n"


@pytest.mark.parametrize("what", ["dependencies", "arrays", "options"])
def test_a_user_is_refused_before_memory_runs_out(cluster, what):
    node = cluster.single(prefix=["prlimit", f"--data={200 << 20}"])
    array = node.submit("-H", "-J", "a[1-10000]", "true")
    condition = " && ".join(f"{array}[{index}]" for index in range(1, 10_000))
    for number in range(1000):
        options = {
            "dependencies": f"-w '{condition} && exit({array}, {number})'",
            "arrays": "-J 'b[1-10000]'",
            "options": f"-R 'select[{'||'.join([f'mem>{number}'] * 6000)}]'",
        }
        reply = node.run("bsub", "-H", input=f"#BSUB {options[what]}\ntrue\n", status=None)
        if reply.returncode != 0:
            break
    assert "past your share of its 100 MiB" in reply.stderr and number > 3
    assert "is being terminated" in node.restart().run("bkill", array).stdout


def test_blaunch_output_waits_for_its_reader(cluster):
    node = cluster.single()
    job = node.submit(f"blaunch host1 head -c 300M /dev/zero | {{ {until('go')}; wc -c >count; }}")
    wait_until(lambda: disk_bytes(node.dir / "runs") > 500_000)
    sizes = [disk_bytes(node.dir / "runs") for _ in range(100)]
    write(cluster.work / "go", "")
    wait_until(lambda: sizes.append(disk_bytes(node.dir / "runs")) or node.statuses(job) == ["DONE"], 120)
    assert lines_of(cluster.work / "count") == [str(300 << 20)] and max(sizes) < 40 << 20


def test_bkill_ends_a_job_whose_output_file_hangs(cluster):
    """Opening a FIFO that has no reader blocks, as opening a file on a dead server does."""
    node = cluster.single()
    os.mkfifo(cluster.work / "out")
    job = node.submit("-o", "out", "true")
    node.wait(job, "RUN")
    node.run("bkill", job)
    assert node.wait(job) == "EXIT"


def test_a_job_that_waits_for_licences_is_not_starved(cluster):
    node = cluster.single(
        {
            "lsb.hosts": slots(default=4),
            "lsb.queues": queue("low", PRIORITY=1) + queue("high", PRIORITY=90),
            "lsf.shared": section(
                "Resource", "RESOURCENAME TYPE INTERVAL INCREASING DESCRIPTION", "lic Numeric () N (x)"
            ),
            "lsf.cluster.c": section("ResourceMap", "RESOURCENAME LOCATION", "lic (2@[all])"),
        }
    )
    small = ["-q", "low", "-R", "rusage[lic=1]"]
    first, second = (node.submit(*small, until(gate)) for gate in ("one", "two"))
    node.wait(second, "RUN")
    important = node.submit("-q", "high", "-R", "rusage[lic=2]", "echo important >>order")
    third = node.submit(*small, "echo third >>order")
    assert node.output("-q", "low", "echo no licence") == "no licence\n"
    write(cluster.work / "one", "")
    node.wait(first)
    assert node.statuses(important, third) == ["PEND", "PEND"]
    write(cluster.work / "two", "")
    assert node.wait(third) == "DONE" and lines_of(cluster.work / "order") == ["important", "third"]


def test_peak_memory_and_cpu_time_are_the_whole_jobs(cluster):
    node = cluster.single({"nodeward.conf": "INTERVAL=1\n"})
    job = node.submit(f"for n in 1 2 3 4; do {EATER} & done; {until('go')}; kill $(jobs -p)")
    megabytes = lambda name: float((node.field(job, name) or "0").split()[0])  # noqa: E731
    wait_until(lambda: megabytes("mem") > 380, 60)
    assert float(node.field(job, "cpu_used").split()[0]) > 0 and node.statuses(job) == ["RUN"]
    write(cluster.work / "go", "")
    assert node.wait(job) == "DONE" and 380 < megabytes("max_mem") < 480


def test_short_commands_get_past_a_thousand_waiting_ones(cluster):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 4096:
        pytest.skip("needs a limit of 4,096 descriptors")
    node = cluster.single()
    script = "for n in $(seq 1030); do bsub -K -H true >/dev/null 2>>errors & done; wait"
    with subprocess.Popen(["sh", "-c", script], env=clean_env(**node.env), cwd=cluster.work) as waiters:
        wait_until(lambda: lines_of(cluster.work / "errors").count("<<Waiting") == 1030, 100)
        assert node.run("bkill", 0).stdout.count("is being terminated") == 1030
        assert waiters.wait(100) == 0


def test_a_slow_name_service_does_not_stop_the_daemon(cluster):
    slow = cluster.work / "slow"
    env = {"LD_PRELOAD": PRETEND, "PRETEND_SLOW": slow}
    head = cluster.dispatcher("h1", env=env)
    member = cluster.member("h2", env=env).start()
    slow.touch()
    head.stop()
    # The member now looks up the dispatcher's address, and must answer meanwhile.
    wait_until((cluster.work / "slow.waiting").exists)
    assert "dispatcher" in member.run("lsid", status=255).stderr
    slow.unlink()
    head.start()
    wait_until(lambda: head.host_statuses() == {"h1": "ok", "h2": "ok"})
