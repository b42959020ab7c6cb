"""The calls that workflow engines and site tools make, with their answers read as each tool reads them."""

import json
import re
from pathlib import Path

from cluster import queue, section, slots, until
from harness import NODEWARD, corpus, run, wait_until, write

HOLD_40_MB = "python3 -c 'import time; held = b\"x\" * 40_000_000; time.sleep(2.5)'"


def in_set_up_shell(node, command):
    """The shell starts with none of our commands on its PATH."""
    line = f'eval "$({NODEWARD} profile)" && {command}'
    return run("sh", "-c", line, env={"NODEWARD_DIR": node.dir}, cwd=node.work).stdout


def test_nextflows_calls(cluster):
    node = cluster.single({"lsb.hosts": slots(default=2)})
    script = f"""#!/bin/bash
#BSUB -o {cluster.work}/.command.log
#BSUB -q normal
#BSUB -n 2
#BSUB -R "span[hosts=1]"
#BSUB -W 01:30
#BSUB -M 100MB
#BSUB -R "select[mem>=200MB] rusage[mem=200MB]"
#BSUB -R "select[tmp>=1MB] rusage[tmp=1MB]"
#BSUB -J "nf-align_(1)[1-2]"
#BSUB -G lab
echo task $LSB_JOBINDEX; sleep 600
"""
    job = re.search(r"Job <(\d+)> is submitted", node.run("bsub", input=script).stdout)[1]

    def poll():
        done = node.run("bjobs", "-w", "-q", "normal")
        header, *rows = (line.split() for line in (done.stdout + done.stderr).splitlines())
        return [(row[header.index("JOBID")], row[header.index("STAT")]) for row in rows]

    assert poll() == [(job, "RUN"), (job, "PEND")]
    wait_until(lambda: "task 1" in node.run("bpeek", f"{job}[1]").stdout)
    node.run("bkill", "-d", job)
    wait_until(lambda: poll() == [])
    assert node.statuses(job) == ["DONE", "DONE"]


def test_nhcs_calls(cluster):
    node = cluster.single()

    def status_and_note():
        lines = [
            line.split() for line in node.run("bhosts", "-l", "host1").stdout.splitlines() if line.strip()
        ]
        status = next(lines[at + 1][0] for at, words in enumerate(lines) if words[0] == "STATUS")
        return status, [
            " ".join(words[3:]).strip('"') for words in lines if words[:3] == ["ADMIN", "ACTION", "COMMENT:"]
        ]

    node.run("badmin", "hclose", "-C", "NHC: check_fs_free: /tmp is full", "host1")
    assert status_and_note() == ("closed_Adm", ["NHC: check_fs_free: /tmp is full"])
    node.run("badmin", "hopen", "host1")
    assert status_and_note() == ("ok", [])


def test_nextflow_divides_its_limit_unless_the_files_say_otherwise(cluster):
    node = cluster.single({"lsb.hosts": slots(default=2)})
    assert "LSB_JOB_MEMLIMIT" not in in_set_up_shell(node, "cat $LSF_ENVDIR/lsf.conf")
    node.run("bsub", "-K", "-n", 2, "-W", "00:00", "-M", "32MB", "-R", "rusage[mem=64MB]", HOLD_40_MB)
    cluster.configure({"lsf.conf": "LSB_JOB_MEMLIMIT=y\nLSF_UNIT_FOR_LIMITS=GB\n"})
    node.run("badmin", "reconfig")
    wanted = {"LSB_JOB_MEMLIMIT=Y", "LSF_UNIT_FOR_LIMITS=GB"}
    wait_until(lambda: wanted <= set(in_set_up_shell(node, "cat $LSF_ENVDIR/lsf.conf").splitlines()))


def test_snakemakes_calls(cluster):
    node = cluster.single()
    lines = in_set_up_shell(node, "badmin showconf mbd").strip().split("\n")[1:]
    settings = dict(line.strip().split(" = ") for line in lines)
    name = in_set_up_shell(node, "lsclusters").split("\n")[1].split()[0]
    parameters = Path(settings["LSF_CONFDIR"], "lsbatch", name, "configdir/lsb.params").read_text()
    assert "\nDEFAULT_QUEUE = normal\n" in parameters and settings["LSB_SHAREDIR"]
    options = "-J 'Snakemake_rule_a:x=1___(9f-2c)' -o log -e log -env all -P default -q normal -W 1 -n 1"
    in_set_up_shell(node, f'bsub {options} -R rusage[mem=95.5] -R span[hosts=1] -cwd "$PWD" "cd / && true"')
    poll = "bjobs -noheader -o 'jobid stat' -aJ '*9f-2c*'"
    wait_until(lambda: in_set_up_shell(node, poll).split() == ["1", "DONE"])
    assert "Project <default>" in in_set_up_shell(node, "bhist -l -a")
    assert "\tLSF_ENVDIR = " in node.run("lsadmin", "showconf", "lim").stdout


def test_psijs_calls(cluster):
    node = cluster.single({"lsb.hosts": slots(default=2)})
    header = ["-env all", "-env A=1", "-env B=2", "-nnodes 1", "-n 2", "-M 500000KB", "-W 0:10", "-o out -N"]
    script = "#!/bin/bash\n" + "".join(f"#BSUB {line}\n" for line in header) + "echo $A$B$C $LSB_HOSTS\n"
    node.wait(node.submit(write(cluster.work / "a.job", script), env={"C": 3}))
    assert (cluster.work / "out").read_text() == "123 host1 host1\n"
    stopped, killed = node.submit(until("go")), node.submit("-H", "true")
    node.wait(stopped, "RUN")
    node.run("bstop", stopped)
    node.run("bkill", killed)
    answer = node.run(
        "bjobs", "-o", "JOBID STAT EXIT_REASON KILL_REASON SUSPEND_REASON", "-json", "-a"
    ).stdout
    assert {
        record["STAT"]: [name for name, value in record.items() if value and name.endswith("REASON")]
        for record in json.loads(answer)["RECORDS"]
    } == {"DONE": [], "USUSP": ["SUSPEND_REASON"], "EXIT": ["EXIT_REASON", "KILL_REASON"]}


def test_clustermq_is_warned_where_the_unit_is_kb(cluster):
    node = cluster.single({"lsf.conf": "LSF_UNIT_FOR_LIMITS=KB\n"})
    assert "means only 4 MB" in node.run("bsub", "-H", "-M", 4096, "true").stderr
    assert [node.run("bsub", "-H", "-M", size, "true").stderr for size in ("4MB", "4000000")] == ["", ""]
    cluster.configure({"lsf.conf": ""})
    node.run("badmin", "reconfig")
    assert node.run("bsub", "-H", "-M", 4096, "true").stderr == ""


def test_aiidas_calls(cluster):
    node = cluster.single()
    job = node.submit(input=f'#BSUB -rn\n#BSUB -J "aiida-1"\n#BSUB -sp 70\n#BSUB -W 01:00\n{until("go")}\n')
    node.wait(job, "RUN")
    fields = "id stat exit_reason exec_host user slots max_req_proc exec_host queue finish_time start_time"
    fields += " %complete submit_time name delimiter='|'"
    row = node.run("bjobs", "-noheader", "-o", fields, job).stdout.rstrip("\n").split("|")
    assert row[:2] + row[-1:] == ["1", "RUN", "aiida-1"]
    assert re.fullmatch(r"\w{3} [ \d]\d \d\d:\d\d L", row[9]) and re.fullmatch(r"\d\.\d\d% L", row[11])


def test_open_ondemands_calls(cluster):
    node = cluster.single({"lsb.hosts": slots(default=1)})
    node.wait(node.submit("-L", "/bin/sh", "-sp", 20, "-J", "ended", input="true\n"))
    node.wait(node.submit("-J", "a name", "-P", "p", input=until("go")), "RUN")
    node.submit("true")
    header, running, pending, ended = (
        line.split() for line in node.run("bjobs", "-a", "-w", "-W").stdout.splitlines()
    )
    # It takes six cells from the left and eight from the right. What is between them is the name.
    time = r"\d\d/\d\d-\d\d:\d\d:\d\d"
    assert header[6:8] + header[-1:] == ["JOB_NAME", "SUBMIT_TIME", "FINISH_TIME"] and len(header) == 15
    assert (running[6:-8], running[-7], running[-1]) == (["a", "name"], "p", "-")
    assert (pending[5], pending[6:-8], pending[-2:]) == ("-", ["true"], ["-", "-"])
    assert re.fullmatch(rf"{time} default 000:00:0\d\.\d\d \d+ \S+ \S+ {time} {time}", " ".join(ended[-8:]))


def test_the_wide_listing_has_ibms_header(cluster):
    node = cluster.single()
    node.submit("-H", "true")
    theirs = corpus("data/ibm-lsf/bjobs-w-W.ood_core.txt").read_text()
    assert node.run("bjobs", "-w", "-W").stdout.splitlines()[0] == theirs.splitlines()[0].rstrip()


def test_erts_calls(cluster):
    node = cluster.single({"lsb.hosts": slots(default=2)})
    script = write(cluster.work / ".lsf_submit.sh", "#!/bin/sh\necho result; exit 3\n", 0o700)
    job = node.submit("-W", 0, "-o", "a.LSF-stdout", "-e", "a.LSF-stderr", "-n", 2, "-J", "a", script)
    node.wait(job)
    output = (cluster.work / "a.LSF-stdout").read_text()
    assert all(text in output for text in ("result\n", "Sender: ", "The output (if any) follows:"))
    assert node.run("bjobs", "-o exit_code", "-noheader", job).stdout == "3\n"
    history = re.sub(r"\n +", "", node.run("bhist", "-l", job).stdout)
    assert "2 Processors Requested" in history and "RUNLIMIT0.0 min" in history


def test_lsf_exporter_passes_an_empty_word(cluster):
    node = cluster.single()
    assert node.run("lsid", "").stdout == node.run("lsid").stdout


def test_a_set_up_shell_still_reaches_the_sites_esub(cluster):
    esub = write(cluster.work / "server/esub", '#!/bin/sh\necho SEEN=1 >"$LSB_SUB_MODIFY_ENVFILE"\n', 0o755)
    files = {"lsf.conf": f"LSF_SERVERDIR={esub.parent}\n", "lsb.queues": queue("short") + queue("long")}
    node = cluster.single(files | {"lsb.params": section("Parameters", "DEFAULT_QUEUE = long")})
    in_set_up_shell(node, "bsub -K -N -o out 'echo $SEEN $LSB_QUEUE; ls $LSF_BINDIR | grep blaunch'")
    assert (cluster.work / "out").read_text() == "1 long\nblaunch\n"
