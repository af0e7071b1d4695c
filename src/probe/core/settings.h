/* What the recorder asked the probe to trace, from the environment variable PROBE_VARIABLE. */
#pragma once

#include "probe/core/layout.h"

/* All zero until settings_read() succeeds. */
extern struct probe_settings probe_settings;

/* False if the variable is not set, or the probe cannot work in this process. */
bool settings_read(void);
