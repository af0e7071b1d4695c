/* Findings: what is wrong with a job, in plain words, with evidence and a fix; and what each rule
 * concluded. docs/findings.md gives every rule's threshold. */
#pragma once

#include <string.h>

#include "analysis/result/account.h"
#include "base/buffer.h"
#include "base/memory.h"
#include "model/fact.h"

struct device_result;

enum severity { SEVERITY_INFO, SEVERITY_WARNING, SEVERITY_ERROR };

struct evidence {
    const char *name; /* ends in its unit */
    double value;     /* NaN if unknown */
};

struct finding {
    const char *id;
    enum severity severity;
    ARRAY(const struct device_result *) gpus; /* each once */
    ARRAY(int) pids;
    struct buffer message, fix; /* their data ends in a NUL */
    struct buffer headline;     /* a sentence that is the verdict, if the job is dead; or empty */
    ARRAY(struct evidence) evidence;
    int64_t lost_time;    /* nanoseconds, summed over the GPUs; 0 if unknown */
    double lost_joules;   /* what the GPUs drew in that time; 0 if unknown */
    struct interval when; /* a span that shows the problem; its end is 0 if there is none */

    enum cause cause;    /* the part of the account that it is about, or CAUSE_NONE */
    struct buffer brief; /* a few words beside that part: "89% of it is attention"; may be empty */
    struct places where;
    const char *kind;     /* of a hang, as JSON names it; otherwise NULL */
    bool shows_stacks;    /* those of the result's hang */
    ARRAY(int) ranks;     /* the culprits */
    int64_t saving;       /* nanoseconds by which the fix would shorten the job; 0 if unknown */
    bool saving_is_limit; /* the fix would save at most that */
    double emphasis;      /* its gain is multiplied by this in the ranking; normally 1 */
};

/* Selects the notes that have this code and are about this device. */
struct note_key {
    const char *code;
    int device;
};

enum rule_status { RULE_FIRED, RULE_PASSED, RULE_CANNOT_JUDGE };

/* How much of the evidence that a rule needs is missing, from least to most serious. */
enum shortfall {
    SHORTFALL_NONE,
    SHORTFALL_EXPECTED, /* the input is of another kind, as a log is for a rule about traces */
    SHORTFALL_PARTIAL,  /* the rule saw only some of the GPUs, ranks or time that it should have */
    SHORTFALL_TOTAL,    /* it had no usable evidence, though the input should have had some */
};

struct rule_outcome {
    const char *rule;       /* its name in the rule table */
    enum severity severity; /* the highest that it reports */
    enum rule_status status;
    /* A rule passes only with no shortfall, but it may fire in spite of one. */
    enum shortfall shortfall;
    /* What could not be judged and why, in words that follow "could not judge"; or NULL. */
    const char *unjudged;
};

struct findings {
    char *verdict;              /* the first finding's headline, if any has one; or else `use` */
    char *use;                  /* one sentence on how well the GPUs were used */
    ARRAY(struct finding) list; /* errors first, and then by what a fix would gain */
    ARRAY(struct rule_outcome) outcomes;   /* one for each rule, by name */
    ARRAY(struct note_key) replaced_notes; /* the findings say the same, so these are not shown */

    /* An empty list does not mean that nothing is wrong; only `all_clear` does. It is true if there
     * is no warning or error, and no rule's shortfall is partial or total. */
    bool all_clear;
    const char *unjudged;     /* `unjudged` of the most serious such shortfall, or NULL */
    const char *out_of_reach; /* the same for a whole kind of evidence: samples, or a trace */
};

static inline bool findings_tell_of_death(const struct findings *findings)
{
    return strcmp(findings->verdict, findings->use) != 0;
}

void findings_free(struct findings *findings);

static inline const char *severity_name(enum severity severity)
{
    return (const char *[]){"info", "warning", "error"}[severity];
}
