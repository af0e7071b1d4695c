#include <string.h>

#include "base/output.h"
#include "cli/capture.h"
#include "place/visible_devices.h"
#include "record/inventory.h"
#include "record/power_files.h"

static const char help[] =
    "Usage: gpuwhy power [OPTION]... [-- COMMAND [ARGUMENT]...]\n"
    "Traces GPU power in HWEnergyTracer's format, until SIGINT or SIGTERM or while COMMAND runs.\n";

static enum vendor parse_vendor(const char *text)
{
    for (enum vendor vendor = VENDOR_NVIDIA; vendor <= VENDOR_INTEL; vendor++) {
        if (strcasecmp(text, vendor_name(vendor)) == 0)
            return vendor;
    }
    cli_usage_error("-v takes NVIDIA, AMD or Intel, not '%s'", text);
}

/* With a command, the GPUs are those that it is given. If it is given none, all are traced, and the
 * traces of those that it did not use are removed at the end. */
static void choose_gpus(struct capture *capture, struct buffer *given)
{
    struct sampler_options *sampling = &capture->sampling;
    struct inventory inventory = {0};
    struct error error;
    bool to_stream = output_is_stream(capture->output); /* which has room for one */
    int candidates = 0;

    if (capture->command && !inventory_take(&inventory, false, &error))
        cli_warn("%s", error.message);
    visible_devices_mark(inventory.devices.at, inventory.devices.count, NULL);
    FOR_EACH(gpu, inventory.devices) {
        if (gpu->kind != DEVICE_GPU || (sampling->vendor && gpu->vendor != sampling->vendor))
            continue;
        candidates++;
        if (!gpu->given)
            continue;
        if (given->size && to_stream) {
            cli_warn("GPU %d is not traced: several GPUs need a file each", gpu->index);
            continue;
        }
        buffer_add_text(given, given->size ? "," : "");
        if (*gpu->pci)
            buffer_add_text(given, gpu->pci);
        else
            buffer_printf(given, "%d", gpu->index);
    }
    free(inventory.devices.at);
    sampling->finds_gpus = !given->size && candidates > 1;
    sampling->devices = given->size                          ? buffer_text(given)
                        : sampling->finds_gpus && !to_stream ? "all"
                                                             : "0";
}

int power_main(int argc, char **argv)
{
    struct capture capture = {
        .mode = JOB_POWER,
        .output = "power.csv",
        .flush_period = TRACE_FLUSH_PERIOD,
        .sampling = {.interval = MILLISECOND},
        .common = cli_defaults(),
    };
    static struct buffer given;
    const char *vendor = NULL;
    const struct option_row options[] = {
        {"-v, --vendor NAME", "NVIDIA, AMD or Intel (default: the first that has a GPU)",
         .text = &vendor},
        {"-d, --device_id ID",
         "an index, UUID or PCI address, a list, or 'all' (default: 0,\n"
         "or with COMMAND the GPUs that it is given or uses)",
         .text = &capture.sampling.devices},
        {"-r, --sample_rate MS", "between samples (default 1)",
         .interval = &capture.sampling.interval, .unit = MILLISECOND},
        {"-f, --flush_rate SECONDS", "between writes (default 0.5)",
         .interval = &capture.flush_period},
        {"-o, --output FILE",
         "default power.csv; with a list, power.gpu0.csv and so on.\n"
         "A .gpuwhy name gives one recording in full precision",
         .text = &capture.output},
        {"--idle SECONDS", "record this much baseline before and after COMMAND",
         .duration = &capture.baseline},
        {"--duration SECONDS", "with no COMMAND, stop after this long",
         .interval = &capture.duration},
        COMMON_OPTIONS(capture.common),
    };
    char **command = options_parse(
        argc, argv, &(struct command_syntax){help, OPTIONS(options), .takes_command = true});

    capture.command = *command ? command : NULL;
    capture.sampling.vendor = vendor ? parse_vendor(vendor) : VENDOR_NONE;
    if (capture.baseline && !capture.command)
        cli_usage_error("--idle needs a command, as in: gpuwhy power --idle 5 -- ./app");
    if (capture.duration && capture.command)
        cli_usage_error("--duration is for a trace with no command");
    if (!capture.sampling.devices)
        choose_gpus(&capture, &given);
    if (power_files_are_several(capture.sampling.devices) && output_is_stream(capture.output))
        cli_usage_error("several GPUs need a file each, so they cannot go to %s", capture.output);
    return capture_run(&capture);
}
