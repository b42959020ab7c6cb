nodeward(7) "nodeward" "nodeward"

# NAME

nodeward - the node side of an LSF cluster

# DESCRIPTION

nodeward makes a compute node tell its scheduler the truth about its load, put each task on the right cores and
memory, say what slowed each job, and get itself serviced without disturbing users. It speaks LSF's protocols, files and commands. It has
been run on volclava and Slurm, and never under IBM LSF itself.

# PACKAGES

*nodeward-elim*
	*elim.disk*(8), which reports load and health. It depends on nothing.

*nodeward-bind*
	*nodeward-bind*(1), which binds tasks from affinity strings. It uses libnuma and hwloc.

*nodeward-cli*
	*nodeward*(1), for set-up, checks and maintenance, and the manual. It brings the two above.

*nodeward*
	*nodewardd*(8), for the jobs' accounts, for metrics and for machines with no scheduler. It brings the three above.

The manual's install.md says how to install, upgrade and remove them.

# FILES

/etc/nodeward/nodeward.conf
	Optional settings: *nodeward.conf*(5).

/etc/default/nodeward
	LSF_ENVDIR for the services.

/usr/local/share/doc/nodeward/README.md
	The manual's first page.

# EXAMPLES

On an LSF site, see what would change, change it, and check the node:

```
nodeward setup lsf
nodeward setup lsf --apply
nodeward doctor
```

# SEE ALSO

*nodeward*(1), *nodeward-bind*(1), *nodeward.conf*(5), *elim.disk*(8), *nodewardd*(8)
