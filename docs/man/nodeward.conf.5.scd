nodeward.conf(5) "nodeward" "nodeward"

# NAME

nodeward.conf - optional settings for nodeward's programs

# DESCRIPTION

One file can serve a whole cluster. *elim.disk* and *nodewardd* read it when they start, and *nodeward maintain*
when a rollout does.

The syntax is LSF's: _KEY_=_value_, # comments, a backslash to continue a line, #INCLUDE "_file_", and tables
between Begin and End. Keys ignore letter case. An unknown key is a fault.

# KEYS

*CONF_VERSION*
	The file's format: 1.

*INTERVAL*
	Seconds between samples.

*INDICES*
	Indices to report beyond those that the LIM asks for, such as "diskq ssdq".

*SCRATCH_DIR*
	Where scratchfree is measured; of several, the first that exists. The default is /scratch.

*SILENCE_LIMIT*
	Seconds without a line after which another ELIM's values are withdrawn. By default they stay.

## For nodewardd

*DISPATCHER*
	Y: this node holds the dispatcher. A host's name: that one does, and the others join it. The default is N.

*LISTEN*, *JOIN*
	The _ADDRESS_:_PORT_ at which the dispatcher takes other nodes, and at which they find it.

*KEY_FILE*
	The cluster's key. The default is /etc/nodeward/key.

*HOST_TIMEOUT*
	Seconds of silence after which a link is given up (20).

*METRICS_FILE*
	A text file to keep for Prometheus.

*BOOT_ID_FILE*
	Where the boot id is read; for tests, and containers that restart.

## For nodeward maintain

*MAINTAIN_DIR*
	The rollout's record and logs. Root's default is /var/lib/nodeward/maintenance.

*MAINTAIN_HOST_DIR*
	On each host: its marks, staged files and log. It must outlast a reboot. The default is hosts, in
	MAINTAIN_DIR.

*MAINTAIN_REBOOT_COMMAND*
	A shell command, run on the host (reboot).

*MAINTAIN_BOOT_ID_FILE*
	Where a host's boot id is read; %h is its name.

*MAINTAIN_REMOTE_COMMAND*
	How a host is reached under Slurm (ssh in batch mode).

*MAINTAIN_POLL*
	The most seconds between two looks at the scheduler (5).

# DISKS

A *Disks* table corrects what the kernel says. The last row that matches a device wins. Several values in a column
go in parentheses.

*HOSTS*
	all, names, wildcards, ranges such as node[01-16], and ~_name_ to leave one out. Without the column, all.

*DEVICES*
	A pattern of kernel names; id:_PATTERN_, as in /dev/disk/by-id; a path in /dev; or any other path, for the
	disks below its file system.

*USE*
	include or exclude; hdd or ssd; or one of each.

# ENVIRONMENT

*LSF_ENVDIR*
	The first place to look for the file.

A variable named like one of the *MAINTAIN* keys overrides it.

# FILES

$LSF_ENVDIR/nodeward.conf, else /etc/nodeward/nodeward.conf. Only one is read.

# EXAMPLES

```
INDICES="diskq scratchfree"

Begin Disks
HOSTS   DEVICES   USE
all     /         exclude   # the system disk
vm*     vd*       ssd       # virtio calls every disk rotational
End Disks
```

Check it with *elim.disk --config* _FILE_ *--explain*, which exits with 2 if there is a fault.

# SEE ALSO

*elim.disk*(8), *nodewardd*(8), *nodeward*(1), *nodeward*(7)
