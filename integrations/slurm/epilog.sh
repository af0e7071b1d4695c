#!/bin/bash
# Slurm's Epilog: ends the recording that prolog.sh began. See docs/cluster.md.
PATH=/usr/bin:/bin
rm -f "/run/gpuwhy/$SLURM_JOB_ID.$SLURMD_NODENAME" 2>/dev/null
exit 0
