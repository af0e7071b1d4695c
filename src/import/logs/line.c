#include "import/logs/line.h"

#include <string.h>

#include "base/text.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define CONTROL_SEQUENCE "\x1b["

bool line_is_blank(const char *line)
{
    return line[strspn(line, ",;\t \x1a")] == '\0' || (*line == '`' && text_after(line, "```"));
}

static void clean(char *line)
{
    char *to = strpbrk(line, "\x1b\xc2");

    for (const char *from = to, *rest; from;) {
        if ((rest = text_after(from, CONTROL_SEQUENCE))) {
            rest += strspn(rest, "0123456789;?");
            from = rest + (*rest != '\0');
        } else if ((rest = text_after(from, NO_BREAK_SPACE))) {
            *to++ = ' ';
            from = rest;
        } else if ((*to++ = *from++) == '\0') {
            break;
        }
    }
}

char *line_next(struct input *input)
{
    for (char *line; (line = input_line(input));) {
        clean(line);
        if (!line_is_blank(line))
            return line;
    }
    return NULL;
}
