# shellcheck shell=sh
# Binds all of a job such as `a; b | c`, of which an ordinary starter is handed only `a`. In lsb.queues:
#
#   JOB_STARTER = . /usr/local/libexec/nodeward/starter.sh;
#
# So the job's own shell reads this, just before the command, and starts its job file again under the wrapper.
if [ -n "${NODEWARD_AFFINITY:-}" ] && [ "${NODEWARD_JOB_FILE:-}" != "$0" ]; then
  export NODEWARD_JOB_FILE="$0" NODEWARD_JOB_AFFINITY="$NODEWARD_AFFINITY"
  nodeward_bind=$(PATH="$PATH:/usr/local/bin:/usr/bin" command -v nodeward-bind)
  if [ -n "$nodeward_bind" ] && [ -f "$0" ] && grep -q '^# LSBATCH: User input' "$0"; then
    exec "$nodeward_bind" --on-full unbound -- /bin/sh "$0"
  fi
  echo "nodeward: this job runs unbound: it has no job file, or nodeward-bind is not on its PATH" >&2
fi
