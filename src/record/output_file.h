/* A recording's file while a job runs beside it. The job may delete or move it, another job may
 * take its name, and the job needs the disk more than we do. */
#pragma once

#include "base/buffer.h"
#include "base/output.h"
#include "record/command.h"

/* What to do if a file has the wanted name already. */
enum name_clash {
    CLASH_MOVES_ASIDE, /* the earlier file becomes NAME.~N~ */
    CLASH_REPLACES,
    CLASH_RENUMBERS, /* the new file becomes STEM-2.EXTENSION */
};

struct output_file_options {
    enum name_clash clash;
    const struct command_files *job; /* the job's own files, which are never replaced or moved */
    int ranks;                       /* how many recorders share the disk's free space */
    struct buffer *warnings;         /* gets a line for each thing that the user should know */
};

struct output_file {
    struct output output; /* its `path` is the file's current name */
    struct output_file_options options;
    char absolute[PATH_MAX]; /* empty for a stream */
};

/* Creates the file and its folder, or opens a stream. A failure is kept in `output`. */
void output_file_open(struct output_file *file, const char *path,
                      const struct output_file_options *options);

/* Creates a file for root to write and one user to read (user_file.h), under a free name. It is not
 * followed or restored afterwards: only root can have moved it. */
void output_file_open_for_user(struct output_file *file, const char *path, int uid);

/* If the file was moved, adopts its new name. If it was deleted, recreates it with all its content.
 * A deleted folder is recreated only once `job_ended`, since the job may be about to make it. */
void output_file_follow_or_restore(struct output_file *file, bool job_ended);

/* These are for a closed file. If the new name cannot be taken, the file keeps its old one. */
void output_file_rename(struct output_file *file, const char *path, enum name_clash clash);
void output_file_remove(const struct output_file *file);
