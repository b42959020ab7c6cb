elim.disk(8) "nodeward" "nodeward"

# NAME

elim.disk - report disk load to LSF

# SYNOPSIS

*elim.disk* [_OPTION_]...

*elim.disk* [_OPTION_]... *--replay* _DIR1_ _DIR2_...

# DESCRIPTION

*elim.disk* prints lines such as "2 diskut 12.5 ssdut 0.0" for LSF's LIM. It is one static file, and needs no
daemon or configuration. The first line comes after a second; each later one is the mean since the one before.

Copy it into $LSF_SERVERDIR, and declare and map the indices; *nodeward setup lsf* does all three. For volclava
and OpenLava name it *elim*. Under that name it also runs the other *elim.\** programs beside it, and merges their
values into its lines.

# INDICES

By hand it reports *diskut* and *ssdut*; under a LIM, those that the site has declared and mapped. The *disk*
indices cover the local rotational disks or, on a node with none, the local disks of any kind. The *ssd* indices
cover the non-rotational ones. A value that becomes unknown is withdrawn, and never shown as idle.

*diskut*, *ssdut*
	Busy % of the busiest disk.

*diskq*, *ssdq*
	The longest mean queue.

*diskawait*, *ssdawait*
	Mean milliseconds a request took, on the slowest disk.

*diskmbps*, *ssdmbps*, *netmbps*, *ibmbps*
	MB a second through the disks, the physical network interfaces, and the InfiniBand ports.

*iopsi*
	% of the time that some task waited for I/O.

*scratchfree*, *numafree*
	MB free in SCRATCH_DIR, and on the emptiest NUMA node. Declare these two with INCREASING N.

# OPTIONS

*--explain*
	Measure once, then show the settings and each device: its class, whether it counts, and why.

*--interval* _SECONDS_
	Time between lines; may be fractional. The default is INTERVAL in nodeward.conf, else in lsf.shared, else
	60. Under a LIM, lines are at least 15 seconds apart.

*--count* _N_
	Stop after _N_ lines.

*--config* _FILE_
	Read this *nodeward.conf*(5).

*--root* _DIR_
	Read _DIR_/proc and _DIR_/sys.

*--replay*
	Print at once a line for each consecutive pair of captured roots.

*-h*, *--help*, *--version*
	Show the options, or the version.

# EXIT STATUS

0 after *--count* or SIGTERM; 1 when stdout fails; 2 for bad usage or settings; $ELIM_ABORT_VALUE when the LIM
asks for none of its indices. Problems go to syslog, and to stderr if that is open.

# ENVIRONMENT

*LSF_ENVDIR*
	The directory of lsf.conf and nodeward.conf.

*LSF_RESOURCES*, *LS_ELIM_RESOURCES*, *LSF_MASTER*, *ELIM_ABORT_VALUE*
	Set by a LIM, which is recognised by them.

# FILES

/usr/local/libexec/nodeward/elim.disk
	The program. After an upgrade, *nodeward setup lsf* renews the copy in $LSF_SERVERDIR.

$LSF_ENVDIR/nodeward.conf, else /etc/nodeward/nodeward.conf
	Optional settings.

# EXAMPLES

See which disks count:

```
elim.disk --explain
```

Once *lsload -l* shows the indices:

```
bsub -R 'select[diskut<10] order[diskut] rusage[diskut=10]' ./job
```

# SEE ALSO

*nodeward*(1), *nodeward.conf*(5), *nodeward*(7)
