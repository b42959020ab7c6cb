"""With a real NFS server in the guest: the indices beside nfsiostat, a cut link, and each job's share."""

import json
import re
import shutil
from pathlib import Path

import pytest
from guest import boot, is_old_kernel, kernel, steps_of
from harness import ELIM, NODEWARD, write
from nfs import nfsiostat, tool

pytestmark = pytest.mark.vm


def peers_figures(work, before, after, capsys):
    """What nfsiostat prints for the two files: ms an operation, operations a second and MB a second."""
    peer, devices = nfsiostat(), []
    for lines in (before, after):
        devices.append(peer.DeviceData())
        devices[-1].parse_stats(peer.parse_stats_file(write(work / "stats", "\n".join(lines[1:])))["/mnt"])
    capsys.readouterr()
    devices[1].compare_iostats(devices[0]).display_iostats(float(after[0]) - float(before[0]), 0)
    reads = re.search(r"read:.*\n(.*)", capsys.readouterr().out)[1].split()
    # Its kB include the headers, which are 3% of such small reads.
    return float(reads[6]), float(reads[0]), float(reads[1]) / 1024


@pytest.mark.parametrize("version", ["3", "4.2"])
def test_a_slow_server_and_then_a_hung_one(tmp_path, version, capsys):
    script = write(
        tmp_path / "job", Path(__file__).with_name("nfs.sh").read_text().replace("VERSION", version)
    )
    programs = [NODEWARD, ELIM, shutil.which("tc", path="/usr/sbin:/sbin")]
    programs += map(tool, ["rpcbind", "exportfs", "rpc.mountd", "rpc.nfsd"])
    output = boot(
        tmp_path,
        script,
        programs,
        linux=kernel(flavour="amd64"),
        modules=["nfsd", "nfsv3", "nfsv4", "sch_netem"],
    )
    steps = steps_of(output)
    peer = peers_figures(tmp_path, steps["before"], steps["after"], capsys)
    print(re.sub(r"(?m)^\s.*\n", "", output), "nfsiostat:", peer)
    words = steps["elim"][0].split()[1:]
    ours = dict(zip(words[::2], map(float, words[1::2])))
    assert [ours["nfsawait"], ours["nfsops"]] == pytest.approx(peer[:2], rel=0.1)
    assert ours["nfsmbps"] == pytest.approx(peer[2], rel=0.1, abs=0.06)

    (traced,) = json.loads(steps["top"][0])["nfs"]
    assert traced["method"] == "trace"
    assert {job["job"]: job["share"] for job in traced["jobs"]} == pytest.approx({"11": 75, "12": 25}, abs=10)
    (untraced,) = json.loads(steps["blocked"][0])["nfs"]
    assert untraced["notes"] and untraced["jobs"][0]["job"] == "11" and untraced["jobs"][0]["blocked"] > 0

    why = json.loads(steps["why"][0])
    assert why["shares"]["nfs"] >= 100 - why["shares"]["running"] - why["shares"]["cpu"] - 10
    assert why["findings"][0]["kind"] == "nfs" and why["findings"][0]["subject"].startswith("127.0.0.1:/")

    times, waits = zip(
        *((float(line.split()[0]), float(line.split("nfsawait")[1].split()[0])) for line in steps["cut"])
    )
    assert len(waits) >= 5 and min(waits) > 500
    assert max(after - before for before, after in zip(times, times[1:])) < 2.5
    assert steps["health"][-1] == "status 0"
    if is_old_kernel():
        assert all("nfsawait 0.00" in line for line in steps["idle"]) and steps["idle"]
    else:  # one look needs the queues, which Linux shows since 5.14
        assert re.match(r"warning +nfs 127.0.0.1: .*stalled", steps["health"][0])
