#include "cli/cli.h"
#include "place/tree.h"
#include "record/inventory.h"
#include "report/json_put.h"

static const char help[] =
    "Usage: gpuwhy topo [OPTION]...\n"
    "Shows which GPUs and network cards are near which cores, and what this process may use.\n"
    "With HWLOC_XMLFILE, it shows that saved machine.\n";

/* Frees the set. */
static void put_set(json_object *parent, const char *key, hwloc_bitmap_t set)
{
    json_object *list = put(parent, key, json_object_new_array());

    for (int number = -1; (number = hwloc_bitmap_next(set, number)) >= 0;)
        put_count(list, NULL, number);
    hwloc_bitmap_free(set);
}

static void add_json(const struct machine *machine, struct buffer *out)
{
    json_object *root = memory_checked(json_object_new_object());

    put_count(root, "schema", 1);
    json_object *gpus = put(root, "gpus", json_object_new_array());
    FOR_EACH(gpu, machine->gpus) {
        json_object *entry = put(gpus, NULL, json_object_new_object());
        put_text(entry, "pci", gpu->device.pci);
        put_count(entry, "index", gpu->device.index);
        put_text(entry, "vendor", vendor_name(gpu->device.vendor));
        put_text(entry, "name", gpu->device.name);
        put_text(entry, "uuid", gpu->device.uuid);
        put_flag(entry, "usable", gpu->usable);
        if (gpu->device.partitions > 1) {
            put_count(entry, "partitions", gpu->device.partitions);
            put_set(entry, "usable_partitions", tree_usable_parts(machine, gpu));
        }
        put_set(entry, "numa_nodes", tree_near_nodes(machine, gpu));
        put_set(entry, "cpus", tree_near_cpus(machine, gpu));
        json_object *peers = put(entry, "nvlink_peers", json_object_new_array());
        FOR_EACH(other, machine->gpus) {
            if (tree_are_linked(machine, gpu, other))
                put_text(peers, NULL, other->device.pci);
        }
    }
    put_set(root, "usable_cpus", memory_checked(hwloc_bitmap_dup(machine->usable_cpus)));
    put_document(out, root);
}

/* As for bind, only the first vendor's count. */
static void add_list(const struct machine *machine, struct buffer *out)
{
    enum vendor first = VENDOR_INTEL;

    FOR_EACH(gpu, machine->gpus)
        first = MIN(first, gpu->device.vendor);
    FOR_EACH(gpu, machine->gpus) {
        if (gpu->usable && gpu->device.vendor == first)
            buffer_printf(out, "%d\n", gpu->device.index);
    }
}

int topo_main(int argc, char **argv)
{
    enum { TREE, JSON, LIST };
    void (*const adders[])(const struct machine *, struct buffer *) = {
        [TREE] = tree_add, [JSON] = add_json, [LIST] = add_list};
    struct machine machine;
    struct buffer out = {0};
    struct error error;
    int form = TREE;
    const struct option_row options[] = {
        {"--json", "print JSON instead of text", .choice = &form, .chosen = JSON},
        {"--list", "print only the indices of the GPUs that it may use", .choice = &form,
         .chosen = LIST},
    };
    char **words = options_parse(argc, argv, &(struct command_syntax){help, OPTIONS(options)});

    if (*words)
        cli_usage_error("topo takes no argument, and '%s' is one", *words);
    struct inventory inventory;
    if (!inventory_take(&inventory, true, &error))
        cli_warn("%s, so GPUs may be missing here, or marked wrongly", error.message);
    bool loaded = machine_load(&machine, inventory.devices.at, inventory.devices.count, &error);
    if (loaded)
        adders[form](&machine, &out);
    else
        cli_warn("%s", error.message);
    int status = loaded ? cli_print(out.data, out.size) : EXIT_FAILURE;
    machine_free(&machine);
    free(inventory.devices.at);
    buffer_free(&out);
    return status;
}
