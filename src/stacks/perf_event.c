#include "stacks/perf_event.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

#define DELAY (250 * MICROSECOND)

/* x86's numbers for the registers. A sample has them in this order. */
enum { PERF_FP = 6, PERF_SP = 7, PERF_PC = 8, RING_BYTES = 2 * PERF_STACK_BYTES };

struct sample_record {
    struct perf_event_header header;
    uint64_t time, ran;
    uint64_t abi, fp, sp, pc;
    uint64_t size; /* the stack follows, and then how much of it is valid */
};

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static int open_event(struct perf_event_attr *wanted, int thread)
{
    return (int)syscall(SYS_perf_event_open, wanted, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

bool perf_event_open(struct perf_event *event, int thread)
{
    struct perf_event_attr wanted = {.type = PERF_TYPE_SOFTWARE,
                                     .size = sizeof wanted,
                                     .config = PERF_COUNT_SW_TASK_CLOCK,
                                     .sample_period = DELAY,
                                     .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_READ |
                                                    PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                     .disabled = true,
                                     .exclude_hv = true,
                                     .use_clockid = true,
                                     .clockid = CLOCK_MONOTONIC,
                                     .sample_regs_user = 1 << PERF_FP | 1 << PERF_SP | 1 << PERF_PC,
                                     .sample_stack_user = PERF_STACK_BYTES};

#ifndef __x86_64__
    errno = ENOTSUP;
    return false;
#endif
    int fd = open_event(&wanted, thread);
    if (fd < 0) {
        wanted.exclude_kernel = true;
        fd = open_event(&wanted, thread);
    }
    if (fd < 0)
        return false;
    void *ring = mmap(NULL, page_size() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED) {
        close(fd);
        errno = ENOMEM; /* It says EPERM when the user may lock no more. */
        return false;
    }
    *event = (struct perf_event){fd, ring, .skips_kernel = wanted.exclude_kernel};
    return true;
}

/* The kernel disables the event a moment after it has written the sample. If that came after the
 * refresh, the event would stay off for good. Disabling it here cancels the kernel's own attempt.
 */
void perf_event_arm(struct perf_event *event)
{
    if (event->is_armed)
        return;
    ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
    event->is_armed = ioctl(event->fd, PERF_EVENT_IOC_REFRESH, 1) == 0;
}

static void copy_from_ring(const struct perf_event *event, uint64_t position, void *to, size_t size)
{
    const uint8_t *data = (const uint8_t *)event->ring + page_size();
    size_t offset = position % RING_BYTES, first = MIN(size, RING_BYTES - offset);

    memcpy(mempcpy(to, data + offset, first), data, size - first);
}

static uint64_t copied_word(struct stack_memory *stack, uint64_t address)
{
    const struct perf_sample *sample = (const struct perf_sample *)stack;
    uint64_t offset = address - sample->registers.sp, word = 0;

    if (offset < sample->size && sample->size - offset >= sizeof word)
        memcpy(&word, sample->bytes + offset, sizeof word);
    return word;
}

static bool read_sample(const struct perf_event *event, uint64_t position,
                        const struct sample_record *record, struct perf_sample *sample)
{
    uint64_t valid;

    if (record->abi != PERF_SAMPLE_REGS_ABI_64 || record->size > sizeof sample->bytes)
        return false;
    copy_from_ring(event, position + sizeof *record + record->size, &valid, sizeof valid);
    sample->stack.word = copied_word;
    sample->time = (int64_t)record->time;
    sample->registers = (struct registers){record->pc, record->sp, record->fp};
    sample->size = MIN(valid, record->size);
    copy_from_ring(event, position + sizeof *record, sample->bytes, sample->size);
    return true;
}

enum perf_outcome perf_event_collect(struct perf_event *event, struct perf_sample *sample)
{
    if (!event->is_armed)
        return PERF_NOT_YET;
    struct perf_event_mmap_page *control = event->ring;
    uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE), before = event->ran;
    struct sample_record record;
    bool found = false;

    for (uint64_t at = control->data_tail; at < head; at += MAX(record.header.size, 8)) {
        copy_from_ring(event, at, &record, sizeof record);
        if (record.header.type == PERF_RECORD_SAMPLE) {
            found = read_sample(event, at, &record, sample);
            event->is_armed = false;
            event->ran = record.ran;
        }
    }
    __atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
    if (event->is_armed && read(event->fd, &event->ran, sizeof event->ran) < 0)
        return PERF_NOT_YET;
    /* The timer passes over a thread that is in the kernel, and tries again after each delay. */
    if (event->skips_kernel && event->ran - before > DELAY * 7 / 4)
        return PERF_IN_KERNEL;
    return found ? PERF_SAMPLED : PERF_NOT_YET;
}

void perf_event_close(struct perf_event *event)
{
    if (!event->ring)
        return;
    munmap(event->ring, page_size() + RING_BYTES);
    close(event->fd);
    *event = (struct perf_event){0};
}
