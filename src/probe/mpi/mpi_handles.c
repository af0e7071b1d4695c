#include "probe/mpi/mpi_handles.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "probe/mpi/mpi_request_list.h"

enum { BUCKET_BITS = 12, REQUESTS_MAX = 1 << 20, SESSIONS_MAX = 64 };

struct entry {
    struct entry *next;
    word key;
    struct mpi_request value; /* of a communicator, only its group; of a membership, only `tag` */
};

struct table {
    struct entry *buckets[1 << BUCKET_BITS];
};

/* The lock is taken only if `mpi.threaded`, which a session may set at any time. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool locked;
static struct table groups, requests, memberships;
static struct entry *spare;
static struct mpi_group world = {.users = 1};
static bool has_world;    /* MPI_Init has been called */
static bool has_first_id; /* some communicator has the id 0 */
static word sessions[SESSIONS_MAX];
static int session_count;
static size_t request_count;
static uint64_t posts; /* how many requests have been made or started */

static void lock(void)
{
    locked = mpi.threaded;
    if (locked)
        pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    if (locked)
        pthread_mutex_unlock(&mutex);
}

static struct entry **search_from(struct entry **link, word key)
{
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    return link;
}

/* The link to the oldest entry with this key, or the end of its chain. */
static struct entry **find(struct table *table, word key)
{
    return search_from(
        &table->buckets[(uint64_t)key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)], key);
}

static bool insert(struct entry **end, word key, const struct mpi_request *value)
{
    struct entry *entry = spare ? spare : malloc(sizeof *entry);

    if (!entry)
        return false;
    spare = spare ? spare->next : NULL;
    *entry = (struct entry){NULL, key, *value};
    *end = entry;
    return true;
}

static void erase(struct entry **link)
{
    struct entry *entry = *link;

    mpi_release_group(entry->value.group);
    mpi_request_list_remove(&entry->value);
    *link = entry->next;
    entry->next = spare;
    spare = entry;
}

void mpi_hold_group(struct mpi_group *group)
{
    if (group && group != &world)
        group->users++;
}

void mpi_release_group(struct mpi_group *group)
{
    if (group && group != &world && --group->users == 0) {
        free(group->world_ranks);
        free(group);
    }
}

/* The group of all the job's ranks, to be freed. It is not kept, since MPI may refuse to end a
 * session whose groups are in use. Without MPI_Init, MPI_COMM_WORLD must not be touched. */
static bool get_everyone(word *group)
{
    lock();
    bool found = session_count > 0 ? mpi.PMPI_Group_from_session_pset(sessions[session_count - 1],
                                                                      "mpi://WORLD", group) == 0
                                   : has_world && mpi.PMPI_Comm_group(mpi.world, group) == 0;
    unlock();
    return found;
}

const struct mpi_group *mpi_add_session(word handle)
{
    word everyone = 0;

    lock();
    if (session_count < SESSIONS_MAX)
        sessions[session_count++] = handle;
    unlock();
    if (world.size == 0 && get_everyone(&everyone)) {
        mpi.PMPI_Group_rank(everyone, &world.rank);
        mpi.PMPI_Group_size(everyone, &world.size);
        mpi.PMPI_Group_free(&everyone);
    }
    return world.size > 0 ? &world : NULL;
}

void mpi_remove_session(word handle)
{
    lock();
    for (int i = 0; i < session_count; i++) {
        if (sessions[i] == handle)
            sessions[i] = sessions[--session_count];
    }
    unlock();
}

/* Returns the world ranks of a communicator's side, to be freed; -1 stands for one from elsewhere.
 */
static int *translate(int (*get_group)(word, word *), word communicator, int *size)
{
    word group = 0, everyone = 0;

    if (get_group(communicator, &group) != 0)
        return NULL;
    mpi.PMPI_Group_size(group, size);
    int *ranks = calloc(2 * (size_t)*size + 1, sizeof *ranks);
    for (int i = 0; ranks && i < *size; i++) {
        ranks[i] = -1;
        ranks[*size + i] = i;
    }
    if (ranks && get_everyone(&everyone)) {
        mpi.PMPI_Group_translate_ranks(group, *size, ranks + *size, everyone, ranks);
        mpi.PMPI_Group_free(&everyone);
    }
    for (int i = 0; ranks && i < *size; i++)
        ranks[i] = ranks[i] < 0 ? -1 : ranks[i];
    mpi.PMPI_Group_free(&group);
    return ranks;
}

static uint32_t mix(uint32_t hash, uint32_t number)
{
    hash = (hash ^ number) * 0x85ebca6bU;
    return hash ^ hash >> 15;
}

static uint32_t hash_ranks(const int *ranks, int size)
{
    uint32_t hash = (uint32_t)size;

    for (int i = 0; ranks && i < size; i++)
        hash = mix(hash, (uint32_t)ranks[i] + 1);
    return hash;
}

static void inspect(struct mpi_group *group, word communicator)
{
    int inter = 0;

    mpi.PMPI_Comm_test_inter(communicator, &inter);
    mpi.PMPI_Comm_rank(communicator, &group->rank);
    group->inter = inter;
    group->world_ranks = translate(mpi.PMPI_Comm_group, communicator, &group->size);
    group->members = hash_ranks(group->world_ranks, group->size);
    if (inter) {
        free(group->world_ranks);
        group->world_ranks = translate(mpi.PMPI_Comm_remote_group, communicator, &group->size);
        group->members += hash_ranks(group->world_ranks, group->size);
    }
    group->size = group->world_ranks ? group->size : 0;
}

static void copy_members(struct mpi_group *group, const struct mpi_group *like)
{
    group->world_ranks = calloc((size_t)like->size + 1, sizeof *group->world_ranks);
    group->size = group->world_ranks ? like->size : 0;
    for (int i = 0; i < group->size; i++)
        group->world_ranks[i] = mpi_world_rank(like, i);
    group->rank = like->rank;
    group->inter = like->inter;
    group->members = like->inter ? like->members : hash_ranks(group->world_ranks, group->size);
}

static void put_group(word handle, struct mpi_group *group)
{
    if (*find(&groups, handle))
        erase(find(&groups, handle));
    if (!insert(find(&groups, handle), handle, &(struct mpi_request){.group = group}))
        mpi_release_group(group);
}

static bool has_everyone(const struct mpi_group *group)
{
    for (int rank = 0; rank < group->size; rank++) {
        if (mpi_world_rank(group, rank) != rank)
            return false;
    }
    return !group->inter && group->size == world.size;
}

/* Clocks are aligned by communicator 0, so that is the first with all ranks: MPI_COMM_WORLD, unless
 * a session came before it. */
static void assign_id(struct mpi_group *group)
{
    if (!has_first_id && has_everyone(group)) {
        has_first_id = true;
        return;
    }
    struct entry **earlier = find(&memberships, group->members);
    int before = *earlier || insert(earlier, group->members, &(struct mpi_request){0})
                     ? (*earlier)->value.tag++
                     : 0;
    group->id = (int32_t)(mix(group->members, (uint32_t)before) % (INT32_MAX - 1)) + 1;
}

const struct mpi_group *mpi_add_world(void)
{
    mpi.PMPI_Comm_rank(mpi.world, &world.rank);
    mpi.PMPI_Comm_size(mpi.world, &world.size);
    lock();
    if (!has_world)
        assign_id(&world);
    has_world = true;
    unlock();
    return &world;
}

void mpi_add_communicator(word handle, const struct mpi_group *like)
{
    bool is_null = !handle || handle == mpi.null_communicator;
    struct mpi_group *group = is_null ? NULL : calloc(1, sizeof *group);

    if (!group)
        return;
    group->users = 1;
    if (like)
        copy_members(group, like);
    else
        inspect(group, handle);
    lock();
    assign_id(group);
    put_group(handle, group);
    unlock();
}

void mpi_add_window(word handle, struct mpi_group *group)
{
    mpi_hold_group(group);
    lock();
    put_group(handle, group);
    unlock();
}

void mpi_remove_group(word handle)
{
    lock();
    if (*find(&groups, handle))
        erase(find(&groups, handle));
    unlock();
}

struct mpi_group *mpi_find_group(word handle)
{
    if (handle == mpi.world)
        return &world;
    lock();
    const struct entry *entry = *find(&groups, handle);
    struct mpi_group *group = entry ? entry->value.group : NULL;
    mpi_hold_group(group);
    unlock();
    return group;
}

/* MPI_COMM_SELF, and any from a call that is not traced, are learnt when they are first used. */
struct mpi_group *mpi_group_of(word handle)
{
    struct mpi_group *group = mpi_find_group(handle);

    if (group)
        return group;
    mpi_add_communicator(handle, NULL);
    return mpi_find_group(handle);
}

static bool is_plain_send(const struct mpi_request *request)
{
    return request->kind == REQUEST_SEND && !request->persistent;
}

/* With threads, a handle can be used again before the thread that completed it has told us. Sends
 * that complete at once all share one handle. */
void mpi_add_request(word handle, const struct mpi_request *request)
{
    lock();
    struct entry **link = find(&requests, handle);
    if (*link && (!mpi.threaded || (is_plain_send(request) && is_plain_send(&(*link)->value)))) {
        erase(link);
        request_count--;
    }
    while (*(link = search_from(link, handle)))
        link = &(*link)->next;
    if (request_count < REQUESTS_MAX && insert(link, handle, request)) {
        (*link)->value.posted = ++posts;
        request_count++;
        if (request->active)
            mpi_request_list_add(&(*link)->value);
    } else {
        mpi_release_group(request->group);
    }
    unlock();
}

uint64_t mpi_await_request(word handle, int64_t start)
{
    lock();
    const struct entry *entry = *find(&requests, handle);
    uint64_t posted = entry ? entry->value.posted : 0;
    if (entry)
        mpi_request_list_await(&entry->value, start);
    unlock();
    return posted;
}

bool mpi_step_request(word handle, enum request_step step, struct mpi_request *out)
{
    lock();
    struct entry **link = find(&requests, handle), *entry = *link;
    if (entry) {
        *out = entry->value;
        mpi_hold_group(out->group);
        entry->value.active = step == REQUEST_STARTS;
        entry->value.posted = step == REQUEST_STARTS ? ++posts : entry->value.posted;
        entry->value.starts += step == REQUEST_STARTS;
        entry->value.unready = step == REQUEST_STARTS ? entry->value.partitions : 0;
        mpi_request_list_remove(&entry->value);
        if (step == REQUEST_STARTS)
            mpi_request_list_add(&entry->value);
    }
    if (entry && (step == REQUEST_IS_FREED || !out->persistent)) {
        erase(link);
        request_count--;
    }
    unlock();
    return entry != NULL;
}

bool mpi_ready_partitions(word handle, int64_t count, struct mpi_request *out)
{
    lock();
    struct entry *entry = *find(&requests, handle);
    bool valid = entry && count > 0 && count <= entry->value.unready;
    bool last = valid && (entry->value.unready -= (int)count) == 0;
    if (last) {
        *out = entry->value;
        mpi_hold_group(out->group);
    }
    unlock();
    return last;
}
