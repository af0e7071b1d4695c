/* The SQLite files that `nsys export -t sqlite` writes. */
#pragma once

#include "import/import.h"

/* True for nsys's own closed format too, so that importing can say what to do. */
bool nsys_recognise(struct input *input);

bool nsys_import(struct input *input, const struct import_options *options, struct sink *sink,
                 struct error *error);
