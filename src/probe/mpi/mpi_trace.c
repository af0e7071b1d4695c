/* Only the arguments that the standard says are significant are looked at, and where possible only
 * after the call has succeeded: asking MPI about anything else would abort the job. */
#include "probe/mpi/mpi_trace.h"

#include <stdlib.h>

#include "probe/core/capture_range.h"
#include "probe/core/shared_memory.h"
#include "probe/core/writer.h"
#include "probe/mpi/mpi_handles.h"
#include "probe/mpi/mpi_polls.h"

enum { FEW = 32 };

struct step {
    const struct mpi_call *call;
    word *arguments;
    struct event event;
    struct mpi_group *group; /* a counted reference */
    int64_t bytes;           /* that the arguments describe, or -1 */
    bool fruitful;           /* it sent or received */

    /* What the call will overwrite, and room for statuses that the caller does not want. */
    word handle;
    word *requests;
    void *allocated;
    word few_requests[FEW];
    word few_statuses[FEW * MPI_STATUS_SIZE_MAX / sizeof(word)];
};

void mpi_prepare(struct mpi_call *call)
{
    for (const char *letter = call->arguments; *letter; letter++) {
        if (*letter != '-')
            call->place[*letter - 'A'] = (uint8_t)(letter - call->arguments + 1);
    }
    call->polls =
        call->role == ROLE_POLL || mpi_has(call, 'f') || strcmp(call->name, "MPI_Testsome") == 0;
}

static bool has(const struct step *step, char letter)
{
    return mpi_has(step->call, letter);
}

static word get(const struct step *step, char letter)
{
    return *mpi_argument(step->call, step->arguments, letter);
}

static int int_at(const struct step *step, char letter, size_t index)
{
    return ((const int *)get(step, letter))[index]; /* NOLINT(*-int-to-ptr) */
}

static int64_t bytes_of(int64_t count, word type)
{
    int64_t size = 0;

    if (count <= 0 || !type || type == mpi.null_type)
        return 0;
    mpi.PMPI_Type_size_x(type, &size);
    return count * size;
}

static char on_side(char letter, bool receiving)
{
    return (char)(receiving ? letter - 'a' + 'A' : letter);
}

static int64_t count_for(const struct step *step, bool receiving, int peer)
{
    char count = on_side('n', receiving), counts = on_side('v', receiving);

    if (has(step, count))
        return step->call->large ? get(step, count) : (int)get(step, count);
    if (!has(step, counts))
        return 1;
    const int64_t *wide = (const int64_t *)get(step, counts); /* NOLINT(*-int-to-ptr) */
    return !wide ? 0 : step->call->large ? wide[peer] : int_at(step, counts, (size_t)peer);
}

static word type_for(const struct step *step, bool receiving, int peer)
{
    char type = on_side('t', receiving), types = on_side('w', receiving);

    if (has(step, type))
        return mpi_handle(get(step, type));
    return has(step, types) && get(step, types) ? mpi_handle_at(get(step, types), (size_t)peer) : 0;
}

/* What one side of the call has for, or from, the peer of this rank. */
static int64_t share(const struct step *step, bool receiving, int peer)
{
    return bytes_of(count_for(step, receiving, peer), type_for(step, receiving, peer));
}

/* A rank's bytes are those that it gives; in a scatter, those that it gets. */
static int64_t collective_bytes(const struct step *step)
{
    const struct mpi_group *group = step->group;
    bool scatters = step->call->role == ROLE_SCATTER;
    char buffer = on_side('b', scatters);
    bool receiving = scatters != (has(step, buffer) && get(step, buffer) == mpi.in_place);
    int64_t total = 0;

    if (group->inter || !(has(step, 't') || has(step, 'w')))
        return -1;
    if (step->call->role != ROLE_TO_EACH)
        return share(step, receiving, group->rank);
    if (!has(step, 'v'))
        return share(step, receiving, 0) * group->size;
    for (int peer = 0; peer < group->size; peer++)
        total += share(step, receiving, peer);
    return total;
}

static bool is_collective(enum mpi_role role)
{
    return role >= ROLE_ALL && role <= ROLE_SCATTER;
}

/* Asks MPI all that we need to know of the call's communicator and datatypes. */
static void measure(struct step *step)
{
    enum mpi_role role = step->call->role;

    if (has(step, 'c') && role == ROLE_PLAIN)
        step->group = mpi_group_of_window(mpi_handle(get(step, 'c')));
    else if (has(step, 'c'))
        step->group = mpi_group_of(mpi_handle(get(step, 'c')));

    if (is_collective(role))
        step->bytes = step->group ? collective_bytes(step) : -1;
    else if (has(step, 't') && role != ROLE_PLAIN && (int)get(step, 'p') == mpi.no_rank)
        step->bytes = 0;
    else if (has(step, 't'))
        step->bytes = share(step, false, 0);
}

static void send_event(struct step *step, const struct event *event, const char *name)
{
    mpi_polls_flush();
    step->fruitful = true;
    if (capture_range_is_open())
        writer_event(OP_EVENT, event, name);
}

static void address(struct event *event, const struct mpi_group *group, int peer, int tag,
                    unsigned flags)
{
    event->mpi.peer = mpi_world_rank(group, peer);
    event->mpi.tag = tag;
    event->mpi.communicator = group ? group->id : -1;
    event->flags = (uint16_t)(event->mpi.peer >= 0 ? flags : 0);
}

static void describe_send(struct step *step)
{
    step->event.bytes = step->bytes;
    address(&step->event, step->group, (int)get(step, 'p'), (int)get(step, 'g'), EVENT_SENDS);
}

static void describe_receipt(struct event *event, const struct mpi_group *group,
                             struct mpi_status status)
{
    bool arrived = !status.cancelled && status.source >= 0;

    event->bytes = arrived ? status.bytes : 0;
    address(event, group, arrived ? status.source : -1, status.tag, EVENT_RECEIVES);
}

static void send_receipt(struct step *step, const struct mpi_group *group, size_t index,
                         const char *name)
{
    struct event message = event_make(EVENT_MESSAGE, step->event.start, step->event.end);

    describe_receipt(&message, group, mpi_read_status(get(step, 's'), index));
    if (message.flags)
        send_event(step, &message, name);
}

static void remember_request(struct step *step, char letter)
{
    struct mpi_request request = {step->group, step->call->name, .sends = has(step, 'p')};

    request.persistent = step->call->role == ROLE_PREPARE;
    request.active = !request.persistent;
    if (request.sends) {
        request.peer = (int)get(step, 'p');
        request.tag = (int)get(step, 'g');
        request.bytes = step->bytes;
    }
    /* Requests with no peer share one handle. */
    if (request.sends ? request.peer == mpi.no_rank
                      : has(step, 'P') && (int)get(step, 'P') == mpi.no_rank)
        return;
    mpi_hold_group(step->group);
    mpi_add_request(mpi_handle_at(get(step, letter), 0), &request);
}

static size_t request_count(const struct step *step)
{
    return !has(step, 'k') ? 1 : (int)get(step, 'k') > 0 ? (size_t)(int)get(step, 'k') : 0;
}

static void start_requests(struct step *step)
{
    struct mpi_request request;

    for (size_t i = 0; i < request_count(step); i++) {
        if (!mpi_step_request(mpi_handle_at(get(step, 'r'), i), REQUEST_STARTS, &request))
            continue;
        struct event message = event_make(EVENT_MESSAGE, step->event.start, step->event.end);
        message.bytes = request.bytes;
        address(&message, request.group, request.peer, request.tag, EVENT_SENDS);
        if (request.sends)
            send_event(step, &message, request.name);
        mpi_release_group(request.group);
    }
}

static void complete_requests(struct step *step)
{
    size_t given = request_count(step), count = has(step, 'i') ? 1 : given;
    struct mpi_request request;

    if (has(step, 'j'))
        count = int_at(step, 'j', 0) > 0 ? (size_t)int_at(step, 'j', 0) : 0;
    if (!step->requests || (has(step, 'f') && !int_at(step, 'f', 0)))
        return;
    for (size_t i = 0; i < count; i++) {
        size_t which = has(step, 'i') ? (size_t)int_at(step, 'i', i) : i;
        if (which >= given || !mpi_step_request(step->requests[which], REQUEST_COMPLETES, &request))
            continue;
        if (request.active && !request.sends)
            send_receipt(step, request.group, i, request.name);
        mpi_release_group(request.group);
    }
}

static void describe_collective(struct step *step)
{
    struct event *event = &step->event;
    bool blocks = !has(step, 'r'),
         from_all = step->call->role == ROLE_ALL || step->call->role == ROLE_TO_EACH;
    /* With no data, or with counts by rank, some may have nothing to wait for. */
    bool waits = from_all && !has(step, 'v') && !has(step, 'V') && !step->group->inter;

    event->bytes = step->bytes;
    event->mpi.communicator = step->group->id;
    event->mpi.peer = has(step, 'p') ? mpi_world_rank(step->group, (int)get(step, 'p')) : -1;
    event->flags = blocks ? EVENT_COLLECTIVE : 0;
    if (blocks && waits && event->bytes != 0) {
        event->flags |= EVENT_SYNCHRONIZES;
        event->mpi.sequence = (int32_t)(++step->group->synchronizations & INT32_MAX);
    }
}

static void describe_plain(struct step *step)
{
    step->event.bytes = step->bytes;
    if (has(step, 'p'))
        address(&step->event, step->group, (int)get(step, 'p'), -1, 0);
}

/* Returns its group, which the caller releases. */
static struct mpi_group *forget_request(word handle)
{
    struct mpi_request request;

    return mpi_step_request(handle, REQUEST_IS_FREED, &request) ? request.group : NULL;
}

static void describe(struct step *step)
{
    enum mpi_role role = step->call->role;

    if (step->handle)
        step->group = forget_request(step->handle);

    if (role == ROLE_SEND || role == ROLE_EXCHANGE)
        describe_send(step);
    if (role == ROLE_EXCHANGE)
        send_receipt(step, step->group, 0, step->call->name);
    else if (role == ROLE_RECEIVE)
        describe_receipt(&step->event, step->group, mpi_read_status(get(step, 's'), 0));
    else if ((role == ROLE_POST || role == ROLE_PREPARE) && step->group)
        remember_request(step, 'r');
    else if (role == ROLE_MATCH && (!has(step, 'f') || int_at(step, 'f', 0)))
        remember_request(step, 'm');
    else if (role == ROLE_START)
        start_requests(step);
    else if (role == ROLE_WAIT)
        complete_requests(step);
    else if (is_collective(role) && step->group)
        describe_collective(step);
    else if (role == ROLE_NEW_GROUP)
        mpi_add_communicator(mpi_handle_at(get(step, 'o'), 0), has(step, 'r') ? step->group : NULL);
    else if (role == ROLE_NEW_WINDOW)
        mpi_add_window(mpi_handle_at(get(step, 'o'), 0), step->group);
    else if (role == ROLE_PLAIN)
        describe_plain(step);
}

/* A call that fails may still have freed requests or a message, whose handles will be used again.
 */
static void forget_freed(struct step *step)
{
    if (step->handle && has(step, 'm') && mpi_handle_at(get(step, 'm'), 0) != step->handle)
        mpi_release_group(forget_request(step->handle));
    for (size_t i = 0; step->requests && i < request_count(step); i++) {
        if (mpi_handle_at(get(step, 'r'), i) != step->requests[i])
            mpi_release_group(forget_request(step->requests[i]));
    }
}

static void keep_requests(struct step *step)
{
    size_t count = request_count(step);
    word *status = mpi_argument(step->call, step->arguments, 's'), *room = step->few_statuses;

    step->requests = step->few_requests;
    if (count > FEW) {
        step->requests = step->allocated = malloc(count * (sizeof(word) + MPI_STATUS_SIZE_MAX));
        if (!step->requests)
            return;
        room = step->requests + count;
    }
    for (size_t i = 0; i < count; i++)
        step->requests[i] = mpi_handle_at(get(step, 'r'), i);
    if (*status == mpi.status_ignored)
        *status = (word)room;
}

/* A null pointer is the library's to complain of. */
static void look_ahead(struct step *step)
{
    enum mpi_role role = step->call->role;

    if (role == ROLE_WAIT && mpi_request_count > 0 && get(step, 'r'))
        keep_requests(step);
    else if ((role == ROLE_RECEIVE || role == ROLE_EXCHANGE) &&
             get(step, 's') == mpi.status_ignored)
        *mpi_argument(step->call, step->arguments, 's') = (word)step->few_statuses;
    if ((role == ROLE_RECEIVE || role == ROLE_POST) && has(step, 'm') && get(step, 'm'))
        step->handle = mpi_handle_at(get(step, 'm'), 0);
    else if (role == ROLE_FREE_REQUEST && get(step, 'r'))
        step->handle = mpi_handle_at(get(step, 'r'), 0);
    else if (role == ROLE_FREE_GROUP && get(step, 'o'))
        mpi_remove_group(mpi_handle_at(get(step, 'o'), 0));
}

static void learn_library(void *scope)
{
    struct probe_header *header = shared_memory_header();

    mpi_identify(scope);
    if (mpi.family == MPI_UNKNOWN) {
        writer_note("mpi-unknown", "This MPI library is neither Open MPI nor of the MPICH family, "
                                   "so its calls have times but no peers or bytes.");
        return;
    }
    mpi_handles_start();
    if (header) {
        header->ranks = mpi_group_of(mpi.world)->size;
        header->rank = mpi_group_of(mpi.world)->rank;
    }
}

int mpi_trace(const struct mpi_call *call, const struct mpi_route *route, word *arguments)
{
    struct step step;
    bool known = mpi.family != MPI_UNKNOWN && route->library == mpi.library;

    step.call = call;
    step.arguments = arguments;
    step.group = step.allocated = step.requests = NULL;
    step.fruitful = false;
    step.handle = 0;
    step.bytes = -1;
    if (known)
        look_ahead(&step);
    /* Another thread may free the communicator or the datatype as soon as the call has begun. */
    if (known && mpi.threaded)
        measure(&step);

    int64_t start = writer_now();
    int result = mpi_invoke(route->function, arguments);
    step.event = event_make(EVENT_MPI, start, writer_now());

    if (known && !mpi.threaded && result == 0)
        measure(&step);
    if (known && result == 0)
        describe(&step);
    else if (known)
        forget_freed(&step);
    else if (result == 0 && call->role == ROLE_INIT && mpi.family == MPI_UNKNOWN)
        learn_library(route->scope);
    if (call->polls && !step.fruitful)
        mpi_polls_add(call->name, start, step.event.end);
    else
        send_event(&step, &step.event, call->name);
    mpi_release_group(step.group);
    if (step.allocated)
        free(step.allocated);
    return result;
}
