/* Every MPI call that is traced. Its wrappers, and all that is known of its arguments, come from
 * its row: X(name, role, arguments). LARGE rows have a second form, NAME_c, with 64-bit counts.
 * EARLY rows also have the form MPIX_NAME, which Open MPI gave them before MPI 4.
 *
 * There is a letter for each argument. Capitals are for the receiving side.
 *   b B buffer     n N count    v V counts, by rank    d D displacements, by rank
 *   t T datatype   w W datatypes, by rank              p P peer or root      g G tag
 *   c communicator, or in a PLAIN row a window    o the communicator or window made or freed;
 *   or the session
 *   x partitions   R a request itself   l h the lowest and highest partition
 *   r request(s)   s status(es)   m message
 *   k how many requests or partitions
 *  f flag   i index or indices   j how many indices   - anything else */
#pragma once

/* clang-format off */
#define MPI_CALLS(X, LARGE, EARLY) \
    X(Init,                     INIT,         "--") \
    X(Init_thread,              INIT,         "----") \
    X(Finalize,                 PLAIN,        "") \
    X(Session_init,             NEW_SESSION,  "--o") \
    X(Session_finalize,         FREE_SESSION, "o") \
    \
    LARGE(Send,                 SEND,         "bntpgc") \
    LARGE(Bsend,                SEND,         "bntpgc") \
    LARGE(Rsend,                SEND,         "bntpgc") \
    LARGE(Ssend,                SEND,         "bntpgc") \
    LARGE(Isend,                SEND,         "bntpgcr") \
    LARGE(Ibsend,               SEND,         "bntpgcr") \
    LARGE(Irsend,               SEND,         "bntpgcr") \
    LARGE(Issend,               SEND,         "bntpgcr") \
    LARGE(Recv,                 RECEIVE,      "BNTPGcs") \
    LARGE(Mrecv,                RECEIVE,      "BNTms") \
    LARGE(Irecv,                POST,         "BNTPGcr") \
    LARGE(Imrecv,               POST,         "BNTmr") \
    LARGE(Sendrecv,             EXCHANGE,     "bntpgBNTPGcs") \
    LARGE(Sendrecv_replace,     EXCHANGE,     "bntpgPGcs") \
    LARGE(Isendrecv,            EXCHANGE,     "bntpgBNTPGcr") \
    LARGE(Isendrecv_replace,    EXCHANGE,     "bntpgPGcr") \
    LARGE(Send_init,            PREPARE,      "bntpgcr") \
    LARGE(Bsend_init,           PREPARE,      "bntpgcr") \
    LARGE(Rsend_init,           PREPARE,      "bntpgcr") \
    LARGE(Ssend_init,           PREPARE,      "bntpgcr") \
    LARGE(Recv_init,            PREPARE,      "BNTPGcr") \
    X(Psend_init,               PREPARE,      "bxntpgc-r") \
    X(Precv_init,               PREPARE,      "BxNTPGc-r") \
    X(Pready,                   READY,        "-R") \
    X(Pready_range,             READY,        "lhR") \
    X(Pready_list,              READY,        "k-R") \
    X(Parrived,                 POLL,         "---") \
    X(Start,                    START,        "r") \
    X(Startall,                 START,        "kr") \
    X(Wait,                     WAIT,         "rs") \
    X(Waitall,                  WAIT,         "krs") \
    X(Waitany,                  WAIT,         "kris") \
    X(Waitsome,                 WAIT,         "krjis") \
    X(Test,                     WAIT,         "rfs") \
    X(Testall,                  WAIT,         "krfs") \
    X(Testany,                  WAIT,         "krifs") \
    X(Testsome,                 WAIT,         "krjis") \
    X(Request_free,             FREE_REQUEST, "r") \
    X(Request_get_status,       POLL,         "---") \
    X(Cancel,                   PLAIN,        "-") \
    X(Probe,                    PROBE,        "PGc-") \
    X(Iprobe,                   POLL,         "PGc--") \
    X(Mprobe,                   MATCH,        "PGcm-") \
    X(Improbe,                  MATCH,        "PGcfm-") \
    \
    X(Barrier,                  ALL,          "c") \
    LARGE(Allreduce,            ALL,          "-Bnt-c") \
    LARGE(Allgather,            ALL,          "bntBNTc") \
    LARGE(Allgatherv,           ALL,          "bntBVDTc") \
    LARGE(Alltoall,             TO_EACH,      "bntBNTc") \
    LARGE(Alltoallv,            TO_EACH,      "bvdtBVDTc") \
    LARGE(Alltoallw,            TO_EACH,      "bvdwBVDWc") \
    LARGE(Reduce_scatter,       TO_EACH,      "-Bvt-c") \
    LARGE(Reduce_scatter_block, TO_EACH,      "-Bnt-c") \
    LARGE(Bcast,                SOME,         "-ntpc") \
    LARGE(Reduce,               SOME,         "-Bnt-pc") \
    LARGE(Scan,                 SOME,         "-Bnt-c") \
    LARGE(Exscan,               SOME,         "-Bnt-c") \
    LARGE(Gather,               SOME,         "bntBNTpc") \
    LARGE(Gatherv,              SOME,         "bntBVDTpc") \
    LARGE(Scatter,              SCATTER,      "bntBNTpc") \
    LARGE(Scatterv,             SCATTER,      "bvdtBNTpc") \
    X(Ibarrier,                 ALL,          "cr") \
    LARGE(Iallreduce,           ALL,          "-Bnt-cr") \
    LARGE(Iallgather,           ALL,          "bntBNTcr") \
    LARGE(Iallgatherv,          ALL,          "bntBVDTcr") \
    LARGE(Ialltoall,            TO_EACH,      "bntBNTcr") \
    LARGE(Ialltoallv,           TO_EACH,      "bvdtBVDTcr") \
    LARGE(Ialltoallw,           TO_EACH,      "bvdwBVDWcr") \
    LARGE(Ireduce_scatter,      TO_EACH,      "-Bvt-cr") \
    LARGE(Ireduce_scatter_block, TO_EACH,     "-Bnt-cr") \
    LARGE(Ibcast,               SOME,         "-ntpcr") \
    LARGE(Ireduce,              SOME,         "-Bnt-pcr") \
    LARGE(Iscan,                SOME,         "-Bnt-cr") \
    LARGE(Iexscan,              SOME,         "-Bnt-cr") \
    LARGE(Igather,              SOME,         "bntBNTpcr") \
    LARGE(Igatherv,             SOME,         "bntBVDTpcr") \
    LARGE(Iscatter,             SCATTER,      "bntBNTpcr") \
    LARGE(Iscatterv,            SCATTER,      "bvdtBNTpcr") \
    LARGE(Neighbor_allgather,   PLAIN,        "-------") \
    LARGE(Neighbor_alltoall,    PLAIN,        "-------") \
    LARGE(Ineighbor_allgather,  PLAIN,        "--------") \
    LARGE(Ineighbor_alltoall,   PLAIN,        "--------") \
    LARGE(Neighbor_allgatherv,  PLAIN,        "--------") \
    LARGE(Neighbor_alltoallv,   PLAIN,        "---------") \
    LARGE(Neighbor_alltoallw,   PLAIN,        "---------") \
    LARGE(Ineighbor_allgatherv, PLAIN,        "---------") \
    LARGE(Ineighbor_alltoallv,  PLAIN,        "----------") \
    LARGE(Ineighbor_alltoallw,  PLAIN,        "----------") \
    \
    EARLY(Barrier_init,         ALL,          "c-r") \
    EARLY(Allreduce_init,       ALL,          "-Bnt-c-r") \
    EARLY(Allgather_init,       ALL,          "bntBNTc-r") \
    EARLY(Allgatherv_init,      ALL,          "bntBVDTc-r") \
    EARLY(Alltoall_init,        TO_EACH,      "bntBNTc-r") \
    EARLY(Alltoallv_init,       TO_EACH,      "bvdtBVDTc-r") \
    EARLY(Alltoallw_init,       TO_EACH,      "bvdwBVDWc-r") \
    EARLY(Reduce_scatter_init,  TO_EACH,      "-Bvt-c-r") \
    EARLY(Reduce_scatter_block_init, TO_EACH,      "-Bnt-c-r") \
    EARLY(Bcast_init,           SOME,         "-ntpc-r") \
    EARLY(Reduce_init,          SOME,         "-Bnt-pc-r") \
    EARLY(Scan_init,            SOME,         "-Bnt-c-r") \
    EARLY(Exscan_init,          SOME,         "-Bnt-c-r") \
    EARLY(Gather_init,          SOME,         "bntBNTpc-r") \
    EARLY(Gatherv_init,         SOME,         "bntBVDTpc-r") \
    EARLY(Scatter_init,         SCATTER,      "bntBNTpc-r") \
    EARLY(Scatterv_init,        SCATTER,      "bvdtBNTpc-r") \
    EARLY(Neighbor_allgather_init, PLAIN,        "---------") \
    EARLY(Neighbor_alltoall_init, PLAIN,        "---------") \
    EARLY(Neighbor_allgatherv_init, PLAIN,        "----------") \
    EARLY(Neighbor_alltoallv_init, PLAIN,        "-----------") \
    EARLY(Neighbor_alltoallw_init, PLAIN,        "-----------") \
    \
    X(Comm_dup,                 NEW_GROUP,    "co") \
    X(Comm_dup_with_info,       NEW_GROUP,    "c-o") \
    X(Comm_idup,                NEW_GROUP,    "cor") \
    X(Comm_idup_with_info,      NEW_GROUP,    "c-or") \
    X(Comm_create,              NEW_GROUP,    "c-o") \
    X(Comm_create_group,        NEW_GROUP,    "c--o") \
    X(Comm_create_from_group,   NEW_GROUP,    "----o") \
    X(Comm_split,               NEW_GROUP,    "c--o") \
    X(Comm_split_type,          NEW_GROUP,    "c---o") \
    X(Cart_create,              NEW_GROUP,    "c----o") \
    X(Cart_sub,                 NEW_GROUP,    "c-o") \
    X(Graph_create,             NEW_GROUP,    "c----o") \
    X(Dist_graph_create,        NEW_GROUP,    "c-------o") \
    X(Dist_graph_create_adjacent, NEW_GROUP,  "c--------o") \
    X(Intercomm_create,         NEW_GROUP,    "c----o") \
    X(Intercomm_create_from_groups, NEW_GROUP,    "-------o") \
    X(Intercomm_merge,          NEW_GROUP,    "c-o") \
    X(Comm_free,                FREE_GROUP,   "o") \
    X(Comm_disconnect,          FREE_GROUP,   "o") \
    \
    LARGE(Win_create,           NEW_WINDOW,   "----co") \
    LARGE(Win_allocate,         NEW_WINDOW,   "---c-o") \
    LARGE(Win_allocate_shared,  NEW_WINDOW,   "---c-o") \
    X(Win_create_dynamic,       NEW_WINDOW,   "-co") \
    X(Win_free,                 FREE_GROUP,   "o") \
    LARGE(Put,                  PLAIN,        "-ntp---c") \
    LARGE(Get,                  PLAIN,        "-ntp---c") \
    LARGE(Accumulate,           PLAIN,        "-ntp----c") \
    LARGE(Get_accumulate,       PLAIN,        "----ntp----c") \
    LARGE(Rput,                 PLAIN,        "-ntp---c-") \
    LARGE(Rget,                 PLAIN,        "-ntp---c-") \
    LARGE(Raccumulate,          PLAIN,        "-ntp----c-") \
    LARGE(Rget_accumulate,      PLAIN,        "----ntp----c-") \
    X(Fetch_and_op,             PLAIN,        "--tp--c") \
    X(Compare_and_swap,         PLAIN,        "---tp-c") \
    X(Win_fence,                PLAIN,        "--") \
    X(Win_post,                 PLAIN,        "---") \
    X(Win_start,                PLAIN,        "---") \
    X(Win_complete,             PLAIN,        "-") \
    X(Win_wait,                 PLAIN,        "-") \
    X(Win_test,                 POLL,         "--") \
    X(Win_lock,                 PLAIN,        "----") \
    X(Win_lock_all,             PLAIN,        "--") \
    X(Win_unlock,               PLAIN,        "--") \
    X(Win_unlock_all,           PLAIN,        "-") \
    X(Win_flush,                PLAIN,        "--") \
    X(Win_flush_all,            PLAIN,        "-") \
    X(Win_flush_local,          PLAIN,        "--") \
    X(Win_flush_local_all,      PLAIN,        "-") \
    \
    X(File_open,                PLAIN,        "-----") \
    X(File_close,               PLAIN,        "-") \
    X(File_delete,              PLAIN,        "--") \
    X(File_sync,                PLAIN,        "-") \
    X(File_set_view,            PLAIN,        "------") \
    X(File_set_size,            PLAIN,        "--") \
    X(File_preallocate,         PLAIN,        "--") \
    MPI_FILE_CALLS(X, LARGE, read) \
    MPI_FILE_CALLS(X, LARGE, write)

#define MPI_FILE_CALLS(X, LARGE, way) \
    LARGE(File_##way,                PLAIN,   "--nt-") \
    LARGE(File_##way##_all,          PLAIN,   "--nt-") \
    LARGE(File_##way##_at,           PLAIN,   "---nt-") \
    LARGE(File_##way##_at_all,       PLAIN,   "---nt-") \
    LARGE(File_##way##_shared,       PLAIN,   "--nt-") \
    LARGE(File_##way##_ordered,      PLAIN,   "--nt-") \
    LARGE(File_i##way,               PLAIN,   "--nt-") \
    LARGE(File_i##way##_all,         PLAIN,   "--nt-") \
    LARGE(File_i##way##_at,          PLAIN,   "---nt-") \
    LARGE(File_i##way##_at_all,      PLAIN,   "---nt-") \
    LARGE(File_i##way##_shared,      PLAIN,   "--nt-") \
    LARGE(File_##way##_all_begin,    PLAIN,   "--nt") \
    LARGE(File_##way##_at_all_begin, PLAIN,   "---nt") \
    X(File_##way##_all_end,          PLAIN,   "---") \
    X(File_##way##_at_all_end,       PLAIN,   "---")
/* clang-format on */
