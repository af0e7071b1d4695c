/* The importer for the CSV that export/csv.c writes, also after a spreadsheet has saved it. */
#pragma once

#include "import/importer.h"

importer_recognise own_csv_recognise;
importer_recognise own_csv_recognise_events; /* only a file that has the columns of events */
importer_read own_csv_read;
