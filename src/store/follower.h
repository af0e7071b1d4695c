/* Reads a recording as it grows: its facts and samples, and its events if those are asked for. The
 * file is opened anew each time: only then does NFS promise to show what another host has written,
 * and no descriptor stays open, however many files are followed. */
#pragma once

#include "model/sink.h"

struct follower;

enum follow_result {
    FOLLOW_NOTHING_NEW,
    FOLLOW_GREW,
    FOLLOW_BEHIND,   /* only a part of what is new was read */
    FOLLOW_REPLACED, /* the file is gone, was replaced, or cannot be read */
};

struct follower *follower_new(const char *path, bool with_events, struct sink *sink);
enum follow_result follower_read(struct follower *follower);
void follower_free(struct follower *follower);
