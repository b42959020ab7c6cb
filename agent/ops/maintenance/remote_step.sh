# shellcheck shell=sh disable=SC2154,SC2317
# What a rollout does on a host. remote_step.cpp sets the variables, and names one of the do_ functions in $step.
# Each may be sent again after a crash, so files on the host record what has been done. The exit status is
# the verdict; the last line printed explains it, and the log's end comes before that.
passed=70 wants_reboot=71 not_yet=72 failed=73 interrupted=74

# A copy stays on the host, for a controller that cannot see our output. Where a scheduler counts the jobs that
# fail, the $usual verdict is told by status 0.
answer() {
  {
    tail -c 60000 "$log" 2>/dev/null
    printf '\n%s\n' "$2"
  } | tee "$copy_of_answer" 2>/dev/null
  exit $(($1 == usual ? 0 : $1))
}

# Some schedulers bring back only our exit status, so that also tells the script's usual ones.
failed_with() { echo $(($1 < 40 ? 80 + $1 : $1 == 126 || $1 == 127 ? $1 - 6 : failed)); }

note() { printf '== %s %s\n' "$(date '+%F %T')" "$1" >>"$log"; }

record() {
  printf '%s\n' "$2" >"$work/$1.new" && sync "$work/$1.new" && mv "$work/$1.new" "$work/$1" && sync "$work"
}

recorded() { cat "$work/$1" 2>/dev/null; }

read_boot_id() {
  boot_id=$(cat "$boot_id_file") && [ -n "$boot_id" ] && return
  answer $failed "cannot read the boot id in $boot_id_file"
}

has_rebooted() {
  read_boot_id
  [ "$boot_id" != "$(recorded started)" ]
}

is_going_down() {
  [ -d /run/systemd/system ] || return
  [ -e /run/systemd/shutdown/scheduled ] || [ "$(systemctl is-system-running 2>/dev/null)" = stopping ]
}

checksum_of_tree() (
  cd "$1" || exit
  {
    find -L . \( -type f -perm -u+x -printf 'x %p\0' \) -o -printf '%y %p\0' | LC_ALL=C sort -z
    find -L . -type f -print0 | LC_ALL=C sort -z | xargs -0r sha256sum || echo unreadable
  } | sha256sum | cut -c 1-64
)

make_private_directory() {
  (umask 077 && mkdir -p "$work") || answer $failed "cannot make $work"
  above=$(cd -P "$work" && pwd)
  while [ -n "$above" ]; do
    weak=$(find "$above" -maxdepth 0 \( ! -uid 0 ! -uid "$(id -u)" -o \
      ! -perm -1000 \( -perm -o+w -o -perm -g+w ! -gid 0 ! -gid "$(id -g)" \) \) -print)
    [ -z "$weak" ] || answer $failed "others can change $weak"
    above=${above%/*}
  done
  copy_of_answer=$work/answer
}

do_checksum() { checksum_of_tree "$source"; }

do_probe() {
  cause=$(ls "$source/." 2>&1 >/dev/null) ||
    answer $failed "it cannot read $source (${cause##*: }); all hosts must share the --stage directory"
  [ "$(checksum_of_tree "$source" 2>>"$log")" = "$checksum" ] ||
    answer $failed "its files in $source differ from those that the rollout began with, or cannot be read"
  answer $passed ""
}

do_stage() {
  exec 9>"$work/lock"
  flock -w 20 9 || answer $not_yet "still copying"
  [ -e "$work/staged" ] && answer $passed ""
  find "$home" -mindepth 4 -maxdepth 4 -path "$home/*/$host/*/files" -exec rm -rf {} +
  mkdir -p "$work/files" "$work/bin"
  if [ -d "$source" ]; then
    cp -RL --preserve=mode,timestamps "$source/." "$work/files"
  elif [ -n "$source" ]; then
    tar -x -p --no-same-owner -f "$source" -C "$work/files" && rm "$source"
  fi >>"$log" 2>&1 || answer $failed "cannot copy $source"
  [ -z "$source" ] || [ "$(checksum_of_tree "$work/files")" = "$checksum" ] ||
    answer $failed "the staged files differ from those that the rollout began with"
  # A script's own `reboot` only asks for one, so that its exit status is known and the step is recorded.
  {
    printf '#!/bin/sh\n: >"%s/asked"\n' "\${0%/*}" >"$work/bin/reboot" &&
      printf '%s' "$script_base64" | base64 -d >"$work/script" &&
      chmod 700 "$work/script" "$work/bin/reboot" && record staged "$checksum"
  } || answer $failed "cannot write in $work"
  answer $passed ""
}

judge_script() {
  status=$(recorded status)
  if [ "$status" = 0 ]; then
    { [ -e "$work/bin/asked" ] || is_going_down || [ "$reboots" = 1 ]; } && answer $wants_reboot ""
    answer $passed ""
  fi
  case $status in
    '' | 129 | 137 | 143) ;;
    *) answer "$(failed_with "$status")" "the script failed with status $status" ;;
  esac
  for _ in $(seq "$((reboots_unseen ? 10 : 0))"); do
    { has_rebooted || is_going_down; } && answer $wants_reboot ""
    sleep 1
  done
  has_rebooted && answer $interrupted "the script was interrupted by a reboot"
  answer $interrupted "the script was interrupted"
}

do_script() {
  # The script inherits the lock, which so lasts as long as it does.
  exec 9>"$work/lock"
  [ -e "$work/status" ] || flock -w 20 9 || [ -e "$work/status" ] || answer $not_yet "the script is running"
  if [ -e "$work/staged" ] && [ ! -e "$work/started" ]; then
    read_boot_id
    record started "$boot_id" || answer $failed "cannot write in $work"
    note "script"
    # shellcheck disable=SC2086 # the shell's options are separate words
    (set -f && cd "$work/files" && PATH=$work/bin:$PATH $shell "$work/script") >>"$log" 2>&1
    record status $?
  fi
  judge_script
}

# One that has outrun its limit may have been declared done.
await_script() {
  [ -e "$work/status" ] || flock -n "$work/lock" true || answer $not_yet "the script is still running"
  # A scheduler may have taken a lost job for one that ended with status 0.
  [ "$retries$reboots_unseen" != 00 ] || [ "$(recorded status)" = 0 ] || answer $failed "the script did not end well"
}

do_reboot() {
  [ "$retries$reboots_unseen" != 00 ] || await_script
  has_rebooted && answer $passed ""
  await_script
  if [ "$(recorded rebooting)" != "$retries" ] && ! is_going_down; then
    note "reboot: $reboot_command"
    sync "$log"
    sh -c "$reboot_command" >>"$log" 2>&1
    status=$?
    [ $status = 0 ] || [ $status -gt 128 ] || is_going_down ||
      answer $failed "the reboot command failed with status $status"
    record rebooting "$retries"
  fi
  answer $not_yet "its boot id is still the old one"
}

do_check() {
  is_going_down && answer $not_yet "the host is shutting down"
  await_script
  check=$(printf %s "$check_base64" | base64 -d) || answer $failed "cannot run base64"
  [ -n "$check" ] || answer $passed ""
  note "check: $check"
  cd "$work/files" 2>/dev/null || cd /
  timeout -k 5 "$check_seconds" sh -c "$check" >>"$log" 2>&1 && answer $passed ""
  answer $not_yet "the check failed with status $?"
}

run_step() {
  # A lost connection or a shutdown must not keep us from recording how the script ended.
  trap : HUP PIPE TERM
  umask 022
  export PATH="$PATH:/usr/sbin:/sbin" NODEWARD_HOST="$host"
  log=$home/$rollout/$host/log
  work=$home/$rollout/$host/$attempt
  copy_of_answer=/dev/null
  [ "$step" = checksum ] || make_private_directory
  "do_$step"
}

run_step </dev/null
