#include "report/json_tables.h"

#include "base/clock.h"

static void put_spread(json_object *entry, const char *key, const struct tally *tally)
{
    if (tally->count == 0)
        return;
    json_object *spread = put(entry, key, json_object_new_object());
    put_count(spread, "count", tally->count);
    put_number(spread, "mean", tally_mean(tally));
    put_number(spread, "median", tally_median(tally));
    put_count(spread, "min", tally->min);
    put_count(spread, "max", tally->max);
    put_number(spread, "stddev", tally_deviation(tally));
}

static void put_bytes(json_object *entry, const struct ledger_bytes *bytes)
{
    put_count(entry, "bytes", bytes->size.total);
    put_spread(entry, "size_bytes", &bytes->size);
    if (bytes->time == 0)
        return;
    put_number(entry, "bytes_per_s", (double)bytes->size.total / clock_seconds(bytes->time));
    put_spread(entry, "rate_bytes_per_s", &bytes->rate);
    put_count(entry, "pageable_count", bytes->pageable_count);
    put_count(entry, "pageable_bytes", bytes->pageable_bytes);
    put_count(entry, "pageable_ns", bytes->pageable_time);
}

void json_put_row_energy(json_object *entry, const struct ledger_row *row)
{
    static const char *const bases[] = {"", "unresolved", "group", "fitted", "integrated"};

    put_number(entry, "energy_j", ledger_joules(row));
    if (row->energy.basis >= BASIS_FITTED)
        put_number(entry, "energy_error_j", row->energy.error);
    put_text(entry, "energy_basis", bases[row->energy.basis]);
}

static json_object *describe_row(const struct ledger *ledger, const struct ledger_row *row,
                                 bool with_gpu_time, size_t ranks)
{
    json_object *entry = memory_checked(json_object_new_object());

    put(entry, "name", json_object_new_string(row->name));
    put_count(entry, "count", row->time.count);
    put_count(entry, "total_ns", row->time.total);
    put_count(entry, "min_ns", row->time.min);
    put_count(entry, "max_ns", row->time.max);
    put_number(entry, "mean_ns", tally_mean(&row->time));
    put_number(entry, "median_ns", tally_median(&row->time));
    put_number(entry, "stddev_ns", tally_deviation(&row->time));
    if (ledger->total > 0)
        put_number(entry, "share_pct", 100 * (double)row->time.total / (double)ledger->total);
    if (row->bytes)
        put_bytes(entry, row->bytes);
    if (with_gpu_time) {
        put_count(entry, "gpu_ns", row->gpu_time);
        put_count(entry, "gpu_count", row->gpu_count);
    }
    json_put_row_energy(entry, row);
    if (row->unfinished)
        put_count(entry, "unfinished", row->unfinished);
    if (row->detail[0] > 0) {
        put_count(entry, "gangs", row->detail[0]);
        put_count(entry, "workers", row->detail[1]);
        put_count(entry, "vector_length", row->detail[2]);
    }
    if (ranks > 1) {
        json_object *across = put(entry, "per_rank", json_object_new_object());
        put_count(across, "min_ns", row->spread.min);
        put_number(across, "mean_ns", (double)row->time.total / (double)ranks);
        put_count(across, "max_ns", row->spread.max);
        put_count(across, "slowest", row->spread.slowest);
    }
    return entry;
}

static void put_routes(json_object *root, const struct messages *messages, size_t top)
{
    struct buffer lines = {0};

    for (size_t i = 0; i < messages->routes.count && (top == 0 || i < top); i++) {
        const struct route *route = &messages->routes.at[i];
        json_object *entry = memory_checked(json_object_new_object());
        put_count(entry, "from", route->from);
        put_count(entry, "to", route->to);
        put_count(entry, "count", route->count);
        put_count(entry, "bytes", route->bytes);
        put_line(&lines, entry);
    }
    put_lines(root, "messages", &lines);
}

void json_put_tables(json_object *root, const struct activity *activity, size_t top)
{
    static const char *const keys[LEDGER_KINDS] = {
        [LEDGER_KERNELS] = "kernels", [LEDGER_TRANSFERS] = "transfers", [LEDGER_API] = "api",
        [LEDGER_RANGES] = "ranges",   [LEDGER_MARKS] = "marks",         [LEDGER_MPI] = "mpi",
        [LEDGER_OPENACC] = "openacc",
    };
    size_t ranks = ranks_with_events(&activity->ranks);
    bool has_work =
        activity->ledgers[LEDGER_KERNELS].count || activity->ledgers[LEDGER_TRANSFERS].count;

    for (int kind = 0; kind < LEDGER_KINDS; kind++) {
        const struct ledger *ledger = &activity->ledgers[kind];
        struct buffer lines = {0};
        if (!keys[kind])
            continue;
        for (size_t i = 0; i < ledger->rows.count && (top == 0 || i < top); i++)
            put_line(&lines, describe_row(ledger, ledger->rows.at[i],
                                          kind == LEDGER_RANGES && has_work, ranks));
        put_lines(root, keys[kind], &lines);
    }
    put_routes(root, &activity->messages, top);
}
