/* The probe's memory, which a job may scribble on. The input is the start of the header, and then
 * the start of each chunk, with the word CHUNK___ between them. Whatever it holds, the recorder
 * must write a recording that opens whole. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "fuzz.h"
#include "record/region.h"
#include "store/writer.h"

enum { CHUNKS = 6, TURNS = 3 };

static const char separator[] = {'C', 'H', 'U', 'N', 'K', '_', '_', '_'};

static int make_memory(const uint8_t *at, const uint8_t *end)
{
    int memfd = memfd_create("probe", MFD_ALLOW_SEALING);

    fuzz_require(ftruncate(memfd, CHUNKS * PROBE_CHUNK_SIZE) == 0 &&
                     fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK) == 0,
                 "there is a memfd");
    for (off_t chunk = 0; chunk < CHUNKS && at < end; chunk++) {
        const uint8_t *next = memmem(at, (size_t)(end - at), separator, sizeof separator);
        size_t size = MIN((size_t)((next ? next : end) - at), PROBE_CHUNK_SIZE);
        fuzz_require(pwrite(memfd, at, size, chunk * PROBE_CHUNK_SIZE) >= 0, "it has room");
        at = next ? next + sizeof separator : end;
    }
    return memfd;
}

static int find_gpu(struct decoder_context *context, const struct device *described)
{
    struct device gpu = *described;

    gpu.id = gpu.index;
    sink_device(context->batch.sink, &gpu);
    return gpu.id;
}

static void record(int memfd, struct sink *sink)
{
    struct decoder_context context = {.batch.sink = sink,
                                      .clock = {.base_time = DAY, .rate = 0.4},
                                      .until = TIME_MAX,
                                      .now = DAY,
                                      .find_gpu = find_gpu};
    struct job job = fact_new(FACT_JOB).job;
    struct region *region = region_new(&context, memfd, 42, "job", -1);

    sink_job(sink, &job);
    for (int turn = 0; turn < TURNS; turn++) {
        region_drain(region);
        region_announce(region);
        region_report_calls(region);
    }
    region_close(region, DAY + SECOND);
    batch_deliver(&context.batch);
    sink_loss(sink, (struct loss){.events = context.lost});
    batch_free(&context.batch);
    symbol_files_free(&context.files);
    map_free(&context.ranks);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int memfd = make_memory(bytes, bytes + size);
    struct output output;

    output_open(&output, FUZZ_FILE);
    struct sink *writer = store_writer_new(&output);
    record(memfd, writer);
    store_writer_close(writer);
    output_close(&output);
    close(memfd);
    fuzz_require(fuzz_open_saved((unsigned)size) == 0, "the recording is whole");
    return 0;
}
