#include "probe/stacks/python_stack.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "cpython/code.h"
#include "probe/core/frame_tree.h"
#include "probe/core/string_pool.h"

enum { DEPTH_MAX = 256 }; /* the innermost are kept */

static struct python_interpreter python;
static enum python_support support;
static int (*is_initialized)(void);
static const char *(*thread_state)(void);

static void *look_up(const char *symbol)
{
    void *address = dlsym(RTLD_DEFAULT, symbol);

    if (!address)
        dlerror();
    return address;
}

static uintptr_t find_here(struct python_process *process, const char *symbol)
{
    (void)process;
    return (uintptr_t)look_up(symbol);
}

static bool read_here(struct python_process *process, uintptr_t address, void *bytes, size_t size)
{
    (void)process;
    memcpy(bytes, (const void *)address, size); /* NOLINT(*-int-to-ptr) */
    return true;
}

static struct python_process here = {find_here, read_here};

void python_stack_start(void)
{
    support = python_identify(&here, &python);
    *(void **)&is_initialized = look_up("Py_IsInitialized");
    *(void **)&thread_state = look_up("PyGILState_GetThisThreadState");
}

bool python_stack_applies(void)
{
    return support != PYTHON_ABSENT && (!is_initialized || is_initialized());
}

static inline uint64_t word_at(const char *object, size_t offset)
{
    uint64_t word;

    memcpy(&word, object + offset, sizeof word);
    return word;
}

static inline const char *pointer_at(const char *object, size_t offset)
{
    return (const char *)(uintptr_t)word_at(object, offset); /* NOLINT(*-int-to-ptr) */
}

/* NULL if the frame runs no Python code. */
static inline const char *code_of(const char *frame)
{
    const struct python_layout *layout = &python.layout;
    const char *code = pointer_at(frame, layout->frame_code);

    if (python_has_light_frames(layout) && frame[layout->frame_owner] >= PYTHON_OWNED_BY_C)
        return NULL;
    code -= (uintptr_t)code & PYTHON_CODE_TAG_BITS;
    return word_at(code, PYTHON_TYPE) == python.code_type ? code : NULL;
}

static inline uint64_t position_of(const char *frame)
{
    uint64_t word = word_at(frame, python.layout.frame_position);
    return python_has_light_frames(&python.layout) ? word : (uint32_t)word;
}

/* A weak hash, since every call takes one for each frame. It reads up to 31 bytes before `text`. */
static inline uint64_t fold(const char *text, size_t size)
{
    typedef uint64_t word_pair __attribute__((vector_size(16)));
    word_pair sum = {size}, low, high;

    for (const char *end = text + size; end > text; end -= 2 * sizeof sum) {
        memcpy(&low, end - 2 * sizeof sum, sizeof sum);
        memcpy(&high, end - sizeof sum, sizeof sum);
        sum += sum + low - high;
    }
    return sum[0] + 9 * sum[1];
}

/* Python's own hash of a str if it has cached that, which before 3.13 it seldom has for a path.
 * The 31 bytes before the text are in the header, past the reference count. */
static inline uint64_t hash_of(const char *text)
{
    uint64_t hash = word_at(text, PYTHON_HASH);
    unsigned state = (uint8_t)text[PYTHON_STR_STATE];

    if (hash != UINT64_MAX || !(state & PYTHON_STR_COMPACT))
        return hash;
    if (state & PYTHON_STR_ASCII)
        return fold(text + python.layout.ascii_text, word_at(text, PYTHON_SIZE));
    return fold(text + python_wide_text(&python.layout),
                word_at(text, PYTHON_SIZE) * (state >> PYTHON_STR_WIDTH_SHIFT & 7));
}

/* A new code object often has a freed one's address, and so have its parts. So this takes in its
 * names and its line table. Of that, which may be long, it takes the end and the cached hash: from
 * 3.10, Python hashes each table that it compiles. */
static inline uint64_t fingerprint(const char *frame, const char *code)
{
    const struct python_layout *layout = &python.layout;
    const char *lines = pointer_at(code, layout->code_line_table);
    size_t size = word_at(lines, PYTHON_SIZE);
    uint64_t hashes = hash_of(pointer_at(code, layout->code_name)) + word_at(lines, PYTHON_HASH);
    uint64_t key =
        cache_key(hash_of(pointer_at(code, layout->code_file)), (uintptr_t)code + hashes);

    key = cache_key(key, word_at(lines, PYTHON_BYTES + size - 8));
    return cache_key(key, word_at(code, layout->code_first_line) << 32 | size) + position_of(frame);
}

struct slow_path {
    struct python_frame frames[DEPTH_MAX];
    uint64_t keys[DEPTH_MAX];
    struct python_place place;
};

/* Each frame's key takes in its callers', so only the frames that are new need to be named. */
static uint32_t add_frames(struct writer *writer, struct slow_path *path, size_t depth)
{
    uint32_t stack = 0;

    for (uint64_t key = 1; depth-- > 0;) {
        key = cache_key(key, path->keys[depth]);
        uint32_t known = (uint32_t)cache_get(&writer->stacks, key);
        if (!known && !python_locate(&here, &python, path->frames[depth], &path->place))
            return 0;
        if (!known && path->place.line == 0)
            continue;
        stack = known ? known
                      : frame_tree_add((struct probe_frame){
                            stack, path->place.line, string_pool_add(path->place.function)->text,
                            string_pool_add(path->place.file)->text});
        if (!stack)
            return 0;
        writer_remember(writer, key, stack);
    }
    return stack;
}

/* The job's thread may have a small stack, so the room is allocated. */
static uint32_t add_stack(struct writer *writer, const char *frame, uint64_t key)
{
    int saved = errno;
    struct slow_path *path = malloc(sizeof *path);
    size_t depth = 0;

    for (; path && frame && depth < DEPTH_MAX;
         frame = pointer_at(frame, python.layout.frame_caller)) {
        const char *code = code_of(frame);
        if (!code)
            continue;
        path->frames[depth] = (struct python_frame){(uintptr_t)code, position_of(frame)};
        path->keys[depth++] = fingerprint(frame, code);
    }
    uint32_t stack = add_frames(writer, path, depth);
    if (stack)
        writer_remember(writer, key, stack);
    free(path);
    errno = saved;
    return stack;
}

uint32_t python_stack_take(struct writer *writer)
{
    const struct python_layout *layout = &python.layout;
    const char *thread = support == PYTHON_KNOWN && thread_state ? thread_state() : NULL;
    const char *innermost = thread ? pointer_at(thread, layout->thread_frame) : NULL;
    uint64_t key = 0;
    size_t depth = 0;

    if (innermost && python_has_c_frames(layout))
        innermost = pointer_at(innermost, layout->c_frame_frame);
    for (const char *frame = innermost; frame && depth < DEPTH_MAX;
         frame = pointer_at(frame, layout->frame_caller)) {
        const char *code = code_of(frame);
        if (code) {
            key = cache_key(key, fingerprint(frame, code));
            depth++;
        }
    }
    uint32_t known = (uint32_t)cache_get(&writer->stacks, key);
    return known || depth == 0 ? known : add_stack(writer, innermost, key);
}
