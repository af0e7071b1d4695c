#include "store/event_block.h"

#include <string.h>

#include "base/clock.h"

/* The bits of STREAM_CHANGED. A later version may add more. */
enum { CHANGED_BYTES, CHANGED_FLAGS, CHANGED_DETAIL, CHANGED_COUNT = CHANGED_DETAIL + 9 };

static uint64_t difference(int64_t value, int64_t before)
{
    return number_zigzag((uint64_t)value - (uint64_t)before);
}

static int64_t sum(int64_t before, uint64_t difference)
{
    return (int64_t)((uint64_t)before + number_unzigzag(difference));
}

static bool same_series(const struct event *a, const struct event *b)
{
    return a->kind == b->kind && a->rank == b->rank && a->pid == b->pid && a->track == b->track &&
           a->device == b->device;
}

static size_t find_series(struct event_coder *coder, const struct event *event)
{
    uint64_t key =
        (map_key(event->pid, event->track) * 1021 + map_key(event->rank, event->device)) * 31;

    for (key = (key + event->kind) >> 1;; key++) {
        int64_t *slot = map_get_or_add(&coder->series_by_hash, key);
        if (*slot == 0)
            *slot = (int64_t)coder->last_of_series.count + 1;
        size_t series = (size_t)*slot - 1;
        if (series == coder->last_of_series.count ||
            same_series(&coder->last_of_series.at[series], event))
            return series;
    }
}

static void put_series(struct event_coder *coder, const struct event *event, size_t series,
                       int64_t base)
{
    struct buffer *out = &coder->streams[STREAM_SERIES];

    number_add(out, series);
    if (series < coder->last_of_series.count)
        return;
    number_add(out, event->kind);
    const int32_t parts[] = {event->rank, event->pid, event->track, event->device};
    for (size_t i = 0; i < LENGTH(parts); i++)
        number_add(out, difference(parts[i], -1));
    ARRAY_PUSH(coder->last_of_series, *event);
    coder->last_of_series.at[series].end = base;
    coder->last_of_series.at[series].correlation = 0;
}

/* Names are numbered from 1 as they first appear, and 0 says "the next new one". */
static struct event *put_name(struct event_coder *coder, const struct events *events, uint32_t name)
{
    uint32_t *number = &coder->renumbered.at[name];

    number_add(&coder->streams[STREAM_NAME], *number);
    if (*number == 0) {
        buffer_add(&coder->streams[STREAM_NAMES], events->names[name],
                   strlen(events->names[name]) + 1);
        ARRAY_PUSH(coder->last_of_name, event_make(EVENT_RANGE, 0, 0));
        *number = (uint32_t)coder->last_of_name.count;
    }
    return &coder->last_of_name.at[*number - 1];
}

static void put_changes(struct event_coder *coder, const struct event *event, struct event *alike)
{
    struct buffer *values = &coder->streams[STREAM_VALUES];
    unsigned changed = 0;

    if (event->bytes != alike->bytes) {
        changed |= 1U << CHANGED_BYTES;
        number_add(values, difference(event->bytes, 0));
    }
    if (event->flags != alike->flags) {
        changed |= 1U << CHANGED_FLAGS;
        number_add(values, event->flags);
    }
    bool any_detail = memcmp(event->detail, alike->detail, sizeof event->detail) != 0;
    for (size_t i = 0; any_detail && i < LENGTH(event->detail); i++) {
        if (event->detail[i] != alike->detail[i]) {
            changed |= 1U << (CHANGED_DETAIL + i);
            number_add(values, difference(event->detail[i], 0));
        }
    }
    number_add(&coder->streams[STREAM_CHANGED], changed);
}

static void put_times(struct event_coder *coder, const struct event *event, struct event *before,
                      const struct event *alike)
{
    /* A range comes when it closes, soon after the last one inside it. Its end is the nearer. */
    bool encloses = event->start < before->end && event->end >= before->end;
    uint64_t gap = difference(encloses ? event->end : event->start, before->end);

    number_add(&coder->streams[STREAM_GAP], gap << 1 | encloses);
    number_add(&coder->streams[STREAM_DURATION],
               difference(event->end - event->start, alike->end - alike->start));
    number_add(&coder->streams[STREAM_LINK],
               difference((int32_t)(event->correlation - before->correlation), 0));
    before->end = event->end;
    before->correlation = event->correlation;
}

/* The format has the link where the model has the correlation id, and no other place for an MPI
 * call's sequence number or repeat count. */
static const struct event *as_stored(const struct event *event, struct event *copy)
{
    if (!event_link_is_mpi(event))
        return event;
    *copy = *event;
    copy->correlation = event_link(event);
    copy->mpi.sequence = copy->mpi.calls = -1;
    return copy;
}

void event_block_encode(struct event_coder *coder, const struct events *events, struct buffer *out,
                        int64_t *first, int64_t *last)
{
    int64_t base = events->at[0].start;
    size_t series = 0;
    uint32_t extras = 0;

    coder->last_of_series.count = coder->last_of_name.count = 0;
    map_clear(&coder->series_by_hash);
    ARRAY_RESERVE(coder->renumbered, events->name_count);
    memset(coder->renumbered.at, 0, events->name_count * sizeof *coder->renumbered.at);
    *first = *last = base;
    for (size_t i = 0; i < events->count; i++) {
        struct event copy;
        const struct event *event = as_stored(&events->at[i], &copy);
        if (i == 0 || !same_series(event, &events->at[i - 1]))
            series = find_series(coder, event);
        put_series(coder, event, series, base);
        struct event *alike = put_name(coder, events, event->name);
        put_times(coder, event, &coder->last_of_series.at[series], alike);
        put_changes(coder, event, alike);
        *alike = *event;
        extras |= event->arguments | event->stack;
        *first = MIN(*first, event->start);
        *last = MAX(*last, event->end);
    }

    number_add(out, events->count);
    number_add(out, (uint64_t)base);
    for (int i = 0; i < STREAM_COUNT; i++)
        stream_add(out, &coder->streams[i]);
    if (extras)
        event_extras_encode(&coder->extras, events, out);
}

static struct event *get_series(struct event_coder *coder, struct cursor *in, int64_t base)
{
    uint64_t series = number_get(in);

    if (series == coder->last_of_series.count) {
        struct event first = event_make((uint16_t)number_get(in), 0, base);
        int32_t *parts[] = {&first.rank, &first.pid, &first.track, &first.device};
        for (size_t i = 0; i < LENGTH(parts); i++)
            *parts[i] = (int32_t)sum(-1, number_get(in));
        ARRAY_PUSH(coder->last_of_series, first);
    }
    return series < coder->last_of_series.count ? &coder->last_of_series.at[series] : NULL;
}

static struct event *get_name(struct event_coder *coder, struct cursor *in, struct cursor *texts)
{
    uint64_t number = number_get(in);

    if (number == 0) {
        const uint8_t *end = memchr(texts->at, 0, (size_t)(texts->end - texts->at));
        if (!end || end - texts->at > EVENT_NAME_MAX)
            return NULL;
        ARRAY_PUSH(coder->names, (char *)texts->at);
        ARRAY_PUSH(coder->last_of_name, event_make(EVENT_RANGE, 0, 0));
        number = coder->last_of_name.count;
        coder->last_of_name.at[number - 1].name = (uint32_t)number - 1;
        texts->at = end + 1;
    }
    return number <= coder->last_of_name.count ? &coder->last_of_name.at[number - 1] : NULL;
}

static void get_changes(struct cursor in[STREAM_COUNT], struct event *event)
{
    for (uint64_t changed = number_get(&in[STREAM_CHANGED]); changed; changed &= changed - 1) {
        int field = __builtin_ctzll(changed);
        uint64_t value = number_get(&in[STREAM_VALUES]);
        if (field == CHANGED_BYTES)
            event->bytes = sum(0, value);
        else if (field == CHANGED_FLAGS)
            event->flags = (uint16_t)value;
        else if (field < CHANGED_COUNT)
            event->detail[field - CHANGED_DETAIL] = (int32_t)sum(0, value);
    }
}

/* `event` comes with the times of the last event of its name. */
static bool get_times(struct cursor in[STREAM_COUNT], struct event *event, struct event *before)
{
    uint64_t gap = number_get(&in[STREAM_GAP]);
    uint64_t duration = (uint64_t)sum(event->end - event->start, number_get(&in[STREAM_DURATION]));
    uint64_t start = (uint64_t)sum(before->end, gap >> 1) - (gap & 1 ? duration : 0);

    if (start >= TIME_MAX || duration >= TIME_MAX - start)
        return false;
    event->start = (int64_t)start;
    event->end = before->end = (int64_t)(start + duration);
    event->correlation = before->correlation =
        (uint32_t)sum(before->correlation, number_get(&in[STREAM_LINK]));
    return true;
}

/* A later version may have kinds that this one does not know. Returns how many events are left. */
static size_t drop_unknown_kinds(struct event *events, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        if (events[i].kind < EVENT_KINDS)
            events[kept++] = events[i];
    }
    return kept;
}

bool event_block_decode(struct event_coder *coder, struct buffer *payload, struct events *out)
{
    const uint8_t *bytes = (const uint8_t *)buffer_text(payload);
    struct cursor all = {bytes, bytes + payload->size, false}, in[STREAM_COUNT];
    uint64_t count = number_get(&all), base = number_get(&all);

    if (count > EVENTS_PER_BATCH_MAX || !streams_split(&all, in, STREAM_COUNT))
        return false;
    coder->last_of_series.count = coder->last_of_name.count = coder->names.count = 0;
    ARRAY_RESERVE(coder->events, count);
    bool unknown_kinds = false;
    for (struct event *next = coder->events.at; next < coder->events.at + count; next++) {
        struct event *before = get_series(coder, &in[STREAM_SERIES], (int64_t)base);
        struct event *alike = get_name(coder, &in[STREAM_NAME], &in[STREAM_NAMES]);
        if (!before || !alike)
            return false;
        get_changes(in, alike);
        *next = *alike; /* before its times change, since a load stalls behind a narrower store */
        if (!get_times(in, next, before))
            return false;
        alike->start = next->start;
        alike->end = next->end;
        next->kind = before->kind;
        next->rank = before->rank;
        next->pid = before->pid;
        next->track = before->track;
        next->device = before->device;
        event_set_link(next, next->correlation);
        unknown_kinds |= next->kind >= EVENT_KINDS;
    }
    for (int i = 0; i < STREAM_COUNT; i++)
        all.failed |= in[i].failed;
    if (all.failed || !event_extras_decode(&coder->extras, &all, coder->events.at, count))
        return false;
    if (unknown_kinds)
        count = drop_unknown_kinds(coder->events.at, count);
    *out = (struct events){count,           coder->events.at,         coder->names.count,
                           coder->names.at, &coder->extras.arguments, &coder->extras.stacks};
    return true;
}

void event_coder_free(struct event_coder *coder)
{
    for (int i = 0; i < STREAM_COUNT; i++)
        buffer_free(&coder->streams[i]);
    free(coder->last_of_series.at);
    free(coder->last_of_name.at);
    map_free(&coder->series_by_hash);
    free(coder->renumbered.at);
    free((void *)coder->names.at);
    free(coder->events.at);
    extras_coder_free(&coder->extras);
}
