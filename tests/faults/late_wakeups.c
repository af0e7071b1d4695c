/* Linked into gpuwhy with --wrap, it makes some threads slow to start and to wake, as on a crowded
 * machine. Half of the threads stay prompt, since races show when one side lags and not both. */
#include <errno.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(*-reserved-identifier, cert-dcl*): the linker gives these names. */
pid_t __real_fork(void);
int __real_poll(struct pollfd *fds, nfds_t count, int timeout);
ssize_t __real_recv(int fd, void *buffer, size_t size, int flags);
int __real_clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                           struct timespec *left);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument);
int __real_pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  const struct timespec *deadline);

/* Below the 3 s after which gpuwhy takes a GPU, or a helper process, to have hung. */
static const double longest_delay_s = 1.5;

enum { SPELL_S = 3 }; /* how long a thread stays as prompt or as late as it is */

static _Thread_local double thread_delay_s;
static _Thread_local time_t spell_end;

static double random_fraction(void)
{
    uint32_t bits = 0;
    return getrandom(&bits, sizeof bits, 0) == sizeof bits ? bits / 0x1p32 : 0;
}

/* A thread that is short of a core still gets a sliver of one, by which gpuwhy tells it from one
 * that is stuck. */
static void spin(double seconds)
{
    for (clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC); clock() < end;)
        continue;
}

static void lag(void)
{
    int saved = errno;

    if (time(NULL) >= spell_end) {
        spell_end = time(NULL) + SPELL_S;
        thread_delay_s = random_fraction() < 0.5 ? 0 : longest_delay_s / pow(30, random_fraction());
    }
    double seconds = thread_delay_s * random_fraction();
    struct timespec left = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    while (seconds > 0 && nanosleep(&left, &left) != 0)
        continue;
    spin(seconds / 50);
    errno = saved;
}

pid_t __wrap_fork(void)
{
    pid_t child = __real_fork();

    if (child == 0)
        spell_end = 0;
    lag();
    return child;
}

int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout)
{
    int result = __real_poll(fds, count, timeout);

    if (timeout != 0)
        lag();
    return result;
}

ssize_t __wrap_recv(int fd, void *buffer, size_t size, int flags)
{
    ssize_t result = __real_recv(fd, buffer, size, flags);

    lag();
    return result;
}

int __wrap_clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                           struct timespec *left)
{
    int result = __real_clock_nanosleep(clock, flags, time, left);

    lag();
    return result;
}

int __wrap_pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  const struct timespec *deadline)
{
    int result = __real_pthread_cond_timedwait(condition, mutex, deadline);

    pthread_mutex_unlock(mutex);
    lag();
    pthread_mutex_lock(mutex);
    return result;
}

struct start {
    void *(*run)(void *);
    void *argument;
};

static void *start_late(void *allocated)
{
    struct start start = *(struct start *)allocated;

    free(allocated);
    lag();
    return start.run(start.argument);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    struct start *start = malloc(sizeof *start);

    if (!start)
        return EAGAIN;
    *start = (struct start){run, argument};
    int failure = __real_pthread_create(thread, attributes, start_late, start);
    if (failure)
        free(start);
    return failure;
}
/* NOLINTEND(*-reserved-identifier, cert-dcl*) */
