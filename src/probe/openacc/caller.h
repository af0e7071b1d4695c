/* Names the place in the job's own code that a runtime library was called from. */
#pragma once

/* "function+0x1c", or "program+0x11d0" if it is stripped. `runtime` is any address in that library.
 * The text lives as long as the process. */
const char *caller_name(const void *runtime);
