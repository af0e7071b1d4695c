#include "record/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "record/user_file.h"

/* For reading too, so that a deleted file can be copied. */
enum { NEW_FILE = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, ATTEMPTS_MAX = 1000 };

/* Changes `path` to the name that it took. */
static int create_under_free_name(char path[PATH_MAX], mode_t mode)
{
    const char *dot = strrchr(text_basename(path), '.');
    int stem = (int)(dot ? (size_t)(dot - path) : strlen(path));
    char *wanted = memory_checked(strdup(path));
    int fd = open(path, NEW_FILE, mode);

    for (int number = 2; fd < 0 && errno == EEXIST; number++) {
        snprintf(path, PATH_MAX, "%.*s-%d%s", stem, wanted, number, wanted + stem);
        fd = open(path, NEW_FILE, mode);
    }
    free(wanted);
    return fd;
}

/* A file is replaced by unlinking it, since another job may still be writing there. */
static int create_in_place_of(const char *path, const struct output_file_options *options)
{
    mode_t mode = DEFFILEMODE;
    struct stat earlier;
    int fd = -1;

    errno = EEXIST;
    for (int attempt = 0; fd < 0 && errno == EEXIST && attempt < ATTEMPTS_MAX; attempt++) {
        bool exists = stat(path, &earlier) == 0;
        mode &= exists ? path_mode_limit(path, &earlier) : mode;
        if (exists && (S_ISDIR(earlier.st_mode) ||
                       (options->clash == CLASH_REPLACES && unlink(path) != 0 && errno != ENOENT)))
            return open(path, O_RDWR | O_TRUNC | O_CLOEXEC);
        if (exists && options->clash == CLASH_MOVES_ASIDE &&
            !path_move_aside(path, options->warnings))
            return -1;
        fd = open(path, NEW_FILE, mode);
    }
    return fd;
}

static void take_name(struct output_file *file, const char absolute[PATH_MAX])
{
    if (text_equal(absolute, file->absolute))
        return;
    snprintf(file->absolute, sizeof file->absolute, "%s", absolute);
    snprintf(file->output.path, sizeof file->output.path, "%s", path_shown(absolute));
}

/* A name that ends in .gpuwhy and is free is ours, even if the job mentions it. */
static bool is_the_jobs(const struct output_file *file)
{
    return command_files_include(file->options.job, file->absolute) &&
           (!text_has_extension(file->absolute, ".gpuwhy") || access(file->absolute, F_OK) == 0);
}

void output_file_open(struct output_file *file, const char *path,
                      const struct output_file_options *options)
{
    struct output *output = &file->output;
    char taken[PATH_MAX];

    *file = (struct output_file){.output.fd = -1, .options = *options};
    if (output_is_stream(path)) {
        output_open(output, path);
        return;
    }
    snprintf(output->path, sizeof output->path, "%s", path);
    path_resolve(path, file->absolute);
    bool gives_way = is_the_jobs(file);
    memcpy(taken, file->absolute, sizeof taken);
    if (gives_way && strlen(taken) + sizeof ".gpuwhy" <= sizeof taken)
        memcpy(taken + strlen(taken), ".gpuwhy", sizeof ".gpuwhy");

    if (path_make_folders(taken))
        output->fd = gives_way || options->clash == CLASH_RENUMBERS
                         ? create_under_free_name(taken, DEFFILEMODE)
                         : create_in_place_of(taken, options);
    if (output->fd < 0)
        output_fail(output);
    output->sharers = options->job->words ? MAX(options->ranks, 1) : 0;
    take_name(file, taken);
    if (gives_way)
        buffer_printf(options->warnings, "%s is one of the job's files, so the recording is %s\n",
                      path, output->path);
}

void output_file_open_for_user(struct output_file *file, const char *path, int uid)
{
    struct output *output = &file->output;

    *file = (struct output_file){.output.sharers = 1};
    snprintf(output->path, sizeof output->path, "%s", path);
    output->fd = create_under_free_name(output->path, 0);
    if (output->fd >= 0 && user_file_grant(output->fd, uid))
        return;
    output_fail(output);
    if (output->fd >= 0)
        unlink(output->path);
    output_close(output);
}

static bool is_at(const char *path, const struct stat *ours)
{
    struct stat there;
    return stat(path, &there) == 0 && there.st_dev == ours->st_dev && there.st_ino == ours->st_ino;
}

/* NFS renames a deleted file to .nfsXXXX for as long as it is open. */
static bool find_new_name(int fd, const struct stat *ours, char name[PATH_MAX])
{
    char link[32];

    TEXT_FORMAT(link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, name, PATH_MAX - 1);
    name[MAX(length, 0)] = '\0';
    return is_at(name, ours) && !text_after(text_basename(name), ".nfs");
}

static bool copy(int from, int to, off_t size)
{
    for (off_t offset = 0; offset < size;) {
        if (sendfile(to, from, &offset, (size_t)(size - offset)) <= 0)
            return false;
    }
    return true;
}

/* The copy takes over the descriptor's number, so the writer notices nothing. */
static bool write_again(struct output_file *file, const struct stat *ours)
{
    char taken[PATH_MAX];

    memcpy(taken, file->absolute, sizeof taken);
    int fd = create_under_free_name(taken, ours->st_mode & ACCESSPERMS);
    if (fd < 0)
        return false;
    bool copied =
        copy(file->output.fd, fd, ours->st_size) && dup3(fd, file->output.fd, O_CLOEXEC) >= 0;
    int failure = errno;
    close(fd);
    if (copied)
        take_name(file, taken);
    else
        unlink(taken);
    errno = failure;
    return copied;
}

void output_file_follow_or_restore(struct output_file *file, bool job_ended)
{
    struct output *output = &file->output;
    char moved[PATH_MAX];
    struct stat ours;

    if (!*file->absolute || fstat(output->fd, &ours) != 0)
        return;
    if (ours.st_size < output->written) {
        buffer_printf(file->options.warnings,
                      "something else emptied %s, so the recording so far is lost\n", output->path);
        output->written = 0;
    }
    if (is_at(file->absolute, &ours))
        return;
    if (find_new_name(output->fd, &ours, moved))
        take_name(file, moved);
    else if (!job_ended && output_has_room(output, ours.st_size))
        write_again(file, &ours);
    else if (job_ended && !(path_make_folders(file->absolute) && write_again(file, &ours)))
        output_fail(output);
}

void output_file_rename(struct output_file *file, const char *path, enum name_clash clash)
{
    char wanted[PATH_MAX];

    if (!*file->absolute || !file->output.written)
        return;
    path_resolve(path, wanted);
    bool taken = access(wanted, F_OK) == 0;
    if (text_equal(wanted, file->absolute) || command_files_include(file->options.job, wanted) ||
        (taken && clash != CLASH_REPLACES && !path_move_aside(wanted, file->options.warnings)))
        return;
    if (rename(file->absolute, wanted) == 0)
        take_name(file, wanted);
}

void output_file_remove(const struct output_file *file)
{
    if (*file->absolute && file->output.written > 0)
        unlink(file->absolute);
}
