/* A command is taken apart into words, and a word that holds a script into words again. Each byte
 * remembers where it stood in the original, so the secrets are marked there and the user's own
 * quoting is kept. */
#include "base/secret.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "base/secret_names.h"
#include "base/text.h"

#define BLANKS " \t\r\n"
#define DIGITS "0123456789"

enum { NESTING_MAX = 4, LONGEST_USER_NAME = 19, LONGEST_SETTING = 7 };

struct search {
    const char *original;
    enum secrecy least; /* names that rank lower are passed over */
    bool *hidden;       /* for each byte of the original; NULL until one is */
};

/* The original, or a word of it with its quotes removed. */
struct fragment {
    const char *text;
    const size_t *origin; /* of each byte; NULL for the original itself */
};

static size_t origin_of(struct fragment fragment, const char *at)
{
    return fragment.origin ? fragment.origin[at - fragment.text] : (size_t)(at - fragment.text);
}

static void hide(struct search *search, struct fragment fragment, const char *from, const char *to)
{
    if (from >= to)
        return;
    if (!search->hidden)
        search->hidden = memory_new(strlen(search->original));
    for (size_t at = origin_of(fragment, from); at <= origin_of(fragment, to - 1); at++)
        search->hidden[at] = true;
}

static size_t name_length(const char *text)
{
    size_t length = 0;

    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '-' ||
           text[length] == '.')
        length++;
    return length;
}

static bool is_word(const char *from, const char *to, const char *word)
{
    return (size_t)(to - from) == strlen(word) && strncasecmp(from, word, strlen(word)) == 0;
}

static void hide_value(struct search *search, struct fragment fragment, enum secrecy secrecy,
                       const char *from, const char *to)
{
    bool is_setting = is_word(from, to, "true") || is_word(from, to, "false") ||
                      is_word(from, to, "none") ||
                      (to - from <= LONGEST_SETTING && from + strspn(from, DIGITS ".e-") >= to) ||
                      (*from == '<' && to[-1] == '>');

    if (secrecy >= search->least && (secrecy == SECRECY_CERTAIN || !is_setting))
        hide(search, fragment, from, to);
}

/* A value may itself hold a comma or an ampersand, so one ends it only before another field. */
static const char *end_of_bare_value(const char *value)
{
    const char *at = value;

    for (; *at && !strchr(BLANKS "'\"", *at); at++) {
        const char *next = at + 1 + (at[1] == '"' || at[1] == '\'');
        if (strchr(",;&", *at) && strchr(BLANKS "=:'\"", next[name_length(next)]) &&
            (next[name_length(next)] || !*next))
            break;
    }
    while (at > value && strchr(")]}", at[-1]))
        at--;
    return at;
}

static const char *skip_scheme(const char *value)
{
    static const char *const schemes[] = {"Bearer ",  "Basic ",  "Token ",
                                          "Api-Key ", "ApiKey ", "Key "};

    for (size_t i = 0; i < LENGTH(schemes); i++) {
        if (strncasecmp(value, schemes[i], strlen(schemes[i])) == 0)
            return value + strlen(schemes[i]);
    }
    return value;
}

/* NAME=VALUE, NAME: VALUE and "NAME": "VALUE", as in queries, headers, JSON and code. */
static void scan_field(struct search *search, struct fragment fragment, const char *name,
                       const char *end)
{
    const char *at = end + (*end == '"' || *end == '\'');

    at += *at == ']'; /* as in os.environ["NAME"] */
    at += strspn(at, " ");
    bool is_path = name > fragment.text && name[-1] == '/';
    if ((*at != '=' && (*at != ':' || is_path)) || at[1] == ':' || at[1] == '/' || at[1] == '=')
        return;
    enum secrecy secrecy = secret_name_rank(name, (size_t)(end - name));
    /* In a shell, "NAME= WORD" gives NAME nothing. */
    const char *value = *at == '=' && at == end ? at + 1 : at + 1 + strspn(at + 1, " ");
    if (*value == '[') {
        hide_value(search, fragment, secrecy, value + 1, strchrnul(value, ']'));
    } else if (*value == '"' || *value == '\'') {
        hide_value(search, fragment, secrecy, skip_scheme(value + 1), strchrnul(value + 1, *value));
    } else if (secrecy != SECRECY_NONE) {
        value = skip_scheme(value);
        hide_value(search, fragment, secrecy, value, end_of_bare_value(value));
    }
}

static bool is_port(const char *colon)
{
    const char *end = colon + 1 + strspn(colon + 1, DIGITS);
    return end > colon + 1 && strchr(BLANKS "/?,'\"", *end);
}

/* `user` follows the "://". People leave '/' and '@' unescaped in passwords. */
static void scan_url(struct search *search, struct fragment fragment, const char *user)
{
    const char *end = user + strcspn(user, BLANKS "'\""), *colon = user + strcspn(user, ":/@?[");

    if (colon >= end)
        return;
    if (*colon == '@' && colon - user > LONGEST_USER_NAME)
        hide(search, fragment, user, colon); /* a token in the user's place */
    if (*colon == '@')
        colon = user + strcspn(user, ":/?"); /* The user may be an e-mail address. */
    if (colon >= end || *colon != ':' || is_port(colon))
        return;
    const char *host = memchr(colon, '@', (size_t)(end - colon));
    for (const char *at = host; at && at < end && *at != '?'; at++) {
        /* Past a slash, an '@' is the path's, unless what came before it could not be a host. */
        if (*at == '/' && memchr(host, '.', (size_t)(at - host)))
            break;
        host = *at == '@' ? at : host;
    }
    if (host && !text_after(host, "@sha256:"))
        hide(search, fragment, colon + 1, host);
}

/* The patterns that need no knowledge of words. */
static void scan_text(struct search *search, struct fragment fragment)
{
    for (const char *at = fragment.text; *at;) {
        size_t length = name_length(at);
        if (length == 0) {
            at++;
            continue;
        }
        for (const char *part = at; part < at + length; part++) {
            if (part == at || !isalnum((unsigned char)part[-1]))
                hide(search, fragment, part, part + secret_token_length(part));
        }
        if (text_after(at + length, "://"))
            scan_url(search, fragment, at + length + strlen("://"));
        else if (at[length] == ' ' && is_word(at, at + length, "Bearer"))
            hide_value(search, fragment, SECRECY_LIKELY, at + length + 1,
                       end_of_bare_value(at + length + 1));
        else if (at[length])
            scan_field(search, fragment, at, at + length);
        at += length;
    }
}

/* Programs whose secret follows a word that does not say so. */
static const struct program {
    const char *name, *option;
    bool after_colon; /* the value is USER:PASSWORD */
} programs[] = {
    {"sshpass", "-p", false},  {"login", "-p", false},     {"mysql", "-p", false},
    {"wandb", "login", false}, {"redis-cli", "-a", false}, {"curl", "-u", true},
    {"curl", "--user", true},
};

/* What the earlier words of a command say of the next one. */
struct context {
    enum secrecy secrecy;
    bool after_colon;
    bool is_script;
    bool follows_option;
    bool in_key_list;  /* vLLM takes several */
    unsigned programs; /* a bit for each that was named, and whose secret has not yet come */
};

/* The value that is joined to the option, as in -pVALUE or --user=VALUE; empty if the next word is
 * the value, as after -sSu; or NULL for another word. */
static const char *after_option(const char *word, const char *option)
{
    const char *rest = text_after(word, option), *end = strchr(word, '\0');
    bool is_short = strlen(option) == 2;

    if (rest)
        return is_short || !*rest ? rest : text_after(rest, "=");
    return is_short && *word == '-' && word[1] != '-' && end - word <= 5 && end[-1] == option[1]
               ? end
               : NULL;
}

static void scan_for_program(struct search *search, struct fragment word, struct context *context,
                             bool may_be_one)
{
    for (size_t i = 0; i < LENGTH(programs); i++) {
        const char *rest =
            context->programs >> i & 1 ? after_option(word.text, programs[i].option) : NULL;
        if (rest) {
            const char *secret = programs[i].after_colon ? strchrnul(rest, ':') : rest;
            hide(search, word, secret + (programs[i].after_colon && *secret), strchr(rest, '\0'));
            context->secrecy = *rest ? SECRECY_NONE : SECRECY_CERTAIN;
            context->after_colon = programs[i].after_colon;
            context->programs &= ~(1U << i);
        }
        if (may_be_one && text_equal(text_basename(word.text), programs[i].name))
            context->programs |= 1U << i;
    }
}

/* Some settings have no dash, as in MPICH's -genv HF_TOKEN X. But files and modules have none
 * either, so one in lower case must end in the word that tells. */
static bool names_setting(const char *word, enum secrecy secrecy)
{
    const char *last = strrchr(word, '_');

    if (!last)
        return false;
    if (!strpbrk(word, "abcdefghijklmnopqrstuvwxyz"))
        return true;
    return secrecy == SECRECY_CERTAIN && !strchr(word, '.') &&
           secret_name_rank(last, strlen(last)) != SECRECY_NONE;
}

static void scan_command(struct search *search, struct fragment command, int nesting);

static void scan_word(struct search *search, struct fragment word, struct context *context,
                      int nesting)
{
    const struct context before = *context;
    const char *text = word.text, *end = strchr(text, '\0');
    const char *name = text + strspn(text, "+"), *name_end = name + name_length(name);
    enum secrecy secrecy = secret_name_rank(name, (size_t)(name_end - name));
    bool is_option = *text == '-' && (text[1] == '-' || end - text == 2);

    if (before.after_colon && strchr(text, ':'))
        hide(search, word, strchr(text, ':') + 1, end);
    else if (!before.after_colon && !is_option)
        hide_value(search, word, before.secrecy, text, end);
    bool is_listed_key =
        before.in_key_list && *text != '-' && (before.secrecy || !strpbrk(text, "./= "));
    if (is_listed_key && !before.secrecy)
        hide(search, word, text, end);
    if (*name_end == '=' && !before.is_script)
        hide_value(search, word, secrecy, name_end + 1, end);
    if (text_equal(text, "--relogin"))
        return; /* wandb's key is still to come. */

    bool takes_value =
        *text == '-' || (before.secrecy == SECRECY_NONE && names_setting(text, secrecy));
    *context = (struct context){.secrecy = takes_value && name_end == end ? secrecy : SECRECY_NONE,
                                .follows_option = *text == '-',
                                .in_key_list = is_listed_key || text_equal(text, "--api-key"),
                                .is_script = *text == '-' && text[1] != '-' && end[-1] == 'c',
                                .programs = before.programs};
    /* A host may be named login, as in srun -w login -p gpu. */
    scan_for_program(search, word, context, !before.follows_option || !text_equal(text, "login"));
    scan_text(search, word);
    if (nesting < NESTING_MAX && strpbrk(text, BLANKS))
        scan_command(search, word, nesting + 1);
    if (nesting < NESTING_MAX && text_after(name_end, "=-")) /* --args='--token X' */
        scan_command(search, (struct fragment){name_end + 1, word.origin + (name_end + 1 - text)},
                     nesting + 1);
}

static void scan_command(struct search *search, struct fragment command, int nesting)
{
    size_t size = strlen(command.text) + 1, length = 0;
    char *text = memory_new(size), quote = '\0';
    size_t *origin = memory_new(size * sizeof *origin);
    struct context context = {0};

    for (const char *at = command.text; at < command.text + size; at++) {
        if (!*at || (!quote && strchr(BLANKS ";|&", *at))) {
            text[length] = '\0';
            if (length > 0)
                scan_word(search, (struct fragment){text, origin}, &context, nesting);
            if (*at != ' ' && *at != '\t')
                context = (struct context){0};
            length = 0;
        } else if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = (char)(quote ? '\0' : *at);
        } else if (*at == '\\' && at[1] == '\n' && quote != '\'') {
            at++;
        } else {
            at += *at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\", at[1])));
            origin[length] = origin_of(command, at);
            text[length++] = *at;
        }
    }
    free(text);
    free(origin);
}

/* A recording's command may have been cut inside a password, before the '@' that would show it. */
static void scan_cut_url(struct search *search, struct fragment command)
{
    enum { CUT_LENGTH = 250 }; /* of the shortest field that holds a command */
    const char *word = strrchr(command.text, ' '), *url = word ? strstr(word, "://") : NULL;
    const char *colon = url ? url + strlen("://") + strcspn(url + strlen("://"), ":/@") : "";

    if (strlen(command.text) >= CUT_LENGTH && *colon == ':' && !strchr(colon, '@') &&
        !is_port(colon))
        hide(search, command, colon + 1, strchr(colon, '\0'));
}

static bool add_masked(struct search *search, struct buffer *out)
{
    if (!search->hidden)
        return false;
    for (size_t at = 0; search->original[at]; at++) {
        if (!search->hidden[at])
            buffer_add_char(out, search->original[at]);
        else if (at == 0 || !search->hidden[at - 1])
            buffer_add_text(out, "***");
    }
    free(search->hidden);
    return true;
}

bool secret_mask_command(const char *command, struct buffer *out)
{
    struct search search = {command, SECRECY_LIKELY, NULL};

    scan_command(&search, (struct fragment){command, NULL}, 0);
    scan_cut_url(&search, (struct fragment){command, NULL});
    return add_masked(&search, out);
}

bool secret_mask_text(const char *text, struct buffer *out)
{
    struct search search = {text, SECRECY_CERTAIN, NULL};

    scan_text(&search, (struct fragment){text, NULL});
    return add_masked(&search, out);
}
