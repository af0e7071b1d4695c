/* Preloaded into gpuwhy, it makes the analysis compute for ever, so that a test can act on it at
 * leisure. It acts when the analyzer process takes its name. */
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) int prctl(int option, ...)
{
    va_list args;

    va_start(args, option);
    const char *argument = va_arg(args, const char *);
    va_end(args);

    int result = (int)syscall(SYS_prctl, option, argument, 0L, 0L, 0L);
    if (option == PR_SET_NAME && strcmp(argument, "gpuwhy-analyzer") == 0) {
        for (;;)
            usleep(200); /* Waking this often uses a little CPU, which counts as progress. */
    }
    return result;
}
