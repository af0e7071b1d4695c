/* The names of files that are about to be written: their folders, permissions and backups. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/buffer.h"

/* The absolute path, with links followed, of a file that need not exist. */
void path_resolve(const char *path, char resolved[PATH_MAX]);

/* Makes the folders that lead to `path`. Sets errno on failure. */
bool path_make_folders(const char *path);

/* The permission bits that a new file at `path` may have, if it is to be no more readable than the
 * file that `model` describes. The owner's bits are always allowed. */
mode_t path_mode_limit(const char *path, const struct stat *model);

/* Renames a file or a folder to the first free NAME.~N~, and adds a line that says so to
 * `warnings`. It succeeds if there was nothing to move, and sets errno on failure. */
bool path_move_aside(const char *path, struct buffer *warnings);

/* An absolute path as the user would type it: relative, if it is under the current folder. */
const char *path_shown(const char *path);
