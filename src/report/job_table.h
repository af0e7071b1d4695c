/* The output of `gpuwhy jobs`: a table of jobs, and one of groups. */
#pragma once

#include "analysis/jobs/job_list.h"
#include "report/table_text.h"

struct job_table_options {
    const char *by;   /* the key that the list was grouped by, or NULL */
    const char *sort; /* a column's key in JSON, or a label's; NULL for the list's order */
};

/* Fails, and names the columns, unless the jobs can be sorted as the options say. */
bool job_table_check(const struct job_list *list, const struct job_table_options *options,
                     struct error *error);

/* With `by`, the groups take the place of the jobs. */
void job_table_add_text(const struct job_list *list, const struct job_table_options *options,
                        const struct table_options *terminal, struct buffer *out);

/* `unread` are messages about the files that were left out. */
void job_table_add_page(const struct job_list *list, const struct job_table_options *options,
                        const char *subject, char *const *unread, size_t unread_count,
                        struct buffer *out);
void job_table_add_json(const struct job_list *list, const struct job_table_options *options,
                        char *const *unread, size_t unread_count, struct buffer *out);
