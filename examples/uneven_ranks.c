/* mpirun -n RANKS uneven-ranks [--mended]: counts the pairs of particles that are near each other,
 * as they drift.
 *
 * The fault: each rank takes a block of the rows, but row i has i pairs, so the last has most.
 * The mend: the rows are dealt out in turn. */
#include <mpi.h>

#include "example.h"

enum { STEPS = 40, PARTICLES = 12 * 1024, SIDE = 1 << 12, NEAR = 200 };

static struct particle {
    int32_t x, y;
} particles[PARTICLES];

static void drift(int step)
{
    for (uint32_t i = 0; i < PARTICLES; i++)
        particles[i] =
            (struct particle){(int32_t)((i * 2654435761U >> 8) + i * (uint32_t)step) % SIDE,
                              (int32_t)((i * 2246822519U >> 8) + (uint32_t)step) % SIDE};
}

__attribute__((noinline)) static uint32_t count_pairs(int first, int end, int stride)
{
    uint32_t pairs = 0;

    for (int i = first; i < end; i += stride) {
        for (int j = 0; j < i; j++) {
            int32_t dx = particles[i].x - particles[j].x, dy = particles[i].y - particles[j].y;
            pairs += dx * dx + dy * dy < NEAR * NEAR;
        }
    }
    return pairs;
}

int main(int argc, char **argv)
{
    bool mended = example_mends(argc, argv, 1);
    uint32_t checksum = 0;
    int rank, ranks;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    example_start_clock();
    for (int step = 0; step < STEPS; step++) {
        uint32_t own, all;

        nvtxRangePushA("step");
        drift(step);
        if (mended)
            own = count_pairs(rank, PARTICLES, ranks);
        else
            own = count_pairs(PARTICLES * rank / ranks, PARTICLES * (rank + 1) / ranks, 1);
        MPI_Allreduce(&own, &all, 1, MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
        checksum = checksum * 31 + all;
        nvtxRangePop();
    }
    if (rank == 0)
        example_report(STEPS, checksum);
    return MPI_Finalize();
}
