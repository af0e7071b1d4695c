#include "source/survey.h"

#include "base/text.h"
#include "model/job.h"

struct survey {
    struct sink sink;
    struct job_file *file;
    bool lost_blocks;
};

static void add_part(void *context, uint64_t offset)
{
    struct job_file *file = ((struct survey *)context)->file;

    ARRAY_PUSH(file->parts, (struct file_part){.offset = offset, .rank = -1, .start = UNKNOWN});
}

static struct file_part *last_part(const struct survey *survey)
{
    return &survey->file->parts.at[survey->file->parts.count - 1];
}

static bool take_label(void *context, const struct store_block *block)
{
    struct file_part *part = last_part(context);
    int64_t *last = block->label.kind == BLOCK_EVENTS ? &part->last_event : &part->last_sample;

    *last = MAX(*last, block->label.last);
    part->has_events |= block->label.kind == BLOCK_EVENTS;
    return false;
}

static void take_job(struct file_part *part, const struct job *job)
{
    part->has_other_ranks |= part->rank >= 0 && part->rank != job->rank;
    part->rank = job->rank;
    TEXT_COPY(part->host, job->host);
    part->is_recording = job_is_recording(job);
    part->start = job->start;
    part->interval = MAX(job->interval, 0);
}

static void take_fact(struct sink *sink, const struct fact *fact)
{
    struct survey *survey = (struct survey *)sink;
    struct file_part *part = last_part(survey);

    if (fact->kind == FACT_JOB)
        take_job(part, &fact->job);
    else if (fact->kind == FACT_TASK)
        part->has_other_ranks |= fact->task.rank >= 0 && fact->task.rank != part->rank;
    else if (fact->kind == FACT_PROCESS)
        part->lists_processes |= fact->process.owner == OWNER_JOB;
    else if (fact->kind == FACT_LOSS)
        survey->lost_blocks |= fact->loss.blocks > 0;
    part->is_whole |= fact->kind == FACT_END;
    if (job_is_recording(&survey->file->job) && survey->file->job.rank >= 0)
        clock_evidence_add(&survey->file->clock, fact);
}

bool survey_file(struct job_file *file, struct error *error)
{
    struct survey survey = {{.fact = take_fact}, file, false};
    struct store_scope scope = {.wants = take_label, .begin_part = add_part, .context = &survey};

    if (file->parts.count > 0)
        return true;
    add_part(&survey, 0);
    file->end = MAX(file->end, file->job.start);
    if (file->format != FORMAT_LOG && !replay_file(file, &scope, &survey.sink, error))
        return false;
    FOR_EACH(part, file->parts) {
        part->is_whole &= !survey.lost_blocks;
        file->end = MAX(file->end, part->last_sample);
        if (!part->is_recording)
            file->end = MAX(file->end, part->last_event);
    }
    return true;
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    struct job_file *file = ((struct survey *)sink)->file;

    file->end = MAX(file->end, samples->time[samples->rows - 1]);
}

void survey_log(struct job_file *file)
{
    struct survey survey = {{.samples = take_samples}, file, false};
    struct error reported_when_replayed;

    replay_file(file, &(struct store_scope){0}, &survey.sink, &reported_when_replayed);
}

struct store_scope survey_events_scope(const struct job_file *file, size_t part)
{
    return (struct store_scope){
        .content = STORE_EVENTS,
        .start = file->parts.at[part].offset,
        .end = part + 1 < file->parts.count ? file->parts.at[part + 1].offset : 0,
        .part = (int64_t)part};
}
