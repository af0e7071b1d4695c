/* The job's processes. The supervisor adopts the job's orphans, so they are its descendants; and,
 * when the job hands its work to srun or a container engine, those that can be traced back. Any
 * thread may call these. */
#pragma once

#include "sensors/sensor.h"

struct family;

/* With `traces_opencl`, a note names any OpenCL loader of the job's that cannot be traced. */
struct family *family_new(int supervisor, const char *program, bool traces_opencl);

/* Says which process the job began as. The job may be on a GPU before this is called. */
void family_begin(struct family *family, int job);

/* False, until family_begin(), for a new process that may be a stranger or a launcher's worker. */
bool family_can_tell(struct family *family, int pid);

enum owner family_owner(struct family *family, int pid);

/* Launchers are noticed whenever the job's CPU use is read. This looks at once, so that the worker
 * of one that has just started is not taken for a stranger. */
void family_look_for_launcher(struct family *family);

/* The name of a program of the job's that starts work outside it, or an empty text. */
const char *family_launcher(struct family *family);

/* Adds a device for the CPU and memory of the job's processes. */
void family_add_readers(struct family *family, struct registry *registry);
