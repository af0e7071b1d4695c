/* Writes the events and the samples of an SQLite export into an OTF2 archive. */
#pragma once

#include "export/otf2_trace.h"

void otf2_write_events(struct otf2_trace *trace);
void otf2_write_metrics(struct otf2_trace *trace);
