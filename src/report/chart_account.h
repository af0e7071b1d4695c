/* The picture's account: the verdict, one bar of the causes, and their key. */
#pragma once

#include "analysis/result/result.h"
#include "report/canvas.h"

/* In points; 0 if no GPU was traced. */
double chart_account_height(const struct result *result);

/* The box has that height. */
void chart_account_draw(cairo_t *cr, const struct result *result, struct box box);
