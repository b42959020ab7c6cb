#!/bin/bash
# nodewardd under systemd, with cgroup v2.
# shellcheck source=tests/vm/steps.sh
source /job/steps.sh

echo step the packaged service runs no jobs
dpkg -i /job/packages/*.deb >/dev/null
systemctl start nodewardd
unit_has StatusText 'running no jobs'
[[ $(as alice bsub true 2>&1 || true) == *DISPATCHER=Y* ]]

echo step the socket starts the service, which logs to the journal
mkdir -p /run/systemd/system/nodewardd.service.d
printf '%s\n' DISPATCHER=Y INTERVAL=2 'Begin Disks' 'DEVICES USE' 'vd* exclude' 'End Disks' >/etc/nodeward/nodeward.conf
printf '%s\n' 'Begin Host' 'HOST_NAME MXJ' 'default 8' 'End Host' >/etc/nodeward/lsb.hosts
printf '[Service]\nWatchdogSec=15\n' >/run/systemd/system/nodewardd.service.d/quick.conf
systemctl stop nodewardd
systemctl daemon-reload
as alice lsid
unit_has ActiveState active
eventually logged 'jobs get cgroups in nodeward-jobs.scope'
[[ $(journalctl -o export -u nodewardd _COMM=nodewardd) == *_TRANSPORT=journal* ]]

echo step two users, each in a cgroup outside the service
# shellcheck disable=SC2016 # the jobs' own shells expand these
for user in alice bob; do
  as $user bsub -N -o out -R 'affinity[core:membind=localonly]' '
    taskset -pc 0-1 $$ >/dev/null; id -un; cat /proc/self/cgroup; grep _allowed_list /proc/self/status
    { echo 0-1 >/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/cpuset.cpus; } 2>/dev/null || echo confined
    setsid sleep 1001 & until [ -e go ]; do sleep 0.5; done; exit 4'
  eventually grep -qs confined /home/$user/out
  grep -qx $user /home/$user/out
  grep -q '^0::/system.slice/nodeward-jobs.scope/job\.' /home/$user/out
done
fails as bob bkill 1
eventually unit_has StatusText '2 started'

echo step a cpuset that cannot be widened
[[ $(awk '/_allowed_list/ { printf "%s ", $2 }' /home/{alice,bob}/out) =~ ^(0\ 0\ 1\ 1|1\ 1\ 0\ 0)\ $ ]]
nodeward audit

echo step jobs outlive a restart, a kill and the watchdog
systemctl restart nodewardd
for signal in KILL STOP; do
  restarts=$(unit NRestarts)
  kill -$signal "$(unit MainPID)"
  eventually unit_has NRestarts $((restarts + 1))
  job_is 1 stat RUN
done
logged 'Watchdog timeout'
systemctl stop nodewardd
as alice touch go
eventually fails pgrep -u alice
job_is 1 'stat exit_code' 'EXIT 4'
job_is 2 stat RUN
as bob bkill -s KILL 2
eventually job_is 2 stat EXIT
fails pgrep -f 'sleep 1001'
eventually fails compgen -G '/sys/fs/cgroup/system.slice/nodeward-jobs.scope/job.*'

echo step the memory limit
fails as alice bsub -K -M 30MB 'dd if=/dev/zero of=/dev/null bs=100M count=1; sleep 100'
job_is 3 exit_reason TERM_MEMLIMIT

echo step reload
printf '%s\n' 'Begin Queue' 'QUEUE_NAME = fresh' 'End Queue' >/etc/nodeward/lsb.queues
systemctl reload nodewardd
eventually bqueues fresh

echo step fio on the hard disk moves diskut and not ssdut
eventually load_is "\$1 < 5"
fio --name=load --filename="$(echo /dev/disk/by-id/*_hdd)" --direct=1 --rw=randread --time_based --runtime=120 >/dev/null &
eventually load_is "\$1 > 50 && \$2 < 5"
kill $!

echo step the user unit
# The guest has no pam_systemd to set this.
mkdir /run/systemd/system/user@.service.d
printf '[Service]\nEnvironment=XDG_RUNTIME_DIR=/run/user/%%i\n' >/run/systemd/system/user@.service.d/home.conf
systemctl daemon-reload
systemctl start "user@$(id -u bob)"
as_bob() { as bob env XDG_RUNTIME_DIR="/run/user/$(id -u bob)" "$@"; }
as_bob systemctl --user start nodewardd
[[ $(as bob bsub -K true) == 'Job <1> is submitted to default queue <normal>.' ]]

echo step the watchdog stayed quiet while the daemon was well
[[ $(journalctl -o cat -u nodewardd | grep -c 'Watchdog timeout') == 1 ]]
