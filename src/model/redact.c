#include "model/redact.h"

#include <string.h>

#include "base/memory.h"
#include "base/secret.h"
#include "base/text.h"
#include "model/arguments.h"
#include "model/stacks.h"

static void mask(bool (*masker)(const char *, struct buffer *), char *text, size_t size)
{
    struct buffer masked = {0};

    if (*text && masker(text, &masked))
        text_copy(text, size, buffer_text(&masked));
    buffer_free(&masked);
}

#define MASK(masker, array) mask(masker, array, sizeof(array))

static void take_fact(struct sink *sink, const struct fact *original)
{
    struct fact fact = *original;

    if (fact.kind == FACT_JOB) {
        MASK(secret_mask_command, fact.job.command);
        MASK(secret_mask_command, fact.job.name); /* LSF names a job after its command. */
        labels_mask_secrets(fact.job.labels);
    } else if (fact.kind == FACT_PROCESS) {
        /* A process can put its whole command line in its name, and nvidia-smi then shows that. */
        MASK(secret_mask_command, fact.process.name);
        MASK(secret_mask_command, fact.process.command);
    } else if (fact.kind == FACT_TASK) {
        MASK(secret_mask_text, fact.task.name);
    } else if (fact.kind == FACT_NOTE) {
        MASK(secret_mask_text, fact.note.text);
    }
    sink_fact(((struct redactor *)sink)->out, &fact);
}

static void take_samples(struct sink *sink, const struct samples *samples)
{
    sink_samples(((struct redactor *)sink)->out, samples);
}

/* A list of texts, some of which may have been replaced by masked copies. */
struct masked_texts {
    char *const *original;
    size_t count;
    char **at; /* NULL until one has been replaced */
};

static void mask_text_at(struct masked_texts *texts, size_t index)
{
    struct buffer masked = {0};

    if (!secret_mask_text(texts->original[index], &masked))
        return;
    if (!texts->at) {
        texts->at = (char **)memory_new(texts->count * sizeof *texts->at);
        for (size_t i = 0; i < texts->count; i++)
            texts->at[i] = texts->original[i];
    }
    masked.size = MIN(masked.size, EVENT_NAME_MAX);
    texts->at[index] = buffer_text(&masked);
}

static struct masked_texts mask_all(const struct names *names)
{
    struct masked_texts texts = {names->list.at, names->list.count, NULL};

    for (size_t i = 0; i < texts.count; i++)
        mask_text_at(&texts, i);
    return texts;
}

static void masked_texts_free(struct masked_texts *texts)
{
    for (size_t i = 0; texts->at && i < texts->count; i++) {
        if (texts->at[i] != texts->original[i])
            free(texts->at[i]);
    }
    free((void *)texts->at);
}

/* Compilers and libraries name these. The job can name any other as it runs. */
static bool has_fixed_name(enum event_role role)
{
    return role == ROLE_CALL || role == ROLE_GPU_OPERATION || role == ROLE_CONSTRUCT ||
           role == ROLE_MESSAGE || role == ROLE_CONTEXT || role == ROLE_STACK_SAMPLE ||
           role == ROLE_STATUS;
}

static struct masked_texts mask_names(const struct events *events)
{
    struct masked_texts names = {events->names, events->name_count, NULL};
    bool *searched = memory_new(events->name_count + 1);

    for (const struct event *event = events->at; event < events->at + events->count; event++) {
        if (searched[event->name] || has_fixed_name(event_role(event)))
            continue;
        searched[event->name] = true;
        mask_text_at(&names, event->name);
    }
    free(searched);
    return names;
}

/* If the table holds a secret, copies it to `to` masked, and returns each list's new number, which
 * the caller frees. Otherwise returns NULL. */
static uint32_t *mask_arguments(const struct argument_table *from, struct argument_table *to)
{
    struct masked_texts texts = from ? mask_all(&from->texts) : (struct masked_texts){0};

    if (!texts.at)
        return NULL;
    uint32_t *numbers = memory_new((from->ends.count + 1) * sizeof *numbers);
    for (uint32_t number = 1; number <= from->ends.count; number++) {
        struct argument_list list = arguments_get(from, number);
        struct argument items[ARGUMENTS_MAX];
        for (size_t i = 0; i < list.count; i++) {
            items[i] = list.at[i];
            items[i].key = texts.at[names_find(&from->texts, items[i].key)];
            if (items[i].type == ARGUMENT_TEXT)
                items[i].text = texts.at[names_find(&from->texts, items[i].text)];
        }
        numbers[number] = arguments_add(to, (struct argument_list){list.count, items});
    }
    masked_texts_free(&texts);
    return numbers;
}

/* The same for stacks. */
static uint32_t *mask_stacks(const struct stack_table *from, struct stack_table *to)
{
    struct masked_texts texts = from ? mask_all(&from->texts) : (struct masked_texts){0};

    if (!texts.at)
        return NULL;
    uint32_t *numbers = memory_new((from->frames.count + 1) * sizeof *numbers);
    for (uint32_t stack = 1; stack <= from->frames.count; stack++) {
        struct stack_frame frame = stacks_get(from, stack);
        frame.caller = numbers[frame.caller];
        frame.function = texts.at[names_find(&from->texts, frame.function)];
        frame.file = texts.at[names_find(&from->texts, frame.file)];
        numbers[stack] = stacks_add(to, frame);
    }
    masked_texts_free(&texts);
    return numbers;
}

/* Each distinct text is searched once, and nothing is copied unless there is a secret. */
static void take_events(struct sink *sink, const struct events *events)
{
    struct masked_texts names = mask_names(events);
    struct argument_table arguments = {0};
    struct stack_table stacks = {0};
    uint32_t *list_numbers = mask_arguments(events->arguments, &arguments);
    uint32_t *stack_numbers = mask_stacks(events->stacks, &stacks);
    ARRAY(struct event) renumbered = {0};

    for (size_t i = 0; (list_numbers || stack_numbers) && i < events->count; i++) {
        struct event event = events->at[i];
        event.arguments = list_numbers ? list_numbers[event.arguments] : event.arguments;
        event.stack = stack_numbers ? stack_numbers[event.stack] : event.stack;
        ARRAY_PUSH(renumbered, event);
    }
    sink_events(((struct redactor *)sink)->out,
                &(struct events){.count = events->count,
                                 .at = renumbered.at ? renumbered.at : events->at,
                                 .name_count = events->name_count,
                                 .names = names.at ? names.at : events->names,
                                 .arguments = list_numbers ? &arguments : events->arguments,
                                 .stacks = stack_numbers ? &stacks : events->stacks});
    masked_texts_free(&names);
    arguments_free(&arguments);
    stacks_free(&stacks);
    free(list_numbers);
    free(stack_numbers);
    free(renumbered.at);
}

static void flush(struct sink *sink)
{
    sink_flush(((struct redactor *)sink)->out);
}

/* A reader does not decode what its sink does not take. */
struct redactor redactor_new(struct sink *out)
{
    return (struct redactor){
        {take_fact, out->samples ? take_samples : NULL, out->events ? take_events : NULL, flush},
        out};
}
