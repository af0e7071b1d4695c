#include "record/bind.h"
#include "cli/cli.h"
#include "record/command.h"

static const char help[] =
    "Usage: gpuwhy bind [OPTION]... [--] COMMAND [ARGUMENT]...\n"
    "Gives COMMAND one GPU, and that GPU's cores and memory. A host's ranks are spread evenly\n"
    "over its GPUs. It never leaves the cores and GPUs that it was allowed.\n";

int bind_main(int argc, char **argv)
{
    struct bind_options request = {.warn = cli_warn};
    struct buffer plan = {0};
    int visibility = (int)request.visibility;
    const struct option_row options[] = {
        {"--gpu ID",
         "this one: an index, a UUID or a PCI address; INDEX.N for\n"
         "one AMD partition or Intel tile",
         .text = &request.gpu},
        {"--keep-visible", "put it first and keep the others visible, as GPU-aware MPI needs",
         .choice = &visibility, .chosen = CHOSEN_FIRST},
        {"--cores-only", "leave the list of GPUs alone, for a program that picks by index",
         .choice = &visibility, .chosen = LIST_UNTOUCHED},
        {"--dry-run", "print the plan, and run nothing", .flag = &request.dry_run},
        {"--ranks N", "with --dry-run: for N ranks on this host", .count = &request.ranks,
         .least = 1},
    };
    char **command = options_parse(
        argc, argv, &(struct command_syntax){help, OPTIONS(options), .takes_command = true});

    request.visibility = visibility;
    if (request.ranks > PLAN_RANKS_MAX || (request.ranks && (!request.dry_run || request.gpu)))
        cli_usage_error("--ranks goes with --dry-run and without --gpu, and is at most %d",
                        PLAN_RANKS_MAX);
    if (!*command && !request.dry_run)
        cli_usage_error("bind needs a command, as in: mpirun -n 4 gpuwhy bind ./app");
    request.command = request.dry_run ? NULL : command;
    enum bind_result result = bind_process(&request, &plan);
    if (result == BIND_NO_SUCH_GPU)
        cli_usage_error("there is no GPU '%s' that this process may use; see gpuwhy topo",
                        request.gpu);
    if (request.dry_run) {
        int status = result == BIND_DONE ? cli_print(plan.data, plan.size) : EXIT_FAILURE;
        buffer_free(&plan);
        return status;
    }
    struct signal_state inherited = command_block_signals();
    command_exec(command, &inherited);
}
