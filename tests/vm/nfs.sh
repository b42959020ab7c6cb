#!/bin/sh
# A real NFS server over loopback: first slow, then cut off.
version=VERSION # the test fills this in
await() {
  tries=0
  until "$@" || [ $((tries += 1)) = 300 ]; do sleep 0.2; done
}
link() { /bin/tc qdisc replace dev lo root netem "$@"; }
# JOB COUNT
readers() {
  for _ in $(seq "$2"); do
    LSB_JOBID=$1 /bin/dd if=/mnt/file of=/dev/null bs=4k iflag=direct 2>/dev/null &
    started="$started $!"
  done
}
stamp() { while read -r line; do echo "$(cut -d' ' -f1 /proc/uptime) $line"; done; }
snapshot() { echo "@$1" && cut -d' ' -f1 /proc/uptime && cat /proc/self/mountstats; }
has_lines() { [ "$(wc -l </tmp/lines)" -ge "$1" ]; }
is_answering() { tail -n 1 /tmp/lines | grep -q 'nfsops [1-9]'; }

mkdir -p /export /mnt /again /etc /var/lib/nfs/v4recovery /var/run /run/rpcbind /sys/kernel/tracing
printf '%s\n' 'root:x:0:0::/:/bin/sh' '_rpc:x:9:9::/:/bin/sh' >/etc/passwd
printf '%s\n' 'tcp tpi_cots_ord v inet tcp - -' 'udp tpi_clts v inet udp - -' 'local tpi_cots_ord - loopback - - -' >/etc/netconfig
printf '%s\n' 'sunrpc 111/tcp rpcbind' 'sunrpc 111/udp rpcbind' 'nfs 2049/tcp' >/etc/services
printf '%s\n' 'tcp 6 TCP' 'udp 17 UDP' >/etc/protocols
echo 'INDICES=nfsawait nfsops nfsmbps' >/etc/conf
ln -s /run/rpcbind.sock /var/run/
ip link set lo up
mount -t tracefs none /sys/kernel/tracing
mount -t tmpfs none /export && truncate -s 10G /export/file
mount -t nfsd none /proc/fs/nfsd
touch /var/lib/nfs/etab /var/lib/nfs/rmtab /etc/exports
{
  rpcbind
  exportfs -o rw,no_root_squash,fsid=0,no_subtree_check 127.0.0.1:/export
  rpc.mountd
  rpc.nfsd --grace-time 10 8
} 2>&1
source=127.0.0.1:/export
[ "$version" = 3 ] || source=127.0.0.1:/
for point in /mnt /again; do mount -t nfs -o "vers=$version",nolock,proto=tcp $source $point || exit; done
dd if=/mnt/file of=/dev/null bs=4k iflag=direct count=500 2>/dev/null

link delay 20ms
started=
readers 11 3
readers 12 1
echo @top
nodeward top --json --count 1 --interval 4
echo @blocked
nodeward top --json --count 1 --interval 1 --no-trace
elim.disk --config /etc/conf --count 2 --interval 6 | {
  read -r line && snapshot before
  read -r line && snapshot after
  printf '@elim\n%s\n' "$line"
}
# shellcheck disable=SC2086 # a list of numbers
kill $started

echo @why
nodeward why --json -- dd if=/mnt/file of=/dev/null bs=4k iflag=direct count=120 2>&1 | grep '^{'
echo @cut
touch /tmp/lines
readers 13 1
elim.disk --config /etc/conf --interval 1 | stamp >/tmp/lines &
await has_lines 2
link loss 100%
cut_at=$(wc -l </tmp/lines)
await has_lines $((cut_at + 8))
tail -n +$((cut_at + 3)) /tmp/lines
echo @health
nodeward health
echo "status $?"
# Where the counters are the only sign, a stall that has passed must leave no trace in them.
if [ ! -d /sys/kernel/sunrpc ]; then
  link delay 20ms
  await is_answering
  kill "${started##* }"
  ended_at=$(wc -l </tmp/lines)
  await has_lines $((ended_at + 5))
  echo @idle
  tail -n 3 /tmp/lines
fi
echo @end
poweroff -f -n
