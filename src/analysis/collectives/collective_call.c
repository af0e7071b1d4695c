#include "analysis/collectives/collective_call.h"

#include "base/text.h"

enum { GROUP_SIZE_MAX = 1 << 20 };

/* Far more than a GPU holds. With it, no product below overflows. */
#define ELEMENTS_MAX (INT64_C(1) << 38)

/* NULL if there is no such text. */
static const char *find_text(struct argument_list arguments, const char *key)
{
    for (size_t i = 0; i < arguments.count; i++) {
        if (arguments.at[i].type == ARGUMENT_TEXT && text_equal(arguments.at[i].key, key))
            return arguments.at[i].text;
    }
    return NULL;
}

/* 0 unless the value is from 1 to `max`. */
static int64_t find_count(struct argument_list arguments, const char *key, int64_t max)
{
    int64_t count = arguments_find_count(arguments, key);
    return count > 0 && count <= max ? count : 0;
}

/* The names are those of c10::ScalarType. Returns 0 for any other. */
static int64_t element_size(const char *dtype)
{
    static const struct {
        const char *name;
        int64_t size;
    } types[] = {
        {"Bool", 1},   {"Byte", 1},   {"Char", 1},         {"Short", 2},
        {"UInt16", 2}, {"Half", 2},   {"BFloat16", 2},     {"Int", 4},
        {"UInt32", 4}, {"Float", 4},  {"ComplexHalf", 4},  {"Long", 8},
        {"UInt64", 8}, {"Double", 8}, {"ComplexFloat", 8}, {"ComplexDouble", 16},
    };

    for (size_t i = 0; i < LENGTH(types); i++) {
        if (text_equal(types[i].name, dtype))
            return types[i].size;
    }
    /* An element of Float4_e2m1fn_x2 is a pair. */
    return text_after(dtype, "Float8_") || text_after(dtype, "Float4_") ? 1 : 0;
}

static int64_t count_elements(struct argument_list arguments, const struct collective_call *call)
{
    int64_t in = find_count(arguments, "In msg nelems", ELEMENTS_MAX);
    int64_t out = find_count(arguments, "Out msg nelems", ELEMENTS_MAX);

    switch (call->operation) {
    case COMMUNICATION_ALL_GATHER:
        return out > in ? out : in * call->ranks;
    case COMMUNICATION_UNKNOWN: /* as for "coalesced", a batch of other calls */
    case COMMUNICATION_BARRIER:
        return 0;
    default:
        return in;
    }
}

/* PyTorch has written a group's name both as a text and as a number. */
static uint64_t find_group(struct argument_list arguments)
{
    const char *name = find_text(arguments, "Process Group Name");
    const char *ranks = find_text(arguments, "Process Group Ranks");
    int64_t number = arguments_find_count(arguments, "Process Group Name");

    if (!name && !ranks && number < 0)
        return 0;
    return text_hash(text_hash((uint64_t)number, name ? name : ""), ranks ? ranks : "") | 1;
}

struct collective_call collective_call_read(struct argument_list arguments)
{
    const char *name = find_text(arguments, "Collective name");
    const char *dtype = find_text(arguments, "dtype");
    struct collective_call call = {.operation = COMMUNICATION_NONE};

    if (!name)
        return call;
    call.operation = communication_named(name);
    call.ranks = (int)find_count(arguments, ARGUMENT_GROUP_SIZE, GROUP_SIZE_MAX);
    call.bytes = dtype ? count_elements(arguments, &call) * element_size(dtype) : 0;
    call.group = find_group(arguments);
    call.sequence = call.group ? (int32_t)find_count(arguments, "Seq", INT32_MAX) : 0;
    return call;
}

/* Whether an event's bytes are only one rank's part of the buffer. */
static bool has_one_part(const struct slice *call, enum communication operation)
{
    return operation == COMMUNICATION_ALL_GATHER ||
           (call->kind == EVENT_NCCL &&
            (operation == COMMUNICATION_REDUCE_SCATTER || operation == COMMUNICATION_ALL_TO_ALL));
}

struct collective_call collective_call_of(const struct slices *slices, const struct slice *call,
                                          int world)
{
    enum communication operation = slices_name(slices, call)->communication;
    int ranks = (int)find_count(arguments_get(&slices->tables->arguments, call->arguments),
                                ARGUMENT_GROUP_SIZE, GROUP_SIZE_MAX);
    int64_t bytes = call->bytes > 0 && call->bytes <= ELEMENTS_MAX ? call->bytes : 0;

    if (!ranks && call->mpi.communicator == 0 && world > 0 && world <= GROUP_SIZE_MAX)
        ranks = world;
    return (struct collective_call){
        operation, ranks, has_one_part(call, operation) ? bytes * ranks : bytes,
        (uint64_t)(uint32_t)(call->mpi.communicator + 1U), MAX(call->mpi.sequence, 0)};
}
