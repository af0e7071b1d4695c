#include <unistd.h>

#include "analysis/analysis.h"
#include "cli/cli.h"
#include "record/live_sampler.h"
#include "report/json.h"
#include "report/text.h"

static const char help[] =
    "Usage: gpuwhy check [OPTION]...\n"
    "Looks at this host for a moment: who is on which GPU, and what is wrong.\n";

int check_main(int argc, char **argv)
{
    struct buffer out = {0};
    bool json = false;
    const struct option_row options[] = {JSON_OPTION(json)};

    if (*options_parse(argc, argv, &(struct command_syntax){help, OPTIONS(options)}))
        cli_usage_error("check takes no argument; for a recording, use analyze");
    struct analysis *analysis = analysis_new(true);
    live_sampler_stop(live_sampler_start(SECOND / 10, SECOND / 2, analysis_sink(analysis)));
    const struct result *result = analysis_finish(analysis);
    if (json)
        report_json(result, &(struct json_options){.tariff = cli_defaults().tariff}, &out);
    else
        report_check(result, &out);
    _exit(cli_print(out.data, out.size));
}
