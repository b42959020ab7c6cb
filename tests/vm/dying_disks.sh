#!/bin/sh
# Real faults of file systems, with no settings. Each disk is an NVMe drive whose serial number is its use.
disk() { basename "$(dirname "$(dirname "$(grep -l "^$1 *\$" /sys/block/nvme*/device/serial)")")"; }
remove() { echo 1 >"/sys/block/$1/device/device/remove"; }
map() { dmsetup --noudevsync create "$1" --table "$2" && dmsetup mknodes; }
whole() { echo "0 $(blockdev --getsz "/dev/$1") $2 /dev/$1 0"; }
start_failing() {
  dmsetup --noudevsync reload "$1" --table "$(whole "$2" flakey) 0 1" && dmsetup --noudevsync --nolockfs --noflush resume "$1"
}
use() { mkdir "/$2" && mount -t "$1" ${4:+-o "$4"} "$3" "/$2"; }
await() {
  tries=0
  until "$@" || [ $((tries += 1)) = 300 ]; do sleep 0.2; done
}
reports() { [ "$(tail -1 /tmp/lines | sed 's/.* faults //')" = "$1" ]; }
stuck() { grep -l '(nodeward-probe) D' /proc/[0-9]*/stat 2>/dev/null | wc -l; }

for name in xfs-fails xfs-shut ext4-fails ext4-goes-on; do map $name "$(whole "$(disk $name)" linear)"; done
use xfs xfs-fails /dev/mapper/xfs-fails
use xfs xfs-shut /dev/mapper/xfs-shut
use ext4 ext4-fails /dev/mapper/ext4-fails errors=remount-ro
use ext4 ext4-corrupt "/dev/$(disk ext4-corrupt)" errors=remount-ro
use ext4 ext4-goes-on /dev/mapper/ext4-goes-on errors=continue
for type in xfs ext4; do
  use $type $type-removed "/dev/$(disk $type-removed)"
  use $type $type-busy "/dev/$(disk $type-busy)"
done
map volume "$(whole "$(disk volume)" linear)"
use ext4 volume /dev/mapper/volume
# An array with no superblock needs no mdadm.
echo md0 >/sys/module/md_mod/parameters/new_array
md=/sys/block/md0/md
echo none >$md/metadata_version && echo raid0 >$md/level && echo 2 >$md/raid_disks && echo 65536 >$md/chunk_size
for slot in 0 1; do
  cat "/sys/block/$(disk stripe$slot)/dev" >$md/new_dev
  echo $slot >"$md/dev-$(disk stripe$slot)/slot"
done
echo active >$md/array_state
map leg "$(whole "$(disk mirror1)" linear)"
map mirror "0 16384 raid raid1 2 0 nosync 2 - /dev/$(disk mirror0) - /dev/mapper/leg"

printf '%s\n' INDICES=faults HEALTH_CLEAR_TIME=0.1 >/tmp/conf
elim.disk --config /tmp/conf --interval 0.5 >/tmp/lines 2>/tmp/log &
await reports 0

echo @heavy-load
writers=
for file in /xfs-busy/1 /xfs-busy/2 /ext4-busy/1 /ext4-busy/2; do
  while :; do
    dd if=/dev/zero of=$file bs=1M count=24 conv=fsync 2>/dev/null
    rm $file
  done &
  writers="$writers $!"
done
end=$(($(date +%s) + 14))
while [ "$(date +%s)" -lt $end ]; do
  nodeward health
  sleep 1
done | sort -u
grep fault /tmp/log
# shellcheck disable=SC2086 # several numbers
kill $writers

echo @dead
# XFS shuts itself down when it cannot write its log.
touch /xfs-shut/cached
start_failing xfs-shut "$(disk xfs-shut)"
sync -f /xfs-shut 2>/dev/null
for name in xfs-fails ext4-fails ext4-goes-on; do
  start_failing $name "$(disk $name)"
  # What a job would do.
  echo 3 >/proc/sys/vm/drop_caches
  { mkdir /$name/new && dd if=/dev/zero of=/$name/new/file bs=4k count=1 conv=fsync; } 2>/dev/null
  sync -f /$name 2>/dev/null
  touch /$name/again 2>/dev/null
done
echo test >"/sys/fs/ext4/$(disk ext4-corrupt)/trigger_fs_error"
for name in xfs-removed ext4-removed volume stripe1; do remove "$(disk $name)"; done
start_failing leg "$(disk mirror1)"
dd if=/dev/zero of=/dev/mapper/mirror bs=4k count=1 oflag=direct 2>/dev/null & # with no superblock to mark, it never ends
await reports 10
nodeward health
tail -1 /tmp/lines | sed 's/.* faults/faults/'

echo @hung
mkdir /scratch
hung_fuse /scratch >/tmp/mounted &
server=$!
await test -s /tmp/mounted
fsfreeze --freeze /ext4-busy
printf '%s\n' 'Begin Health' 'CHECK ITEM EXPECT' 'mount /scratch/1 rw' 'mount /scratch/2 rw' 'End Health' >/tmp/rows
nodeward health --config /tmp/rows | grep hung
before=$(stuck)
nodeward health --config /tmp/rows | grep -c hung
[ "$(stuck)" = "$before" ] && echo no more are stuck
await reports 11
grep -c 'fault.*scratch' /tmp/log

echo @released
kill $server
fsfreeze --unfreeze /ext4-busy
await reports 10
tail -1 /tmp/log
echo @end
