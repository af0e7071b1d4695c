#include "record/inventory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "sensors/backends.h"

#define TIMEOUT (10 * SECOND)

/* From the child to the parent. */
struct message {
    enum { MESSAGE_STEP, MESSAGE_DEVICE, MESSAGE_DONE } kind;
    union {
        char step[96]; /* what it is about to do */
        struct device device;
    };
};

_Static_assert(sizeof(struct message) <= PIPE_BUF, "a pipe must take it in one piece");

struct child {
    struct registry registry;
    int pipe;
    int count;
};

static void send_message(const struct child *child, const struct message *message)
{
    file_write(child->pipe, message, sizeof *message);
}

static int add_device(struct registry *registry, const struct device *found)
{
    struct child *child = (struct child *)registry;
    struct message message = {MESSAGE_DEVICE, .device = *found};

    if (found->kind != DEVICE_GPU && found->kind != DEVICE_MIG)
        return -1;
    message.device.id = child->count++;
    send_message(child, &message);
    return message.device.id;
}

static void skip_readers(struct registry *registry, int device, void *state,
                         const struct reader *readers, size_t count)
{
    (void)registry, (void)device, (void)state, (void)readers, (void)count;
}

static void discover_now(struct registry *registry, const char *name, void (*find)(void *state),
                         void *state)
{
    struct message message = {.kind = MESSAGE_STEP};

    TEXT_COPY(message.step, name);
    send_message((struct child *)registry, &message);
    find(state);
}

static void skip_processes(struct registry *registry, int device, enum process_list list,
                           const struct process_entry *seen, size_t count)
{
    (void)registry, (void)device, (void)list, (void)seen, (void)count;
}

static void skip_note(struct registry *registry, const struct note *note)
{
    (void)registry, (void)note;
}

static _Noreturn void run_child(int pipe, bool with_links)
{
    struct child child = {
        .registry = {.add_device = add_device,
                     .add_readers = skip_readers,
                     .discover = discover_now,
                     .processes = skip_processes,
                     .note = skip_note,
                     .wants_links = with_links},
        .pipe = pipe,
    };

    file_close_inherited(&pipe, 1);
    backends_start(&child.registry);
    send_message(&child, &(struct message){.kind = MESSAGE_DONE});
    _exit(0);
}

static bool is_readable_by(int fd, int64_t deadline)
{
    int ready;

    do
        ready = poll(&(struct pollfd){fd, POLLIN, 0}, 1, clock_poll_timeout(deadline));
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}

/* A child that is stuck in a driver may outlive SIGKILL, so it is not waited for. */
static bool read_from_child(pid_t child, int pipe, struct inventory *inventory, struct error *error)
{
    int64_t deadline = clock_now() + TIMEOUT;
    struct message message, last = {.step = "Starting"};
    int status = 0;

    do {
        if (!is_readable_by(pipe, deadline)) {
            kill(child, SIGKILL);
            waitpid(child, NULL, WNOHANG);
            return FAIL(error, "the search for GPUs hung for %.0f s at \"%s\"",
                        clock_seconds(TIMEOUT), last.step);
        }
        if (read(pipe, &message, sizeof message) != sizeof message) {
            waitpid(child, &status, 0);
            return FAIL(error, "the search for GPUs died at \"%s\" (%s)", last.step,
                        WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
        }
        if (message.kind == MESSAGE_STEP)
            last = message;
        else if (message.kind == MESSAGE_DEVICE)
            ARRAY_PUSH(inventory->devices, message.device);
    } while (message.kind != MESSAGE_DONE);
    waitpid(child, NULL, 0);
    return true;
}

bool inventory_take(struct inventory *inventory, bool with_links, struct error *error)
{
    int ends[2];

    *inventory = (struct inventory){0};
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL(error, "the search for GPUs cannot start: %s", strerror(errno));
    pid_t child = fork();
    if (child == 0)
        run_child(ends[1], with_links);
    if (child < 0)
        error_set(error, "the search for GPUs cannot start: %s", strerror(errno));
    close(ends[1]);
    bool complete = child > 0 && read_from_child(child, ends[0], inventory, error);
    close(ends[0]);
    return complete;
}
