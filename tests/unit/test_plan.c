/* Plans for made-up machines, cpusets and rank counts. */
#include "place/plan.h"
#include "unit.h"

enum { GPUS = 4, RANKS = 6, ROUNDS = 3000 };

struct trial {
    struct machine machine;
    const struct machine_gpu *gpus[GPUS];
    struct rank_binding bindings[RANKS];
    size_t gpu_count, ranks;
    ARRAY(hwloc_bitmap_t) made;
};

static hwloc_bitmap_t new_set(struct trial *trial)
{
    ARRAY_PUSH(trial->made, hwloc_bitmap_alloc());
    return trial->made.at[trial->made.count - 1];
}

/* CPU numbers go round the sockets, and a core's second thread comes after all first ones. */
static void make_up(struct trial *trial, bool confined)
{
    unsigned sockets = 1 + (unsigned)random_below(4),
             cores = sockets * (1 + (unsigned)random_below(6));
    hwloc_bitmap_t near[4], all = new_set(trial);

    for (unsigned i = 0; i < sockets; i++)
        near[i] = new_set(trial);
    for (unsigned i = 0; i < cores; i++) {
        hwloc_bitmap_t core = new_set(trial);
        hwloc_bitmap_set(core, i);
        hwloc_bitmap_set(core, cores + i);
        hwloc_bitmap_or(near[i % sockets], near[i % sockets], core);
        hwloc_bitmap_or(all, all, core);
        ARRAY_PUSH(trial->machine.cores, core);
    }
    trial->gpu_count = 1 + (size_t)random_below(GPUS);
    ARRAY_RESERVE(trial->machine.gpus, GPUS);
    for (size_t i = 0; i < trial->gpu_count; i++) {
        hwloc_bitmap_t socket = near[random_below(sockets)];
        ARRAY_PUSH(trial->machine.gpus,
                   (struct machine_gpu){.cpus = socket, .socket_cpus = socket});
        trial->gpus[i] = &trial->machine.gpus.at[i];
    }
    trial->ranks = 1 + (size_t)random_below(RANKS);
    for (size_t i = 0; i < trial->ranks; i++) {
        hwloc_bitmap_t some = new_set(trial);
        for (int64_t left = random_below(4); left >= 0; left--)
            hwloc_bitmap_set(some, (unsigned)random_below(2 * (int64_t)cores));
        trial->bindings[i].allowed = !confined         ? all
                                     : random_below(2) ? some
                                                       : near[random_below(sockets)];
    }
    plan_make(&trial->machine, trial->gpus, trial->gpu_count, trial->bindings, trial->ranks);
}

static void clear(struct trial *trial)
{
    for (size_t i = 0; i < trial->ranks; i++)
        hwloc_bitmap_free(trial->bindings[i].cpus);
    FOR_EACH(set, trial->made)
        hwloc_bitmap_free(*set);
    free((void *)trial->made.at);
    free((void *)trial->machine.cores.at);
    free(trial->machine.gpus.at);
}

/* How many ranks this choice puts near their GPU; -1 if it is not balanced. */
static int score(const struct trial *trial, const size_t *choice)
{
    size_t load[GPUS] = {0}, most = 0, least = RANKS;
    int near = 0;

    for (size_t i = 0; i < trial->ranks; i++) {
        load[choice[i]]++;
        near += hwloc_bitmap_intersects(trial->gpus[choice[i]]->cpus, trial->bindings[i].allowed);
    }
    for (size_t i = 0; i < trial->gpu_count; i++) {
        most = MAX(most, load[i]);
        least = MIN(least, load[i]);
    }
    return most - least <= 1 ? near : -1;
}

static int best_score(const struct trial *trial)
{
    size_t choice[RANKS + 1] = {0};
    int best = -1;

    while (!choice[trial->ranks]) {
        best = MAX(best, score(trial, choice));
        for (size_t i = 0; ++choice[i] == trial->gpu_count && i < trial->ranks; i++)
            choice[i] = 0;
    }
    return best;
}

TEST(plans_are_allowed_balanced_and_as_near_as_any)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct trial trial = {0};
        size_t choice[RANKS] = {0};
        make_up(&trial, true);
        for (size_t i = 0; i < trial.ranks; i++) {
            const struct rank_binding *binding = &trial.bindings[i];
            bool could = hwloc_bitmap_intersects(binding->gpu->cpus, binding->allowed);
            choice[i] = (size_t)(binding->gpu - trial.machine.gpus.at);
            assert_false(hwloc_bitmap_iszero(binding->cpus));
            assert_true(hwloc_bitmap_isincluded(binding->cpus, binding->allowed));
            assert_int_equal(hwloc_bitmap_isincluded(binding->cpus, binding->gpu->cpus), could);
            assert_int_equal(binding->distance != FAR, could);
        }
        assert_true(score(&trial, choice) >= 0);
        assert_int_equal(score(&trial, choice), best_score(&trial));
        clear(&trial);
    }
}

TEST(free_ranks_split_their_socket_by_whole_cores)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct trial trial = {0};
        make_up(&trial, false);
        for (const struct rank_binding *binding = trial.bindings;
             binding < trial.bindings + trial.ranks; binding++) {
            int neighbours = 0, threads = 0, overlaps = 0;
            for (const struct rank_binding *other = trial.bindings;
                 other < trial.bindings + trial.ranks; other++) {
                bool beside = other->gpu->cpus == binding->gpu->cpus;
                neighbours += beside;
                threads += beside * hwloc_bitmap_weight(other->cpus);
                overlaps += other != binding && hwloc_bitmap_intersects(other->cpus, binding->cpus);
            }
            int available = hwloc_bitmap_weight(binding->gpu->cpus);
            assert_int_equal(hwloc_bitmap_weight(binding->cpus) % 2, 0);
            assert_int_equal(threads, MAX(available, 2 * neighbours));
            assert_true(overlaps == 0 || 2 * neighbours > available);
        }
        clear(&trial);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plans_are_allowed_balanced_and_as_near_as_any),
        cmocka_unit_test(free_ranks_split_their_socket_by_whole_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
