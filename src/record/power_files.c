#include "record/power_files.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "export/power_trace.h"
#include "record/launch.h"

struct power_file {
    int device;
    struct device_label label;
    struct output_file *file;
    struct sink *trace;
};

struct power_files {
    struct sink sink;
    const char *path;
    int64_t interval;
    bool several;
    bool finds_gpus; /* which of the traces are the job's is known only at the end */
    struct output_file_options options;

    ARRAY(struct power_file) list;
};

static void add_name(const struct power_files *files, struct device_label gpu, bool one_of_several,
                     struct buffer *path)
{
    buffer_add_text(path, files->path);
    if (one_of_several)
        launch_insert_in_name(path, gpu.text);
}

static struct output_file *open_file(struct power_files *files, const struct device *gpu)
{
    struct output_file *file = memory_new(sizeof *file);
    struct output_file_options options = files->options;
    struct buffer path = {0};

    /* No earlier file makes way for a trace that may well be removed. */
    if (files->finds_gpus && files->several)
        options.clash = CLASH_RENUMBERS;
    add_name(files, device_label(gpu), files->several, &path);
    output_file_open(file, buffer_text(&path), &options);
    buffer_free(&path);
    return file;
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct power_files *files = (struct power_files *)sink;
    const struct device *gpu = &fact->device;

    if (fact->kind != FACT_DEVICE || gpu->kind != DEVICE_GPU)
        return;
    FOR_EACH(file, files->list) {
        if (file->device == gpu->id)
            return;
    }
    /* The start of a UUID can match a second GPU, which must not replace the first one's file. */
    files->several |= files->list.count > 0;
    struct output_file *file = open_file(files, gpu);
    ARRAY_PUSH(files->list,
               (struct power_file){gpu->id, device_label(gpu), file,
                                   power_trace_new(&file->output, gpu, files->interval)});
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    FOR_EACH(file, ((struct power_files *)sink)->list)
        sink_samples(file->trace, samples);
}

static void flush(struct sink *sink)
{
    FOR_EACH(file, ((struct power_files *)sink)->list)
        sink_flush(file->trace);
}

struct power_files *power_files_new(const char *path, const struct sampler_options *sampling,
                                    const struct output_file_options *options)
{
    struct power_files *files = memory_new(sizeof *files);

    *files = (struct power_files){
        .sink = {take_fact, take_samples, NULL, flush},
        .path = path,
        .interval = sampling->interval,
        .several = !sampling->finds_gpus && power_files_are_several(sampling->devices),
        .finds_gpus = sampling->finds_gpus,
        .options = *options,
    };

    return files;
}

bool power_files_are_several(const char *devices)
{
    return strchr(devices, ',') || strcasecmp(devices, "all") == 0;
}

struct sink *power_files_sink(struct power_files *files)
{
    return &files->sink;
}

bool power_files_check(const struct power_files *files, struct error *error)
{
    bool written = true;

    FOR_EACH(each, files->list) {
        output_file_follow_or_restore(each->file, false);
        written = written && output_check(&each->file->output, error);
    }
    return written;
}

void power_files_end(struct power_files *files)
{
    FOR_EACH(each, files->list) {
        power_trace_end(each->trace);
        output_file_follow_or_restore(each->file, true);
    }
}

/* A GPU that has no result keeps its file. */
static struct gpu_result result_for(const struct power_file *file, const struct gpu_results *gpus)
{
    for (size_t i = 0; gpus && i < gpus->list.count; i++) {
        if (text_equal(gpus->list.at[i].label.text, file->label.text))
            return gpus->list.at[i];
    }
    return (struct gpu_result){.in_job = true, .joules = NAN};
}

static void keep_the_jobs(struct power_files *files, const struct gpu_results *gpus)
{
    size_t kept = 0;

    FOR_EACH(each, files->list) {
        if (result_for(each, gpus).in_job)
            files->list.at[kept++] = *each;
        else
            output_file_remove(each->file);
    }
    files->list.count = kept;
    FOR_EACH(each, files->list) {
        struct buffer path = {0};
        add_name(files, each->label, kept > 1, &path);
        output_file_rename(each->file, buffer_text(&path), files->options.clash);
        buffer_free(&path);
    }
}

void power_files_close(struct power_files *files, const struct gpu_results *gpus)
{
    FOR_EACH(each, files->list) {
        power_trace_close(each->trace, result_for(each, gpus).joules);
        output_file_follow_or_restore(each->file, true);
        output_close(&each->file->output);
    }
    if (files->finds_gpus && gpus)
        keep_the_jobs(files, gpus);
}

void power_files_add_names(const struct power_files *files, struct buffer *out)
{
    FOR_EACH(each, files->list) {
        buffer_add_text(out, out->size ? " " : "");
        text_add_shell_word(out, each->file->output.path);
    }
}
