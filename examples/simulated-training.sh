#!/usr/bin/env bash
# The job that scripts/demo runs where there is no GPU. It tells the NVML double how busy each of
# four GPUs is, through the file named by SIM_JOBS, in the phases of a data-parallel training run.
set -euo pipefail

# phase SECONDS MIB UTILISATION...
phase() {
    local seconds=$1 memory=$2 gpu=0 utilisation
    for utilisation in "${@:3}"; do
        echo "$$ $gpu $((memory + (gpu ? 0 : memory / 8))) $utilisation"
        gpu=$((gpu + 1))
    done >"$SIM_JOBS.new"
    mv "$SIM_JOBS.new" "$SIM_JOBS"
    sleep "$seconds"
}

load_data() {
    local end=$((SECONDS + $1))
    while ((SECONDS < end)); do :; done
}

echo "loading data"
load_data 3
phase 0.6 9000 6 6 6 6
for epoch in 1 2 3; do
    echo "epoch $epoch"
    phase 2.4 $((46000 + 1500 * epoch)) 96 92 88 71
    phase 0.7 $((46000 + 1500 * epoch)) 44 0 0 0
done
echo "saving the model"
phase 1 9000 0 0 0 0
