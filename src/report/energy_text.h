/* Energy figures in words. Each figure says which devices it covers, and what it leaves out. */
#pragma once

#include "analysis/result/result.h"
#include "report/paragraphs.h"

/* Adds the "Energy", "Per" and "Cost" paragraphs. */
void energy_text_add(const struct result *result, struct tariff tariff, struct paragraphs *out);

/* Appends the caveats of the GPUs' total energy, each preceded by "; ". */
void energy_text_add_caveats(const struct result *result, struct buffer *out);

/* Appends the caveats of one GPU's figures in parentheses, such as "(shared)", if it has any. */
void energy_text_add_remark(const struct result *result, const struct device_result *gpu,
                            struct buffer *out);
