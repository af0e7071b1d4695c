#include "timeline/event_names.h"

#include <string.h>

#include "base/clock.h"
#include "base/symbol.h"
#include "base/text.h"

enum { BYTES_PER_TABLE_MAX = 64 << 20 };

/* A full table lets in one name for each such share of the time that it has refused so far. That
 * admits fewer than 25,000 more names, however long the trace is. */
#define SAMPLING_SHARE 0.001

static bool holds_any(const char *text, const char *const *words)
{
    while (*words && !strcasestr(text, *words))
        words++;
    return *words != NULL;
}

static struct event_name describe(int table, const char *text)
{
    struct event_name name = {text, .table = (uint8_t)table};

    if (table < EVENT_KINDS && event_kind_is_gpu_api((enum event_kind)table)) {
        name.launches = symbol_launches(text);
        name.launches_many = holds_any(text, (const char *[]){"graph", "batch", NULL});
    }
    name.activity =
        (uint8_t)activity_of(table < EVENT_KINDS ? (enum event_kind)table : EVENT_RANGE, text);
    for (int direction = COPY_TO_DEVICE; direction <= COPY_TO_HOST; direction++) {
        if (table == EVENT_TRANSFER && text_equal(text, event_copy_name(direction)))
            name.direction = (uint8_t)direction;
    }
    name.exchanges = table == EVENT_MPI &&
                     (text_after(text, "MPI_Sendrecv") || text_after(text, "MPI_Isendrecv"));
    name.copies = table == EVENT_TRANSFER || (table == EVENT_KERNEL && symbol_is_blit(text));
    name.communication = table == EVENT_KERNEL ? communication_of_kernel(text) : COMMUNICATION_NONE;
    name.communicates = name.communication != COMMUNICATION_NONE;
    if (table == EVENT_MPI || table == EVENT_NCCL)
        name.communication = communication_named(text);
    name.starts_mpi = table == EVENT_MPI && text_after(text, "MPI_Init");
    name.ends_mpi = table == EVENT_MPI && text_equal(text, "MPI_Finalize");
    name.is_operator =
        table == EVENT_OPERATOR || (table == EVENT_RANGE && symbol_is_operator(text));
    if (table == EVENT_STACK)
        name.thread_state = (uint8_t)thread_state_named(text);
    if (table == EVENT_KERNEL)
        name.kernel = kernel_class_of(text);
    return name;
}

static bool admits(struct name_table *table, int64_t time)
{
    if (table->texts.list.count < NAMES_PER_TABLE_MAX && table->texts.bytes < BYTES_PER_TABLE_MAX)
        return true;
    table->overflowed = true;
    table->refused_time += (double)time;
    if (table->refused_time - table->refused_time_before <
        MAX(SAMPLING_SHARE * table->refused_time_before, (double)MILLISECOND))
        return false;
    table->refused_time_before = table->refused_time;
    return true;
}

/* `folded` is NO_NAME for a name that is its own. */
static uint32_t find_or_insert(struct event_names *names, int table, const char *text,
                               uint32_t folded)
{
    struct name_table *its = &names->tables[table];
    uint32_t index = names_add(&its->texts, text), number = (uint32_t)names->list.count;

    if (index < its->numbers.count)
        return its->numbers.at[index];
    ARRAY_PUSH(its->numbers, number);
    ARRAY_PUSH(names->list, describe(table, its->texts.list.at[index]));
    names->list.at[number].folded = folded == NO_NAME ? number : folded;
    return number;
}

uint32_t event_names_find(const struct event_names *names, int table, const char *text)
{
    uint32_t index = names_find(&names->tables[table].texts, text);
    return index == NAME_ABSENT ? NO_NAME : names->tables[table].numbers.at[index];
}

static uint32_t add_plain(struct event_names *names, int table, const char *text, int64_t time)
{
    uint32_t known = event_names_find(names, table, text);

    if (known != NO_NAME)
        return known;
    return find_or_insert(names, table, admits(&names->tables[table], time) ? text : OTHER_NAME,
                          NO_NAME);
}

static uint32_t add_range(struct event_names *names, int table, const char *text, int64_t time)
{
    uint32_t known = event_names_find(names, table, text);

    if (known != NO_NAME)
        return known;
    char *short_text = memory_checked(strndup(text, symbol_folded_length(text)));
    uint32_t folded = add_plain(names, FOLDED_RANGES, short_text, time);
    free(short_text);
    names->list.at[folded].is_operator |= symbol_is_operator(text);
    /* Once one range is refused, only the folded table is used, so no more are let in. */
    return admits(&names->tables[table], 0) ? find_or_insert(names, table, text, folded) : folded;
}

uint32_t event_names_add(struct event_names *names, int table, const char *text, int64_t time)
{
    return table == EVENT_RANGE ? add_range(names, table, text, time)
                                : add_plain(names, table, text, time);
}

void event_names_free(struct event_names *names)
{
    for (struct name_table *table = names->tables; table < names->tables + NAME_TABLES; table++) {
        names_free(&table->texts);
        free(table->numbers.at);
    }
    free(names->list.at);
}
