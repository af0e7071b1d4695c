/* Reading an SQLite file of which any table or column may be missing. */
#pragma once

#include <sqlite3.h>

#include "import/input.h"

struct database {
    sqlite3 *handle;
    void *mapped;
    size_t mapped_size;
    int status; /* the first failure, or SQLITE_OK */
};

bool database_recognise(struct input *input);

/* Opens it read-only, and leaves nothing beside it. Close it even if this fails. */
bool database_open(struct database *database, struct input *input, struct error *error);
void database_close(struct database *database);

bool database_has_table(struct database *database, const char *table);

/* Prepares "SELECT columns FROM table rest". Returns NULL if there is no such table. In `columns`
 * and `rest`, "{name}" becomes that column's name, or SQL's NULL if the table lacks the column. */
sqlite3_stmt *database_select(struct database *database, const char *table, const char *columns,
                              const char *rest);

/* Moves to the next row. At the end, or on failure, frees the query and sets it to NULL. */
bool database_step(struct database *database, sqlite3_stmt **query);

/* For SQL's NULL, these return -1 and "". */
int64_t database_number(sqlite3_stmt *query, int column);
const char *database_text(sqlite3_stmt *query, int column);
