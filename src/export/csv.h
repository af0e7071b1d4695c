/* A sink that writes gpuwhy's own CSV, which docs/formats.md describes and src/import reads back.
 */
#pragma once

#include "base/output.h"
#include "model/sink.h"

/* The output must outlive the writer. Events are written only `with_events`, which adds columns for
 * them. */
struct sink *csv_writer_new(struct output *output, bool with_events);

/* Writes what is left, and frees the writer. */
void csv_writer_close(struct sink *writer);
