nodeward-bind(1) "nodeward" "nodeward"

# NAME

nodeward-bind - run a task on its own cores and NUMA memory

# SYNOPSIS

*nodeward-bind* [*-R* _STRING_] [*-n* _N_] [_OPTION_]... [*--*] _COMMAND_...

*nodeward-bind* *-R* _STRING_ [*-n* _N_] *--dry-run* [_OPTION_]...

# DESCRIPTION

*nodeward-bind* claims cores by an LSF affinity string, binds itself to them through libnuma, and becomes _COMMAND_. It needs no
daemon and no root. The manual's binding.md shows how to use it under LSF and MPI, and requirements.md has the
syntax of the string.

# OPTIONS

*-R*, *--resreq* _STRING_
	The requirement; may repeat. Only affinity[] and rusage[mem] are read.

*-n*, *--tasks* _N_
	Tasks on this host. The default is the launcher's count, else this host's slots, else 1.

*--rank* _K_
	Bind as task _K_, from 0. The default is the launcher's rank, else all tasks together.

*--spawn*
	Start all _N_ tasks, forward signals, wait for all, and return the first failure.

*--on-full* *fail*|*wait*|*unbound*
	What to do when the cores are taken. *fail* is the default. *wait* tries again
	until the tasks fit, in no order of arrival; a request that could never fit fails at once. *unbound* warns and
	runs the command unbound, whatever the cause, except for a malformed *-R*.

*--job-distribute* *pack*|*balance*|*any*
	Where to go among other jobs. The default is LSF's JOB_DISTRIBUTE_ON_HOST.

*--near* *gpu*|*nic*|*gpu,nic*[*:strict*]
	Take each task's cores from beside its GPUs or network cards. The ranks take the job's devices in blocks.
	Without affinity[], they divide the free cores there. If those are taken, a task gets the next nearest and
	warns; with *:strict* it fails. The manual's devices.md has the rules.

*--own-gpus*
	With *--near gpu*: show each task only its own GPUs, through the vendor's variable.

*--hbm* *prefer*|*only*
	Use the high-bandwidth memory beside the task's cores first, or use nothing else.

*--pin-threads*
	Also set OMP_PLACES, so that each OpenMP thread stays on one core. Not for programs that start workers.

*--starter* _PID_
	For starter.sh: bind the job's shell _PID_, and print the commands that it must then run.

*--dry-run*
	Draw the plan; claim and run nothing.

*--json*
	With *--dry-run*: print JSON. Each of its tasks has rank, allocated, cpus, nodes, policy and reserved, in the
	kernel's numbers. With *--near* it also has gpus and nics, as PCI addresses.

*--topology* _MACHINE_
	With *--dry-run*: plan for an hwloc XML file or a synthetic topology. This machine's mask, ledger and host
	file then play no part.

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

*NODEWARD_NEAR*, *NODEWARD_HBM*, *NODEWARD_OWN_GPUS*
	The defaults of *--near* and *--hbm*; Y for *--own-gpus*.

*CUDA_VISIBLE_DEVICES*, *ROCR_VISIBLE_DEVICES*, *HIP_VISIBLE_DEVICES*, *ZE_AFFINITY_MASK*
	The job's GPUs, for *--near gpu*.

*NODEWARD_USE_NICS*
	Patterns for the cards that *--near nic* may choose. The default is NICS in *nodeward.conf*(5).

*NODEWARD_LEDGER*
	Another directory for the ledger.

*NO_COLOR*
	Turns off the colours of *--dry-run*.

The task gets these:

*LSB_BIND_CPU_LIST*
	Its mask, as in 0,1,16,17.

*LSB_BIND_MEM_LIST*, *LSB_BIND_MEM_POLICY*
	Its nodes and its policy, if it has a memory policy.

*OMP_NUM_THREADS*
	Unless it is set already, or several tasks are bound as one process.

*NODEWARD_GPUS*, *NODEWARD_GPU_INDICES*, *NODEWARD_GPU_UUIDS*, *NODEWARD_NICS*, *NODEWARD_NIC_NAMES*
	With *--near*: its devices. The first and the fourth hold PCI addresses.

*NODEWARD_RANK*, *NODEWARD_TASKS*
	With *--spawn*.

*NODEWARD_CLAIM*, *NODEWARD_LAUNCHER*, *NODEWARD_OMP*, *NODEWARD_JOB_\**
	For wrappers inside this one, and in jobs that the task submits.

# FILES

/run/nodeward/ledger
	The ledger. Without it, /tmp/nodeward-ledger._UID_ keeps one user's launches apart.

/dev/shm/nodeward.\*
	Claims for which the ledger had no space.

/usr/local/libexec/nodeward/nodeward-topology
	Asks hwloc about the machine, at a user's first launch after boot.

/usr/local/libexec/nodeward/starter.sh
	The job starter for IBM LSF, volclava and OpenLava. It binds a job on its first host.

# EXAMPLES

Four cores of one NUMA node, and that node's memory first:

```
nodeward-bind -R 'affinity[core(4):membind=localprefer:distribute=pack]' ./solver
```

Each MPI rank beside its GPU:

```
mpirun --bind-to none nodeward-bind --near gpu ./solver
```

Do not make this program itself a queue's JOB_STARTER, because that breaks commands such as cd. Use this instead:

```
nodeward setup lsf --bind normal --apply
```

# SEE ALSO

*nodeward*(1), *nodeward*(7), *lstopo*(1), *numactl*(8)
