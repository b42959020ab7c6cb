"""A QEMU guest with no disk image or network: two sockets, each a NUMA node of two cores with two threads."""

import lzma
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from downloads import unpacked
from harness import run, write

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev; mount -t proc proc /proc; mount -t sysfs sys /sys
for module in /modules/*; do insmod "$module"; done 2>/dev/null
stty -F /dev/ttyS1 -opost
PATH=/bin sh /job.sh >/dev/ttyS1 2>&1
poweroff -f
"""


# Debian 11 has the old kernel.
FETCH_KERNEL = """if [ "$series" = 5.10 ]; then
  mkdir lists
  echo "deb $(apt-get indextargets --format '$(REPO_URI)' | grep -m1 '/debian/$') bullseye main" >old.list
  echo "Dir::Etc::SourceList \\"$work/old.list\\"; Dir::Etc::SourceParts \\"-\\";" >apt.conf
  echo "Dir::State::Lists \\"$work/lists\\"; Dir::Cache \\"$work\\";" >>apt.conf
  export APT_CONFIG=$work/apt.conf; apt-get update -qq
fi
names=$(apt-cache search --names-only "^linux-image-${series}[.][0-9][-+.0-9]*(deb[0-9]+)?-$flavour$")
apt-get download "$(echo "$names" | cut -d' ' -f1 | sort -V | tail -1)"
"""
INDEX_MODULES = '[ -d new/lib ] || ln -s usr/lib new/lib; depmod -b new "$(ls new/lib/modules)"'


def kernel(series="6.1", flavour="cloud-amd64"):
    """A directory with one of Debian's kernels: fetched once and unpacked, never installed."""
    series = os.environ.get("NODEWARD_LINUX", series) if series == "6.1" else series
    try:
        download = f"series={series} flavour={flavour}; {FETCH_KERNEL}"
        return unpacked(f"linux-{series}-{flavour}", download, INDEX_MODULES)
    except subprocess.CalledProcessError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"no kernel for the guest; run apt-get update: {error.stderr}"
        )


def is_old_kernel():
    return os.environ.get("NODEWARD_LINUX") == "5.10"


def copy_modules(home, names, tree):
    """Numbered in the order in which they must be loaded."""
    version = next((home / "lib/modules").iterdir()).name
    shown = run("modprobe", "-d", home, "-S", version, "--show-depends", "-a", *names).stdout
    for number, path in enumerate(dict.fromkeys(re.findall(r"insmod (\S+)", shown))):
        opener = lzma.open if path.endswith(".xz") else open
        with opener(path, "rb") as module:
            write(tree / f"modules/{number:03}.ko", module.read())


def pack(tree, init):
    """Makes `initrd` beside the tree."""
    write(tree / "bin/busybox", Path(shutil.which("busybox")).read_bytes(), 0o755)
    write(tree / "init", init, 0o755)
    run("sh", "-c", "find . | bin/busybox cpio -o -H newc >../initrd", cwd=tree)


def boot(work, script, programs, more_hardware="", linux=None, modules=()):
    """Runs the shell script in the guest, with `programs` on its PATH, and returns what it printed.

    `more_hardware` is options for QEMU.
    """
    if os.uname().machine != "x86_64":
        pytest.skip("the guest runs this machine's programs, and it is an x86-64")
    tree, linux = work / "tree", linux or kernel()
    for name in "bin dev proc sys run tmp".split():
        (tree / name).mkdir(parents=True)
    for program in programs:
        shutil.copy(program, tree / "bin")
    for library in set(re.findall(r"(/\S+) \(0x", run("ldd", *programs, status=None).stdout)):
        write(tree / library[1:], Path(library).read_bytes(), 0o755)
    if modules:
        copy_modules(linux, modules, tree)
    shutil.copy(script, tree / "job.sh")
    pack(tree, INIT)

    # Only a named Intel CPU keeps the threads. The NVMe subsystem makes Linux use a hidden multipath device.
    machine = """-M q35 -accel tcg,thread=multi -cpu Nehalem -nodefaults -display none -nic none -no-reboot
        -smp 8,sockets=2,cores=2,threads=2 -m 1G -initrd initrd -serial file:console -serial file:out
        -object memory-backend-ram,id=m0,size=512M -numa node,nodeid=0,cpus=0-3,memdev=m0
        -object memory-backend-ram,id=m1,size=512M -numa node,nodeid=1,cpus=4-7,memdev=m1
        -blockdev null-co,node-name=ssd,size=268435456,latency-ns=10000000,read-zeroes=on
        -device nvme-subsys,id=subsystem -device nvme,serial=ssd,subsys=subsystem -device nvme-ns,drive=ssd"""
    options = "console=ttyS0 quiet panic=-1 mitigations=off numa_balancing=disable cryptomgr.notests"
    # The time limit holds even if pytest itself is killed, and the guest's eight threads yield to the host.
    argv = [
        *"timeout --signal=KILL 300 nice".split(),
        "qemu-system-x86_64",
        *machine.split(),
        *more_hardware.split(),
        "-kernel",
        next(linux.glob("boot/vmlinuz*")),
        "-append",
        options,
    ]
    subprocess.run(argv, cwd=work, stdin=subprocess.DEVNULL, check=True)
    return (work / "out").read_text()


def steps_of(output):
    """The lines that a script has printed after each "@NAME"."""
    assert "@end" in output, output
    return {name: lines for name, *lines in map(str.splitlines, output.split("@")[1:])}


def assert_lines(lines, patterns):
    assert len(lines) == len(patterns), lines
    for line, pattern in zip(lines, patterns):
        assert re.fullmatch(pattern, line), line
