#include "model/fact.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

static const char *const modes[] = {"log", "run", "monitor", "power", "profile", NULL};
static const char *const clocks[] = {"wall", "relative", "assumed", "boot", NULL};
static const char *const device_kinds[] = {"other", "gpu",  "mig",         "host",   "core", "job",
                                           "cpu",   "dram", "accelerator", "module", "node", NULL};
static const char *const vendors[] = {"", "nvidia", "amd", "intel", "rapl", "cray", "grace", NULL};
static const char *const owners[] = {"unknown", "job", "other", "peer", NULL};

enum field_type {
    TEXT,
    FLAG,
    CHOICE, /* an enum, whose first value stands for any name that we do not know */
    INT,
    DEVICE, /* an int below DEVICES_MAX */
    LONG,   /* an int64_t from 0 to TIME_MAX */
    COUNT,  /* a LONG that starts at 0 */
};

struct field {
    const char *key;
    enum fact_kind kind;
    enum field_type type;
    size_t offset;
    size_t size;
    const char *const *choices;
};

/* clang-format off */
#define FIELD(kind, member, name, type, choices) \
    {#name, kind, type, offsetof(struct fact, member.name), /* NOLINT(*-parentheses) */ \
     sizeof(((struct fact *)0)->member.name), choices}
#define OF_JOB(...)     FIELD(FACT_JOB, job, __VA_ARGS__)
#define OF_DEVICE(...)  FIELD(FACT_DEVICE, device, __VA_ARGS__)
#define OF_PROCESS(...) FIELD(FACT_PROCESS, process, __VA_ARGS__)
#define OF_NOTE(...)    FIELD(FACT_NOTE, note, __VA_ARGS__)
#define OF_LOSS(...)    FIELD(FACT_LOSS, loss, __VA_ARGS__)
#define OF_END(...)     FIELD(FACT_END, end, __VA_ARGS__)
#define OF_TASK(...)    FIELD(FACT_TASK, task, __VA_ARGS__)
#define OF_COLLECTIVE(...) FIELD(FACT_COLLECTIVE, collective, __VA_ARGS__)

/* These names are part of the recording format. */
static const struct field fields[] = {
    OF_JOB(id, TEXT, NULL),
    OF_JOB(driver, TEXT, NULL),
    OF_JOB(run, COUNT, NULL),
    OF_JOB(mode, CHOICE, modes),
    OF_JOB(clock, CHOICE, clocks),
    OF_JOB(format, TEXT, NULL),
    OF_JOB(host, TEXT, NULL),
    OF_JOB(rank, INT, NULL),
    OF_JOB(ranks, INT, NULL),
    OF_JOB(local_rank, INT, NULL),
    OF_JOB(part, COUNT, NULL),
    OF_JOB(start, LONG, NULL),
    OF_JOB(interval, LONG, NULL),
    OF_JOB(user, TEXT, NULL),
    OF_JOB(batch, TEXT, NULL),
    OF_JOB(name, TEXT, NULL),
    OF_JOB(account, TEXT, NULL),
    OF_JOB(partition, TEXT, NULL),
    OF_JOB(step, INT, NULL),
    OF_JOB(attempt, COUNT, NULL),
    OF_JOB(allocation, FLAG, NULL),
    OF_JOB(labels, TEXT, NULL),
    OF_JOB(command, TEXT, NULL),
    OF_JOB(environment, TEXT, NULL),
    OF_JOB(launcher, TEXT, NULL),
    OF_JOB(pid, INT, NULL),
    OF_JOB(baseline, COUNT, NULL),
    OF_JOB(command_start, LONG, NULL),
    OF_JOB(command_end, LONG, NULL),
    OF_JOB(exit_code, INT, NULL),
    OF_JOB(cpu_time, LONG, NULL),
    OF_JOB(traced, TEXT, NULL),
    OF_JOB(stacks, FLAG, NULL),
    OF_JOB(selected_until, COUNT, NULL),

    OF_DEVICE(id, DEVICE, NULL),
    OF_DEVICE(kind, CHOICE, device_kinds),
    OF_DEVICE(vendor, CHOICE, vendors),
    OF_DEVICE(index, INT, NULL),
    OF_DEVICE(ordinal, INT, NULL),
    OF_DEVICE(minor, INT, NULL),
    OF_DEVICE(partitions, INT, NULL),
    OF_DEVICE(parent, DEVICE, NULL),
    OF_DEVICE(instance, INT, NULL),
    OF_DEVICE(multiprocessors, INT, NULL),
    OF_DEVICE(compute_major, INT, NULL),
    OF_DEVICE(compute_minor, INT, NULL),
    OF_DEVICE(host, TEXT, NULL),
    OF_DEVICE(name, TEXT, NULL),
    OF_DEVICE(uuid, TEXT, NULL),
    OF_DEVICE(pci, TEXT, NULL),
    OF_DEVICE(serial, TEXT, NULL),
    OF_DEVICE(vbios, TEXT, NULL),
    OF_DEVICE(driver, TEXT, NULL),
    OF_DEVICE(sockets, COUNT, NULL),
    OF_DEVICE(given, FLAG, NULL),
    OF_DEVICE(given_parts, COUNT, NULL),
    OF_DEVICE(given_in_part, FLAG, NULL),
    OF_DEVICE(forbidden, FLAG, NULL),
    OF_DEVICE(lost, FLAG, NULL),
    OF_DEVICE(integrated, FLAG, NULL),

    OF_PROCESS(time, LONG, NULL),
    OF_PROCESS(device, DEVICE, NULL),
    OF_PROCESS(pid, INT, NULL),
    OF_PROCESS(owner, CHOICE, owners),
    OF_PROCESS(service, FLAG, NULL),
    OF_PROCESS(gone, FLAG, NULL),
    OF_PROCESS(memory, LONG, NULL),
    OF_PROCESS(uid, INT, NULL),
    OF_PROCESS(name, TEXT, NULL),
    OF_PROCESS(foreign, FLAG, NULL),
    OF_PROCESS(cpus, TEXT, NULL),
    OF_PROCESS(sockets, COUNT, NULL),

    OF_NOTE(time, LONG, NULL),
    OF_NOTE(device, DEVICE, NULL),
    OF_NOTE(code, TEXT, NULL),
    OF_NOTE(xid, INT, NULL),
    OF_NOTE(text, TEXT, NULL),

    OF_LOSS(samples, COUNT, NULL),
    OF_LOSS(events, COUNT, NULL),
    OF_LOSS(blocks, COUNT, NULL),

    OF_END(time, LONG, NULL),
    OF_END(recorder_cpu_time, LONG, NULL),

    OF_TASK(pid, INT, NULL),
    OF_TASK(thread, INT, NULL),
    OF_TASK(rank, INT, NULL),
    OF_TASK(ranks, INT, NULL),
    OF_TASK(name, TEXT, NULL),

    OF_COLLECTIVE(number, COUNT, NULL),
    OF_COLLECTIVE(start, COUNT, NULL),
    OF_COLLECTIVE(end, COUNT, NULL),
};
/* clang-format on */

/* As recordings spell them. */
static const char *const kind_names[] = {"job",  "device", "process", "note",
                                         "loss", "end",    "task",    "meeting"};

const char *fact_kind_name(enum fact_kind kind)
{
    return kind_names[kind];
}

const char *job_mode_name(enum job_mode mode)
{
    return modes[mode];
}

const char *device_kind_name(enum device_kind kind)
{
    return device_kinds[kind];
}

const char *vendor_name(enum vendor vendor)
{
    return vendors[vendor];
}

const char *owner_name(enum owner owner)
{
    return owners[owner];
}

struct fact fact_new(enum fact_kind kind)
{
    struct fact fact;
    memset(&fact, 0, sizeof fact);
    fact.kind = kind;
    for (const struct field *field = fields; field < fields + LENGTH(fields); field++) {
        void *value = (char *)&fact + field->offset;
        if (field->kind == kind && (field->type == INT || field->type == DEVICE))
            *(int *)value = -1;
        if (field->kind == kind && field->type == LONG)
            *(int64_t *)value = UNKNOWN;
    }
    return fact;
}

static void format_text(const char *text, struct buffer *out)
{
    const char *quote = strchr(text, ' ') ? "'" : "";

    buffer_add_text(out, quote);
    while (*text)
        text = text_add_escaped_character(out, text, "%'\",;");
    buffer_add_text(out, quote);
}

static void format_value(const struct field *field, const void *value, struct buffer *out)
{
    switch (field->type) {
    case TEXT:
        format_text(value, out);
        break;
    case FLAG:
        buffer_add_char(out, '1');
        break;
    case CHOICE:
        buffer_add_text(out, field->choices[*(const int *)value]);
        break;
    case INT:
    case DEVICE:
        buffer_printf(out, "%d", *(const int *)value);
        break;
    case LONG:
    case COUNT:
        buffer_printf(out, "%" PRId64, *(const int64_t *)value);
        break;
    }
}

void fact_format(const struct fact *fact, struct buffer *out)
{
    const struct fact blank = fact_new(fact->kind);
    const char *separator = "";

    for (const struct field *field = fields; field < fields + LENGTH(fields); field++) {
        const char *value = (const char *)fact + field->offset;
        size_t telling = field->type == TEXT ? 1 : field->size;
        if (field->kind != fact->kind ||
            memcmp(value, (const char *)&blank + field->offset, telling) == 0)
            continue;
        buffer_printf(out, "%s%s=", separator, field->key);
        format_value(field, value, out);
        separator = " ";
    }
}

/* Unescapes, in place, the value that starts at `*cursor`, and moves past it. */
static char *take_value(char **cursor)
{
    char *value = *cursor;
    char *to = value;
    char *from = value;

    for (bool quoted = false; *from && (quoted || *from != ' '); from++) {
        if (*from == '\'')
            quoted = !quoted;
        else
            *to++ = *from;
    }
    *cursor = from + strspn(from, " ");
    *to = '\0';
    return text_unescape(value);
}

static bool parse_value(const struct field *field, const char *text, void *value)
{
    int64_t number = -1;
    text_to_integer(text, &number);

    switch (field->type) {
    case TEXT:
        text_copy(value, field->size, text);
        return true;
    case FLAG:
        *(bool *)value = number == 1;
        return true;
    case CHOICE:
        for (int i = 0; field->choices[i]; i++) {
            if (text_equal(field->choices[i], text))
                *(int *)value = i;
        }
        return true;
    case INT:
    case DEVICE:
        *(int *)value = (int)number;
        return number >= 0 && number < (field->type == DEVICE ? DEVICES_MAX : INT_MAX);
    case LONG:
    case COUNT:
        *(int64_t *)value = number;
        return number >= 0 && number < TIME_MAX;
    }
    return false;
}

/* Release 1 wrote an Xid's number only in the text of its note: "GPU 0 reported Xid 79." */
static void recover_xid(struct note *note)
{
    const char *words = strstr(note->text, "Xid ");
    long xid = words ? strtol(words + strlen("Xid "), NULL, 10) : 0;

    if (note->xid < 0 && text_equal(note->code, "xid") && xid > 0 && xid < INT_MAX)
        note->xid = (int)xid;
}

bool fact_parse(const char *kind, char *words, struct fact *fact)
{
    size_t index = 0;
    while (index < LENGTH(kind_names) && !text_equal(kind_names[index], kind))
        index++;
    if (index == LENGTH(kind_names))
        return false;

    *fact = fact_new((enum fact_kind)index);
    for (char *equals; (equals = strchr(words, '='));) {
        const char *key = words;
        *equals = '\0';
        words = equals + 1;
        const char *text = take_value(&words);
        for (const struct field *field = fields; field < fields + LENGTH(fields); field++) {
            if (field->kind == fact->kind && text_equal(field->key, key) &&
                !parse_value(field, text, (char *)fact + field->offset))
                return false;
        }
    }
    if (fact->kind == FACT_NOTE)
        recover_xid(&fact->note);
    return fact->kind != FACT_DEVICE || fact->device.id >= 0;
}
