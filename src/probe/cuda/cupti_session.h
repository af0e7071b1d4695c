/* The probe's CUPTI session: which records are enabled, when they are flushed, and how the session
 * ends. Once it has ended, nothing here calls CUPTI again. Any thread may call these. */
#pragma once

#include <stdbool.h>

#include "probe/cuda/cupti_abi.h"

/* Valid once the session has begun. */
extern struct cupti cupti;

/* Finds CUPTI and subscribes. Returns false after telling the user why it could not. */
bool cupti_session_begin(cupti_callback *callback);
/* Enables one callback. */
void cupti_session_listen(enum cupti_domain domain, uint32_t id);

/* Turns the records on or off, to match the capture range and the settings' `from` and `until`. */
void cupti_session_update(void);

/* Call these from CUPTI's callbacks. Each changes which records are enabled, or what the user is
 * told. */
void cupti_session_driver_ready(void);
void cupti_session_managed_memory_used(void);
void cupti_session_graph_created(void);

/* Marks the calling thread as the probe's own, so that its driver calls are not recorded. */
void cupti_session_own_thread(void);

/* Has CUPTI hand over the buffers whose records are all finished. Does nothing under CUPTI_13_0,
 * which can crash in a flush. */
void cupti_session_flush(void);

/* Ends the session if another profiler has taken over CUPTI unnoticed. */
void cupti_session_check(void);

/* Ends the session, and takes the last records. */
void cupti_session_finish(void);

/* Ends the session, takes the last records, and leaves CUPTI as another profiler expects to find
 * it. False if the session had already ended. */
bool cupti_session_release(void);

/* Ends the session of a CUPTI that has shut itself down. */
void cupti_session_abandon(void);
