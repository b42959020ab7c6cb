#!/bin/sh
# Planted causes that need a real kernel. Before each account stand the command's real, user and system seconds.
why() {
  echo "@$1" && shift
  nodeward why --json -o /tmp/account -- time -o /tmp/time -f '%e %U %S' "$@" 2>/dev/null
  tail -1 /tmp/time && cat /tmp/account
}
# NAME COMMAND...
in_cgroup() {
  step=$1 && shift
  # shellcheck disable=SC2016 # the inner shell expands these
  why "$step" sh -c 'echo 0 >"/sys/fs/cgroup/$0/cgroup.procs"; exec "$@"' "$step" "$@"
}
disk=$(basename "$(dirname "$(dirname "$(grep -l '^slow *$' /sys/block/nvme*/device/serial)")")")
mount -t cgroup2 none /sys/fs/cgroup
echo '+cpu +cpuset +memory' >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/memory /sys/fs/cgroup/quota /sys/fs/cgroup/numa

hogs=
for _ in 1 2 3; do
  LSB_JOBID=790 /bin/dd if="/dev/$disk" of=/dev/null bs=4k iflag=direct &
  hogs="$hogs $!"
done
why disk dd if="/dev/$disk" of=/dev/null bs=4k iflag=direct count=200
why healthy timeout 6 sh -c 'while :; do :; done'
# shellcheck disable=SC2086 # a list of numbers
kill $hogs

echo '25000 100000' >/sys/fs/cgroup/quota/cpu.max
in_cgroup quota timeout 6 sh -c 'while :; do :; done'

echo 0-3 >/sys/fs/cgroup/numa/cpuset.cpus
echo 1 >/sys/fs/cgroup/numa/cpuset.mems
taskset -p 0f $$ >/dev/null # so that the command never runs beside its memory
in_cgroup numa timeout 8 dd if=/dev/zero of=/dev/null bs=48M

taskset -p ff $$ >/dev/null
mkswap "/dev/$disk" >/dev/null && swapon "/dev/$disk"
echo 12M >/sys/fs/cgroup/memory/memory.max
in_cgroup memory timeout 8 dd if=/dev/zero of=/dev/null bs=12M
echo @end
