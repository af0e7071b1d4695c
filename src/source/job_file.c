#include "source/job_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "model/job.h"
#include "model/redact.h"
#include "model/validator.h"
#include "store/writer.h"

enum {
    SPOOL_MEMORY = 8 << 20,
    /* A pipe may never end, so its copy is looked at when it is this long. */
    PIPE_JUDGED_AT = 32 << 20,
};

struct job_file job_file_new(const char *path, struct file_context *context)
{
    struct job_file file = {.path = memory_checked(strdup(path)), .context = context};

    file.job = fact_new(FACT_JOB).job;
    file.job.start = 0;
    return file;
}

void job_file_free(struct job_file *file)
{
    if (file->is_copy)
        close(file->copy);
    free(file->path);
    storage_free(&file->converted);
    free(file->parts.at);
    clock_evidence_free(&file->clock);
    open_ranges_free(&file->never_closed);
}

static bool open_input(const struct job_file *file, struct input *input, struct error *error)
{
    return file->is_copy ? input_open_copy(input, file->path, file->copy, error)
                         : input_open(input, file->path, error);
}

/* A sink that counts what passes through it, as progress in one of `input` and `reader`. */
struct meter {
    struct tee tee;
    struct sink counter;
    struct progress *progress;
    const struct input *input;
    const struct store_reader *reader;
    uint64_t size; /* of the reader's file */
    double done;   /* the fraction of the file that is behind */
};

static void count(struct sink *counter, size_t records)
{
    struct meter *meter = (struct meter *)((char *)counter - offsetof(struct meter, counter));
    double done = meter->input ? input_part_read(meter->input)
                               : (double)store_reader_offset(meter->reader) / (double)meter->size;

    progress_add(meter->progress, records, MAX(done - meter->done, 0));
    meter->done = MAX(meter->done, done);
}

static void count_samples(struct sink *sink, const struct samples *samples)
{
    count(sink, samples->rows);
}

static void count_events(struct sink *sink, const struct events *events)
{
    count(sink, events->count);
}

static struct sink *meter_init(struct meter *meter, const struct job_file *file, struct sink *out)
{
    *meter = (struct meter){.tee = sink_tee(out, &meter->counter),
                            .counter = {.samples = count_samples, .events = count_events},
                            .progress = &file->context->progress};
    return &meter->tee.sink;
}

static bool replay_recording(const struct job_file *file, const struct storage *storage,
                             const struct store_scope *scope, struct sink *sink,
                             struct error *error)
{
    struct meter meter;
    struct store_reader *reader =
        store_reader_new(file->path, scope, meter_init(&meter, file, sink));

    meter.reader = reader;
    meter.size = MAX(storage->size, 1);
    meter.done = (double)scope->start / (double)meter.size;
    bool read = store_reader_finish(reader, storage, error);
    store_reader_free(reader);
    return read;
}

static bool replay_in_place(const struct job_file *file, const struct store_scope *scope,
                            struct sink *sink, struct error *error)
{
    int fd = file->is_copy ? file->copy : file_open("%s", file->path);

    if (fd < 0)
        return FAIL(error, "%s: %s", file->path, strerror(errno));
    bool read =
        replay_recording(file, &(struct storage){.fd = fd, .size = file->size}, scope, sink, error);
    if (!file->is_copy)
        close(fd);
    return read;
}

static bool import(const struct job_file *file, bool job_only, struct sink *sink,
                   struct error *error)
{
    struct import_options options = file->context->options.import;
    struct input input;
    struct meter meter;

    options.start_only = job_only;
    sink = meter_init(&meter, file, sink);
    meter.input = &input;
    bool read = open_input(file, &input, error) && import_file(&input, &options, sink, error);
    input_close(&input);
    return read;
}

bool job_file_replay(const struct job_file *file, const struct store_scope *scope,
                     struct sink *sink, struct error *error)
{
    /* A trace was checked as it was converted, with facts that a recording does not keep. */
    if (file->format == FORMAT_TRACE && file->converted.spool)
        return replay_recording(file, &file->converted, scope, sink, error);

    struct redactor redactor = redactor_new(sink);
    struct sink *checked = validator_new(&redactor.sink);
    bool read;

    if (file->converted.spool)
        read = replay_recording(file, &file->converted, scope, checked, error);
    else if (file->format == FORMAT_RECORDING)
        read = replay_in_place(file, scope, checked, error);
    else
        read = import(file, scope->content == STORE_FIRST_JOB, checked, error);
    validator_free(checked);
    return read;
}

static bool unpack(const struct job_file *file, struct storage *storage, struct error *error)
{
    struct input input;
    bool opened = open_input(file, &input, error);

    for (bool more = opened; more; more = input_next_chunk(&input))
        storage_append(storage, input.bytes.data, input.bytes.size);
    bool unpacked = opened && (!input.failed || FAIL(error, "%s", input.error.message));
    input_close(&input);
    return unpacked;
}

struct appender {
    struct block_observer observer;
    struct storage *storage;
};

static void append_blocks(struct block_observer *observer, const void *blocks, size_t size)
{
    storage_append(((struct appender *)observer)->storage, blocks, size);
}

static bool record_trace(const struct job_file *file, struct storage *storage, struct error *error)
{
    struct appender appender = {{append_blocks}, storage};
    struct sink *writer = store_writer_new(NULL);

    store_writer_observe(writer, &appender.observer);
    bool read = job_file_replay(file, &(struct store_scope){0}, writer, error);

    store_writer_close(writer);
    return read;
}

bool job_file_convert(struct job_file *file, struct error *error)
{
    struct storage storage = {.spool = file->context->spool};

    if (file->converted.spool || file->format == FORMAT_LOG || file->format == FORMAT_RECORDING)
        return true;
    if (!(file->format == FORMAT_TRACE ? record_trace : unpack)(file, &storage, error) ||
        !spool_check(storage.spool, error)) {
        storage_free(&storage);
        return false;
    }
    file->converted = storage;
    return true;
}

struct first_job {
    struct sink sink;
    struct job *job;
    bool found;
};

static void take_first_job(struct sink *sink, const struct fact *fact)
{
    struct first_job *first = (struct first_job *)sink;

    if (fact->kind == FACT_JOB && !first->found)
        *first->job = fact->job;
    first->found |= fact->kind == FACT_JOB;
}

static bool read_first_job(const struct job_file *file, struct job *job, struct error *error)
{
    struct first_job first = {{.fact = take_first_job}, job, false};

    return job_file_replay(file, &(struct store_scope){.content = STORE_FIRST_JOB}, &first.sink,
                           error);
}

bool job_file_identify(struct job_file *file)
{
    struct job job = fact_new(FACT_JOB).job;
    struct error ignored;
    bool read = (file->format != FORMAT_GZIPPED_RECORDING || job_file_convert(file, &ignored)) &&
                read_first_job(file, &job, &ignored);

    file->dated = job.clock == JOB_CLOCK_WALL && job.start != UNKNOWN;
    job.start = file->dated ? job.start : file->written;
    if (!*job.id)
        TEXT_COPY(job.id, text_basename(file->path));
    job_find_batch(&job);
    file->job = job;
    return read;
}

/* Nearly every recording is told from its header, with no need for an input's buffers. */
static bool find_format(struct job_file *file, int fd, struct error *error)
{
    uint8_t head[FRAME_SIGNATURE_SIZE] = {0};
    struct input input;

    file->format = FORMAT_RECORDING;
    if (pread(fd, head, sizeof head, 0) > 0 && frame_has_signature(head, sizeof head))
        return true;
    bool opened = open_input(file, &input, error) &&
                  (input.bytes.size > 0 ||
                   FAIL(error, "%s: the file is empty; %s", file->path, import_expected().text));
    if (opened && !store_recognise(input.bytes.data, input.bytes.size))
        file->format = import_has_events(&input) ? FORMAT_TRACE : FORMAT_LOG;
    else if (memcmp(head, "\x1f\x8b", 2) == 0)
        file->format = FORMAT_GZIPPED_RECORDING;
    input_close(&input);
    return opened;
}

/* Fails if what has been copied so far is not the start of anything that can be read. */
static bool is_worth_copying(struct job_file *file, struct error *error)
{
    struct job job;

    return find_format(file, file->copy, error) &&
           (file->format != FORMAT_LOG || read_first_job(file, &job, error));
}

/* A pipe that is being read, and its latest chunk. */
struct pipe {
    int fd;
    ssize_t size; /* 0 at the end, or -1 after a failure */
    uint8_t chunk[INPUT_CHUNK];
};

static void read_chunk(struct pipe *pipe)
{
    while ((pipe->size = read(pipe->fd, pipe->chunk, sizeof pipe->chunk)) < 0 && errno == EINTR)
        continue;
}

static bool copy_pipe(struct job_file *file, struct pipe *pipe, struct error *error)
{
    size_t copied = 0;

    file->copy = file_open_scratch();
    file->is_copy = file->copy >= 0;
    for (; file->is_copy; read_chunk(pipe)) {
        if (pipe->size <= 0)
            return pipe->size == 0 || FAIL(error, "%s: %s", file->path, strerror(errno));
        size_t size = (size_t)pipe->size;
        if (lseek(file->copy, 0, SEEK_END) < 0 || !file_write(file->copy, pipe->chunk, size))
            break;
        if (copied < PIPE_JUDGED_AT && copied + size >= PIPE_JUDGED_AT &&
            !is_worth_copying(file, error))
            return false;
        copied += size;
    }
    return FAIL(error, "%s: cannot make a working copy in %s: %s", file->path,
                file_scratch_folder(), strerror(errno));
}

/* A short one stays in memory, so the summary after `run` needs no room in TMPDIR. */
static bool spool_recording(struct job_file *file, struct pipe *pipe, struct error *error)
{
    file->format = FORMAT_PIPED_RECORDING;
    file->converted = (struct storage){.spool = file->context->spool};
    file->written = clock_now();
    for (; pipe->size > 0; read_chunk(pipe)) {
        storage_append(&file->converted, pipe->chunk, (size_t)pipe->size);
        if (!spool_check(file->converted.spool, error))
            return false;
    }
    file->size = file->converted.size;
    return pipe->size == 0 || FAIL(error, "%s: %s", file->path, strerror(errno));
}

static bool examine(struct job_file *file, int fd, struct error *error)
{
    struct stat status = {0};

    fstat(fd, &status);
    if (!S_ISREG(status.st_mode) || text_equal(file->path, "-")) {
        struct pipe pipe = {.fd = fd};
        read_chunk(&pipe);
        if (pipe.size >= FRAME_SIGNATURE_SIZE && frame_has_signature(pipe.chunk, (size_t)pipe.size))
            return spool_recording(file, &pipe, error);
        if (!copy_pipe(file, &pipe, error))
            return false;
        fd = file->copy;
        fstat(fd, &status);
    }
    file->size = (uint64_t)status.st_size;
    file->written = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
    return find_format(file, fd, error);
}

bool job_file_open(struct job_file *file, struct error *error)
{
    int fd = text_equal(file->path, "-") ? dup(STDIN_FILENO) : file_open("%s", file->path);

    if (fd < 0)
        return FAIL(error, "%s: %s", file->path, strerror(errno));
    file->is_open = examine(file, fd, error);
    close(fd);
    return file->is_open;
}

struct each_file {
    struct job_files *files;
    bool (*work)(struct job_file *file, const void *argument, struct error *error);
    const void *argument;
};

static bool work_on_file(void *context, size_t item, struct error *error)
{
    const struct each_file *each = context;

    return each->work(&each->files->list.at[item], each->argument, error);
}

bool job_files_each(struct job_files *files,
                    bool (*work)(struct job_file *file, const void *argument, struct error *error),
                    const void *argument, struct error *error)
{
    struct parallel_job job = {.items = files->list.count,
                               .threads = files->context->options.threads,
                               .context = &(struct each_file){files, work, argument},
                               .work = work_on_file};

    progress_begin_pass(&files->context->progress, files->list.count);
    return parallel_run(&job, error);
}

struct job_files job_files_new(const struct source_options *options)
{
    struct file_context *context = memory_new(sizeof *context);

    *context = (struct file_context){
        .options = *options,
        .spool = spool_new(SPOOL_MEMORY),
        .progress = {PTHREAD_MUTEX_INITIALIZER, options->progress, options->progress_context}};
    context->options.threads = options->threads ? options->threads : parallel_default_threads();
    return (struct job_files){.context = context};
}

void job_files_free(struct job_files *files)
{
    FOR_EACH(file, files->list)
        job_file_free(file);
    free(files->list.at);
    buffer_free(&files->other_jobs);
    if (files->context)
        spool_free(files->context->spool);
    free(files->context);
    *files = (struct job_files){0};
}
