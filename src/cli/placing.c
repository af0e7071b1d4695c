#include "cli/placing.h"

#include <string.h>

#include "base/text.h"
#include "cli/cli.h"
#include "model/device.h"
#include "model/ranks.h"
#include "place/roll_call.h"
#include "place/tree.h"
#include "record/inventory.h"
#include "record/launch.h"

struct seating {
    struct placing options;
    struct machine machine;
    struct rank rank;
    ARRAY(const struct machine_gpu *) gpus;
    ARRAY(struct seat) seats;
    ARRAY(hwloc_bitmap_t) others; /* their allowed cores */
    size_t ours;
};

/* A workstation's built-in graphics is no place for a job. */
static void find_candidates(struct seating *seating)
{
    for (enum vendor vendor = VENDOR_NVIDIA; vendor <= VENDOR_INTEL; vendor++) {
        bool present = false, discrete = false;
        FOR_EACH(gpu, seating->machine.gpus) {
            present |= gpu->device.vendor == vendor;
            discrete |= gpu->device.vendor == vendor && !gpu->device.integrated;
        }
        FOR_EACH(gpu, seating->machine.logical_gpus) {
            if (gpu->device.vendor == vendor && !(discrete && gpu->device.integrated))
                ARRAY_PUSH(seating->gpus, gpu);
        }
        if (present)
            return;
    }
}

/* A GPU's name means all that this process may use of it, and INDEX.PART means one part. */
static const struct machine_gpu *find_named(const struct seating *seating)
{
    const char *name = seating->options.gpu;

    for (enum vendor vendor = VENDOR_NVIDIA; vendor <= VENDOR_INTEL; vendor++) {
        FOR_EACH(gpu, seating->machine.gpus) {
            if (gpu->usable && gpu->device.vendor == vendor && device_named(&gpu->device, name))
                return gpu;
        }
    }
    FOR_EACH(gpu, seating->machine.logical_gpus) {
        char part[32];
        TEXT_FORMAT(part, "%d.%d", gpu->device.index, gpu->part);
        if (gpu->part >= 0 && text_equal(part, name))
            return gpu;
    }
    cli_usage_error("there is no GPU '%s' that this process may use; see gpuwhy topo", name);
}

static const struct machine_gpu *at_position(const struct seating *seating, size_t position)
{
    FOR_EACH(gpu, seating->gpus) {
        if ((size_t)(*gpu)->position == position % seating->gpus.count)
            return *gpu;
    }
    return seating->gpus.at[position % seating->gpus.count];
}

static void add_seat(struct seating *seating, hwloc_const_bitmap_t allowed,
                     const struct machine_gpu *gpu)
{
    ARRAY_PUSH(seating->seats, (struct seat){allowed, gpu, NULL, FAR});
}

/* Ids and indices will not do, since a cgroup may show each rank other GPUs under the same ones. */
static uint64_t hash_candidates(const struct seating *seating)
{
    uint64_t hash = 0;

    FOR_EACH(gpu, seating->gpus) {
        for (const char *at = (*gpu)->device.pci; *at; at++)
            hash = hash * 1009 + (unsigned char)*at;
        hash = hash * 1009 + (uint64_t)((*gpu)->part + 1);
    }
    return hash;
}

/* Seats the ranks that have the same GPUs to choose from, each on its own cores. */
static bool ask_the_others(struct seating *seating)
{
    int ranks = seating->rank.local_ranks, ours = seating->rank.local;
    struct roll_entry *entries = memory_new((size_t)ranks * sizeof *entries);
    struct job job = launch_describe(JOB_RUN, NULL);
    char name[sizeof job.id + sizeof job.host];

    hwloc_bitmap_to_ulongs(seating->machine.usable_cpus, LENGTH(entries->cpus), entries[ours].cpus);
    entries[ours].gpus = hash_candidates(seating);
    TEXT_FORMAT(name, "%s-%s", job.id, job.host);
    bool answered = roll_call(name, ours, ranks, entries);
    for (int rank = 0; answered && rank < ranks; rank++) {
        if (entries[rank].gpus != entries[ours].gpus)
            continue;
        hwloc_bitmap_t cpus = memory_checked(hwloc_bitmap_alloc());
        hwloc_bitmap_from_ulongs(cpus, LENGTH(entries->cpus), entries[rank].cpus);
        ARRAY_PUSH(seating->others, cpus);
        seating->ours = rank == ours ? seating->seats.count : seating->ours;
        add_seat(seating, cpus, NULL);
    }
    free(entries);
    return answered;
}

static void seat_the_ranks(struct seating *seating)
{
    const struct machine *machine = &seating->machine;
    const struct placing *options = &seating->options;
    const struct rank *rank = &seating->rank;
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    bool counted =
        rank->local >= 0 && rank->local < rank->local_ranks && rank->local_ranks <= PLAN_RANKS_MAX;
    bool confined = !hwloc_bitmap_isincluded(hwloc_topology_get_topology_cpuset(machine->topology),
                                             machine->usable_cpus);
    /* torchrun's programs take the GPU at LOCAL_RANK for themselves. */
    bool self_chosen = rank->variable && text_equal(rank->variable, "RANK") && !options->gpu;
    size_t count = options->ranks ? options->ranks : counted ? (size_t)rank->local_ranks : 1;
    int number = rank->local >= 0 ? rank->local : rank->rank;

    if (self_chosen || (list && strstr(list, "MIG-")))
        seating->options.visibility = LIST_UNTOUCHED;
    if (options->gpu) {
        add_seat(seating, machine->usable_cpus, find_named(seating));
    } else if (!options->ranks && !counted && number >= 0 && rank->ranks != 1) {
        /* Ranks that do not know how many they are take the GPUs in turn. The first does too: the
         * GPU nearest to it may be another's. */
        add_seat(seating, machine->usable_cpus, at_position(seating, (size_t)number));
    } else if (!options->ranks && confined && count > 1 && !self_chosen) {
        /* With no word from the others, only their numbers can keep the ranks apart. */
        if (!ask_the_others(seating))
            add_seat(seating, machine->usable_cpus,
                     seating->gpus.at[(size_t)number * seating->gpus.count / count]);
    } else {
        seating->ours = counted && !options->ranks ? (size_t)number : 0;
        for (size_t i = 0; i < count; i++)
            add_seat(seating, machine->usable_cpus, self_chosen ? at_position(seating, i) : NULL);
    }
}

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

static void warn_if_far(const struct seating *seating, const struct seat *seat)
{
    char cpus[64];

    machine_format_list(seat->allowed, cpus, sizeof cpus);
    if (seat->distance == FAR)
        cli_warn(
            "none of the allowed cores (%s) is near GPU %d, so its copies will cross sockets.%s",
            cpus, seat->gpu->device.index, launcher_advice(&seating->rank));
}

static void print_plan(const struct seating *seating)
{
    struct buffer out = {0}, variables = {0};

    for (size_t i = 0; i < seating->seats.count; i++) {
        const struct seat *seat = &seating->seats.at[i];
        char cpus[1024];
        if (!seating->options.ranks && i != seating->ours)
            continue;
        machine_format_list(seat->cpus, cpus, sizeof cpus);
        buffer_printf(&out, "rank %zu: GPU %d (%s)",
                      seating->options.ranks ? i : (size_t)MAX(seating->rank.local, 0),
                      seat->gpu->device.index, seat->gpu->device.pci);
        if (seat->gpu->part >= 0 && seat->gpu->device.partitions > 1)
            buffer_printf(&out, ", %s %d", tree_part_name(seat->gpu), seat->gpu->part);
        buffer_printf(&out, ", CPUs %s%s", cpus, seat->distance == FAR ? " (none is near)" : "");
        variables.size = 0;
        binding_variables(&seating->machine, seat->gpu, seating->options.visibility, &variables);
        for (char *rest = buffer_text(&variables), *line; (line = strsep(&rest, "\n"));) {
            buffer_add_text(&out, strchr(line, '=') ? ", " : "");
            text_add_printable(&out, strchr(line, '=') ? line : "", SIZE_MAX);
        }
        buffer_add_char(&out, '\n');
    }
    cli_print(out.data, out.size);
    buffer_free(&out);
    buffer_free(&variables);
}

/* A launcher's ranks would all inherit its one GPU. */
static bool is_outside_the_launcher(const struct placing *placing, struct error *error)
{
    enum launcher kind =
        placing->command && !placing->gpu ? launch_kind(placing->command) : LAUNCHER_NONE;

    if (kind == LAUNCHER_TORCH)
        error_set(error, "all of torchrun's ranks would get one GPU; use: torchrun ... --no-python "
                         "gpuwhy bind python SCRIPT");
    else if (kind == LAUNCHER_MPI)
        error_set(error,
                  "all of the launcher's ranks would get one GPU; use: %s ... gpuwhy bind PROGRAM",
                  text_basename(placing->command[0]));
    return kind != LAUNCHER_NONE;
}

static bool place(struct seating *seating, struct error *error)
{
    if (is_outside_the_launcher(&seating->options, error))
        return false;
    find_candidates(seating);
    if (seating->machine.order_in_doubt)
        return FAIL(error, "the GPUs differ, so it cannot be told which CUDA_VISIBLE_DEVICES "
                           "means; list UUIDs, or set CUDA_DEVICE_ORDER=PCI_BUS_ID");
    if (seating->gpus.count == 0 || hwloc_bitmap_iszero(seating->machine.usable_cpus))
        return FAIL(error, "there is no %s that this process may use",
                    seating->gpus.count ? "known core" : "GPU");
    seat_the_ranks(seating);
    plan_make(&seating->machine, seating->gpus.at, seating->gpus.count, seating->seats.at,
              seating->seats.count);
    if (seating->options.dry_run) {
        print_plan(seating);
        return true;
    }
    warn_if_far(seating, &seating->seats.at[seating->ours]);
    if (!binding_apply(&seating->machine, &seating->seats.at[seating->ours],
                       seating->options.visibility, error))
        cli_warn("%s", error->message);
    return true;
}

bool placing_run(const struct placing *placing)
{
    struct inventory inventory;
    struct seating seating = {.options = *placing, .rank = rank_from_environment()};
    struct error error;

    /* Other launchers of PyTorch's kind set no more than LOCAL_RANK. */
    if (seating.rank.rank < 0 && rank_number_in("LOCAL_RANK") >= 0)
        seating.rank = rank_from_launcher(&rank_variables[0]);
    bool placed =
        inventory_take(&inventory, false, &error) &&
        machine_load(&seating.machine, inventory.devices.at, inventory.devices.count, &error) &&
        place(&seating, &error);

    if (!placed)
        cli_warn("%s%s", placing->dry_run ? "" : "nothing was bound: ", error.message);
    FOR_EACH(seat, seating.seats)
        hwloc_bitmap_free(seat->cpus);
    FOR_EACH(cpus, seating.others)
        hwloc_bitmap_free(*cpus);
    free(seating.seats.at);
    free((void *)seating.others.at);
    free((void *)seating.gpus.at);
    machine_free(&seating.machine);
    free(inventory.devices.at);
    return placed || !placing->dry_run;
}
