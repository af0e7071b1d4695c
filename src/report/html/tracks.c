/* The report's timeline: each track's slices as a list of numbers, and the texts, arguments and
 * stacks that those refer to. web/report/slices.ts unpacks it. */
#include <inttypes.h>

#include "base/symbol.h"
#include "base/text.h"
#include "report/html/parts.h"

/* An event's details and arguments, as pairs of a label and a value. Each distinct list is kept
 * once. */
struct argument_lists {
    json_object *list;
    struct map by_hash; /* their numbers, from 1; -1 for the empty list */
};

static void name_track(const struct result *result, const struct event *event, struct buffer *out)
{
    const char *thread = result_thread_name(result, event);
    const struct device_result *gpu = result_device(result, event->device);

    if (event->rank >= 0 && result->ranks.with_events > 1)
        buffer_printf(out, "Rank %d · ", event->rank);
    if (event_is_on_gpu(event))
        buffer_printf(out, "GPU %s · stream %d",
                      gpu ? result_gpu_name(result, &gpu->device).text : "?", event->track);
    else if (thread && text_after(thread, "thread ")) /* as PyTorch names them */
        text_add_printable(out, thread, 60);
    else if (event->track < 0)
        buffer_printf(out, "process %d", event->pid);
    else
        buffer_printf(out, "process %d · thread %d%s%s", event->pid, event->track,
                      thread ? " · " : "", thread ? thread : "");
}

static void put_pair(json_object *pairs, const char *label, const char *value)
{
    json_object *pair = put(pairs, NULL, json_object_new_array());
    struct buffer text = {0};

    text_add_printable(&text, label, SIZE_MAX);
    put(pair, NULL, json_object_new_string(buffer_text(&text)));
    text.size = 0;
    text_add_printable(&text, value, SIZE_MAX);
    put(pair, NULL, json_object_new_string(buffer_text(&text)));
    buffer_free(&text);
}

static void put_if_known(json_object *pairs, const char *label, int32_t value)
{
    char text[16];

    TEXT_FORMAT(text, "%d", value);
    if (value >= 0)
        put_pair(pairs, label, text);
}

static void put_dimensions(json_object *pairs, const char *label, const int32_t *sizes)
{
    char text[48];

    TEXT_FORMAT(text, "%d×%d×%d", sizes[0], sizes[1], sizes[2]);
    if (sizes[0] > 0)
        put_pair(pairs, label, text);
}

static void put_details(json_object *pairs, const struct event *event)
{
    if (event_details(event) == DETAILS_KERNEL) {
        put_dimensions(pairs, "grid", event->kernel.grid);
        put_dimensions(pairs, "block", event->kernel.block);
        put_if_known(pairs, "registers", event->kernel.registers);
        put_if_known(pairs, "shared bytes", event->kernel.shared_bytes);
    } else if (event_details(event) == DETAILS_MPI) {
        put_if_known(pairs, event->flags & EVENT_COLLECTIVE ? "root" : "peer", event->mpi.peer);
        put_if_known(pairs, "tag", event->flags & EVENT_COLLECTIVE ? -1 : event->mpi.tag);
        put_if_known(pairs, "communicator", event->mpi.communicator);
        put_if_known(pairs, "calls", event->flags & EVENT_REPEATED ? event->mpi.calls : -1);
    } else if (event_details(event) == DETAILS_OPENACC) {
        put_if_known(pairs, "gangs", event->openacc.gangs);
        put_if_known(pairs, "workers", event->openacc.workers);
        put_if_known(pairs, "vector length", event->openacc.vector_length);
    }
    if (event_is_on_gpu(event) && event->transfer.graph > 0)
        put_if_known(pairs, "graph", event->transfer.graph);
    if (*event_remark(event))
        put_pair(pairs, "remark", event_remark(event));
}

static void put_arguments(json_object *pairs, struct argument_list list)
{
    FOR_EACH(each, list) {
        char number[32] = "";
        if (each->type == ARGUMENT_INTEGER)
            TEXT_FORMAT(number, "%" PRId64, each->integer);
        else if (each->type == ARGUMENT_REAL)
            TEXT_FORMAT(number, "%.15g", each->real);
        put_pair(pairs, each->key, *number ? number : each->text);
    }
}

/* Returns 0 if the slice has none. */
static int64_t find_arguments(struct argument_lists *lists, const struct track_view *tracks,
                              const struct drawn_slice *slice)
{
    struct event event = {.kind = slice->kind, .flags = slice->flags};
    uint64_t key =
        map_mix(slice->arguments, (uint64_t)slice->kind << 48 | (uint64_t)slice->flags << 32);

    if (slice->count > 1)
        return 0;
    memcpy(event.detail, slice->detail, sizeof event.detail);
    if (event_details(&event) == DETAILS_MPI)
        event.mpi.sequence = -1; /* It is not shown, and would make each list distinct. */
    for (size_t i = 0; event_details(&event) != DETAILS_NONE && i < LENGTH(event.detail); i++)
        key = map_mix(key, (uint32_t)event.detail[i] + (i << 32));
    int64_t *number = map_get_or_add(&lists->by_hash, key);
    if (*number == 0) {
        json_object *pairs = memory_checked(json_object_new_array());
        put_details(pairs, &event);
        put_arguments(pairs, arguments_get(&tracks->arguments, slice->arguments));
        *number = -1;
        if (json_object_array_length(pairs) > 0) {
            put(lists->list, NULL, json_object_get(pairs));
            *number = (int64_t)json_object_array_length(lists->list);
        }
        json_object_put(pairs);
    }
    return MAX(*number, 0);
}

static json_object *put_track(json_object *list, const struct result *result,
                              const struct event *exemplar)
{
    json_object *entry = put(list, NULL, json_object_new_object());
    struct buffer title = {0};

    name_track(result, exemplar, &title);
    put_text(entry, "title", buffer_text(&title));
    put_count(entry, "rank", MAX(exemplar->rank, 0));
    put(entry, "pid", json_object_new_int(exemplar->pid));
    put(entry, "id", json_object_new_int(exemplar->track));
    put_flag(entry, "on_gpu", event_is_on_gpu(exemplar));
    put_count(entry, "device", event_is_on_gpu(exemplar) ? exemplar->device : -1);
    buffer_free(&title);
    return entry;
}

/* Returns the first slice of the next track. */
static const struct drawn_slice *put_slices(json_object *track, int64_t origin,
                                            const struct track_view *tracks,
                                            const struct drawn_slice *slice,
                                            struct argument_lists *lists)
{
    const struct drawn_slice *end = tracks->slices.at + tracks->slices.count;
    struct buffer text = {0};

    for (unsigned number = slice->track; slice < end && slice->track == number;
         origin = slice++->start) {
        double filled = (double)slice->time / (double)MAX(slice->end - slice->start, 1);
        buffer_printf(&text,
                      "%c%" PRId64 ",%" PRId64 ",%" PRIu32 ",%d,%" PRId64 ",%d,%" PRId64 ",%" PRId64
                      ",%" PRIu32 ",%" PRIu32,
                      text.size ? ',' : '[', slice->start - origin, slice->end - slice->start,
                      slice->name, slice->kind, slice->count,
                      slice->count > 1 ? (int)(100 * MIN(filled, 1) + 0.5) : 0, slice->bytes,
                      find_arguments(lists, tracks, slice), slice->stack,
                      slice->count > 1 ? 0 : slice->correlation);
    }
    buffer_add_char(&text, ']');
    put_raw(track, "slices", &text);
    return slice;
}

/* Four numbers for each frame: its caller, function, file and line. */
static void put_frames(json_object *timeline, const struct stack_table *stacks, size_t width)
{
    struct buffer text = {0};

    buffer_add_char(&text, '[');
    FOR_EACH(frame, stacks->frames)
        buffer_printf(&text, "%s%" PRIu32 ",%" PRIu32 ",%" PRIu32 ",%d", text.size > 1 ? "," : "",
                      frame->caller, names_find(&stacks->texts, frame->function),
                      names_find(&stacks->texts, frame->file), frame->line);
    buffer_add_char(&text, ']');
    put_raw(timeline, "frames", &text);
    page_put_names(timeline, "frame_texts", &stacks->texts, width);
}

/* For the names that have a per-call suffix: the name under which a table counts them. */
static void put_folded_names(json_object *timeline, const struct names *names, size_t width)
{
    json_object *folded = put(timeline, "folded", json_object_new_object());
    char key[24];

    for (size_t i = 0; i < names->list.count; i++) {
        const char *name = names->list.at[i];
        size_t length = symbol_folded_length(name);
        if (!name[length] || length > width)
            continue;
        TEXT_FORMAT(key, "%zu", i);
        put(folded, key, json_object_new_string_len(name, (int)length));
    }
}

void html_put_timeline(json_object *root, const char *key, const struct result *result,
                       struct track_view *tracks, size_t width)
{
    json_object *timeline = put(root, key, json_object_new_object()),
                *list = put(timeline, "tracks", json_object_new_array()),
                *kinds = put(timeline, "kinds", json_object_new_array());
    struct argument_lists lists = {.list = put(timeline, "arguments", json_object_new_array())};

    track_view_coarsen(tracks, tracks->limit);
    track_view_sort(tracks);
    for (const struct drawn_slice *slice = tracks->slices.at;
         tracks->slices.count && slice < tracks->slices.at + tracks->slices.count;)
        slice = put_slices(put_track(list, result, &tracks->exemplars.at[slice->track]),
                           result_origin(result), tracks, slice, &lists);
    for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
        put_text(kinds, NULL, event_kinds[kind].name);
    json_object *states = put(timeline, "states", json_object_new_object());
    for (enum thread_state state = THREAD_COMPUTING; state < THREAD_STATES; state++)
        put_text(states, thread_states[state].name, thread_states[state].words);
    page_put_names(timeline, "names", &tracks->names, width);
    put_folded_names(timeline, &tracks->names, width);
    put_frames(timeline, &tracks->stacks, width);
    put_seconds(timeline, "resolution_s", tracks->shift ? INT64_C(1) << tracks->shift : 0);
    put_count(timeline, "left_out", tracks->left_out);
    map_free(&lists.by_hash);
}
