/* Writes a job to a file, in the format that the file's name says. */
#pragma once

#include "base/staging.h"
#include "model/sink.h"

struct export_request {
    const struct staging *staging; /* begun; the caller commits it */
    bool overwrite;                /* an earlier OTF2 archive's folder is to be removed */
    /* Replays the job into `writer`. */
    bool (*replay)(void *context, struct sink *writer, struct error *error);
    void *context;
};

bool export_file_has_format(const char *name);

/* The staging's name must pass export_file_has_format(). */
bool export_file_write(const struct export_request *request, struct error *error);
