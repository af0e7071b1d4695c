/* Applies a rank binding to this process: the list of visible GPUs, the cores and the memory
 * policy. */
#pragma once

#include "base/buffer.h"
#include "place/plan.h"

/* How binding changes the GPU runtime's list of visible GPUs, such as CUDA_VISIBLE_DEVICES. */
enum visibility { ONLY_THE_CHOSEN, CHOSEN_FIRST, LIST_UNTOUCHED };

/* Appends a line for each variable that would be set: "NAME=VALUE", or "NAME" to unset it. */
void binding_variables(const struct machine *machine, const struct machine_gpu *chosen,
                       enum visibility visibility, struct buffer *out);

/* Fails if the cores cannot be bound. The environment variables are set even then. */
bool binding_apply(const struct machine *machine, const struct rank_binding *binding,
                   enum visibility visibility, struct error *error);
