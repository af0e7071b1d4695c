/* Compiles only if src/probe/openacc/openacc_abi.h agrees with GCC's acc_prof.h. */
#include <acc_prof.h>

#include "probe/openacc/openacc_abi.h"

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)
#define EVENT(ours, theirs)              \
    SAME(ours, acc_ev_##theirs##_start); \
    SAME((ours) + 1, acc_ev_##theirs##_end)
#define MEMBER(ours, our_member, theirs, their_member)                       \
    SAME(offsetof(struct ours, our_member), offsetof(theirs, their_member)); \
    SAME(sizeof(((struct ours *)0)->our_member), sizeof(((theirs *)0)->their_member))

EVENT(OPENACC_INIT, device_init);
EVENT(OPENACC_ENTER_DATA, enter_data);
EVENT(OPENACC_EXIT_DATA, exit_data);
EVENT(OPENACC_UPDATE, update);
EVENT(OPENACC_COMPUTE, compute_construct);
EVENT(OPENACC_LAUNCH, enqueue_launch);
EVENT(OPENACC_UPLOAD, enqueue_upload);
EVENT(OPENACC_DOWNLOAD, enqueue_download);
EVENT(OPENACC_WAIT, wait);
SAME(0, acc_reg);

MEMBER(openacc_place, valid_bytes, acc_prof_info, valid_bytes);
MEMBER(openacc_place, device, acc_prof_info, device_number);
MEMBER(openacc_place, file, acc_prof_info, src_file);
MEMBER(openacc_place, function, acc_prof_info, func_name);
MEMBER(openacc_place, line, acc_prof_info, line_no);
MEMBER(openacc_details, valid_bytes, acc_data_event_info, valid_bytes);
MEMBER(openacc_details, name, acc_data_event_info, var_name);
MEMBER(openacc_details, amount, acc_data_event_info, bytes);
MEMBER(openacc_details, name, acc_launch_event_info, kernel_name);
MEMBER(openacc_details, amount, acc_launch_event_info, num_gangs);
MEMBER(openacc_details, workers, acc_launch_event_info, num_workers);
MEMBER(openacc_details, vector_length, acc_launch_event_info, vector_length);
