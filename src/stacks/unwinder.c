#include "stacks/unwinder.h"

#include <string.h>

#include "base/text.h"

enum { SEARCHED_BYTES = 64 << 10, CALL_RELATIVE = 0xe8, CALL_INDIRECT = 0xff };

/* The start of the function at an address, or 0. */
static uint64_t function_at(const struct unwinder *unwinder, uint64_t address)
{
    struct code_mapping *mapping = code_map_find(unwinder->map, address);
    const struct symbol_file *file =
        mapping ? code_map_file(unwinder->map, mapping, unwinder->files) : NULL;
    uint64_t offset;

    return file && elf_symbols_find(&file->symbols, address - mapping->bias, &offset)
               ? address - offset
               : 0;
}

/* Whether an address follows a call. `target` is 0 unless the call shows which function it calls.
 */
static bool follows_call(const struct unwinder *unwinder, uint64_t address, uint64_t *target)
{
    uint8_t code[7];
    int32_t distance;
    bool is_indirect = false;

    *target = 0;
    if (!code_map_find(unwinder->map, address) ||
        !remote_memory_read(unwinder->code, address - sizeof code, code, sizeof code))
        return false;
    memcpy(&distance, code + 3, sizeof distance);
    if (code[2] == CALL_RELATIVE)
        *target = address + (uint64_t)(int64_t)distance;
    for (size_t i = 0; i + 1 < sizeof code; i++)
        is_indirect |= code[i] == CALL_INDIRECT && (code[i + 1] >> 3 & 7) == 2;
    return *target || is_indirect;
}

/* The vDSO has no file, but it keeps frame pointers. */
static enum frame_step leave_vdso(const struct unwinder *unwinder, struct registers *registers)
{
    struct stack_memory *stack = unwinder->stack;
    uint64_t fp = registers->fp;

    *registers = (struct registers){stack->word(stack, fp + 8), fp + 16, stack->word(stack, fp)};
    return registers->pc ? STEP_DONE : STEP_FAILED;
}

static enum frame_step step(const struct unwinder *unwinder, uint64_t address,
                            struct registers *registers)
{
    struct code_mapping *mapping = code_map_find(unwinder->map, address);
    const struct symbol_file *file =
        mapping ? code_map_file(unwinder->map, mapping, unwinder->files) : NULL;

    if (file)
        return call_frames_step(file->frames, address - mapping->bias, unwinder->stack, registers);
    return mapping && text_equal(mapping->path, "[vdso]") ? leave_vdso(unwinder, registers)
                                                          : STEP_FAILED;
}

static bool reaches_outermost(const struct unwinder *unwinder, struct registers registers)
{
    enum frame_step result = STEP_DONE;

    for (size_t depth = 0; result == STEP_DONE && depth < 4 * UNWOUND_MAX; depth++)
        result = step(unwinder, registers.pc - 1, &registers);
    return result == STEP_OUTERMOST;
}

/* The kernel shows only a blocked thread's pc and stack pointer. A frame pointer is a multiple of
 * 16, and its function's return address lies just above it. But a frame also holds what earlier
 * calls left there. So the best is an address that follows a call of this very function. A call
 * through a pointer or a jump does not show that, and then the frames must lead to the thread's
 * start. */
static uint64_t search_for_fp(const struct unwinder *unwinder, struct registers registers)
{
    uint64_t function = function_at(unwinder, registers.pc - 1), plausible = 0, target;

    for (uint64_t fp = (registers.sp + 15) / 16 * 16;
         fp < registers.sp + SEARCHED_BYTES && (function || !plausible); fp += 16) {
        uint64_t address = unwinder->stack->word(unwinder->stack, fp + 8);
        if (!follows_call(unwinder, address, &target))
            continue;
        if (function && target == function)
            return fp;
        registers.fp = fp;
        if (!plausible && (!function || function_at(unwinder, address - 1) != function) &&
            reaches_outermost(unwinder, registers))
            plausible = fp;
    }
    return plausible;
}

static bool step_or_search(const struct unwinder *unwinder, uint64_t address,
                           struct registers *registers)
{
    enum frame_step result = step(unwinder, address, registers);

    if (result == STEP_NEEDS_FP && (registers->fp = search_for_fp(unwinder, *registers)))
        result = step(unwinder, address, registers);
    return result == STEP_DONE;
}

static bool is_listed(const struct unwound *unwound, const struct code_mapping *mapping)
{
    for (size_t i = 0; i < unwound->depth; i++) {
        if (unwound->frames[i].mapping == mapping)
            return true;
    }
    return false;
}

bool unwinder_run(const struct unwinder *unwinder, struct registers registers, bool only_caller,
                  struct unwound *unwound)
{
    for (unwound->depth = 0; unwound->depth < UNWOUND_MAX;) {
        uint64_t address = registers.pc - (unwound->depth > 0);
        struct code_mapping *mapping = code_map_find(unwinder->map, address);
        if (!mapping ||
            (!is_listed(unwound, mapping) && !code_map_still_has(unwinder->map, mapping)))
            return false;
        unwound->frames[unwound->depth++] = (struct native_frame){mapping, address};
        if ((only_caller && !mapping->is_c_library) ||
            !step_or_search(unwinder, address, &registers))
            break;
    }
    return true;
}
