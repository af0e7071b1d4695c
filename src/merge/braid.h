/* Makes several files that are being read at once into one job. Unlike merge.h, it leaves times
 * alone and drops events, and a GPU that two files sampled gets the samples of both. */
#pragma once

#include "model/sink.h"

struct braid;

struct braid *braid_new(struct sink *out);

/* The sink for one more file. It lives as long as the braid. */
struct sink *braid_add(struct braid *braid);

void braid_free(struct braid *braid);
