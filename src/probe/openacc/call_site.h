/* Finds where the job's own code called a runtime library. The probe only describes that call site,
 * as stacks/symbolizer.h specifies; the recorder looks up the function's name. */
#pragma once

/* Describes the innermost frame that is neither the probe's nor the runtime's. `runtime` is any
 * address in that library. Equal descriptions have one address, and last as long as the process. */
const char *call_site_find(const void *runtime);

/* The site's name, "relax+0x5e", for printing at once. The first use of each site waits for the
 * recorder's answer. Once a request has failed, no more are made, and new sites are named by file
 * and offset. */
const char *call_site_name(const char *description);
