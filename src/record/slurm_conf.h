/* Reads single settings from Slurm's files on this node, which lie beside $SLURM_CONF. */
#pragma once

#include <limits.h>

#include "base/error.h"

/* Overwrites `value` if slurm.conf, or a file that it includes, sets `key`. Fails if that cannot be
 * told, since a file cannot be read. */
bool slurm_conf_get(const char *key, char value[PATH_MAX], struct error *error);

/* The same for cgroup.conf, which need not exist. */
bool slurm_conf_get_cgroup(const char *key, char value[PATH_MAX], struct error *error);
