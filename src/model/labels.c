#include "model/labels.h"

#include <string.h>

#include "base/secret.h"
#include "base/text.h"

bool labels_next(const char **cursor, struct label *label)
{
    const char *line = *cursor;
    int length = (int)strcspn(line, "\n"), key_length = (int)strcspn(line, "=\n");
    int value_at = key_length + (key_length < length);

    TEXT_FORMAT(label->key, "%.*s", key_length, line);
    TEXT_FORMAT(label->value, "%.*s", length - value_at, line + value_at);
    *cursor = line + length + (line[length] == '\n');
    return length > 0;
}

bool labels_find(const char *labels, const char *key, struct label *label)
{
    while (labels_next(&labels, label)) {
        if (text_equal(label->key, key))
            return true;
    }
    return false;
}

bool labels_set(char labels[LABELS_SIZE], const char *setting, struct error *error)
{
    struct label added, label;
    struct buffer all = {0};
    size_t key_length = strcspn(setting, "=");

    if (!key_length || !setting[key_length] || strchr(setting, '\n'))
        return FAIL(error, "a label is KEY=VALUE on one line, such as batch=64");
    if (key_length >= sizeof added.key || strlen(setting + key_length) > sizeof added.value)
        return FAIL(error, "a label's key has at most %zu bytes, and its value %zu",
                    sizeof added.key - 1, sizeof added.value - 1);
    labels_next(&setting, &added);
    for (const char *at = labels; labels_next(&at, &label);) {
        if (!text_equal(label.key, added.key))
            buffer_printf(&all, "%s=%s\n", label.key, label.value);
    }
    buffer_printf(&all, "%s=%s", added.key, added.value);
    bool fits = all.size < LABELS_SIZE;
    if (fits)
        text_copy(labels, LABELS_SIZE, buffer_text(&all));
    buffer_free(&all);
    return fits || FAIL(error, "the labels have at most %d bytes in all", LABELS_SIZE - 1);
}

void labels_mask_secrets(char labels[LABELS_SIZE])
{
    struct buffer all = {0}, assignment = {0}, masked = {0};
    struct label label;

    for (const char *at = labels; labels_next(&at, &label); assignment.size = 0) {
        buffer_printf(&assignment, "--%s=", label.key);
        text_add_shell_word(&assignment, label.value);
        bool is_secret = secret_mask_command(buffer_text(&assignment), &masked);
        buffer_printf(&all, "%s%s=%s", all.size ? "\n" : "", label.key,
                      is_secret ? "***" : label.value);
    }
    text_copy(labels, LABELS_SIZE, buffer_text(&all));
    buffer_free(&all);
    buffer_free(&assignment);
    buffer_free(&masked);
}
