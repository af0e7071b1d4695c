/* The producer for other tools' logs and traces, and for gpuwhy's own CSV. The format is told from
 * the content. */
#pragma once

#include "import/input.h"
#include "model/sink.h"

struct import_options {
    int64_t interval;    /* between the samples of a log that has no times; 0 if not given */
    const char *columns; /* the fields of a CSV that has no header; NULL if not given */
    size_t gpus;         /* how many take turns in rows that name none; 0 if not given */
    bool start_only;     /* stop as soon as the job is known */
};

/* What a message should say that gpuwhy can read. */
extern const char import_expected[];

bool import_file(struct input *input, const struct import_options *options, struct sink *sink,
                 struct error *error);
