/* What a live view says before anything else: that the job has hung, failed or ended, that a GPU is
 * lost, or that a host has fallen silent. */
#pragma once

#include "live/window.h"

enum tone { TONE_QUIET, TONE_GOOD, TONE_WARNING, TONE_ERROR };

struct alert {
    enum tone tone;
    struct buffer text;
};

struct alerts {
    ARRAY(struct alert) list; /* the job's fate first */
};

struct alerts alerts_find(const struct window *window);
void alerts_free(struct alerts *alerts);
