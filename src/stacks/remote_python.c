#include "stacks/remote_python.h"

#include "base/clock.h"
#include "base/text.h"
#include "cpython/code.h"

/* What a walk may take at the first attempt: this, and more for each frame. */
#define WALK_TIME (50 * MICROSECOND)
#define FRAME_TIME (5 * MICROSECOND)

enum { ATTEMPTS = 16, INTERPRETERS_MAX = 64, THREADS_MAX = 1 << 14 };

/* Where glibc's pthread_t points, the thread's id is this far in. */
#ifdef __x86_64__
enum { PTHREAD_TID = 720 };
#else
enum { PTHREAD_TID = 208 };
#endif

struct view {
    struct python_process process;
    struct remote_python *python;
};

/* The program comes first, as it does for the loader. */
static uintptr_t find_symbol(struct python_process *process, const char *symbol)
{
    struct remote_python *python = ((struct view *)process)->python;

    FOR_EACH(mapping, python->map->list) {
        const char *name = text_basename(mapping->path);
        bool may_have_it = mapping == python->map->list.at || text_after(name, "python") ||
                           text_after(name, "libpython") || text_after(name, "libpypy");
        const struct symbol_file *file =
            may_have_it ? code_map_file(python->map, mapping, python->files) : NULL;
        python->awaits_file |= may_have_it && !file && python->files->timed_out;
        uint64_t address = file ? elf_symbols_named(&file->symbols, symbol) : 0;
        if (address)
            return address + mapping->bias;
    }
    return 0;
}

static bool read_memory(struct python_process *process, uintptr_t address, void *bytes, size_t size)
{
    return remote_memory_read(((struct view *)process)->python->memory, address, bytes, size);
}

static struct view view_of(struct remote_python *python)
{
    return (struct view){{find_symbol, read_memory}, python};
}

void remote_python_identify(struct remote_python *python)
{
    struct view view = view_of(python);

    python->awaits_file = false;
    if (python->support == PYTHON_ABSENT)
        python->support = python_identify(&view.process, &python->interpreter);
}

static uint64_t word(struct remote_python *python, uint64_t object, uint32_t offset)
{
    return remote_memory_word(python->memory, object + offset);
}

static uint64_t first_interpreter(struct remote_python *python)
{
    return word(python, python->interpreter.runtime,
                python->interpreter.layout.runtime_interpreter);
}

bool remote_python_applies(struct remote_python *python)
{
    return python->support == PYTHON_UNKNOWN ||
           (python->support == PYTHON_KNOWN && first_interpreter(python));
}

static uint32_t id_of(struct remote_python *python, uint64_t state)
{
    const struct python_layout *layout = &python->interpreter.layout;
    uint64_t id = word(python, state, layout->thread_id);

    return (uint32_t)(layout->minor <= 11 ? word(python, id, PTHREAD_TID) : id);
}

static uint64_t innermost_frame(struct remote_python *python, uint64_t state)
{
    const struct python_layout *layout = &python->interpreter.layout;
    uint64_t frame = word(python, state, layout->thread_frame);

    return frame && python_has_c_frames(layout) ? word(python, frame, layout->c_frame_frame)
                                                : frame;
}

/* The state of a thread that is starting has its creator's id, and no frame. */
static void list_threads(struct remote_python *python)
{
    const struct python_layout *layout = &python->interpreter.layout;
    uint64_t interpreter = first_interpreter(python);

    map_clear(&python->threads);
    for (int interpreters = 0, threads = 0; interpreter && interpreters++ < INTERPRETERS_MAX;
         interpreter = word(python, interpreter, layout->interpreter_next)) {
        for (uint64_t state = word(python, interpreter, layout->interpreter_thread);
             state && threads++ < THREADS_MAX; state = word(python, state, layout->thread_next)) {
            int64_t *known = map_get_or_add(&python->threads, id_of(python, state));
            *known = *known && !innermost_frame(python, state) ? *known : (int64_t)state;
        }
    }
}

static uint64_t listed_state(struct remote_python *python, int thread)
{
    const int64_t *state = map_find(&python->threads, (uint32_t)thread);

    return state && id_of(python, (uint64_t)*state) == (uint32_t)thread &&
                   innermost_frame(python, (uint64_t)*state)
               ? (uint64_t)*state
               : 0;
}

/* A frame that has returned or yielded loses its caller, and then looks like a whole stack. */
static bool can_be_outermost(const struct python_layout *layout, uint8_t owner)
{
    return layout->minor == 9    ? owner != 0 /* f_executing */
           : layout->minor == 10 ? owner == 0 /* FRAME_EXECUTING */
           : layout->minor == 11 ? owner != PYTHON_OWNED_BY_GENERATOR
                                 : owner >= PYTHON_OWNED_BY_C;
}

/* Follows only the links, to be done before they change. Returns the depth, or 0. */
static size_t walk(struct remote_python *python, uint64_t frame,
                   struct python_frame frames[STACK_DEPTH_MAX], int64_t *read_at)
{
    const struct python_layout *layout = &python->interpreter.layout;
    uint64_t marked = 0; /* a frame that a cycle would come back to (Brent's method) */
    size_t depth = 0;
    uint8_t owner = 0;

    for (size_t steps = 1; frame && depth < STACK_DEPTH_MAX; steps++) {
        if (frame == marked ||
            !remote_memory_read(python->memory, frame + layout->frame_owner, &owner, 1))
            return 0;
        *read_at = steps == 1 ? clock_now() : *read_at;
        marked = steps & (steps - 1) ? marked : frame;
        if (!python_has_light_frames(layout) || owner < PYTHON_OWNED_BY_C)
            frames[depth++] = (struct python_frame){word(python, frame, layout->frame_code) &
                                                        ~(uint64_t)PYTHON_CODE_TAG_BITS,
                                                    word(python, frame, layout->frame_position)};
        frame = word(python, frame, layout->frame_caller);
    }
    return frame || can_be_outermost(layout, owner) ? depth : 0;
}

static uint32_t add_frames(struct remote_python *python, const struct python_frame *frames,
                           size_t depth, struct stack_table *stacks)
{
    struct view view = view_of(python);
    struct python_place place;
    uint32_t stack = 0;

    while (depth-- > 0) {
        if (!python_locate(&view.process, &python->interpreter, frames[depth], &place))
            return 0;
        if (place.line > 0)
            stack = stacks_add(stacks,
                               (struct stack_frame){stack, place.line, place.function, place.file});
    }
    return stack;
}

/* If the walk was held up, its inner frames may be from one call and its outer ones from the next.
 */
static uint32_t read_stack(struct remote_python *python, uint64_t state, struct stack_table *stacks,
                           int64_t *read_at)
{
    struct python_frame frames[STACK_DEPTH_MAX];
    uint32_t stack = 0;

    for (int attempt = 1; !stack && attempt <= ATTEMPTS; attempt++) {
        int64_t began = clock_now();
        remote_memory_begin(python->memory, python->memory->fd);
        size_t depth = walk(python, innermost_frame(python, state), frames, read_at);
        if (clock_now() - began < attempt * (WALK_TIME + (int64_t)depth * FRAME_TIME))
            stack = add_frames(python, frames, depth, stacks);
    }
    return stack;
}

uint32_t remote_python_stack(struct remote_python *python, int thread, int64_t now,
                             struct stack_table *stacks, int64_t *read_at)
{
    uint64_t state = python->support == PYTHON_KNOWN ? listed_state(python, thread) : 0;

    if (!state && python->support == PYTHON_KNOWN && python->listed_at != now) {
        list_threads(python);
        python->listed_at = now;
        state = listed_state(python, thread);
    }
    return state ? read_stack(python, state, stacks, read_at) : 0;
}

void remote_python_free(struct remote_python *python)
{
    map_free(&python->threads);
}
