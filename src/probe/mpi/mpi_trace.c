/* Only the arguments that the standard says are significant are looked at, and where possible only
 * after the call has succeeded: asking MPI about anything else would abort the job. */
#include "probe/mpi/mpi_trace.h"

#include <stdlib.h>

#include "probe/core/capture_range.h"
#include "probe/core/writer.h"
#include "probe/mpi/mpi_bytes.h"
#include "probe/mpi/mpi_open_call.h"
#include "probe/mpi/mpi_polls.h"
#include "probe/mpi/mpi_startup.h"
#include "probe/stacks/call_stack.h"

static bool is_collective(enum mpi_role role)
{
    return role >= ROLE_ALL && role <= ROLE_SCATTER;
}

/* The calls that are left out involve other ranks than their communicator's. */
static bool makes_group_collectively(const struct mpi_call *call)
{
    return (call->role == ROLE_NEW_GROUP || call->role == ROLE_NEW_WINDOW) && mpi_has(call, 'c') &&
           !strstr(call->name, "_group") && !strstr(call->name, "Intercomm");
}

void mpi_prepare(struct mpi_call *call)
{
    for (const char *letter = call->arguments; *letter; letter++) {
        if (*letter != '-')
            call->place[*letter - 'A'] = (uint8_t)(letter - call->arguments + 1);
    }
    call->polls =
        call->role == ROLE_POLL || mpi_has(call, 'f') || strcmp(call->name, "MPI_Testsome") == 0;
    call->persistent = mpi_has(call, 'r') && strstr(call->name, "_init");
    call->is_collective =
        (is_collective(call->role) && !call->persistent) || makes_group_collectively(call);
    call->names_its_peers = mpi_has(call, 'c') && !mpi_has(call, 'r') &&
                            (call->is_collective || mpi_has(call, 'g') || mpi_has(call, 'G'));
    call->hashed_name = writer_hash_name(call->name);
}

/* Asks MPI all that we need to know of the call's communicator and datatypes. */
static void measure(struct step *step)
{
    enum mpi_role role = step->call->role;

    if (has(step, 'c') && role == ROLE_PLAIN)
        step->group = mpi_find_group(mpi_handle(get(step, 'c')));
    else if (has(step, 'c'))
        step->group = mpi_group_of(mpi_handle(get(step, 'c')));

    if (is_collective(role))
        step->bytes = step->group ? mpi_collective_bytes(step) : -1;
    else if (has(step, 't') && role != ROLE_PLAIN && (int)get(step, 'p') == mpi.no_rank)
        step->bytes = 0;
    else if (has(step, 't') || has(step, 'x'))
        step->bytes = mpi_message_bytes(step, !has(step, 't'));
}

static inline void send_event(struct step *step, const struct mpi_event *event,
                              const struct hashed_name *name)
{
    mpi_polls_flush();
    step->fruitful = true;
    if (capture_range_is_open())
        mpi_event_send(step->writer, event, step->start, step->end, name);
}

static void address(struct mpi_event *event, const struct mpi_group *group, int peer, int tag,
                    unsigned flags)
{
    event->peer = mpi_world_rank(group, peer);
    event->tag = tag;
    event->communicator = group ? group->id : -1;
    event->flags = (uint16_t)(event->peer >= 0 ? flags : 0);
}

static void describe_send(struct step *step)
{
    step->event.bytes = step->bytes;
    address(&step->event, step->group, (int)get(step, 'p'), (int)get(step, 'g'), EVENT_SENDS);
}

static void describe_receipt(struct mpi_event *event, const struct mpi_group *group,
                             struct mpi_status status)
{
    bool arrived = !status.cancelled && status.source >= 0;

    event->bytes = arrived ? status.bytes : 0;
    address(event, group, arrived ? status.source : -1, status.tag, EVENT_RECEIVES);
}

static void send_receipt(struct step *step, const struct mpi_group *group, size_t index,
                         const struct hashed_name *name)
{
    struct mpi_event message = mpi_event_make(EVENT_MESSAGE);

    describe_receipt(&message, group, mpi_read_status(get(step, 's'), index));
    if (message.flags)
        send_event(step, &message, name);
}

static void remember(struct step *step, char letter, struct mpi_request *request)
{
    request->group = step->group;
    request->name = &step->call->hashed_name;
    request->persistent = step->call->persistent;
    request->active = !request->persistent;
    mpi_hold_group(step->group);
    mpi_add_request(mpi_handle_at(get(step, letter), 0), request);
}

static void remember_send(struct step *step)
{
    struct mpi_request request = {.kind = REQUEST_SEND,
                                  .peer = (int)get(step, 'p'),
                                  .tag = (int)get(step, 'g'),
                                  .bytes = step->bytes,
                                  .partitions = has(step, 'x') ? (int)get(step, 'x') : 0};

    /* Requests with no peer share one handle. */
    if (request.peer != mpi.no_rank)
        remember(step, 'r', &request);
}

/* MPICH leaves the status of an MPI_Isendrecv undefined. A partitioned receive has no wildcards,
 * and fills its buffer. */
static void remember_receive(struct step *step)
{
    static _Atomic bool noted;
    struct mpi_request request = {
        .kind = REQUEST_RECEIVE,
        .lacks_status =
            has(step, 'x') || (step->call->role == ROLE_EXCHANGE && mpi.family == MPI_MPICH),
        .hides_peers = !has(step, 'P') || step->call->role == ROLE_EXCHANGE,
        .peer = has(step, 'P') ? (int)get(step, 'P') : 0,
        .tag = has(step, 'G') ? (int)get(step, 'G') : 0,
        .bytes = has(step, 'x') ? step->bytes : -1,
    };

    if (request.peer == mpi.no_rank)
        return;
    if (!request.lacks_status || (request.peer >= 0 && request.tag >= 0))
        remember(step, 'r', &request);
    else if (!atomic_exchange(&noted, true))
        writer_note("mpi-wildcard",
                    "MPICH does not say which message an MPI_Isendrecv with a wildcard "
                    "received, so the time spent waiting for senders is too low.");
}

/* One of the events of a call that starts or completes requests. */
static void send_request_event(struct step *step, const struct mpi_request *request, unsigned flag)
{
    struct mpi_event event = mpi_event_make(EVENT_MESSAGE);

    event.bytes = flag == EVENT_AWAITS_ALL ? -1 : request->bytes;
    address(&event, request->group, request->peer, request->tag, flag);
    if (request->kind == REQUEST_COLLECTIVE) {
        event.flags = (uint16_t)flag;
        event.sequence = (int32_t)((request->starts + (flag == EVENT_STARTS)) & INT32_MAX);
    }
    send_event(step, &event, request->name);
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
        if (request.kind == REQUEST_COLLECTIVE)
            send_request_event(step, &request, EVENT_STARTS);
        else if (request.kind == REQUEST_SEND && request.partitions == 0)
            send_request_event(step, &request, EVENT_SENDS);
        mpi_release_group(request.group);
    }
}

static int compare_completions(const void *a, const void *b)
{
    const struct completion *x = a, *y = b;
    return (x->posted > y->posted) - (x->posted < y->posted);
}

/* MPI gives messages to receives in the order in which those were posted, wherever the program then
 * put their requests. Readers pair a call's receipts with sends in the order of their events. */
static size_t list_completions(struct step *step)
{
    size_t given = request_count(step), count = has(step, 'i') ? 1 : given, listed = 0;
    uint64_t latest = 0;
    bool in_order = true;

    if (has(step, 'j'))
        count = int_at(step, 'j', 0) > 0 ? (size_t)int_at(step, 'j', 0) : 0;
    for (size_t i = 0; i < count && i < given; i++) {
        size_t which = has(step, 'i') ? (size_t)int_at(step, 'i', i) : i;
        uint64_t posted = which < given ? step->requests[which].posted : 0;
        if (!posted)
            continue;
        step->completions[listed++] = (struct completion){posted, step->requests[which].handle, i};
        in_order &= posted > latest;
        latest = posted;
    }
    if (!in_order)
        qsort(step->completions, listed, sizeof *step->completions, compare_completions);
    return listed;
}

static void complete_requests(struct step *step)
{
    struct mpi_request request;

    if (!step->requests || (has(step, 'f') && !int_at(step, 'f', 0)))
        return;
    for (size_t i = 0, count = list_completions(step); i < count; i++) {
        const struct completion *completion = &step->completions[i];
        if (!mpi_step_request(completion->handle, REQUEST_COMPLETES, &request))
            continue;
        if (request.active && request.awaits_all)
            send_request_event(step, &request, EVENT_AWAITS_ALL);
        else if (request.active && request.lacks_status)
            send_request_event(step, &request, EVENT_RECEIVES);
        else if (request.active && request.kind == REQUEST_RECEIVE)
            send_receipt(step, request.group, completion->status, request.name);
        mpi_release_group(request.group);
    }
}

/* With no data, some ranks may have nothing to wait for. */
static bool awaits_all(const struct step *step)
{
    return mpi_may_synchronize(step->call) && !step->group->inter && step->bytes != 0;
}

/* All ranks make a communicator's persistent collectives in the same order. */
static void remember_collective(struct step *step)
{
    remember(step, 'r',
             &(struct mpi_request){.kind = REQUEST_COLLECTIVE,
                                   .hides_peers = true,
                                   .awaits_all = awaits_all(step),
                                   .peer = has(step, 'p') ? (int)get(step, 'p') : -1,
                                   .tag = (int)(++step->group->persistent_collectives & INT32_MAX),
                                   .bytes = step->bytes});
}

static void count_collective(struct step *step)
{
    step->event.communicator = step->group->id;
    step->event.tag = mpi_next_collective(step->group);
    step->group->collectives++;
}

static void describe_collective(struct step *step)
{
    struct mpi_event *event = &step->event;
    int root = has(step, 'p') ? (int)get(step, 'p') : -1;

    event->bytes = step->bytes;
    event->peer = mpi_world_rank(step->group, root);
    if (has(step, 'r')) {
        remember(step, 'r',
                 &(struct mpi_request){
                     .kind = REQUEST_COLLECTIVE, .peer = root, .tag = event->tag, .bytes = -1});
        return;
    }
    event->flags = EVENT_COLLECTIVE;
    event->ranks = step->group->inter ? -1 : step->group->size;
    if (awaits_all(step)) {
        event->flags |= EVENT_SYNCHRONIZES;
        event->tag = -1;
        event->sequence = (int32_t)(++step->group->synchronizations & INT32_MAX);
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
    if (step->call->is_collective && step->group)
        count_collective(step);

    if (role == ROLE_SEND || role == ROLE_EXCHANGE)
        describe_send(step);
    if (role == ROLE_EXCHANGE && has(step, 's'))
        send_receipt(step, step->group, 0, &step->call->hashed_name);
    else if (role == ROLE_RECEIVE)
        describe_receipt(&step->event, step->group, mpi_read_status(get(step, 's'), 0));
    else if ((role == ROLE_PREPARE || role == ROLE_SEND) && has(step, 'p') && has(step, 'r') &&
             step->group)
        remember_send(step);
    else if ((role == ROLE_POST || role == ROLE_PREPARE || role == ROLE_EXCHANGE) && step->group)
        remember_receive(step);
    else if (role == ROLE_MATCH && (!has(step, 'f') || int_at(step, 'f', 0)))
        remember(step, 'm', &(struct mpi_request){.kind = REQUEST_RECEIVE, .hides_peers = true});
    else if (role == ROLE_READY && step->readied.name)
        send_request_event(step, &step->readied, EVENT_SENDS);
    else if (role == ROLE_START)
        start_requests(step);
    else if (role == ROLE_WAIT)
        complete_requests(step);
    else if (is_collective(role) && step->group && step->call->persistent)
        remember_collective(step);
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
        if (mpi_handle_at(get(step, 'r'), i) != step->requests[i].handle)
            mpi_release_group(forget_request(step->requests[i].handle));
    }
}

static void keep_requests(struct step *step, int64_t start)
{
    size_t count = request_count(step);
    word *status = mpi_argument(step->call, step->arguments, 's'), *room = step->few_statuses;

    step->requests = step->few_requests;
    step->completions = step->few_completions;
    if (count > FEW) {
        step->requests = step->allocated = malloc(
            count * (sizeof *step->requests + sizeof(struct completion) + MPI_STATUS_SIZE_MAX));
        if (!step->requests)
            return;
        step->completions = (struct completion *)(step->requests + count);
        room = (word *)(step->completions + count);
    }
    for (size_t i = 0; i < count; i++) {
        word handle = mpi_handle_at(get(step, 'r'), i);
        step->requests[i] = (struct awaited_request){handle, mpi_await_request(handle, start)};
    }
    if (*status == mpi.status_ignored)
        *status = (word)room;
}

/* A partitioned message is sent with its last partition. They are counted before the call, since
 * after it another thread may complete the request and start it again. */
static void count_partitions(struct step *step)
{
    int64_t count = has(step, 'k')   ? (int)get(step, 'k')
                    : has(step, 'l') ? (int64_t)(int)get(step, 'h') - (int)get(step, 'l') + 1
                                     : 1;

    if (mpi_ready_partitions(mpi_handle(get(step, 'R')), count, &step->readied))
        step->group = step->readied.group;
}

/* A null pointer is the library's to complain of. */
static void look_ahead(struct step *step, int64_t start)
{
    enum mpi_role role = step->call->role;

    if (role == ROLE_WAIT && get(step, 'r'))
        keep_requests(step, start);
    else if ((role == ROLE_RECEIVE || role == ROLE_EXCHANGE) && has(step, 's') &&
             get(step, 's') == mpi.status_ignored)
        *mpi_argument(step->call, step->arguments, 's') = (word)step->few_statuses;
    if ((role == ROLE_RECEIVE || role == ROLE_POST) && has(step, 'm') && get(step, 'm'))
        step->handle = mpi_handle_at(get(step, 'm'), 0);
    else if (role == ROLE_FREE_REQUEST && get(step, 'r'))
        step->handle = mpi_handle_at(get(step, 'r'), 0);
    else if (role == ROLE_FREE_GROUP && get(step, 'o'))
        mpi_remove_group(mpi_handle_at(get(step, 'o'), 0));
    else if (role == ROLE_FREE_SESSION && get(step, 'o'))
        mpi_remove_session(mpi_handle_at(get(step, 'o'), 0));
    else if (role == ROLE_READY)
        count_partitions(step);
}

/* Most polls find nothing, and join a run that has a stack already. */
static void begin(struct step *step, bool known, const void *frame)
{
    const struct mpi_call *call = step->call;
    bool goes_on_polling = call->polls && mpi_open_call_joins_polls(step->writer, step, frame);

    if (capture_range_is_open() && (!goes_on_polling || mpi_polls_wants_stack(call->name)))
        step->stack = call_stack_take(frame, step->start);
    if (capture_range_is_open() && !goes_on_polling)
        mpi_open_call_begin(step->writer, step, known);
    if (known)
        look_ahead(step, mpi_open_call_start(step->writer));
}

static void end(struct step *step, const void *frame)
{
    struct mpi_event *event = &step->event;

    if (step->call->polls && !step->fruitful) {
        mpi_polls_add(step->call->name, step->stack, step->start, step->end);
        return;
    }
    mpi_open_call_end(step->writer);
    event->stack =
        step->stack || !capture_range_is_open() ? step->stack : call_stack_take(frame, step->start);
    send_event(step, event, &step->call->hashed_name);
}

int mpi_trace(const struct mpi_call *call, const struct mpi_route *route, word *arguments,
              const void *frame)
{
    struct step step;
    bool starts_mpi = call->role == ROLE_INIT || call->role == ROLE_NEW_SESSION;
    bool known = !starts_mpi && mpi.family != MPI_UNKNOWN && route->library == mpi.library;
    bool threaded = mpi.threaded;

    step.start = writer_now();
    step.event = mpi_event_make(EVENT_MPI);
    step.call = call;
    step.arguments = arguments;
    step.writer = writer_current();
    step.group = step.allocated = step.requests = NULL;
    step.fruitful = false;
    step.stack = 0;
    step.handle = 0;
    step.readied.name = NULL;
    step.bytes = -1;
    begin(&step, known, frame);
    /* Another thread may free the communicator or the datatype as soon as the call has begun. */
    if (known && threaded)
        measure(&step);

    int result = mpi_invoke(route->function, arguments);
    step.end = writer_now();

    if (known && !threaded && result == 0)
        measure(&step);
    if (known && result == 0)
        describe(&step);
    else if (known)
        forget_freed(&step);
    else if (result == 0 && starts_mpi)
        mpi_started(&step, route);
    end(&step, frame);
    mpi_release_group(step.group);
    if (step.allocated)
        free(step.allocated);
    return result;
}
