/* The memory that this process shares with the recorder: its chunks, and the counters and GPU
 * descriptions in its header. probe/core/layout.h has the protocol. Any thread may call these. */
#pragma once

#include "probe/core/layout.h"

/* The memory is made on first use, and again after a fork. NULL if there is no recorder. */
struct probe_header *shared_memory_header(void);

/* Returns the number of an empty chunk, or 0 if all are in use. `prefault` maps a new chunk's pages
 * at once, which is cheaper if it will be filled. */
uint32_t shared_memory_take_chunk(struct probe_header *header, bool prefault);
struct probe_chunk *shared_memory_chunk(uint32_t number);

/* Only a GPU's first description is kept. `uuid` may be NULL, and either text may be empty. */
void shared_memory_describe_gpu(int number, const uint8_t uuid[16], const char *pci,
                                const char *name);

/* Counts an event for which there was no chunk. */
void shared_memory_count_dropped(void);

/* Counts events that a vendor's library dropped, or could not time. */
void shared_memory_count_vendor_dropped(uint64_t count);

/* If a process ends while its CUDA trace is live and CUPTI holds a buffer, the recorder tells the
 * user that the last records may be missing. */
void shared_memory_count_cuda_buffers(int change);
void shared_memory_set_cuda_live(bool live);

/* The prepare, parent and child handlers for pthread_atfork(). The child's handler unmaps the
 * parent's memory, and unlocks. The lock also guards whatever else a fork must not catch half
 * done. Its holder must write no record. */
void shared_memory_lock(void);
void shared_memory_unlock(void);
void shared_memory_reset_after_fork(void);
