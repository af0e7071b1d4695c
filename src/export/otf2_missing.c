#include "export/otf2.h"

const bool otf2_is_available = false;

bool otf2_write(sqlite3 *database, const char *path, struct error *error)
{
    (void)database;
    return FAIL(error, "cannot write %s: this gpuwhy was built without the OTF2 library", path);
}
