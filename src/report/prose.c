#include "report/prose.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "model/device.h"
#include "report/rank_stacks.h"

enum { LABEL_WIDTH = 8, NUMBER_WIDTH = 3, NOTES_SHOWN_MAX = 12 };

/* Text from "sudo" onwards is a command to paste, so it is not wrapped. */
static void add_wrapped(struct buffer *out, const char *label, size_t margin, struct buffer *text,
                        size_t width)
{
    if (text->size == 0)
        return;
    char *rest = buffer_text(text);
    size_t column = margin;

    buffer_printf(out, "%-*s", (int)margin, label);
    for (char *word; (word = strsep(&rest, rest && text_after(rest, "sudo ") ? "" : " "));) {
        if (column > margin && column + 1 + text_width(word) > width) {
            buffer_printf(out, "\n%*s", (int)margin, "");
            column = margin;
        } else if (column > margin) {
            buffer_add_char(out, ' ');
            column++;
        }
        column += text_add_printable(out, word, SIZE_MAX);
    }
    buffer_add_char(out, '\n');
    text->size = 0;
}

void prose_add(struct buffer *out, const char *label, struct buffer *text, size_t width)
{
    add_wrapped(out, label, LABEL_WIDTH, text, width);
}

void prose_add_flush(struct buffer *out, struct buffer *text, size_t width)
{
    add_wrapped(out, "", 0, text, width);
}

static const char *severity_label(const struct finding *finding)
{
    return (const char *[]){"Info", "Warning", "ERROR"}[finding->severity];
}

/* A saving says more than the cost does, so it takes the cost's place. */
static void describe_problem(const struct finding *finding, struct buffer *line)
{
    buffer_printf(line, "%s: %s", finding->id, finding->message.data);
    if (finding->lost_time <= 0 || finding->saving > 0)
        return;
    buffer_printf(line, " Cost: %s of GPU time", units_duration(finding->lost_time).text);
    if (finding->lost_joules > 0)
        buffer_printf(line, " and %s", units_joules(finding->lost_joules).text);
    buffer_add_char(line, '.');
}

void prose_describe_saving(const struct result *result, const struct finding *finding,
                           struct buffer *line)
{
    double percent = 100 * result_share_of_judged(result, finding->saving);
    const char *space = line->size ? " " : "";

    if (percent >= 1)
        buffer_printf(line, "%sSaves %s %.0f%% of %s.", space,
                      finding->saving_is_limit ? "at most" : "about", percent,
                      result_is_by_step(result) ? "each step" : "the time");
    else if (finding->saving_is_limit)
        buffer_printf(line, "%sSaves little until the other causes are mended.", space);
}

void prose_describe_fix(const struct result *result, const struct finding *finding,
                        struct buffer *line)
{
    buffer_add_text(line, finding->fix.data);
    prose_describe_saving(result, finding, line);
}

void prose_add_findings(const struct result *result, size_t first, size_t width, struct buffer *out)
{
    struct buffer line = {0};

    for (size_t i = first; i < result->findings.list.count; i++) {
        const struct finding *finding = &result->findings.list.at[i];
        describe_problem(finding, &line);
        prose_add(out, severity_label(finding), &line, width);
        if (finding->shows_stacks)
            rank_stacks_add_text(&result->hang, LABEL_WIDTH + 2, width, out);
        buffer_add_text(&line, "Fix: ");
        prose_describe_fix(result, finding, &line);
        prose_add(out, "", &line, width);
        buffer_add_char(out, '\n');
    }
    buffer_free(&line);
}

void prose_add_numbered_finding(const struct result *result, size_t index, struct buffer *out)
{
    const struct finding *finding = &result->findings.list.at[index];
    struct buffer line = {0};
    char number[24];

    TEXT_FORMAT(number, "%zu.", index + 1);
    buffer_printf(&line, "%s ", severity_label(finding));
    describe_problem(finding, &line);
    add_wrapped(out, number, NUMBER_WIDTH, &line, PROSE_WIDTH);
    if (finding->shows_stacks)
        rank_stacks_add_text(&result->hang, NUMBER_WIDTH + 2, PROSE_WIDTH, out);
    buffer_add_text(&line, "Fix: ");
    prose_describe_fix(result, finding, &line);
    add_wrapped(out, "", NUMBER_WIDTH, &line, PROSE_WIDTH);
    buffer_free(&line);
}

void prose_add_notes(const struct result *result, const char *skipped_codes, size_t width,
                     struct buffer *out)
{
    struct buffer line = {0};
    size_t count = 0;

    FOR_EACH(note, result->notes) {
        if ((skipped_codes && strstr(skipped_codes, note->code)) || count++ >= NOTES_SHOWN_MAX)
            continue;
        const struct device_result *about = result_device(result, note->device);
        if (about && result->telemetry.hosts > 1 && *about->device.host)
            buffer_printf(&line, "%s: ", about->device.host);
        if (about && text_equal(note->code, "call-hung"))
            buffer_printf(&line, "On %s: ", device_label(&about->device).text);
        buffer_add_text(&line, note->text);
        prose_add(out, "Note", &line, width);
    }
    if (count > NOTES_SHOWN_MAX)
        buffer_printf(&line, "and %zu more, which --json lists", count - NOTES_SHOWN_MAX);
    prose_add(out, "", &line, width);
    buffer_free(&line);
}
