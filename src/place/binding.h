/* Puts this process where a plan says. */
#pragma once

#include "base/buffer.h"
#include "place/plan.h"

enum visibility { ONLY_THE_CHOSEN, CHOSEN_FIRST, LIST_UNTOUCHED };

/* Appends a line for each variable that would be set: "NAME=VALUE", or "NAME" to unset it. */
void binding_variables(const struct machine *machine, const struct machine_gpu *chosen,
                       enum visibility visibility, struct buffer *out);

/* The variables are set even if the cores cannot be. */
bool binding_apply(const struct machine *machine, const struct seat *seat,
                   enum visibility visibility, struct error *error);
