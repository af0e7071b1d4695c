#include "record/bind.h"

#include <string.h>

#include "base/text.h"
#include "place/distribution.h"
#include "place/tree.h"
#include "record/inventory.h"
#include "record/launch.h"

static const char *launcher_advice(const struct rank *rank)
{
    const char *variable = rank->variable ? rank->variable : "";

    if (text_after(variable, "OMPI_"))
        return " Give mpirun --bind-to none, or --map-by socket.";
    if (rank->rank >= 0 && getenv("SLURM_STEP_ID") && !getenv("MPI_LOCALRANKID"))
        return " Give srun --cpu-bind=none or -m block:cyclic; for part of a node, "
               "--gres-flags=enforce-binding.";
    if (text_equal(variable, "PMI_RANK") || text_after(variable, "MV2_"))
        return " Give mpiexec -bind-to none (for Intel MPI, set I_MPI_PIN=0).";
    return text_after(variable, "PALS_")   ? " Give mpiexec --cpu-bind none."
           : text_after(variable, "FLUX_") ? " Give flux run -o cpu-affinity=off."
                                           : "";
}

static void warn_if_far(const struct bind_options *options, const struct rank *rank,
                        const struct rank_binding *binding)
{
    char cpus[64];

    machine_format_list(binding->allowed, cpus, sizeof cpus);
    if (binding->distance == FAR)
        options->warn(
            "none of the allowed cores (%s) is near GPU %d, so its copies will cross sockets.%s",
            cpus, binding->gpu->device.index, launcher_advice(rank));
}

static void describe_plan(const struct distribution *distribution, enum visibility visibility,
                          struct buffer *out)
{
    struct buffer variables = {0};

    for (size_t i = 0; i < distribution->bindings.count; i++) {
        const struct rank_binding *binding = &distribution->bindings.at[i];
        char cpus[1024];
        if (!distribution->simulated_ranks && i != distribution->ours)
            continue;
        machine_format_list(binding->cpus, cpus, sizeof cpus);
        buffer_printf(out, "rank %zu: GPU %d (%s)",
                      distribution->simulated_ranks ? i : (size_t)MAX(distribution->rank.local, 0),
                      binding->gpu->device.index, binding->gpu->device.pci);
        if (binding->gpu->part >= 0 && binding->gpu->device.partitions > 1)
            buffer_printf(out, ", %s %d", tree_part_name(binding->gpu), binding->gpu->part);
        buffer_printf(out, ", CPUs %s%s", cpus, binding->distance == FAR ? " (none is near)" : "");
        variables.size = 0;
        binding_variables(distribution->machine, binding->gpu, visibility, &variables);
        for (char *rest = buffer_text(&variables), *line; (line = strsep(&rest, "\n"));) {
            buffer_add_text(out, strchr(line, '=') ? ", " : "");
            text_add_printable(out, strchr(line, '=') ? line : "", SIZE_MAX);
        }
        buffer_add_char(out, '\n');
    }
    buffer_free(&variables);
}

/* A launcher's ranks would all inherit its one GPU. */
static bool wraps_a_launcher(const struct bind_options *options, struct error *error)
{
    enum launcher kind =
        options->command && !options->gpu ? launch_kind(options->command) : LAUNCHER_NONE;

    if (kind == LAUNCHER_TORCH)
        error_set(error, "all of torchrun's ranks would get one GPU; use: torchrun ... --no-python "
                         "gpuwhy bind python SCRIPT");
    else if (kind == LAUNCHER_MPI)
        error_set(error,
                  "all of the launcher's ranks would get one GPU; use: %s ... gpuwhy bind PROGRAM",
                  text_basename(options->command[0]));
    return kind != LAUNCHER_NONE;
}

static struct rank find_rank(void)
{
    struct rank rank = rank_from_environment();

    /* Other launchers of PyTorch's kind set no more than LOCAL_RANK. */
    if (rank.rank < 0 && rank_number_in("LOCAL_RANK") >= 0)
        return rank_from_launcher(&rank_variables[0]);
    return rank;
}

static void carry_out(const struct bind_options *options, const struct distribution *distribution,
                      struct buffer *plan)
{
    const struct rank_binding *ours = &distribution->bindings.at[distribution->ours];
    enum visibility visibility =
        distribution->keeps_gpu_list ? LIST_UNTOUCHED : options->visibility;
    struct error error;

    if (options->dry_run) {
        describe_plan(distribution, visibility, plan);
        return;
    }
    warn_if_far(options, &distribution->rank, ours);
    if (!binding_apply(distribution->machine, ours, visibility, &error))
        options->warn("%s", error.message);
}

static enum bind_result bind_on(const struct machine *machine, const struct bind_options *options,
                                struct buffer *plan, struct error *error)
{
    struct job job = launch_describe(JOB_RUN, NULL);
    char name[sizeof job.id + sizeof job.host];
    struct distribution distribution = {
        .machine = machine,
        .rank = find_rank(),
        .job = name,
        .gpu = options->gpu ? distribution_find_gpu(machine, options->gpu) : NULL,
        .simulated_ranks = options->ranks,
    };
    enum bind_result result = BIND_FAILED;

    TEXT_FORMAT(name, "%s-%s", job.id, job.host);
    if (wraps_a_launcher(options, error))
        return BIND_FAILED;
    if (distribution_find_candidates(&distribution, error))
        result = options->gpu && !distribution.gpu ? BIND_NO_SUCH_GPU : BIND_DONE;
    if (result == BIND_DONE) {
        distribution_make(&distribution);
        carry_out(options, &distribution, plan);
    }
    distribution_free(&distribution);
    return result;
}

enum bind_result bind_process(const struct bind_options *options, struct buffer *plan)
{
    struct inventory inventory;
    struct machine machine = {0};
    struct error error;
    enum bind_result result = BIND_FAILED;

    if (inventory_take(&inventory, false, &error) &&
        machine_load(&machine, inventory.devices.at, inventory.devices.count, &error))
        result = bind_on(&machine, options, plan, &error);
    if (result == BIND_FAILED)
        options->warn("%s%s", options->dry_run ? "" : "nothing was bound: ", error.message);
    machine_free(&machine);
    free(inventory.devices.at);
    return result;
}
