#!/bin/bash
# A node that really falls sick takes no jobs until it is repaired.
# shellcheck source=tests/vm/steps.sh
source /job/steps.sh

is_closed_for() { [[ $(bhosts -l) == *closed_Busy*"HEALTH FAULT: $1"* ]]; }
# CAUSE HARM REPAIR
trial() {
  eval "$2"
  eventually is_closed_for "$1"
  job=$((job + 1))
  as alice bsub -o /dev/null true
  [[ $(bjobs -p "$job") == *"$1"* && $(nodeward health || true) == *"$1"* ]]
  job_is "$job" stat PEND
  eval "$3"
  eventually job_is "$job" stat DONE
  job_is 1 stat RUN
  logged "cleared: $1"
}

echo step the healthy guest is sound
dpkg -i /job/packages/*.deb >/dev/null
mkdir /scratch
mount /dev/vdc /scratch
nodeward health
printf '%s\n' DISPATCHER=Y HEALTH_CLEAR_TIME=1 METRICS_FILE=/run/metrics >/etc/nodeward/nodeward.conf
printf '%s\n' 'Begin Resource' 'RESOURCENAME TYPE INTERVAL INCREASING' 'faults Numeric 60 Y' 'End Resource' \
  >/etc/nodeward/lsf.shared
nodeward health --suggest >/tmp/rows
cat /tmp/rows >>/etc/nodeward/nodeward.conf
nodeward health
systemctl start nodewardd
job=1
as alice bsub -o /dev/null sleep 1000
eventually job_is 1 stat RUN
eventually grep -q '^nodeward_disk_busy_ratio{disk="sd.",class="hdd"}' /run/metrics
fails logged 'new fault'

echo step a disk goes offline
disk=$(basename "$(readlink /dev/disk/by-id/*_hdd)")
trial "disk $disk: expected a working disk, found it offline" \
  "echo offline >/sys/block/$disk/device/state" "echo running >/sys/block/$disk/device/state"

echo step the scratch turns read-only
trial 'mount /scratch: expected it writable' 'mount -o remount,ro /scratch' 'mount -o remount,rw /scratch'

echo step the scratch hangs
trial 'mount /scratch: expected an answer, found it hung' 'fsfreeze -f /scratch' 'fsfreeze -u /scratch'

echo step the hook for Slurm finds its program
status=0
/usr/libexec/nodeward/slurm-update || status=$?
((status == 1)) # there is no scontrol here
