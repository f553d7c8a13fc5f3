#!/bin/sh
# Keeps a job off a part of the fabric that has a fault. In slurm.conf: PrologSlurmctld=/etc/slurm/slurm-prolog.sh
#
# It asks a daemon on the controller's host that was started with --read-only-socket. When it fails, Slurm puts a
# batch job back into the queue, and cancels any other.

fabtop=${FABTOP:-/usr/bin/fabtop}
socket=${FABTOP_SOCKET:-/run/fabtop/read-only}

# Congestion comes from other jobs, and is no reason to hold this one.
findings=$("$fabtop" --attach="$socket" check --hosts "$SLURM_JOB_NODELIST" --ignore congestion 2>&1)
status=$?

if [ "$status" -ne 0 ]; then
    printf '%s\n' "$findings" | logger --tag "fabtop job $SLURM_JOB_ID"
fi

# Status 2 means that fabtop could not tell. To hold jobs then too, end with: exit "$status"
[ "$status" -ne 1 ]
