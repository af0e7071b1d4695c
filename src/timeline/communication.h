/* Which kernels move data between GPUs, and for which operation, judged by their names. */
#pragma once

/* The operations: id, and name in JSON. The names are a contract. */
/* clang-format off */
#define COMMUNICATION_TABLE(X) \
    X(UNKNOWN,        "unknown") \
    X(ALL_REDUCE,     "allreduce") \
    X(ALL_GATHER,     "allgather") \
    X(REDUCE_SCATTER, "reducescatter") \
    X(ALL_TO_ALL,     "alltoall") \
    X(BROADCAST,      "broadcast") \
    X(REDUCE,         "reduce") \
    X(GATHER,         "gather") \
    X(SCATTER,        "scatter") \
    X(SEND_RECV,      "sendrecv") \
    X(BARRIER,        "barrier") \
    X(SCAN,           "scan")

#define COMMUNICATION_ID(id, name) COMMUNICATION_##id,
enum communication { COMMUNICATION_NONE, COMMUNICATION_TABLE(COMMUNICATION_ID) COMMUNICATIONS };
/* clang-format on */

const char *communication_name(enum communication operation);

/* `symbol` may be mangled. Only the function's own name and its namespaces count, not its template
 * arguments or parameters. Returns COMMUNICATION_NONE for an ordinary kernel, and
 * COMMUNICATION_UNKNOWN for one that serves any operation, as RCCL's do. */
enum communication communication_of_kernel(const char *symbol);

/* The operation that a library means by a name such as "_allgather_base", or
 * COMMUNICATION_UNKNOWN. */
enum communication communication_named(const char *name);
