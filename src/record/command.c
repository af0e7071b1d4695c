#include "record/command.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNALLED = 128 };

struct inheritance command_block_signals(void)
{
    struct inheritance inheritance;
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inheritance.mask);
    /* With SIGCHLD ignored, the job's exit status would be thrown away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance.child_action);
    return inheritance;
}

static void exec_through(const char *shell, const char *script, char *const *arguments)
{
    ARRAY(const char *) words = {0};

    if (shell)
        ARRAY_PUSH(words, shell);
    ARRAY_PUSH(words, script);
    for (; *arguments; arguments++)
        ARRAY_PUSH(words, *arguments);
    ARRAY_PUSH(words, NULL);
    execvp(words.at[0], (char *const *)words.at);
    free(words.at);
}

/* A script in this folder is meant, though a bare name would be looked for on PATH. */
static void exec_script(char *const *command)
{
    struct buffer path = {0};
    char start[3];

    buffer_printf(&path, "%s%s", strchr(command[0], '/') ? "" : "./", command[0]);
    file_read(start, sizeof start, "%s", buffer_text(&path));
    if (text_equal(start, "#!"))
        exec_through(NULL, buffer_text(&path), command + 1);
    exec_through("bash", buffer_text(&path), command + 1);
    buffer_free(&path);
}

void command_exec(char *const *command, const struct inheritance *inheritance)
{
    struct buffer name = {0};

    sigaction(SIGCHLD, &inheritance->child_action, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->mask, NULL);
    if (text_has_extension(command[0], ".sh") && access(command[0], R_OK) == 0)
        exec_script(command);
    else
        execvp(command[0], command);

    int failure = errno;
    text_add_printable(&name, command[0], SIZE_MAX);
    dprintf(STDERR_FILENO, "gpuwhy: %s: %s\n", buffer_text(&name),
            failure == ENOENT ? "command not found" : strerror(failure));
    _exit(failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

pid_t command_start(char *const *command, const struct inheritance *inheritance)
{
    pid_t pid = fork();
    if (pid == 0)
        command_exec(command, inheritance);
    return pid;
}

int command_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? EXIT_SIGNALLED + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}

bool command_never_ran(int exit_status, int64_t duration)
{
    return (exit_status == EXIT_CANNOT_RUN || exit_status == EXIT_NOT_FOUND) &&
           duration < 100 * MILLISECOND;
}
