/* Turns the decompressed contents of blocks into calls on a sink. */
#pragma once

#include "model/sink.h"
#include "store/event_block.h"
#include "store/frame.h"

enum { DECODER_MAX_METRICS = 1024 };
_Static_assert((int)METRIC_COUNT <= DECODER_MAX_METRICS, "readers refuse a wider table");

/* Zero it and set `sink`. */
struct decoder {
    struct sink *sink;
    bool only_definitions; /* of the facts, deliver only the job and the devices */
    bool has_job;
    int64_t part;
    struct buffer definitions; /* the last block of definitions, to skip repeats */
    ARRAY(bool) defined;       /* by device id */
    size_t devices;            /* in this part; those past PART_MAX_DEVICES are not delivered */
    size_t rows;               /* in this block */
    struct {
        bool known;
        uint16_t ours;
    } metric[DECODER_MAX_METRICS]; /* from the file's metric numbers to enum metric */
    ARRAY(int64_t) time;
    ARRAY(int64_t) value;
    ARRAY(int64_t) passed_over; /* scratch space for a column that is skipped */
    struct event_coder coder;
};

/* Forgets the job and the devices, because another recording follows in the same file. */
void decoder_begin_part(struct decoder *decoder);

/* Modifies `payload`. Returns false if the block is malformed; what came before the fault is
 * delivered. */
bool decoder_block(struct decoder *decoder, enum block_kind kind, struct buffer *payload);

/* Delivers a blank job fact if this part has not defined one, since a sink needs a job first. */
void decoder_ensure_job(struct decoder *decoder);

void decoder_free(struct decoder *decoder);
