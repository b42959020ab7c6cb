"""A made-up LSF installation on disk, and nodeward installed beside it."""

import os
import re
import shutil
import stat
import struct

from harness import BIN, CHECKOUT, run, write

SHARED = """\
# The site's resources
Begin Cluster
ClusterName
hpc
End Cluster

Begin Resource
RESOURCENAME  TYPE    INTERVAL INCREASING  DESCRIPTION   # keywords
   fs         Boolean ()       ()          (File server)
   lic        Numeric 30       N           (Free licences)
End Resource
"""

CLUSTER = """\
Begin ClusterAdmins
Administrators = root
End ClusterAdmins

Begin Host
HOSTNAME  model  type  server  RESOURCES
node01    !      !     1       (fs)
End Host

Begin ResourceMap
RESOURCENAME  LOCATION
lic           [all]
End ResourceMap
"""

QUEUES = """\
Begin Queue
QUEUE_NAME   = normal
PRIORITY     = 30
End Queue

Begin Queue
QUEUE_NAME   = gpu
JOB_STARTER  = /site/gpu-starter
End Queue
"""


def starter_line(script):
    return f"if test -r {script}; then command . {script}; fi;"


def elim_like(release=None, machine=None):
    """Our ELIM's bytes, as of another release or with another processor's number in the ELF header."""
    image = (BIN / "elim.disk").read_bytes()
    if release:
        image = re.sub(rb"(?<=@\(#\)nodeward )[\d.]+", release.encode(), image)
    return image[:18] + struct.pack("<H", machine) + image[20:] if machine else image


def install(prefix):
    """Our files where a package puts them. Returns the `nodeward` program."""
    for place, sources in {
        "bin": [BIN / "nodeward", BIN / "nodeward-bind"],
        "libexec/nodeward": [
            BIN / "elim.disk",
            BIN / "nodeward-topology",
            CHECKOUT / "packaging/starter.sh",
            CHECKOUT / "packaging/esub.nodeward",
        ],
    }.items():
        (prefix / place).mkdir(parents=True)
        for source in sources:
            shutil.copy(source, prefix / place)
    shutil.copy(CHECKOUT / "packaging/why-hook.sh", prefix / "libexec/nodeward/why-hook")
    starter = prefix / "libexec/nodeward/starter.sh"
    starter.write_text(starter.read_text().replace("/usr/local/", f"{prefix}/"))
    return prefix / "bin/nodeward"


class Site:
    def __init__(self, top, kind, program=BIN / "nodeward"):
        self.top, self.program = top, program
        if kind == "ibm":
            self.conf, self.servers = top / "conf", top / f"10.1/linux3.10-{os.uname().machine}/etc"
            self.queues = self.conf / "lsbatch/hpc/configdir/lsb.queues"
            settings = f"LSF_TOP={top}\nLSF_VERSION=10.1\nLSB_CONFDIR={self.conf}/lsbatch\n"
            write(self.servers / "melim", "", 0o755)
        else:
            self.conf, self.servers = top / "etc", top / "sbin"
            self.queues = self.conf / "lsb.queues"
            settings = f"LSF_SERVERDIR={self.servers}\nLSB_CONFDIR={self.conf}\n"
        write(self.servers / "lim", f"\0{kind}\0", 0o755)
        self.lsf_conf = write(self.conf / "lsf.conf", f"{settings}LSF_CONFDIR={self.conf}\n")
        self.shared = write(self.conf / "lsf.shared", SHARED)
        self.cluster = write(self.conf / "lsf.cluster.hpc", CLUSTER)
        write(self.queues, QUEUES)
        self.env = {"LSF_ENVDIR": self.conf}

    def run(self, *arguments, env=(), **options):
        return run(self.program, *arguments, env=self.env | dict(env), **options)

    def setup(self, *arguments, **options):
        return self.run("setup", "lsf", *arguments, **options)

    def apply(self, *arguments, **options):
        return self.setup("--apply", *arguments, **options)

    def files(self):
        """All that LSF can see of each file, the backups aside."""

        def facts(path):
            status = path.lstat()
            content = path.readlink() if stat.S_ISLNK(status.st_mode) else path.read_bytes()
            return content, status.st_mode, status.st_uid, status.st_gid

        return {
            str(path.relative_to(self.top)): facts(path)
            for path in self.top.rglob("*")
            if "nodeward-backup" not in path.parts and (path.is_symlink() or path.is_file())
        }
