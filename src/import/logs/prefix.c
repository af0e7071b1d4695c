#include "import/logs/prefix.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

enum { NESTING_MAX = 3 };

enum subject { RANK, LOCAL_RANK, HOST, CONTAINER, TIME };

/* In a pattern, '*' stands for a name, '#' for digits, '?' for any character and '_' for padding.
 * Its subject is between the braces. */
static const struct form {
    const char *pattern;
    enum subject subject;
    bool doubtful;
} forms[] = {
    {"{#}: ", RANK, false},                     /* srun --label, flux --label-io, jsrun */
    {"[*,{#}]<*>:", RANK, false},               /* Open MPI's --tag-output */
    {"[*,#][{*}:*]<*>:", HOST, false},          /* its --output tag-detailed */
    {"[{#}]<*>:", RANK, false},                 /* its --output rank */
    {"??? ??? ?# #:#:# #{}[", TIME, false},     /* its --timestamp-output, to version 4 */
    {"[??? ??? ?# #:#:# #]{}[", TIME, false},   /* and from version 5 */
    {"[{#}] ", RANK, false},                    /* Hydra's -prepend-rank */
    {"[default{#}]:", LOCAL_RANK, false},       /* torchrun --tee */
    {"[pod/{*}/*] ", CONTAINER, false},         /* kubectl logs --prefix */
    {"[{*}]:", CONTAINER, true},                /* torchrun with another role or template */
    {"{*}_| ", CONTAINER, true},                /* docker compose */
    {"#-#-#T#:#:#.?????????Z{} ", TIME, false}, /* --timestamps, of kubectl and docker */
    {"{*}: ", HOST, true},                      /* pdsh, clush */
};

struct span {
    char *start, *end;
};

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '-' || c == '_' || c == '.' || c == '@';
}

/* Returns where the match ends, or NULL. */
static char *match(char *at, const char *pattern, struct span *subject)
{
    for (; *pattern; pattern++) {
        char *from = at;
        switch (*pattern) {
        case '{':
            subject->start = at;
            continue;
        case '}':
            subject->end = at;
            continue;
        case '#':
            while (isdigit((unsigned char)*at))
                at++;
            break;
        case '*':
            while (is_in_name(*at))
                at++;
            break;
        case '_':
            at += strspn(at, " ");
            break;
        default:
            /* An empty line has lost the space after its prefix. */
            if (!*at && text_equal(pattern, " "))
                return at;
            at += *at && (*at == *pattern || *pattern == '?');
        }
        if (at == from)
            return NULL;
    }
    return at;
}

static void append(char *to, size_t size, const char *first, struct span span)
{
    size_t length = strlen(to);

    text_format(to + length, size - length, "%s%.*s", length ? "." : first,
                (int)(span.end - span.start), span.start);
}

/* Returns the rest of the line, or NULL. */
static char *take_one(char *line, bool outermost, struct prefix *prefix)
{
    for (const struct form *form = forms; form < forms + LENGTH(forms); form++) {
        struct span subject = {line, line};
        char *rest = match(line, form->pattern, &subject);
        if (!rest || (form->doubtful && !outermost && *line != '['))
            continue;
        if (form->subject == TIME)
            return subject.end;
        prefix->doubtful |= form->doubtful;
        /* Padding varies, and <stdout> and <stderr> are one process's. */
        struct span tag = {line, MIN(rest, line + strcspn(line, " <"))};
        append(prefix->process, sizeof prefix->process, "", tag);
        if (form->subject == HOST)
            append(prefix->host, sizeof prefix->host, "", subject);
        else if (form->subject != LOCAL_RANK)
            append(prefix->place, sizeof prefix->place, form->subject == RANK ? "rank" : "",
                   subject);
        return rest;
    }
    return NULL;
}

/* Most lines have no prefix, and show it by what follows their first word. */
static bool may_have_prefix(const char *line)
{
    const char *at = line;

    while (is_in_name(*at))
        at++;
    if (at == line)
        return *at == '[';
    return *at == ':' || (*at == ' ' && (at[strspn(at, " ")] == '|' || strchr(at, '<')));
}

char *prefix_parse(char *line, struct prefix *prefix)
{
    char *rest = NULL;

    *prefix->process = *prefix->place = *prefix->host = '\0';
    prefix->doubtful = false;
    for (int depth = 0; depth < NESTING_MAX && may_have_prefix(line); depth++) {
        line = take_one(line, depth == 0, prefix);
        if (!line)
            break;
        rest = line += strspn(line, " \t");
    }
    return rest;
}
