#include "report/paragraphs.h"

#include "base/text.h"

void paragraphs_add(struct paragraphs *paragraphs, const char *label, struct buffer *text)
{
    struct paragraph paragraph = {.label = label};

    if (text->size == 0)
        return;
    text_add_printable(&paragraph.text, buffer_text(text), SIZE_MAX);
    ARRAY_PUSH(paragraphs->list, paragraph);
    text->size = 0;
}

void paragraphs_free(struct paragraphs *paragraphs)
{
    FOR_EACH(paragraph, paragraphs->list)
        buffer_free(&paragraph->text);
    free(paragraphs->list.at);
    *paragraphs = (struct paragraphs){0};
}
