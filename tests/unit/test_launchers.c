/* What each launcher's variables mean, alone and inside another launcher. */
#include "base/memory.h"
#include "model/ranks.h"
#include "unit.h"

#define STEP " SLURM_JOB_ID=7 SLURM_STEP_ID=2 SLURM_NODEID=0"
#define SRUN \
    STEP " SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=1 SLURM_STEP_TASKS_PER_NODE=4(x2)"
#define SHELL_OF(tasks)                                                 \
    STEP " SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_STEP_NUM_TASKS=" #tasks \
         " SLURM_STEP_TASKS_PER_NODE=1(x" #tasks ")"

static const struct example {
    const char *environment;
    int rank, ranks, local, local_ranks;
    const char *launch;
} examples[] = {
    {"RANK=3 PMI_LOCAL_RANK=1", -1, -1, -1, -1, ""},
    {SRUN, 5, 8, 1, 4, "2"},
    {"PMI_RANK=5 PMI_SIZE=8" SRUN, 5, 8, 1, 4, "2"},
    {"PMIX_RANK=5 PMIX_NAMESPACE=slurm.pmix.7.2" SRUN, 5, 8, 1, 4, "2"},
    {"PMI_RANK=5 PMI_SIZE=8 PALS_RANKID=5 PALS_LOCAL_RANKID=1 PALS_APID=7.2" SRUN, 5, 8, 1, 4, "2"},
    {"PALS_RANKID=5 PALS_LOCAL_RANKID=1" SRUN, 5, -1, 1, 4, ""},
    {"PALS_RANKID=5 PALS_LOCAL_RANKID=1 PMI_LOCAL_SIZE=4 PALS_APID=a1", 5, -1, 1, 4, "a1"},
    {"PMI_RANK=5 PMI_SIZE=8 PMI_LOCAL_RANK=1 PMI_LOCAL_SIZE=4", 5, 8, 1, 4, ""},
    {"JSM_NAMESPACE_RANK=5 JSM_NAMESPACE_SIZE=8 JSM_NAMESPACE_LOCAL_RANK=1 "
     "JSM_NAMESPACE_LOCAL_SIZE=4 PMIX_RANK=5 PMIX_NAMESPACE=3",
     5, 8, 1, 4, "3"},
    {"PMIX_RANK=5", 5, -1, -1, -1, ""},

    /* An inner launcher's rank 0 has the number of the task that it inherits from. */
    {"PMI_RANK=0 PMI_SIZE=2 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=2" SHELL_OF(1), 0, 2, 0, 2, ""},
    {"PMI_RANK=0 PMI_SIZE=2 MPI_LOCALRANKID=0 MPI_LOCALNRANKS=2" SHELL_OF(2), 0, 2, 0, 2, ""},
    {"PMI_RANK=0 PMI_SIZE=2" SHELL_OF(1), 0, 2, -1, -1, ""},
    {"PMIX_RANK=0 PMIX_NAMESPACE=prterun-n1-9@1" SHELL_OF(1), 0, -1, -1, -1, "prterun-n1-9@1"},
    {"OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_RANK=0 "
     "OMPI_COMM_WORLD_LOCAL_SIZE=2 PMIX_RANK=0 PMIX_NAMESPACE=99" SHELL_OF(2),
     0, 2, 0, 2, "99"},
    {"PMI_RANK=0 PMI_SIZE=2 FLUX_TASK_RANK=0 FLUX_JOB_SIZE=2 FLUX_TASK_LOCAL_ID=0 "
     "FLUX_JOB_ID=f2" SHELL_OF(2),
     0, 2, 0, -1, "f2"},
    {"RANK=0 WORLD_SIZE=2 LOCAL_RANK=0 LOCAL_WORLD_SIZE=2 TORCHELASTIC_RUN_ID=none" SHELL_OF(2), 0,
     2, 0, 2, ""},
};

TEST(every_launcher)
{
    for (const struct example *at = examples; at < examples + LENGTH(examples); at++) {
        char *words = strdup(at->environment);

        clearenv();
        for (char *rest = words, *word; (word = strsep(&rest, " "));)
            putenv(word);
        struct rank rank = rank_from_environment();
        const char *launch = rank.launch ? rank.launch : "";
        if (rank.rank != at->rank || rank.ranks != at->ranks || rank.local != at->local ||
            rank.local_ranks != at->local_ranks || strcmp(launch, at->launch) != 0)
            fail_msg("%s gives %d of %d, locally %d of %d, in '%s'", at->environment, rank.rank,
                     rank.ranks, rank.local, rank.local_ranks, launch);
        clearenv();
        free(words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_launcher)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
