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

/* Whether an address follows a call that could have been of this function. A call through a pointer
 * or a linker's stub does not show its target, but is taken not to be recursive. */
static bool may_return_from(const struct unwinder *unwinder, uint64_t address, uint64_t function)
{
    uint8_t code[7];
    int32_t distance;
    bool is_call = false;

    if (!code_map_find(unwinder->map, address) ||
        !remote_memory_read(unwinder->code, address - sizeof code, code, sizeof code))
        return false;
    memcpy(&distance, code + 3, sizeof distance);
    if (code[2] == CALL_RELATIVE) {
        uint64_t target = function_at(unwinder, address + (uint64_t)(int64_t)distance);
        if (target)
            return target == function;
        is_call = true;
    }
    for (size_t i = 0; i + 1 < sizeof code; i++)
        is_call |= code[i] == CALL_INDIRECT && (code[i + 1] >> 3 & 7) == 2;
    return is_call && (!function || function_at(unwinder, address - 1) != function);
}

/* The kernel shows only a blocked thread's pc and stack pointer. A frame pointer is a multiple of
 * 16, and its function's return address lies just above it. */
static uint64_t search_for_fp(const struct unwinder *unwinder, struct registers registers)
{
    uint64_t function = function_at(unwinder, registers.pc - 1);

    for (uint64_t fp = (registers.sp + 15) / 16 * 16; fp < registers.sp + SEARCHED_BYTES;
         fp += 16) {
        if (may_return_from(unwinder, unwinder->stack->word(unwinder->stack, fp + 8), function))
            return fp;
    }
    return 0;
}

/* The vDSO has no file, but it keeps frame pointers. */
static bool leave_vdso(const struct unwinder *unwinder, struct registers *registers)
{
    struct stack_memory *stack = unwinder->stack;
    uint64_t fp = registers->fp;

    *registers = (struct registers){stack->word(stack, fp + 8), fp + 16, stack->word(stack, fp)};
    return fp != 0;
}

static bool step(const struct unwinder *unwinder, struct code_mapping *mapping, uint64_t address,
                 struct registers *registers)
{
    const struct symbol_file *file = code_map_file(unwinder->map, mapping, unwinder->files);

    if (!file)
        return text_equal(mapping->path, "[vdso]") && leave_vdso(unwinder, registers);
    address -= mapping->bias;
    enum frame_step result = call_frames_step(file->frames, address, unwinder->stack, registers);
    if (result == STEP_NEEDS_FP && (registers->fp = search_for_fp(unwinder, *registers)))
        result = call_frames_step(file->frames, address, unwinder->stack, registers);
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
            !step(unwinder, mapping, address, &registers))
            break;
    }
    return true;
}
