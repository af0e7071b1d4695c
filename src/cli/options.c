#include "cli/options.h"

#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/foreign.h"

#define SHORTEST_INTERVAL (100 * MICROSECOND)

enum {
    HELP_COLUMN = 30,
    ROWS_MAX = 48,
    FIRST_LONG_CODE = UCHAR_MAX + 1, /* getopt's code for a long option is this plus its row */
};

/* A row's syntax, taken apart. */
struct spelling {
    char letter; /* or 0 */
    char name[32];
    bool takes_value;
};

static struct spelling take_apart(const char *syntax)
{
    struct spelling spelling = {.letter = (char)(syntax[1] == '-' ? '\0' : syntax[1])};
    const char *name = strstr(syntax, "--");

    if (name)
        TEXT_FORMAT(spelling.name, "%.*s", (int)strcspn(name + 2, " ="), name + 2);
    spelling.takes_value = strchr(name ? name : syntax, ' ') != NULL;
    return spelling;
}

static void add_help_line(struct buffer *out, const struct option_row *row)
{
    int indent = row->syntax[1] == '-' ? 6 : 2;

    buffer_printf(out, "%*s%-*s", indent, "", HELP_COLUMN - indent, row->syntax);
    for (const char *at = row->help; *at; at++)
        buffer_printf(out, "%c%*s", *at, *at == '\n' ? HELP_COLUMN : 0, "");
    buffer_add_char(out, '\n');
}

static _Noreturn void print_help(const char *head, const struct option_row *rows, size_t count)
{
    struct buffer text = {0};

    buffer_printf(&text, "%s\n", head);
    for (size_t i = 0; i < count; i++) {
        if (rows[i].help)
            add_help_line(&text, &rows[i]);
    }
    _exit(cli_print(text.data, text.size));
}

static int64_t read_count(const char *option, const char *text, int least)
{
    int64_t count;

    if (!text_to_integer(text, &count) || count < least)
        cli_usage_error("%s takes a whole number from %d up, not '%s'", option, least, text);
    return count;
}

static double read_rate(const char *option, const char *text)
{
    char *end;
    double rate = strtod(text, &end);

    if (end == text || *end || !isfinite(rate) || rate < 0)
        cli_usage_error("%s takes a number, not '%s'", option, text);
    return rate;
}

static int64_t read_duration(const char *option, const char *text, int64_t unit)
{
    int64_t duration;

    if (!units_parse_duration(text, unit ? unit : SECOND, &duration))
        cli_usage_error("%s takes a duration such as 2, 0.5s or 500ms, not '%s'", option, text);
    return duration;
}

int64_t options_interval(const char *option, const char *text, int64_t unit)
{
    int64_t interval = read_duration(option, text, unit);

    if (interval < SHORTEST_INTERVAL)
        cli_usage_error("%s must be at least 0.1ms, not '%s'", option, text);
    return interval;
}

static bool is_truth(const char *text)
{
    return strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0;
}

static bool read_toggle(const char *option, const char *text)
{
    if (text && !is_truth(text))
        cli_usage_error("%s takes true or false, not '%s'", option, text);
    return !text || strcasecmp(text, "true") == 0;
}

/* `option` is the name that was used, for messages. */
static void store(const struct option_row *row, const char *option, const char *text)
{
    if (row->flag)
        *row->flag = true;
    if (row->choice)
        *row->choice = row->chosen;
    if (row->toggle)
        *row->toggle = read_toggle(option, text);
    if (!text)
        return;
    if (row->text)
        *row->text = text;
    else if (row->values)
        ARRAY_PUSH(row->values->list, text);
    else if (row->count)
        *row->count = (size_t)read_count(option, text, row->least);
    else if (row->integer)
        *row->integer = (int)fmin((double)read_count(option, text, row->least), INT_MAX);
    else if (row->rate)
        *row->rate = read_rate(option, text);
    else if (row->duration)
        *row->duration = read_duration(option, text, row->unit);
    else if (row->interval)
        *row->interval = options_interval(option, text, row->unit);
}

static _Noreturn void reject(const char *word, bool lacks_value)
{
    if (lacks_value)
        cli_usage_error("%s needs a value", word);
    if (optopt > 0 && optopt < FIRST_LONG_CODE && !text_after(word, "--"))
        cli_usage_error("unknown option -%c", optopt);
    cli_usage_error("unknown option %s", word);
}

/* The rows, in the forms that getopt_long() takes. */
struct parser {
    struct option_row rows[ROWS_MAX];
    struct spelling spellings[ROWS_MAX];
    size_t count;
    char letters[2 * ROWS_MAX + 3];
    struct option long_options[ROWS_MAX + 1];
    size_t long_count;
};

static void add_row(struct parser *parser, const struct option_row *row)
{
    if (parser->count == ROWS_MAX)
        abort();
    struct spelling *spelling = &parser->spellings[parser->count];

    *spelling = take_apart(row->syntax);
    int value = spelling->takes_value ? required_argument
                : row->toggle         ? optional_argument
                                      : no_argument;
    if (spelling->letter) {
        char *end = strchr(parser->letters, '\0');
        end[0] = spelling->letter;
        end[1] = spelling->takes_value ? ':' : '\0';
    }
    if (*spelling->name)
        parser->long_options[parser->long_count++] =
            (struct option){spelling->name, value, NULL, FIRST_LONG_CODE + (int)parser->count};
    parser->rows[parser->count++] = *row;
}

/* Returns the row of getopt's code, and the name that the user gave it. */
static const struct option_row *find_row(const struct parser *parser, int code, struct buffer *name)
{
    size_t row = code >= FIRST_LONG_CODE ? (size_t)(code - FIRST_LONG_CODE) : 0;

    name->size = 0;
    if (code >= FIRST_LONG_CODE) {
        buffer_printf(name, "--%s", parser->spellings[row].name);
    } else {
        while (parser->spellings[row].letter != code)
            row++;
        buffer_printf(name, "-%c", code);
    }
    return &parser->rows[row];
}

/* As getopt_long(), but it passes over foreign options. A whole name is looked for among those
 * first, and an abbreviation last. */
static int next_code(const struct parser *parser, int argc, char **argv,
                     struct foreign_line *foreign)
{
    for (;;) {
        int taken = foreign ? foreign_take(foreign, argv + optind, false) : 0;
        optind += taken;
        if (taken)
            continue;
        int at = optind;
        int code = getopt_long(argc, argv, parser->letters, parser->long_options, NULL);
        taken = code == '?' && foreign ? foreign_take(foreign, argv + at, true) : 0;
        if (!taken)
            return code;
        optind = at + taken;
    }
}

char **options_parse(int argc, char **argv, const struct command_syntax *syntax)
{
    struct parser parser = {0};
    struct buffer name = {0};
    bool wants_help = false;

    cli_set_command(argv[0]);
    TEXT_COPY(parser.letters, syntax->takes_command ? "+:" : ":");
    for (size_t i = 0; i < syntax->option_count; i++)
        add_row(&parser, &syntax->options[i]);
    add_row(&parser, &(struct option_row){"-h, --help", "show this help", .flag = &wants_help});

    /* A command line may be the second that this process parses. This resets getopt. */
    optind = 0;
    getopt_long(1, argv, parser.letters, parser.long_options, NULL);
    for (int code; (code = next_code(&parser, argc, argv, syntax->foreign)) != -1;) {
        if (code == ':' || code == '?')
            reject(argv[optind - 1], code == ':');
        const struct option_row *row = find_row(&parser, code, &name);
        const char *text = optarg;
        /* `true` and `false` are also commands, so the last word is never taken. */
        if (row->toggle && !text && syntax->foreign && optind + 1 < argc && is_truth(argv[optind]))
            text = argv[optind++];
        store(row, buffer_text(&name), text);
        if (wants_help)
            print_help(syntax->help, parser.rows, parser.count);
    }
    buffer_free(&name);
    return argv + optind;
}
