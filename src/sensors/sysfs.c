#include "sensors/sysfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum { CHANNELS_MAX = 16 };

const char *sysfs_root(void)
{
    const char *root = getenv("GPUWHY_SYSFS");
    return root && *root ? root : "/sys";
}

__attribute__((format(printf, 2, 0))) static int open_named(int folder, const char *format,
                                                            va_list args)
{
    char path[PATH_MAX];
    vsnprintf(path, sizeof path, format, args);
    return folder < 0 ? -1 : openat(folder, path, O_RDONLY | O_CLOEXEC);
}

int sysfs_open(int folder, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int fd = open_named(folder, format, args);
    va_end(args);
    return fd;
}

void sysfs_close(int fd)
{
    if (fd >= 0)
        close(fd);
}

static double leading_number(const char *text)
{
    char *end;
    double number = strtod(text, &end);
    return end == text ? NAN : number;
}

double sysfs_number(int fd)
{
    char text[64];
    file_reread(fd, text, sizeof text);
    return leading_number(text);
}

void sysfs_read_text(int folder, char *text, size_t size, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int fd = open_named(folder, format, args);
    va_end(args);

    file_reread(fd, text, size);
    text_copy(text, size, text_trim(text));
    sysfs_close(fd);
}

double sysfs_read_number(int folder, const char *name)
{
    char text[64];
    sysfs_read_text(folder, text, sizeof text, "%s", name);
    return leading_number(text);
}

double sysfs_property(const char *text, const char *key)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        const char *value = text_after(line, key);
        if (value && *value == ' ')
            return leading_number(value);
    }
    return NAN;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(((const struct sysfs_name *)a)->text, ((const struct sysfs_name *)b)->text);
}

struct sysfs_names sysfs_list(int folder, const char *pattern)
{
    struct sysfs_names names = {0};
    int fd = sysfs_open(folder, ".");
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);

    if (!entries) {
        sysfs_close(fd);
        return names;
    }
    for (struct dirent *entry; (entry = readdir(entries));) {
        struct sysfs_name name;
        TEXT_COPY(name.text, entry->d_name);
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD | FNM_EXTMATCH) == 0)
            ARRAY_PUSH(names.list, name);
    }
    closedir(entries);
    if (names.list.at)
        qsort(names.list.at, names.list.count, sizeof *names.list.at, compare_names);
    return names;
}

int sysfs_open_channel(int hwmon, const char *kind, const char *label)
{
    for (int channel = 1; channel <= CHANNELS_MAX; channel++) {
        char text[64];
        sysfs_read_text(hwmon, text, sizeof text, "%s%d_label", kind, channel);
        if (text_equal(text, label))
            return sysfs_open(hwmon, "%s%d_input", kind, channel);
    }
    return -1;
}

void sysfs_gauges_add(struct sysfs_gauges *gauges, enum metric metric, int fd, double scale)
{
    bool present = metric_set_has(gauges->metrics, metric);
    bool awake = !isnan(sysfs_number(fd));

    if (fd < 0 || (present && !(metric_set_has(gauges->unreadable, metric) && awake))) {
        sysfs_close(fd);
        return;
    }
    if (present)
        close(gauges->file[metric].fd);
    metric_set_add(&gauges->metrics, metric);
    if (awake)
        metric_set_remove(&gauges->unreadable, metric);
    else
        metric_set_add(&gauges->unreadable, metric);
    gauges->file[metric].fd = fd;
    gauges->file[metric].scale = scale;
}

bool sysfs_gauges_read(void *state, struct reading *out)
{
    struct sysfs_gauges *gauges = state;

    FOR_EACH_METRIC(metric, gauges->metrics) {
        reading_put(out, metric,
                    sysfs_number(gauges->file[metric].fd) * gauges->file[metric].scale);
    }
    return !metric_set_is_empty(gauges->metrics);
}
