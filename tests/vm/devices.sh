#!/bin/sh
# Runs in the guest. test_devices.py checks what each step prints.
# shellcheck disable=SC2016 # the tasks' own shells expand their variables
set -f
step() { echo "@$1"; }
local_core='affinity[core:membind=localonly]'

# Two displays play NVIDIA's GPUs. Their minor numbers are not in PCI order.
echo 0x10de >/tmp/vendor
echo 0x030200 >/tmp/class
mount -t tmpfs none /proc/driver
# ADDRESS UUID MINOR
play_gpu() {
  for name in vendor class; do mount --bind /tmp/$name "/sys/bus/pci/devices/$1/$name"; done
  mkdir -p "/proc/driver/nvidia/gpus/$1"
  printf 'GPU UUID: \t %s\nDevice Minor: \t %s\n' "$2" "$3" >"/proc/driver/nvidia/gpus/$1/information"
  # The numbers of /dev/null and /dev/zero, so that the files can be opened.
  mknod "/dev/nvidia$3" c 1 $((3 + 2 * $3))
}
play_gpu 0000:21:00.0 GPU-aaaa 1
play_gpu 0000:41:00.0 GPU-bbbb 0

step near-gpu
nodeward-bind --near gpu:strict -n 2 --spawn sh -c 'echo $NODEWARD_RANK $NODEWARD_GPU_UUIDS $(probe)' | sort
step near-nic
nodeward-bind --near nic -R "$local_core" probe
step uuid
CUDA_VISIBLE_DEVICES=GPU-bb nodeward-bind --near gpu -R "$local_core" probe
step hbm
nodeward-bind --hbm only -R 'affinity[core]' probe
nodeward-bind --hbm prefer probe

step device-cgroup
mkdir /tmp/devices
mount -t cgroup -o devices none /tmp/devices
mkdir /tmp/devices/job
echo 'c 1:5 rwm' >/tmp/devices/job/devices.deny
(
  echo 0 >/tmp/devices/job/cgroup.procs
  CUDA_VISIBLE_DEVICES=0 nodeward-bind --near gpu sh -c 'echo $NODEWARD_GPUS $NODEWARD_GPU_INDICES $(probe)'
)

step audit
nodeward-bind -R "$local_core" sh -c 'probe; exec 3</dev/nvidia1; nodeward audit 3<&-; true'

step capture
nodeward capture --interval 0.1 /tmp/capture >/dev/null
CUDA_VISIBLE_DEVICES=GPU-b nodeward-bind --near gpu --hbm only --dry-run --topology /tmp/capture/topology.xml | tail -n 1
step end
