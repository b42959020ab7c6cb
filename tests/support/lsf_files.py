"""LSF's configuration files: their sections, and a site that uses most of what is read."""


def section(name, *lines):
    return "\n".join([f"Begin {name}", *lines, f"End {name}\n"])


def queue(name, *lines):
    return section("Queue", f"QUEUE_NAME = {name}", *lines)


def resources(*rows):
    return section("Resource", "RESOURCENAME TYPE INTERVAL INCREASING DESCRIPTION", *rows)


def locations(*rows):
    return section("ResourceMap", "RESOURCENAME LOCATION", *rows)


def groups(*rows):
    return section("HostGroup", "GROUP_NAME GROUP_MEMBER", *rows)


def units(*rows):
    return section("ComputeUnit", "NAME MEMBER TYPE", *rows)


SITE = {
    "lsf.conf": "LSF_UNIT_FOR_LIMITS=GB\nLSF_ROOT_USER=N\nLSF_CONFDIR=/nonexistent\nLSB_SHORT_HOSTLIST=1\n",
    "lsf.shared": section("Cluster", "ClusterName", "other", "lab")
    + section("HostModel", "MODELNAME CPUFACTOR", "E5 12.5")
    + resources(
        "diskut Numeric 60 Y (HDD busy %)",
        "lic Numeric () N (Licences)",
        "rack Numeric () N (Rack)",
        "os String () () (System)",
        "ib Boolean () () (InfiniBand)",
    ),
    "lsf.cluster.lab": section("ClusterAdmins", "Administrators = ann bob")
    + section(
        "Host",
        "HOSTNAME model type server RESOURCES",
        "login ! ! 0 ()",
        "n[01-06] E5 X86 1 (ib rack=7)",
        "arm1 ! ARM 1 (os=rocky9)",
        "spare ! ! 1 ()",
    )
    + locations("diskut [default]", "lic (5@[n01 n02] 2@[others])", "ib [spare]"),
    "lsb.params": section(
        "Parameters", "DEFAULT_QUEUE = gone low", "CLEAN_PERIOD = 60", "COMPUTE_UNIT_TYPES = encl rack!"
    ),
    "lsb.hosts": section(
        "Host",
        "HOST_NAME MXJ mem ut diskut DISPATCH_WINDOW AFFINITY",
        'n01 2 2GB 0.8/ 50 (20:00-8:30) (CPU_LIST="1,3,5-7")',
        "n0[1-2] 3 - - - () (N)",
        "E5 24 100 80% () () ()",
        "X86 1 () () () () ()",
        "ARM () () () () () (Y)",
        "default ! () () () () (Y)",
    )
    + groups("front (n[01-03])", "back (n* ~front)")
    + units("e1 (front) encl", "e2 (back) encl", "r1 (e1 e2) rack"),
    "lsb.queues": queue(
        "low", "PRIORITY = 10", "PREEMPTION = PREEMPTABLE[mid]", "r1m = 0.5", "RERUNNABLE = yes"
    )
    + queue("mid", "PRIORITY = 20", "HOSTS = front+1 others", "RES_REQ = os==rocky9 rusage[lic=1]")
    + queue("top", "PRIORITY = 30", "PREEMPTION = PREEMPTIVE", "EXCLUSIVE = CU[encl]", "JOB_STARTER = nice"),
}
