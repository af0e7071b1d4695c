#include "record/slurm_numbering.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"
#include "model/device.h"
#include "record/slurm_conf.h"
#include "record/slurmd.h"
#include "sensors/sysfs.h"

enum { NVIDIA_MAJOR = 195, DRM_MAJOR = 226, FIRST_RENDER_MINOR = 128 };

static bool find_confinement(bool *confines, struct error *error)
{
    char plugins[PATH_MAX] = "", constrain[PATH_MAX] = "no";

    if (!slurm_conf_get("TaskPlugin", plugins, error) ||
        (strstr(plugins, "cgroup") && !slurm_conf_get_cgroup("ConstrainDevices", constrain, error)))
        return false;
    *confines = strcasecmp(constrain, "yes") == 0 || strcasecmp(constrain, "true") == 0 ||
                strcasecmp(constrain, "up") == 0 || text_equal(constrain, "1");
    return true;
}

/* The render node of an AMD partition after the first has no PCI address. */
static bool find_pci_address(unsigned drm_minor, struct device *gpu)
{
    char link[PATH_MAX], target[PATH_MAX] = "";

    TEXT_FORMAT(link, "%s/class/drm/%s%u/device", sysfs_root(),
                drm_minor < FIRST_RENDER_MINOR ? "card" : "renderD", drm_minor);
    return readlink(link, target, sizeof target - 1) > 0 &&
           device_set_pci(gpu, text_basename(target));
}

static bool add_file(struct slurm_numbering *numbering, const char *path, bool is_instance)
{
    struct slurm_gpu_file file = {device_new(DEVICE_GPU, VENDOR_NONE, -1), is_instance};
    struct stat status;
    unsigned driver =
        stat(path, &status) == 0 && S_ISCHR(status.st_mode) ? major(status.st_rdev) : 0;

    if (driver == NVIDIA_MAJOR)
        file.gpu.minor = (int)minor(status.st_rdev);
    else if (driver != DRM_MAJOR || !find_pci_address(minor(status.st_rdev), &file.gpu))
        return FAIL(&numbering->why_unknown, "slurmd -G lists %s, which is no GPU's device file",
                    path);
    ARRAY_PUSH(numbering->files, file);
    return true;
}

/* `ranges` is what stands between the brackets of /dev/nvidia[0-3,6]. */
static bool add_ranges(struct slurm_numbering *numbering, const char *stem, char *ranges)
{
    for (char *range; (range = strsep(&ranges, ","));) {
        char path[PATH_MAX], *end;
        long first = strtol(range, &end, 10),
             last = *end == '-' ? strtol(end + 1, NULL, 10) : first;
        for (long number = first; number <= last; number++) {
            TEXT_FORMAT(path, "%s%ld", stem, number);
            if (!add_file(numbering, path, false))
                return false;
        }
    }
    return true;
}

/* Such as "slurmd: Gres Name=gpu Type=a100 Count=1 Index=2 ID=7696487 File=/dev/nvidia2 ...". A
 * line with Count=1 and several files is one GPU, or one MIG instance. */
static bool add_line(struct slurm_numbering *numbering, char *line)
{
    char *files = strstr(line, " File=");
    bool is_one = strstr(line, " Count=1 "), is_instance = strstr(line, "/nvidia-cap");

    if (!strstr(line, "Gres Name=gpu ") || !files)
        return true;
    files += strlen(" File=");
    files[strcspn(files, " ")] = '\0';
    size_t before = numbering->files.count;
    while (*files && !(is_one && numbering->files.count > before)) {
        char *stem = files, *ranges = NULL;
        files += strcspn(files, "[,");
        if (*files == '[') {
            *files++ = '\0';
            ranges = files;
            files += strcspn(files, "]");
        }
        while (*files == ']' || *files == ',')
            *files++ = '\0';
        if (ranges ? !add_ranges(numbering, stem, ranges) : !add_file(numbering, stem, is_instance))
            return false;
    }
    numbering->files.count = MIN(numbering->files.count, is_one ? before + 1 : SIZE_MAX);
    return true;
}

static bool list_files(struct slurm_numbering *numbering, const char *node)
{
    struct buffer printed = {0};
    bool listed = slurmd_print_gres(node, &printed, &numbering->why_unknown);
    const char *last = "";

    for (char *rest = buffer_text(&printed); listed && strchr(rest, '\n');) {
        char *line = strsep(&rest, "\n");
        listed = add_line(numbering, line);
        last = line;
    }
    if (listed && numbering->files.count == 0)
        listed =
            FAIL(&numbering->why_unknown, "slurmd -G lists no GPU%s%s", *last ? ": " : "", last);
    buffer_free(&printed);
    return listed;
}

struct slurm_numbering slurm_numbering_find(const char *node)
{
    struct slurm_numbering numbering = {.order = SLURM_ORDER_UNKNOWN};
    bool confines;

    if (!find_confinement(&confines, &numbering.why_unknown))
        return numbering;
    if (!confines)
        numbering.order = SLURM_ORDER_OF_RUNTIME;
    else if (list_files(&numbering, node))
        numbering.order = SLURM_ORDER_OF_FILES;
    return numbering;
}

const struct slurm_gpu_file *slurm_numbering_file_of(const struct slurm_numbering *numbering,
                                                     int64_t number, const struct device *gpu)
{
    if (number < 0 || (size_t)number >= numbering->files.count)
        return NULL;
    const struct slurm_gpu_file *file = &numbering->files.at[number];
    bool same =
        *file->gpu.pci ? text_equal(file->gpu.pci, gpu->pci) : file->gpu.minor == gpu->minor;
    return same ? file : NULL;
}
