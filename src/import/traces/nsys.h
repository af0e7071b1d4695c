/* The importer for the SQLite files that `nsys export -t sqlite` writes. */
#pragma once

#include "import/importer.h"

importer_recognise nsys_recognise;
importer_read nsys_read;

/* A .nsys-rep file has a closed format. The refusal says how to convert it. */
importer_recognise nsys_recognise_report;
importer_read nsys_refuse_report;
