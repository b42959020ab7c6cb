"""Made-up NFS mounts, as /proc shows them, and Debian's NFS tools, which are unpacked but never installed."""

import types
from pathlib import Path

from downloads import unpacked

UNUSED = "".join(f"\t{'OP' + chr(65 + n % 26) * (1 + n // 26):>12}: 0 0 0 0 0 0 0 0 0\n" for n in range(64))


def mount(
    source: str = "fs1:/proj",
    point: str = "/proj",
    age: int = 500,
    ops: int = 0,
    ms: int = 0,
    mb: int = 0,
    waiting: int = 0,
    device: int = 50,
    more: str = "",
    version: str = "4.2",
    connects: int = 2,
    lost: int = 0,
) -> tuple[str, str]:
    """Its part of mountstats, and its line of mountinfo. `waiting` requests have had no answer.

    `lost` ones had none long ago, and nobody waits for them.
    """
    address = f"10.0.0.{source.split(':')[0][2:]}"
    sends = ops + waiting + lost
    stats = f"""device {source} mounted on {point} with fstype nfs4 statvers=1.1
\topts:\trw,vers={version},hard,proto=tcp
\tage:\t{age}
{more}\tevents:\t{"0 " * 27}
\tbytes:\t7 7 0 0 {mb * 2**19} {mb * 2**19} 0 0
\tRPC iostats version: 1.1  p/v: 100003/4 (nfs)
\txprt:\ttcp 700 0 {connects} 0 0 {sends} {ops} 0 {sends * (1 + lost)} 0 2 0 0
\tper-op statistics
\t        READ: {ops} {ops} 0 9 9 0 {ms} {ms} 0
\t       WRITE: 0 0 0 0 0 0 0 0 0
\t      COMMIT: 0 0 0 0 0 0 0 0 0
{UNUSED}
"""
    return stats, f"{device} 1 0:{device} / {point} rw - nfs4 {source} rw,vers={version},addr={address}\n"


def files_of(*mounts: tuple[str, str]) -> dict[str, str]:
    return {
        "proc/self/mountstats": "device /dev/sda mounted on / with fstype ext4\n"
        + "".join(each[0] for each in mounts),
        "proc/self/mountinfo": "1 0 8:0 / / rw - ext4 /dev/sda rw\n" + "".join(each[1] for each in mounts),
    }


def tool(name: str) -> Path:
    """Installed, the packages would start a server on this machine."""
    home = unpacked("nfs-tools", "apt-get download nfs-kernel-server nfs-common rpcbind")
    return next(home.glob(f"**/sbin/{name}"))


def nfsiostat() -> types.ModuleType:
    """As a module, because the program reads only this machine's own file."""
    module = types.ModuleType("nfsiostat")
    exec(tool("nfsiostat").read_text().partition("\nprog = ")[0], module.__dict__)
    return module
