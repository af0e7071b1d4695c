#include "place/rendezvous.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

/* Each rank first starts the GPUs' driver, which takes seconds if no daemon keeps it loaded. */
#define TIMEOUT (10 * SECOND)

struct message {
    int rank;
    struct rendezvous_entry entry;
};

static bool await(int fd, int64_t deadline)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, clock_poll_timeout(deadline)) > 0;
}

static bool receive(int fd, void *bytes, size_t size, int64_t deadline)
{
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid() && await(fd, deadline) &&
           recv(fd, bytes, size, MSG_WAITALL) == (ssize_t)size;
}

static bool serve(int fd, const struct sockaddr_un *address, int ranks,
                  struct rendezvous_entry *entries)
{
    int64_t deadline = clock_now() + TIMEOUT;
    int *clients = memory_new((size_t)ranks * sizeof *clients), present = 1;
    bool listening =
        bind(fd, (const struct sockaddr *)address, sizeof *address) == 0 && listen(fd, ranks) == 0;

    for (int client; listening && present < ranks && await(fd, deadline) &&
                     (client = accept4(fd, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        struct message message;
        if (receive(client, &message, sizeof message, deadline) && message.rank > 0 &&
            message.rank < ranks && !clients[message.rank]) {
            entries[message.rank] = message.entry;
            clients[message.rank] = client;
            present++;
            deadline = clock_now() + TIMEOUT;
        } else {
            close(client);
        }
    }
    for (int rank = 1; rank < ranks; rank++) {
        if (present == ranks)
            send(clients[rank], entries, (size_t)ranks * sizeof *entries, MSG_NOSIGNAL);
        if (clients[rank])
            close(clients[rank]);
    }
    free(clients);
    return present == ranks;
}

static bool join(int fd, const struct sockaddr_un *address, int rank, int ranks,
                 struct rendezvous_entry *entries)
{
    struct message ours = {rank, entries[rank]};

    for (int64_t deadline = clock_now() + TIMEOUT;
         connect(fd, (const struct sockaddr *)address, sizeof *address) != 0; usleep(5000)) {
        if (clock_now() > deadline)
            return false;
    }
    /* Rank 0 hangs up when it gives up. */
    return send(fd, &ours, sizeof ours, MSG_NOSIGNAL) == sizeof ours &&
           receive(fd, entries, (size_t)ranks * sizeof *entries, clock_now() + 15 * TIMEOUT);
}

bool rendezvous_exchange(const char *job, int rank, int ranks, struct rendezvous_entry *entries)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return false;
    text_format(address.sun_path + 1, sizeof address.sun_path - 1, "gpuwhy-%u-%d-%s", geteuid(),
                ranks, job);
    bool complete =
        rank == 0 ? serve(fd, &address, ranks, entries) : join(fd, &address, rank, ranks, entries);
    close(fd);
    return complete;
}
