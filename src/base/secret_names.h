/* Recognises a secret by the name of its option or variable, or by its own format. */
#pragma once

#include <stddef.h>

enum secrecy {
    SECRECY_NONE,
    SECRECY_LIKELY, /* such as "token": a secret unless its value is a small number or a boolean */
    SECRECY_CERTAIN,
};

/* How surely the name of an option, a variable or a field marks a secret. Case and dashes do not
 * matter. */
enum secrecy secret_name_rank(const char *name, size_t length);

/* The length of the well-known token that `text` starts with, or 0. */
size_t secret_token_length(const char *text);
