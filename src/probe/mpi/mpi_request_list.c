#include "probe/mpi/mpi_request_list.h"

#include "probe/core/shared_memory.h"

enum { NO_ROOM = -1 }; /* any other listing is an index, plus one */

static uint16_t free_places[PROBE_REQUESTS];
static int free_count, ever_used;

static const unsigned flags_of_kinds[] = {[REQUEST_RECEIVE] = EVENT_RECEIVES,
                                          [REQUEST_SEND] = EVENT_SENDS,
                                          [REQUEST_COLLECTIVE] = EVENT_COLLECTIVE};

void mpi_request_list_add(struct mpi_request *request)
{
    struct probe_header *header = shared_memory_header();

    if (!header || !request->group || request->hides_peers)
        return;
    if (free_count == 0 && ever_used == PROBE_REQUESTS) {
        request->listing = NO_ROOM;
        header->unlisted_requests++;
        return;
    }
    request->listing = 1 + (free_count > 0 ? free_places[--free_count] : ever_used++);
    struct probe_request *listed = &header->requests[request->listing - 1];
    mpi_describe_transfer(&listed->transfer, request->group, request->peer, request->tag,
                          flags_of_kinds[request->kind]);
    listed->bytes = request->bytes;
    listed->awaited = 0;
    if (request->kind == REQUEST_COLLECTIVE)
        memccpy(listed->name, request->name->text, '\0', sizeof listed->name);
}

void mpi_request_list_remove(struct mpi_request *request)
{
    struct probe_header *header = request->listing ? shared_memory_header() : NULL;

    if (header && request->listing == NO_ROOM) {
        header->unlisted_requests--;
    } else if (header) {
        header->requests[request->listing - 1].transfer.flags = 0;
        free_places[free_count++] = (uint16_t)(request->listing - 1);
    }
    request->listing = 0;
}

void mpi_request_list_await(const struct mpi_request *request, int64_t start)
{
    struct probe_header *header = request->listing > 0 ? shared_memory_header() : NULL;

    if (header)
        header->requests[request->listing - 1].awaited = start;
}
