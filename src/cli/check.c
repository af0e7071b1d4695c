#include <unistd.h>

#include "cli/cli.h"
#include "record/live_sampler.h"
#include "report/json.h"
#include "report/text.h"

static const char help[] =
    "Usage: gpuwhy check [OPTION]...\n"
    "Looks at this host for a moment: who is on which GPU, and what is wrong.\n";

int check_main(int argc, char **argv)
{
    struct summary *summary = summary_new();
    struct buffer out = {0};
    bool json = false;
    const struct option_row options[] = {JSON_OPTION(json)};

    if (*options_parse(argc, argv, &(struct command_syntax){help, OPTIONS(options)}))
        cli_usage_error("check takes no argument; for a recording, use analyze");
    summary->is_a_moment = true;
    live_sampler_stop(live_sampler_start(SECOND / 10, SECOND / 2, &summary->sink));
    summary_finish(summary);
    if (json)
        report_json(summary, &(struct json_options){.tariff = cli_defaults().tariff}, &out);
    else
        report_check(summary, &out);
    _exit(cli_print(out.data, out.size));
}
