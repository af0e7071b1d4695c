/* Scratch storage that only grows. The first bytes stay in memory, and the rest go to an unnamed
 * file in TMPDIR. Any thread may append or read. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct spool;

/* `memory_limit` is how many bytes may stay in memory. */
struct spool *spool_new(size_t memory_limit);

/* Returns the offset at which the bytes can be read. A failure is kept for spool_check(). */
uint64_t spool_append(struct spool *spool, const void *bytes, size_t size);

/* Reads some or all of the bytes of one append. Returns false on failure; spool_check() then says
 * why. */
bool spool_read(struct spool *spool, uint64_t offset, void *bytes, size_t size);

/* False if any append or read has failed, as when TMPDIR is full. */
bool spool_check(struct spool *spool, struct error *error);

void spool_free(struct spool *spool);
