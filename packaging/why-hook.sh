#!/bin/sh
# Appends a job's account to its error or output file. `nodeward setup lsf --why` puts this into POST_EXEC.
# It takes at most five seconds, prints nothing, and never fails.
program=$(dirname "$(readlink -f "$0")")/../../bin/nodeward
timeout -s KILL 5 "$program" why --hook </dev/null >/dev/null 2>&1
exit 0
