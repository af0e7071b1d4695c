#include "source/following.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/names.h"
#include "base/text.h"
#include "source/log_watch.h"
#include "source/merge.h"
#include "source/paths.h"
#include "store/follower.h"

#define READ_PERIOD (SECOND / 2)
#define READ_BUDGET (100 * MILLISECOND)
#define SCAN_PERIOD SECOND
#define DEAD_AFTER (2 * MINUTE) /* without growth, a recording is taken to have ended */

enum { ENOUGH_TO_KNOW_A_FILE = 4096 };

/* Files that are read in turn. */
struct rota {
    ARRAY(struct follower *) followers;
    size_t turn;    /* the follower to be read next */
    bool has_more;  /* one before it had more to read */
    bool is_behind; /* the last whole round did not reach all their ends */
    int64_t next_read;
};

struct following {
    struct filter end_counter; /* between the merger and the view */
    char *const *paths;
    size_t count;
    struct source_options options;
    struct selection selection;
    struct job_view *view;

    struct names chosen; /* the paths of the job's files */
    uint64_t signature;  /* of all the files, when the job was chosen */
    int64_t next_scan;

    struct source *source; /* of a finished job that could be read; otherwise NULL */

    /* For a job that is growing. */
    struct merge *merge;
    struct rota readings; /* in the order of `chosen` */
    struct rota traces;
    size_t ends;      /* how many of the recordings have ended */
    int64_t interval; /* between the job's samples */
    int64_t last_growth;

    struct log_watch logs;
    bool follows_logs;
};

/* A hash that changes when the file is worth another look. The growth of a file that is followed
 * does not count, nor that of one that is not the job's, once enough of it is there to tell so. */
static uint64_t sign_file(const struct following *following, const char *path)
{
    bool chosen = names_find(&following->chosen, path) != NAME_ABSENT;
    struct stat status;

    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return 0;
    uint64_t state = !chosen ? (uint64_t)MIN(status.st_size, ENOUGH_TO_KNOW_A_FILE)
                     : following->readings.followers.count > 0
                         ? 0
                         : (uint64_t)status.st_size + (uint64_t)status.st_mtim.tv_nsec;
    return (status.st_ino + 1) * 0x9e3779b97f4a7c15U * (2 * state + 1);
}

static uint64_t sign(const struct following *following)
{
    struct buffer path = {0};
    uint64_t signature = 0;

    for (size_t i = 0; i < following->count; i++) {
        DIR *folder = opendir(following->paths[i]);
        signature += sign_file(following, following->paths[i]);
        for (const struct dirent *entry; folder && (entry = readdir(folder)); path.size = 0) {
            buffer_printf(&path, "%s/%s", following->paths[i], entry->d_name);
            signature += sign_file(following, buffer_text(&path));
        }
        if (folder)
            closedir(folder);
    }
    buffer_free(&path);
    return signature;
}

static void empty_rota(struct rota *rota)
{
    FOR_EACH(follower, rota->followers)
        follower_free(*follower);
    free((void *)rota->followers.at);
    *rota = (struct rota){0};
}

static void stop_following(struct following *following)
{
    empty_rota(&following->readings);
    empty_rota(&following->traces);
    if (following->merge)
        merge_free(following->merge);
    following->merge = NULL;
    following->ends = 0;
    following->follows_logs = false;
}

static void close_source(struct following *following)
{
    source_close(following->source);
    following->source = NULL;
}

static bool are_chosen(const struct following *following, const struct job_files *files)
{
    size_t known = 0;

    FOR_EACH(file, files->list)
        known += names_find(&following->chosen, file->path) != NAME_ABSENT;
    return known > 0;
}

/* Takes over the files. If they are not `found`, `error` says why. */
static bool show_whole(struct following *following, struct job_files *files, bool found,
                       struct error *error)
{
    struct job_view *view = following->view;
    struct log_watch *logs = &following->logs;

    if (!are_chosen(following, files))
        *logs = (struct log_watch){0};
    bool is_growing =
        found && selection_is_all(following->selection) && log_watch_look(logs, files);
    stop_following(following);
    close_source(following);
    names_clear(&following->chosen);
    FOR_EACH(file, files->list)
        names_add(&following->chosen, file->path);
    following->signature = sign(following);
    following->source = found ? source_from_files(files, error) : NULL;
    if (following->source && !source_select(following->source, following->selection, error))
        close_source(following);

    int64_t began = clock_now();
    following->follows_logs =
        following->source && is_growing &&
        view->show_growing_logs(view, following->source, logs->grew, log_watch_lag(logs), error);
    if (!following->follows_logs && !view->show_finished(view, following->source, error))
        close_source(following);
    logs->read_time = clock_now() - began;
    return following->source != NULL;
}

static bool may_still_grow(const struct following *following, const struct job_files *files)
{
    bool recent = false;

    FOR_EACH(file, files->list) {
        if (file->is_copy || file->format != FORMAT_RECORDING)
            return false;
        recent |= file->written > clock_now() - DEAD_AFTER;
    }
    return recent && selection_is_all(following->selection);
}

static void count_ends(struct sink *sink, const struct fact *fact)
{
    struct following *following = (struct following *)sink;

    following->ends += fact->kind == FACT_END;
    sink_fact(following->end_counter.out, fact);
}

static bool follows_only(const struct following *following, const struct job_files *files)
{
    size_t followed = 0;

    FOR_EACH(file, files->list)
        followed += names_find(&following->chosen, file->path) != NAME_ABSENT;
    return following->readings.followers.count > 0 &&
           followed == following->readings.followers.count;
}

static void add_to_rota(struct rota *rota, struct follower *follower)
{
    ARRAY_PUSH(rota->followers, follower);
    rota->is_behind = true;
    rota->next_read = 0;
}

/* Files that are already followed keep their place, unless one of them has gone. */
static void show_growing(struct following *following, const struct job_files *files)
{
    if (!follows_only(following, files)) {
        stop_following(following);
        close_source(following);
        names_clear(&following->chosen);
        following->end_counter = filter_new((struct sink){.fact = count_ends},
                                            following->view->show_growing(following->view));
        following->merge = merge_new(&following->end_counter.sink);
    }
    FOR_EACH(file, files->list) {
        if (names_add(&following->chosen, file->path) < following->readings.followers.count)
            continue;
        struct merge_input *input = merge_add(following->merge, 0, (struct clock_shift){0});
        add_to_rota(&following->readings, follower_new(file->path, false, merge_input_sink(input)));
        struct sink *trace = following->view->follow_trace(following->view, &file->job, file->run);
        if (trace)
            add_to_rota(&following->traces, follower_new(file->path, true, trace));
    }
    following->interval = files->list.count > 0 ? MAX(files->list.at[0].job.interval, 0) : 0;
    following->last_growth = clock_now();
    following->signature = sign(following);
}

/* `has_ended` says that the job that was being followed has. */
static bool choose(struct following *following, bool has_ended, struct error *error)
{
    struct job_files files;
    uint64_t before = sign(following);
    bool found =
        paths_resolve(following->paths, following->count, &following->options, &files, error);
    bool waits = !found && paths_is_folder(following->paths[0]),
         settled = before == sign(following);

    if (!has_ended && (waits || (found && may_still_grow(following, &files))))
        show_growing(following, &files);
    else
        found = show_whole(following, &files, found, error);
    following->signature += !settled; /* A file came while they were being chosen. */
    job_files_free(&files);
    return found || waits;
}

/* Resumes where it stopped, since the first reading of many files takes several calls. Returns
 * whether all are read to their ends. */
static bool read_on(struct following *following, struct rota *rota)
{
    int64_t now = clock_now();

    while (rota->followers.count > 0 && now >= rota->next_read && clock_now() < now + READ_BUDGET) {
        enum follow_result result = follower_read(rota->followers.at[rota->turn++]);
        if (result == FOLLOW_REPLACED) {
            stop_following(following);
            following->signature = sign(following) + 1;
            return false;
        }
        rota->has_more |= result == FOLLOW_BEHIND;
        following->last_growth =
            result == FOLLOW_NOTHING_NEW ? following->last_growth : clock_now();
        if (rota->turn < rota->followers.count)
            continue;
        *rota = (struct rota){rota->followers, .is_behind = rota->has_more};
        if (!rota->is_behind) {
            rota->next_read = now + READ_PERIOD;
            return true;
        }
    }
    return false;
}

void following_update(struct following *following)
{
    struct error shown_as_a_note;
    int64_t now = clock_now();

    if (now >= following->next_scan) {
        if (sign(following) != following->signature)
            choose(following, false, &shown_as_a_note);
        else if (following->follows_logs && now > following->logs.ends)
            choose(following, true, &shown_as_a_note);
        /* A long log that grows is read whole each time, so it is not read often. */
        following->next_scan = clock_now() + MAX(SCAN_PERIOD, LOG_REST * (clock_now() - now));
    }
    read_on(following, &following->traces);
    if (!read_on(following, &following->readings))
        return;
    if (following->ends >= following->readings.followers.count ||
        now - following->last_growth - DEAD_AFTER > following->interval)
        choose(following, true, &shown_as_a_note);
}

bool following_is_catching_up(const struct following *following)
{
    return following->readings.is_behind;
}

bool following_is_behind(const struct following *following)
{
    return following->traces.is_behind;
}

struct following *following_start(char *const *paths, size_t count,
                                  const struct source_options *options, struct selection selection,
                                  struct job_view *view, struct error *error)
{
    struct following *following = memory_new(sizeof *following);

    *following = (struct following){
        .paths = paths, .count = count, .options = *options, .selection = selection, .view = view};
    if (choose(following, false, error))
        return following;
    following_free(following);
    return NULL;
}

struct source *following_source(const struct following *following, struct error *error)
{
    if (following->source && sign(following) == following->signature)
        return following->source;
    error_set(error, "The files have changed, or cannot be read a second time.");
    return NULL;
}

void following_free(struct following *following)
{
    close_source(following);
    stop_following(following);
    names_free(&following->chosen);
    free(following);
}
