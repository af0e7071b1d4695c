#include "analysis/result/peers.h"

#include <math.h>

#include "base/symbol.h"

#define MAIN_PLACE 0.25
#define CLEAR_EXCESS 0.02 /* of the judged span */

enum { KERNEL_WIDTH = 48 };

struct useful_times {
    double sum, most, whole;
    size_t count;
};

static void add_useful(struct useful_times *times, double useful, double whole)
{
    times->sum += fmax(useful, 0);
    times->most = fmax(times->most, useful);
    times->whole = fmax(times->whole, whole);
    times->count++;
}

/* GPUs may be traced for different times, so each counts by its shares. */
static struct useful_times find_gpus_useful(const struct result *result)
{
    struct useful_times times = {0};

    FOR_EACH(gpu, result->accounts.by_device) {
        const struct account *judged = &gpu->judged;
        if (account_time(judged) > 0)
            add_useful(&times,
                       1 - account_share(judged, CAUSE_COMMUNICATION) -
                           account_share(judged, CAUSE_PEER_WAIT),
                       1);
    }
    return times;
}

static struct useful_times find_ranks_useful(const struct ranks *ranks)
{
    struct useful_times times = {0};

    FOR_EACH(rank, ranks->list) {
        if (rank->mpi_time > 0 && rank->mpi_span > 0)
            add_useful(&times, (double)(rank->mpi_span - rank->mpi_time_in_span),
                       (double)rank->mpi_span);
    }
    return times;
}

struct efficiency peers_efficiency(const struct result *result)
{
    bool has_kernels = false;
    int peers = result->ranks.expected;

    FOR_EACH(row, result->collectives.rows) {
        has_kernels |= !row->is_mpi && row->time > 0;
        peers = MAX(peers, row->ranks);
    }
    struct useful_times times =
        has_kernels ? find_gpus_useful(result) : find_ranks_useful(&result->ranks);
    if (times.count < (size_t)MAX(peers, 2) || times.most <= 0 || result_lacks_work(result) ||
        (!has_kernels && result->events.tables[EVENT_PAUSE].count > 0))
        return (struct efficiency){NAN, NAN, NAN};
    double mean = times.sum / (double)times.count;
    return (struct efficiency){mean / times.most, times.most / times.whole, mean / times.whole};
}

struct awaited_rank peers_most_awaited(const struct result *result)
{
    struct awaited_rank awaited[2] = {{-1, 0, false}, {-1, 0, true}};
    double all[2] = {0};

    FOR_EACH(gpu, result->collectives.by_device) {
        all[0] += (double)gpu->caused_wait;
        if ((double)gpu->caused_wait > awaited[0].share)
            awaited[0] = (struct awaited_rank){gpu->rank, (double)gpu->caused_wait, false};
    }
    FOR_EACH(rank, result->ranks.list) {
        all[1] += (double)rank->caused_wait;
        if ((double)rank->caused_wait > awaited[1].share)
            awaited[1] = (struct awaited_rank){rank->rank, (double)rank->caused_wait, true};
    }
    bool in_mpi = all[1] > all[0];
    awaited[in_mpi].share /= fmax(all[in_mpi], 1);
    awaited[in_mpi].rank = result->ranks.with_events > 1 ? awaited[in_mpi].rank : -1;
    return awaited[in_mpi];
}

const struct gpu_account *peers_account_of(const struct result *result, int rank)
{
    FOR_EACH(each, result->ranks.list) {
        if (each->rank == rank && each->device >= 0 &&
            (size_t)each->device < result->accounts.by_device.count &&
            account_time(&result->accounts.by_device.at[each->device].judged) > 0)
            return &result->accounts.by_device.at[each->device];
    }
    return NULL;
}

/* The cause, other than communication, of which the GPU has most beyond the job's share. */
static enum cause find_excess(const struct result *result, const struct gpu_account *gpu)
{
    double gpus = (double)result->accounts.judged_gpus;
    double most = CLEAR_EXCESS * (gpus - 1) / fmax(gpus, 1);
    enum cause found = CAUSE_NONE;

    for (enum cause cause = CAUSE_FIRST; cause < CAUSES; cause++) {
        double excess =
            account_share(&gpu->judged, cause) - account_share(&result->accounts.judged, cause);
        if (excess > most && cause != CAUSE_COMMUNICATION && cause != CAUSE_PEER_WAIT) {
            most = excess;
            found = cause;
        }
    }
    return found == CAUSE_UNRECORDED ? CAUSE_NONE : found;
}

bool peers_describe_excess(const struct result *result, int rank, struct buffer *out)
{
    const struct gpu_account *gpu = peers_account_of(result, rank);
    enum cause cause = gpu ? find_excess(result, gpu) : CAUSE_NONE;
    const struct places *places = &result->accounts.places[cause];
    const struct stats_row *kernel = result_uneven_kernel(result);

    if (cause == CAUSE_NONE)
        return false;
    buffer_add_text(out, cause_words(cause));
    if (cause == CAUSE_COMPUTE && kernel && kernel->spread.slowest == rank) {
        buffer_add_text(out, ", in ");
        symbol_add_short(out, kernel->name, KERNEL_WIDTH);
    } else if (places->count > 0 && places->at[0].share >= MAIN_PLACE) {
        buffer_printf(out, ", in %s", places->at[0].description);
    }
    return true;
}
