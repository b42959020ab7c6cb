"""The LSF side, on what volclava really printed: stand-in commands replay the captured files."""

import json
import re

import pytest
from cluster import queue, section
from harness import BIN, BIND, CHECKOUT, NODEWARD, corpus, run, wait_until, write
from sites import starter_line
from tasks import CPUS, PROBE, masks

# None was captured, so this has just the lines that are read.
QUEUE = """
QUEUE: {}
  -- PREEMPTIVE is only a word here.

PARAMETERS/STATISTICS
PRIO NICE STATUS          MAX JL/U JL/P JL/H NJOBS  PEND   RUN SSUSP USUSP  RSV
 {}    0  Open:Active       -    -    -    -     0     0     0     0     0    0

HOSTS:  all
{}
"""
SHARED = section("Resource", "RESOURCENAME TYPE INTERVAL INCREASING DESCRIPTION", "diskut Numeric 60 Y (x)")


def captured(name):
    return corpus(f"data/volclava-output/{name}").read_text()


class Replay:
    def __init__(self, work):
        self.work = work
        self.env = {"PATH": f"{work}/bin:/usr/bin:/bin", "LSF_ENVDIR": work, "MAINTAIN_DIR": work / "state"}
        self.answer("bhosts", captured("bhosts-l.txt"))
        self.answer("bjobs", captured("bjobs-w.txt"))
        self.answer("lshosts", captured("lshosts.txt"))
        self.answer("bsub", captured("bsub-root-refused.txt"), 255)
        self.answer("bqueues", QUEUE.format("normal", 30, "") + QUEUE.format("low", 1, ""))
        self.answer("badmin", "")
        write(work / "lsf.conf", "")
        write(work / "lsf.shared", SHARED)

    def answer(self, command, text, status=0):
        file = write(self.work / f"{command}.txt", text)
        script = f'#!/bin/sh\necho {command} "$@" >>{self.work}/calls\ncat {file}\nexit {status}\n'
        write(self.work / "bin" / command, script, 0o755)

    def start(self, *arguments, **options):
        script = write(self.work / "up.sh", "true\n")
        start = ["maintain", "start", "--hosts", "host1", "--script", script, *arguments]
        return run(NODEWARD, *start, env=self.env, **options)

    def now(self):
        return self.start("--dry-run").stdout.split("host1  ")[1].splitlines()[0]


@pytest.fixture
def replay(tmp_path):
    return Replay(tmp_path)


def test_snapshot_and_place_take_units_from_lsb_hosts(replay, tmp_path):
    write(tmp_path / "lsb.params", "Begin Parameters\nCOMPUTE_UNIT_TYPES=rack\nEnd Parameters\n")
    write(tmp_path / "lsb.hosts", "Begin ComputeUnit\nNAME MEMBER TYPE\nr1 (host1) rack\nEnd ComputeUnit\n")
    snapshot = json.loads(run(NODEWARD, "snapshot", env=replay.env).stdout)
    (host,) = snapshot["hosts"]
    assert (host["name"], host["slots"], host["free"], host["status"]) == ("host1", 2, 1, "ok")
    assert host["load"].items() >= {"diskut": 52.5, "mem": 22528, "ut": 0.44, "r1m": 2}.items()
    assert snapshot["compute_units"] == [{"name": "r1", "type": "rack", "members": ["host1"]}]
    place = [NODEWARD, "place", "-n", 1, "--hostfile", tmp_path / "hosts", "-R"]
    run(*place, "select[diskut<60 && type==linux] cu[pref=compact]", env=replay.env)
    assert (tmp_path / "hosts").read_text() == "host1\n"
    assert "diskut is 52.5" in run(*place, "select[diskut<50]", env=replay.env, status=1).stdout


def test_a_snapshot_is_what_lsf_sees(replay, tmp_path):
    write(tmp_path / "lsf.conf", f"LSF_LIVE_CONFDIR={tmp_path}/live\n")
    write(tmp_path / "lsf.shared", SHARED.replace("End", "gpu Boolean () () (x)\nEnd"))
    write(
        tmp_path / "lsb.queues", queue("far", HOSTS="all all@cluster2 allremote+1", RES_REQ="2*{a} + 1*{b}")
    )
    write(tmp_path / "lsb.params", section("Parameters", "COMPUTE_UNIT_TYPES=rack"))
    for directory, unit in (tmp_path, "old"), (tmp_path / "live/lsbatch/c/configdir", "new"):
        write(directory / "lsb.hosts", section("ComputeUnit", "NAME MEMBER TYPE", f"{unit} (host1) rack"))
    replay.answer("lshosts", captured("lshosts.txt").replace("(cs)", "(cs gpu)"))
    assert json.loads(run(NODEWARD, "snapshot", env=replay.env).stdout)["compute_units"][0]["name"] == "new"
    run(NODEWARD, "place", "-n", 1, "-R", "select[gpu]", env=replay.env)
    write(tmp_path / "lsb.queues", queue("far", HOSTS="all all@cluster2"))
    assert "other clusters are ignored" in run(NODEWARD, "check", "--conf", tmp_path).stderr


def test_slurms_topology_yaml_is_named(replay, tmp_path):
    replay.answer("sinfo", "n1|idle|0/2/0/2|0.1|100|200|1|p|(null)|none\n")
    replay.answer("scontrol", f"TopologyPlugin = topology/flat\nSLURM_CONF = {tmp_path}/slurm.conf\n")
    snapshot = [NODEWARD, "snapshot", "--scheduler", "slurm"]
    assert run(*snapshot, env=replay.env).stderr == ""
    write(tmp_path / "topology.yaml", "")
    assert "by topology.yaml, which nodeward does not read" in run(*snapshot, env=replay.env).stderr


def test_who_blocks(replay):
    assert replay.now() == "job 22 of user1 (RUN)"
    replay.answer("bjobs", re.sub(r"(host1 +host1 +)\S+", r"\1my sweep[3]", captured("bjobs-w.txt")))
    assert replay.now() == "job 22[3] of user1 (RUN)"
    replay.answer("bjobs", captured("bjobs-w.txt"))
    replay.answer("bhosts", captured("badmin-replies.txt").split("$ bhosts -l\n")[1].split("[exit")[0])
    assert replay.now() == "closed by someone else; job 22 of user1 (RUN)"
    replay.answer("bhosts", captured("bhosts-l.txt"))
    replay.answer("bjobs", "No unfinished job found\n", 254)
    assert replay.now() == "a job that is not listed"
    replay.answer("bhosts", captured("bhosts-l.txt").replace("2      1      1", "2      0      0"))
    assert replay.now() == "idle"


@pytest.mark.parametrize(
    "command, spoil, status",
    [
        ("bjobs", lambda text: "", 0),
        ("bjobs", lambda text: "batch system daemon not responding ... still trying\n", 0),
        ("bjobs", lambda text: text.replace("RUN ", "ODD "), 0),
        ("bjobs", lambda text: text[:-60], 0),
        ("bjobs", lambda text: text, 255),
        ("bhosts", lambda text: "", 0),
        ("bhosts", lambda text: text.replace("SSUSP", "OTHER"), 0),
        ("bhosts", lambda text: text.replace("\nok ", "\nclosed "), 0),
        ("bhosts", lambda text: text[:120], 0),
    ],
)
def test_what_cannot_be_understood_is_an_error(replay, tmp_path, command, spoil, status):
    replay.answer(command, spoil((tmp_path / f"{command}.txt").read_text()), status)
    refused = replay.start("--dry-run", status=1)
    assert refused.stdout == "" and refused.stderr.startswith(f"nodeward: {command}")


def test_the_hold_uses_only_options_that_volclava_has_and_a_refusal_shows(replay, tmp_path):
    assert "User permission denied" in replay.start(status=1).stderr
    hold = (tmp_path / "calls").read_text().splitlines()[-1]
    assert hold.startswith("bsub -q low -m host1 -o /dev/null -J nodeward-")
    assert hold.endswith(".hold.host1 -n 2 -R select[type==any]")
    assert "no rollout" in run(NODEWARD, "maintain", "status", env=replay.env, status=1).stderr


@pytest.mark.parametrize(
    "line, objection",
    [
        ("PREEMPTION:  PREEMPTIVE", "preempts other jobs"),
        ("Maximum slot reservation time: 5 seconds", "reserves slots"),
        ("RERUNNABLE :  yes", "requeues jobs"),
    ],
)
def test_a_queue_that_could_disturb_users_is_refused(replay, line, objection):
    replay.answer("bqueues", QUEUE.format("urgent", 90, line))
    assert objection in replay.start("--queue", "urgent", status=2).stderr


def test_a_slow_scheduler_is_asked_at_most_a_third_of_the_time(replay, tmp_path):
    bhosts = tmp_path / "bin/bhosts"
    slowly = f"date +%s.%N >>{tmp_path}/times; sleep 0.3; date +%s.%N >>{tmp_path}/times\ncat "
    write(bhosts, bhosts.read_text().replace("cat ", slowly), 0o755)
    replay.answer("bsub", "Job <1> is submitted to queue <low>.\n")
    times = write(tmp_path / "times", "")
    replay.start()
    try:
        wait_until(lambda: len(times.read_text().split()) >= 7)
    finally:
        run(NODEWARD, "maintain", "cancel", "--wait", env=replay.env, status=1)
    # `start` itself asks twice.
    answered, asked_again = map(float, times.read_text().split()[5:7])
    assert asked_again - answered >= 0.6


def esub(work, parameters, status=0, **variables):
    """What the shipped esub, linked from elsewhere, has bsub change in the options and the environment."""
    shipped = write(work / "libexec/nodeward/esub", (CHECKOUT / "packaging/esub.nodeward").read_text(), 0o755)
    (work / "bin").symlink_to(BIN)
    (work / "esub.nodeward").symlink_to(shipped)
    files = {f"LSB_SUB_MODIFY_{name}": write(work / name, "") for name in ("FILE", "ENVFILE")}
    env = {"LSB_SUB_PARM_FILE": write(work / "parameters", parameters), "LSB_SUB_ABORT_VALUE": 97}
    done = run(work / "esub.nodeward", env=env | files | variables, status=status)
    assert done.stdout == ""
    return [file.read_text().strip() for file in files.values()] + [done.stderr]


def test_the_esub_on_a_captured_submission(tmp_path):
    options, environment, _ = esub(tmp_path, captured("esub-parm-file.txt"))
    assert options == 'LSB_SUB_RES_REQ="select[diskut<50]"'
    assert environment.startswith('NODEWARD_AFFINITY="affinity[core') and "membind=localprefer" in environment


@pytest.mark.parametrize(
    "requirement, left",
    [
        ("affinity[core(2)]", "SUB_RESET"),
        (r"type==\"x\" && affinity[core] span[hosts=1]", "\"type=='x' span[hosts=1]\""),
        ("2*{select[mem>1]} + 1*{a}", None),
    ],
)
def test_the_esub_leaves_the_rest(tmp_path, requirement, left):
    options, environment, _ = esub(tmp_path, f'LSB_SUB_RES_REQ="{requirement}"\n')
    assert options == (f"LSB_SUB_RES_REQ={left}" if left else "") and bool(environment) == bool(left)


def test_the_esub_stops_a_malformed_section(tmp_path):
    assert "did you mean `core`" in esub(tmp_path, 'LSB_SUB_RES_REQ="affinity[cor]"\n', status=97)[2]


def test_a_job_does_not_pass_its_binding_to_one_that_it_submits(tmp_path):
    inherited = dict.fromkeys(["NODEWARD_AFFINITY", "NODEWARD_JOB_AFFINITY"], "affinity[core]")
    inherited |= {"NODEWARD_CLAIM": "claim.1", "LSB_BIND_CPU_LIST": 3, "OMP_NUM_THREADS": "the user's"}
    *emptied, command = esub(tmp_path, "", **inherited)[1].splitlines()
    names = sorted(set(inherited) - {"OMP_NUM_THREADS"})
    assert sorted(emptied) == [f'{name}=""' for name in names]
    assert command.startswith('LSB_RCP3="unset LSB_RCP3 ') and sorted(command[:-1].split()[2:]) == names


@pytest.mark.parametrize(
    "option, default, warned",
    [("plain", "bound", True), ("bound", "plain", False), ("", "plain", True), ("", "bound", False)],
)
def test_the_submitter_hears_of_a_queue_that_does_not_bind(tmp_path, option, default, warned):
    write(tmp_path / "lsf.conf", "")
    write(tmp_path / "lsb.params", section("Parameters", f"DEFAULT_QUEUE = {default}"))
    write(
        tmp_path / "lsb.queues",
        queue("plain") + queue("bound", JOB_STARTER=starter_line("/x/nodeward/starter.sh")),
    )
    parameters = 'LSB_SUB_RES_REQ="affinity[core]"\n' + (f'LSB_SUB_QUEUE="{option}"\n' if option else "")
    options, _, said = esub(tmp_path, parameters, LSF_ENVDIR=tmp_path)
    assert options and ("queue `plain` lacks nodeward's JOB_STARTER" in said) == warned == bool(said)


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_the_starter_binds_all_of_a_captured_job_file(tmp_path):
    command = f"{starter_line(CHECKOUT / 'packaging/starter.sh')} {PROBE}; {PROBE} | (cat; {PROBE}; exit 3)"
    pasted = "/opt/lsf/sbin/starter echo a; echo b | cat > piped"
    job = write(tmp_path / "job", captured("job-file.txt").replace(pasted, command), 0o755)
    env = {"PATH": f"{BIND.parent}:/usr/bin:/bin", "NODEWARD_LEDGER": tmp_path / "ledger"}
    first, second, third = masks(
        run(job, env=env | {"NODEWARD_AFFINITY": "affinity[thread]"}, status=3).stdout
    )
    assert len(first) == 1 and first == second == third
    assert masks(run(job, env=env, status=3).stdout) == [CPUS] * 3


def test_json_has_lsfs_layout_whatever_a_name_holds(cluster):
    node = cluster.single()
    assert '"JOBS": 0,\n  "RECORDS": []\n}\n' in node.run("bjobs", "-json", "-o", "jobid").stdout
    node.submit("-H", "-J", 'a"{,:\\ 名', "true")
    text = node.run("bjobs", "-json", "-o", "stat job_name stat jobid").stdout
    record = {"STAT": "PSUSP", "JOB_NAME": 'a"{,:\\ 名', "JOBID": "1"}
    assert text == json.dumps({"COMMAND": "bjobs", "JOBS": 1, "RECORDS": [record]}, indent=2) + "\n"
