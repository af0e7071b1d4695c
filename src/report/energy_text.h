/* The energy totals in words. A figure never stands without whose it is and what it leaves out. */
#pragma once

#include "analysis/summary.h"

/* The "Energy" and "Cost" lines of a report. */
void energy_text_add(const struct summary *summary, struct tariff tariff, size_t width,
                     struct buffer *out);

/* Appends what must be said beside the GPUs' total, each remark after "; ". */
void energy_text_add_caveats(const struct summary *summary, struct buffer *out);

/* Appends what must be said beside one GPU's figures, as " (shared)", or nothing. */
void energy_text_add_remark(const struct summary *summary, const struct device_summary *gpu,
                            struct buffer *out);
