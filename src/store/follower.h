/* Reads a recording as it grows. The file is opened anew each time: only then does NFS promise to
 * show what another host has written, and a thousand followers need no descriptors. */
#pragma once

#include "model/sink.h"

struct follower;

enum follow_result {
    FOLLOW_NOTHING_NEW,
    FOLLOW_GREW,
    FOLLOW_BEHIND,   /* it grew, and there is more */
    FOLLOW_REPLACED, /* the name is now another file's, or nobody's */
};

/* False for any other kind of file, and for a gzipped recording. */
bool follower_can_follow(const char *path);

struct follower *follower_new(const char *path, struct sink *sink);
const char *follower_path(const struct follower *follower);
enum follow_result follower_read(struct follower *follower);

/* The sink is given what is left. */
void follower_free(struct follower *follower);
