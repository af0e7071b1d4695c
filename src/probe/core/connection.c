#include "probe/core/connection.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "probe/core/settings.h"

int connection_open(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(probe_settings.socket);
    struct ucred peer;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    memcpy(address.sun_path + 1, probe_settings.socket, length);
    length += offsetof(struct sockaddr_un, sun_path) + 1;
    if (fd < 0 || (connect(fd, (struct sockaddr *)&address, (socklen_t)length) == 0 &&
                   getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
                   peer.uid == geteuid()))
        return fd;
    int failure = errno;
    close(fd);
    errno = failure;
    return -1;
}

bool connection_send(int fd, enum probe_query request, const char *text, int attached)
{
    struct probe_hello hello = {.version = PROBE_VERSION, .request = request, .pid = getpid()};
    struct stat namespace;
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof attached)];
    } control = {.room = {0}};

    /* The kernel draws these bytes anew at each exec. Only a digest leaves: they seed the canary.
     */
    const uint8_t *random = (const uint8_t *)getauxval(AT_RANDOM); /* NOLINT(*-int-to-ptr) */
    for (int i = 0; random && i < 16; i++)
        hello.image = (hello.image * 1000003 + random[i]) % 4294967291U;
    hello.pid_namespace = stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0;
    hello.sent = probe_monotonic();
    snprintf(hello.text, sizeof hello.text, "%s", text);
    struct iovec data = {&hello, offsetof(struct probe_hello, text) + strlen(hello.text) + 1};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    if (attached >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof attached);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &attached, sizeof attached);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return sendmsg(fd, &message, MSG_NOSIGNAL) > 0;
}

ssize_t connection_ask(enum probe_query request, const char *text, void *reply, size_t size,
                       int timeout_ms)
{
    struct pollfd recorder = {connection_open(), POLLIN, 0};
    int ready = 0;

    if (recorder.fd < 0)
        return -1;
    if (connection_send(recorder.fd, request, text, -1)) {
        while ((ready = poll(&recorder, 1, timeout_ms)) < 0 && errno == EINTR)
            continue;
    }
    ssize_t received = ready > 0 ? recv(recorder.fd, reply, size, 0) : 0;
    close(recorder.fd);
    return ready <= 0 ? -1 : received < 0 ? 0 : received;
}
