/* Describes an address in this process's code as stacks/symbolizer.h specifies, so that the
 * recorder can look up its function and line. */
#pragma once

#include "probe/core/objects.h"

/* `object` holds the address. Equal descriptions have one address, and last as long as the process.
 * Any thread may call it. It may change errno. */
const char *code_address_describe(const void *address, const struct object *object);
