#!/bin/bash
# Builds the full guest's disk in the current directory, as root.img. Needs root on Debian 12.
set -euo pipefail

packages=systemd,systemd-sysv,dbus,udev,kmod,procps,util-linux,fio,dmsetup
# What nodeward's packages depend on: the guest has no network to fetch it from.
packages+=,libhwloc15,libsqlite3-0,libssl3,libspdlog1.10,libfmt9,libsystemd0
sources=/etc/apt/sources.list.d/debian.sources
[[ -s $sources ]] || sources=/etc/apt/sources.list
mmdebstrap --quiet --variant=essential --include=$packages --dpkgopt=force-unsafe-io \
  --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*' bookworm root - <$sources

mkdir root/job

cat >root/run-job <<'END'
#!/bin/bash
port() {
  until name=$(grep -lx "$1" /sys/class/virtio-ports/*/name); do sleep 0.1; done
  name=${name%/name}
  echo "/dev/${name##*/}"
}
# A port can be opened only once, and the job's children may outlive it: so one reader copies from a file.
: >/run/job.out
bash /job/job.sh >>/run/job.out 2>&1 &
tail -c +1 -f -s 0.2 --pid=$! /run/job.out >"$(port out)"
wait $!
status=$?
# 194 asks to be run again after a reboot; so does being ended by one.
((status == 194 || status == 143)) && exit 0
echo $status >"$(port status)"
systemctl poweroff -ff
END
chmod +x root/run-job
cat >root/etc/systemd/system/job.service <<'END'
[Unit]
After=multi-user.target
[Service]
ExecStart=/run-job
WorkingDirectory=/root
Environment=HOME=/root
[Install]
WantedBy=multi-user.target
END
systemctl --quiet --root=root enable job
systemctl --quiet --root=root mask getty.target fio.service {dpkg-db-backup,fstrim,e2scrub_all}.timer \
  e2scrub_reap.service systemd-pstore.service
for user in alice bob; do chroot root useradd --create-home $user; done
echo node >root/etc/hostname
echo '127.0.0.1 localhost node' >root/etc/hosts
: >root/etc/resolv.conf
tr -d - </proc/sys/kernel/random/uuid >root/etc/machine-id
touch root/{etc,var}/.updated
mke2fs -q -t ext4 -E lazy_itable_init=0 -d root root.img 1G
rm -r root
