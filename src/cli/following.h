/* Keeps a window on the job in some files or folders. While its recordings grow they are followed.
 * Once they have ended, and for any other kind of file, the job is analysed whole, and again if a
 * file changes. A newer job in a folder takes the place of the last. */
#pragma once

#include "cli/sources.h"
#include "live/window.h"

struct following;

/* Fails if nothing can be read, unless it is a folder, which may yet get files. */
struct following *following_start(char *const *paths, size_t count,
                                  const struct sources_options *options, struct window *window,
                                  struct error *error);
void following_update(struct following *following);

/* For a job that was analysed whole. */
bool following_replay(struct following *following, struct sink *sink, struct error *error);
void following_free(struct following *following);
