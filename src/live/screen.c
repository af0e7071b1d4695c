#include "live/screen.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "live/overview.h"

struct screen {
    struct overview overview;
    struct overview_options options;
    size_t top; /* the first line in view */
    bool paused;
};

static volatile sig_atomic_t leaving;

static void leave(int signal)
{
    (void)signal;
    leaving = true;
}

static void choose_colours(void)
{
    static const short colours[INKS] = {[INK_GOOD] = COLOR_GREEN,
                                        [INK_WARNING] = COLOR_YELLOW,
                                        [INK_ERROR] = COLOR_RED,
                                        [INK_ACCENT] = COLOR_CYAN};
    const char *unwanted = getenv("NO_COLOR");

    if ((unwanted && *unwanted) || start_color() == ERR || use_default_colors() == ERR)
        return;
    for (int ink = INK_GOOD; ink < INKS; ink++)
        init_pair((short)ink, colours[ink], -1);
}

static void draw_line(const char *line, int row)
{
    attrset(A_NORMAL);
    move(row, 0);
    for (size_t length; *line && getcury(stdscr) == row; line += length) {
        int ink = *line - INK_MARK;
        bool is_mark = ink >= 0 && ink < INKS;
        for (length = 1; !is_mark && (line[length] & 0xc0) == 0x80;)
            length++;
        if (is_mark)
            attrset(ink == INK_STRONG  ? A_BOLD
                    : ink == INK_FAINT ? A_DIM
                                       : COLOR_PAIR(ink >= INK_GOOD ? ink : 0));
        else if (addnstr(line, (int)length) == ERR)
            return;
    }
}

static void draw(struct screen *screen, const struct window *window)
{
    size_t rows = (size_t)MAX(LINES - 1, 1);

    screen->options.width = (size_t)COLS;
    screen->options.height = rows;
    window_lock(window);
    if (!screen->paused)
        overview_make(&screen->overview, window, &screen->options);
    window_unlock(window);
    size_t count = screen->overview.starts.count;
    screen->top = MIN(screen->top, count > rows ? count - rows : 0);
    erase();
    for (size_t row = 0; row <= rows; row++) {
        move((int)row, 0);
        clrtoeol(); /* of what the line above spilled */
        if (row < rows && screen->top + row < count)
            draw_line(screen->overview.text.data + screen->overview.starts.at[screen->top + row],
                      (int)row);
    }
    attrset(A_REVERSE);
    mvprintw(LINES - 1, 0, "%-*.*s", COLS, COLS,
             screen->paused
                 ? " PAUSED   space: go on   q: quit"
                 : " q: quit   space: pause   w: whole run   a: every GPU   arrows: scroll");
    refresh();
}

static void press(struct screen *screen, int key)
{
    size_t page = (size_t)MAX(LINES - 2, 1);

    if (key == 'q' || key == 'Q')
        leaving = true;
    else if (key == ' ')
        screen->paused = !screen->paused;
    else if (key == 'w')
        screen->options.whole = !screen->options.whole;
    else if (key == 'a')
        screen->options.every_gpu = !screen->options.every_gpu;
    else if (key == KEY_DOWN || key == KEY_NPAGE)
        screen->top += key == KEY_DOWN ? 1 : page;
    else if (key == KEY_UP || key == KEY_PPAGE)
        screen->top -= MIN(key == KEY_UP ? 1 : page, screen->top);
}

/* A bundle's ncurses may not find the host's descriptions, so it carries a few. */
static SCREEN *open_terminal(void)
{
    char carried[PATH_MAX];
    struct error none;

    if (file_installed("share/gpuwhy/terminfo", carried, &none))
        setenv("TERMINFO", carried, false);
    SCREEN *terminal = newterm(NULL, stdout, stdin);
    return terminal ? terminal : newterm("xterm", stdout, stdin);
}

bool screen_run(struct window *window, bool (*update)(void *state), void *state,
                struct error *error)
{
    struct screen screen = {0};

    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return FAIL(error, "top needs a terminal; for a script, use check or analyze");
    setlocale(LC_CTYPE, "");
    screen.options.unicode = text_equal(nl_langinfo(CODESET), "UTF-8");
    signal(SIGINT, leave);
    signal(SIGTERM, leave);
    signal(SIGHUP, leave);
    SCREEN *terminal = open_terminal();
    if (!terminal)
        return FAIL(error, "this terminal is not known; set TERM or TERMINFO");
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    window_lock(window);
    timeout((int)(MIN(window->interval, SECOND) / MILLISECOND));
    window_unlock(window);
    choose_colours();
    while (!leaving && isatty(STDIN_FILENO) && update(state)) {
        draw(&screen, window);
        press(&screen, getch());
    }
    endwin();
    delscreen(terminal);
    overview_free(&screen.overview);
    return true;
}
