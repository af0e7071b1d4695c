/* Decodes the records that one process's probe wrote (probe/core/layout.h) into events. It
 * remembers the names that each thread has sent. */
#pragma once

#include "record/open_calls.h"
#include "record/probe_output.h"

/* Tells the user, once, that the tracing library dropped records or gave them impossible times. */
void probe_decoder_note_dropped(struct decoder_context *context);

struct probe_decoder;
struct decoder_thread;

struct probe_decoder *probe_decoder_new(struct decoder_context *context,
                                        const struct probe_header *header, int pid,
                                        const char *name);
void probe_decoder_set_rank(struct probe_decoder *decoder, int rank, int ranks);

struct decoder_thread *probe_decoder_add_thread(struct probe_decoder *decoder, int id);

/* Decodes whole records. If the thread exited or a record is malformed, it frees the thread and
 * returns false. */
bool probe_decoder_read(struct decoder_thread *thread, const uint64_t *words, size_t count);

/* Emits an EVENT_OPENS event for each open range that has not had one. */
void probe_decoder_announce(struct probe_decoder *decoder);

/* Says which MPI call the thread is in, now that all of its records have been read. */
void probe_decoder_set_call(struct decoder_thread *thread, struct open_call call);

/* Emits EVENT_PENDING events for those calls, unless they have only just begun. */
void probe_decoder_report_calls(struct probe_decoder *decoder);

/* Ends the open ranges and calls at `time`, when the process ended, and frees the decoder. */
void probe_decoder_close(struct probe_decoder *decoder, int64_t time);
