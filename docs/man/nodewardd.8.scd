nodewardd(8) "nodeward" "nodeward"

# NAME

nodewardd - watch a node and its jobs, or run jobs

# SYNOPSIS

*nodewardd* [_OPTION_]...

# DESCRIPTION

*nodewardd* samples a node's load, and keeps an account of each job under any scheduler, for *nodeward why*. It can
also run jobs, from its own dispatcher or another node's. LSF's files and
commands work on it. It stays in the foreground, and listens on the network only if told to.

Run by a user, or with *--dir*, it serves only its owner. Run by root it serves every user, once *nodeward.conf*(5)
sets DISPATCHER or JOIN. Until then it runs no jobs, so it is no way round a site's LSF.

Jobs outlive the daemon, and the next one adopts them. So neither an upgrade nor removing the package ends a job.

# OPTIONS

*--dir* _DIR_
	A private instance, with its socket, state and ledger in _DIR_. Commands find it through NODEWARD_DIR.

*--conf* _DIR_
	Where nodeward.conf and LSF's files are. Each is optional.

*--name* _HOST_
	This host's name in the cluster.

*--listen* _ADDR_:_PORT_
	Let other nodes' agents join.

*--join* _ADDR_:_PORT_
	Report to that node's dispatcher.

*--key* _FILE_
	The cluster's key, from *nodeward keygen*. Whoever holds it can run anything as anyone on every node.

*--metrics* _FILE_
	Keep the metrics of the node and its jobs there, for Prometheus's node exporter.

*-h*, *--help*, *--version*
	Show the options, or the version.

# SIGNALS

*SIGHUP*
	Read the files again and restart the ELIMs. A bad file leaves the old settings in force. A change of role
	or address needs a restart.

*SIGTERM*, *SIGINT*
	Stop, and leave the jobs running.

# EXIT STATUS

0 when stopped, 2 for bad usage or settings, else 1.

# ENVIRONMENT

*LSF_ENVDIR*
	The default for *--conf*. Root's service takes it from /etc/default/nodeward.

# FILES

/etc/nodeward
	The service's settings, key and LSF files, unless LSF_ENVDIR names another directory.

/var/lib/nodeward
	The service's jobs and their history. A user's own are in ~/.local/state/nodeward/_HOST_.

/var/lib/nodeward/accounts
	The account of each job of the last 14 days.

/run/nodeward/socket
	Where commands reach the service.

/usr/local/libexec/nodeward/nodeward-shepherd
	The parent of each job. It is started by the daemon.

/usr/local/libexec/nodeward/lsf-bin
	*bsub*, *bjobs* and the rest. It is on nobody's PATH unasked.

# EXAMPLES

Serve every user of this node:

```
echo DISPATCHER=Y >>/etc/nodeward/nodeward.conf
systemctl enable --now nodewardd
```

Or only yourself:

```
systemctl --user enable --now nodewardd
export PATH=/usr/local/libexec/nodeward/lsf-bin:$PATH
bsub -o out.%J -R 'affinity[core]' ./program
```

# SEE ALSO

*nodeward*(1), *nodeward.conf*(5), *nodeward*(7)
