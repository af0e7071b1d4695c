#include "record/channel.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>

void channel_send(int channel, const struct message *message)
{
    size_t size = offsetof(struct message, text) + strlen(message->text) + 1;
    while (send(channel, message, size, MSG_NOSIGNAL) < 0 && errno == EINTR)
        continue;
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
