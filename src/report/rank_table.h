/* The ranks of a job, side by side. */
#pragma once

#include "report/data_table.h"

/* The table is displayed only if several ranks have events. */
void rank_table_write(const struct table_writer *writer);
