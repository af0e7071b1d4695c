/* What the rules about the account have in common. They look at the judged span (struct steps), so
 * warm-up is left out. */
#pragma once

#include "analysis/rules/rule.h"

/* Whether a GPU's account shows the problem. */
typedef bool account_test(const struct gpu_account *gpu, enum cause cause);

/* Makes it a finding about the cause, on the GPUs that pass the test, and begins its message: "GPU
 * 0 spent 40% of its time waiting for input". Returns the GPU that lost most. If there is none, it
 * returns NULL and leaves the finding empty. */
const struct gpu_account *traced_gpus_add(const struct rule_context *context,
                                          struct finding *finding, enum cause cause,
                                          account_test *test);

/* The part of the judged span that a remedy would save, from 0 to 1. */
double traced_saving_share(const struct result *result, enum remedy remedy);

/* Makes the places the finding's `where`, and appends the largest few after `lead`, each with its
 * share. Returns false, and appends nothing, if none is large. */
bool traced_name_places(struct finding *finding, const struct places *places, const char *lead);

/* For a finding about input: appends where a DataLoader's workers were, if they were sampled. */
void traced_name_loader_workers(const struct rule_context *context, struct finding *finding);

/* Appends "30 times", or "5 times a step". `count` is for one GPU or process, in the judged span.
 */
void traced_add_frequency(const struct result *result, double count, struct buffer *out);
