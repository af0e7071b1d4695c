/* A job's labels: settings that the user keeps with a recording, such as batch=64. They are stored
 * as one text, with a line of KEY=VALUE for each. */
#pragma once

#include "base/error.h"

enum { LABELS_SIZE = 1024 };

struct label {
    char key[64];
    char value[256];
};

/* Adds `setting`, which is KEY=VALUE, or replaces the label of that key. Fails, and changes
 * nothing, if the setting is malformed or does not fit. */
bool labels_set(char labels[LABELS_SIZE], const char *setting, struct error *error);

/* Reads the label at `*cursor`, which starts at the text, and moves past it. False at the end. */
bool labels_next(const char **cursor, struct label *label);

bool labels_find(const char *labels, const char *key, struct label *label);

/* Replaces each value that is or holds a secret by "***". */
void labels_mask_secrets(char labels[LABELS_SIZE]);
