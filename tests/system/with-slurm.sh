#!/usr/bin/env bash
# Runs a command beside a one-node SLURM cluster on loopback with two pretend GPUs, then undoes what it set up.
set -euo pipefail

skip() { echo "Skipping the SLURM test: $1."; exit 0; }
[ "$(id -u)" = 0 ] || skip "it needs root"
command -v apt-get >/dev/null || skip "it needs apt"
if command -v sbatch >/dev/null || command -v munged >/dev/null || [ -e /etc/slurm ] || [ -e /etc/munge ] || [ -n "${SLURM_CONF:-}" ]; then
    skip "SLURM or munge is already set up on this machine"
fi

packages() { dpkg-query -W -f '${db:Status-Status} ${binary:Package}\n' | awk '$1 != "not-installed" {print $2}' | sort; }
export DEBIAN_FRONTEND=noninteractive
dir=$(mktemp -d)
chmod 755 "$dir"
packages >"$dir/before"
new_accounts=$(for name in slurm munge; do getent passwd $name >/dev/null || echo $name; done)

clean_up() {
    status=$?
    set +e
    trap - EXIT
    [ "$status" = 0 ] || tail -n 15 "$dir"/*.log
    if [ -e "$dir/slurmd.pid" ]; then
        timeout 20 scancel --user root
        for _ in $(seq 40); do [ -z "$(timeout 20 squeue --noheader)" ] && break; sleep 1; done
    fi
    for daemon in slurmd slurmctld munged; do
        pid=$(cat "$dir/$daemon.pid" 2>/dev/null) || continue
        kill "$pid"
        for _ in $(seq 25); do [ -e "$dir/$daemon.pid" ] || continue 2; sleep 0.2; done
        kill -9 "$pid"
    done
    packages | comm -13 "$dir/before" - | xargs -r apt-get purge -y -qq >"$dir/purge.txt" 2>&1 || { cat "$dir/purge.txt"; status=1; }
    rm -rf /etc/slurm /etc/munge /var/{lib,log}/{slurm,munge} /run/{slurm,munge} "$dir"
    [ -z "${own_policy:-}" ] || rm -f /usr/sbin/policy-rc.d
    for name in $new_accounts; do
        dpkg-statoverride --list | awk -v name="$name" '$1 == name {print $4}' | xargs -rn1 dpkg-statoverride --remove
        userdel "$name" 2>/dev/null
        groupdel "$name" 2>/dev/null
    done
    exit "$status"
}
trap clean_up EXIT
trap 'exit 130' INT TERM

# Keeps the packages from starting their own daemons.
if [ ! -e /usr/sbin/policy-rc.d ]; then
    own_policy=1
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
fi
apt-get update -qq
apt-get install -y -qq --no-install-recommends --no-upgrade slurm-wlm munge >"$dir/apt.log" 2>&1

mkdir -p /etc/slurm "$dir/state" "$dir/spool"
mknod "$dir/gpu0" c 1 3
mknod "$dir/gpu1" c 1 5
echo "Name=gpu File=$dir/gpu[0-1]" >/etc/slurm/gres.conf
cat >/etc/slurm/slurm.conf <<CONF
ClusterName=planted
SlurmUser=root
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket=$dir/munge.sock
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
ReturnToService=2
MinJobAge=3600
KillWait=5
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000 Gres=gpu:2
PartitionName=cpu Nodes=localhost State=UP Default=YES
PartitionName=gpu Nodes=localhost State=UP
CONF
mungekey --create --keyfile "$dir/munge.key"
munged --force --key-file="$dir/munge.key" --socket="$dir/munge.sock" --pid-file="$dir/munged.pid" \
    --log-file="$dir/munged.log" --seed-file="$dir/munged.seed"
slurmctld -L "$dir/slurmctld.log"
slurmd -N localhost -L "$dir/slurmd.log"
for _ in $(seq 30); do [ "$(sinfo --noheader --partition gpu --format %t)" = idle ] && break; sleep 1; done

"$@"
