#include "record/channel.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"

bool channel_open(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
}

void channel_close(int *channel)
{
    if (*channel >= 0)
        close(*channel);
    *channel = -1;
}

void channel_send(int channel, const struct message *message)
{
    size_t size = offsetof(struct message, text) + strlen(message->text) + 1;
    while (send(channel, message, size, MSG_NOSIGNAL) < 0 && errno == EINTR)
        continue;
}

void channel_send_text(int channel, enum message_kind kind, const struct buffer *text)
{
    struct message message = {.kind = kind};

    for (size_t at = 0, size; at < text->size; at += size) {
        size = MIN(text->size - at, sizeof message.text - 1);
        memcpy(message.text, text->data + at, size);
        message.text[size] = '\0';
        channel_send(channel, &message);
    }
}

bool channel_receive(int channel, struct message *message)
{
    ssize_t size;

    /* A peer that ends with our messages unread gives one ECONNRESET before its own. */
    do
        size = recv(channel, message, sizeof *message, 0);
    while (size < 0 && (errno == EINTR || errno == ECONNRESET));
    return size > (ssize_t)offsetof(struct message, text);
}

union rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

void channel_send_descriptor(int channel, int fd)
{
    union rights rights = {.room = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};

    rights.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), &fd, sizeof fd);
    while (sendmsg(channel, &message, MSG_NOSIGNAL) < 0 && errno == EINTR)
        continue;
}

int channel_receive_descriptor(int channel)
{
    union rights rights = {.room = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    int fd = -1;

    while (recvmsg(channel, &message, MSG_CMSG_CLOEXEC) < 0 && errno == EINTR)
        continue;
    if (rights.header.cmsg_type == SCM_RIGHTS && rights.header.cmsg_len == CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(&rights.header), sizeof fd);
    return fd;
}
