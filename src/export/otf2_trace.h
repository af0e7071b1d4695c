/* An OTF2 archive being written. otf2_events.c writes the events first, and collects here the
 * locations, regions and communicators that otf2.c then defines. */
#pragma once

#include <otf2/otf2.h>
#include <sqlite3.h>

#include "base/error.h"
#include "base/names.h"

/* A process of the job, a GPU as one process uses it, or a device that has metrics. */
struct otf2_group {
    uint32_t name, host;
    OTF2_LocationGroupType type;
    OTF2_LocationGroupRef creator;
};

struct otf2_location {
    uint32_t name;
    OTF2_LocationType type;
    OTF2_LocationGroupRef group;
    uint64_t events;
    int rank;
    uint64_t mpi_calls;
};

struct otf2_region {
    uint32_t name;
    OTF2_RegionRole role;
    OTF2_Paradigm paradigm;
};

/* Every `name` above is an index into `strings`, and every `host` an index into `hosts`. */
struct otf2_trace {
    OTF2_Archive *archive;
    sqlite3 *database;
    bool failed;
    struct error error;
    int64_t first, last;

    struct names strings, hosts;
    ARRAY(struct otf2_group) groups;
    ARRAY(struct otf2_location) locations;
    ARRAY(struct otf2_region) regions;
    struct map communicators; /* communicator id to OTF2 reference plus one */
    struct map members;       /* a set of (communicator's reference, OTF2 rank) */
    ARRAY(uint64_t) ranks;    /* sorted ranks that MPI events name; the index is the OTF2 rank */
};

/* The metrics that are exported. Each one's OTF2 reference is its index here. */
enum { OTF2_METRICS = 4 };
extern const int otf2_metrics[OTF2_METRICS];

/* Keeps the first failure in the trace. */
void otf2_check(struct otf2_trace *trace, OTF2_ErrorCode code);

/* Adds a location with no events yet, and returns its writer, or NULL. */
OTF2_EvtWriter *otf2_open_location(struct otf2_trace *trace, struct otf2_location location);
void otf2_close_location(struct otf2_trace *trace, OTF2_EvtWriter *writer);

OTF2_LocationGroupRef otf2_add_group(struct otf2_trace *trace, const char *name, const char *host,
                                     OTF2_LocationGroupType type, OTF2_LocationGroupRef creator);

/* OTF2's number for a rank, or -1. Each rank costs files, so the numbering skips those that no
 * event names, as when one file of a large job is exported. */
int otf2_rank(const struct otf2_trace *trace, int rank);

/* Compares two uint64_t, for qsort() and bsearch(). */
int otf2_compare_keys(const void *a, const void *b);
