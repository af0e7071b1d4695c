/* How launchers tell a process its rank. The probe uses this header too. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct rank {
    int rank, ranks, local, local_ranks; /* -1 if unknown */
    const char *variable;                /* that gave the rank */
    /* An id that all ranks of this launch share, on every host, and that is unique within the batch
     * job. NULL if the ranks' own launcher gives none; an outer launcher's id is not used. */
    const char *launch;
};

/* The innermost launcher comes first: torchrun may run under mpirun, and mpirun under Slurm. */
static const struct rank_variables {
    const char *rank, *ranks, *local, *local_ranks, *launch;
} rank_variables[] = {
    /* TORCHELASTIC_RUN_ID names no launch: it is whatever --rdzv-id says, by default "none". */
    {"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", NULL},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE", "PMIX_NAMESPACE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK",
     "MV2_COMM_WORLD_LOCAL_SIZE", NULL},
    /* Slurm, PALS and Flux set PMI_RANK too. Only MPICH's own launcher sets MPI_LOCALRANKID. */
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", NULL},
    {"PALS_RANKID", NULL, "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE", "PALS_APID"},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID", NULL, "FLUX_JOB_ID"},
    {"JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_RANK",
     "JSM_NAMESPACE_LOCAL_SIZE", "PMIX_NAMESPACE"},
    {"GPUWHY_RANK", NULL, NULL, NULL, "GPUWHY_JOB"},
    {"PMIX_RANK", NULL, NULL, NULL, "PMIX_NAMESPACE"},
    /* Not SLURM_NTASKS, which a batch script has too. */
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", NULL, "SLURM_STEP_ID"},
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

/* srun's MPI plugins set PMIx's and PALS's variables, and name the launch after Slurm's step:
 * "slurm.pmix.JOB.STEP" and "JOB.STEP". */
static inline bool rank_launch_is_slurm_step(const char *launch)
{
    const char *job = getenv("SLURM_JOB_ID"), *step = getenv("SLURM_STEP_ID");

    if (!launch || !job || !step)
        return false;
    if (strncmp(launch, "slurm.pmix.", strlen("slurm.pmix.")) == 0)
        launch += strlen("slurm.pmix.");
    size_t length = strlen(job);
    return strncmp(launch, job, length) == 0 && launch[length] == '.' &&
           strcmp(launch + length + 1, step) == 0;
}

/* What one launcher's variables say. The rank is -1 if they are absent or make no sense. */
static inline struct rank rank_from_launcher(const struct rank_variables *names)
{
    const char *launch = names->launch ? getenv(names->launch) : NULL;
    bool is_slurm = names == &rank_variables[LAUNCHERS - 1];
    struct rank said = {
        .rank = rank_number_in(names->rank),
        .ranks = rank_number_in(names->ranks),
        .local = rank_number_in(names->local),
        .local_ranks = is_slurm ? rank_count_on_slurm_node() : rank_number_in(names->local_ranks),
        .variable = names->rank,
        .launch = launch && *launch ? launch : NULL,
    };

    if (names->ranks && said.rank >= said.ranks)
        said.rank = -1;
    return said;
}

/* Adds what another set of variables says of the same rank. The first set with a local rank or a
 * launch id is the launcher's own; later ones may be inherited from whatever started the
 * launcher. */
static inline void rank_complete(struct rank *rank, const struct rank *other)
{
    if (other->rank != rank->rank ||
        (rank->ranks > 0 && other->ranks > 0 && other->ranks != rank->ranks))
        return;
    if ((rank->local < 0 && !rank->launch) || rank_launch_is_slurm_step(rank->launch)) {
        rank->ranks = other->ranks > 0 ? other->ranks : rank->ranks;
        rank->local = other->local >= 0 ? other->local : rank->local;
        rank->local_ranks = other->local_ranks > 0 ? other->local_ranks : rank->local_ranks;
        rank->launch = other->launch;
    } else if (rank->local_ranks < 0 && other->local == rank->local && other->local_ranks > 1) {
        /* A count of 1 is what an outer launcher gives to the inner one's daemon. */
        rank->local_ranks = other->local_ranks;
    }
}

static inline struct rank rank_from_environment(void)
{
    struct rank found = {-1, -1, -1, -1, NULL, NULL};

    /* A batch script may export RANK for its own use; torchrun sets LOCAL_RANK too. */
    for (int i = getenv("LOCAL_RANK") ? 0 : 1; i < LAUNCHERS; i++) {
        struct rank said = rank_from_launcher(&rank_variables[i]);
        if (found.rank >= 0)
            rank_complete(&found, &said);
        else if (said.rank >= 0)
            found = said;
    }
    /* Cray's PMI, under whichever launcher. */
    if (found.rank >= 0 && found.local < 0)
        found.local = rank_number_in("PMI_LOCAL_RANK");
    if (found.local >= 0 && found.local_ranks < 0)
        found.local_ranks = rank_number_in("PMI_LOCAL_SIZE");
    return found;
}
