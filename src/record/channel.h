/* The messages between gpuwhy's own processes, over SOCK_SEQPACKET socket pairs. Whatever is sent
 * to a peer that has gone is dropped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

enum message_kind {
    /* From the supervisor to the recorder */
    MESSAGE_STARTED, /* the job started at `time`; `value` is its pid */
    MESSAGE_ENDED,   /* the job ended at `time`, having used `cpu_time`; `value` is its status */
    MESSAGE_STOP,
    /* From the recorder to the supervisor */
    MESSAGE_READY,   /* the first readings are in; `value` is 0 if nothing can be recorded */
    MESSAGE_CUDA,    /* a process of the job has started CUDA, and is the first to */
    MESSAGE_WARNING, /* `text` is for the user */
    MESSAGE_CLOSED,  /* all is written; if `value` is 0, `text` says why it cannot be analysed */
    MESSAGE_SAVED,   /* `text` is a piece of the shell words that name the output */
    MESSAGE_DONE,    /* `value` is 0 if there was nothing to record, or a write failed */
    /* Between the recorder's stack sampler and the supervisor (record/proc_access.h) */
    MESSAGE_OPEN_MEMORY,  /* of the process `value` */
    MESSAGE_READ_SYSCALL, /* of its `thread` */
    MESSAGE_ANSWER,       /* `text` is what was read; if `value` is 1, a descriptor follows */
    /* From the analyzer to the supervisor */
    MESSAGE_SUMMARY,  /* `text` is a piece of the summary */
    MESSAGE_ANALYSED, /* `value` is whether there were events */
    MESSAGE_FAILED,   /* `text` says why */
};

struct message {
    enum message_kind kind;
    int value;
    int thread;
    int64_t time;
    int64_t cpu_time;
    char text[2048];
};

/* Sets errno on failure. Neither end survives an exec. */
bool channel_open(int ends[2]);

/* Closes `*channel` and sets it to -1. Does nothing if it is -1 already. */
void channel_close(int *channel);

void channel_send(int channel, const struct message *message);

/* Sends a text of any length, in as many messages of this kind as it takes. */
void channel_send_text(int channel, enum message_kind kind, const struct buffer *text);

/* Waits for a message. Returns false once the peer has gone. */
bool channel_receive(int channel, struct message *message);

/* Gives the peer a copy of an open descriptor. Receiving returns -1 if none came. */
void channel_send_descriptor(int channel, int fd);
int channel_receive_descriptor(int channel);
