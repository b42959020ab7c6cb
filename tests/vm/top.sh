#!/bin/bash
# nodeward top, and the dispatcher's measure of each job, on a disk whose every request takes 10 ms.
# shellcheck source=tests/vm/steps.sh
source /job/steps.sh
trap 'echo "failed at line $LINENO: $BASH_COMMAND"; cat /tmp/top; bjobs -u all -l' ERR

disk=$(basename "$(readlink /dev/disk/by-id/*_hdd)")
reader() { echo fio --thread --name=x --filename="$1" --direct=1 --rw=randread --bs="$2" --rate_iops="$3" --time_based --runtime=900; }
# JOB CGROUP COMMAND...: with a cgroup, only that tells the job. Without, only the topmost process does.
start() {
  if [[ -z $2 ]]; then
    LSB_JOBID=$1 sh -c 'env -i "$@"; true' sh "${@:3}" >/dev/null &
  else
    mkdir -p "$2"
    # shellcheck disable=SC2016 # the inner shell expands these
    sh -c 'echo $$ >"$0/cgroup.procs"; exec "$@"' "$2" "${@:3}" >/dev/null &
  fi
}
stop() {
  pkill -KILL fio
  wait 2>/dev/null
}
look() { nodeward top --count 1 --interval 4 >/tmp/top; }
# DISK FIELD [LEAST], of its file stat
count_of() { awk "{ print \$$2 }" "/sys/block/$1/stat"; }
has_done() { (($(count_of "$1" "$2") > $3)); }
# BYTES: how many requests the reader with that block size has made, by the kernel's count for its process.
requests_of() { awk -v size="$1" '$1 == "read_bytes:" { print int($2 / size) }' "/proc/$(pgrep -nf "^fio .*--bs=$1 ")/io"; }
are_both_reading() { (($(find /proc/[0-9]*/fd -lname "$device" 2>/dev/null | wc -l) >= 2)); }
# The disk takes one request at a time and they all last as long, so the true shares are as the requests.
shares_are_true() {
  local small large
  small=$(requests_of 4096) large=$(requests_of 262144)
  look
  small=$(($(requests_of 4096) - small)) large=$(($(requests_of 262144) - large))
  awk -v disk="$disk" -v part="$((1000 * small / (small + large)))" 'function far(a, b) { return a - b > 5 || b - a > 5 }
    /^[a-z]/ { here = $1 == disk } !here { next }
    $1 == disk { all = $2 } $1 == 11 { small = $3 } $1 == 12 { large = $3 } $1 == "other" { other = $2 }
    END { exit all < 30 || far(small, all * part / 1000) || far(large, all * (1 - part / 1000)) || (small + large + other - all) ^ 2 > 0.1 }' /tmp/top
}
# DEVICE CGROUP CGROUP
two_readers() {
  device=$(realpath "$1")
  # shellcheck disable=SC2046 # the words of a command
  start 11 "$2" $(reader "$1" 4096 45)
  # shellcheck disable=SC2046
  start 12 "$3" $(reader "$1" 262144 13)
  eventually are_both_reading
  eventually has_done "$disk" 1 $(($(count_of "$disk" 1) + 100))
  shares_are_true
  grep -A3 "^$disk" /tmp/top
  fails grep estimates /tmp/top
}

echo step no cgroups
dpkg -i /job/packages/*.deb >/dev/null
echo 1 >"/sys/block/$disk/device/queue_depth"
two_readers "/dev/$disk" '' ''
stop

echo step cgroup v1, as LSF makes it
mkdir /run/freezer
mount -t cgroup -o freezer none /run/freezer
two_readers "/dev/$disk" /run/freezer/lsf/cluster/job.{11.4001,12.4002}.1767000000
stop

echo step cgroup v2, as Slurm makes it
slurm=/sys/fs/cgroup/slurmstepd.scope
mkdir $slurm
for level in /sys/fs/cgroup $slurm; do echo +io >"$level/cgroup.subtree_control"; done
two_readers "/dev/$disk" $slurm/job_{11,12}/step_0

echo step without root, io.stat gives estimates
as alice nodeward top --count 1 >/tmp/top
grep -q 'estimates.*needs root' /tmp/top
awk '$1 == 11 { small = $3 } $1 == 12 { large = $3 } END { exit !(small > large && large > 5) }' /tmp/top
stop

echo step through device mapper
dmsetup create upper --table "0 262144 linear /dev/$disk 4096"
two_readers /dev/mapper/upper '' ''
stop

echo step a buffered writer is named
mkdir /scratch
mount /dev/vdc /scratch
echo 100 | tee /proc/sys/vm/dirty_expire_centisecs >/proc/sys/vm/dirty_writeback_centisecs
start 13 '' fio --name=x --filename=/scratch/file --size=16m --rw=write --bs=64k --rate=4m --invalidate=0 \
  --time_based --runtime=900
writer_has_most() {
  look
  awk '/^[a-z]/ { here = $1 == "vdc" } $1 == "vdc" { all = $4 } here && $1 == 13 { its = $5 }
    END { exit !(all > 1 && its > 0.8 * all) }' /tmp/top
}
eventually has_done vdc 7 $(($(count_of vdc 7) + 32768)) # the file has been written once
writer_has_most
stop

# DISK [HOW_TO_LOOK]
job_has_most() {
  "${2:-look}"
  awk -v disk="$1" '/^[a-z]/ { here = $1 == disk } $1 == disk { all = $2 } here && $1 == 14 { its = $3 }
    END { exit !(all > 0 && its > 0.7 * all) }' /tmp/top
}
echo step small writes with fsync are the job\'s, though the journal makes them
start 14 '' fio --name=x --filename=/scratch/log --size=16m --rw=write --bs=4k --fsync=1 --fallocate=none --time_based --runtime=900
eventually job_has_most vdc
stop

echo step so are reads through a loop device
loop=$(losetup --find --show --direct-io=on "/dev/$disk")
# shellcheck disable=SC2046
start 14 '' $(reader "$loop" 4k 45)
eventually job_has_most "$disk"
stop
losetup --detach "$loop"

echo step without root, a job that fills the disk through AIO has most of it
chmod a+r "/dev/$disk"
# shellcheck disable=SC2046
start 14 '' setpriv --reuid alice --regid alice --clear-groups env LSB_JOBID=14 $(reader "/dev/$disk" 4k 1000) --ioengine=libaio --iodepth=8
look_as_alice() { as alice nodeward top --count 1 --interval 3 >/tmp/top; }
eventually job_has_most "$disk" look_as_alice
stop

echo step a reservation counts only its unused part
printf '%s\n' DISPATCHER=Y INTERVAL=3 METRICS_FILE=/run/metrics 'Begin Disks' 'DEVICES USE' 'vd* exclude' 'End Disks' \
  >/etc/nodeward/nodeward.conf
systemctl start nodewardd
as alice bsub -o /dev/null -R 'rusage[diskut=70]' "$(reader "/dev/$disk" 4k 30)"
uses_over() { bjobs -noheader -o diskut 1 | awk "{ exit !(\$1 + 0 > $1) }"; }
eventually uses_over 25
[[ $(bjobs -l 1) == *'DISK USAGE'* ]]
eventually grep -q '^nodeward_job_.*jobid="1"' /run/metrics
# Counted twice, the host would stand at 100.
as alice bsub -o /dev/null -R 'select[diskut<80]' true
eventually job_is 2 stat DONE
as alice bsub -o /dev/null -R 'select[diskut<65]' true
shows_the_sum() { [[ $(bjobs -p 3) == *diskut*reserved* ]]; }
eventually shows_the_sum
bjobs -p 3
