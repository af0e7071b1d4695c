#include "cpython/code.h"

#include <string.h>

#include "base/memory.h"
#include "base/utf8.h"

enum { CODE_SIZE_MAX = 256, LINE_TABLE_MAX = 16 << 20 };

static uintptr_t word_at(const uint8_t *bytes, size_t offset)
{
    uintptr_t word;

    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

/* Names are always compact. Python keeps a path's stray bytes as U+DC80 to U+DCFF. */
static bool read_str(struct python_process *process, const struct python_interpreter *python,
                     uintptr_t address, char *text, size_t size)
{
    uint8_t header[PYTHON_STR_STATE + 1], units[1024];

    if (!process->read(process, address, header, sizeof header) ||
        word_at(header, PYTHON_TYPE) != python->str_type ||
        !(header[PYTHON_STR_STATE] & PYTHON_STR_COMPACT))
        return false;
    size_t length = word_at(header, PYTHON_SIZE);
    if (header[PYTHON_STR_STATE] & PYTHON_STR_ASCII) {
        text[length = MIN(length, size - 1)] = '\0';
        return process->read(process, address + python->layout.ascii_text, text, length);
    }

    size_t width = header[PYTHON_STR_STATE] >> PYTHON_STR_WIDTH_SHIFT & 7;
    const char *limit = text + size - UTF8_CHARACTER_MAX;
    address += python_wide_text(&python->layout);
    length = MIN(length, sizeof units / sizeof(uint32_t));
    if (width == 0 || width > sizeof(uint32_t) ||
        !process->read(process, address, units, length * width))
        return false;
    for (size_t i = 0; i < length && text < limit; i++) {
        uint32_t code = 0;
        memcpy(&code, units + i * width, width);
        if (code >= 0xdc80 && code <= 0xdcff)
            *text++ = (char)code;
        else
            text = utf8_put(text, code);
    }
    *text = '\0';
    return true;
}

/* Reads a line table a piece at a time, since a module's can be long. */
struct table_reader {
    struct python_process *process;
    uintptr_t address, end; /* of what has not been fetched */
    size_t at, count;
    bool failed;
    uint8_t piece[256];
};

static bool has_more(struct table_reader *table)
{
    if (table->at == table->count && table->address < table->end) {
        table->count = MIN(table->end - table->address, sizeof table->piece);
        table->failed |=
            !table->process->read(table->process, table->address, table->piece, table->count);
        table->address += table->count;
        table->at = 0;
    }
    return table->at < table->count && !table->failed;
}

static uint8_t next_byte(struct table_reader *table)
{
    return has_more(table) ? table->piece[table->at++] : 0;
}

/* Each of these returns by how many lines the instruction at a byte offset follows the first. An
 * instruction that has no line is given the one before it. */

/* Pairs of steps, in bytes and then in lines, from one line's start to the next. */
static int64_t search_3_9(struct table_reader *table, int64_t offset)
{
    int64_t lines = 0;

    while (has_more(table) && (offset -= next_byte(table)) >= 0)
        lines += (int8_t)next_byte(table);
    return lines;
}

/* Pairs of a range's length and its step in lines. */
static int64_t search_3_10(struct table_reader *table, int64_t offset)
{
    int64_t lines = 0;

    while (offset >= 0 && has_more(table)) {
        offset -= next_byte(table);
        uint8_t step = next_byte(table);
        lines += step == 0x80 ? 0 : (int8_t)step;
    }
    return lines;
}

/* Six bits to a byte, the lowest first, with the sign in the lowest bit. */
static int64_t next_signed(struct table_reader *table)
{
    enum { MORE = 0x40 };
    int64_t value = 0;

    for (int shift = 0, byte = MORE; byte & MORE && shift <= 30; shift += 6) {
        byte = next_byte(table);
        value |= (int64_t)(byte & (MORE - 1)) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has its top bit set. It holds the entry's form and its length. */
static int64_t search_3_11(struct table_reader *table, int64_t offset)
{
    enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG = 14 };
    int64_t lines = 0;

    while (offset >= 0 && has_more(table)) {
        uint8_t first = next_byte(table);
        int form = first >> 3 & 15;
        if (!(first & 0x80))
            continue;
        offset -= 2 * (int64_t)((first & 7) + 1);
        if (form == NO_COLUMNS || form == LONG)
            lines += next_signed(table);
        else if (form >= ONE_LINE && form < NO_COLUMNS)
            lines += form - ONE_LINE;
    }
    return lines;
}

static bool find_line(struct python_process *process, const struct python_layout *layout,
                      struct python_frame frame, const uint8_t *code, int *line)
{
    uintptr_t bytes = word_at(code, layout->code_line_table), size;
    int64_t offset = python_has_light_frames(layout)
                         ? (int64_t)(frame.position - frame.code - layout->code_bytecode)
                         : (int64_t)(int32_t)frame.position * (layout->minor == 10 ? 2 : 1);
    int32_t first;

    if (!process->read(process, bytes + PYTHON_SIZE, &size, sizeof size) || size > LINE_TABLE_MAX ||
        offset < -2 ||
        (python_has_light_frames(layout) && offset / 2 > (int64_t)word_at(code, PYTHON_SIZE)))
        return false;
    struct table_reader table = {process, bytes + PYTHON_BYTES, .end = bytes + PYTHON_BYTES + size};
    int64_t lines = layout->minor == 9    ? search_3_9(&table, offset)
                    : layout->minor == 10 ? search_3_10(&table, offset)
                                          : search_3_11(&table, offset);
    memcpy(&first, code + layout->code_first_line, sizeof first);
    /* A module's first instruction is on line 0. */
    *line = first > 0 ? (int)MIN(MAX(first + lines, 1), INT32_MAX) : 0;
    return !table.failed;
}

bool python_locate(struct python_process *process, const struct python_interpreter *python,
                   struct python_frame frame, struct python_place *place)
{
    const struct python_layout *layout = &python->layout;
    size_t size = MAX(MAX(layout->code_file, layout->code_name),
                      MAX(layout->code_first_line, layout->code_line_table)) +
                  sizeof(uintptr_t);
    uint8_t code[CODE_SIZE_MAX];

    return size <= sizeof code && process->read(process, frame.code, code, size) &&
           word_at(code, PYTHON_TYPE) == python->code_type &&
           read_str(process, python, word_at(code, layout->code_name), place->function,
                    sizeof place->function) &&
           read_str(process, python, word_at(code, layout->code_file), place->file,
                    sizeof place->file) &&
           find_line(process, layout, frame, code, &place->line);
}
