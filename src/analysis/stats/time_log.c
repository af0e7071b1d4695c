#include "analysis/stats/time_log.h"

static void spill(struct time_log *log)
{
    uint64_t offset =
        spool_append(log->spool, log->latest.at, log->latest.count * sizeof *log->latest.at);

    ARRAY_PUSH(log->blocks, (struct time_log_block){offset, log->last});
    log->unfilled = TIME_LOG_BLOCK - log->latest.count;
    log->latest.count = 0;
}

static int64_t wait_of(struct time_log_entry entry)
{
    return (int64_t)entry.wait << (entry.tag == TIME_LOG_LONG_WAIT ? 32 : 0);
}

static void append(struct time_log *log, struct time_log_entry entry)
{
    if (log->latest.count == TIME_LOG_BLOCK)
        spill(log);
    ARRAY_PUSH(log->latest, entry);
    log->last += wait_of(entry);
}

void time_log_add(struct time_log *log, int64_t time, uint32_t tag)
{
    int64_t wait = MAX(time - log->last, 0);

    if (wait > UINT32_MAX)
        append(log, (struct time_log_entry){(uint32_t)(wait >> 32), TIME_LOG_LONG_WAIT});
    append(log, (struct time_log_entry){(uint32_t)wait, tag});
}

void time_log_extend(struct time_log *log, int64_t time, uint32_t tag)
{
    struct time_log_entry *last = log->latest.count ? &log->latest.at[log->latest.count - 1] : NULL;
    int64_t wait = MAX(time - log->last, 0);

    if (!last || last->tag != tag || wait > UINT32_MAX - last->wait) {
        time_log_add(log, time, tag);
        return;
    }
    last->wait += (uint32_t)wait;
    log->last += wait;
}

void time_log_close(struct time_log *log)
{
    if (log->latest.count == 0)
        return;
    spill(log);
    free(log->latest.at);
    log->latest.at = NULL;
    log->latest.capacity = 0;
}

struct time_log time_log_move(struct time_log *log)
{
    struct time_log moved = *log;

    *log = (struct time_log){.spool = log->spool};
    return moved;
}

void time_log_free(struct time_log *log)
{
    free(log->latest.at);
    free(log->blocks.at);
}

static bool load_block(struct time_log_reader *reader)
{
    const struct time_log *log = reader->log;
    size_t block = reader->next_block++;

    if (block < log->blocks.count) {
        size_t count = TIME_LOG_BLOCK - (block + 1 == log->blocks.count ? log->unfilled : 0);
        reader->at = reader->block;
        reader->end = reader->block + count;
        return spool_read(log->spool, log->blocks.at[block].offset, reader->block,
                          count * sizeof *reader->block);
    }
    if (block > log->blocks.count || log->latest.count == 0)
        return false;
    reader->at = log->latest.at;
    reader->end = log->latest.at + log->latest.count;
    return true;
}

void time_log_seek(struct time_log_reader *reader, const struct time_log *log, int64_t time)
{
    *reader = (struct time_log_reader){.log = log};
    while (reader->next_block < log->blocks.count &&
           log->blocks.at[reader->next_block].last <= time)
        reader->time = log->blocks.at[reader->next_block++].last;
}

bool time_log_next(struct time_log_reader *reader)
{
    do {
        if (reader->at == reader->end && !load_block(reader)) {
            reader->at = reader->end;
            return false;
        }
        struct time_log_entry entry = *reader->at++;
        reader->tag = entry.tag;
        reader->time += wait_of(entry);
    } while (reader->tag == TIME_LOG_LONG_WAIT);
    return true;
}
