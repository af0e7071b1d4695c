#include "record/election.h"

#include <inttypes.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

struct address {
    struct sockaddr_un name;
    socklen_t size;
};

static struct address address_of(const struct election *election, int64_t start)
{
    struct address address = {.name.sun_family = AF_UNIX};
    char *name = address.name.sun_path + 1;

    text_format(name, sizeof address.name.sun_path - 1, "%s%" PRId64, election->prefix + 1, start);
    address.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
    return address;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static void close_socket(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

struct election election_join(uint64_t group, int64_t start)
{
    struct election election = {.start = start, .listener = new_socket(), .predecessor = -1};

    /* /proc shows an abstract name after an '@'. */
    TEXT_FORMAT(election.prefix, "@gpuwhy-%u-%016" PRIx64 "-", geteuid(), group);
    struct address address = address_of(&election, start);
    if (election.listener >= 0 &&
        (bind(election.listener, (struct sockaddr *)&address.name, address.size) != 0 ||
         listen(election.listener, SOMAXCONN) != 0))
        close_socket(&election.listener);
    return election;
}

/* The latest start before `limit` that has a socket, or 0. */
static int64_t find_start_before(const struct election *election, int64_t limit)
{
    FILE *sockets = fopen("/proc/net/unix", "re");
    int64_t latest = 0;

    for (char line[512]; sockets && fgets(line, sizeof line, sockets);) {
        const char *name = strstr(line, election->prefix);
        int64_t start = name ? strtoll(name + strlen(election->prefix), NULL, 10) : 0;
        latest = start < limit ? MAX(latest, start) : latest;
    }
    if (sockets)
        fclose(sockets);
    return latest;
}

/* Anyone may take any abstract name, so the listener must be our own user's. */
static int connect_to(const struct election *election, int64_t start)
{
    struct address address = address_of(election, start);
    struct ucred peer;
    int fd = new_socket();

    if (fd >= 0 &&
        (connect(fd, (struct sockaddr *)&address.name, address.size) != 0 ||
         getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 ||
         peer.uid != geteuid()))
        close_socket(&fd);
    return fd;
}

bool election_leads(struct election *election)
{
    enum { TRIES_MAX = 64 };
    int64_t start = election->start;

    if (election->predecessor >= 0 &&
        poll(&(struct pollfd){election->predecessor, POLLIN, 0}, 1, 0) == 0)
        return false;
    close_socket(&election->predecessor);
    for (int tries = 0; tries < TRIES_MAX && election->predecessor < 0 &&
                        (start = find_start_before(election, start)) > 0;
         tries++)
        election->predecessor = connect_to(election, start);
    return election->predecessor < 0;
}

void election_leave(struct election *election)
{
    close_socket(&election->listener);
    close_socket(&election->predecessor);
}
