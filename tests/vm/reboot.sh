#!/bin/bash
# Runs at each boot of the full guest. The node that is rebooted also holds the dispatcher and the controller.
set -u
PATH=/usr/libexec/nodeward/lsf-bin:$PATH

await() { until nodeward maintain status | grep -q "$1"; do sleep 1; done; }
host_status() { bhosts -w 2>/dev/null | awk '$1 == "node" {print $2}'; }

if [[ ! -e /root/first-boot ]]; then
  cp /proc/sys/kernel/random/boot_id /root/first-boot
  dpkg -i /job/packages/*.deb >/dev/null || exit
  printf 'DISPATCHER=Y\nMAINTAIN_POLL=1\n' >/etc/nodeward/nodeward.conf
  echo LSF_ROOT_REX=local >/etc/nodeward/lsf.conf
  systemctl enable --quiet --now nodewardd
  until [[ $(host_status) == ok ]]; do sleep 1; done
  # The script upgrades the very dispatcher and controller that run it.
  printf '#!/bin/sh -e\ndpkg -i /job/newer/*.deb\necho upgraded >>/root/upgrades\nreboot\n' >/root/up.sh
  nodeward maintain start --hosts node --script /root/up.sh --check 'test -e /root/healthy' --check-limit 1s ||
    exit
  sleep 300
  exit 1
fi

cmp -s /proc/sys/kernel/random/boot_id /root/first-boot || echo "new boot id"
# Nothing here resumes the rollout: the service must.
await 'node  *failed'
nodeward maintain status | grep -o -m 1 'the check failed'
echo "after the failed check: $(host_status)"
touch /root/healthy
nodeward maintain retry --wait >/dev/null
echo "retry: $?"
echo "after the passed check: $(host_status)"
cat /root/upgrades
