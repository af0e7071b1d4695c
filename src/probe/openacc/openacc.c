/* OpenACC, through its standard profiling interface. An event is named for its place in the source
 * and for what happened there: "jacobi.c:relax:42 upload grid". */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "probe/core/capture_range.h"
#include "probe/core/probe.h"
#include "probe/core/writer.h"
#include "probe/openacc/call_site.h"
#include "probe/openacc/openacc_abi.h"

#define HOLDS(object, member)         \
    ((size_t)(object)->valid_bytes >= \
     offsetof(__typeof__(*(object)), member) + sizeof(object)->member)

enum { DEPTH_MAX = 16 };

static const char *const kinds[] = {
    [OPENACC_INIT] = "init",           [OPENACC_ENTER_DATA] = "enter data",
    [OPENACC_EXIT_DATA] = "exit data", [OPENACC_UPDATE] = "update",
    [OPENACC_COMPUTE] = "compute",     [OPENACC_LAUNCH] = "launch",
    [OPENACC_UPLOAD] = "upload",       [OPENACC_DOWNLOAD] = "download",
    [OPENACC_WAIT] = "wait",
};

static _Thread_local struct {
    size_t depth;
    struct begun {
        int event;
        int64_t start;
        const char *site; /* its description, if the runtime gives no line */
    } stack[DEPTH_MAX];
} open_events;

static const void *runtime;

static bool has_line(const struct openacc_place *place)
{
    return HOLDS(place, line) && place->file && place->line > 0;
}

static void name_line(const struct openacc_place *place, char *text, size_t size)
{
    const char *slash = place->file ? strrchr(place->file, '/') : NULL;
    snprintf(text, size, "%s:%s:%d",
             slash         ? slash + 1
             : place->file ? place->file
                           : "",
             place->function ? place->function : "", place->line);
}

static const char *subject_of(int start, const struct openacc_details *details)
{
    bool has_one = start == OPENACC_LAUNCH || start == OPENACC_UPLOAD || start == OPENACC_DOWNLOAD;
    return has_one && details && HOLDS(details, name) && details->name ? details->name : "";
}

static void read_amounts(int start, const struct openacc_details *details, struct event *event)
{
    if (details && start == OPENACC_LAUNCH && HOLDS(details, vector_length)) {
        event->openacc.gangs = (int32_t)(details->amount & INT32_MAX);
        event->openacc.workers = (int32_t)(details->workers & INT32_MAX);
        event->openacc.vector_length = (int32_t)(details->vector_length & INT32_MAX);
    } else if (details && (start == OPENACC_UPLOAD || start == OPENACC_DOWNLOAD) &&
               HOLDS(details, amount)) {
        event->bytes = (int64_t)details->amount;
    }
}

/* One write, so that ranks' lines do not mix. */
static void notify(const struct openacc_place *place, const struct openacc_details *details,
                   const struct begun *begun)
{
    struct event event = event_make(EVENT_OPENACC, 0, 0);
    char where[512], amounts[96], line[1024];

    read_amounts(begun->event, details, &event);
    if (event.bytes >= 0)
        snprintf(amounts, sizeof amounts, "bytes=%lld", (long long)event.bytes);
    else if (event.openacc.gangs >= 0)
        snprintf(amounts, sizeof amounts, "num_gangs=%d num_workers=%d vector_length=%d",
                 event.openacc.gangs, event.openacc.workers, event.openacc.vector_length);
    else
        return;
    if (begun->site)
        snprintf(where, sizeof where, "%s", call_site_name(begun->site));
    else
        name_line(place, where, sizeof where);
    const char *subject = subject_of(begun->event, details);
    int length = snprintf(line, sizeof line, "%s %s device=%d %s%.200s%s%s\n", kinds[begun->event],
                          where, place->device,
                          !*subject          ? ""
                          : event.bytes >= 0 ? "variable="
                                             : "kernel=",
                          subject, *subject ? " " : "", amounts);
    if (write(STDERR_FILENO, line, (size_t)length) < 0)
        probe_settings.parts &= ~(unsigned)PROBE_NOTIFY;
}

static void on_start(const struct openacc_place *place, const struct openacc_details *details,
                     const void *api)
{
    size_t depth = open_events.depth;
    int saved = errno;

    (void)api;
    if (depth == DEPTH_MAX)
        return;
    struct begun *begun = &open_events.stack[open_events.depth++];
    *begun = (struct begun){.event = place->event};
    if (!has_line(place))
        begun->site = depth > 0 && begun[-1].site ? begun[-1].site : call_site_find(runtime);
    if (probe_settings.parts & PROBE_NOTIFY)
        notify(place, details, begun);
    errno = saved;
    begun->start = writer_now();
}

static void on_end(const struct openacc_place *place, const struct openacc_details *details,
                   const void *api)
{
    int64_t end = writer_now();
    size_t depth = open_events.depth;
    char name[800] = "";

    (void)api;
    while (depth > 0 && open_events.stack[depth - 1].event != place->event - 1)
        depth--;
    if (depth == 0)
        return;
    const struct begun *begun = &open_events.stack[open_events.depth = depth - 1];
    struct event event = event_make(EVENT_OPENACC, begun->start, end);
    const char *subject = subject_of(begun->event, details);

    if (!begun->site)
        name_line(place, name, 512);
    snprintf(name + strlen(name), 280, " %s%s%s", kinds[begun->event], *subject ? " " : "",
             subject);
    read_amounts(begun->event, details, &event);
    if (!capture_range_is_open())
        return;
    if (begun->site)
        writer_site_event(&event, begun->site, name);
    else
        writer_event(OP_EVENT, &event, name);
}

PROBE_ENTRY void acc_register_library(openacc_register *add, openacc_register *remove,
                                      void *look_up)
{
    (void)remove, (void)look_up;
    if (!probe_start(PROBE_OPENACC))
        return;
    runtime = *(void **)&add;
    for (int event = 0; event < (int)(sizeof kinds / sizeof *kinds); event++) {
        if (kinds[event]) {
            add(event, on_start, 0);
            add(event + 1, on_end, 0);
        }
    }
}
