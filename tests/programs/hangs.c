/* hangs NAME: an MPI job of four ranks that works for a moment, and then stops in the named way. A
 * comment of the form "at: NAME" marks the line that a test expects gpuwhy to name. */
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCENE static __attribute__((noinline)) void

static int rank, ranks, value, sum;

static void barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    __asm__ volatile("");
}

SCENE late(void)
{
    if (rank == 2)
        sleep(1000); /* at: late */
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    barrier();
}

SCENE died(void)
{
    MPI_Barrier(MPI_COMM_WORLD); /* at: died */
    if (rank == 1)
        _exit(0);
    barrier();
}

SCENE mismatch(void)
{
    if (rank == 3)
        MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* at: mismatch */
    barrier();
}

SCENE cycle(void)
{
    if (rank > 0) /* clang-format off */
        MPI_Recv(&sum, 1, MPI_INT, rank % 3 + 1, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE); /* at: cycle */
    barrier(); /* clang-format on */
}

/* The wait reaches rank 1 only through its neighbours. */
SCENE halo(void)
{
    int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks, halos[2];
    MPI_Request requests[4];
    MPI_Status statuses[4];

    for (int step = 0; step < 4; step++) {
        if (rank == 3 && step == 1)
            pause(); /* at: halo */
        MPI_Irecv(&halos[0], 1, MPI_INT, left, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(&halos[1], 1, MPI_INT, right, 1, MPI_COMM_WORLD, &requests[1]);
        MPI_Isend(&value, 1, MPI_INT, right, 0, MPI_COMM_WORLD, &requests[2]);
        MPI_Isend(&value, 1, MPI_INT, left, 1, MPI_COMM_WORLD, &requests[3]);
        MPI_Waitall(4, requests, statuses);
    }
}

/* The root waits for the one that left the reduction out; the others have gone on too. */
SCENE skipped(void)
{
    if (rank != 1)
        MPI_Reduce(&value, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    __asm__ volatile("");
}

SCENE polling(void)
{
    MPI_Comm half;
    MPI_Request request;

    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
    if (rank == 3)
        sleep(1000); /* at: polling */
    MPI_Ibarrier(half, &request);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    barrier();
}

/* Rank 1 is stopped in a barrier, which the others enter later. */
SCENE stopped(void)
{
    timer_t timer;

    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGSTOP}, &timer);
    if (rank == 1)
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 2}, NULL);
    else
        sleep(4);
    MPI_Barrier(MPI_COMM_WORLD); /* at: stopped */
    barrier();
}

static void *listen_for_ever(void *unused)
{
    MPI_Recv(&sum, 1, MPI_INT, MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return unused;
}

SCENE listener(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, listen_for_ever, NULL);
    if (rank == 2)
        sleep(1000); /* at: listener */
    barrier();
}

/* Rank 1 is as idle as rank 2, but has sent its message. */
SCENE half_received(void)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];

    if (rank == 0) {
        MPI_Irecv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(&sum, 1, MPI_INT, 2, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, statuses);
    } else if (rank == 2) {
        pause(); /* at: half_received */
    } else {
        if (rank == 1)
            MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        MPI_Recv(&sum, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    barrier();
}

/* A poll for something else comes first, and must not be taken for the wait. */
SCENE napping(void)
{
    int has_come;

    MPI_Iprobe(0, 5, MPI_COMM_WORLD, &has_come, MPI_STATUS_IGNORE);
    while (rank >= 2 && !has_come) { /* clang-format off */
        MPI_Iprobe(rank ^ 1, 6, MPI_COMM_WORLD, &has_come, MPI_STATUS_IGNORE); /* at: napping */
        usleep(1000); /* clang-format on */
    }
    barrier();
}

SCENE work_until_released(void)
{
    while (access(".released", F_OK) != 0) {
        for (volatile long i = 0; i < 10000000; i++)
            continue;
    }
}

SCENE working(void)
{
    if (rank == 1)
        work_until_released();
    barrier();
}

static void poll_for_order_to_stop(void)
{
    int has_come;

    MPI_Iprobe(0, 9, MPI_COMM_WORLD, &has_come, MPI_STATUS_IGNORE);
}

SCENE working_between_polls(void)
{
    while (rank == 1 && access(".released", F_OK) != 0) {
        for (volatile long i = 0; i < 100000; i++)
            continue;
        poll_for_order_to_stop();
    }
    barrier();
}

SCENE working_in_child(void)
{
    pid_t child = rank == 1 ? fork() : -1;

    if (child == 0) {
        work_until_released();
        _exit(0);
    }
    while (child > 0 && waitpid(child, NULL, WNOHANG) == 0) {
        poll_for_order_to_stop();
        usleep(10000);
    }
    barrier();
}

static void add_slowly(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    (void)in, (void)in_out, (void)count, (void)type;
    work_until_released();
}

SCENE long_call(void)
{
    MPI_Op slow;

    MPI_Op_create(add_slowly, 1, &slow);
    MPI_Reduce(&value, &sum, 1, MPI_INT, slow, 0, MPI_COMM_WORLD);
    barrier();
}

/* Ranks wait by spinning, and would take the cores from other tests. Linux shares the cores among
 * sessions first, and refuses to change a session's share more than ten times a second. */
static void give_way(void)
{
    int share = open("/proc/self/autogroup", O_WRONLY);

    while (share >= 0 && write(share, "12", 2) < 0 && errno == EAGAIN)
        usleep(50000);
    close(share);
    setpriority(PRIO_PROCESS, 0, 12);
}

int main(int argc, char **argv)
{
#define NAMED(scene)  \
    {                 \
#scene, scene \
    }
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {NAMED(late),
                  NAMED(died),
                  NAMED(mismatch),
                  NAMED(cycle),
                  NAMED(halo),
                  NAMED(skipped),
                  NAMED(polling),
                  NAMED(stopped),
                  NAMED(listener),
                  NAMED(half_received),
                  NAMED(napping),
                  NAMED(working),
                  NAMED(working_between_polls),
                  NAMED(working_in_child),
                  NAMED(long_call)};
    int level =
        argc > 1 && strcmp(argv[1], "listener") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;

    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    give_way();
    for (int i = 0; i < 2; i++)
        MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play();
    }
    MPI_Finalize(); /* at: skipped */
    return 0;
}
