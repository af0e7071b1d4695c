#include "source/folders.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/names.h"
#include "base/text.h"
#include "source/prepare.h"

/* JAX's traces lie three folders down, in plugins/profile/DATE. */
enum { DEPTH_MAX = 4, FOLDERS_MAX = 256, FILES_MAX = 1024, FOLDERS_NAMED = 3 };

struct search {
    struct names folders; /* each is searched in its turn */
    size_t files;         /* how many have been opened */
    struct error unread;  /* about the first file of a format that is known and not read */
};

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Adds the folders in it to `folders`, until that holds `most`. */
static bool list(const char *folder, struct job_files *found, struct names *folders, size_t most,
                 struct error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    struct buffer path = {0};
    struct stat status;

    if (count < 0)
        return FAIL(error, "%s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++, path.size = 0) {
        buffer_printf(&path, "%s%s%s", folder, text_has_extension(folder, "/") ? "" : "/",
                      entries[i]->d_name);
        free(entries[i]);
        if (stat(buffer_text(&path), &status) != 0)
            continue;
        if (S_ISDIR(status.st_mode) && folders->list.count < most)
            names_add(folders, buffer_text(&path));
        if (!S_ISREG(status.st_mode))
            continue;
        ARRAY_PUSH(found->list, job_file_new(buffer_text(&path), found->context));
        found->list.at[found->list.count - 1].is_backup = path.data[path.size - 1] == '~';
    }
    free((void *)entries);
    buffer_free(&path);
    return true;
}

bool folders_list(const char *folder, struct job_files *found, struct error *error)
{
    return list(folder, found, &(struct names){0}, 0, error);
}

bool folders_is_recording_name(const char *path)
{
    const char *extension = strstr(text_basename(path), ".gpuwhy");

    return text_has_extension(path, ".gpuwhy") || text_has_extension(path, ".gpuwhy.gz") ||
           (extension && text_after(extension, ".gpuwhy.~"));
}

static void keep_recordings(struct job_files *found, size_t from)
{
    size_t kept = from;

    for (size_t i = from; i < found->list.count; i++) {
        if (folders_is_recording_name(found->list.at[i].path))
            found->list.at[kept++] = found->list.at[i];
        else
            job_file_free(&found->list.at[i]);
    }
    found->list.count = kept;
}

/* A link to a folder is not followed, since it could lead in a circle. */
void folders_list_all(const char *folder, struct job_files *found)
{
    struct names folders = {0};
    struct error error;
    struct stat status;

    names_add(&folders, folder);
    for (size_t i = 0; i < folders.list.count; i++) {
        size_t first = found->list.count;
        if (i > 0 && lstat(folders.list.at[i], &status) == 0 && S_ISLNK(status.st_mode))
            continue;
        if (!list(folders.list.at[i], found, &folders, SIZE_MAX, &error))
            ARRAY_PUSH(found->damage, memory_checked(strdup(error.message)));
        if (i > 0)
            keep_recordings(found, first);
    }
    names_free(&folders);
}

static bool holds_trace(struct search *search, const char *folder, bool goes_deeper,
                        struct file_context *context)
{
    struct job_files found = {.context = context};
    struct error ignored;
    bool holds = false;

    list(folder, &found, &search->folders, goes_deeper ? FOLDERS_MAX : 0, &ignored);
    FOR_EACH(file, found.list) {
        bool is_open = !holds && search->files++ < FILES_MAX && prepare_open(file, &ignored);
        const char *sentence = is_open && !*search->unread.message ? prepare_explain(file) : NULL;
        holds |= is_open && file->format == FORMAT_TRACE;
        if (sentence)
            error_set(&search->unread, "%s: %s", file->path, sentence);
        job_file_free(file);
    }
    free(found.list.at);
    return holds;
}

static int count_slashes(const char *path)
{
    int count = 0;

    for (; *path; path++)
        count += *path == '/';
    return count;
}

bool folders_search(const char *folder, struct file_context *context, struct buffer *below,
                    struct error *error)
{
    struct search search = {0};
    size_t count = 0;

    names_add(&search.folders, folder);
    for (size_t i = 0; i < search.folders.list.count; i++) {
        const char *path = search.folders.list.at[i];
        bool goes_deeper = count_slashes(path + strlen(folder)) < DEPTH_MAX;
        if (holds_trace(&search, path, goes_deeper, context) && i > 0 && count++ < FOLDERS_NAMED)
            buffer_printf(below, "%s%s", below->size ? ", " : "", path);
    }
    names_free(&search.folders);
    if (count > 1)
        return FAIL(error,
                    "%s: the traces are in folders below this one; name those of one job: %s%s",
                    folder, buffer_text(below), count > FOLDERS_NAMED ? " and more" : "");
    if (count == 0 && *search.unread.message)
        return FAIL(error, "%s", search.unread.message);
    return true;
}
