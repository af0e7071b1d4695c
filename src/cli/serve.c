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
    "-i is also the time between updates (default 0.2). GPUWHY_TOKEN sets the token.\n\n"
    "      --port N                default: 5000, or the next that is free; 0 for any\n"
    "      --listen ADDRESS        default: 127.0.0.1\n"
    "      --no-token              let anyone who can connect look\n" SOURCES_HELP;

enum { OPTION_PORT = OPTION_AFTER_SOURCES, OPTION_LISTEN, OPTION_NO_TOKEN };
enum { USUAL_PORT = 5000, PORTS_TO_TRY = 100 };

static const struct option options[] = {
    {"port", required_argument, NULL, OPTION_PORT},
    {"listen", required_argument, NULL, OPTION_LISTEN},
    {"no-token", no_argument, NULL, OPTION_NO_TOKEN},
    SOURCES_OPTIONS,
    HELP_OPTION,
};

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
                  server->window->summary->activity->count ? "Report" : "",
                  server->token ? "?token=" : "", token);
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
    wanted->replay = viewing_replay;
    wanted->state = viewing;
    struct server *server = server_new(wanted, error);
    if (!server)
        return false;
    print_url(wanted);
    server_run(server);
    server_free(server);
    return true;
}

int serve_main(int argc, char **argv)
{
    struct command_line line = {argc, argv, ":hi:", options, help, cli_defaults()};
    struct input_options sources = inputs_defaults();
    char made[ACCESS_TOKEN_SIZE];
    const char *given = getenv("GPUWHY_TOKEN");
    struct server_options server = {.address = "127.0.0.1",
                                    .port = USUAL_PORT,
                                    .ports_to_try = PORTS_TO_TRY,
                                    .token = given && *given ? given : made};
    struct viewing viewing;
    struct error error;

    for (int option; (option = cli_next_option(&line)) != -1;) {
        if (option == OPTION_PORT) {
            server.port = (int)MIN(cli_count("--port", optarg, 0), INT32_MAX);
            server.ports_to_try = 1;
        } else if (option == OPTION_LISTEN) {
            server.address = optarg;
        } else if (!inputs_take_option(&sources, option)) {
            server.token = NULL;
        }
    }
    if (server.port > UINT16_MAX)
        cli_usage_error("--port is at most %d", UINT16_MAX);
    bool served =
        viewing_open(&viewing, argv + optind, (size_t)(argc - optind), &sources, &error) &&
        access_make_token(made, &error) && serve(&server, &viewing, &error);
    viewing_exit(&viewing, served, &error);
}
