"""A nodeward cluster in a sandbox, whose hosts can be rebooted: each is a PID namespace with a boot id."""

from cluster import LSF_BIN, NODEWARDD, queue, section, slots
from harness import NODEWARD, wait_until, write
from sandbox import Sandbox

# The host's process 1. When it exits, the kernel ends its agent and its jobs, as a power cut would.
INIT = """host=$1; shift
exec 3<>orders.$host
while :; do
  "$@" >>log.$host 2>&1 3<&- &
  read -r order <&3
  [ "$order" = restart ] || exit 0
  kill -9 $!; wait
done
"""
POWER = """mkfifo orders.$1
while :; do
  while [ -e off.$1 ]; do sleep 0.05; done
  cat /proc/sys/kernel/random/uuid >boot.$1
  unshare --pid --fork --mount-proc sh init "$@"
done
"""
QUEUES = queue("normal", PRIORITY=30, PREEMPTION="PREEMPTIVE") + queue("e52680v3ib", PRIORITY=10)


class Machines(Sandbox):
    """Hosts h1, h2... of which the first holds the dispatcher. `reboot` on PATH is a stand-in."""

    def __init__(self, work, count, slots_each=2):
        super().__init__()
        self.work, self.slots = work, slots_each
        self.hosts = [f"h{number}" for number in range(1, count + 1)]
        self.env["NODEWARD_DIR"] = str(work / "h1")
        self.env["PATH"] = f"{work}/bin:{LSF_BIN}:{self.env['PATH']}"

    def set_up(self):
        work = self.work
        write(work / "init", INIT)
        write(work / "power", POWER)
        self.reboot_command = write(
            work / "bin/reboot",
            f"#!/bin/sh\ncd {work}; host=${{NODEWARD_HOST:-${{LSB_HOSTS%% *}}}}\n"
            'echo "reboot $host" >>events; echo reboot >orders.$host; sleep 600\n',
            0o755,
        )
        self.run(NODEWARD, "keygen", work / "key")
        for host in self.hosts:
            conf = work / f"conf.{host}"
            write(conf / "nodeward.conf", f"BOOT_ID_FILE={work}/boot.{host}\n")
            write(conf / "lsb.hosts", slots(default=self.slots))
            write(conf / "lsb.params", section("Parameters", "DEFAULT_QUEUE = normal"))
            write(conf / "lsb.queues", QUEUES)
            agent = [NODEWARDD, "--dir", work / host, "--conf", conf, "--name", host, "--key", "key"]
            agent += ["--listen" if host == "h1" else "--join", "127.0.0.1:7000"]
            self.run("sh", "-c", 'sh power "$@" </dev/null >/dev/null 2>&1 &', "sh", host, *agent, cwd=work)
            wait_until(lambda: self.states().get(host) == ("ok" if self.slots else "closed_Full"))

    def states(self):
        return dict(
            line.split()[:2] for line in self.run("bhosts", "-w", status=None).stdout.splitlines()[1:]
        )

    def order(self, host, order):
        """`restart` kills the agent alone and starts it again; `reboot` does so for the whole host."""
        (self.work / f"orders.{host}").write_text(f"{order}\n")

    def bsub(self, *arguments):
        return (
            self.run("bsub", "-o", "/dev/null", *arguments, cwd=self.work).stdout.split("<")[1].split(">")[0]
        )

    def jobs(self):
        """Each job's state, by its id."""
        rows = [line.split() for line in self.run("bjobs", "-a", "-w", status=None).stdout.splitlines()[1:]]
        return {row[0]: row[2] for row in rows}
