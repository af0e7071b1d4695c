/* A sink that fills an SQLite database, whose schema docs/exports.md gives. */
#pragma once

#include <sqlite3.h>

#include "model/sink.h"

/* The file must be empty or absent. An empty path makes a temporary database. */
struct sink *sqlite_writer_new(const char *path);

/* Commits, and frees the writer. Returns the database, which the caller closes, or NULL if anything
 * failed. */
sqlite3 *sqlite_writer_close(struct sink *writer, struct error *error);
