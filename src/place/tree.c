#include "place/tree.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

static hwloc_bitmap_t both(hwloc_const_bitmap_t a, hwloc_const_bitmap_t b)
{
    hwloc_bitmap_t set = memory_checked(hwloc_bitmap_alloc());

    hwloc_bitmap_and(set, a, b);
    return set;
}

hwloc_bitmap_t tree_near_cpus(const struct machine *machine, const struct machine_gpu *gpu)
{
    return both(gpu->cpus, hwloc_topology_get_allowed_cpuset(machine->topology));
}

hwloc_bitmap_t tree_near_nodes(const struct machine *machine, const struct machine_gpu *gpu)
{
    return both(gpu->locality->nodeset, hwloc_topology_get_allowed_nodeset(machine->topology));
}

static int place_in(const struct hwloc_distances_s *matrix, const struct machine_gpu *gpu)
{
    for (unsigned i = 0; gpu->object && i < matrix->nbobjs; i++) {
        if (matrix->objs[i] && matrix->objs[i]->parent == gpu->object)
            return (int)i;
    }
    return -1;
}

static bool hwloc_links(const struct machine *machine, const struct machine_gpu *a,
                        const struct machine_gpu *b)
{
    struct hwloc_distances_s *matrix;
    unsigned count = 1;
    bool switched[2] = {false, false};

    if (hwloc_distances_get_by_name(machine->topology, "NVLinkBandwidth", &count, &matrix, 0) !=
            0 ||
        count == 0)
        return false;
    int places[] = {place_in(matrix, a), place_in(matrix, b)};
    bool known = places[0] >= 0 && places[1] >= 0;
    for (unsigned i = 0; known && i < 2 * matrix->nbobjs; i++) {
        hwloc_obj_t other = matrix->objs[i / 2];
        switched[i % 2] |= other && other->type == HWLOC_OBJ_PCI_DEVICE &&
                           matrix->values[(unsigned)places[i % 2] * matrix->nbobjs + i / 2];
    }
    bool direct =
        known && matrix->values[(unsigned)places[0] * matrix->nbobjs + (unsigned)places[1]];
    hwloc_distances_release(machine->topology, matrix);
    return direct || (switched[0] && switched[1]);
}

/* A link that ends at no GPU ends at a switch. */
static bool has_switch(const struct machine *machine, const struct machine_gpu *gpu)
{
    int others = *gpu->device.links != '\0';

    for (const char *at = gpu->device.links; (at = strchr(at, ',')); at++)
        others++;
    FOR_EACH(other, machine->gpus)
        others -= *other->device.pci && strstr(gpu->device.links, other->device.pci);
    return others > 0;
}

bool tree_are_linked(const struct machine *machine, const struct machine_gpu *a,
                     const struct machine_gpu *b)
{
    return a != b &&
           ((*b->device.pci && strstr(a->device.links, b->device.pci)) ||
            (has_switch(machine, a) && has_switch(machine, b)) || hwloc_links(machine, a, b));
}

static void add_list(struct buffer *out, const char *before, hwloc_const_bitmap_t set)
{
    char text[72];

    machine_format_list(set, text, sizeof text);
    buffer_printf(out, "%s%s", before, text);
}

const char *tree_part_name(const struct machine_gpu *gpu)
{
    return gpu->device.vendor == VENDOR_INTEL ? "tile" : "partition";
}

hwloc_bitmap_t tree_usable_parts(const struct machine *machine, const struct machine_gpu *gpu)
{
    hwloc_bitmap_t parts = memory_checked(hwloc_bitmap_alloc());

    FOR_EACH(logical, machine->logical_gpus) {
        if (!machine_gpu_includes(gpu, logical))
            continue;
        if (logical->part >= 0)
            hwloc_bitmap_set(parts, (unsigned)logical->part);
        else if (gpu->device.partitions > 0)
            hwloc_bitmap_set_range(parts, 0, gpu->device.partitions - 1);
    }
    return parts;
}

static void add_parts(const struct machine *machine, const struct machine_gpu *gpu,
                      struct buffer *out)
{
    hwloc_bitmap_t usable = tree_usable_parts(machine, gpu);

    buffer_printf(out, "  %d %ss", gpu->device.partitions, tree_part_name(gpu));
    if (gpu->usable && hwloc_bitmap_weight(usable) < gpu->device.partitions)
        add_list(out, "; this process has ", usable);
    hwloc_bitmap_free(usable);
}

static void add_gpu(const struct machine *machine, const struct machine_gpu *gpu, int indent,
                    struct buffer *out)
{
    hwloc_bitmap_t peers = memory_checked(hwloc_bitmap_alloc());
    char index[16] = "?";

    if (gpu->device.index >= 0)
        TEXT_FORMAT(index, "%d", gpu->device.index);
    buffer_printf(out, "%c %*sGPU %-2s %s  ", gpu->usable ? '*' : ' ', indent, "", index,
                  gpu->device.pci);
    text_add_printable(out, *gpu->device.name ? gpu->device.name : vendor_name(gpu->device.vendor),
                       48);
    if (gpu->device.partitions > 1)
        add_parts(machine, gpu, out);
    FOR_EACH(other, machine->gpus) {
        if (other->device.index >= 0 && tree_are_linked(machine, gpu, other))
            hwloc_bitmap_set(peers, (unsigned)other->device.index);
    }
    if (!hwloc_bitmap_iszero(peers))
        add_list(out, "  NVLink to ", peers);
    buffer_add_char(out, '\n');
    hwloc_bitmap_free(peers);
}

static void add_network_card(hwloc_obj_t card, int indent, struct buffer *out)
{
    const struct hwloc_pcidev_attr_s *pci = &card->attr->pcidev;

    buffer_printf(out, "  %*sNIC    %04x:%02x:%02x.%x ", indent, "", pci->domain, pci->bus,
                  pci->dev, pci->func);
    for (hwloc_obj_t child = card->io_first_child; child; child = child->next_sibling) {
        buffer_add_char(out, ' ');
        text_add_printable(out, child->name ? child->name : "", 24);
    }
    buffer_add_char(out, '\n');
}

/* A device is shown under the smallest of node, socket and host that holds all its near cores. */
static hwloc_obj_t branch_for(const struct machine *machine, hwloc_const_bitmap_t near)
{
    static const hwloc_obj_type_t types[] = {HWLOC_OBJ_NUMANODE, HWLOC_OBJ_PACKAGE};

    for (size_t i = 0; i < LENGTH(types) && !hwloc_bitmap_iszero(near); i++) {
        for (hwloc_obj_t branch = NULL;
             (branch = hwloc_get_next_obj_by_type(machine->topology, types[i], branch));) {
            if (hwloc_bitmap_isincluded(near, branch->cpuset))
                return branch;
        }
    }
    return hwloc_get_root_obj(machine->topology);
}

static void add_devices(const struct machine *machine, hwloc_obj_t branch, int indent,
                        struct buffer *out)
{
    FOR_EACH(gpu, machine->gpus) {
        if (branch_for(machine, gpu->cpus) == branch)
            add_gpu(machine, gpu, indent, out);
    }
    for (hwloc_obj_t card = NULL; (card = hwloc_get_next_pcidev(machine->topology, card));) {
        unsigned class = card->attr->pcidev.class_id;
        if ((class >> 8 == 0x02 || class == 0x0c06) &&
            branch_for(machine, machine_locality(machine, card)->cpuset) == branch)
            add_network_card(card, indent, out);
    }
}

static void add_node(const struct machine *machine, hwloc_obj_t node, int indent,
                     struct buffer *out)
{
    hwloc_bitmap_t ours = both(node->cpuset, machine->usable_cpus);
    size_t cores = 0;

    FOR_EACH(core, machine->cores)
        cores += (size_t)hwloc_bitmap_intersects(*core, node->cpuset);
    buffer_printf(out, "%c %*sNUMA node %u: %s, %zu core%s", hwloc_bitmap_iszero(ours) ? ' ' : '*',
                  indent, "", node->os_index,
                  units_bytes((double)node->attr->numanode.local_memory).text, cores,
                  cores == 1 ? "" : "s");
    if (cores)
        add_list(out, ", CPUs ", node->cpuset);
    if (!hwloc_bitmap_iszero(ours) && !hwloc_bitmap_isequal(ours, node->cpuset))
        add_list(out, "; this process has ", ours);
    buffer_add_char(out, '\n');
    add_devices(machine, node, indent + 2, out);
    hwloc_bitmap_free(ours);
}

static void add_nodes_of(const struct machine *machine, hwloc_obj_t socket, struct buffer *out)
{
    for (hwloc_obj_t node = NULL;
         (node = hwloc_get_next_obj_by_type(machine->topology, HWLOC_OBJ_NUMANODE, node));) {
        if (hwloc_get_ancestor_obj_by_type(machine->topology, HWLOC_OBJ_PACKAGE, node) == socket)
            add_node(machine, node, socket ? 2 : 0, out);
    }
}

void tree_add(const struct machine *machine, struct buffer *out)
{
    for (hwloc_obj_t socket = NULL;
         (socket = hwloc_get_next_obj_by_type(machine->topology, HWLOC_OBJ_PACKAGE, socket));) {
        const char *model = hwloc_obj_get_info_by_name(socket, "CPUModel");
        buffer_printf(out, "  Socket %u%s", socket->logical_index, model ? ": " : "");
        text_add_printable(out, model ? model : "", 60);
        buffer_add_char(out, '\n');
        add_nodes_of(machine, socket, out);
        add_devices(machine, socket, 2, out);
    }
    add_nodes_of(machine, NULL, out);
    add_devices(machine, hwloc_get_root_obj(machine->topology), 0, out);
    buffer_printf(out, "\n* This process may use it.%s\n",
                  machine->gpus.count ? "" : " There is no GPU.");
    if (machine->bus_unscanned)
        buffer_add_text(out,
                        "Network cards are left out: finding them would wake a suspended GPU.\n");
}
