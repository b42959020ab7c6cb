"""LSF's options, layouts and exit codes."""

import json
import os
import re
import shlex

import pytest
from cluster import LSF_BIN, queue, section, slots, until
from harness import NODEWARD, corpus, needs_root, run, unshare, wait_until, write


def captured(name):
    return corpus(f"data/volclava-output/{name}.txt").read_text()


def assert_same_columns(ours, theirs):
    """Headers are equal. Each cell of a row begins or ends where the captured one does."""
    ours, theirs = ours.splitlines(), theirs.splitlines()
    assert ours[0] == theirs[0].rstrip()
    for our_row, their_row in zip(ours[1:], theirs[1:]):
        cells = [[found.span() for found in re.finditer(r"\S+", row)] for row in (our_row, their_row)]
        assert len(cells[0]) == len(cells[1]), (our_row, their_row)
        assert all(a[0] == b[0] or a[1] == b[1] for a, b in zip(*cells)), (our_row, their_row)


@pytest.fixture
def moment(cluster):
    """As when the samples were captured: one job runs, and two wait for an idler disk."""
    queues = queue("normal", PRIORITY=30)
    node = cluster.single(
        {"lsb.hosts": slots(default=2), "lsb.queues": queues},
        env=cluster.fake_elim("2 diskut 42.5 ssdut 3.25"),
    )
    wait_until(lambda: node.load("diskut") == {"host1": "42.5"})
    reserving = ["-R", "select[diskut<50] rusage[diskut=10]", "sleep 120"]
    for arguments in (
        ["-J", "rsv1", *reserving],
        ["-R", "select[diskut < 10]", "true"],
        ["-J", "rsv2", *reserving],
    ):
        node.submit(*arguments)
    return node


def test_tables_line_up_with_volclavas(moment):
    commands = [
        "bjobs",
        "bjobs -w",
        "bhosts",
        "bhosts -w",
        "bqueues",
        "lsload",
        "lsload -l",
        "lsload -w",
        "lshosts",
    ]
    for command in commands:
        assert_same_columns(moment.run(*command.split()).stdout, captured(command.replace(" ", "")))
    assert moment.run("lsload", "-I", "diskut:ssdut").stdout == captured("lsload-I")
    without_details = re.sub(r"(?m)^   .*\n", "", moment.run("bjobs", "-p").stdout)
    assert_same_columns(without_details, captured("bjobs-p"))

    heads = lambda text: {line[:30] for line in text.splitlines()}  # noqa: E731
    assert {head for head in heads(captured("lsinfo-r")) if head[:3] not in ("fs ", "cs ")} <= heads(
        moment.run("lsinfo", "-r").stdout
    )

    ours, theirs = (
        text.strip().split("\n") for text in (moment.run("bhosts", "-l").stdout, captured("bhosts-l"))
    )
    assert len(ours) == len(theirs)
    for our_line, their_line in zip(ours, theirs):
        is_measured = our_line.startswith(("ok", " Total"))
        assert_same_columns(f"\n{our_line}", f"\n{their_line}") if is_measured else assert_same_columns(
            our_line + "\n", their_line + "\n"
        )


def test_the_long_listing_begins_like_volclavas(moment):
    def shape(text):
        lines = [
            line
            for line in text.splitlines()
            if re.match(r"Job <|... ... .. ..:..:..: | [A-Z ]+(REASONS|DETAILS|PARAMETERS):| load|-+$", line)
        ]
        return [
            re.sub(r"<[^ ]*>|^... ... .. ..:..:..", "", line.split(", Execution")[0].rstrip("; "))
            for line in lines
        ]

    assert shape(moment.run("bjobs", "-l").stdout) == shape(captured("bjobs-l"))


def test_replies_are_volclavas(moment):
    """Where we refuse for the same reason, we refuse in the same words."""
    transcript = captured("bsub-replies") + captured("badmin-replies") + captured("badmin-reconfig")
    compared = 0
    for command, reply, status in re.findall(r"(?m)^\$ (.*)\n((?:.*\n)*?)\[exit (\d+)\]", transcript):
        if re.search(r" -R | -K |firmware|bhosts|hhist", command):
            continue
        done = moment.run(*command.split(), status=int(status))
        assert re.sub(r"<\d+>", "<N>", done.stdout + done.stderr).endswith(
            re.sub(r"<\d+>", "<N>", reply)
        ), command
        compared += 1
    assert compared >= 12


def test_every_command_has_its_link_and_its_help():
    listed = set(re.findall(r"(?m)^  ((?:b|ls)\w+) ", run(NODEWARD, "--help").stdout))
    assert listed == set(os.listdir(LSF_BIN)) and "bsub" in listed
    for name in listed:
        assert run(LSF_BIN / name, "-h").stdout == run(NODEWARD, name, "--help").stdout != ""
        assert "-Z" in run(LSF_BIN / name, "-Z", status=255).stderr


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("-Is", "Option -Is is not supported"),
        ("-E pre", "Option -E is not supported"),
        ("-app big", "Option -app is not supported"),
        ("-nnodes 0", "Bad argument for option -nnodes"),
        ("-nnodes 2 -n 1", "each host of -nnodes a slot"),
        ("-nnodes 1 -R span[hosts=1]", "cannot be used with span[]"),
        ("-o out.%Q", "%Q is not a pattern"),
        ("-L bash", "absolute path"),
        ("-sp 0", "Bad argument for option -sp"),
        ("-wa USR1", "must be given together"),
        ("-wa USR1 -wt 5 -W 5", "shorter than the job's run limit"),
        ("-wa NOSUCH -wt 1 -W 5", "Illegal signal value"),
        ("-We soon", "Bad argument for option -We"),
        ("-ti", "needs a dependency"),
        ("-q 'normal nosuch'", "nosuch: No such queue"),
        ("-a 'mpi(1'", "has no `)`"),
        ("-outdir x", "Option -outdir is not supported"),
        ("-app x", "Option -app is not supported"),
        ("-a mpi", "no esub.mpi"),
        ("-R '{mem>1} || {mem>2}'", "not supported"),
        ("-R span[stripe]", "stripe"),
        ("-n 0", "Bad argument for option -n"),
        ("-n 4,2", "Bad argument for option -n"),
        ("-W 1h", "Bad argument for option -W"),
        ("-M lots", "Bad argument for option -M"),
        ("-J a[0-3]", "Bad job name"),
        ("-J a[1-3]%", "Bad job name"),
        ("-hostfile f -n 2", "cannot be used with"),
    ],
)
def test_bsub_refuses_by_name(cluster, flags, cause):
    reply = cluster.single().run("bsub", *shlex.split(flags), "true", status=255)
    assert cause in reply.stderr and reply.stderr.endswith("Job not submitted.\n")


@pytest.mark.parametrize(
    "saved", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip()]
)
def test_scripts(cluster, saved):
    node = cluster.single({"lsb.hosts": slots(default=4)})
    script = """#!/usr/bin/env bash
#BSUB -J "my job" -n2   # two slots
# BSUB -R'span[hosts=1]' -P 'lost'
##BSUB -q nosuch
#BSUB -u me@example.org -B -G team -env "all, ~SECRET, MODE=fast"
echo "${BASH_VERSION:+bash} $LSB_JOBNAME $LSB_DJOB_NUMPROC $LSB_PROJECT_NAME $MODE$SECRET"
"""
    assert node.output("-P", "wins", input=saved(script), env={"SECRET": "!"}) == "bash my job 2 wins fast\n"
    assert (
        "Line 2 of the script: Option -E"
        in node.run("bsub", input=saved("\n#BSUB -E x\ntrue\n"), status=255).stderr
    )
    assert "typographic" in node.run("bsub", input=saved("#BSUB \u2013n 2\ntrue\n"), status=255).stderr
    assert "No command" in node.run("bsub", input=saved("#BSUB -n 1\n"), status=255).stderr


def test_esub(cluster):
    esub = """#!/bin/sh
. "$LSB_SUB_PARM_FILE"
[ "$LSB_SUB_PROJECT_NAME" = secret ] && { echo no; exit $LSB_SUB_ABORT_VALUE; }
echo 'LSB_SUB_QUEUE=SUB_RESET' >>"$LSB_SUB_MODIFY_FILE"
echo 'LSB_SUB_NUM_PROCESSORS=2' >>"$LSB_SUB_MODIFY_FILE"
echo "SEEN=\\"$LSB_SUB_JOB_NAME\\"" >>"$LSB_SUB_MODIFY_ENVFILE"
exit 1
"""
    env = {"LSF_SERVERDIR": write(cluster.work / "server" / "esub", esub, 0o755).parent}
    node = cluster.single({"lsb.hosts": slots(default=2)})
    assert node.output("-q", "nosuch", "-J", "$(id)", "echo $SEEN $LSB_DJOB_NUMPROC", env=env) == "$(id) 2\n"
    reply = node.run("bsub", "-P", "secret", "true", env=env, status=255)
    assert (reply.stdout, reply.stderr) == ("", "no\nRequest aborted by esub. Job not submitted.\n")


@needs_root
def test_another_schedulers_esub_is_not_run(cluster):
    node, other = cluster.single(), cluster.work / "opt/volclava/etc"
    write(other / "lsf.conf", f"LSF_SERVERDIR={other}\n")
    write(other / "esub", "#!/bin/sh\nexit $LSB_SUB_ABORT_VALUE\n", 0o755)
    beside = [*unshare("--mount"), "sh", "-c", 'mount --bind opt /opt && exec env "$@" bsub -H true', "sh"]
    assert "is submitted" in node.run(*beside, "-u", "LSF_ENVDIR").stdout
    assert "by esub" in node.run(*beside, f"LSF_ENVDIR={other}", status=255).stderr


def test_bjobs_fields_and_filters(cluster):
    node = cluster.single({"lsb.hosts": slots(default=2)})
    assert (node.run("bjobs").stdout, node.run("bjobs").stderr) == ("", "No unfinished job found\n")
    node.run("bsub", "-K", "-J", "a-long-name-x", "exit 2", status=2)
    node.submit("-n", 2, "-J", "wide", "-P", "p", until("go"))
    node.submit("-J", "next-x", "true")
    listed = lambda *flags: node.run("bjobs", "-noheader", "-o", "jobid", *flags).stdout.split()  # noqa: E731
    assert [
        listed(*flags.split())
        for flags in ("", "-a", "-d", "-p", "-r", "-aJ *-x", "-P p", "-m host1", "-u no-such")
    ] == [list(ids) for ids in ("23", "231", "1", "3", "2", "31", "2", "2", "")]
    custom = node.run("bjobs", "-o", "jobid:-6 job_name:6 exit_code exec_host delimiter='|'", 1, 2).stdout
    assert custom == " JOBID|JOB_NA|EXIT_CODE|EXEC_HOST\n     2|wide  |-|2*host1\n     1|*ame-x|2|host1\n"
    assert node.run("bjobs", 2).stdout.splitlines()[2] == " " * 45 + "host1"
    assert (
        node.run("bjobs", 9, status=255).stderr == node.run("bjobs", 1, 9).stderr == "Job <9> is not found\n"
    )
    assert json.loads(node.run("bjobs", "-json", "-o", "jobid exit_code", 2, 9).stdout) == {
        "COMMAND": "bjobs",
        "JOBS": 2,
        "RECORDS": [{"JOBID": "2", "EXIT_CODE": ""}, {"JOBID": "9", "ERROR": "Job <9> is not found"}],
    }
    assert "did you mean `stat`" in node.run("bjobs", "-o", "stats", status=255).stderr
    assert "Illegal job ID" in node.run("bkill", "", status=255).stderr
    assert "Exited with exit code 2." in node.run("bhist", "-l", 1).stdout
    assert (
        node.run("bhist").stdout.splitlines()[1].split()
        == "JOBID USER JOB_NAME PEND PSUSP RUN USUSP SSUSP UNKWN TOTAL".split()
    )
    assert len(node.run("bkill", 0).stdout.splitlines()) == 2
    assert (
        "My master name is host1" in node.run("lsid").stdout
        and "CLEAN_PERIOD = 3600" in node.run("bparams", "-a").stdout
    )


def test_what_bsub_reads_with_care(cluster):
    node = cluster.single()
    assert (
        node.output("-J", "a[3]", "echo", "in.$LSB_JOBINDEX", "${LSB_JOBINDEX}x", "$LSB_JOBINDEX_END")
        == "in.3 3x 3\n"
    )
    assert node.output("-env", 'all,A="x,y"', "echo $A") == "x,y\n"
    script = "#BSUB -r -J outer\ncat <<'END' >/dev/null\n#BSUB -J inner\nEND\n"
    script += "#BSUB -P late\necho $LSB_JOBNAME $LSB_PROJECT_NAME\n"
    assert (
        node.output("-rn", input=script) == "outer late\n"
        and "Re-runnable" not in node.run("bjobs", "-l", 3).stdout
    )
    assert "has no day 30" in node.run("bsub", "-b", "02:30:10:00", "true", status=255).stderr
    write(cluster.work / "hosts", 'host1\n#INCLUDE "more"\n')
    assert "hosts:2: #INCLUDE" in node.run("bsub", "-hostfile", "hosts", "true", status=255).stderr


def test_an_empty_variable_never_means_every_job(cluster):
    node = cluster.single()
    job = node.submit("-H", "true")
    for argv in (["bkill", "-J", "", 0], ["bkill", "-J", "", "-q", "normal"], ["bresume", "-m", " ", 0]):
        assert f"Option {argv[1]} has an empty value" in node.run(*argv, status=255).stderr
    assert node.statuses(job) == ["PSUSP"]
    node.run("bkill", "-q", "", job)


def test_a_host_that_has_yet_to_join_is_a_server(cluster):
    hosts = section("Host", "HOSTNAME model type server", "away ! ! 1")
    assert cluster.single({"lsf.cluster.c": hosts}).run("lshosts", "away").stdout.split()[-2] == "Yes"
