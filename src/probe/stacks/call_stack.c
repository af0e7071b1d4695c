#include "probe/stacks/call_stack.h"

#include <errno.h>
#include <pthread.h>

#include "probe/core/writer.h"
#include "probe/stacks/native_stack.h"
#include "probe/stacks/python_stack.h"

static void find_python(void)
{
    int saved = errno;

    if (probe_settings.parts & PROBE_STACKS)
        python_stack_start();
    errno = saved;
}

void call_stack_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_python);
}

uint32_t call_stack_take(const void *frame, int64_t now)
{
    if (!(probe_settings.parts & PROBE_STACKS))
        return 0;
    return python_stack_applies() ? python_stack_take(writer_current())
                                  : native_stack_take(writer_current(), frame, now);
}
