nodeward-bind(1) "nodeward" "nodeward"

# NAME

nodeward-bind - run a task on its own cores and NUMA memory

# SYNOPSIS

*nodeward-bind* [*-R* _STRING_] [*-n* _N_] [_OPTION_]... [*--*] _COMMAND_...

*nodeward-bind* *-R* _STRING_ [*-n* _N_] *--dry-run* [_OPTION_]...

# DESCRIPTION

*nodeward-bind* plans a binding from an LSF affinity string, claims the cores in the node's ledger, sets the CPU
mask and memory policy, and becomes _COMMAND_. The claim ends when that process does. It never leaves the mask
that it inherited, and needs no daemon and no root. With no affinity asked, the command just runs.

Where the scheduler has placed the job, that placement is used. Under Open MPI, MPICH, Intel MPI, MVAPICH, Slurm
or torchrun, each rank takes its part of one plan; turn the launcher's own binding off.

The ledger is cooperative: it keeps well-meaning launches apart. Only a cpuset enforces.

# AFFINITY

```
affinity[UNIT(N):cpubind=LEVEL:membind=POLICY:distribute=HOW]
```

Only _UNIT_ is required. Units and levels are *thread*, *core*, *socket* and *numa*. _POLICY_ is *localonly*,
*localprefer* or *interleave*; _HOW_ is *any*, *pack* or *balance*. The manual's requirements.md has the rest.

# OPTIONS

*-R*, *--resreq* _STRING_
	The requirement; may repeat. Only affinity[] and rusage[mem] are read.

*-n*, *--tasks* _N_
	Tasks on this host. The default is the launcher's count, else this host's slots, else 1.

*--rank* _K_
	Bind as task _K_, from 0. The default is the launcher's rank, else all tasks together.

*--spawn*
	Start all _N_ tasks, forward signals, and return the first failure.

*--on-full* *fail*|*wait*|*unbound*
	When the cores are taken: fail (the default), wait for them, or warn and run unbound.

*--job-distribute* *pack*|*balance*|*any*
	Where to go among other jobs. The default is LSF's JOB_DISTRIBUTE_ON_HOST.

*--pin-threads*
	Also set OMP_PLACES, so that each OpenMP thread stays on one core. Do not use it for a program that starts
	worker processes: they would all inherit the first core.

*--starter* _PID_
	For starter.sh: bind the job's shell _PID_, and print the commands that it must then run.

*--dry-run*
	Draw the plan; claim and run nothing.

*--json*
	With *--dry-run*: print JSON.

*--topology* _MACHINE_
	With *--dry-run*: plan for an hwloc XML file or a synthetic topology.

*--busy* _CPULIST_
	With *--dry-run*: treat these CPUs as taken.

*-h*, *--help*, *--version*
	Show the options, or the version.

# EXIT STATUS

The command's; 125 if the wrapper fails, 126 if the command cannot run, 127 if it is not found.

# ENVIRONMENT

*LSB_AFFINITY_HOSTFILE*
	The scheduler's placement. It comes before *-R*.

*NODEWARD_AFFINITY*, *LSB_EFFECTIVE_RSRCREQ*
	The requirement, if there is no *-R*; in that order.

*NODEWARD_PIN_THREADS*
	Y has the effect of *--pin-threads*.

*NODEWARD_LEDGER*
	Another directory for the ledger.

*NO_COLOR*
	Turns off the colours of *--dry-run*.

The task gets *LSB_BIND_CPU_LIST*; *LSB_BIND_MEM_LIST* and *LSB_BIND_MEM_POLICY* if it has a memory policy;
*OMP_NUM_THREADS* unless it is set; and with *--spawn*, *NODEWARD_RANK* and *NODEWARD_TASKS*.

# FILES

/run/nodeward/ledger
	The ledger. Without it, /tmp/nodeward-ledger._UID_ keeps one user's launches apart.

/usr/local/libexec/nodeward/starter.sh
	The job starter for IBM LSF, volclava and OpenLava. It binds a job on its first host.

# EXAMPLES

Four cores of one NUMA node, and that node's memory first:

```
nodeward-bind -R 'affinity[core(4):membind=localprefer:distribute=pack]' ./solver
```

A core for each MPI rank, spread over the NUMA nodes:

```
mpirun --bind-to none nodeward-bind -R 'affinity[core:distribute=balance]' ./solver
```

Every job of the queue normal. Do not make this program itself the JOB_STARTER, because that breaks commands such
as cd:

```
nodeward setup lsf --bind normal --apply
```

Every rank of a job on several hosts, in that job's script:

```
mpirun -H HOSTS --bind-to none -x NODEWARD_AFFINITY nodeward-bind --on-full unbound ./solver
```

# SEE ALSO

*nodeward*(1), *nodeward*(7), *lstopo*(1), *numactl*(8)
