nodeward(1) "nodeward" "nodeward"

# NAME

nodeward - set up, check and service the nodes of an LSF cluster

# SYNOPSIS

*nodeward* _VERB_ [_OPTION_]...

# DESCRIPTION

Every verb takes *-h* or *--help*, which tells more, and *--version*.

# SETTING UP

*setup lsf* [*--apply*] [_OPTION_]...
	Show what must change for LSF to report diskut and ssdut: the ELIM, under the name that this scheduler
	starts, and the rows that declare and map the indices. Run it again after upgrading nodeward; it changes only
	what is missing or out of date, such as a JOB_STARTER of ours in an unsafe form.

	*--apply*
		Make the changes, keep the old files, and print the restart commands. It does not run them.

	*--check*
		Change nothing, and exit with 1 if there is something to do.

	*--json*
		Print changed, changes, notes, restart and backup.

	*--indices* _LIST_
		Declare these indices too, or all.

	*--bind* _QUEUES_
		Also bind the jobs of these queues, or of all: add the JOB_STARTER and any esub.

	*--health*
		Also declare the indices that *doctor --cluster* reads, and add a threshold to lsb.hosts that keeps new
		jobs off a host with faults.

	*--why*
		Also add a hook to each queue's POST_EXEC that appends a job's account to its error or output file.

	*--interval* _SECONDS_
		The interval of our rows in lsf.shared, from 15. New rows get 60.

	*--elim* _FILE_
		Install this elim.disk, in the LSF_SERVERDIR of its kind of processor. Only so is a newer ELIM replaced.

	*--remove*
		Take out nodeward's lines and files, and keep all other edits. This too acts only with *--apply*. With
		*--health*, *--why*, *--bind* or *--indices*, take out only that.

	*--backup-dir* _DIR_
		Where to keep the old files. The default is nodeward-backup, beside lsf.conf.

	*--conf* _DIR_
		The directory of lsf.conf. The default is $LSF_ENVDIR, else /etc or /opt/volclava/etc.

	*--serverdir* _DIR_, *--scheduler* _NAME_, *--cluster* _NAME_
		LSF_SERVERDIR, the kind of scheduler and the cluster, where the site's files do not tell.

# CHECKING

*doctor* [*-q*|*--quiet*] [*--json*] [*--root* _DIR_] [_OPTION_]...
	Check nodeward.conf, the ELIM and its indices, the disks, memory policies, the ledger, cgroups, the
	dispatcher and any rollout, and say how to fix each finding. It changes nothing, and exits with 1 for a
	fault. With *-q*, a sound node prints nothing. *--root* takes the disks, the ledger and the cgroups from below _DIR_. *--conf*,
	*--serverdir*, *--scheduler* and *--cluster* are as for *setup lsf*.

*doctor --cluster* [*-q*] [*--json*] [*--scheduler* _NAME_]
	Ask the scheduler for the hosts that are sick, report nothing, have gone stale, run other settings or another
	release, lack the threshold, or are closed by a failed rollout. In JSON, each finding has its hosts.

*health* [*--json*] [*--config* _FILE_] [*--root* _DIR_] [*--suggest*]
	Check this node's disks, file systems, links, memory, CPUs and GPUs. Exit with 1 if it is sick, or if
	something could not be checked. *--suggest*
	prints a table for *nodeward.conf*(5) that expects what the node has now.

*slurm-update* [*--node* _NAME_] [*--interval* _SECONDS_] [*--weights*|*--no-load*] [*--dry-run*] [*--config* _FILE_] [*--root* _DIR_]
	Drain this Slurm node while it is sick, and publish its disk load as the feature diskidle and, with
	*--weights*, as a weight. For
	HealthCheckProgram, name /usr/local/libexec/nodeward/slurm-update, which reads /etc/default/nodeward.

*elim-check* [*--seconds* _N_] [*--stderr*] [*--conf* _DIR_] _PROGRAM_ [_ARGUMENT_]...
	Run any ELIM as a LIM would, and name each breach of the protocol. It watches for _N_ seconds, or else until
	the second report and at most 90. *--stderr* lets the program's stderr through.

*capture* [*--interval* _SECONDS_] [*--count* _N_] [*--root* _DIR_] _DIR_
	For a bug report: write the roots that *elim.disk*(8) can replay (two, a second apart), the topology that
	*nodeward-bind*(1) can plan for, and nodeward.conf.

*check* [*-R*|*--resreq* _STRING_]... [*--conf* _DIR_] [*--dispatcher*]
	Check requirement strings and print their canonical form or, with no *-R*, check and sum up the
	configuration in _DIR_. Beside a real LSF it checks only what concerns nodeward, unless *--dispatcher* is given.

*top* [*--interval* _SECONDS_] [*--count* _N_] [*--job* _ID_] [*--json*] [*--no-trace*] [*--config* _FILE_]
	Divide each disk's busy %, and each NFS file system's load, among this node's jobs, every 2 seconds.
	*--job* shows one job. As root it measures their device time;
	otherwise, or with *--no-trace*, it estimates. On a terminal it is a live view, and q leaves it.

	The JSON has disks, each with name, busy, other, other_process, method (trace or estimate), notes and jobs.
	A job has job, user, busy, iops, mbps, cpus and nodes. It also has nfs, each with name, mount, ops, mbps, await,
	stalled, method (trace or blocked), other, notes and jobs. There a job has job, user, share, ops, mbps, await and blocked.
	An unknown value is null.

*topology*
	Draw this machine's sockets, NUMA nodes, cores, GPUs and network cards, and who holds which cores.

*audit* [*--json*]
	Find launches that hold the same CPUs, threads outside their mask, pages on the wrong NUMA node, and tasks far
	from the GPU that they have open. Only root can check other users' pages and files.

# WHAT SLOWED A JOB

*why* [*--json*] [*--all*] [*--timeline*] [*--here*] [*--scheduler* _NAME_] [_JOB_|*--* _COMMAND_...]
	Tell where a job's time went, from the account that *nodewardd*(8) keeps. With no _JOB_, list your last 20 jobs on
	this host, or with *--all* every one. With a _JOB_, *--all* shows its earlier runs in full. *--timeline* draws the
	timeline even if this is no terminal. *--here* asks no other host. Exit with 1 if there is no account.

	The JSON has job, user, host, started, seconds, ended, slots, idle, shares, findings, unseen and earlier. The shares
	are running, cpu, disk, nfs, memory and other, in percent. A finding has kind, subject, message, percent and periods.
	A list, or a whole array, has jobs. An unknown value is null.

	With *--* and a _COMMAND_, run that command, and exit with its status. Its account goes to stderr, or with
	*-o*|*--output* _FILE_ to that file.

	*--hook* is for a queue's POST_EXEC. It appends the job's account to its error or output file. See *setup lsf --why*.

# PLACEMENT

*snapshot* [*--scheduler* _NAME_]
	Print the cluster's hosts, load and compute units as JSON. See SCHEDULERS.

*place* *-n*|*--slots* _MIN_[,_MAX_] [*-R*|*--resreq* _STRING_]... [_OPTION_]...
	Say which hosts and compute units a job would get, or why none. It submits nothing.

	*-m*|*--hosts* _LIST_ limits the choice, as for bsub. *--snapshot* _FILE_ reads the cluster from a file (- is
	stdin), and
	*--scheduler* _NAME_ from that scheduler. *--compare* puts the compute unit policies side by side, *--json*
	prints JSON, and *--hostfile* _FILE_ also writes a host name for each slot.

# MAINTENANCE

*maintain* runs a script on each host in a gap between jobs; the manual's maintenance.md explains how. With
*--wait*, a verb follows the rollout until it ends or pauses, and exits with 0 only if every host is done.

With *--json* a verb prints the status: id; state (running, pausing, paused, cancelling, cancelled, done,
incomplete, or unknown where only the scheduler could be asked); origin (the host with the record); pause_reason; trouble (why the scheduler cannot be asked); has_controller; scheduler; and hosts, each
with name, step, since, detail and log.

*maintain start* *--hosts* _LIST_|*--hostfile* _FILE_ *--script* _FILE_ [_OPTION_]... [*--wait*] [*--json*]
	Begin a rollout, which goes on in the background. _LIST_ holds names, ranges, wildcards, host groups, compute
	units, all and ~_name_. A name that means no host is an error.

	*--stage* _DIR_
		Copy _DIR_ to each host. The script and the check run in the copy.

	*--reboot*
		Reboot each host after the script.

	*--check* _COMMAND_
		A shell command, tried on the host until it succeeds. Only then is the host reopened.

	*--max-parallel* _N_, *--max-failures* _N_
		Hosts that may be out at once after the first; failed hosts at which to pause. Both are 1 by default.

	*--max-per-group* _N_
		Hosts of one rack or host group that may be out at once.

	*--window* _WINDOW_
		Take hosts only then, such as "Mon-Fri 20:00-06:00; Sat,Sun".

	*--deadline* _WHEN_
		From then on, close busy hosts and let them drain: 12h, 18:00, 2030-01-31 18:00, or 0 for now.

	*--script-limit*, *--return-limit*, *--check-limit* _TIME_
		How long to wait for the script (4h), for a host that is away (30m) and for the check (10m).

	*--queue* _NAME_, *--scheduler* _NAME_
		The queue or partition, and the scheduler; see SCHEDULERS.

	*--dry-run*
		Check everything and show the plan, but change nothing.

*maintain status* [*--wait*] [*--json*]
	Show each host's step, and what it waits for or why it failed. It works on any host.

*maintain pause* [*--wait*] [*--json*]
	Start on no further host.

*maintain resume* [*--wait*] [*--json*]
	Go on after a pause, a failure or a crash. Failed hosts stay closed.

*maintain retry* [*--hosts* _LIST_] [*--skip-script*] [*--check* _COMMAND_] [*--wait*] [*--json*] [_HOST_]...
	Take failed and skipped hosts up at the step that failed; optionally with the script taken as done, or with
	another check.

*maintain cancel* [*--wait*] [*--json*]
	Give up the hosts on which the script has not begun. Failed hosts stay closed.

*maintain run*
	Drive the rollout in the foreground. nodeward-maintain.service does this at boot.

# SCHEDULERS

Every *--scheduler* takes the same names: lsf (or ibm), volclava, openlava, slurm and nodeward. *setup lsf* and
*doctor* concern only the first three, and find the kind from the site's files.

The other verbs use nodeward's dispatcher if NODEWARD_DIR is set; else the scheduler whose commands are on PATH;
else nodeward's dispatcher.

# OTHER VERBS

*keygen* _FILE_
	Make the key that a cluster of *nodewardd* shares. It never replaces a file.

*profile* [*--csh*]
	Print the commands that set up a shell for *nodewardd*(8): *eval "$(nodeward profile)"*. They set PATH,
	LSF_BINDIR and LSF_ENVDIR.

*esub*
	Run by bsub on volclava and OpenLava: move affinity[], which they refuse, into the job's NODEWARD_AFFINITY.

# LSF'S COMMANDS

These talk to *nodewardd*(8), and never to LSF. Each is also a link in /usr/local/libexec/nodeward/lsf-bin, which
is on nobody's PATH unasked. *-h* lists a command's options.

*bsub*, *bjobs*, *bhist*, *bpeek*, *bkill*, *bstop*, *bresume*, *brun*, *blaunch*
	Jobs.

*bhosts*, *bqueues*, *bmgroup*, *bparams*, *lsload*, *lshosts*, *lsinfo*, *lsid*, *lsclusters*
	Hosts and queues.

*badmin*, *lsadmin*
	Closing, opening and reconfiguring.

# EXIT STATUS

0 for success; 1 if the answer is no, or the work failed; 2 for bad usage or input. LSF's commands use LSF's
codes, with 255 for a refusal.

# ENVIRONMENT

*LSF_ENVDIR*
	The directory of lsf.conf and nodeward.conf.

*NODEWARD_DIR*
	The directory of a private *nodewardd*.

*NODEWARD_LEDGER*
	Another ledger, for *top*, *topology* and *audit*.

*NO_COLOR*
	Turns colour off.

# FILES

/var/lib/nodeward/maintenance
	The record and logs of root's rollouts.

/etc/default/nodeward
	LSF_ENVDIR for nodeward-maintain.service.

/usr/local/libexec/nodeward/esub.nodeward
	The esub, to link into $LSF_SERVERDIR.

# EXAMPLES

Add the indices to an LSF site, and check the node:

```
nodeward setup lsf --apply
nodeward doctor
```

Where would a job of 64 slots go, under each compute unit policy?

```
nodeward place -n 64 --compare
```

Upgrade 64 hosts, four at a time:

```
nodeward maintain start --hosts 'node[01-64]' --script up.sh \\
    --reboot --check 'ibstat | grep -q Active' --max-parallel 4
nodeward maintain status
```

# SEE ALSO

*nodeward-bind*(1), *nodeward.conf*(5), *nodeward*(7), *elim.disk*(8), *nodewardd*(8)
