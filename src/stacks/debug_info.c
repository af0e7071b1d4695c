#include "stacks/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#define DEBUG_BYTES_MAX ((uint64_t)(256 * MIB))

enum { DEPTH_MAX = 64 };

/* Some of the code of a compilation unit, or of a function that was not inlined. */
struct code_range {
    uint64_t start, end;
    Dwarf_Die entry;
    const char *module; /* of a function, as in struct source_line */
    size_t unit;        /* of a unit: its number */
};

struct code_ranges {
    ARRAY(struct code_range) list; /* by start */
    bool is_made;
};

/* Samples ask for thousands of addresses, so there is an index, which is made as it is needed. */
struct debug_info {
    Elf *elf;
    Dwarf *dwarf;
    struct code_ranges units;
    ARRAY(struct code_ranges) functions; /* by unit */
};

/* libdw reads and decompresses all the debug sections at once. */
static bool fits_in_memory(Elf *elf)
{
    uint64_t left = DEBUG_BYTES_MAX;
    size_t names;

    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Chdr compressed;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (!name || !(text_after(name, ".debug_") || text_after(name, ".zdebug_")))
            continue;
        uint64_t size = header.sh_size <= left && gelf_getchdr(section, &compressed)
                            ? compressed.ch_size
                            : header.sh_size;
        if (size > left)
            return false;
        left -= size;
    }
    return true;
}

struct debug_info *debug_info_read(int fd)
{
    struct debug_info *info = memory_new(sizeof *info);

    elf_version(EV_CURRENT);
    /* Not dwarf_begin(), which maps the file: if that is truncated, a lookup would raise SIGBUS. */
    info->elf = elf_begin(fd, ELF_C_READ, NULL);
    info->dwarf = fits_in_memory(info->elf) ? dwarf_begin_elf(info->elf, DWARF_C_READ, NULL) : NULL;
    if (info->dwarf && elf_cntl(info->elf, ELF_C_FDDONE) == 0)
        return info;
    debug_info_free(info);
    return NULL;
}

/* The code that the linker has dropped is all said to start at 0. */
static void add_ranges(struct code_ranges *ranges, struct code_range range)
{
    Dwarf_Addr base;

    for (ptrdiff_t next = 0;
         (next = dwarf_ranges(&range.entry, next, &base, &range.start, &range.end)) > 0;) {
        if (range.start > 0 && range.start < range.end)
            ARRAY_PUSH(ranges->list, range);
    }
}

static int compare_ranges(const void *a, const void *b)
{
    const struct code_range *x = a, *y = b;
    return (x->start > y->start) - (x->start < y->start);
}

static void sort_ranges(struct code_ranges *ranges)
{
    if (ranges->list.at)
        qsort(ranges->list.at, ranges->list.count, sizeof *ranges->list.at, compare_ranges);
    ranges->is_made = true;
}

static int compare_with_range(const void *key, const void *item)
{
    const struct code_range *range = item;
    uint64_t address = *(const uint64_t *)key;

    return (address >= range->end) - (address < range->start);
}

static struct code_range *find_range(const struct code_ranges *ranges, uint64_t address)
{
    return ranges->list.at ? bsearch(&address, ranges->list.at, ranges->list.count,
                                     sizeof *ranges->list.at, compare_with_range)
                           : NULL;
}

/* Not dwarf_addrdie(), which needs an index that LLVM leaves out. */
static void index_units(struct debug_info *info)
{
    struct code_range range = {0};

    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &range.entry, NULL) == 0;
         range.unit++)
        add_ranges(&info->units, range);
    ARRAY_EXTEND(info->functions, range.unit);
    sort_ranges(&info->units);
}

/* Not dwarf_getscopes(), which passes over the functions inside a module, a namespace or another
 * function. A lambda's is inside its class. */
static void index_functions(struct code_ranges *functions, Dwarf_Die *parent, const char *module,
                            int depth)
{
    Dwarf_Die entry;

    for (int status = depth < DEPTH_MAX ? dwarf_child(parent, &entry) : 1; status == 0;
         status = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_subprogram)
            add_ranges(functions, (struct code_range){.entry = entry, .module = module});
        if (tag == DW_TAG_module)
            index_functions(functions, &entry, dwarf_diename(&entry), depth + 1);
        else if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace ||
                 tag == DW_TAG_lexical_block || tag == DW_TAG_structure_type ||
                 tag == DW_TAG_class_type)
            index_functions(functions, &entry, NULL, depth + 1);
    }
}

static const char *text_of(Dwarf_Die *entry, unsigned attribute)
{
    return dwarf_formstring(dwarf_attr_integrate(entry, attribute, &(Dwarf_Attribute){0}));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned attribute)
{
    Dwarf_Word number = 0;

    dwarf_formudata(dwarf_attr(entry, attribute, &(Dwarf_Attribute){0}), &number);
    return number;
}

/* Replaces `scope` by the inlined call within it that holds the address, if there is one. */
static bool enter_inlined(Dwarf_Die *scope, uint64_t address, int depth)
{
    Dwarf_Die entry;

    for (int status = depth < DEPTH_MAX ? dwarf_child(scope, &entry) : 1; status == 0;
         status = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        if ((tag == DW_TAG_inlined_subroutine && dwarf_haspc(&entry, address) > 0) ||
            (tag == DW_TAG_lexical_block && enter_inlined(&entry, address, depth + 1))) {
            *scope = entry;
            return true;
        }
    }
    return false;
}

static size_t list_frames(Dwarf_Die *unit, const struct code_range *function, uint64_t address,
                          struct source_line found[INLINE_DEPTH_MAX])
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    Dwarf_Files *files = NULL;
    Dwarf_Die scope = function->entry;
    size_t count = 0;

    dwarf_getsrcfiles(unit, &files, NULL);
    for (bool is_innermost = false; !is_innermost && count < INLINE_DEPTH_MAX; count++) {
        struct source_line *frame = &found[count];
        *frame = (struct source_line){.folder = text_of(unit, DW_AT_comp_dir),
                                      .module = count == 0 ? function->module : NULL,
                                      .function = text_of(&scope, DW_AT_name),
                                      .symbol = text_of(&scope, DW_AT_linkage_name)};
        is_innermost = !enter_inlined(&scope, address, 0);
        if (is_innermost) {
            frame->file = dwarf_linesrc(row, NULL, NULL);
            dwarf_lineno(row, &frame->line);
        } else {
            frame->file = dwarf_filesrc(files, number_of(&scope, DW_AT_call_file), NULL, NULL);
            frame->line = (int)(number_of(&scope, DW_AT_call_line) & INT32_MAX);
        }
        if (!frame->file || frame->line <= 0 || !frame->function)
            break;
    }
    return count;
}

size_t debug_info_find(struct debug_info *info, uint64_t address,
                       struct source_line found[INLINE_DEPTH_MAX])
{
    if (info && !info->units.is_made)
        index_units(info);
    struct code_range *unit = info ? find_range(&info->units, address) : NULL;
    if (!unit)
        return 0;
    struct code_ranges *functions = &info->functions.at[unit->unit];
    if (!functions->is_made) {
        index_functions(functions, &unit->entry, NULL, 0);
        sort_ranges(functions);
    }
    const struct code_range *function = find_range(functions, address);
    return function ? list_frames(&unit->entry, function, address, found) : 0;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    FOR_EACH(functions, info->functions)
        free(functions->list.at);
    free(info->functions.at);
    free(info->units.list.at);
    dwarf_end(info->dwarf);
    elf_end(info->elf);
    free(info);
}
