#include "record/slurm_conf.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

#define BLANKS " \t\r\n"

enum { FILES_MAX = 256 }; /* A file may include itself. */

struct conf_path {
    char text[PATH_MAX];
};

struct conf_paths {
    ARRAY(struct conf_path) list;
};

static struct conf_path beside(const char *file, const char *name)
{
    struct conf_path path;

    TEXT_FORMAT(path.text, "%.*s%s", *name == '/' ? 0 : (int)(text_basename(file) - file), file,
                name);
    return path;
}

static bool take_value(const char *line, const char *key, char value[PATH_MAX])
{
    for (const char *at = line; (at = strcasestr(at, key)); at++) {
        const char *rest = at + strlen(key);
        rest += strspn(rest, BLANKS);
        if (*rest != '=' || (at > line && !isspace((unsigned char)at[-1])))
            continue;
        rest += 1 + strspn(rest + 1, BLANKS);
        bool quoted = *rest == '"';
        rest += quoted;
        text_format(value, PATH_MAX, "%.*s", (int)strcspn(rest, quoted ? "\"" : BLANKS), rest);
        return true;
    }
    return false;
}

/* Returns whether the file sets `key`, and adds the files that it includes to `paths`. */
static bool search(FILE *file, const char *path, const char *key, char value[PATH_MAX],
                   struct conf_paths *paths)
{
    char *line = NULL, *words[2];
    size_t size = 0;
    bool found = false;

    while (getline(&line, &size, file) > 0) {
        line[strcspn(line, "#")] = '\0';
        found |= take_value(line, key, value);
        if (text_split_words(line, words, 2) == 2 && strcasecmp(words[0], "include") == 0 &&
            paths->list.count < FILES_MAX)
            ARRAY_PUSH(paths->list, beside(path, words[1]));
    }
    free(line);
    return found;
}

static bool get(const char *first, const char *key, char value[PATH_MAX], struct error *error)
{
    struct conf_paths paths = {0};
    bool found = false, all_read = true;

    ARRAY_PUSH(paths.list, beside("", first));
    for (size_t i = 0; i < paths.list.count && !found; i++) {
        const struct conf_path path = paths.list.at[i];
        FILE *file = fopen(path.text, "re");
        if (!file) {
            all_read = FAIL(error, "%s: %s", path.text, strerror(errno));
            continue;
        }
        found = search(file, path.text, key, value, &paths);
        fclose(file);
    }
    free(paths.list.at);
    return found || all_read;
}

static const char *main_file(void)
{
    const char *path = getenv("SLURM_CONF");

    return path ? path : "/etc/slurm/slurm.conf";
}

bool slurm_conf_get(const char *key, char value[PATH_MAX], struct error *error)
{
    return get(main_file(), key, value, error);
}

bool slurm_conf_get_cgroup(const char *key, char value[PATH_MAX], struct error *error)
{
    const struct conf_path path = beside(main_file(), "cgroup.conf");

    return (access(path.text, F_OK) != 0 && errno == ENOENT) || get(path.text, key, value, error);
}
