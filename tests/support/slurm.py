"""A real Slurm cluster in a sandbox. `with Slurm() as rig: rig.run("srun", "true")`."""

import os
import shutil
import time

from sandbox import Sandbox, Unavailable

HOME = "/run/slurm"
# The scheduler's own delays are turned down as far as they go, and a reboot does nothing.
CONF = f"""ClusterName=rig
SlurmctldHost=host1(127.0.0.1)
SlurmUser=root
StateSaveLocation={HOME}/state
SlurmdSpoolDir={HOME}/spool/%n
SlurmdPidFile={HOME}/%n.pid
SlurmdLogFile={HOME}/%n.log
SlurmctldLogFile={HOME}/slurmctld.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
MailProg=/bin/true
RebootProgram=/bin/true
"""
SWITCHES = ["cu1 Nodes=n[1-2]", "cu2 Nodes=n[3-5]", "cu3 Nodes=n[6-9]", "top Switches=cu[1-3]"]

# With -b, slurmd's first report falls in the very second of its boot, and rounding can then make Slurm take
# the next for another reboot. So, as after a real boot, the controller hears of the node 2 s later.
RESTART_SLURMD = """pid=$(cat /run/slurm/$NODEWARD_HOST.pid); kill $pid
while kill -0 $pid 2>/dev/null; do sleep 0.1; done
head=$(cat /run/slurmctld.pid); kill -STOP $head; slurmd -b -N $NODEWARD_HOST; sleep 2; kill -CONT $head
"""


class Slurm(Sandbox):
    """Nodes n1, n2... of 2 slots each, in partition p. Nine of them sit below the switches cu1 to cu3.

    All share this machine's CPUs and one host name; a job finds its node in SLURMD_NODENAME.
    NODEWARD_SLURM may name the prefix of another release of Slurm.
    """

    def __init__(self, nodes: int = 9, conf: str = "", files: dict[str, str] | None = None) -> None:
        super().__init__()
        self.nodes = [f"n{number}" for number in range(1, nodes + 1)]
        self.conf = conf
        self.files = files or {}
        self.env["SLURM_CONF"] = f"{HOME}/slurm.conf"
        if prefix := os.environ.get("NODEWARD_SLURM"):
            self.env["PATH"] = f"{prefix}/sbin:{prefix}/bin:{self.env['PATH']}"

    def set_up(self) -> None:
        for program in ("munged", "slurmctld", "slurmd", "srun"):
            if not shutil.which(program, path=self.env["PATH"]):
                raise Unavailable(f"{program} is not installed; ./dev test --peers installs it")
        self.run("mkdir", "-p", "/run/munge", f"{HOME}/state", f"{HOME}/spool")
        lines = [CONF, self.conf]
        for port, node in enumerate(self.nodes, 17001):
            lines.append(f"NodeName={node} NodeHostname=host1 NodeAddr=127.0.0.1 Port={port} CPUs=2")
        lines.append("PartitionName=p Nodes=ALL Default=YES")
        if len(self.nodes) == 9:
            lines.append("TopologyPlugin=topology/tree")
            self.path(f"{HOME}/topology.conf").write_text("".join(f"SwitchName={row}\n" for row in SWITCHES))
        self.path(f"{HOME}/slurm.conf").write_text("\n".join(lines) + "\n")

        self.path(f"{HOME}/cgroup.conf").write_text(
            "CgroupPlugin=disabled\n" * ("NODEWARD_SLURM" in os.environ)
        )
        for name, text in self.files.items():
            self.path(f"{HOME}/{name}").write_text(text)

        self.run("mungekey", "-c", "-k", "munge.key", cwd=HOME)
        self.run("munged", *(f"--{kind}-file={HOME}/munge.{kind}" for kind in ("key", "log", "seed")))
        self.run("slurmctld")
        for node in self.nodes:
            self.run("slurmd", "-N", node)
        deadline = time.monotonic() + 90
        while self.run("sinfo", "-h", "-N", "-o", "%T", status=None).stdout != "idle\n" * len(self.nodes):
            assert time.monotonic() < deadline, self.path(f"{HOME}/slurmctld.log").read_text()
            time.sleep(0.1)
