#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* The descriptor that `path` stands for, or -1. Opening such a name again would give a second
 * file offset, and write over what the shell or the job has put there. */
static int named_descriptor(const char *path)
{
    const char *number = text_after(path, "/dev/fd/");
    int64_t fd;

    if (text_equal(path, "-") || text_equal(path, "/dev/stdout"))
        return STDOUT_FILENO;
    if (text_equal(path, "/dev/stderr"))
        return STDERR_FILENO;
    if (!number)
        number = text_after(path, "/proc/self/fd/");
    return number && text_to_integer(number, &fd) && fd >= 0 && fd <= INT_MAX ? (int)fd : -1;
}

int output_hold(const char *path)
{
    int named = named_descriptor(path);
    return named < 0 ? -1 : fcntl(named, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

bool output_is_stream(const char *path)
{
    struct stat status;
    return named_descriptor(path) >= 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

static bool rename_to_backup(const char *path)
{
    char backup[PATH_MAX + 16];
    struct stat status;

    for (unsigned n = 1;; n++) {
        snprintf(backup, sizeof backup, "%s.~%u~", path, n);
        if (lstat(backup, &status) != 0)
            return rename(path, backup) == 0;
    }
}

/* Moves the file itself, not a link to it, so that the new output goes where the link points. */
static bool move_aside(const char *path)
{
    char real[PATH_MAX];
    struct stat status;

    return !realpath(path, real) || stat(real, &status) != 0 || !S_ISREG(status.st_mode) ||
           rename_to_backup(real);
}

bool output_move_aside(const char *path, struct error *error)
{
    return rename_to_backup(path) || errno == ENOENT ||
           FAIL(error, "cannot move %s aside: %s", path, strerror(errno));
}

void output_fail(struct output *output)
{
    if (!output->failure)
        output->failure = errno;
}

void output_open(struct output *output, const char *path, bool overwrite)
{
    *output = (struct output){.fd = -1};
    snprintf(output->path, sizeof output->path, "%s", path);
    if (named_descriptor(path) >= 0)
        output->fd = output_hold(path);
    else if (overwrite || move_aside(path))
        output->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
    if (output->fd < 0)
        output_fail(output);
}

void output_create(struct output *output, const char *path)
{
    *output = (struct output){.fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
    if (output->fd < 0)
        output_fail(output);
    snprintf(output->path, sizeof output->path, "%s", path);
}

bool output_write(struct output *output, const void *bytes, size_t size)
{
    if (output->fd >= 0 && file_write(output->fd, bytes, size))
        return true;
    output_fail(output);
    return false;
}

void output_close(struct output *output)
{
    /* NFS reports a full disk only here. */
    if (output->fd >= 0 && close(output->fd) != 0)
        output_fail(output);
    output->fd = -1;
}

bool output_check(const struct output *output, struct error *error)
{
    return !output->failure ||
           FAIL(error, "cannot write %s: %s", output->path, strerror(output->failure));
}
