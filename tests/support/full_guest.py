"""A QEMU guest with systemd and cgroup v2, and no network.

nodeward's .debs are in /job/packages, and again with a higher version in /job/newer. None is installed.

It is called `node`, and has the users alice and bob. Each of its two NUMA nodes has half of the CPUs.
/dev/disk/by-id/*_hdd is a hard disk that takes 10 ms a request and stores nothing; *_ssd is an SSD.
/dev/vdc has an empty ext4, and is not mounted.
"""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from downloads import CACHE
from guest import copy_modules, kernel, pack
from harness import CHECKOUT, run, write

RECIPE = Path(__file__).with_suffix(".sh")
MOST_BOOTS = 4
MODULES = "virtio_pci virtio_blk virtio_console virtio_scsi sd_mod dm-mod loop".split()
INIT = """#!/bin/busybox sh
busybox mkdir -p /dev /new; busybox mount -t devtmpfs dev /dev
for module in /modules/*; do busybox insmod "$module"; done
busybox mount -t ext4 /dev/vda /new; busybox mount -t ext4 -o ro /dev/vdb /new/job
exec busybox switch_root /new /sbin/init
"""


def image():
    """The directory with the guest's root disk, built once for each version of the recipe."""
    home = CACHE / f"guest-{hashlib.sha256(RECIPE.read_bytes()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "guest.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if home.exists():
            return home
        if os.geteuid() != 0 or "bookworm" not in Path("/etc/os-release").read_text():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                "building the guest needs root on Debian 12"
            )
        work = Path(tempfile.mkdtemp(dir=CACHE))
        work.chmod(0o755)
        built = subprocess.run([RECIPE], cwd=work, capture_output=True, text=True)
        if built.returncode != 0:
            subprocess.run(["rm", "-rf", "--one-file-system", work])
            pytest.fail(f"cannot build the guest: {built.stderr}")
        return work.rename(home)


def machine(cpus):
    half = cpus // 2
    return f"""-M q35 -accel tcg,thread=multi -cpu Nehalem -nodefaults -display none -nic none -no-reboot
        -kernel {next(kernel().glob("boot/vmlinuz*"))} -initrd initrd -serial file:console -m 1G
        -smp {cpus},sockets=2,cores={half},threads=1
        -object memory-backend-ram,id=m0,size=512M -numa node,nodeid=0,cpus=0-{half - 1},memdev=m0
        -object memory-backend-ram,id=m1,size=512M -numa node,nodeid=1,cpus={half}-{cpus - 1},memdev=m1
        -drive file=root.img,format=raw,if=none,id=root,cache=unsafe -device virtio-blk-pci,drive=root
        -drive file=job.img,format=raw,if=none,id=job,readonly=on -device virtio-blk-pci,drive=job
        -drive file=scratch.img,format=raw,if=none,id=scratch,cache=unsafe
        -device virtio-blk-pci,drive=scratch
        -device virtio-scsi-pci
        -blockdev null-co,node-name=hdd,size=268435456,latency-ns=10000000,read-zeroes=on
        -device scsi-hd,drive=hdd,rotation_rate=7200,serial=hdd
        -blockdev null-co,node-name=ssd,size=268435456,read-zeroes=on
        -device scsi-hd,drive=ssd,rotation_rate=1,serial=ssd
        -device virtio-serial-pci
        -chardev file,id=out,path=out,append=on -device virtserialport,chardev=out,name=out
        -chardev file,id=status,path=status -device virtserialport,chardev=status,name=status""".split()


def packages(pattern):
    found = sorted((CHECKOUT / "build").glob(f"nodeward{pattern}"))
    assert found, f"there is no build/nodeward{pattern}; ./dev package makes it"
    return found


def raise_version(deb, unpacked, destination):
    run("dpkg-deb", "--raw-extract", deb, unpacked, umask=0o022)
    control = unpacked / "DEBIAN/control"
    ours = r"^Version: \S+|nodeward\S* \(= [^)]+"
    control.write_text(re.sub(ours, r"\g<0>+newer", control.read_text(), flags=re.MULTILINE))
    run("dpkg-deb", "--root-owner-group", "-Znone", "--build", unpacked, destination)


def boot(work, script, files=(), cpus=2, seconds=600):
    """Runs the bash script (a Path, or its text) as root, and returns its exit status and all it printed.

    `files` are copied to /job. If the guest reboots, the script is run again, with the root disk as it was
    left. A script that has arranged for a reboot either waits for it or exits with 194.
    """
    if os.uname().machine != "x86_64":
        pytest.skip("the guest runs this machine's programs, and it is an x86-64")
    home, tree = image(), work / "job"
    write(tree / "job.sh", script.read_bytes() if isinstance(script, Path) else script)
    for file in files:
        shutil.copy(file, tree)
    for directory in ("packages", "newer"):
        (tree / directory).mkdir()
    for deb in packages("*.deb"):
        shutil.copy(deb, tree / "packages")
        raise_version(deb, work / deb.stem, tree / "newer")
    run("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", tree, work / "job.img", "128M")
    run("mke2fs", "-q", "-t", "ext4", "-E", "lazy_itable_init=0", work / "scratch.img", "32M")

    options = "console=ttyS0 quiet panic=-1 mitigations=off numa_balancing=disable cryptomgr.notests"
    argv = ["qemu-system-x86_64", *machine(cpus), "-append", options]
    copy_modules(kernel(), MODULES, work / "early")
    pack(work / "early", INIT)
    run("cp", "--sparse=always", home / "root.img", work)
    deadline = time.monotonic() + seconds
    try:
        # QEMU ends at a reboot and is started again, as boots after its warm reset were much slower.
        for _ in range(MOST_BOOTS):
            left = deadline - time.monotonic()
            subprocess.run(argv, cwd=work, stdin=subprocess.DEVNULL, check=True, timeout=left)
            if (work / "status").read_text():
                break
    except subprocess.TimeoutExpired:
        pass  # the missing status reports it, with what the guest had printed
    (work / "root.img").unlink()
    status, output, console = (
        (work / name).read_text(errors="replace") for name in ("status", "out", "console")
    )
    assert status, f"the guest hung or crashed:\n{output}\n{console}"
    return int(status), output
