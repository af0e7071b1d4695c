#include "report/prose.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "model/device.h"

enum { LABEL_WIDTH = 8, NOTES_SHOWN_MAX = 12 };

/* Text from "sudo" onwards is a command to paste, so it is not wrapped. */
void prose_add(struct buffer *out, const char *label, struct buffer *text, size_t width)
{
    if (text->size == 0)
        return;
    char *rest = buffer_text(text);
    size_t column = LABEL_WIDTH;

    buffer_printf(out, "%-*s", LABEL_WIDTH, label);
    for (char *word; (word = strsep(&rest, rest && text_after(rest, "sudo ") ? "" : " "));) {
        if (column > LABEL_WIDTH && column + 1 + text_width(word) > width) {
            buffer_printf(out, "\n%*s", LABEL_WIDTH, "");
            column = LABEL_WIDTH;
        } else if (column > LABEL_WIDTH) {
            buffer_add_char(out, ' ');
            column++;
        }
        column += text_add_printable(out, word, SIZE_MAX);
    }
    buffer_add_char(out, '\n');
    text->size = 0;
}

void prose_add_findings(const struct result *result, size_t width, struct buffer *out)
{
    struct buffer line = {0};

    FOR_EACH(finding, result->findings.list) {
        buffer_printf(&line, "%s: %s", finding->id, finding->message.data);
        if (finding->lost_time > 0)
            buffer_printf(&line, " Cost: %s of GPU time", units_duration(finding->lost_time).text);
        if (finding->lost_time > 0 && finding->lost_joules > 0)
            buffer_printf(&line, " and %s", units_joules(finding->lost_joules).text);
        buffer_add_text(&line, finding->lost_time > 0 ? "." : "");
        prose_add(out, (const char *[]){"Info", "Warning", "ERROR"}[finding->severity], &line,
                  width);
        buffer_printf(&line, "Fix: %s", finding->fix.data);
        prose_add(out, "", &line, width);
        buffer_add_char(out, '\n');
    }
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
