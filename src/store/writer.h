/* A sink that writes a recording. Each flush appends whole blocks with one write. */
#pragma once

#include "base/output.h"
#include "model/sink.h"

/* The output must outlive the writer. */
struct sink *store_writer_new(struct output *output);

/* Writes what is left, and frees the writer. */
void store_writer_close(struct sink *writer);
