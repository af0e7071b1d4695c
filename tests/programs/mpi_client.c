/* mpi-client SCENE: on 4 ranks, uses MPI in one of several ways, and prints what it received. */
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* MPICH's MPI_STATUSES_IGNORE is the pointer 1, which GCC takes for an empty array. */
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif

#define WORLD MPI_COMM_WORLD

static int rank, ranks, right, left;
static int out[4000], in[4000];
static long checksum;

static void absorb(const MPI_Status *status)
{
    int count = 0;

    if (status)
        MPI_Get_count(status, MPI_INT, &count);
    checksum =
        (checksum * 31 + (status ? count + status->MPI_SOURCE + status->MPI_TAG : 0)) % 1000003;
    for (size_t i = 0; i < sizeof in / sizeof *in; i++)
        checksum = (checksum * 7 + in[i]) % 1000003;
}

static void point_to_point(void)
{
    MPI_Request requests[80];
    MPI_Status status;
    MPI_Message message;
    MPI_Datatype triple;
    int flag = 0, index, done, indices[2];

    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    MPI_Send(out, 10, triple, right, 1, WORLD);
    MPI_Recv(in, 1000, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &status);
    absorb(&status);
    MPI_Send(out, 5, MPI_INT, MPI_PROC_NULL, 1, WORLD);
    MPI_Recv(in, 5, MPI_INT, MPI_PROC_NULL, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 7, MPI_INT, right, 2, in, 99, MPI_INT, left, 2, WORLD, MPI_STATUS_IGNORE);

    for (int i = 0; i < 40; i++) {
        MPI_Irecv(in + 10 * i, 10, MPI_INT, left, 100 + i, WORLD, &requests[i]);
        MPI_Isend(out, 2, MPI_INT, right, 100 + i, WORLD, &requests[40 + i]);
    }
    MPI_Waitall(30, requests + 50, MPI_STATUSES_IGNORE);
    MPI_Waitall(45, requests + 5, MPI_STATUSES_IGNORE);
    MPI_Wait(&requests[4], &status);
    absorb(NULL);
    MPI_Waitany(2, requests + 2, &index, MPI_STATUS_IGNORE);
    while (!flag)
        MPI_Testany(2, requests + 2, &index, &flag, MPI_STATUS_IGNORE);
    for (int left_to_do = 2; left_to_do > 0; left_to_do -= done)
        MPI_Testsome(2, requests, &done, indices, MPI_STATUSES_IGNORE);

    MPI_Recv_init(in, 50, MPI_INT, left, 3, WORLD, &requests[0]);
    MPI_Send_init(out, 4, MPI_INT, right, 3, WORLD, &requests[1]);
    for (int i = 0; i < 3; i++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE); /* It is not active. */
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    MPI_Bsend_init(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
    MPI_Request_free(&requests[0]);
    MPI_Irecv(in, 1, MPI_INT, left, 77, WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Issend(out, 6, MPI_INT, right, 4, WORLD, &requests[0]);
    MPI_Mprobe(left, 4, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 6, MPI_INT, &message, &status);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    absorb(&status);
    MPI_Type_free(&triple);
}

/* What the standard says is not significant is left null, to catch a look at it. */
static void collectives(void)
{
    int counts[] = {1, 2, 3, 4}, places[] = {0, 10, 20, 30},
        mine[] = {rank + 1, rank + 1, rank + 1, rank + 1};
    MPI_Request request;

    MPI_Barrier(WORLD);
    MPI_Bcast(out, 25, MPI_INT, 2, WORLD);
    MPI_Allreduce(out, in, 8, MPI_INT, MPI_SUM, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, in, 8, MPI_INT, MPI_SUM, WORLD);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 3, MPI_INT, WORLD);
    absorb(NULL);
    MPI_Alltoall(out, 2, MPI_INT, in, 2, MPI_INT, WORLD);
    MPI_Alltoallv(out, counts, places, MPI_INT, in, mine, places, MPI_INT, WORLD);
    if (rank == 0) {
        MPI_Gatherv(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, in, counts, places, MPI_INT, 0, WORLD);
        MPI_Scatter(out, 5, MPI_INT, MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, 0, WORLD);
    } else {
        MPI_Gatherv(out, rank + 1, MPI_INT, NULL, NULL, NULL, MPI_DATATYPE_NULL, 0, WORLD);
        MPI_Scatter(NULL, 9, MPI_DATATYPE_NULL, in, 5, MPI_INT, 0, WORLD);
    }
    absorb(NULL);
    MPI_Ireduce(out, in, 16, MPI_INT, MPI_MAX, 1, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    absorb(NULL);
}

/* Each half, numbered backwards, sends from its rank 0 to its rank 1: 2 to 0, and 3 to 1. */
static void communicators_windows_and_files(void)
{
    MPI_Comm half, copy;
    MPI_Win window;
    MPI_File file;

    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    MPI_Comm_dup(half, &copy);
    if (rank >= 2)
        MPI_Ssend(out, 1000, MPI_INT, 1, 0, copy);
    else
        MPI_Recv(in, 1000, MPI_INT, 0, 0, copy, MPI_STATUS_IGNORE);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&half);

    int *exposed;
    MPI_Win_allocate(400, sizeof *in, MPI_INFO_NULL, WORLD, &exposed, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 9, MPI_INT, right, 0, 9, MPI_INT, window);
    MPI_Win_fence(0, window);
    memcpy(in, exposed, 9 * sizeof *in);
    MPI_Win_free(&window);
    absorb(NULL);

    MPI_File_open(WORLD, "data.bin", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, (MPI_Offset)rank * 400, out, 100, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void everything(void)
{
    point_to_point();
    collectives();
    communicators_windows_and_files();
}

static void polls(void)
{
    MPI_Request request;
    int flag;

    MPI_Irecv(in, 1, MPI_INT, left, 0, WORLD, &request);
    for (int i = 0; i < 500000; i++) {
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        MPI_Iprobe(left, 5, WORLD, &flag, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
    MPI_Send(out, 1, MPI_INT, right, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Rank 2 is 50 ms late for each collective, and rank 1 for each send. */
static void late(void)
{
    MPI_Barrier(WORLD);
    for (int step = 0; step < 10; step++) {
        usleep(rank == 2 ? 50000 : 0);
        MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD);
    }
    usleep(rank == 1 ? 200000 : 0);
    if (rank == 1)
        MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
    if (rank == 0)
        MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
}

static void ring(void)
{
    for (int step = 0; step < 30; step++) {
        MPI_Sendrecv(out, 1, MPI_INT, step % 2 ? left : right, 0, in, 1, MPI_INT,
                     step % 2 ? right : left, 0, WORLD, MPI_STATUS_IGNORE);
        if (step % 3 == 0)
            MPI_Barrier(WORLD);
    }
}

static void endless(void)
{
    ring();
    printf("running\n");
    fflush(stdout);
    sleep(600);
}

static void *exchange(void *tag)
{
    MPI_Request requests[2];
    int received;

    for (int i = 0; i < 50; i++) {
        MPI_Irecv(&received, 1, MPI_INT, left, *(int *)tag, WORLD, &requests[0]);
        MPI_Isend(out, 1, MPI_INT, right, *(int *)tag, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return NULL;
}

static void threads(void)
{
    pthread_t started[3];

    for (int i = 0; i < 3; i++)
        pthread_create(&started[i], NULL, exchange, &out[i]);
    for (int i = 0; i < 3; i++)
        pthread_join(started[i], NULL);
}

static struct {
    MPI_Comm communicator;
    MPI_Datatype type;
} doomed;

/* When the left neighbour's message has come, our own exchange has begun. */
static void *free_during_exchange(void *unused)
{
    MPI_Recv(&in[9], 1, MPI_INT, left, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_free(&doomed.communicator);
    MPI_Type_free(&doomed.type);
    MPI_Send(out, 1, MPI_INT, left, 2, WORLD);
    return unused;
}

/* Each even rank's handles are freed by another thread while it waits for its neighbour's answer.
 */
static void frees(void)
{
    pthread_t thread;

    MPI_Comm_dup(WORLD, &doomed.communicator);
    MPI_Type_contiguous(3, MPI_INT, &doomed.type);
    MPI_Type_commit(&doomed.type);
    if (rank % 2 == 0) {
        pthread_create(&thread, NULL, free_during_exchange, NULL);
        MPI_Sendrecv(out, 1, doomed.type, left, 0, in, 1, MPI_INT, left, 0, doomed.communicator,
                     MPI_STATUS_IGNORE);
        pthread_join(thread, NULL);
    } else {
        MPI_Recv(in, 3, MPI_INT, right, 0, doomed.communicator, MPI_STATUS_IGNORE);
        MPI_Sendrecv(out, 1, MPI_INT, right, 1, &in[9], 1, MPI_INT, right, 2, WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Send(out, 1, MPI_INT, right, 0, doomed.communicator);
        MPI_Comm_free(&doomed.communicator);
    }
    absorb(NULL);
}

/* Errors come back on one communicator, while those of the world would end the job. */
static void errors(void)
{
    MPI_Comm backwards;
    MPI_Request request;
    int from = ranks - 1 - left, to = ranks - 1 - right;

    MPI_Comm_split(WORLD, 0, -rank, &backwards);
    MPI_Comm_set_errhandler(backwards, MPI_ERRORS_RETURN);
    checksum += MPI_Send(out, 1, MPI_DATATYPE_NULL, to, 0, backwards) != MPI_SUCCESS;

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Irecv(in, 1, MPI_INT, from, 0, backwards, &request);
    MPI_Send(out, 8, MPI_INT, to, 0, backwards);
    checksum += MPI_Wait(&request, MPI_STATUS_IGNORE) != MPI_SUCCESS;
    MPI_Irecv(in, 10, MPI_INT, left, 0, WORLD, &request);
    MPI_Send(out, 10, MPI_INT, right, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* As mpi4py does, this uses the large forms if they seem to be there. */
#if MPI_VERSION < 4
int MPI_Alltoallv_c(const void *, const MPI_Count *, const MPI_Aint *, MPI_Datatype, void *,
                    const MPI_Count *, const MPI_Aint *, MPI_Datatype, MPI_Comm);
int MPI_Bcast_c(void *, MPI_Count, MPI_Datatype, int, MPI_Comm);
int MPI_Gatherv_c(const void *, MPI_Count, MPI_Datatype, void *, const MPI_Count *,
                  const MPI_Aint *, MPI_Datatype, int, MPI_Comm);
#endif
#pragma weak MPI_Alltoallv_c
#pragma weak MPI_Bcast_c
#pragma weak MPI_Gatherv_c

static void large(void)
{
    int root = rank == 0 ? MPI_ROOT : 0;
    MPI_Comm side, across;

    MPI_Comm_split(WORLD, rank > 0, rank, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank == 0, 0, &across);
    if (MPI_Alltoallv_c && MPI_Bcast_c && MPI_Gatherv_c) {
        checksum = 1;
        MPI_Alltoallv_c(out, (MPI_Count[]){2, 2, 2, 2}, (MPI_Aint[]){0, 5, 9, 20}, MPI_INT, in,
                        (MPI_Count[]){2, 2, 2, 2}, (MPI_Aint[]){0, 2, 4, 6}, MPI_INT, WORLD);
        MPI_Bcast_c(in + 50, 3, MPI_INT, 0, WORLD);
        MPI_Gatherv_c(out + 9, 1, MPI_INT, in + 60, (MPI_Count[]){1, 1, 1}, (MPI_Aint[]){0, 1, 2},
                      MPI_INT, root, across);
    } else {
        MPI_Alltoallv(out, (int[]){2, 2, 2, 2}, (int[]){0, 5, 9, 20}, MPI_INT, in,
                      (int[]){2, 2, 2, 2}, (int[]){0, 2, 4, 6}, MPI_INT, WORLD);
        MPI_Bcast(in + 50, 3, MPI_INT, 0, WORLD);
        MPI_Gatherv(out + 9, 1, MPI_INT, in + 60, (int[]){1, 1, 1}, (int[]){0, 1, 2}, MPI_INT, root,
                    across);
    }
    absorb(NULL);
}

static jmp_buf escape;

static void jump_out(MPI_Comm *communicator, int *error, ...)
{
    (void)communicator, (void)error;
    longjmp(escape, 1);
}

__attribute__((noinline)) static void meet_from_deeper(void)
{
    volatile char room[4096] = {0};

    MPI_Barrier(WORLD);
    checksum += room[0];
}

static void jumps(void)
{
    MPI_Errhandler handler;

    MPI_Comm_create_errhandler(jump_out, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (!setjmp(escape))
        MPI_Send(out, 1, MPI_INT, 99, 0, WORLD);
    meet_from_deeper();
    MPI_Barrier(WORLD);
}

/* Its neighbours wait for rank 2, and pass the delay on. */
static void straggles(void)
{
    for (int round = 0; round < 10; round++) {
        usleep(rank == 2 ? 150000 : 10000);
        MPI_Sendrecv(out, 1, MPI_INT, right, 0, in, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv)
{
    static const struct scene {
        const char *name;
        void (*play)(void);
        bool threaded;
    } scenes[] = {{"everything", everything, false},
                  {"everything-threaded", everything, true},
                  {"polls", polls, false},
                  {"late", late, false},
                  {"straggles", straggles, false},
                  {"ring", ring, false},
                  {"endless", endless, false},
                  {"threads", threads, true},
                  {"frees", frees, true},
                  {"errors", errors, true},
                  {"large", large, false},
                  {"jumps", jumps, false},
                  {NULL, NULL, false}};
    const struct scene *scene = scenes;

    while (scene->name && strcmp(scene->name, argc > 1 ? argv[1] : "") != 0)
        scene++;
    MPI_Init_thread(&argc, &argv, scene->threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &(int){0});
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    right = (rank + 1) % ranks;
    left = (rank + ranks - 1) % ranks;
    for (int i = 0; i < 4000; i++)
        out[i] = i < 3 ? i : i * 10 + rank;
    if (scene->play)
        scene->play();
    printf("rank %d of %d: %ld\n", rank, ranks, checksum);
    return MPI_Finalize();
}
