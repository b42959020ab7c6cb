#!/bin/sh
# For Slurm's HealthCheckProgram, which takes no arguments and is given almost no environment.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
set -a
# shellcheck source=/dev/null
[ ! -r /etc/default/nodeward ] || . /etc/default/nodeward
# shellcheck disable=SC2086 # the options are separate words
told=$("$(dirname "$(readlink -f "$0")")/../../bin/nodeward" slurm-update ${SLURM_UPDATE_OPTIONS:-} 2>&1)
status=$?
[ -z "$told" ] || logger -t nodeward -p daemon.warning -- "$told"
exit "$status"
