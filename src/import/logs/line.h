/* The lines of a text log, without what a terminal, a web page or a chat adds to them. */
#pragma once

#include "import/input.h"

/* Whether the line is only separators, or a Markdown code fence. */
bool line_is_blank(const char *line);

/* The next line that is not blank, with no colour codes and with plain spaces for no-break
 * ones. The caller may change it. NULL at the end, or if the input has failed. */
char *line_next(struct input *input);
