#include "stacks/call_frames.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include "base/map.h"
#include "base/memory.h"

enum { DWARF_FP = 6, DWARF_SP = 7, DWARF_PC = 16, RULES_MAX = 1 << 16 };

/* Where a value is: at an offset from a register or from the canonical frame address (CFA). */
struct location {
    enum { NOWHERE, FROM_SP, FROM_FP, FROM_CFA } base;
    bool is_indirect; /* the place holds the value's address, as when a stack was realigned */
    int64_t offset;
};

struct rule {
    struct location cfa, pc, fp;
};

struct call_frames {
    Elf *elf;
    Dwarf_CFI *tables;
    ARRAY(struct rule) rules; /* libdw takes microseconds to work one out */
    struct map by_address;
};

struct call_frames *call_frames_read(int fd)
{
    struct call_frames *frames = memory_new(sizeof *frames);
    GElf_Ehdr header;

    elf_version(EV_CURRENT);
    frames->elf = elf_begin(fd, ELF_C_READ, NULL);
    if (gelf_getehdr(frames->elf, &header) && header.e_machine == EM_X86_64)
        frames->tables = dwarf_getcfi_elf(frames->elf);
    if (frames->tables && elf_cntl(frames->elf, ELF_C_FDDONE) == 0)
        return frames;
    call_frames_free(frames);
    return NULL;
}

static struct location from_register(uint64_t number, uint64_t offset)
{
    return (struct location){number == DWARF_SP   ? FROM_SP
                             : number == DWARF_FP ? FROM_FP
                                                  : NOWHERE,
                             false, (int64_t)offset};
}

/* These are all the forms that compilers give ordinary functions. */
static struct location understand(const Dwarf_Op *operations, size_t count)
{
    struct location location = {.base = NOWHERE};

    for (size_t i = 0; i < count; i++) {
        const Dwarf_Op *operation = &operations[i];
        if (operation->atom == DW_OP_call_frame_cfa)
            location = (struct location){.base = FROM_CFA};
        else if (operation->atom == DW_OP_bregx)
            location = from_register(operation->number, operation->number2);
        else if (operation->atom == DW_OP_breg0 + DWARF_PC)
            break; /* In a linker's stub, the rest matters only while a symbol is first bound. */
        else if (operation->atom >= DW_OP_breg0 && operation->atom <= DW_OP_breg31)
            location = from_register(operation->atom - DW_OP_breg0, operation->number);
        else if (operation->atom == DW_OP_plus_uconst && !location.is_indirect)
            location.offset = (int64_t)((uint64_t)location.offset + operation->number);
        else if (operation->atom == DW_OP_deref && !location.is_indirect)
            location.is_indirect = true;
        else
            return (struct location){.base = NOWHERE};
    }
    return location;
}

static struct location find_saved(Dwarf_Frame *frame, int number)
{
    Dwarf_Op room[3], *operations;
    size_t count;

    return dwarf_frame_register(frame, number, room, &operations, &count) == 0
               ? understand(operations, count)
               : (struct location){.base = NOWHERE};
}

static struct rule work_out(Dwarf_CFI *tables, uint64_t address)
{
    struct rule rule = {0};
    Dwarf_Frame *frame = NULL;
    Dwarf_Op *operations;
    size_t count;

    if (dwarf_cfi_addrframe(tables, address, &frame) == 0 &&
        dwarf_frame_cfa(frame, &operations, &count) == 0)
        rule = (struct rule){understand(operations, count), find_saved(frame, DWARF_PC),
                             find_saved(frame, DWARF_FP)};
    free(frame);
    return rule;
}

static struct rule find_rule(struct call_frames *frames, uint64_t address)
{
    if (frames->rules.count == RULES_MAX) {
        frames->rules.count = 0;
        map_clear(&frames->by_address);
    }
    int64_t *count = map_get_or_add(&frames->by_address, address & INT64_MAX);
    if (*count == 0) {
        ARRAY_PUSH(frames->rules, work_out(frames->tables, address));
        *count = (int64_t)frames->rules.count;
    }
    return frames->rules.at[*count - 1];
}

/* 0 if it is unknown. */
static uint64_t locate(struct location location, const struct registers *registers, uint64_t cfa,
                       struct stack_memory *stack)
{
    uint64_t base = (uint64_t[]){0, registers->sp, registers->fp, cfa}[location.base];
    uint64_t address = base ? base + (uint64_t)location.offset : 0;

    return location.is_indirect ? stack->word(stack, address) : address;
}

enum frame_step call_frames_step(struct call_frames *frames, uint64_t address,
                                 struct stack_memory *stack, struct registers *registers)
{
    struct rule rule = frames ? find_rule(frames, address) : (struct rule){0};

    if (rule.cfa.base != NOWHERE && rule.pc.base == NOWHERE)
        return STEP_OUTERMOST;
    if (rule.cfa.base == FROM_FP && !registers->fp)
        return STEP_NEEDS_FP;
    uint64_t cfa = locate(rule.cfa, registers, 0, stack);
    uint64_t saved_fp = locate(rule.fp, registers, cfa, stack);
    uint64_t pc = stack->word(stack, locate(rule.pc, registers, cfa, stack));
    if (cfa <= registers->sp || !pc)
        return STEP_FAILED;
    /* In an epilogue the frame pointer has been popped, though the tables say that it is saved. */
    *registers = (struct registers){
        pc, cfa, saved_fp >= registers->sp ? stack->word(stack, saved_fp) : registers->fp};
    return STEP_DONE;
}

void call_frames_free(struct call_frames *frames)
{
    if (!frames)
        return;
    dwarf_cfi_end(frames->tables);
    elf_end(frames->elf);
    free(frames->rules.at);
    map_free(&frames->by_address);
    free(frames);
}
