/* OTF2, for Vampir. That format needs each thread's events in time order and properly nested, so
 * they are first put in a database of src/export/sqlite.h, which can sort more than memory holds.
 */
#pragma once

#include <sqlite3.h>

#include "base/error.h"

/* Whether this gpuwhy was built with the library. */
extern const bool otf2_is_available;

/* For "a/b.otf2", writes that file, a/b.def and the folder a/b, none of which may exist yet. An
 * error gives only the cause, so the caller adds the file's name. */
bool otf2_write(sqlite3 *database, const char *path, struct error *error);
