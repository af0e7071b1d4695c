#include "record/cupti_trial.h"

#include <dlfcn.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

enum { ANSWER_FD = 3, TIMEOUT_SECONDS = 30 };

void cupti_trial_start(int connection, const char *path)
{
    char *const words[] = {"gpuwhy", CUPTI_TRIAL_ARGUMENT, (char *)path, NULL};
    posix_spawn_file_actions_t actions;
    pid_t pid;

    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue; /* earlier trials */
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, connection, ANSWER_FD);
    if (posix_spawn(&pid, "/proc/self/exe", &actions, NULL, words, environ) != 0)
        file_write(connection, &(uint32_t){0}, sizeof(uint32_t));
    posix_spawn_file_actions_destroy(&actions);
}

int cupti_trial_main(const char *path)
{
    uint32_t (*get_version)(uint32_t *), version = 0;
    sigset_t none;

    prctl(PR_SET_DUMPABLE, 0);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(TIMEOUT_SECONDS);
    void *library = dlopen(path, RTLD_LAZY);
    if (library && (*(void **)&get_version = dlsym(library, "cuptiGetVersion")))
        get_version(&version);
    _exit(!file_write(ANSWER_FD, &version, sizeof version));
}
