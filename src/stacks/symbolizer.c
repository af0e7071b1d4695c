#include "stacks/symbolizer.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "stacks/demangle.h"

struct site {
    struct site_name fallback;
    struct symbol_file *file; /* or NULL */
    uint64_t address;         /* within the call, which may be its function's last instruction */
};

/* Reads a decimal number and the space after it. */
static bool take_number(const char **text, uint64_t *number)
{
    char *end;

    *number = strtoull(*text, &end, 10);
    if (end == *text || *end != ' ')
        return false;
    *text = end + 1;
    return true;
}

static struct site find_site(struct symbol_files *files, int pid, const char *description)
{
    size_t fallback = strcspn(description, "/");
    const char *rest = description + fallback + (description[fallback] == '/');
    struct file_identity identity;
    struct site site = {0};

    TEXT_FORMAT(site.fallback.text, "%.*s", (int)fallback, description);
    if (take_number(&rest, &site.address) && take_number(&rest, &identity.device) &&
        take_number(&rest, &identity.inode) && take_number(&rest, &identity.size) &&
        take_number(&rest, &identity.modified) && take_number(&rest, &identity.changed))
        site.file = symbol_files_get(files, pid, identity, rest);
    site.address--;
    return site;
}

/* A long name is cut here, so that the line or the offset after it is kept. */
static bool name_by_line(struct symbol_file *file, uint64_t address, struct site_name *name)
{
    uint32_t stack = symbol_file_find(file, address);
    struct stack_frame frame = stacks_get(&file->places, stack);

    TEXT_FORMAT(name->text, "%.100s:%.390s:%d", text_basename(frame.file), frame.function,
                frame.line);
    return frame.line > 0;
}

/* The offset is from the start of the symbol, so that keeps its suffix. */
static bool name_by_offset(const struct symbol_file *file, uint64_t address, struct site_name *name)
{
    uint64_t offset;
    const char *symbol = elf_symbols_find(&file->symbols, address, &offset);
    struct buffer function = {0};

    if (!symbol)
        return false;
    demangle_add(&function, symbol);
    buffer_add_text(&function, demangle_suffix(symbol));
    TEXT_FORMAT(name->text, "%.*s+0x%" PRIx64, ELF_NAME_MAX, buffer_text(&function), offset + 1);
    buffer_free(&function);
    return true;
}

struct site_name symbolizer_name(struct symbol_files *files, int pid, const char *description)
{
    struct site site = find_site(files, pid, description);
    struct site_name name;

    return site.file && (name_by_line(site.file, site.address, &name) ||
                         name_by_offset(site.file, site.address, &name))
               ? name
               : site.fallback;
}

uint32_t symbolizer_add_frames(struct symbol_files *files, int pid, const char *description,
                               struct stack_table *stacks, uint32_t caller)
{
    struct site site = find_site(files, pid, description);

    return site.file ? symbol_file_add_frames(site.file, site.address, stacks, caller)
                     : stacks_add(stacks, (struct stack_frame){caller, -1, site.fallback.text, ""});
}
