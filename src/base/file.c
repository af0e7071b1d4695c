#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#include "base/text.h"

__attribute__((format(printf, 1, 0))) static int open_named(const char *format, va_list args)
{
    char path[PATH_MAX];
    vsnprintf(path, sizeof path, format, args);
    return open(path, O_RDONLY | O_CLOEXEC);
}

int file_open(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int fd = open_named(format, args);
    va_end(args);
    return fd;
}

ssize_t file_reread(int fd, char *text, size_t size)
{
    ssize_t got = fd < 0 ? -1 : pread(fd, text, size - 1, 0);
    text[got < 0 ? 0 : got] = '\0';
    return got;
}

bool file_reread_all(int fd, struct buffer *out)
{
    enum { STEP = 16384 };
    for (out->size = 0;;) {
        ssize_t got = pread(fd, buffer_reserve(out, STEP), STEP, (off_t)out->size);
        if (got <= 0)
            return got == 0;
        out->size += (size_t)got;
    }
}

ssize_t file_read(char *text, size_t size, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int fd = open_named(format, args);
    va_end(args);

    ssize_t got = file_reread(fd, text, size);
    if (fd >= 0)
        close(fd);
    return got;
}

const char *file_scratch_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

/* O_TMPFILE would be simpler, but NFS does not have it. */
int file_open_scratch(void)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/gpuwhy-XXXXXX", file_scratch_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

bool file_write(int fd, const void *bytes, size_t size)
{
    for (const char *at = bytes; size > 0;) {
        ssize_t wrote = write(fd, at, size);
        if (wrote >= 0) {
            at += wrote;
            size -= (size_t)wrote;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

void file_close_inherited(const int *keep, size_t count)
{
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; null >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null, fd);

    /* close_range() needs Linux 5.9, and the descriptor limit can be a billion. */
    DIR *open_files = opendir("/proc/self/fd");
    if (!open_files)
        return;
    for (struct dirent *entry; (entry = readdir(open_files));) {
        int64_t fd = -1;
        bool kept = !text_to_integer(entry->d_name, &fd) || fd == dirfd(open_files);
        for (size_t i = 0; i < count; i++)
            kept |= fd == keep[i];
        if (!kept && fd > STDERR_FILENO)
            close((int)fd);
    }
    closedir(open_files);
}

bool file_installed(const char *name, char path[PATH_MAX], struct error *error)
{
    char program[PATH_MAX] = "", wanted[PATH_MAX];

    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return FAIL(error, "/proc/self/exe: %s", strerror(errno));
    TEXT_FORMAT(wanted, "%.*s../%s", (int)(text_basename(program) - program), program, name);
    return realpath(wanted, path) || FAIL(error, "%s: %s", wanted, strerror(errno));
}
