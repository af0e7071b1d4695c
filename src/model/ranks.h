/* How launchers tell a process its rank. The probe uses this header too. */
#pragma once

#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct rank {
    int rank, ranks, local, local_ranks; /* -1 if unknown */
    const char *variable;                /* that gave the rank */
};

/* The innermost launcher comes first: torchrun may run under mpirun, and mpirun under Slurm. */
static const struct rank_variables {
    const char *rank, *ranks, *local, *local_ranks;
} rank_variables[] = {
    {"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK",
     "MV2_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"PALS_RANKID", NULL, "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID", NULL},
    {"GPUWHY_RANK", NULL, NULL, NULL},
    /* Not SLURM_NTASKS, which a batch script has too. */
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", NULL},
};

enum { LAUNCHERS = sizeof rank_variables / sizeof *rank_variables };

static inline int rank_number_in(const char *variable)
{
    const char *text = variable ? getenv(variable) : NULL;
    char *end = NULL;
    long number = text && *text ? strtol(text, &end, 10) : -1;

    return number >= 0 && number < INT_MAX && !*end ? (int)number : -1;
}

/* Slurm lists each node's count, as in "4(x3),2". */
static inline int rank_count_on_slurm_node(void)
{
    char *at = getenv("SLURM_STEP_TASKS_PER_NODE");

    for (long node = rank_number_in("SLURM_NODEID"); at && node >= 0;) {
        long count = strtol(at, &at, 10),
             nodes = at[0] == '(' && at[1] == 'x' ? strtol(at + 2, &at, 10) : 1;
        if (node < nodes)
            return count > 0 && count < INT_MAX ? (int)count : -1;
        node -= nodes > 0 ? nodes : 1;
        at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL;
    }
    return -1;
}

static inline struct rank rank_from_environment(void)
{
    struct rank found = {-1, -1, -1, -1, NULL};

    /* A batch script may export RANK for its own use; torchrun sets LOCAL_RANK too. */
    for (int i = getenv("LOCAL_RANK") ? 0 : 1; i < LAUNCHERS; i++) {
        const struct rank_variables *names = &rank_variables[i];
        struct rank said = {
            rank_number_in(names->rank), rank_number_in(names->ranks), rank_number_in(names->local),
            i == LAUNCHERS - 1 ? rank_count_on_slurm_node() : rank_number_in(names->local_ranks),
            names->rank};
        if (said.rank < 0 || (names->ranks && said.rank >= said.ranks))
            continue;
        if (found.rank < 0)
            found = said;
        /* Slurm, PALS and Flux set PMI_RANK too, but keep their own name for the local rank. */
        if (found.local < 0 && said.rank == found.rank) {
            found.local = said.local;
            found.local_ranks = said.local_ranks;
        }
    }
    return found;
}
