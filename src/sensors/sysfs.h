/* Reads files under /sys, or under $GPUWHY_SYSFS if that is set. A folder is passed as an open
 * descriptor. A missing folder is -1, and every file in it is then missing too. */
#pragma once

#include "base/memory.h"
#include "sensors/sensor.h"

const char *sysfs_root(void);

/* Opens a file or folder in `folder`, or returns -1. */
PRINTF_LIKE(2) int sysfs_open(int folder, const char *format, ...);
void sysfs_close(int fd);

/* Reads an open file again from its start, and returns the number that it begins with, or NaN. */
double sysfs_number(int fd);

/* A file's text without the white space around it; empty if it cannot be read. */
PRINTF_LIKE(4) void sysfs_read_text(int folder, char *text, size_t size, const char *format, ...);
double sysfs_read_number(int folder, const char *name);

/* The number after `key` at the start of a line of `text`, or NaN. */
double sysfs_property(const char *text, const char *key);

struct sysfs_name {
    char text[64];
};

struct sysfs_names {
    ARRAY(struct sysfs_name) list;
};

/* The entries that match a shell pattern, in natural order. The caller frees list.at. */
struct sysfs_names sysfs_list(int folder, const char *pattern);

/* Opens KIND<N>_input for the channel of a hwmon folder whose label is `label`, or returns -1. */
int sysfs_open_channel(int hwmon, const char *kind, const char *label);

/* A set of open files that hold one metric each. */
struct sysfs_gauges {
    struct metric_set metrics;
    struct metric_set unreadable; /* the metrics whose file held no number when it was added */
    struct {
        int fd;
        double scale; /* from the file's unit to the metric's */
    } file[METRIC_COUNT];
};

/* Takes ownership of `fd`, which may be -1. If a metric is given several files, the first that
 * holds a number is used. If none does, the first is kept, since a suspended GPU refuses reads
 * until a job wakes it. */
void sysfs_gauges_add(struct sysfs_gauges *gauges, enum metric metric, int fd, double scale);

/* A reader's function, whose state is a struct sysfs_gauges. */
bool sysfs_gauges_read(void *state, struct reading *out);
