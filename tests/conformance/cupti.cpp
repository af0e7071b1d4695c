// Compiles only if the probe's cupti_abi.h and nvtx_abi.h agree with NVIDIA's headers. It is built
// against each release, whose headers also keep the records of the earlier ones.
#include <cupti.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>

#include <cstddef>
#include <type_traits>

// Unlike C, C++ warns of the members that a designated initializer leaves zero.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#include "model/event.h"
#include "probe/cuda/cupti_abi.h"
#include "probe/nvtx/nvtx_abi.h"

#define SAME(ours, theirs) static_assert((long long)(ours) == (long long)(theirs), #ours)
#define MEMBER(ours, our_member, theirs, their_member)                \
    SAME(offsetof(ours, our_member), offsetof(theirs, their_member)); \
    SAME(sizeof(ours{}.our_member), sizeof(theirs{}.their_member))

SAME(CUPTI_OK, CUPTI_SUCCESS);
SAME(CUPTI_END_OF_BUFFER, CUPTI_ERROR_MAX_LIMIT_REACHED);
SAME(CUPTI_INCOMPATIBLE, CUPTI_ERROR_NOT_COMPATIBLE);
SAME(CUPTI_NOT_STARTED, CUPTI_ERROR_NOT_INITIALIZED);
SAME(CUPTI_TAKEN, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
SAME(CUPTI_FAILED, CUPTI_ERROR_UNKNOWN);
SAME(CUPTI_COPY, CUPTI_ACTIVITY_KIND_MEMCPY);
SAME(CUPTI_MEMSET, CUPTI_ACTIVITY_KIND_MEMSET);
SAME(CUPTI_DRIVER_CALL, CUPTI_ACTIVITY_KIND_DRIVER);
SAME(CUPTI_RUNTIME_CALL, CUPTI_ACTIVITY_KIND_RUNTIME);
SAME(CUPTI_DEVICE, CUPTI_ACTIVITY_KIND_DEVICE);
SAME(CUPTI_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
SAME(CUPTI_PEER_COPY, CUPTI_ACTIVITY_KIND_MEMCPY2);
SAME(CUPTI_MIGRATION, CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
SAME(CUPTI_DRIVER, CUPTI_CB_DOMAIN_DRIVER_API);
SAME(CUPTI_RUNTIME, CUPTI_CB_DOMAIN_RUNTIME_API);
SAME(CUPTI_RESOURCE, CUPTI_CB_DOMAIN_RESOURCE);
SAME(CUPTI_STATE, CUPTI_CB_DOMAIN_STATE);
SAME(CUPTI_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
SAME(CUPTI_DRIVER_READY, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED);
SAME(CUPTI_FATAL_ERROR, CUPTI_CBID_STATE_FATAL_ERROR);
SAME(CUPTI_GRAPH_CREATED, CUPTI_CBID_RESOURCE_GRAPH_CREATED);
#if CUPTI_API_VERSION < 130000
enum { CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize_v2 = CUPTI_ID_cuCtxSynchronize_v2 };
#endif
#define X(domain, name, id, ...) SAME(id, CUPTI_##domain##_TRACE_CBID_##name);
CUPTI_WATCHED_CALLS(X)
CUPTI_QUERY_CALLS(X)
#undef X
SAME(CUPTI_DEFAULT_THREAD_IDS, CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
SAME(CUPTI_ON_ENTRY, CUPTI_API_ENTER);
SAME(CUPTI_FORCED, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
SAME(CUPTI_SYSTEM_THREAD_IDS, CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
SAME(CUPTI_BUFFERS_ARE_ZEROED, CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER);
SAME(CUPTI_PAGEABLE, CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
SAME(CUPTI_PINNED, CUPTI_ACTIVITY_MEMORY_KIND_PINNED);
SAME(CUPTI_ALL_DEVICES, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES);
SAME(CUPTI_MIGRATED_TO_DEVICE, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD);
SAME(CUPTI_MIGRATED_TO_HOST, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH);
SAME(CUPTI_MIGRATED_TO_PEER, CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD);
SAME(COPY_TO_DEVICE, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
SAME(COPY_TO_HOST, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
SAME(COPY_ON_DEVICE, CUPTI_ACTIVITY_MEMCPY_KIND_DTOD);
SAME(COPY_ON_HOST, CUPTI_ACTIVITY_MEMCPY_KIND_HTOH);
SAME(COPY_TO_PEER, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP);

template <typename T> struct kernel {
    MEMBER(cupti_kernel, start, T, start);
    MEMBER(cupti_kernel, end, T, end);
    MEMBER(cupti_kernel, device, T, deviceId);
    MEMBER(cupti_kernel, stream, T, streamId);
    MEMBER(cupti_kernel, correlation, T, correlationId);
    MEMBER(cupti_kernel, graph, T, graphId);
    MEMBER(cupti_kernel, registers, T, registersPerThread);
    MEMBER(cupti_kernel, grid[0], T, gridX);
    MEMBER(cupti_kernel, grid[1], T, gridY);
    MEMBER(cupti_kernel, grid[2], T, gridZ);
    MEMBER(cupti_kernel, block[0], T, blockX);
    MEMBER(cupti_kernel, block[1], T, blockY);
    MEMBER(cupti_kernel, block[2], T, blockZ);
    MEMBER(cupti_kernel, static_shared, T, staticSharedMemory);
    MEMBER(cupti_kernel, dynamic_shared, T, dynamicSharedMemory);
    MEMBER(cupti_kernel, name, T, name);
};

template <typename T> struct fill {
    MEMBER(cupti_copy, start, T, start);
    MEMBER(cupti_copy, end, T, end);
    MEMBER(cupti_copy, device, T, deviceId);
    MEMBER(cupti_copy, stream, T, streamId);
    MEMBER(cupti_copy, correlation, T, correlationId);
    MEMBER(cupti_copy, graph, T, graphId);
    MEMBER(cupti_copy, bytes, T, bytes);
};

template <typename T> struct copy : fill<T> {
    MEMBER(cupti_copy, direction, T, copyKind);
    MEMBER(cupti_copy, from, T, srcKind);
    MEMBER(cupti_copy, to, T, dstKind);
    MEMBER(cupti_copy, runtime_correlation, T, runtimeCorrelationId);
};

template <typename T> struct peer_copy {
    MEMBER(cupti_peer_copy, start, T, start);
    MEMBER(cupti_peer_copy, end, T, end);
    MEMBER(cupti_peer_copy, device, T, deviceId);
    MEMBER(cupti_peer_copy, stream, T, streamId);
    MEMBER(cupti_peer_copy, correlation, T, correlationId);
    MEMBER(cupti_peer_copy, graph, T, graphId);
    MEMBER(cupti_peer_copy, bytes, T, bytes);
};

template <typename T> struct migration {
    MEMBER(cupti_migration, direction, T, counterKind);
    MEMBER(cupti_migration, bytes, T, value);
    MEMBER(cupti_migration, start, T, start);
    MEMBER(cupti_migration, end, T, end);
    MEMBER(cupti_migration, from, T, srcId);
    MEMBER(cupti_migration, to, T, dstId);
    MEMBER(cupti_migration, stream, T, streamId);
    MEMBER(cupti_migration, cause, T, flags);
};

template <typename T> struct device {
    MEMBER(cupti_device, id, T, id);
    MEMBER(cupti_device, uuid, T, uuid);
    MEMBER(cupti_device, name, T, name);
    MEMBER(cupti_device, visible, T, isCudaVisible);
};

// The sizes are those that tests/doubles/cupti.c writes.
#define RECORD(check, theirs, size)                \
    template struct check<CUpti_Activity##theirs>; \
    SAME(sizeof(CUpti_Activity##theirs), size)
RECORD(kernel, Kernel8, 200);
RECORD(kernel, Kernel9, 208);
#if CUPTI_API_VERSION >= 130100
RECORD(kernel, Kernel10, 216);
RECORD(kernel, Kernel11, 224);
#endif
RECORD(copy, Memcpy5, 88);
RECORD(copy, Memcpy6, 96);
RECORD(fill, Memset4, 88);
RECORD(peer_copy, MemcpyPtoP4, 96);
RECORD(migration, UnifiedMemoryCounter2, 64);
RECORD(migration, UnifiedMemoryCounter3, 104);
RECORD(device, Device4, 176);
RECORD(device, Device5, 184);
SAME(sizeof(CUpti_ActivityAPI), 40);

MEMBER(cupti_call, id, CUpti_ActivityAPI, cbid);
MEMBER(cupti_call, start, CUpti_ActivityAPI, start);
MEMBER(cupti_call, end, CUpti_ActivityAPI, end);
MEMBER(cupti_call, thread, CUpti_ActivityAPI, threadId);
MEMBER(cupti_call, correlation, CUpti_ActivityAPI, correlationId);
MEMBER(cupti_migration_counter, scope, CUpti_ActivityUnifiedMemoryCounterConfig, scope);
MEMBER(cupti_migration_counter, direction, CUpti_ActivityUnifiedMemoryCounterConfig, kind);
MEMBER(cupti_migration_counter, device, CUpti_ActivityUnifiedMemoryCounterConfig, deviceId);
MEMBER(cupti_migration_counter, enable, CUpti_ActivityUnifiedMemoryCounterConfig, enable);
MEMBER(cupti_fatal_error, status, CUpti_StateData, notification.result);
MEMBER(cupti_fatal_error, message, CUpti_StateData, notification.message);
SAME(sizeof(cupti_migration_counter), sizeof(CUpti_ActivityUnifiedMemoryCounterConfig));
MEMBER(cupti_call_site, site, CUpti_CallbackData, callbackSite);
MEMBER(cupti_call_site, correlation, CUpti_CallbackData, correlationId);
static_assert(CUPTI_DRIVER_TRACE_CBID_SIZE <= +CUPTI_CALL_IDS_MAX, "the driver's calls");
static_assert(CUPTI_RUNTIME_TRACE_CBID_SIZE <= +CUPTI_CALL_IDS_MAX, "the runtime's calls");
SAME(offsetof(CUpti_ResourceData, context), 0);

// Two types can stand for each other in a call if both are pointers, or numbers of one size.
template <typename A, typename B>
struct alike
    : std::bool_constant<sizeof(A) == sizeof(B) && std::is_pointer_v<A> == std::is_pointer_v<B>> {
};
template <> struct alike<void, void> : std::true_type {
};
template <typename R, typename... A, typename S, typename... B>
struct alike<R (*)(A...), S (*)(B...)> : std::conjunction<alike<R, S>, alike<A, B>...> {
};

#define X(name, parameters) \
    static_assert(alike<decltype(cupti::name), decltype(&name)>::value, #name);
CUPTI_FUNCTIONS(X)
CUPTI_NEWER_FUNCTIONS(X)
#undef X

SAME(NVTX_CALLBACKS, NVTX_ETID_CALLBACKS);
SAME(NVTX_CORE, NVTX_CB_MODULE_CORE);
SAME(NVTX_CORE2, NVTX_CB_MODULE_CORE2);
SAME(NVTX_UINT64, NVTX_PAYLOAD_TYPE_UNSIGNED_INT64);
SAME(NVTX_INT64, NVTX_PAYLOAD_TYPE_INT64);
SAME(NVTX_DOUBLE, NVTX_PAYLOAD_TYPE_DOUBLE);
SAME(NVTX_UINT32, NVTX_PAYLOAD_TYPE_UNSIGNED_INT32);
SAME(NVTX_INT32, NVTX_PAYLOAD_TYPE_INT32);
SAME(NVTX_FLOAT, NVTX_PAYLOAD_TYPE_FLOAT);
SAME(NVTX_NARROW, NVTX_MESSAGE_TYPE_ASCII);
SAME(NVTX_WIDE, NVTX_MESSAGE_TYPE_UNICODE);
SAME(NVTX_REGISTERED, NVTX_MESSAGE_TYPE_REGISTERED);
SAME(NVTX_MARK_EX, NVTX_CBID_CORE_MarkEx);
SAME(NVTX_MARK_A, NVTX_CBID_CORE_MarkA);
SAME(NVTX_MARK_W, NVTX_CBID_CORE_MarkW);
SAME(NVTX_START_EX, NVTX_CBID_CORE_RangeStartEx);
SAME(NVTX_START_A, NVTX_CBID_CORE_RangeStartA);
SAME(NVTX_START_W, NVTX_CBID_CORE_RangeStartW);
SAME(NVTX_END, NVTX_CBID_CORE_RangeEnd);
SAME(NVTX_PUSH_EX, NVTX_CBID_CORE_RangePushEx);
SAME(NVTX_PUSH_A, NVTX_CBID_CORE_RangePushA);
SAME(NVTX_PUSH_W, NVTX_CBID_CORE_RangePushW);
SAME(NVTX_POP, NVTX_CBID_CORE_RangePop);
SAME(NVTX_NAME_THREAD_A, NVTX_CBID_CORE_NameOsThreadA);
SAME(NVTX_NAME_THREAD_W, NVTX_CBID_CORE_NameOsThreadW);
SAME(NVTX_DOMAIN_MARK, NVTX_CBID_CORE2_DomainMarkEx);
SAME(NVTX_DOMAIN_START, NVTX_CBID_CORE2_DomainRangeStartEx);
SAME(NVTX_DOMAIN_END, NVTX_CBID_CORE2_DomainRangeEnd);
SAME(NVTX_DOMAIN_PUSH, NVTX_CBID_CORE2_DomainRangePushEx);
SAME(NVTX_DOMAIN_POP, NVTX_CBID_CORE2_DomainRangePop);
SAME(NVTX_REGISTER_A, NVTX_CBID_CORE2_DomainRegisterStringA);
SAME(NVTX_REGISTER_W, NVTX_CBID_CORE2_DomainRegisterStringW);
SAME(NVTX_DOMAIN_CREATE_A, NVTX_CBID_CORE2_DomainCreateA);
SAME(NVTX_DOMAIN_CREATE_W, NVTX_CBID_CORE2_DomainCreateW);
SAME(NVTX_PAYLOAD_MODULE, NVTX_EXT_PAYLOAD_MODULEID);
SAME(NVTX_PUSH_PAYLOAD, NVTX3EXT_CBID_nvtxRangePushPayload);
SAME(NVTX_POP_PAYLOAD, NVTX3EXT_CBID_nvtxRangePopPayload);
SAME(NVTX_START_PAYLOAD, NVTX3EXT_CBID_nvtxRangeStartPayload);
SAME(NVTX_END_PAYLOAD, NVTX3EXT_CBID_nvtxRangeEndPayload);
MEMBER(nvtx_module, id, nvtxExtModuleInfo_t, moduleId);
MEMBER(nvtx_module, count, nvtxExtModuleInfo_t, segmentsCount);
MEMBER(nvtx_module, segments, nvtxExtModuleInfo_t, segments);
MEMBER(nvtx_segment, count, nvtxExtModuleSegment_t, slotCount);
MEMBER(nvtx_segment, slots, nvtxExtModuleSegment_t, functionSlots);
MEMBER(nvtx_attributes, payload_type, nvtxEventAttributes_t, payloadType);
MEMBER(nvtx_attributes, payload_count, nvtxEventAttributes_t, reserved0);
MEMBER(nvtx_attributes, payloads, nvtxEventAttributes_t, payload);
MEMBER(nvtx_attributes, message_type, nvtxEventAttributes_t, messageType);
MEMBER(nvtx_attributes, message, nvtxEventAttributes_t, message);
MEMBER(nvtx_callbacks, size, NvtxExportTableCallbacks, struct_size);
MEMBER(nvtx_callbacks, get_table, NvtxExportTableCallbacks, GetModuleFunctionTable);
static_assert(alike<decltype(nvtx_callbacks::get_table),
                    decltype(NvtxExportTableCallbacks::GetModuleFunctionTable)>::value);
