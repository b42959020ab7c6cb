"""Jobs that must either do what they would under LSF, or be refused."""

import hashlib
import re
import shutil
import signal

import pytest
from cluster import section, slots, until
from harness import is_running, wait_until, write


@pytest.mark.parametrize(
    "command, script",
    [
        ("({0}) & ({0}) &", None),
        ("setsid sh -c '{0}' & ({0}) & # a comment", None),
        ("( ({0}) &); ( ({0}) &)", None),
        (None, "({0}) &\n({0}) &\n"),
        (None, "#!/bin/bash\nset -m\n({0}) &\n({0}) &\n"),
    ],
)
def test_a_job_lasts_until_its_background_work_has_ended(cluster, command, script):
    node, work = cluster.single(), f"echo >>began; {until('go')}; echo end"
    job = node.submit(
        "-N", "-o", "out", *([command.format(work)] if command else []), input=script and script.format(work)
    )
    wait_until(lambda: (cluster.work / "began").exists() and (cluster.work / "began").read_text() == "\n\n")
    assert node.restart().statuses(job) == ["RUN"]
    write(cluster.work / "go", "")
    assert node.wait(job) == "DONE" and (cluster.work / "out").read_text() == "end\nend\n"


@pytest.mark.parametrize("how", [[], ["-s", "TERM"], ["-s", "KILL"]])
def test_bkill_reaches_background_work(cluster, how):
    node = cluster.single()
    job = node.submit(input="sleep 300 & echo $$ $! >pids.new; mv pids.new pids\n")
    wait_until((cluster.work / "pids").exists)
    shell, sleeper = (cluster.work / "pids").read_text().split()
    wait_until(lambda: not is_running(shell))
    node.run("bkill", *how, job)
    assert node.wait(job) == "EXIT" and int(node.field(job, "exit_code")) > 128 and not is_running(sleeper)


def test_the_status_and_the_limits_hold_with_background_work(cluster):
    node = cluster.single({"lsb.hosts": slots(default=2)})
    node.run("bsub", "-K", "sleep 0.2 & (exit 3)", status=3)
    hog = "python3 -c 'import time; x = b\"x\" * 200_000_000; time.sleep(300)' &\n"
    assert "TERM_MEMLIMIT" in node.run("bsub", "-K", "-M", "100", input=hog, status=137).stderr


def test_a_daemon_holds_no_job_and_its_end_is_told(cluster):
    node = cluster.single()
    job = node.submit("-K", "-o", "out", "setsid -f sh -c 'echo $$ >pid; exec sleep 300'; " + until("pid"))
    assert not is_running((cluster.work / "pid").read_text().strip())
    for text in ((cluster.work / "out").read_text(), node.run("bjobs", "-l", job).stdout):
        assert "had left the job's session were killed" in text


def test_sizes_are_in_mb_and_the_other_limits(cluster):
    node = cluster.single()
    job = node.submit("-H", "-M", 2000, "-n", 1, "-c", "1:30/hostA", "-C", 4, "true")
    (record,) = node.records("memlimit cpulimit corelimit nreq_slot pend_time", job)
    assert record.pop("PEND_TIME").isdigit() and list(record.values()) == ["2048000 K", "90.0", "4096 K", "1"]
    assert node.output("-C", 0, "ulimit -c") == "0\n"
    assert node.output("-C", "1MB", "grep core /proc/self/limits").split()[4] == "1048576"
    assert "option -C" in node.run("bsub", "-C", "big", "true", status=255).stderr


@pytest.mark.parametrize(
    "script, fields",
    [
        (
            "#BSUB -W 10 -n 1 -M 100 -J a\n#BSUB -W 20 -n 2 -M 200 -J b",
            {"runtimelimit": "10.0", "nreq_slot": "1", "memlimit": "102400 K"},
        ),
        ("echo $((1<<k)); ((x = 1 << k))\n#BSUB -J b\nk", {}),
        ("echo 'a <<fi' \"<<fi\"; cat <<<fi # <<fi\n#BSUB -J b\nfi", {}),
        ("let x=1<<nothing\n#BSUB -J b", {}),
        ('#BSUB -J b\nx="$(cat <<-END-1\n#BSUB -J inner\n\tEND-1\n)"', {}),
        ("#BSUB -P p \\\n#BSUB -J b \\\ntrue", {"proj_name": "p"}),
        ("#BSUB -P p \\\n#  -J \\\n#  b", {"proj_name": "p"}),
        ('#BSUB -J b -R "select[mem>1] \\\n#BSUB span[hosts=1]"', {"combined_resreq": ".*span.*"}),
        ("#BSUB -J b -R \"'span[hosts=1]'\"", {"combined_resreq": ".*span.*"}),
        ('#BSUB -J b -R \\"select[mem>1] span[hosts=1]\\"', {"combined_resreq": ".*span.*"}),
        ('#BSUB "-J b" "-R span[hosts=1]"', {"combined_resreq": ".*span.*"}),
    ],
)
def test_directives_as_people_write_them(cluster, script, fields):
    node = cluster.single({"lsb.hosts": slots(default=2)})
    job = node.submit("-H", input=script + "\ntrue\n")
    for name, pattern in (fields | {"job_name": "b"}).items():
        assert re.fullmatch(pattern, node.field(job, name)), name


@pytest.mark.skipif(not shutil.which("bash"), reason="there is no bash")
def test_bashs_syntax_works_as_on_rhel(cluster):
    node, text = cluster.single(), "a=(1 2); [[ ${a[1]} == 2 ]] && echo x{1,2} &>file; cat file"
    assert node.output(text) == node.output(input=text + "\n") == "x1 x2\n"


def test_running_jobs_outlive_a_lost_database(cluster):
    node = cluster.single({"lsb.hosts": slots(default=2)})
    old = node.submit(f"touch began; {until('go')}; touch ended")
    wait_until((cluster.work / "began").exists)
    node.stop()
    for path in node.dir.glob("jobs.db*"):
        path.unlink()
    assert node.start().submit("-K", "true") > old
    node.restart().submit("-K", "true")
    write(cluster.work / "go", "")
    wait_until((cluster.work / "ended").exists)
    wait_until(lambda: [path.name for path in (node.dir / "runs").iterdir()] == ["id"])


def test_a_tasks_input_is_whole_across_restarts(cluster):
    node, data = cluster.single(), bytes(range(251)) * 40_000
    write(cluster.work / "data", data)
    write(
        cluster.work / "slow",
        "for i in $(seq 40); do head -c 251000; echo >>parts; sleep 0.05; done | md5sum",
    )
    job = node.submit("-N", "-o", "out", "blaunch host1 sh slow <data")
    for parts in range(2, 30, 5):
        wait_until(
            lambda: (cluster.work / "parts").exists() and len((cluster.work / "parts").read_text()) >= parts
        )
        node.stop(signal.SIGKILL)
        node.start()
    assert node.wait(job, seconds=60) == "DONE"
    assert (cluster.work / "out").read_text().split()[0] == hashlib.md5(data).hexdigest()


def test_clients_find_what_they_look_for(cluster):
    node = cluster.single({"lsb.params": section("Parameters", "RESOURCE_RESERVE_PER_TASK=Y")})
    profile = dict(re.findall(r"export (\w+)=(\S+);", node.run("nodeward", "profile").stdout))
    assert all(
        (cluster.work / profile[f"LSF_{name}DIR"]).is_dir() for name in ("SERVER", "LIB", "BIN", "ENV")
    )
    conf = cluster.work / profile["LSF_ENVDIR"] / "lsf.conf"
    assert {"RESOURCE_RESERVE_PER_TASK=Y", "LSF_UNIT_FOR_LIMITS=MB"} <= set(conf.read_text().splitlines())
    first = node.run("lsid").stdout.splitlines()[0]
    assert first.startswith("nodeward ") and "Platform LSF" in first and "IBM" not in first

    assert "edited" not in node.run("badmin", "reconfig").stderr
    conf.chmod(0o644)
    write(conf, conf.read_text() + "MINE=1\n")
    done = node.run("badmin", "reconfig")
    assert (
        "has been edited" in done.stdout + done.stderr
        and "MINE" in conf.with_name("lsf.conf.edited").read_text()
    )
