#include <string.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/parallel.h"
#include "cli/inputs.h"
#include "report/job_table.h"
#include "source/catalog.h"

static const char help[] =
    "Usage: gpuwhy jobs [OPTION]... PATH...\n"
    "Lists the jobs in these folders and files, each with its GPU-hours, idle GPU-hours, energy,\n"
    "median step, labels and main finding.\n";

struct request {
    struct interval started; /* the jobs wanted */
    struct job_table_options table;
    struct input_options inputs;
    const char *page;
    bool json, csv, overwrite;
};

/* The jobs are analysed at once, and each leaves only its row, or why it has none. */
struct work {
    const struct request *request;
    ARRAY(const struct catalog_job *) jobs;
    size_t threads_each;
    struct outcome {
        struct job_row row;
        char *failure;
    } * outcomes;
};

/* The span of local time that a date names: a day, a minute or a second. */
static struct interval parse_date(const char *option, const char *text)
{
    static const char *const formats[] = {"%F", "%F %R", "%FT%R", "%F %T", "%FT%T"};

    for (size_t i = 0; i < LENGTH(formats); i++) {
        struct tm start = {.tm_isdst = -1};
        const char *rest = strptime(text, formats[i], &start);
        struct tm end = start;
        int day = start.tm_mday;
        ++*(i == 0 ? &end.tm_mday : strchr(formats[i], 'R') ? &end.tm_min : &end.tm_sec);
        if (!rest || *rest || start.tm_year < 70 || start.tm_year > 200)
            continue;
        struct interval span = {mktime(&start) * SECOND, mktime(&end) * SECOND};
        if (start.tm_mday == day)
            return span;
    }
    cli_usage_error("%s takes a date such as 2026-03-01 or '2026-03-01 14:00', not '%s'", option,
                    text);
}

static bool analyse(void *context, size_t item, struct error *error)
{
    const struct work *work = context;
    const struct catalog_job *job = work->jobs.at[item];
    struct source_options options = {.job = job->batch, .threads = work->threads_each};
    struct source *source = source_open(job->paths.at, job->paths.count, &options, error);
    struct result *result =
        source ? analysis_run(source_producer(source),
                              &(struct analysis_options){work->threads_each,
                                                         .steps = work->request->inputs.steps},
                              error)
               : NULL;
    struct buffer failure = {0};

    if (result) {
        work->outcomes[item].row = job_list_row_of(result, job->paths.at[0]);
    } else {
        bool names_a_file = false;
        FOR_EACH(path, job->paths)
            names_a_file |= strstr(error->message, *path) != NULL;
        buffer_printf(&failure, "%s%s%s", names_a_file ? "" : job->paths.at[0],
                      names_a_file ? "" : ": ", error->message);
        work->outcomes[item].failure = buffer_text(&failure);
    }
    result_free(result);
    source_close(source);
    return true;
}

/* Adds to the catalog's files that cannot be read. */
static struct job_list list_jobs(const struct request *request, struct catalog *catalog)
{
    size_t threads = request->inputs.source.threads ? request->inputs.source.threads
                                                    : parallel_default_threads();
    struct work work = {request,
                        .outcomes = memory_new((catalog->jobs.count + 1) * sizeof *work.outcomes)};
    struct job_list list = {0};
    struct error error;

    FOR_EACH(job, catalog->jobs) {
        if (job->start >= request->started.start && job->start < request->started.end)
            ARRAY_PUSH(work.jobs, job);
    }
    work.threads_each = MAX(threads / MAX(work.jobs.count, 1), 1);
    parallel_run(&(struct parallel_job){work.jobs.count, threads, &work, .work = analyse}, &error);
    for (const struct outcome *each = work.outcomes; each < work.outcomes + work.jobs.count;
         each++) {
        if (each->failure)
            ARRAY_PUSH(catalog->unread, each->failure);
        else
            ARRAY_PUSH(list.rows, each->row);
    }
    job_list_add_up(&list, request->table.by);
    free((void *)work.jobs.at);
    free(work.outcomes);
    return list;
}

static bool save_page(const struct request *request, const char *subject,
                      const struct job_list *list, const struct catalog *catalog)
{
    struct buffer page = {0};
    struct staging staging;
    struct error error;
    bool saved = staging_begin(&staging, request->page, &error);

    job_table_add_page(list, &request->table, subject, catalog->unread.at, catalog->unread.count,
                       &page);
    FOR_EACH(job, catalog->jobs) {
        FOR_EACH(path, job->paths)
            staging_limit_mode(&staging, *path);
    }
    saved = cli_commit(&staging, saved && cli_write(&staging, &page, &error), request->overwrite,
                       &error);
    if (!saved)
        cli_warn("%s", error.message);
    buffer_free(&page);
    return saved;
}

static int print(const struct request *request, const struct job_list *list,
                 const struct catalog *catalog)
{
    struct table_options terminal = cli_tables(STDOUT_FILENO);
    struct buffer out = {0};

    if (request->json || request->csv)
        job_table_add_json(list, &request->table, catalog->unread.at, catalog->unread.count, &out);
    else
        job_table_add_text(list, &request->table, &terminal, &out);
    int status = request->csv ? cli_print_csv(&out, request->table.by ? "groups" : "jobs")
                              : cli_print(out.data, out.size);
    buffer_free(&out);
    return status;
}

int jobs_main(int argc, char **argv)
{
    struct request request = {.inputs = inputs_defaults()};
    const char *since = NULL, *until = NULL;
    const struct option_row options[] = {
        {"--since DATE", "only jobs that began then or later, such as 2026-03-01", .text = &since},
        {"--until DATE", "only jobs that began by the end of that day or minute", .text = &until},
        {"--by KEY", "add the jobs up by user, account, partition or a label",
         .text = &request.table.by},
        {"--sort COLUMN", "by a key of the JSON, such as energy_j, or by a label",
         .text = &request.table.sort},
        PAGE_OPTION(request.page),
        JSON_OPTION(request.json),
        {"--csv", "print CSV instead of text", .flag = &request.csv},
        STEP_OPTION(request.inputs),
        THREADS_OPTION(request.inputs),
        OVERWRITE_OPTION(request.overwrite),
    };
    char **paths = options_parse(argc, argv, &(struct command_syntax){help, OPTIONS(options)});
    struct error error;

    if (!*paths)
        cli_usage_error("jobs needs a folder of recordings");
    if (request.json && request.csv)
        cli_usage_error("--csv cannot be given with --json");
    cli_check_page_name(request.page);
    request.started = (struct interval){since ? parse_date("--since", since).start : INT64_MIN,
                                        until ? parse_date("--until", until).end : INT64_MAX};

    struct catalog catalog = catalog_make(paths, cli_count_words(paths), &request.inputs.source);
    struct job_list list = list_jobs(&request, &catalog);
    if (!job_table_check(&list, &request.table, &error))
        cli_usage_error("%s", error.message);
    FOR_EACH(message, catalog.unread)
        cli_warn("left out: %s", *message);
    int status = EXIT_FAILURE;
    if (list.rows.count > 0 || (catalog.jobs.count > 0 && (since || until)))
        status = print(&request, &list, &catalog);
    else
        cli_warn("there is no job that can be read in %s%s", *paths,
                 paths[1] ? " or the other paths" : "");
    if (status == EXIT_SUCCESS && request.page && !save_page(&request, *paths, &list, &catalog))
        status = EXIT_FAILURE;
    job_list_free(&list);
    catalog_free(&catalog);
    return status;
}
