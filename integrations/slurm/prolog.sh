#!/bin/bash
# Slurm's Prolog: has gpuwhy record the job's GPUs on this node. See docs/cluster.md.
#
# A prolog that fails drains its node, and one that waits holds up its job. So this only makes a file
# in /run, which epilog.sh deletes to end the recording, and leaves the rest to the background.
exec </dev/null >/dev/null 2>&1
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
[[ -n $SLURM_JOB_GPUS ]] || exit 0
running=/run/gpuwhy/$SLURM_JOB_ID.$SLURMD_NODENAME

record() {
    options=()
    # shellcheck source=/dev/null
    [[ -e /etc/default/gpuwhy ]] && source /etc/default/gpuwhy
    gpuwhy monitor --slurm-job "$SLURM_JOB_ID" --while "$running" --detach "${options[@]}" \
        2>&1 >/dev/null | logger --tag "gpuwhy-job-$SLURM_JOB_ID"
}

cd / || exit 0
umask 077
mkdir -p /run/gpuwhy
rm -f "$running" # An earlier attempt's, if its epilog never ran.
touch "$running"
set -m # slurmd kills this script's process group, so the rest gets its own.
record &
exit 0
