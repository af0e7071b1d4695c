#include "record/inventory.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "sensors/sensor.h"

#define PATIENCE (10 * SECOND)

struct clerk {
    struct registry registry;
    int pipe;
    int count;
};

static int add_device(struct registry *registry, const struct device *found)
{
    struct clerk *clerk = (struct clerk *)registry;
    struct device device = *found;

    if (device.kind != DEVICE_GPU && device.kind != DEVICE_MIG)
        return -1;
    device.id = clerk->count++;
    _Static_assert(sizeof device <= 4096, "a pipe must take it in one piece");
    file_write(clerk->pipe, &device, sizeof device);
    return device.id;
}

static void skip_readers(struct registry *registry, int device, void *state,
                         const struct reader *readers, size_t count)
{
    (void)registry, (void)device, (void)state, (void)readers, (void)count;
}

static void discover_now(struct registry *registry, const char *name, void (*find)(void *state),
                         void *state)
{
    (void)registry, (void)name;
    find(state);
}

static void skip_note(struct registry *registry, int device, const char *code, const char *text)
{
    (void)registry, (void)device, (void)code, (void)text;
}

struct inventory inventory_take(bool with_links)
{
    struct inventory inventory = {0};
    int64_t deadline = clock_now() + PATIENCE;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return inventory;
    pid_t child = fork();
    if (child == 0) {
        struct clerk clerk = {
            {add_device, skip_readers, discover_now, NULL, skip_note, with_links}, ends[1], 0};
        file_close_inherited(&ends[1], 1);
        sensors_start(&clerk.registry);
        _exit(0);
    }
    close(ends[1]);
    bool ended = false;
    for (struct device device; !ended && poll(&(struct pollfd){ends[0], POLLIN, 0}, 1,
                                              clock_poll_timeout(deadline)) > 0;) {
        ended = read(ends[0], &device, sizeof device) != sizeof device;
        if (!ended)
            ARRAY_PUSH(inventory.devices, device);
    }
    close(ends[0]);
    if (child > 0 && !ended)
        kill(child, SIGKILL);
    if (child > 0)
        waitpid(child, NULL, ended ? 0 : WNOHANG);
    return inventory;
}
