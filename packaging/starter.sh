# shellcheck shell=sh
# Binds a whole job. `nodeward setup lsf --bind` writes the JOB_STARTER that reads this file.
#
# The job's own shell reads it, just before the job's command. So it must never exit, read standard input, or
# leave a variable of its own behind. nodeward-bind runs as a child: if that fails in any way, the job goes on.
if [ "${NODEWARD_BOUND-}" = "$$ ${LSB_JOBID-}" ]; then
  unset NODEWARD_BOUND
elif [ -n "${NODEWARD_AFFINITY-}${NODEWARD_CLAIM-}" ] || [ -s "${LSB_AFFINITY_HOSTFILE-}" ] ||
  case ${LSB_EFFECTIVE_RSRCREQ-} in *[Aa][Ff][Ff][Ii][Nn][Ii][Tt][Yy]*) ;; *) false ;; esac then
  # For an installation that was moved, the JOB_STARTER puts this file's path into nodeward_starter.
  if nodeward_commands=$(
    PATH="${PATH:-/bin}:/usr/local/bin:/usr/bin${nodeward_starter:+:${nodeward_starter%/*}/../../bin}" \
      nodeward-bind --starter "$$" </dev/null
  ); then
    command eval "$nodeward_commands" || :
  else
    echo "nodeward: this job runs unbound, because nodeward-bind is missing or has failed on this host" >&2 || :
  fi
  unset nodeward_commands
fi
unset nodeward_starter
