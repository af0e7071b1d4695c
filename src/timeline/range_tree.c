#include "timeline/range_tree.h"

struct range_tree range_tree_new(void)
{
    struct range_tree tree = {0};

    ARRAY_PUSH(tree.nodes, (struct range_node){NO_RANGES, 0});
    return tree;
}

uint32_t range_tree_child(struct range_tree *tree, uint32_t parent, uint32_t name)
{
    uint64_t key = (uint64_t)parent << 32 | name;
    const int64_t *known = map_find(&tree->children, key);

    if (known)
        return (uint32_t)*known;
    if (tree->nodes.count == RANGE_TREE_NODES_MAX) {
        tree->overflowed = true;
        return parent;
    }
    *map_get_or_add(&tree->children, key) = (int64_t)tree->nodes.count;
    ARRAY_PUSH(tree->nodes, (struct range_node){parent, name});
    return (uint32_t)tree->nodes.count - 1;
}

void range_tree_free(struct range_tree *tree)
{
    free(tree->nodes.at);
    map_free(&tree->children);
}
