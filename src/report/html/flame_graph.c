/* The report's flame graph: the call paths as a tree, without the branches that are too thin to
 * see. */
#include <inttypes.h>
#include <string.h>

#include "analysis/stats/sums.h"
#include "report/html/parts.h"

#define THINNEST 1e-4 /* of a weight's total */

enum { NODES_MAX = 12000 };

struct tree {
    const struct stack_table *stacks;
    struct path_times *totals; /* by path, each with its descendants'; 0 is the root */
    ARRAY(uint32_t) shown;     /* by caller, and then by name */
    struct names texts;
    struct buffer nodes;
};

static struct path_times *add_up(const struct call_paths *paths)
{
    struct path_times *totals = memory_new((paths->stacks.frames.count + 1) * sizeof *totals);

    for (uint32_t path = (uint32_t)paths->stacks.frames.count; path > 0; path--) {
        for (enum path_weight weight = 0; weight < PATH_WEIGHTS; weight++) {
            int64_t *total = &totals[path].of[weight];
            add_saturating(total, path < paths->self.count ? paths->self.at[path].of[weight] : 0);
            add_saturating(&totals[stacks_get(&paths->stacks, path).caller].of[weight], *total);
        }
    }
    return totals;
}

static void choose_paths(struct tree *tree, double thinnest)
{
    tree->shown.count = 0;
    for (uint32_t path = 1; path <= tree->stacks->frames.count; path++) {
        bool is_seen = false;
        for (enum path_weight weight = 0; weight < PATH_WEIGHTS; weight++)
            is_seen |=
                (double)tree->totals[path].of[weight] > thinnest * (double)tree->totals->of[weight];
        if (is_seen)
            ARRAY_PUSH(tree->shown, path);
    }
}

static int compare_paths(const void *a, const void *b, void *stacks)
{
    struct stack_frame x = stacks_get(stacks, *(const uint32_t *)a),
                       y = stacks_get(stacks, *(const uint32_t *)b);
    int order = (x.caller > y.caller) - (x.caller < y.caller);

    order = order ? order : strcmp(x.function, y.function);
    order = order ? order : strcmp(x.file, y.file);
    return order ? order : (x.line > y.line) - (x.line < y.line);
}

/* Seven numbers for each node, in preorder: its depth, function, file, line and three weights.
 * `first_child` has an index in `shown`, plus one, for each path that has children there. */
static void add_children(struct tree *tree, const size_t *first_child, uint32_t parent, int depth)
{
    for (size_t at = first_child[parent] - 1; at < tree->shown.count; at++) {
        uint32_t path = tree->shown.at[at];
        struct stack_frame frame = stacks_get(tree->stacks, path);
        if (frame.caller != parent)
            break;
        uint32_t function = names_add(&tree->texts, frame.function);
        buffer_printf(&tree->nodes, "%s%d,%" PRIu32 ",%" PRIu32 ",%d",
                      tree->nodes.size > 1 ? "," : "", depth, function,
                      names_add(&tree->texts, frame.file), frame.line);
        for (enum path_weight weight = 0; weight < PATH_WEIGHTS; weight++)
            buffer_printf(&tree->nodes, ",%" PRId64, tree->totals[path].of[weight]);
        add_children(tree, first_child, path, depth + 1);
    }
}

void html_put_flame_graph(json_object *root, const struct call_paths *paths, size_t width)
{
    json_object *graph = put(root, "flame_graph", json_object_new_object()),
                *totals = put(graph, "totals", json_object_new_array());
    struct tree tree = {&paths->stacks, .totals = add_up(paths)};
    size_t *first_child = memory_new((paths->stacks.frames.count + 1) * sizeof *first_child);
    double thinnest = THINNEST;

    ARRAY_RESERVE(tree.shown, 1);
    do {
        choose_paths(&tree, thinnest);
        thinnest *= 2;
    } while (tree.shown.count > NODES_MAX);
    qsort_r(tree.shown.at, tree.shown.count, sizeof *tree.shown.at, compare_paths,
            (void *)tree.stacks);
    for (size_t at = tree.shown.count; at > 0; at--)
        first_child[stacks_get(tree.stacks, tree.shown.at[at - 1]).caller] = at;
    buffer_add_char(&tree.nodes, '[');
    add_children(&tree, first_child, 0, 0);
    buffer_add_char(&tree.nodes, ']');
    put_raw(graph, "nodes", &tree.nodes);
    page_put_names(graph, "texts", &tree.texts, width);
    for (enum path_weight weight = 0; weight < PATH_WEIGHTS; weight++)
        put_count(totals, NULL, tree.totals->of[weight]);
    names_free(&tree.texts);
    free(tree.shown.at);
    free(tree.totals);
    free(first_child);
}
