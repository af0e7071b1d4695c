#include "store/event_extras.h"

#include <string.h>

/* A batch is delivered long before its tables are this large, so such a block is not ours. */
enum { TABLE_BYTES_MAX = 64 << 20 };

static void reset(struct extras_coder *coder)
{
    arguments_clear(&coder->arguments);
    stacks_clear(&coder->stacks);
    names_clear(&coder->texts);
    coder->read_texts.count = 0;
    coder->list_numbers.count = coder->stack_numbers.count = 0;
    ARRAY_PUSH(coder->list_numbers, 0);
    ARRAY_PUSH(coder->stack_numbers, 0);
}

static void put_text(struct extras_coder *coder, struct buffer *out, const char *text)
{
    size_t known = coder->texts.list.count;
    uint32_t number = names_add(&coder->texts, text);

    if (number == known)
        buffer_add(&coder->streams[EXTRAS_TEXTS], text, strlen(text) + 1);
    number_add(out, number == known ? 0 : number + 1);
}

static void put_list(struct extras_coder *coder, struct argument_list list)
{
    struct buffer *out = &coder->streams[EXTRAS_LISTS];

    number_add(out, list.count);
    for (const struct argument *argument = list.at; argument < list.at + list.count; argument++) {
        put_text(coder, out, argument->key);
        number_add(out, argument->type);
        if (argument->type == ARGUMENT_TEXT)
            put_text(coder, out, argument->text);
        else /* A real goes as the integer that has its bits. */
            number_add(out, number_zigzag((uint64_t)argument->integer));
    }
}

static void put_frame(struct extras_coder *coder, const struct stack_frame *frame)
{
    struct buffer *out = &coder->streams[EXTRAS_FRAMES];

    number_add(out, frame->caller);
    put_text(coder, out, frame->function);
    put_text(coder, out, frame->file);
    number_add(out, number_zigzag((uint64_t)(int64_t)frame->line));
}

/* Copies the event's list and stack into the block's tables, and writes their numbers there. */
static void put_event(struct extras_coder *coder, const struct events *events,
                      const struct event *event)
{
    while (coder->list_numbers.count <= event->arguments)
        ARRAY_PUSH(coder->list_numbers, 0);
    while (coder->stack_numbers.count <= event->stack)
        ARRAY_PUSH(coder->stack_numbers, 0);
    uint32_t *list = &coder->list_numbers.at[event->arguments],
             *stack = &coder->stack_numbers.at[event->stack];

    if (event->arguments && !*list)
        *list = arguments_copy(&coder->arguments, events->arguments, event->arguments);
    if (event->stack && !*stack)
        *stack = stacks_copy(&coder->stacks, events->stacks, event->stack);
    number_add(&coder->streams[EXTRAS_EVENT_LIST], *list);
    number_add(&coder->streams[EXTRAS_EVENT_STACK], *stack);
}

void event_extras_encode(struct extras_coder *coder, const struct events *events,
                         struct buffer *out)
{
    reset(coder);
    for (size_t i = 0; i < events->count; i++)
        put_event(coder, events, &events->at[i]);
    for (uint32_t list = 1; list <= coder->arguments.ends.count; list++)
        put_list(coder, arguments_get(&coder->arguments, list));
    FOR_EACH(frame, coder->stacks.frames)
        put_frame(coder, frame);
    for (int i = 0; i < EXTRAS_STREAMS; i++)
        stream_add(out, &coder->streams[i]);
}

/* Like number_get(), this marks the stream as failed if the entry is malformed. */
static const char *get_text(struct extras_coder *coder, struct cursor *in, struct cursor *texts)
{
    uint64_t number = number_get(in);
    const uint8_t *end = number ? NULL : memchr(texts->at, 0, (size_t)(texts->end - texts->at));

    if (end && end - texts->at <= EVENT_NAME_MAX) {
        ARRAY_PUSH(coder->read_texts, (const char *)texts->at);
        number = coder->read_texts.count;
        texts->at = end + 1;
    }
    in->failed |= number == 0 || number > coder->read_texts.count;
    return in->failed ? "" : coder->read_texts.at[number - 1];
}

/* Reads the number of a list or a stack, and returns its number in the coder's table. */
static uint32_t get_reference(struct cursor *in, const uint32_t *numbers, size_t count)
{
    uint64_t number = number_get(in);

    in->failed |= number >= count;
    return in->failed ? 0 : numbers[number];
}

static void get_list(struct extras_coder *coder, struct cursor *in, struct cursor *texts)
{
    struct argument items[ARGUMENTS_MAX];
    size_t count = 0;
    uint64_t stored = number_get(in);

    in->failed |=
        stored == 0 || stored > ARGUMENTS_MAX || coder->list_numbers.count > EVENTS_PER_BATCH_MAX;
    for (; stored > 0 && !in->failed; stored--) {
        struct argument *argument = &items[count];
        argument->key = get_text(coder, in, texts);
        uint64_t type = number_get(in);
        if (type == ARGUMENT_TEXT)
            argument->text = get_text(coder, in, texts);
        else
            argument->integer = (int64_t)number_unzigzag(number_get(in));
        /* A later version may have more types. */
        if (type <= ARGUMENT_TEXT)
            items[count++].type = (enum argument_type)type;
    }
    uint32_t number = arguments_add(&coder->arguments, (struct argument_list){count, items});
    ARRAY_PUSH(coder->list_numbers, number);
    in->failed |= arguments_size(&coder->arguments) > TABLE_BYTES_MAX;
}

static void get_frame(struct extras_coder *coder, struct cursor *in, struct cursor *texts)
{
    struct stack_frame frame;

    frame.caller = get_reference(in, coder->stack_numbers.at, coder->stack_numbers.count);
    frame.function = get_text(coder, in, texts);
    frame.file = get_text(coder, in, texts);
    frame.line = (int32_t)number_unzigzag(number_get(in));
    uint32_t number = stacks_add(&coder->stacks, frame);
    ARRAY_PUSH(coder->stack_numbers, number);
    in->failed |= stacks_size(&coder->stacks) > TABLE_BYTES_MAX;
}

static bool has_more(const struct cursor *in)
{
    return !in->failed && in->at < in->end;
}

bool event_extras_decode(struct extras_coder *coder, struct cursor *rest, struct event *events,
                         size_t count)
{
    struct cursor in[EXTRAS_STREAMS];
    bool failed = false;

    reset(coder);
    if (!has_more(rest))
        return true;
    if (!streams_split(rest, in, EXTRAS_STREAMS))
        return false;
    while (has_more(&in[EXTRAS_LISTS]))
        get_list(coder, &in[EXTRAS_LISTS], &in[EXTRAS_TEXTS]);
    while (has_more(&in[EXTRAS_FRAMES]))
        get_frame(coder, &in[EXTRAS_FRAMES], &in[EXTRAS_TEXTS]);
    for (struct event *event = events; event < events + count; event++) {
        event->arguments = get_reference(&in[EXTRAS_EVENT_LIST], coder->list_numbers.at,
                                         coder->list_numbers.count);
        event->stack = get_reference(&in[EXTRAS_EVENT_STACK], coder->stack_numbers.at,
                                     coder->stack_numbers.count);
    }
    for (int i = 0; i < EXTRAS_STREAMS; i++)
        failed |= in[i].failed;
    return !failed;
}

void extras_coder_free(struct extras_coder *coder)
{
    arguments_free(&coder->arguments);
    stacks_free(&coder->stacks);
    free(coder->list_numbers.at);
    free(coder->stack_numbers.at);
    names_free(&coder->texts);
    free((void *)coder->read_texts.at);
    for (int i = 0; i < EXTRAS_STREAMS; i++)
        buffer_free(&coder->streams[i]);
}
