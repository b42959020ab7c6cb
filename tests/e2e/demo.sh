#!/usr/bin/env bash
# demo.sh BIN LSF_BIN: prints this machine's ELIM line, launches a bound task and runs a job, with the programs in
# those two directories.
set -euo pipefail
PATH=$(realpath -e "$1"):$(realpath -e "$2"):$PATH

say() { printf '== %s\n' "$*" >&2; }

run_without_a_daemon() {
  say "elim.disk --count 1"
  elim.disk --count 1
  local request='affinity[core:membind=localprefer:distribute=pack]'
  say "nodeward-bind -R '$request' COMMAND, as the kernel sees COMMAND"
  # shellcheck disable=SC2016 # the task's own shell expands these
  nodeward-bind -R "$request" sh -c '
    grep Cpus_allowed_list /proc/self/status
    read -r _ policy _ </proc/self/numa_maps && printf "Memory policy:\t\t%s\n" "$policy"'
}

run_a_job() (
  NODEWARD_DIR=$(mktemp -d)
  export NODEWARD_DIR LSF_ENVDIR=$NODEWARD_DIR
  say "nodewardd --dir DIR: a private instance"
  nodewardd --dir "$NODEWARD_DIR" 2>"$NODEWARD_DIR/log" &
  daemon=$!
  trap 'bkill -r 0 &>/dev/null || true; kill $daemon || true; wait; rm -rf "$NODEWARD_DIR"' EXIT
  cd "$NODEWARD_DIR"
  # await COMMAND...
  await() {
    local limit=$((SECONDS + 30))
    until "$@" &>/dev/null; do
      if ((SECONDS > limit)) || ! kill -0 $daemon; then
        cat log >&2 && bjobs -l >&2
        exit 1
      fi
      sleep 0.05
    done
  }
  show() { say "$@" && "$@"; }
  await lsid
  show lsload -l
  request='select[mem>100] order[diskut] rusage[mem=100] affinity[core:membind=localprefer:distribute=pack]'
  say "bsub -R '$request' COMMAND"
  bsub -J demo -o out -R "$request" 'grep Cpus_allowed_list /proc/self/status; until [ -e go ]; do sleep 0.05; done'
  await grep Cpus_allowed_list out
  show bjobs
  say "bjobs -aff, and the job's own view"
  bjobs -aff | sed -n '/AFFINITY/,$p'
  cat out
  touch go
  await grep 'Successfully completed' out
)

run_without_a_daemon
run_a_job
