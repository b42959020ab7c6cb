nodeward.conf(5) "nodeward" "nodeward"

# NAME

nodeward.conf - optional settings for nodeward's programs

# DESCRIPTION

One file can serve a whole cluster. *elim.disk* and *nodewardd* take up a change within 15 seconds, and keep the last
good settings while the file is unreadable or half written. *nodeward maintain* reads it when a rollout starts.

The syntax is LSF's: _KEY_=_value_, # comments, a backslash to continue a line, #INCLUDE "_file_", and tables
between Begin and End. Keys ignore letter case. An unknown key is a mistake.

# KEYS

*CONF_VERSION*
	The file's format: 1. Later releases will read it.

*INTERVAL*
	A fixed time between samples, up to 86400 seconds. With it, a sharp rise in load is not reported early.

*INDICES*
	Indices to report beyond those that the LIM asks for, such as "diskq ssdq".

*SCRATCH_DIR*
	Where scratchfree is measured; of several, the first that exists. The default is /scratch.

*NICS*
	Patterns for the names or PCI addresses of the network cards that *nodeward-bind --near nic* may choose.

*SILENCE_LIMIT*
	Seconds without a line after which another ELIM's values are withdrawn, or *never*. By default it is
	three times that ELIM's longest pause, and one that has reported only once keeps its values.

*HEALTH_CLEAR_TIME*
	Seconds for which a fault must stay away before it clears (60).

## For nodewardd

A change to any of these but METRICS_FILE needs a restart of the daemon.

*DISPATCHER*
	Y: this node holds the dispatcher. A host's name: that one does, and the others join it. The default is N.

*LISTEN*, *JOIN*
	The _ADDRESS_:_PORT_ at which the dispatcher takes other nodes, and at which they find it.

*KEY_FILE*
	The cluster's key. The default is /etc/nodeward/key, or key in a private instance's directory.

*HOST_TIMEOUT*
	Seconds of silence after which a link is given up (20). Of a link's two ends, the shorter time holds.

*METRICS_FILE*
	A text file to keep for Prometheus.

*BOOT_ID_FILE*
	Where the boot id is read; for tests, and containers that restart.

## For nodeward maintain

*MAINTAIN_DIR*
	The rollout's record and logs. Root's default is /var/lib/nodeward/maintenance. Otherwise it is maintenance, in
	NODEWARD_DIR or in ~/.local/state/nodeward.

*MAINTAIN_HOST_DIR*
	On each host: its marks, staged files and log. It must outlast a reboot. The default is hosts, in
	MAINTAIN_DIR.

*MAINTAIN_REBOOT_COMMAND*
	A shell command, run on the host (reboot).

*MAINTAIN_BOOT_ID_FILE*
	Where a host's boot id is read; %h is its name. The default is /proc/sys/kernel/random/boot_id.

*MAINTAIN_REMOTE_COMMAND*
	How a host is reached under Slurm (ssh in batch mode). The host's name replaces %h, or else goes last. Then
	/bin/sh is added.

*MAINTAIN_POLL*
	The most seconds between two looks at the scheduler (5), up to 20.

# DISKS

A *Disks* table corrects what the kernel says. The last row that matches a device wins. Several values in a column
go in parentheses.

*HOSTS*
	all, names, wildcards, ranges such as node[01-16], groups of lsb.hosts, and ~_name_ to leave one out. Without the column, all.

*DEVICES*
	One of these:

	- A pattern of whole devices' kernel names, such as sd[a-c]. md0 is the array, and not its members.
	- id:_PATTERN_: a name in /dev/disk/by-id; else the WWID, serial number or dm UUID in /sys.
	- A path in /dev, whose last part may be a pattern. A partition stands for its disk.
	- Any other path, for the disks below its file system.

*USE*
	include or exclude; hdd or ssd; or one of each.

# HEALTH

A *Health* table says what a node should have. Its columns are *HOSTS*, *CHECK*, *ITEM* and *EXPECT*. Write - for an
empty ITEM. *nodeward health --suggest* prints such a table. With the EXPECT *ignore*, ITEM is a pattern of what is
not to be checked.

With the word *warn* in EXPECT, what the row finds closes nothing. *warn* alone does that for all the items that match
ITEM. The row *all all - warn* does it for every check.

*disk*, *cpus*, *gpus*
	EXPECT is the least count. For *disk*, ITEM may be a pattern of names. For *gpus*, EXPECT may have a PCIe
	width such as x16.

*memory*
	EXPECT is the least size, such as 250GB.

*nfs*
	ITEM is - or a pattern of server names, and EXPECT is up. Without such a row, a stalled server is only a warning.

*ecc*
	EXPECT is how many uncorrected errors to tolerate.

*array*
	Takes only *ignore*.

*mount*
	ITEM is a mount point. EXPECT may have rw or ro, free space such as 10GB or 5%, and free inodes such as
	inodes=1000 or inodes=5%.

*infiniband*
	ITEM is a pattern such as mlx5_0/1. EXPECT may have a count of active ports, a rate such as 100Gbps, a PCIe
	width such as x16, and *ethernet* for RoCE ports.

*interface*
	ITEM is a network interface, or a pattern. EXPECT may have *up*, a count, and a rate such as 25Gbps.

*process*
	ITEM is a name, as *ps -e* shows it. EXPECT may have user=_NAME_ and a count.

*file*
	ITEM is a path. EXPECT may have a kind (file, dir, link, socket, fifo, char or block), permissions such as
	1777, and user=_NAME_.

*program*
	ITEM is an absolute path and its arguments. EXPECT may have every=_SECONDS_ (60) and limit=_SECONDS_ (30).

# ENVIRONMENT

*LSF_ENVDIR*
	The directory of the second file. If it is not set, /etc/default/nodeward may set it.

A variable named like one of the *MAINTAIN* keys overrides it.

# FILES

/etc/nodeward/nodeward.conf and $LSF_ENVDIR/nodeward.conf. Both are read, and the second wins a clash. A
mistake costs only its own line.

# EXAMPLES

```
INDICES="diskq scratchfree"

Begin Disks
HOSTS   DEVICES   USE
all     /         exclude   # the system disk
vm*     vd*       ssd       # virtio calls every disk rotational
End Disks
```

Check it with *elim.disk --config* _FILE_ *--explain*, which exits with 2 if there is a mistake.

# SEE ALSO

*elim.disk*(8), *nodewardd*(8), *nodeward*(1), *nodeward*(7)
