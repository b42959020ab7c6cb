#!/bin/bash
# The packages from installation to purge, with an administrator's work on one host in between.
# shellcheck source=tests/vm/steps.sh
source /job/steps.sh

no_port_is_open() { [[ -z $(awk 'FNR > 1' /proc/net/{tcp,tcp6,udp,udp6}) ]]; }
# A command that waits at the gate of that name, until `open` opens it. Polling would slow the whole guest.
waits_for() { mkfifo -m 666 "/tmp/$1" && echo "read -r _ </tmp/$1"; }
open() { timeout 90 sh -c "echo >/tmp/$1"; }
conf=/opt/lsf/conf

echo step the ELIM alone
dpkg -i /job/packages/nodeward-elim_*.deb >/dev/null
[[ $(as alice elim.disk --count 1) =~ ^2\ diskut\ [0-9.]+\ ssdut\ [0-9.]+$ ]]
# The packaged nodeward.conf does not hide a site's.
echo INDICES=diskq >nodeward.conf
[[ $(LSF_ENVDIR=$PWD elim.disk --count 1) == *diskq* ]]

echo step the wrapper, with no daemon
dpkg -i /job/packages/nodeward-bind_*.deb >/dev/null
[[ $(stat -c '%a %U' /run/nodeward/ledger) == '1777 root' ]]
bind=(nodeward-bind -R 'affinity[core:membind=localonly]')
# Each user's launch sees the other's claim.
as alice "${bind[@]}" sh -c "grep Cpus_allowed_list /proc/self/status >mask; $(waits_for unbind)" &
eventually grep -qs '\s0$' /home/alice/mask
[[ $(as bob "${bind[@]}" head -n 1 /proc/self/numa_maps) == *' bind:1 '* ]]
open unbind
wait $!
fails test -e /usr/bin/nodeward -o -e /usr/bin/nodewardd

echo step installing the rest starts nothing, opens no port and shadows no LSF
dpkg -i /job/packages/nodeward{-cli,}_*.deb >/dev/null
[[ $(systemctl is-enabled nodewardd.{service,socket} | xargs) == 'disabled disabled' ]]
fails pgrep nodeward
no_port_is_open
fails env PATH=/usr/sbin:/usr/bin sh -c 'command -v bsub'

echo step a site without the indices
mkdir -p $conf /opt/lsf/etc
printf '%s\n' LSF_TOP=/opt/lsf LSF_VERSION=10.1 LSF_CONFDIR=$conf LSF_SERVERDIR=/opt/lsf/etc >$conf/lsf.conf
printf '%s\n' 'Begin Cluster' ClusterName lab 'End Cluster' 'Begin Resource' \
  'RESOURCENAME TYPE INTERVAL INCREASING DESCRIPTION' 'ib Boolean () () (InfiniBand)' 'End Resource' >$conf/lsf.shared
printf '%s\n' 'Begin Host' 'HOSTNAME model type server RESOURCES' 'node ! ! 1 (ib)' 'End Host' >$conf/lsf.cluster.lab
printf 'Begin Queue\nQUEUE_NAME = %s\nPRIORITY = %s\nEnd Queue\n' normal 30 e52680v3ib 10 >$conf/lsb.queues
echo LSF_ENVDIR=$conf >>/etc/default/nodeward
printf '%s\n' DISPATCHER=Y INTERVAL=2 'Begin Disks' 'DEVICES USE' 'vd* exclude' 'End Disks' >>/etc/nodeward/nodeward.conf
systemctl enable --quiet --now nodewardd
[[ $(lsid) == *lab* && $(lsload -l) != *diskut* ]]
no_port_is_open

echo step disk load as a scheduling resource
[[ $(nodeward doctor --conf $conf || true) == *'diskut is not declared'* ]]
nodeward setup lsf --conf $conf --apply
nodeward doctor --conf $conf
cmp /opt/lsf/etc/elim.disk /usr/libexec/nodeward/elim.disk
lsadmin limrestart
[[ $(lsload -l) == *diskut*ssdut* ]]
eventually load_is "\$1 < 5"
as alice bsub -K -R 'order[diskut]' true
as alice bsub -R 'rusage[diskut=10]' "$(waits_for release)"
as bob bsub -R 'select[diskut < 10]' true
[[ $(bjobs -p 3) == *'+ 10 reserved'* ]]
load_is "\$1 < 5"
open release
eventually job_is 3 stat DONE

echo step NUMA affinity
cat >$conf/lsb.hosts <<'END'
Begin Host
HOST_NAME MXJ   r1m     pg    ls    tmp  DISPATCH_WINDOW  AFFINITY
default    !    ()      ()    ()     ()     ()            (Y)
End Host
END
badmin reconfig
[[ $(bhosts -l -aff) == *'AFFINITY: Enabled'* ]]
as alice bsub -K -N -o bound -R "affinity[core:membind=localprefer:distribute=pack]" \
  'grep Cpus_allowed_list /proc/self/status; head -n 1 /proc/self/numa_maps'
[[ $(xargs </home/alice/bound) =~ ^Cpus_allowed_list:\ ([01])\ .*\ prefer:([01])\  ]]
[[ ${BASH_REMATCH[1]} == "${BASH_REMATCH[2]}" ]]

echo step maintenance as a job
sed -i 's/^default    !/default   24/' $conf/lsb.hosts
fails bsub true
echo LSF_ROOT_REX=local >>$conf/lsf.conf
badmin mbdrestart
lsadmin resrestart all
# It stops short of the reboot, which reboot.sh has.
mkdir /root/mellanox
printf '#!/bin/sh\nbhosts -w\n' >/root/mellanox/up.sh
chmod +x /root/mellanox/up.sh
i=node
bsub -q e52680v3ib -n 24 -m $i -o $i "badmin hclose $i;/root/mellanox/up.sh;badmin hopen $i"
eventually job_is 5 stat DONE
[[ $(<$i) == *'Close <node>'*closed_Adm*'Open <node>'* && $(bhosts -w) == *' ok '* ]]

echo step an upgrade keeps the settings, the history and a running job
as alice bsub -R 'affinity[core]' "$(waits_for upgraded); exit 7"
as bob bsub "$(waits_for removed); touch survived"
eventually job_is 7 stat RUN
settings=$(cat /etc/nodeward/nodeward.conf /etc/default/nodeward)
daemon=$(unit MainPID)
socket=$(systemctl show -P InvocationID nodewardd.socket)
dpkg -i /job/newer/*.deb >/dev/null
[[ $(dpkg-query -W -f '${Version}' nodeward) == *+newer ]]
[[ $(unit MainPID) != "$daemon" && /proc/$(unit MainPID)/exe -ef /usr/bin/nodewardd ]]
[[ $(systemctl show -P InvocationID nodewardd.socket) == "$socket" ]]
[[ $(cat /etc/nodeward/nodeward.conf /etc/default/nodeward) == "$settings" ]]
unit_has UnitFileState enabled
job_is 1 stat DONE
job_is 6 stat RUN
[[ $(nodeward topology) == *alice* ]]
open upgraded
eventually job_is 6 'stat exit_code' 'EXIT 7'
as alice bsub -K true

echo step removal stops the daemon, but not a job
nodeward keygen /etc/nodeward/key
LSF_ENVDIR=$conf nodeward maintain start --hosts node --script /root/mellanox/up.sh
LSF_ENVDIR=$conf nodeward maintain cancel --wait || [[ $(nodeward maintain status) == *cancelled* ]]
dpkg -r nodeward nodeward-{cli,bind,elim} >/dev/null
fails pgrep -x nodewardd
fails systemctl is-active --quiet nodewardd.{service,socket}
test -s /var/lib/nodeward/jobs.db -a -s /etc/nodeward/nodeward.conf -a -d /var/lib/nodeward/maintenance
open removed
eventually test -e /home/bob/survived
eventually fails pgrep -x shepherd

echo step a purge leaves nothing of ours, and all of the site
touch /var/lib/nodeward/site-notes
find /opt/lsf -type f -exec md5sum {} + >site.md5
dpkg -P nodeward nodeward-{cli,bind,elim} >/dev/null
diff <(find /etc /run /usr /var -path '*nodeward*' -o -name 'elim.disk*') \
  <(printf '%s\n' /var/lib/nodeward{,/site-notes})
md5sum --quiet -c site.md5
