#include "report/html/page.h"

#include <string.h>

#include "analysis/result/account.h"
#include "base/symbol.h"

#define PLACE "id=\"data\">"

/* Only "</" and "<!" mean anything inside a script element. */
static void add_as_script(struct buffer *out, const char *json)
{
    for (const char *at = json; *at; at++) {
        if (*at == '<' && (at[1] == '/' || at[1] == '!'))
            buffer_add_text(out, "\\u003c");
        else
            buffer_add_char(out, *at);
    }
}

void page_add(const char *blank, json_object *data, struct buffer *out)
{
    const char *place = strstr(blank, PLACE "null") + strlen(PLACE);

    buffer_add(out, blank, (size_t)(place - blank));
    add_as_script(out, memory_checked((void *)json_object_to_json_string_ext(
                           data, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE)));
    buffer_add_text(out, place + strlen("null"));
    json_object_put(data);
}

void page_put_paragraphs(json_object *parent, const char *key, struct paragraphs paragraphs)
{
    json_object *list = put(parent, key, json_object_new_array());

    FOR_EACH(paragraph, paragraphs.list) {
        json_object *entry = put(list, NULL, json_object_new_object());
        put_text(entry, "label", paragraph->label);
        put_text(entry, "text", buffer_text(&paragraph->text));
    }
    paragraphs_free(&paragraphs);
}

void page_put_names(json_object *parent, const char *key, const struct names *names, size_t width)
{
    json_object *list = put(parent, key, json_object_new_array());
    struct buffer text = {0};

    FOR_EACH(name, names->list) {
        char *readable = symbol_readable(*name);
        text.size = 0;
        symbol_add_short(&text, readable, width);
        put(list, NULL, json_object_new_string(buffer_text(&text)));
        free(readable);
    }
    buffer_free(&text);
}

void page_put_causes(json_object *parent)
{
    json_object *list = put(parent, "causes", json_object_new_array());

    for (enum cause cause = CAUSE_NONE; cause < CAUSES; cause++) {
        json_object *entry = put(list, NULL, json_object_new_object());
        put(entry, "name", json_object_new_string(cause_name(cause)));
        put(entry, "words", json_object_new_string(cause_words(cause)));
    }
}
