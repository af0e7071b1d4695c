/* The commands, and what they share. Each NAME_main() takes an argv that starts at the command's
 * name, and returns the exit status. */
#pragma once

#include "analysis/result/energy.h"
#include "base/staging.h"
#include "cli/options.h"
#include "report/tables.h"

enum { EXIT_USAGE = 2 };

int run_main(int argc, char **argv);
int profile_main(int argc, char **argv);
int monitor_main(int argc, char **argv);
int power_main(int argc, char **argv);
int analyze_main(int argc, char **argv);
int diff_main(int argc, char **argv);
int jobs_main(int argc, char **argv);
int export_main(int argc, char **argv);
int serve_main(int argc, char **argv);
int top_main(int argc, char **argv);
int topo_main(int argc, char **argv);
int bind_main(int argc, char **argv);
int check_main(int argc, char **argv);
int doctor_main(int argc, char **argv);

/* Names the command whose --help a usage error points to. */
void cli_set_command(const char *name);

/* Prints "gpuwhy: ..." on stderr. */
PRINTF_LIKE(1) void cli_warn(const char *format, ...);

/* Prints what is wrong and where to find help, and exits. */
PRINTF_LIKE(1) _Noreturn void cli_usage_error(const char *format, ...);

/* Writes to stdout. Returns the exit status. */
int cli_print(const char *text, size_t size);

/* Prints one table of a JSON report as CSV. Returns the exit status. */
int cli_print_csv(struct buffer *report, const char *table);

/* Writes the whole of a staged output. */
bool cli_write(const struct staging *staging, const struct buffer *bytes, struct error *error);

/* Ends a staged output. If it was `written`, moves it into place, and warns of any earlier file
 * that was moved aside. Returns whether the output is in place. */
bool cli_commit(struct staging *staging, bool written, bool overwrite, struct error *error);

/* Exits with a usage error unless `path` is NULL or names a page. */
void cli_check_page_name(const char *path);

/* The options of the commands that report energy and write files. */
struct common_options {
    struct tariff tariff;
    bool overwrite;
};

/* clang-format off */
#define OVERWRITE_OPTION(overwrite) \
    {"--force-overwrite", "replace an existing output, not move it to NAME.~N~", \
     .toggle = &(overwrite)}

#define COMMON_OPTIONS(common) \
    {"--price AMOUNT", "add the cost, at AMOUNT per kWh", .rate = &(common).tariff.price}, \
    {"--carbon-intensity G", "add the CO2, at G grams per kWh", .rate = &(common).tariff.carbon}, \
    OVERWRITE_OPTION((common).overwrite)

#define PAGE_OPTION(path) {"-o, --output FILE", "also write a page to explore (.html)", .text = &(path)}

#define JSON_OPTION(json) {"--json", "print JSON instead of text", .flag = &(json)}

#define TOP_OPTION(tables, is_given) \
    {"--top N", "rows in each table (default 10, and all in JSON; 0 for all)", \
     .count = &(tables).top, .flag = &(is_given)}
/* clang-format on */

struct common_options cli_defaults(void);

/* The defaults for tables that will be printed to this descriptor. */
struct table_options cli_tables(int fd);

/* How many words there are before the NULL. */
size_t cli_count_words(char *const *words);
