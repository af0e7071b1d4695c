/* NVTX: every executable or library that uses it has a table of its own, which we fill in. A
 * domain's or a registered string's handle is its struct pooled_string. */
#include <wchar.h>

#include "base/utf8.h"
#include "probe/core/capture_range.h"
#include "probe/core/probe.h"
#include "probe/core/shared_memory.h"
#include "probe/core/string_pool.h"
#include "probe/core/writer.h"
#include "probe/nvtx/nccl.h"

enum { WIDE_TEXT_MAX = 2048 };

/* The id of a range that opened the capture. */
#define TRIGGERING (UINT64_C(1) << 63)

static _Atomic uint64_t last_id;
static const struct pooled_string *_Atomic nccl_domain;

struct narrowed {
    char text[WIDE_TEXT_MAX];
};

static const char *narrow(const wchar_t *wide, struct narrowed *room)
{
    char *to = room->text;

    while (wide && *wide && to < room->text + sizeof room->text - UTF8_CHARACTER_MAX - 1)
        to = utf8_put(to, (uint32_t)*wide++);
    *to = '\0';
    return room->text;
}

static const char *text_of(const struct nvtx_attributes *attributes, struct narrowed *room)
{
    if (!attributes || !attributes->message)
        return "";
    switch (attributes->message_type) {
    case NVTX_NARROW:
        return attributes->message;
    case NVTX_WIDE:
        return narrow(attributes->message, room);
    case NVTX_REGISTERED:
        return ((const struct pooled_string *)attributes->message)->text;
    default:
        return "";
    }
}

static struct probe_payload payload_of(const struct nvtx_attributes *attributes)
{
    switch (attributes->payload_type) {
    case NVTX_UINT64:
        if (attributes->uint64 > INT64_MAX)
            return (struct probe_payload){PAYLOAD_REAL, .real = (double)attributes->uint64};
        /* fall through */
    case NVTX_INT64:
        return (struct probe_payload){PAYLOAD_INTEGER, .integer = attributes->int64};
    case NVTX_UINT32:
        return (struct probe_payload){PAYLOAD_INTEGER, .integer = attributes->uint32};
    case NVTX_INT32:
        return (struct probe_payload){PAYLOAD_INTEGER, .integer = attributes->int32};
    case NVTX_DOUBLE:
        return (struct probe_payload){PAYLOAD_REAL, .real = attributes->real64};
    case NVTX_FLOAT:
        return (struct probe_payload){PAYLOAD_REAL, .real = attributes->real32};
    default:
        return (struct probe_payload){PAYLOAD_NONE, .integer = 0};
    }
}

/* Sends the number that the next range or mark carries, if it has one. False if there was no room.
 */
static inline bool send_payload(struct writer *writer, const struct nvtx_attributes *attributes)
{
    if (!attributes || !attributes->payload_type)
        return true;
    struct probe_payload payload = payload_of(attributes);
    uint64_t *at = writer_reserve(writer, 2);
    if (!at)
        return false;
    at[0] = probe_word(OP_PAYLOAD, payload.type, 0);
    at[1] = (uint64_t)payload.integer;
    writer_commit(writer, at + 2);
    return true;
}

static inline int name_in(struct writer *writer, const struct pooled_string *domain,
                          const char *text)
{
    return writer_name(writer, domain ? domain->text : NULL, text ? text : "");
}

/* The setting is "NAME", "NAME@DOMAIN" or "NAME@*". */
static bool is_trigger(const struct pooled_string *domain, const char *text)
{
    size_t length = text ? strlen(text) : 0;

    if (probe_settings.trigger != TRIGGER_NVTX || !text ||
        strncmp(probe_settings.range, text, length) != 0)
        return false;
    const char *rest = probe_settings.range + length;
    return !*rest || strcmp(rest, "@*") == 0 ||
           (*rest == '@' && domain && strcmp(rest + 1, domain->text) == 0);
}

static inline bool enter_domain(struct writer *writer, unsigned number)
{
    if (writer->domain != number && !writer_put(writer, OP_DOMAIN, number, 0))
        return false;
    writer->domain = number;
    return true;
}

static inline int push(const struct pooled_string *domain, const char *text,
                       const struct nvtx_attributes *attributes)
{
    struct writer *writer = writer_current();
    unsigned number = domain ? domain->domain : 0;
    int *depth = &writer->nesting.depth[number];

    if (probe_settings.trigger && !writer->nesting.trigger && is_trigger(domain, text)) {
        writer->nesting.trigger = depth;
        writer->nesting.trigger_depth = *depth;
        capture_range_change(1);
    }
    bool seen = capture_range_is_open();
    int slot = seen ? name_in(writer, domain, text) : 0;
    if (slot >= 0 && enter_domain(writer, number) && send_payload(writer, attributes))
        writer_put(writer, seen ? OP_PUSH : OP_PUSH_UNSEEN, (unsigned)slot, (uint64_t)writer_now());
    return (*depth)++;
}

static inline int pop_in(const struct pooled_string *domain)
{
    struct writer *writer = writer_current();
    unsigned number = domain ? domain->domain : 0;
    int *depth = &writer->nesting.depth[number];

    if (*depth == 0)
        return -1;
    if (!enter_domain(writer, number) || !writer_put(writer, OP_POP, 0, (uint64_t)writer_now()))
        shared_memory_count_dropped();
    if (--*depth == writer->nesting.trigger_depth && depth == writer->nesting.trigger) {
        writer->nesting.trigger = NULL;
        capture_range_change(-1);
    }
    return *depth;
}

static void mark(const struct pooled_string *domain, const char *text,
                 const struct nvtx_attributes *attributes)
{
    struct writer *writer = writer_current();

    if (!capture_range_is_open())
        return;
    int slot = name_in(writer, domain, text);
    if (slot < 0 || !send_payload(writer, attributes) ||
        !writer_put(writer, OP_MARK, (unsigned)slot, (uint64_t)writer_now()))
        shared_memory_count_dropped();
}

static bool put_with_id(enum probe_operation operation, int slot, uint64_t id)
{
    uint64_t *at = slot < 0 ? NULL : writer_reserve(writer_current(), 2);

    if (!at) {
        shared_memory_count_dropped();
        return false;
    }
    at[0] = probe_word(operation, (unsigned)slot, (uint64_t)writer_now());
    at[1] = id & ~TRIGGERING;
    writer_commit(writer_current(), at + 2);
    return true;
}

/* A range that was not recorded has the id 0. */
static uint64_t start(const struct pooled_string *domain, const char *text,
                      const struct nvtx_attributes *attributes)
{
    uint64_t triggering = is_trigger(domain, text) ? TRIGGERING : 0, id = ++last_id;

    if (triggering)
        capture_range_change(1);
    if (!capture_range_is_open())
        return triggering;
    int slot =
        send_payload(writer_current(), attributes) ? name_in(writer_current(), domain, text) : -1;
    return (put_with_id(OP_START, slot, id) ? id : 0) | triggering;
}

static void end(uint64_t id)
{
    if (id & ~TRIGGERING)
        put_with_id(OP_END, 0, id);
    if (id & TRIGGERING)
        capture_range_change(-1);
}

static void name_thread(uint32_t thread, const char *text)
{
    int slot = name_in(writer_current(), NULL, text);

    if (slot >= 0)
        writer_put(writer_current(), OP_THREAD_NAME, (unsigned)slot, thread);
}

static const struct pooled_string *register_string(const struct pooled_string *domain,
                                                   const char *text)
{
    (void)domain;
    return string_pool_add(text ? text : "");
}

/* Past PROBE_DOMAINS, domains keep their names but share their stacks. */
static const struct pooled_string *create_domain(const char *text)
{
    static _Atomic unsigned created;
    struct pooled_string *domain = string_pool_add(text ? text : "");

    if (domain->domain == 0)
        atomic_compare_exchange_strong(&domain->domain, &(unsigned){0},
                                       1 + created++ % (PROBE_DOMAINS - 1));
    if (strcmp(domain->text, "NCCL") == 0)
        nccl_domain = domain;
    return domain;
}

static int push_attributes(const struct pooled_string *domain,
                           const struct nvtx_attributes *attributes)
{
    struct narrowed room;
    int depth = push(domain, text_of(attributes, &room), attributes);

    if (domain && domain == nccl_domain && attributes &&
        attributes->payload_type == NVTX_HAS_PAYLOADS)
        nccl_take_payloads(attributes->payloads, attributes->payload_count);
    return depth;
}

static int pop_payload(const struct pooled_string *domain, const struct nvtx_payload *payloads,
                       size_t count)
{
    if (domain && domain == nccl_domain)
        nccl_take_payloads(payloads, count);
    return pop_in(domain);
}

/* The forms in which NVTX offers each of those. */
/* clang-format off */
typedef const struct pooled_string *domain_t;
typedef const struct nvtx_attributes *attributes_t;

static void mark_in(domain_t d, attributes_t a)      { struct narrowed room; mark(d, text_of(a, &room), a); }
static void mark_ex(attributes_t a)                  { mark_in(NULL, a); }
static void mark_a(const char *text)                 { mark(NULL, text, NULL); }
static void mark_w(const wchar_t *text)              { struct narrowed room; mark(NULL, narrow(text, &room), NULL); }
static uint64_t start_in(domain_t d, attributes_t a) { struct narrowed room; return start(d, text_of(a, &room), a); }
static uint64_t start_ex(attributes_t a)             { return start_in(NULL, a); }
static uint64_t start_a(const char *text)            { return start(NULL, text, NULL); }
static uint64_t start_w(const wchar_t *text)         { struct narrowed room; return start(NULL, narrow(text, &room), NULL); }
static void end_in(domain_t d, uint64_t id)          { (void)d; end(id); }
static int push_ex(attributes_t a)                   { return push_attributes(NULL, a); }
static int push_a(const char *text)                  { return push(NULL, text, NULL); }
static int push_w(const wchar_t *text)               { struct narrowed room; return push(NULL, narrow(text, &room), NULL); }
static int pop(void)                                 { return pop_in(NULL); }
static void name_thread_w(uint32_t id, const wchar_t *text) { struct narrowed room; name_thread(id, narrow(text, &room)); }
static domain_t register_w(domain_t d, const wchar_t *text) { struct narrowed room; return register_string(d, narrow(text, &room)); }
static domain_t create_domain_w(const wchar_t *text) { struct narrowed room; return create_domain(narrow(text, &room)); }

/* A range that begins with payloads has its name inside them, under a schema of the job's own. */
static int push_payload(domain_t d, const void *p, size_t n)       { (void)p, (void)n; return push(d, "(payload)", NULL); }
static uint64_t start_payload(domain_t d, const void *p, size_t n) { (void)p, (void)n; return start(d, "(payload)", NULL); }
static void end_payload(domain_t d, uint64_t id, const void *p, size_t n) { (void)d, (void)p, (void)n; end(id); }

#define HOOK(module, id, function) {module, id, (nvtx_function)(function)}
static const struct {
    int module;
    unsigned id;
    nvtx_function function;
} hooks[] = {
    HOOK(NVTX_CORE,  NVTX_MARK_EX,         mark_ex),
    HOOK(NVTX_CORE,  NVTX_MARK_A,          mark_a),
    HOOK(NVTX_CORE,  NVTX_MARK_W,          mark_w),
    HOOK(NVTX_CORE,  NVTX_START_EX,        start_ex),
    HOOK(NVTX_CORE,  NVTX_START_A,         start_a),
    HOOK(NVTX_CORE,  NVTX_START_W,         start_w),
    HOOK(NVTX_CORE,  NVTX_END,             end),
    HOOK(NVTX_CORE,  NVTX_PUSH_EX,         push_ex),
    HOOK(NVTX_CORE,  NVTX_PUSH_A,          push_a),
    HOOK(NVTX_CORE,  NVTX_PUSH_W,          push_w),
    HOOK(NVTX_CORE,  NVTX_POP,             pop),
    HOOK(NVTX_CORE,  NVTX_NAME_THREAD_A,   name_thread),
    HOOK(NVTX_CORE,  NVTX_NAME_THREAD_W,   name_thread_w),
    HOOK(NVTX_CORE2, NVTX_DOMAIN_MARK,     mark_in),
    HOOK(NVTX_CORE2, NVTX_DOMAIN_START,    start_in),
    HOOK(NVTX_CORE2, NVTX_DOMAIN_END,      end_in),
    HOOK(NVTX_CORE2, NVTX_DOMAIN_PUSH,     push_attributes),
    HOOK(NVTX_CORE2, NVTX_DOMAIN_POP,      pop_in),
    HOOK(NVTX_CORE2, NVTX_REGISTER_A,      register_string),
    HOOK(NVTX_CORE2, NVTX_REGISTER_W,      register_w),
    HOOK(NVTX_CORE2, NVTX_DOMAIN_CREATE_A, create_domain),
    HOOK(NVTX_CORE2, NVTX_DOMAIN_CREATE_W, create_domain_w),
};
/* clang-format on */

/* Returning 0 makes the client turn all its calls into no-ops. */
PROBE_ENTRY int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id))
{
    const struct nvtx_callbacks *callbacks = get_export_table(NVTX_CALLBACKS);

    if (!callbacks || callbacks->size < sizeof *callbacks || !probe_start(PROBE_NVTX))
        return 0;
    for (size_t i = 0; i < sizeof hooks / sizeof *hooks; i++) {
        nvtx_function **table;
        unsigned count;
        if (callbacks->get_table(hooks[i].module, &table, &count) && hooks[i].id < count &&
            table[hooks[i].id])
            *table[hooks[i].id] = hooks[i].function;
    }
    return 1;
}

/* NCCL begins a range with the core call, and ends it with the payload extension's. */
PROBE_ENTRY int InitializeInjectionNvtxExtension(const struct nvtx_module *module)
{
    if (module->id != NVTX_PAYLOAD_MODULE || module->count == 0 ||
        module->segments->count <= NVTX_END_PAYLOAD || !probe_start(PROBE_NVTX))
        return 0;
    nvtx_function *slots = module->segments->slots;
    slots[NVTX_PUSH_PAYLOAD] = (nvtx_function)push_payload;
    slots[NVTX_POP_PAYLOAD] = (nvtx_function)pop_payload;
    slots[NVTX_START_PAYLOAD] = (nvtx_function)start_payload;
    slots[NVTX_END_PAYLOAD] = (nvtx_function)end_payload;
    return 1;
}
