/* NCCL puts each call's arguments in the payload of an NVTX range. They become an EVENT_NCCL, at
 * the moment at which the call began. Only ranges in the domain "NCCL" may be given. */
#pragma once

#include "probe/nvtx/nvtx_abi.h"

/* A collective's or a message's payload comes as its range begins, and a new communicator's as its
 * range ends. Any other payload is passed over. */
void nccl_take_payloads(const struct nvtx_payload *payloads, size_t count);
