/* A file that root writes for one user to read. */
#pragma once

#include "base/error.h"

/* Fails unless only root can change the folder of `path` and each folder above it. A symbolic link
 * among them fails too, since it could lead through a folder of anyone's. */
bool user_file_check_folders(const char *path, struct error *error);

/* Lets the user, and nobody else, read a new file that has no permissions yet. The file stays
 * root's, so the user cannot change it, unless its file system has no POSIX access lists: then the
 * user becomes its owner. Sets errno on failure. */
bool user_file_grant(int fd, int uid);
