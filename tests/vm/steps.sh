# shellcheck shell=bash
# For scripts that run as root in the full guest. Each step prints "step NAME", and the first that fails ends the script.
set -eEu
trap 'echo "failed at line $LINENO: $BASH_COMMAND"; journalctl -n 30 -u nodewardd; bjobs -u all -a -l' ERR
export PATH=/usr/libexec/nodeward/lsf-bin:$PATH

eventually() {
  local limit=$((SECONDS + 90))
  until "$@"; do
    ((SECONDS < limit))
    sleep 0.3
  done
}
as() { env -C "/home/$1" HOME="/home/$1" setpriv --reuid "$1" --regid "$1" --init-groups "${@:2}"; }
unit() { systemctl show -P "$1" nodewardd; }
unit_has() { [[ $(unit "$1") == *"$2"* ]]; }
job_is() { [[ $(bjobs -noheader -o "$2" "$1") == *"$3"* ]]; }
logged() { [[ $(journalctl -o cat -u nodewardd) == *"$1"* ]]; }
load_is() { lsload -noheader -o 'diskut ssdut' | awk "{ exit !(\$1 != \"-\" && \$2 != \"-\" && $1) }"; }
fails() { ! "$@"; }
