#include "record/bind.h"
#include "cli/cli.h"
#include "record/command.h"

static const char help[] =
    "Usage: gpuwhy bind [OPTION]... [--] COMMAND [ARGUMENT]...\n"
    "Gives COMMAND one GPU, and that GPU's cores and memory. A host's ranks are spread evenly over "
    "its\n"
    "GPUs. It never leaves the cores and GPUs that it was allowed.\n\n"
    "      --gpu ID                this one: an index, a UUID or a PCI address; INDEX.N for\n"
    "                              one AMD partition or Intel tile\n"
    "      --keep-visible          put it first and keep the others visible, as GPU-aware MPI "
    "needs\n"
    "      --cores-only            leave the list of GPUs alone, for a program that picks by "
    "index\n"
    "      --dry-run               print the plan, and run nothing\n"
    "      --ranks N               with --dry-run: for N ranks on this host\n";

enum { OPTION_GPU = OPTION_OWN, OPTION_KEEP, OPTION_CORES, OPTION_DRY, OPTION_RANKS };

static const struct option options[] = {
    {"gpu", required_argument, NULL, OPTION_GPU},
    {"keep-visible", no_argument, NULL, OPTION_KEEP},
    {"cores-only", no_argument, NULL, OPTION_CORES},
    {"dry-run", no_argument, NULL, OPTION_DRY},
    {"ranks", required_argument, NULL, OPTION_RANKS},
    HELP_OPTION,
};

int bind_main(int argc, char **argv)
{
    struct command_line line = {argc, argv, "+:h", options, help, cli_defaults()};
    struct bind_options request = {.warn = cli_warn};
    struct buffer plan = {0};

    for (int option; (option = cli_next_option(&line)) != -1;) {
        if (option == OPTION_GPU)
            request.gpu = optarg;
        else if (option == OPTION_DRY)
            request.dry_run = true;
        else if (option == OPTION_RANKS)
            request.ranks = cli_count("--ranks", optarg, 1);
        else
            request.visibility = option == OPTION_KEEP ? CHOSEN_FIRST : LIST_UNTOUCHED;
    }
    if (request.ranks > PLAN_RANKS_MAX || (request.ranks && (!request.dry_run || request.gpu)))
        cli_usage_error("--ranks goes with --dry-run and without --gpu, and is at most %d",
                        PLAN_RANKS_MAX);
    if (optind == argc && !request.dry_run)
        cli_usage_error("bind needs a command, as in: mpirun -n 4 gpuwhy bind ./app");
    request.command = request.dry_run ? NULL : argv + optind;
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
    command_exec(argv + optind, &inherited);
}
