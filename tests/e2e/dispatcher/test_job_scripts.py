"""Commands, paths and options, as people write them for LSF."""

import re
import shlex

import pytest
from cluster import queue, section, slots, until
from harness import wait_until, write

TWO_HOSTS = ["-n", 2, "-R", "span[ptile=1]", "-m", "h1! h2"]


def test_command_words(cluster):
    node = cluster.single()
    write(cluster.work / "keep", "one two\n")
    for words, printed in [
        ("rm -f junk '&&' wc -w keep", "2 keep\n"),
        ("echo 42 '>' answer ';' cat answer '|' tr 4 5", "52\n"),
        ("false '||' wc -l '<' keep", "1\n"),
        ("ls nosuch '2>' /dev/null ';' echo on", "on\n"),
        ("ls nosuch '&>' errors ';' wc -l errors", "1 errors\n"),
        ("ls nosuch '|&' wc -l", "1\n"),
        ("find keep -exec wc -l {} ';'", "1 keep\n"),
        ("find keep -exec wc -l {} ';' -exec wc -w {} ';' '|' wc -l", "2\n"),
        ("echo 'a > b' '$HOME' '*' 'a&&b' '>seq' '>'", "a > b $HOME * a&&b >seq >\n"),
        ("echo 'q.$LSB_QUEUE' '${LSB_QUEUE}$(id)' '${LSB_QUEUE'", "q.normal normal$(id) ${LSB_QUEUE\n"),
        ("\"echo '>' '$LSB_JOBID' x\"", "> $LSB_JOBID x\n"),
    ]:
        assert node.output(*shlex.split(words)) == printed, words
    assert node.output("-J", "a  *; id", "printf", "<%s>", "$LSB_JOBNAME") == "<a  *; id>"


def test_paths(cluster):
    node, home = cluster.single(), cluster.work / "home%J"
    (cluster.work / "logs").mkdir()
    write(home / "input", "text\n")
    for options, path in [
        ("-o ~/logs/a.out", "home%J/logs/a.out"),
        ("-o $HOME/b.%J", "home%J/b.2"),
        ("-P p1 -cwd work/%P/%J -o out", "work/p1/3/out"),
        ("-G lab -cwd ${HOME}/%G/%H -o 100%%", "home%J/lab/host1/100%"),
        ("-o logs", "logs/5.out"),
        ("-J a[7] -o logs/", "logs/6.7.out"),
    ]:
        node.submit("-K", input=f"#BSUB -N -i ~/input {options}\ncat\n", env={"HOME": home})
        assert (cluster.work / path).read_text() == "text\n", options


def test_a_script_named_on_the_command_line(cluster):
    node, text = cluster.single(), "#!/bin/sh\n#BSUB -J named\necho $LSB_JOBNAME $1\n"
    assert node.output(write(cluster.work / "plain.sh", text)) == "named\n"
    program = write(cluster.work / "program.sh", text, 0o755)
    assert "are not read" in node.run("bsub", "-H", program).stderr
    assert node.output(program, "x", env={"LSB_BSUB_PARSE_SCRIPT": "Y"}) == "named x\n"


@pytest.mark.parametrize(
    "setting, options, is_killed",
    [
        ("", "-M 20MB", True),
        ("", "-M 20MB -R rusage[mem=90MB]", False),
        ("", "-M 20MB! -R rusage[mem=90MB]", True),
        ("LSB_JOB_MEMLIMIT=Y", "-M 20MB -R rusage[mem=90MB]", True),
        ("LSB_MEMLIMIT_ENFORCE=y", "-M 20MB -R rusage[mem=90MB]", True),
        ("LSB_JOB_MEMLIMIT=N", "-M 20MB", False),
        ("LSB_MEMLIMIT_ENFORCE=n", "-M 20MB!", True),
    ],
)
def test_memory_limits(cluster, setting, options, is_killed):
    node = cluster.single({"lsf.conf": setting})
    hold = f"import time; held = b'x' * 40_000_000; time.sleep({600 if is_killed else 2.5})"
    job = node.submit(*options.split(), "python3", "-c", hold)
    assert node.wait(job) == ("EXIT" if is_killed else "DONE")
    assert ("TERM_MEMLIMIT" in node.field(job, "exit_reason")) == is_killed


def test_a_login_shell(cluster):
    node = cluster.single()
    write(cluster.work / "home/.profile", "export FROM_PROFILE=1; cd /\n")
    env = {"HOME": cluster.work / "home", "SECRET": "kept"}
    shown = node.output("-L", "/bin/bash", "echo \"$FROM_PROFILE<$SECRET>\" $LSB_JOBID 'a  b' $PWD", env=env)
    assert shown == f"1<> 1 a  b {cluster.work}\n"


def test_user_priorities_order_a_queue(cluster):
    limit = section("Parameters", "MAX_USER_PRIORITY = 10")
    node = cluster.single({"lsb.hosts": slots(default=1), "lsb.params": limit})
    node.submit(until("go"))
    for name, options in (("low", ["-sp", 1]), ("usual", []), ("high", ["-sp", 9]), ("same", ["-sp", 5])):
        node.submit(*options, f"echo {name} >>order")
    assert "the range is 1 to 10" in node.run("bsub", "-sp", 11, "true", status=255).stderr
    node.restart()
    write(cluster.work / "go", "")
    node.wait(2)
    assert (cluster.work / "order").read_text().split() == ["high", "usual", "same", "low"]


def test_a_warning_comes_before_the_run_limit(cluster):
    node = cluster.single()
    job = node.submit("-W", 10, "-wa", "URG", "-wt", 9, "trap 'exit 7' URG; while :; do sleep 1; done")
    node.wait(job, seconds=120)
    assert node.field(job, "exit_code") == "7" and int(node.field(job, "run_time").split()[0]) >= 60


def test_esub_arguments_stay_text(cluster):
    esub = write(cluster.work / "server/esub.app", "#!/bin/sh\nprintf '<%s>' \"$@\"\n", 0o755)
    reply = cluster.single().run(
        "bsub", "-a", "app(a b, $HOME) app", "true", env={"LSF_SERVERDIR": esub.parent}
    )
    assert reply.stderr == "<a b><$HOME><>"


def test_options_for_mail_get_a_warning(cluster):
    assert "-B and -u will do nothing" in cluster.single().run("bsub", "-B", "-u", "me", "true").stderr


def test_whole_hosts(cluster):
    one, *_ = cluster.several(["h1", "h2", "h3"], {"lsb.hosts": slots(h1=2, h2=3, h3=4)})
    busy = one.submit("-m", "h3", until("go"))
    hosts = "echo $LSB_HOSTS | xargs -n 1 | sort | xargs"
    assert one.output("-nnodes", 2, hosts) == "h1 h1 h2 h2 h2\n"
    assert one.output("-nnodes", 2, "-n", 3, "-m", "h1! h2", hosts) == "h1 h1 h2\n"
    waiting = one.submit("-nnodes", 3, "true")
    assert one.statuses(busy, waiting) == ["RUN", "PEND"]
    one.run("bsub", "-nnodes", 4, "true", status=255)
    write(cluster.work / "go", "")
    assert one.wait(waiting) == "DONE" and one.field(waiting, "slots") == "9"


def test_a_queues_limits(cluster):
    queues = queue("short", RUNLIMIT="5 0:10") + queue("long!", RUNLIMIT="1:00/hostA")
    queues += queue("memory", RES_REQ="rusage[mem=10]", RESRSV_LIMIT="[mem=5,200]")
    node = cluster.single({"lsb.queues": queues})

    def outcome(options):
        reply = node.run("bsub", "-H", *shlex.split(options), "true", status=None)
        if reply.returncode != 0:
            return reply.stderr
        details = node.run("bjobs", "-l", re.search(r"\d+", reply.stdout)[0]).stdout
        return re.findall(r"(?:Queue|Run Limit) <(.*?)>", details)

    assert outcome("-q short") == ["short", "5 min"]
    assert outcome("-q 'short long!' -W 10") == ["short", "10 min"]
    assert outcome("-q 'short long!' -W 11") == ["long!", "11 min"]
    assert re.search("limit of 10 minutes.*limit of 60 minutes", outcome("-q 'short long!' -W 61"))
    assert outcome("-q memory -R rusage[mem=200]") == ["memory"]
    assert "more than the queue's RESRSV_LIMIT of 200" in outcome("-q memory -R rusage[mem=1GB]")
    assert "less than the queue's RESRSV_LIMIT of 5" in outcome("-q memory -R rusage[mem=1]")
    assert "RUNLIMIT" in node.run("bqueues", "-l", "short").stdout


def test_dependencies_on_elements_and_counts(cluster):
    node = cluster.single({"lsb.hosts": slots(default=8)})
    first = node.submit("-J", "step[1-3]", until("go.$LSB_JOBINDEX") + "; test $LSB_JOBINDEX != 3")
    each = node.submit("-J", "next[11-13]", "-w", "done(step[*])", "-ti", "true")
    some = node.submit("-w", 'ended("step[1-2]")', "true")
    counted = node.submit("-w", f"numended({first}, >= 1)", "true")
    never = node.submit("-w", f"numdone({first}, *)", "true")
    assert "same number" in node.run("bsub", "-J", "b[1-2]", "-w", "done(step[*])", "true", status=255).stderr
    write(cluster.work / "go.2", "")
    assert node.wait(f"{each}[12]") == node.wait(counted) == "DONE"
    node.restart()
    assert node.statuses(f"{each}[11]", f"{each}[13]", some, never) == ["PEND"] * 4
    assert [row.split() for row in node.run("bjobs", "-A", "-w", first).stdout.splitlines()][1][3:8] == list(
        "30120"
    )
    write(cluster.work / "go.1", ""), write(cluster.work / "go.3", "")
    assert [node.wait(job) for job in (f"{each}[11]", f"{each}[13]", some)] == ["DONE", "EXIT", "DONE"]
    assert "TERM_ORPHAN_SYSTEM" in node.field(f"{each}[13]", "exit_reason")
    assert "never satisfied" in node.run("bjobs", "-p", never).stdout


def test_swap_is_shown_once_it_is_known(cluster):
    node = cluster.single({"nodeward.conf": "INTERVAL=1\n"})
    running, held = node.submit(until("go")), node.submit("-H", "true")
    wait_until(lambda: re.fullmatch(r"\d+ Mbytes", node.field(running, "swap")))
    assert node.field(held, "swap") == ""


def test_blaunch_stands_in_for_ssh(cluster):
    one, _ = cluster.several(["h1", "h2"], {"lsb.hosts": slots(default=1)})
    for command, printed in [
        ("blaunch h2 'A=1 ;' echo '$A' '$NODEWARD_HOST'", "1 h2\n"),
        ("blaunch -x -o BatchMode=yes -p 22 me@h2 -q echo ran", "ran\n"),
        ("seq 200000 | blaunch h2 wc -l", "200000\n"),
        ("seq 3 | { blaunch -n h2 wc -l; blaunch h2 -n wc -l; wc -l; }", "0\n0\n3\n"),
        ("yes | blaunch h2 head -1", "y\n"),
        ("blaunch -no-shell h2 echo '$A' ';' b", "$A ; b\n"),
    ]:
        assert one.output(*TWO_HOSTS, command) == printed, command
