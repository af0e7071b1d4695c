#include "cli/following.h"

#include <dirent.h>
#include <sys/stat.h>

#include "base/names.h"
#include "base/text.h"
#include "merge/braid.h"
#include "store/follower.h"

#define READ_PERIOD (SECOND / 2)
#define READ_BUDGET (100 * MILLISECOND)
#define SCAN_PERIOD SECOND
#define SILENCE_OF_THE_DEAD (2 * MINUTE)

enum { ENOUGH_TO_KNOW_A_FILE = 4096 };

struct following {
    char *const *paths;
    size_t count;
    struct sources_options options;
    struct window *window;

    struct names chosen; /* the paths of the job's files */
    uint64_t signature;
    int64_t next_scan;

    struct sources sources; /* of the last whole analysis */
    bool readable;
    struct braid *braid;
    ARRAY(struct follower *) followers; /* of the first of those paths */
    size_t turn;                        /* whose it is to be read */
    bool behind;                        /* one of those before it had more */
    int64_t next_read, last_growth;
};

/* Changes when the file is worth another look. Other files, such as the job's log, grow too. */
static uint64_t sign_file(const struct following *following, const char *path)
{
    bool chosen = names_find(&following->chosen, path) != NAME_ABSENT;
    struct stat status;

    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return 0;
    uint64_t state = !chosen ? (uint64_t)MIN(status.st_size, ENOUGH_TO_KNOW_A_FILE)
                     : following->followers.count > 0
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

static void stop_following(struct following *following)
{
    FOR_EACH(follower, following->followers)
        follower_free(*follower);
    if (following->braid)
        braid_free(following->braid);
    following->braid = NULL;
    following->followers.count = following->turn = 0;
}

static bool analyse(struct following *following, struct error *error)
{
    struct window *window = following->window;
    struct summary *summary = summary_new();
    struct sources *sources = &following->sources;

    stop_following(following);
    sources_close(sources);
    following->signature = sign(following);
    window_begin(window, WINDOW_FINISHED);
    bool opened =
        sources_open(sources, following->paths, following->count, &following->options, error);
    bool played = opened && sources_summarise(sources, summary, &window->sink, error);
    if (!opened)
        summary_finish(summary);
    if (!played)
        sink_note(&summary->sink, "unreadable", "%s", error->message);
    window_set_summary(window, summary);
    following->readable = played;
    return played;
}

static bool may_still_grow(const struct following *following, const struct job_files *files)
{
    const struct sources_options *options = &following->options;
    bool recent = false;
    struct stat status;

    FOR_EACH(file, files->list) {
        if (!file->is_regular || !follower_can_follow(file->path) || stat(file->path, &status) != 0)
            return false;
        recent |= status.st_mtim.tv_sec * SECOND > clock_now() - SILENCE_OF_THE_DEAD;
    }
    return recent && options->rank < 0 && !options->excerpt.from && !options->excerpt.to;
}

/* Those that are already followed keep their place, unless one has gone. */
static void follow(struct following *following, const struct names *paths)
{
    bool goes_on = following->followers.count > 0;

    FOR_EACH(follower, following->followers)
        goes_on &= names_find(paths, follower_path(*follower)) != NAME_ABSENT;
    if (!goes_on) {
        stop_following(following);
        names_clear(&following->chosen);
        window_begin(following->window, WINDOW_FOLLOWING);
        following->braid = braid_new(&following->window->sink);
    }
    FOR_EACH(path, paths->list) {
        if (names_add(&following->chosen, *path) == following->followers.count)
            ARRAY_PUSH(following->followers, follower_new(*path, braid_add(following->braid)));
    }
    following->last_growth = clock_now();
    following->next_read = 0;
    following->signature = sign(following);
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool choose(struct following *following, struct error *error)
{
    struct job_files files;
    struct names paths = {0};
    uint64_t before = sign(following);
    bool found = files_choose(following->paths, following->count, following->options.job,
                              &following->options.import, &files, error);
    bool waits = !found && is_folder(following->paths[0]), settled = before == sign(following);

    FOR_EACH(file, files.list)
        names_add(&paths, file->path);
    if (waits || (found && may_still_grow(following, &files))) {
        follow(following, &paths);
    } else {
        names_clear(&following->chosen);
        FOR_EACH(path, paths.list)
            names_add(&following->chosen, *path);
        found = analyse(following, error);
    }
    following->signature += !settled; /* A file came while they were being chosen. */
    names_free(&paths);
    job_files_free(&files);
    return found || waits;
}

/* Takes up where it left off, since a first reading of many files needs several goes. Returns
 * whether all are read to their ends. */
static bool read_on(struct following *following)
{
    for (int64_t deadline = clock_now() + READ_BUDGET; clock_now() < deadline;) {
        enum follow_result result = follower_read(following->followers.at[following->turn++]);
        if (result == FOLLOW_REPLACED) {
            stop_following(following);
            following->signature = sign(following) + 1;
            return false;
        }
        following->behind |= result == FOLLOW_BEHIND;
        following->last_growth =
            result == FOLLOW_NOTHING_NEW ? following->last_growth : clock_now();
        if (following->turn < following->followers.count)
            continue;
        following->turn = 0;
        if (!following->behind)
            return true;
        following->behind = false;
    }
    return false;
}

void following_update(struct following *following)
{
    struct error shown_as_a_note;
    int64_t now = clock_now();

    if (now >= following->next_scan) {
        if (sign(following) != following->signature)
            choose(following, &shown_as_a_note);
        /* A long log that grows is read whole each time, so it is not read often. */
        following->next_scan = clock_now() + MAX(SCAN_PERIOD, 10 * (clock_now() - now));
    }
    if (following->followers.count == 0 || now < following->next_read || !read_on(following))
        return;
    following->next_read = now + READ_PERIOD;
    const struct window *window = following->window;
    int64_t interval = window->jobs.count > 0 ? window->jobs.at[0].interval : 0;
    if (window->ends >= following->followers.count ||
        now - following->last_growth > SILENCE_OF_THE_DEAD + interval)
        analyse(following, &shown_as_a_note);
}

struct following *following_start(char *const *paths, size_t count,
                                  const struct sources_options *options, struct window *window,
                                  struct error *error)
{
    struct following *following = memory_new(sizeof *following);

    *following =
        (struct following){.paths = paths, .count = count, .options = *options, .window = window};
    if (choose(following, error))
        return following;
    following_free(following);
    return NULL;
}

bool following_replay(struct following *following, struct sink *sink, struct error *error)
{
    if (!following->readable || !sources_can_play_again(&following->sources) ||
        sign(following) != following->signature)
        return FAIL(error, "The files have changed, or cannot be read a second time.");
    bool played = sources_play(&following->sources, sink, error);
    summary_play_busy(following->window->summary, sink);
    return played;
}

void following_free(struct following *following)
{
    sources_close(&following->sources);
    stop_following(following);
    free((void *)following->followers.at);
    names_free(&following->chosen);
    free(following);
}
