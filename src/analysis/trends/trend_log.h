/* Each device's readings over a whole recording, in bounded memory. */
#pragma once

#include "model/sink.h"

struct trend_log *trend_log_new(void);
struct sink *trend_log_sink(struct trend_log *log);
void trend_log_free(struct trend_log *log);
