elim.disk(8) "nodeward" "nodeward"

# NAME

elim.disk - report disk load to LSF

# SYNOPSIS

*elim.disk* [_OPTION_]...

*elim.disk* [_OPTION_]... *--replay* _DIR1_ _DIR2_...

# DESCRIPTION

*elim.disk* prints lines such as "2 diskut 12.5 ssdut 0.0" for LSF's LIM. It is one static file, and needs no
daemon or configuration. The first line comes after a second; each later one is the mean since the one before.

*nodeward setup lsf* installs it. The manual's indices.md lists what it can report, and elim.md says how it runs a
site's other ELIMs.

# OPTIONS

*--explain*
	Measure for a second, or for *--interval*. Then show the settings and each device: its class, whether it counts, and why.

*--interval* _SECONDS_
	A fixed time between lines; may be fractional. Without it, a LIM is told of a sharp rise in load early.
	Under a LIM, lines are at least 15 seconds apart.

*--count* _N_
	Stop after _N_ lines.

*--config* _FILE_
	Read this *nodeward.conf*(5).

*--root* _DIR_
	Read _DIR_/proc and _DIR_/sys.

*--replay*
	Print at once a line for each consecutive pair of captured roots. It goes with *--explain* too.

*-h*, *--help*, *--version*
	Show the options, or the version.

# EXIT STATUS

0 after *--count* or SIGTERM; 1 when stdout fails or loses its reader; 2 for bad usage or settings; $ELIM_ABORT_VALUE when the LIM
asks for nothing that this ELIM, or another that it runs, can report.

# ENVIRONMENT

*LSF_ENVDIR*
	The directory of lsf.conf and nodeward.conf.

*LSF_RESOURCES*, *LS_ELIM_RESOURCES*, *LSF_MASTER*, *ELIM_ABORT_VALUE*
	Set by a LIM, which is recognised by them.

# FILES

/usr/local/libexec/nodeward/elim.disk
	The program. After an upgrade, *nodeward setup lsf* renews the copy in $LSF_SERVERDIR.

/etc/nodeward/nodeward.conf and $LSF_ENVDIR/nodeward.conf
	Optional settings.

# EXAMPLES

See which disks count:

```
elim.disk --explain
```

Once *lsload -l* shows the indices:

```
bsub -R 'select[diskut<50] order[diskut] rusage[diskut=10:duration=2]' ./job
```

# SEE ALSO

*nodeward*(1), *nodeward.conf*(5), *nodeward*(7)
