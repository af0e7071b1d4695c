#include "record/allocation.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "model/job.h"
#include "record/launch.h"

/* Slurm sets only one of these if gres.conf names the vendor, or has it detected. */
static enum vendor find_vendor(void)
{
    bool nvidia = getenv("CUDA_VISIBLE_DEVICES"), amd = getenv("ROCR_VISIBLE_DEVICES"),
         intel = getenv("ZE_AFFINITY_MASK");

    if (nvidia + amd + intel != 1)
        return VENDOR_NONE;
    return nvidia ? VENDOR_NVIDIA : amd ? VENDOR_AMD : VENDOR_INTEL;
}

/* Slurm gives UUIDs for MIG instances, and some releases for every GPU. */
static const char *find_gpus(void)
{
    const char *cuda = getenv("CUDA_VISIBLE_DEVICES");

    return cuda && (strstr(cuda, "GPU-") || strstr(cuda, "MIG-")) ? cuda : getenv("SLURM_JOB_GPUS");
}

bool allocation_from_prolog(int job, struct allocation *allocation, struct error *error)
{
    *allocation = (struct allocation){job, rank_number_in("SLURM_JOB_UID"),
                                      getenv("SLURMD_NODENAME"), find_gpus(), find_vendor()};
    if (geteuid() != 0 || rank_number_in("SLURM_JOB_ID") != job || allocation->uid < 0)
        return FAIL(error, "this works only as root, in the prolog of job %d", job);
    return (allocation->gpus && *allocation->gpus) ||
           FAIL(error, "job %d has no GPU on this node, so it is not recorded", job);
}

struct job allocation_describe(const struct allocation *allocation)
{
    struct job job = launch_describe(JOB_MONITOR, NULL);

    job.allocation = true;
    job.command_start = job.start;
    TEXT_COPY(job.id, job.batch);
    if (allocation->node)
        TEXT_COPY(job.host, allocation->node);
    /* A prolog has its own name for the variable that a job knows as SLURM_RESTART_COUNT. */
    job.attempt = MAX(job.attempt, rank_number_in("SLURM_JOB_RESTART_COUNT"));
    return job;
}

void allocation_add_path(const struct job *job, const char *folder, struct buffer *path)
{
    buffer_printf(path, "%s/%s.%" PRId64 ".%s.gpuwhy", folder ? folder : ALLOCATION_FOLDER,
                  job->batch, job->attempt + 1, text_basename(job->host));
}
