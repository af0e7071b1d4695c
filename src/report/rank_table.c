#include "report/rank_table.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

enum { RANKS_LISTED_MAX = 16, MATRIX_MAX = 10, HOST_WIDTH = 12 };

static const struct column {
    const char *title, *below;
    size_t offset;
} columns[] = {
    {"GPU", "time", offsetof(struct rank_summary, gpu_time)},
    {"Time in", "MPI", offsetof(struct rank_summary, mpi_time)},
    {"Waiting for", "senders", offsetof(struct rank_summary, sender_wait)},
    {"Waiting at", "collectives", offsetof(struct rank_summary, collective_wait)},
    {"Kept others", "waiting", offsetof(struct rank_summary, caused_wait)},
};

struct extremes {
    int64_t min, max;
    double mean;
    int most;
};

static int64_t value_of(const struct rank_summary *rank, const struct column *column)
{
    return *(const int64_t *)((const char *)rank + column->offset);
}

static struct extremes measure(const struct ranks *ranks, const struct column *column)
{
    struct extremes found = {INT64_MAX, 0, 0, 0};

    FOR_EACH(rank, ranks->list) {
        int64_t value = value_of(rank, column);
        found.most = value > found.max ? rank->rank : found.most;
        found.min = MIN(found.min, value);
        found.max = MAX(found.max, value);
        found.mean += (double)value / (double)ranks->list.count;
    }
    return found;
}

static void add_rank(const struct summary *summary, const struct rank_summary *rank,
                     const struct extremes *extremes, struct buffer *out)
{
    buffer_printf(out, "%5d  ", rank->rank);
    size_t used = text_add_printable(out, summary->jobs.at[rank->source].host, HOST_WIDTH);
    buffer_printf(out, "%*s", (int)(HOST_WIDTH - used), "");
    for (size_t i = 0; i < LENGTH(columns); i++) {
        if (extremes[i].max)
            buffer_printf(out, " %12s", units_span((double)value_of(rank, &columns[i])).text);
    }
    buffer_add_char(out, '\n');
}

static void add_ranks(const struct summary *summary, size_t top, struct buffer *out)
{
    static const char *const lines[] = {
        "", " Rank  Host", "       minimum", "       mean", "       maximum", "       on rank"};
    const struct ranks *ranks = &summary->activity->ranks;
    struct extremes extremes[LENGTH(columns)];
    int64_t any = 0;

    for (size_t i = 0; i < LENGTH(columns); i++)
        any |= (extremes[i] = measure(ranks, &columns[i])).max;
    for (size_t line = 0; any && line < LENGTH(lines); line++) {
        buffer_printf(out, "%s%-*s", line ? "" : "\n", 7 + HOST_WIDTH, lines[line]);
        for (size_t i = 0; i < LENGTH(columns); i++) {
            const double figures[] = {(double)extremes[i].min, extremes[i].mean,
                                      (double)extremes[i].max};
            if (extremes[i].max && line < 5)
                buffer_printf(out, " %12s",
                              line == 0   ? columns[i].title
                              : line == 1 ? columns[i].below
                                          : units_span(figures[line - 2]).text);
            else if (extremes[i].max)
                buffer_printf(out, " %12d", extremes[i].most);
        }
        buffer_add_char(out, '\n');
        for (size_t i = 0; line == 1 && i < ranks->list.count &&
                           (top == 0 || ranks->list.count <= MAX(top, RANKS_LISTED_MAX));
             i++)
            add_rank(summary, &ranks->list.at[i], extremes, out);
    }
}

static void add_matrix(const struct messages *messages, int size, struct buffer *out)
{
    int64_t bytes[MATRIX_MAX][MATRIX_MAX] = {0};

    FOR_EACH(route, messages->routes)
        bytes[route->from][route->to] = MIN(route->bytes, INT64_MAX - 1) + 1;
    buffer_add_text(out, "\nBytes sent from rank to rank\n From");
    for (int to = 0; to < size; to++)
        buffer_printf(out, "     to %d", to);
    for (int from = 0; from < size; from++) {
        buffer_printf(out, "\n%5d", from);
        for (int to = 0; to < size; to++)
            buffer_printf(out, " %8s",
                          bytes[from][to] ? units_bytes((double)bytes[from][to] - 1).text : "-");
    }
    buffer_add_char(out, '\n');
}

static void add_routes(const struct messages *messages, size_t top, struct buffer *out)
{
    size_t shown = top ? MIN(top, messages->routes.count) : messages->routes.count;
    int highest = 0;

    FOR_EACH(route, messages->routes)
        highest = MAX(highest, MAX(route->from, route->to));
    if (highest < MATRIX_MAX) {
        add_matrix(messages, highest + 1, out);
        return;
    }
    buffer_add_text(out, "\nWho sent the most to whom\n  From     To     Bytes  Messages\n");
    for (const struct route *route = messages->routes.at; route < messages->routes.at + shown;
         route++)
        buffer_printf(out, "%6d %6d %9s %9" PRId64 "\n", route->from, route->to,
                      units_bytes((double)route->bytes).text, route->count);
    if (shown < messages->routes.count)
        buffer_printf(out, "       and %zu more; --top 0 shows all\n",
                      messages->routes.count - shown);
}

void rank_table_add(const struct summary *summary, size_t top, struct buffer *out)
{
    if (ranks_with_events(&summary->activity->ranks) > 1)
        add_ranks(summary, top, out);
    if (summary->activity->messages.routes.count > 0)
        add_routes(&summary->activity->messages, top, out);
}
