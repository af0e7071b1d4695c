#include "report/event_list.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/symbol.h"
#include "base/text.h"
#include "base/units.h"
#include "report/json_put.h"

enum { NAME_WIDTH_MIN = 32 };

struct readable {
    ARRAY(char *) names;
};

static struct readable make_readable(const struct listing *listing)
{
    struct readable readable = {0};

    ARRAY_RESERVE(readable.names, listing->names.list.count);

    FOR_EACH(name, listing->names.list)
        ARRAY_PUSH(readable.names, symbol_readable(*name));
    return readable;
}

static void free_readable(struct readable *readable)
{
    FOR_EACH(name, readable->names)
        free(*name);
    free((void *)readable->names.at);
}

static const struct device *gpu_of(const struct summary *summary, const struct event *event)
{
    return event->device >= 0 ? &summary->by_id.at[event->device]->device : NULL;
}

static void describe_place(const struct summary *summary, const struct event *event,
                           struct buffer *out)
{
    const char *thread = summary_thread_name(summary, event);

    if (summary->activity->ranks.list.count > 1 && event->rank >= 0)
        buffer_printf(out, "rank %d ", event->rank);
    if (event_is_on_gpu(event) && gpu_of(summary, event))
        buffer_printf(out, "GPU %s stream %d",
                      summary_gpu_name(summary, gpu_of(summary, event)).text, event->track);
    else if (thread)
        buffer_add_text(out, thread);
    else
        buffer_printf(out, "thread %d", event->track);
}

static void describe_details(const struct event *event, struct buffer *out)
{
    const int32_t *grid = event->kernel.grid, *block = event->kernel.block;

    if (event->kind == EVENT_KERNEL && grid[0] > 0)
        buffer_printf(out, "  grid %dx%dx%d", grid[0], grid[1], grid[2]);
    if (event->kind == EVENT_KERNEL && block[0] > 0)
        buffer_printf(out, " block %dx%dx%d", block[0], block[1], block[2]);
    if (event->kind == EVENT_KERNEL && event->kernel.registers > 0)
        buffer_printf(out, " regs %d", event->kernel.registers);
    if (event->kind == EVENT_KERNEL && event->kernel.shared_bytes > 0)
        buffer_printf(out, " shared %s", units_bytes(event->kernel.shared_bytes).text);
    if (event_is_on_gpu(event) && event->kernel.graph >= 0)
        buffer_printf(out, " graph %d", event->kernel.graph);
    if (event->bytes >= 0)
        buffer_printf(out, "  %s", units_bytes((double)event->bytes).text);
    if (event->flags & (EVENT_SENDS | EVENT_RECEIVES))
        buffer_printf(out, " %s rank %d, tag %d", event->flags & EVENT_SENDS ? "to" : "from",
                      event->mpi.peer, event->mpi.tag);
    else if (*event_remark(event))
        buffer_printf(out, " %s", event_remark(event));
    if (event->flags & EVENT_REPEATED)
        buffer_printf(out, "  (%" PRIu32 " calls)", event_link(event));
}

void event_list_add(const struct summary *summary, const struct listing *listing, size_t width,
                    struct buffer *out)
{
    enum { PLACE_WIDTH = 24, BEFORE_NAME = 14 + 9 + 11 + PLACE_WIDTH + 2 };
    struct readable readable = make_readable(listing);
    struct buffer text = {0};

    buffer_printf(out, "\n%14s %8s  %-8s %-*s Name\n", "Start (s)", "Duration", "Kind", PLACE_WIDTH,
                  "Where");
    FOR_EACH(event, listing->events) {
        buffer_printf(
            out, "%14.9f %8s  %-8s ", clock_seconds(event->start - summary_origin(summary)),
            units_span((double)(event->end - event->start)).text, event_kinds[event->kind].name);
        text.size = 0;
        describe_place(summary, event, &text);
        size_t used = text_add_printable(out, buffer_text(&text), PLACE_WIDTH);
        buffer_printf(out, "%*s", (int)(PLACE_WIDTH + 1 - used), "");
        text.size = 0;
        describe_details(event, &text);
        used = BEFORE_NAME + text.size;
        symbol_add_short(out, readable.names.at[event->name],
                         MAX(width, used + NAME_WIDTH_MIN) - used);
        buffer_printf(out, "%s\n", buffer_text(&text));
    }
    if (listing->seen > (int64_t)listing->events.count)
        buffer_printf(out, "These are the first of %" PRId64 " events; --from shows later ones.\n",
                      listing->seen);
    buffer_free(&text);
    free_readable(&readable);
}

static void put_triple(json_object *parent, const char *key, const int32_t values[3])
{
    if (values[0] < 0)
        return;
    json_object *list = put(parent, key, json_object_new_array());
    for (int i = 0; i < 3; i++)
        put(list, NULL, json_object_new_int(values[i]));
}

static void put_details(json_object *entry, const struct event *event)
{
    put_count(entry, "bytes", event->bytes);
    put_count(entry, event->flags & EVENT_REPEATED ? "calls" : "correlation",
              event_link(event) ? (int64_t)event_link(event) : -1);
    if (event_is_on_gpu(event))
        put_count(entry, "graph", event->kernel.graph);
    if (event->kind == EVENT_KERNEL) {
        put_triple(entry, "grid", event->kernel.grid);
        put_triple(entry, "block", event->kernel.block);
        put_count(entry, "registers", event->kernel.registers);
        put_count(entry, "shared_bytes", event->kernel.shared_bytes);
    }
    if (event->kind == EVENT_MPI || event->kind == EVENT_MESSAGE) {
        put_count(entry, "peer", event->mpi.peer);
        put_count(entry, "tag", event->mpi.tag);
        put_count(entry, "communicator", event->mpi.communicator);
    }
    put_text(entry, "remark", event_remark(event));
}

void event_list_put(json_object *root, const struct summary *summary, const struct listing *listing)
{
    struct readable readable = make_readable(listing);
    struct buffer lines = {0};

    FOR_EACH(event, listing->events) {
        json_object *entry = memory_checked(json_object_new_object());
        const char *thread = summary_thread_name(summary, event);
        put_text(entry, "kind", event_kinds[event->kind].name);
        put(entry, "name", json_object_new_string(readable.names.at[event->name]));
        put(entry, "start_ns", json_object_new_int64(event->start - summary_origin(summary)));
        put_count(entry, "duration_ns", event->end - event->start);
        put_count(entry, "rank", event->rank);
        put_count(entry, "pid", event->pid);
        put_count(entry, event_is_on_gpu(event) ? "stream" : "thread", event->track);
        put_text(entry, "thread_name", thread ? thread : "");
        put_count(entry, "gpu", gpu_of(summary, event) ? gpu_of(summary, event)->index : -1);
        put_details(entry, event);
        put_line(&lines, entry);
    }
    put_lines(root, "events", &lines);
    put_count(root, "events_not_listed", listing->seen - (int64_t)listing->events.count);
    free_readable(&readable);
}
