/* The lines that `doctor` prints: a status, a subject and a sentence for each check. */
#pragma once

#include "base/buffer.h"

enum check_status {
    CHECK_OK,
    CHECK_FIX,    /* it does not work, and the sentence says what to do */
    CHECK_ABSENT, /* this host does not have it, which is no fault */
};

PRINTF_LIKE(4)
void diagnosis_add(struct buffer *out, enum check_status status, const char *subject,
                   const char *format, ...);
