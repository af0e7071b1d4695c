#include "stacks/stack_reader.h"

#include <unistd.h>

#include "stacks/unwinder.h"

struct live_stack {
    struct stack_memory stack;
    struct remote_memory *memory;
};

static bool refresh(struct stack_reader *reader)
{
    if (!code_map_refresh(&reader->map))
        return false;
    remote_python_identify(&reader->python);
    return true;
}

void stack_reader_open(struct stack_reader *reader, struct stack_reading *shared, int pid,
                       int memory)
{
    *reader = (struct stack_reader){
        shared, memory, .map.pid = pid,
        .python = {.map = &reader->map, .files = &shared->files, .memory = &shared->memory}};
    remote_memory_begin(&shared->memory, memory);
    refresh(reader);
}

bool stack_reader_begin(struct stack_reader *reader)
{
    remote_memory_begin(&reader->shared->memory, reader->memory);
    if (reader->python.awaits_file)
        remote_python_identify(&reader->python);
    return remote_python_applies(&reader->python);
}

static uint64_t live_word(struct stack_memory *stack, uint64_t address)
{
    return remote_memory_word(((struct live_stack *)stack)->memory, address);
}

static uint32_t add_frames(const struct unwound *unwound, struct stack_table *stacks)
{
    uint32_t stack = 0;

    for (size_t i = unwound->depth; i-- > 0;) {
        const struct code_mapping *mapping = unwound->frames[i].mapping;
        stack =
            mapping->file
                ? symbol_file_add_frames(mapping->file, unwound->frames[i].address - mapping->bias,
                                         stacks, stack)
                : stacks_add(stacks, (struct stack_frame){stack, -1, "(unknown)", mapping->path});
    }
    return stack;
}

static bool is_drivers_thread(const struct unwound *unwound)
{
    size_t at = unwound->depth - 1;

    if (unwound->depth == 0 || !unwound->frames[at].mapping->is_c_library)
        return false; /* The unwinding did not reach the thread's start. */
    while (at > 0 && unwound->frames[at].mapping->is_c_library)
        at--;
    return unwound->frames[at].mapping->is_gpu_driver;
}

struct native_stack stack_reader_unwind(struct stack_reader *reader, struct registers registers,
                                        struct stack_memory *copy, int64_t time, bool only_caller)
{
    struct stack_reading *shared = reader->shared;
    struct live_stack live = {{live_word}, &shared->memory};
    struct unwinder unwinder = {&reader->map, &shared->files, &shared->memory,
                                copy ? copy : &live.stack};
    struct unwound unwound;
    struct native_stack found = {0};

    /* A copy that is older than the map may be of a library that has since been replaced. */
    if (copy && time < reader->map.read_at)
        return found;
    bool is_current = unwinder_run(&unwinder, registers, only_caller, &unwound);
    if (!is_current && !copy && refresh(reader))
        is_current = unwinder_run(&unwinder, registers, only_caller, &unwound);
    bool is_named = !only_caller && !is_drivers_thread(&unwound);
    for (size_t i = 0; i < unwound.depth; i++) {
        found.is_in_driver |= unwound.frames[i].mapping->is_gpu_driver;
        /* Another library may have come and gone there since the map was read. */
        is_named &= !(copy && unwound.frames[i].mapping->is_contested);
    }
    found.stack = is_named ? add_frames(&unwound, &shared->stacks) : 0;
    found.may_be_partial = !is_current || shared->files.timed_out;
    if (!is_current)
        refresh(reader);
    return found;
}

void stack_reader_close(struct stack_reader *reader)
{
    remote_python_free(&reader->python);
    code_map_free(&reader->map);
    close(reader->memory);
}
