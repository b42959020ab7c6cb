"""Every kind of file, as people save and type it: the clean file's result, or a message with the cause."""

import json
import os
import re

import pytest
from harness import BIND, NODEWARD, run, write
from lsf_files import SITE, queue
from roots import busy_disks

CPU = min(os.sched_getaffinity(0))
SETS = 'cpuset="{0}" complete_cpuset="{0}" nodeset="0x1" complete_nodeset="0x1"'.format
FILES = SITE | {
    "lsf.conf": SITE["lsf.conf"] + "LSF_ROOT_REX=0\n",
    "lsb.queues": SITE["lsb.queues"] + '#INCLUDE "more.queues"\n',
    "nodeward.conf": 'CONF_VERSION=1\nINDICES="diskq \\\n ssdq"\nSCRATCH_DIR=/a,/b\nDISPATCHER=node-1\n'
    "Begin Disks\nHOSTS DEVICES USE\nall (sd[ac] id:x*) ssd # system\nEnd Disks\n",
    "snapshot.json": '{"hosts": [\n {"name": "a", "free": 1, "status": "unavail"},\n'
    ' {"name": "b", "free": 2, "load": {"ut": 0.5}}]}\n',
    "topology.xml": '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
    f'<topology version="2.0">\n <object type="Machine" {SETS("0x4")}>\n'
    f'  <object type="NUMANode" os_index="0" {SETS("0x4")}/>\n'
    f'  <object type="PU" os_index="2" {SETS("0x4")}/>\n </object>\n</topology>\n',
    "affinity.hosts": f"there 0,1\nhere {CPU} 0 2\n",
}
LSF_SYNTAX = [*SITE, "nodeward.conf"]
ANSWERS = dict.fromkeys(SITE, "queue more: priority 1\n") | {
    "nodeward.conf": "4 diskut 30.0 ssdut 50.0 diskq 0.30 ssdq 0.50\n",
    "snapshot.json": '{"name":"b","slots":1}',
    "topology.xml": '"cpus": [2]',
    "affinity.hosts": f'"cpus": [{CPU}], "nodes": [0], "policy": "localprefer"',
}


@pytest.fixture
def read(tmp_path):
    for name, text in {**FILES, "more.queues": queue("more")}.items():
        write(tmp_path / name, text)
    node = busy_disks(tmp_path, sda=50, sdb=30).disk("sda").disk("sdb")

    def call(name, content):
        path = write(tmp_path / name, content)
        bind = [BIND, "--dry-run", "--json"]
        if name == "nodeward.conf":
            done = node.run("--config", path, status=None)
        elif name == "snapshot.json":
            done = run(NODEWARD, "place", "-n", 1, "-R", "ut < 1", "--snapshot", path, "--json", status=None)
        elif name == "topology.xml":
            done = run(*bind, "-R", "affinity[core]", "--topology", path, status=None)
        elif name == "affinity.hosts":
            env = {"LSB_AFFINITY_HOSTFILE": path, "NODEWARD_HOST": "here", "NODEWARD_LEDGER": tmp_path / "l"}
            done = run(*bind, env=env, status=None)
        else:
            done = run(NODEWARD, "check", "--conf", tmp_path, status=None)
        return done.returncode, done.stdout, done.stderr

    return call


def in_other_case(text):
    words = "Begin End Queue Resource Numeric Parameters ClusterName Administrators server MXJ HOST_NAME TYPE"
    words += " PRIORITY PREEMPTIVE CPU_LIST LSF_UNIT_FOR_LIMITS=GB INDICES USE INCLUDE status load here"
    return re.sub("|".join([*words.split(), r"diskut(?= DISPATCH)"]), lambda word: word[0].swapcase(), text)


def commented(comment):
    return lambda text: re.sub(r"(?<!\\)\n", lambda _: f"{comment}\n\n", text)


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "crlf twice": lambda text: text.replace("\n", "\r\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "no last newline": str.rstrip,
    "control-z": lambda text: text + "\x1a\r\n",
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "wide spaces": lambda text: text.replace(" ", "\u3000"),
    "letter case": in_other_case,
    "tabs": lambda text: text.replace(" ", "\t"),
    "comments": commented("\u3000# 磁盘（负载）：“高"),
    # The second bytes of these are | [ ] and \.
    "gbk comments": lambda text: commented(" # 磁盘（負載）亅乕乚昞")(text).encode("gbk"),
}
PAIRS = [
    (name, form)
    for name in FILES
    for form in SAVED_AS
    if (name in LSF_SYNTAX or "comments" not in form)
    and (name != "topology.xml" or form not in ("tabs", "letter case"))  # hwloc refuses these
]


@pytest.mark.parametrize("name, form", PAIRS)
def test_the_same_however_it_was_saved(read, name, form):
    status, answer, messages = clean = read(name, FILES[name])
    assert (status, messages) == (0, "") and ANSWERS[name] in answer
    assert read(name, SAVED_AS[form](FILES[name])) == clean


def mistypings(text):
    """Each mark, and a digit, of each line, in turn as a Chinese input method types it."""
    lines = text.splitlines(keepends=True)
    for at, line in enumerate(lines):
        for plain in sorted({*re.findall(r'[][()=,:#"!@*~]', line), *re.findall(r"\d", line)[:1]}):
            typed = "“" if plain == '"' else chr(ord(plain) + 0xFEE0)
            yield plain, "".join([*lines[:at], line.replace(plain, typed, 1), *lines[at + 1 :]])


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
@pytest.mark.parametrize("name", [*LSF_SYNTAX, "snapshot.json"])
def test_full_width_punctuation_is_named(read, name, encoding):
    clean = read(name, FILES[name])
    for plain, text in mistypings(FILES[name]):
        result = read(name, text.encode(encoding))
        advice = rf"{name}(:\d+: |.* line \d).*; type `{re.escape(plain)}` instead"
        if encoding == "gbk":
            advice = rf"{name}(:\d+: |.* line \d).*column \d"
        assert result == clean or re.search(advice, result[2]), f"{text}\n{result[2]}"


def test_chinese_prose_and_names_are_left_alone(read):
    assert read("lsb.queues", queue("low", "DESCRIPTION = （短）作业，“快”"))[::2] == (0, "")
    assert read("nodeward.conf", "SCRATCH_DIR=/data/临时（旧）")[::2] == (0, "")
    assert (
        json.dumps("𠮷")
        in read("snapshot.json", FILES["snapshot.json"].replace('"b"', '"𠮷"').encode("utf-16"))[1]
    )


def test_the_wrapper_names_what_it_cannot_read(read):
    assert "line 1: `0，1` is not a number" in (message := read("affinity.hosts", "here 0，1\n")[2])
    assert "type `,` instead" in message
    request = ["-R", "rusage[mem=1] affinity[core:membind=localonly]", "--topology", "core:1 pu:1"]
    done = run(BIND, "--dry-run", *request, env={"LSF_UNIT_FOR_LIMITS": "ＧB"})
    assert "ignoring LSF_UNIT_FOR_LIMITS" in done.stderr and "type `G` instead" in done.stderr


def test_job_scripts(cluster):
    node = cluster.single()
    script = "#!/bin/sh\n#BSUB -J 作业\u3000一 -P site\necho ok >out.$LSB_JOBID\n"

    def submit(saved, **options):
        with open(write(cluster.work / "script", saved), "rb") as file:
            return node.run("bsub", stdin=file, **options)

    for job, saved in enumerate(
        [
            script.replace("\u3000", "").encode("utf-16"),
            script.replace("\n", "\r"),
            script.replace("\n", "\r\r\n"),
            script.replace("\n", "\r\n") + "\x1a",
        ],
        start=1,
    ):
        submit(saved)
        assert node.wait(job) == "DONE" and (cluster.work / f"out.{job}").read_text() == "ok\n"
        assert node.field(job, "proj_name") == "site"
    for line in [
        "＃BSUB -n 2",
        "\u3000#BSUB -n 2",
        "#\u3000BSUB -n 2",
        "#BSUB\u3000-n 2",
        "#BSUB -J a\u3000-n 2",
    ]:
        refusal = submit(f"{line}\ntrue\n".encode(), status=255).stderr
        assert "Line 1 of the script" in refusal and "full-width" in refusal
    warning = submit("#BSUB\u3000-n 2\ntrue\n".encode("gbk")).stderr
    assert "Line 1 of the script is not read as options" in warning and "column 6" in warning
    for comment in ["# 用 BSUB -q x 提交", "#注释BSUB -q x", "#BSUB 的-n选项"]:
        for encoding in ["gbk", "utf-8"]:
            assert "is submitted" in submit(f"{comment}\ntrue\n".encode(encoding)).stdout
    assert "is submitted" in submit("#BSUB\xa0-J\xa0a\ntrue\n".encode("utf-16")).stdout


def test_gbk_text_loads_as_it_always_did(read):
    # The second byte of the last character is that of a backslash.
    text = "#include 中文\n" + queue("low", "JOB_STARTER = echo 中文;", "DESCRIPTION = 昞", "PRIORITY = 7")
    status, answer, messages = read("lsb.queues", text.encode("gbk"))
    assert (status, messages) == (0, "") and "priority 7" in answer
    disks = "Begin Disks\nHOSTS DEVICES USE\nall id:数据* exclude\nEnd Disks\n"
    assert read("nodeward.conf", disks.encode("gbk"))[::2] == (0, "")


@pytest.mark.parametrize("line", ["MAINTAINER=bob", "MAINTAIN_DIR /x"])
def test_the_elim_refuses_what_only_looks_like_a_rollouts_key(read, line):
    assert read("nodeward.conf", line)[0] == 2
