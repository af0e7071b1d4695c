#include "record/collector.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/cupti_trial.h"
#include "record/opencl_loader.h"
#include "record/proc.h"
#include "record/region.h"

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

#define QUIET_WAIT (25 * MILLISECOND)
#define BUSY_WAIT MILLISECOND

enum {
    ANNOUNCE_EVERY = 1 << 15, /* events */
    /* After a process has ended, or been left behind: more than its memory can hold. */
    LAST_TURNS_MAX = PROBE_CHUNKS_MAX,
};

struct client {
    struct region *region;
    pid_t pid; /* in our own namespace; 0 if that is not known, and so neither is its end */
    uint64_t image;
    int pidfd;     /* -1 before Linux 5.3 */
    int64_t ended; /* 0 while it runs */
    int last_turns;
};

struct collector {
    struct decoder_context context;
    const struct injection *injection;
    struct sampler *sampler;
    int rank;
    int epoll;
    ARRAY(struct client) clients;
    size_t announced_at;
    bool overrun, saw_cuda;
};

static int find_gpu(struct decoder_context *context, const struct device *gpu)
{
    struct collector *collector = (struct collector *)context;
    int id = sampler_find_gpu(collector->sampler, gpu);

    sampler_drain(collector->sampler, context->batch.sink);
    return id;
}

struct collector *collector_new(const struct injection *injection, int rank,
                                struct sampler *sampler, struct sink *sink)
{
    struct collector *collector = memory_new(sizeof *collector);
    struct rlimit files;

    *collector = (struct collector){.context = {.batch.sink = sink,
                                                .clock = probe_clock_start(injection->cycles),
                                                .find_gpu = find_gpu},
                                    .injection = injection,
                                    .sampler = sampler,
                                    .rank = rank,
                                    .epoll = -1};
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    return collector;
}

/* What is watched is told by its tag: a pid, or else a descriptor below zero. */
static void watch(struct collector *collector, int fd, int64_t tag)
{
    epoll_ctl(collector->epoll, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){EPOLLIN, {.u64 = (uint64_t)tag}});
}

void collector_begin(struct collector *collector, int64_t began)
{
    int listener = collector->injection->listener;

    collector->context.began = began;
    collector->context.from = injection_from(collector->injection, began);
    collector->context.until = injection_until(collector->injection, began);
    if (listener < 0)
        return;
    collector->epoll = epoll_create1(EPOLL_CLOEXEC);
    watch(collector, listener, -listener);
}

int collector_descriptor(const struct collector *collector)
{
    return collector->epoll;
}

/* A trial's process may hold a copy for a moment, and then closing alone would not do. */
static void unwatch(struct collector *collector, int *fd)
{
    if (*fd < 0)
        return;
    epoll_ctl(collector->epoll, EPOLL_CTL_DEL, *fd, NULL);
    close(*fd);
    *fd = -1;
}

static void end_client(struct collector *collector, struct client *client, int64_t time)
{
    client->ended = client->ended ? MIN(client->ended, time) : time;
    unwatch(collector, &client->pidfd);
}

struct caller {
    pid_t pid;   /* in our own namespace, or 0 if that is not known */
    pid_t shown; /* the pid that its events carry */
};

/* Of a process in a nested namespace, only the socket can tell us our own number for it. If /proc
 * no longer has that number, it still tells the process from others, which may all be pid 1 to
 * themselves. It does not show that the process has ended, as gVisor may have given a thread's. */
static struct caller identify(const struct probe_hello *hello, const struct ucred *peer)
{
    pid_t claimed = MAX(hello->pid, 0);

    if (hello->pid_namespace && hello->pid_namespace == proc_pid_namespace())
        return (struct caller){claimed, claimed};
    pid_t pid = proc_thread_group(peer->pid);
    if (peer->pid <= 0 || pid == getpid())
        return (struct caller){0, claimed};
    return (struct caller){pid, pid ? pid : peer->pid};
}

static void add_client(struct collector *collector, struct caller caller,
                       const struct probe_hello *hello, int memfd)
{
    pid_t pid = caller.pid;
    struct client client = {.pid = pid, .image = hello->image};

    client.region = memfd < 0 ? NULL
                              : region_new(&collector->context, memfd, caller.shown, hello->text,
                                           collector->rank);
    if (!client.region) {
        sink_note(collector->context.batch.sink, "probe-no-memory",
                  "%.60s is not traced: there is no memory or descriptor for the probe's buffers. "
                  "See ulimit -v, -f and -n.",
                  hello->text);
        return;
    }
    FOR_EACH(earlier, collector->clients) {
        if (pid && earlier->pid == pid && earlier->image != hello->image)
            end_client(collector, earlier, MIN(clock_from_monotonic(hello->sent), clock_now()));
    }
    client.pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (client.pidfd >= 0)
        watch(collector, client.pidfd, pid);
    ARRAY_PUSH(collector->clients, client);
}

/* Returns the size of the hello, as recv() does. */
static ssize_t receive_hello(int connection, struct probe_hello *hello, int *memfd)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof *memfd)];
    } control = {.room = {0}};
    struct iovec data = {hello, sizeof *hello - 1};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof *memfd)};
    ssize_t size = recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

    if (size > 0 && control.header.cmsg_type == SCM_RIGHTS &&
        control.header.cmsg_len == CMSG_LEN(sizeof *memfd))
        memcpy(memfd, CMSG_DATA(&control.header), sizeof *memfd);
    return size;
}

static void send_site_name(struct collector *collector, int connection, pid_t pid, const char *site)
{
    struct site_name name = symbolizer_name(&collector->context.files, pid, site);
    send(connection, name.text, strlen(name.text) + 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void answer(struct collector *collector, int connection)
{
    struct probe_hello hello = {0};
    struct ucred peer;
    int memfd = -1;

    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        peer.uid == geteuid()) {
        ssize_t size = receive_hello(connection, &hello, &memfd);
        /* Linux looks for a message and then for a hang-up, so it reports the end if the probe did
         * both in between. The message is there all the same. */
        if (size == 0)
            size = receive_hello(connection, &hello, &memfd);
        if (size < 0 && errno == EAGAIN) {
            watch(collector, connection, -connection);
            return;
        }
    }
    collector->saw_cuda |= hello.version == PROBE_VERSION && hello.request == PROBE_TRY_CUPTI;
    if (hello.version == PROBE_VERSION && hello.request == PROBE_TRY_CUPTI)
        cupti_trial_start(connection, hello.text);
    else if (hello.version == PROBE_VERSION && hello.request == PROBE_NAME_SITE)
        send_site_name(collector, connection, identify(&hello, &peer).pid, hello.text);
    else if (hello.version == PROBE_VERSION)
        add_client(collector, identify(&hello, &peer), &hello, memfd);
    if (memfd >= 0)
        close(memfd);
    unwatch(collector, &connection);
}

/* A probe that finds the socket's queue full does not wait, and has no way to tell us. */
static void accept_probes(struct collector *collector)
{
    for (int answered = 0; answered <= collector->injection->backlog; answered++) {
        int connection = accept4(collector->injection->listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0)
            return;
        answer(collector, connection);
    }
    if (!collector->overrun)
        sink_note(collector->context.batch.sink, "processes-missed",
                  "Over %d processes were waiting for the recorder at once. Any that began then "
                  "are not traced, and their events are not counted as lost.",
                  collector->injection->backlog);
    collector->overrun = true;
}

static void handle_one(struct collector *collector, int64_t tag)
{
    if (tag == -collector->injection->listener) {
        accept_probes(collector);
    } else if (tag < 0) {
        answer(collector, (int)-tag);
    } else {
        FOR_EACH(client, collector->clients) {
            if (client->pid == tag)
                end_client(collector, client, clock_now());
        }
    }
}

/* Returns whether there may be more. */
static bool handle_ready(struct collector *collector)
{
    struct epoll_event ready[64];
    int count = collector->epoll < 0 ? 0 : epoll_wait(collector->epoll, ready, LENGTH(ready), 0);

    for (int i = 0; i < count; i++)
        handle_one(collector, (int64_t)ready[i].data.u64);
    return count == LENGTH(ready);
}

static void announce(struct collector *collector)
{
    FOR_EACH(client, collector->clients)
        region_announce(client->region);
    collector->announced_at = collector->context.written;
}

static enum region_pace drain(struct collector *collector)
{
    enum region_pace fastest = REGION_QUIET;
    size_t kept = 0;

    if (collector->clients.count > 0)
        probe_clock_calibrate(&collector->context.clock);
    FOR_EACH(client, collector->clients) {
        if (client->pidfd < 0 && client->pid && kill(client->pid, 0) != 0 && errno == ESRCH)
            end_client(collector, client, clock_now());
        collector->context.now = clock_now();
        enum region_pace pace = region_drain(client->region);
        fastest = MAX(fastest, pace);
        if (client->ended && (pace != REGION_BEHIND || ++client->last_turns > LAST_TURNS_MAX))
            region_close(client->region, client->ended);
        else
            collector->clients.at[kept++] = *client;
    }
    collector->clients.count = kept;
    if (collector->context.written - collector->announced_at > ANNOUNCE_EVERY)
        announce(collector);
    return fastest;
}

int64_t collector_work(struct collector *collector)
{
    handle_ready(collector);
    enum region_pace pace = drain(collector);
    if (collector->clients.count == 0)
        return TIME_MAX;
    return pace == REGION_BEHIND ? 0 : clock_now() + (pace == REGION_BUSY ? BUSY_WAIT : QUIET_WAIT);
}

bool collector_saw_cuda(const struct collector *collector)
{
    return collector->saw_cuda;
}

const struct map *collector_ranks(const struct collector *collector)
{
    return &collector->context.ranks;
}

void collector_flush(struct collector *collector)
{
    announce(collector);
    FOR_EACH(client, collector->clients)
        region_report_calls(client->region);
    batch_deliver(&collector->context.batch);
    sink_loss(collector->context.batch.sink, (struct loss){.events = collector->context.lost});
    collector->context.lost = 0;
}

/* A short job may end before its own loader has been seen. */
static void check_opencl_loader(struct sink *sink)
{
    char path[PATH_MAX];

    if (opencl_loader_default(path) && opencl_loader_lacks_layers(path))
        sink_note(sink, "opencl-loader",
                  "OpenCL cannot be traced here: its loader, %.300s, has no "
                  "layers. " OPENCL_LOADER_ADVICE,
                  path);
}

void collector_finish(struct collector *collector)
{
    /* Processes that outlive the job may go on calling, but only those that have called count. */
    while (handle_ready(collector))
        continue;
    FOR_EACH(client, collector->clients)
        end_client(collector, client, clock_now());
    while (collector->clients.count > 0)
        drain(collector);
    if (collector->context.written == 0 && collector->injection->parts & PROBE_OPENCL)
        check_opencl_loader(collector->context.batch.sink);
    collector_flush(collector);
    symbol_files_free(&collector->context.files);
}
