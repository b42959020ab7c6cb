"""On real kernels: file systems and arrays that die, a mount that hangs, and sound disks under heavy load."""

import shutil
from pathlib import Path

import pytest
from guest import assert_lines, boot, kernel, steps_of
from harness import BIN, ELIM, NODEWARD, run

pytestmark = pytest.mark.vm

DISKS = "xfs-fails xfs-shut xfs-removed xfs-busy "
DISKS += "ext4-corrupt ext4-fails ext4-goes-on ext4-removed ext4-busy volume"
MEMBERS = "stripe0 stripe1 mirror0 mirror1"
MODULES = "crc32c_generic xfs fuse dm-flakey dm-raid raid0 raid1"
GONE = "expected it to work, found its device .* gone"


def make_disks(work):
    """Returns QEMU's options."""
    for name in f"{DISKS} {MEMBERS}".split():
        run("truncate", "-s", "300M" if "xfs" in name else "128M", work / name)
        if "xfs" in name:
            run("mkfs.xfs", "-q", work / name)
        elif name in DISKS:
            run("mke2fs", "-qt", "ext4", *(["-O", "^has_journal"] if "goes-on" in name else []), work / name)
        throttle = ",throttling.iops-total=40,throttling.bps-total=4000000" if "busy" in name else ""
        yield f"-drive file={name},format=raw,if=none,id={name},cache=unsafe{throttle}"
        yield f"-device nvme,drive={name},serial={name},max_ioqpairs=1"


@pytest.mark.parametrize("series", ["6.1", "6.12"])
def test_dying_disks(tmp_path, series):
    programs = [NODEWARD, ELIM, BIN / "hung_fuse", shutil.which("dmsetup", path="/usr/sbin:/sbin")]
    script, hardware = Path(__file__).with_name("dying_disks.sh"), " ".join(make_disks(tmp_path))
    output = boot(tmp_path, script, programs, hardware, kernel(series), MODULES.split())
    print(output)
    steps = steps_of(output)
    assert_lines(steps["heavy-load"], [".* is sound, .*"])
    assert_lines(
        steps["dead"],
        [
            "fault  array md0: expected all its members, found it broken",
            "fault  array mirror: expected all its members, found it degraded, with 1 missing",
            "fault  mount /ext4-corrupt: expected it writable, found it read-only",
            "fault  mount /ext4-fails: expected it writable, found it read-only",
            "fault  mount /ext4-goes-on: .* found (its device .* failing|it read-only)",
            f"fault  mount /ext4-removed: {GONE}",
            f"fault  mount /volume: {GONE}",
            "fault  mount /xfs-fails: expected it to work, found its device .* failing",
            f"fault  mount /xfs-removed: {GONE}",
            "fault  mount /xfs-shut: expected it to work, found Input/output error",
            "faults 10",
        ],
    )
    hung = [
        f"fault  mount {path}: expected an answer, found it hung"
        for path in ("/ext4-busy", "/scratch/1", "/scratch/2")
    ]
    assert steps["hung"] == [*hung, "3", "no more are stuck", "0"]
    assert_lines(steps["released"], [".* cleared: mount /ext4-busy: .*"])
