#!/bin/sh
# Runs in the guest. test_numa.py checks what each step prints.
set -f
step() { echo "@$1"; }
bind() { nodeward-bind -R "$@"; }
# Starts a probe that keeps its claim, and returns once it has reported.
hold() {
  rm -f /tmp/held
  mkfifo /tmp/held
  "$@" probe hold >/tmp/held &
  holder=$!
  cat /tmp/held
}
release() { kill -9 "$holder" && wait "$holder" 2>/dev/null; }

step localprefer
bind 'affinity[core:membind=localprefer:distribute=pack]' probe
step balance
bind 'affinity[core:membind=localonly:distribute=balance]' -n 4 --spawn probe | sort
step interleave
bind 'affinity[core(4):membind=interleave]' probe
step prefer-many
bind 'affinity[core(3):membind=localprefer]' probe

step pack-beside-another
hold nodeward-bind -R 'affinity[thread]'
bind 'affinity[core(2):membind=localonly:distribute=pack]' probe
release

step exclusive
hold nodeward-bind -R 'affinity[thread(1,exclusive=(socket,alljobs))]'
bind 'affinity[thread:cpubind=socket]' probe
release

step memory-steers
hold nodeward-bind -R 'rusage[mem=300] affinity[core:membind=localonly]'
bind 'rusage[mem=300] affinity[core:membind=localonly]' probe
release

step bound-apart
hold taskset 0f nodeward-bind -R 'affinity[core]' -n 2 --rank 0
taskset f0 nodeward-bind -R 'affinity[core]' -n 2 --rank 1 probe
release

step cpuset
mount -t cgroup2 none /sys/fs/cgroup
echo +cpuset >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/job
echo 2-5 >/sys/fs/cgroup/job/cpuset.cpus
echo 1 >/sys/fs/cgroup/job/cpuset.mems
(
  echo 0 >/sys/fs/cgroup/job/cgroup.procs
  bind 'affinity[core:cpubind=numa:membind=localonly]' probe
  bind 'affinity[core:membind=localprefer]' -n 2 --rank 0 probe
)

step audit
hold nodeward-bind -R 'affinity[core:membind=localonly]'
nodeward audit
echo 0-7 >/sys/fs/cgroup/job/cpuset.cpus
echo "$holder" >/sys/fs/cgroup/job/cgroup.procs
probe move "$holder" # from Linux 5.15 on, the cpuset has done that
nodeward audit | grep ^memory
release

step hot-plug
echo 0 >/sys/devices/system/cpu/cpu1/online
rm /run/nodeward/ledger/topology.0
bind 'affinity[core]' probe
echo 1 >/sys/devices/system/cpu/cpu1/online
taskset ff nodeward-bind -R 'affinity[core]' probe

step nvme
dd if=/dev/nvme0n1 of=/dev/null bs=4096 iflag=direct &
elim.disk --explain --interval 2 | grep ^nvme
kill $!
step end
