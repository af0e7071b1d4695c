/* The importer for text logs, in any mix of the formats that formats.h lists. */
#pragma once

#include "import/importer.h"

/* Any other output may come before a log's first sample, so this takes all text that is not one
 * JSON document. */
importer_recognise log_lines_recognise;
importer_read log_lines_read;
