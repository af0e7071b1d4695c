/* How the readings changed over a whole recording. */
#pragma once

struct trends {
    int unused;
};

void trends_free(struct trends *trends);
