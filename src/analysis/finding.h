/* Findings: what is wrong, in plain words, with its evidence and a fix. Each comes from a small
 * rule, which looks at a finished summary. docs/findings.md gives every rule's threshold. */
#pragma once

#include "analysis/busy.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "model/fact.h"

struct summary;
struct device_summary;

enum severity { SEVERITY_INFO, SEVERITY_WARNING, SEVERITY_ERROR };

struct evidence {
    const char *name; /* ends in its unit */
    double value;
};

struct finding {
    const char *id;
    enum severity severity;
    ARRAY(const struct device_summary *) gpus;
    ARRAY(int) pids;
    struct buffer message, fix;
    ARRAY(struct evidence) evidence;
    int64_t lost_time;    /* of the GPUs, added up; 0 if it cannot be told */
    double lost_joules;   /* the same */
    struct interval when; /* a span that shows it; its end is 0 if there is none */
};

/* Runs every rule, and puts the costliest findings first. */
void findings_make(struct summary *summary);
void findings_free(struct summary *summary);

const char *severity_name(enum severity severity);

/* For rules. A finding is valid until the next is added. */
struct finding *finding_add(struct summary *summary, const char *id, enum severity severity);
void finding_add_gpu(struct finding *finding, const struct device_summary *gpu);
void finding_show(struct finding *finding, const char *name, double value);

/* Appends "GPU 1" or "GPUs 0, 1 and 5 more" to the message. */
void finding_name_gpus(const struct summary *summary, struct finding *finding);

/* Whether a finding already says why the GPU stood idle. */
bool finding_explains(const struct summary *summary, const struct device_summary *gpu);

/* Whether a finding with this id is already about the GPU. */
bool finding_covers(const struct summary *summary, const char *id,
                    const struct device_summary *gpu);

/* Adds a GPU that stood idle for this long, and what it drew meanwhile. */
void finding_add_idleness(struct finding *finding, const struct device_summary *gpu,
                          double seconds);

/* They run in this order, from causes to symptoms. A GPU whose lost time one has explained is
 * passed over by the later ones. */
void rules_of_faults(struct summary *summary);
void rules_of_health(struct summary *summary);
void rules_of_placement(struct summary *summary);
void rules_of_balance(struct summary *summary);
void rules_of_traces(struct summary *summary);
void rules_of_use(struct summary *summary);
