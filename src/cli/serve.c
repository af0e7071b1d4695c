#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/viewing.h"
#include "live/access.h"
#include "live/server.h"

static const char help[] =
    "Usage: gpuwhy serve [OPTION]... [PATH]...\n"
    "Serves a dashboard and /metrics for this host, or for recordings, growing or finished.\n"
    "-i is also the time between updates (default 0.2). GPUWHY_TOKEN sets the token.\n";

enum { USUAL_PORT = 5000, PORTS_TO_TRY = 100 };

/* While the files are first being read, the report's page waits, and then leads to the right one.
 */
static bool has_report(const struct window *window)
{
    window_lock(window);
    bool has_one = window->state == WINDOW_FINISHED || window->progress.stage;
    window_unlock(window);
    return has_one;
}

static void print_url(const struct server_options *server)
{
    char host[HOST_NAME_MAX + 1] = "";
    char *token = memory_checked(evhttp_encode_uri(server->token ? server->token : ""));
    bool everywhere = text_equal(server->address, "0.0.0.0") || text_equal(server->address, "::");
    bool bracketed = !everywhere && strchr(server->address, ':');
    struct buffer url = {0};

    gethostname(host, sizeof host - 1);
    buffer_printf(&url, "http://%s%s%s:%d/%s%s%s\n", bracketed ? "[" : "",
                  everywhere ? host : server->address, bracketed ? "]" : "", server->port,
                  has_report(server->window) ? "Report" : "", server->token ? "?token=" : "",
                  token);
    cli_print(url.data, url.size);
    if (getenv("SSH_CONNECTION") && text_after(server->address, "127."))
        cli_warn("to open that on your own machine: ssh -N -L %d:%s:%d %s", server->port,
                 server->address, server->port, host);
    buffer_free(&url);
    free(token);
}

static bool serve(struct server_options *wanted, struct viewing *viewing, struct error *error)
{
    wanted->window = viewing->window;
    wanted->update = viewing_update;
    wanted->read_detail = viewing_read_detail;
    wanted->state = viewing;
    struct server *server = server_new(wanted, error);
    if (!server)
        return false;
    print_url(wanted);
    server_run(server);
    server_free(server);
    return viewing_check(viewing, error);
}

int serve_main(int argc, char **argv)
{
    struct input_options inputs = inputs_defaults();
    struct server_options server = {.address = "127.0.0.1", .port = USUAL_PORT};
    bool has_port = false, no_token = false;
    const struct option_row options[] = {
        {"--port N", "default: 5000, or the next that is free; 0 for any", .integer = &server.port,
         .flag = &has_port},
        {"--listen ADDRESS", "default: 127.0.0.1", .text = &server.address},
        {"--no-token", "let anyone who can connect look", .flag = &no_token},
        INPUT_OPTIONS(inputs),
    };
    char **paths = options_parse(argc, argv, &(struct command_syntax){help, OPTIONS(options)});
    char made[ACCESS_TOKEN_SIZE];
    const char *given = getenv("GPUWHY_TOKEN");
    struct viewing viewing;
    struct error error;

    inputs_check(&inputs);
    if (server.port > UINT16_MAX)
        cli_usage_error("--port is at most %d", UINT16_MAX);
    server.ports_to_try = has_port ? 1 : PORTS_TO_TRY;
    server.token = no_token ? NULL : given && *given ? given : made;
    bool served = viewing_open(&viewing, paths, cli_count_words(paths), &inputs, true, &error) &&
                  access_make_token(made, &error) && serve(&server, &viewing, &error);
    viewing_exit(&viewing, served, &error);
}
