#include "import/json_text.h"

#include <ctype.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "base/memory.h"
#include "base/text.h"

const char *json_text_skip_space(const char *text)
{
    while (json_text_is_space(*text))
        text++;
    return text;
}

size_t json_text_compact(char *text, size_t length)
{
    bool in_string = false, escaped = false;
    size_t kept = 0;

    for (size_t i = 0; i < length; i++) {
        if (in_string || !json_text_is_space(text[i]))
            text[kept++] = text[i];
        in_string ^= text[i] == '"' && !escaped;
        escaped = text[i] == '\\' && !escaped;
    }
    return kept;
}

static void replace(struct buffer *text, size_t start, size_t end, const char *with)
{
    size_t length = strlen(with);

    buffer_reserve(text, length);
    memmove(text->data + start + length, text->data + end, text->size - end);
    memcpy(text->data + start, with, length); /* NOLINT(*-not-null-terminated-result) */
    text->size += length - (end - start);
}

static bool is_in_word(char c)
{
    return isalpha((unsigned char)c) || c == '-' || c == '+';
}

static bool mend_number(struct buffer *text, size_t from, size_t error)
{
    static const char *const words[] = {"inf", "infinity", "nan"};
    const char *data = buffer_text(text);
    size_t start = error, end = error;

    while (start > from && is_in_word(data[start - 1]))
        start--;
    while (is_in_word(data[end]))
        end++;
    size_t word = start + (data[start] == '-' || data[start] == '+');
    for (size_t i = 0; i < LENGTH(words); i++) {
        if (end - word == strlen(words[i]) && strncasecmp(data + word, words[i], end - word) == 0) {
            replace(text, start, end, "null");
            return true;
        }
    }
    return false;
}

static bool mend_comma(struct buffer *text, size_t from, size_t error)
{
    size_t at = error - 1;

    if (text->data[at] != ']' && text->data[at] != '}')
        return false;
    while (at > from && json_text_is_space(text->data[at - 1]))
        at--;
    if (at == from || text->data[at - 1] != ',')
        return false;
    text->data[at - 1] = ' ';
    return true;
}

/* A line break in a string more likely follows a stray quote, and is left alone. */
static bool mend_control_character(struct buffer *text, size_t error)
{
    unsigned char c = error < text->size ? (unsigned char)text->data[error] : 0;
    char escape[8];

    if (c == 0 || c >= ' ' || c == '\n' || c == '\r')
        return false;
    TEXT_FORMAT(escape, "\\u%04x", c);
    replace(text, error, error + 1, escape);
    return true;
}

bool json_text_mend(struct buffer *text, size_t from, size_t error)
{
    return error > from && (mend_number(text, from, error) || mend_comma(text, from, error) ||
                            mend_control_character(text, error));
}

enum json_start json_text_classify(const char *text)
{
    text = json_text_skip_space(text);
    if ((*text != '[' && *text != '{') ||
        *json_text_skip_space(text + 1) != (*text == '[' ? '{' : '"'))
        return JSON_START_NONE;

    yajl_handle parser = memory_checked(yajl_alloc(NULL, NULL, NULL));
    yajl_config(parser, yajl_allow_trailing_garbage, 1);
    bool whole = yajl_parse(parser, (const unsigned char *)text, strlen(text)) == yajl_status_ok;
    const char *rest = text + yajl_get_bytes_consumed(parser);
    whole = whole && yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    return !whole                        ? JSON_START_OPEN
           : *json_text_skip_space(rest) ? JSON_START_PREFIX
                                         : JSON_START_ALL;
}
