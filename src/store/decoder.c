#include "store/decoder.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "store/column.h"

static bool is_defined(const struct decoder *decoder, uint64_t device)
{
    return device < decoder->defined.count && decoder->defined.at[device];
}

void decoder_ensure_job(struct decoder *decoder)
{
    if (decoder->has_job)
        return;
    struct fact unknown = fact_new(FACT_JOB);
    unknown.job.part = decoder->part;
    decoder->has_job = true;
    sink_fact(decoder->sink, &unknown);
}

/* "NUMBER NAME DECIMALS". A name keeps its decimals for good, so a mismatch is another metric. */
static void define_metric(struct decoder *decoder, char *text)
{
    char *words[3];
    int64_t number, decimals;

    if (text_split_words(text, words, LENGTH(words)) != LENGTH(words) ||
        !text_to_integer(words[0], &number) || !text_to_integer(words[2], &decimals) ||
        number < 0 || number >= DECODER_MAX_METRICS)
        return;
    enum metric ours = metric_named(words[1]);
    decoder->metric[number].known = ours != METRIC_NONE && metric_table[ours].decimals == decimals;
    decoder->metric[number].ours = (uint16_t)ours;
}

static void deliver_fact(struct decoder *decoder, struct fact *fact)
{
    if (decoder->only_definitions && fact->kind != FACT_JOB && fact->kind != FACT_DEVICE)
        return;
    if (fact->kind == FACT_JOB)
        fact->job.part = decoder->part;
    decoder->has_job |= fact->kind == FACT_JOB;
    decoder_ensure_job(decoder);
    if (fact->kind == FACT_DEVICE && !is_defined(decoder, (uint64_t)fact->device.id)) {
        if (++decoder->devices > PART_MAX_DEVICES)
            return;
        ARRAY_EXTEND(decoder->defined, fact->device.id);
        decoder->defined.at[fact->device.id] = true;
    }
    if (fact->kind != FACT_PROCESS || is_defined(decoder, (uint64_t)fact->process.device))
        sink_fact(decoder->sink, fact);
}

static void decode_lines(struct decoder *decoder, char *text)
{
    for (char *line; (line = strsep(&text, "\n"));) {
        const char *kind = strsep(&line, " ");
        struct fact fact;
        if (line && text_equal(kind, "metric"))
            define_metric(decoder, line);
        else if (line && fact_parse(kind, line, &fact))
            deliver_fact(decoder, &fact);
    }
}

static void decode_definitions(struct decoder *decoder, struct buffer *payload)
{
    struct buffer *last = &decoder->definitions;

    if (last->data && last->size == payload->size &&
        memcmp(last->data, payload->data, last->size) == 0)
        return;
    last->size = 0;
    buffer_add(last, payload->data, payload->size);
    decode_lines(decoder, buffer_text(payload));
}

static bool decode_times(struct decoder *decoder, struct cursor *in, uint64_t base, size_t rows)
{
    uint64_t previous = 0;

    ARRAY_RESERVE(decoder->time, rows);
    column_decode(in, decoder->time.at, rows, 1);
    for (size_t row = 0; row < rows; row++) {
        uint64_t time = base + (uint64_t)decoder->time.at[row];
        if (time < previous || time >= TIME_MAX)
            return false;
        decoder->time.at[row] = (int64_t)time;
        previous = time;
    }
    return true;
}

static bool decode_table(struct decoder *decoder, struct cursor *in, uint64_t base)
{
    struct samples samples;
    bool wanted[DECODER_MAX_METRICS];
    struct metric_set seen = {0};
    uint64_t device = number_get(in);
    uint64_t flags = number_get(in);
    uint64_t rows = number_get(in);
    uint64_t width = number_get(in);

    if (rows == 0 || rows > TABLE_MAX_ROWS || width > DECODER_MAX_METRICS ||
        (decoder->rows += rows) > BLOCK_MAX_ROWS)
        return false;
    samples.width = 0;
    for (uint64_t column = 0; column < width; column++) {
        uint64_t theirs = number_get(in);
        wanted[column] = theirs < DECODER_MAX_METRICS && decoder->metric[theirs].known &&
                         !metric_set_has(seen, decoder->metric[theirs].ours);
        if (wanted[column]) {
            metric_set_add(&seen, decoder->metric[theirs].ours);
            samples.metric[samples.width++] = decoder->metric[theirs].ours;
        }
    }
    if (!decode_times(decoder, in, base, rows))
        return false;

    ARRAY_RESERVE(decoder->value, rows * samples.width);
    ARRAY_RESERVE(decoder->passed_over, rows);
    for (uint64_t column = 0, kept = 0; column < width && !in->failed; column++) {
        if (wanted[column])
            column_decode(in, decoder->value.at + kept++, rows, samples.width);
        else
            column_decode(in, decoder->passed_over.at, rows, 1);
    }
    if (in->failed || !is_defined(decoder, device))
        return false;

    samples.device = (int)device;
    samples.ticks = flags & 1;
    samples.rows = rows;
    samples.time = decoder->time.at;
    samples.value = decoder->value.at;
    sink_samples(decoder->sink, &samples);
    return true;
}

static bool decode_samples(struct decoder *decoder, const struct buffer *payload)
{
    const uint8_t *bytes = (const uint8_t *)payload->data;
    struct cursor in = {bytes, bytes + payload->size, false};
    uint64_t base = number_get(&in);

    for (decoder->rows = 0; in.at < in.end;) {
        if (!decode_table(decoder, &in, base))
            return false;
    }
    sink_flush(decoder->sink);
    return true;
}

static bool decode_events(struct decoder *decoder, struct buffer *payload)
{
    struct events events;

    if (!event_block_decode(&decoder->coder, payload, &events))
        return false;
    FOR_EACH(series, decoder->coder.last_of_series) {
        if (series->device != -1 && !is_defined(decoder, (uint64_t)series->device))
            return false;
    }
    decoder_ensure_job(decoder);
    sink_events(decoder->sink, &events);
    return true;
}

void decoder_begin_part(struct decoder *decoder)
{
    decoder->part++;
    decoder->has_job = false;
    decoder->definitions.size = 0;
    decoder->devices = 0;
    FOR_EACH(defined, decoder->defined)
        *defined = false;
}

bool decoder_block(struct decoder *decoder, enum block_kind kind, struct buffer *payload)
{
    if (kind == BLOCK_SAMPLES)
        return decode_samples(decoder, payload);
    if (kind == BLOCK_EVENTS)
        return decode_events(decoder, payload);
    if (kind == BLOCK_DEFINITIONS)
        decode_definitions(decoder, payload);
    else if (kind == BLOCK_FACTS)
        decode_lines(decoder, buffer_text(payload));
    return true;
}

void decoder_free(struct decoder *decoder)
{
    buffer_free(&decoder->definitions);
    free(decoder->defined.at);
    free(decoder->time.at);
    free(decoder->value.at);
    free(decoder->passed_over.at);
    event_coder_free(&decoder->coder);
}
