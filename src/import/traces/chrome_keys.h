/* The keys of a Chrome trace that are read, with their paths as json_keys.h spells them. */
#pragma once

/* clang-format off */
#define CHROME_KEY_TABLE(X) \
    X(EVENTS,          "/traceEvents") \
    X(GPUS,            "/deviceProperties") \
    X(RANKS,           "/distributedInfo") \
    X(BASE_TIME,       "/baseTimeNanoseconds") \
    X(ROCTRACER,       "/roctracer_version") \
    /* An entry of traceEvents. */ \
    X(PHASE,           "ph") \
    X(CATEGORY,        "cat") \
    X(NAME,            "name") \
    X(PID,             "pid") \
    X(TID,             "tid") \
    X(TIME,            "ts") \
    X(DURATION,        "dur") \
    X(INSTANT_SCOPE,   "s") \
    X(ID,              "id") \
    X(ID_SCOPE,        "scope") \
    X(ID2,             "id2") \
    X(LOCAL_ID,        "id2/local") \
    X(GLOBAL_ID,       "id2/global") \
    X(ARGS,            "args") \
    X(ARGS_NAME,       "args/name") \
    X(CORRELATION,     "args/correlation") \
    X(BYTES,           "args/bytes") \
    X(DEVICE,          "args/device") \
    X(STREAM,          "args/stream") \
    X(GRAPH,           "args/graph id") \
    X(GRID,            "args/grid") \
    X(BLOCK,           "args/block") \
    X(REGISTERS,       "args/registers per thread") \
    X(SHARED_BYTES,    "args/shared memory") \
    /* What gpuwhy's export adds to it. */ \
    X(OWN_PID,         "args/process") \
    X(OWN_RANK,        "args/gpuwhy rank") \
    X(OWN_FLAGS,       "args/gpuwhy flags") \
    X(OWN_THREAD,      "args/gpuwhy thread") \
    X(OWN_DURATION,    "args/gpuwhy duration") \
    X(OWN_OFFSET,      "args/gpuwhy offset") \
    X(OWN_UNCLIPPED,   "args/gpuwhy unclipped") \
    X(OWN_STACK,       "args/gpuwhy stack") \
    X(OWN_TEXT,        "args/gpuwhy text") \
    X(PEER,            "args/peer") \
    X(TAG,             "args/tag") \
    X(COMMUNICATOR,    "args/communicator") \
    X(GANGS,           "args/gangs") \
    X(WORKERS,         "args/workers") \
    X(VECTOR_LENGTH,   "args/vector length") \
    /* What TraceLens adds when it merges ranks. */ \
    X(FUSED_RANK,      "args/rank") \
    X(UNFUSED_PID,     "args/pid_raw") \
    /* XLA's. */ \
    X(XLA_CORRELATION, "args/correlation_id") \
    X(KERNEL_DETAILS,  "args/kernel_details") \
    X(COPY_DETAILS,    "args/memcpy_details") \
    X(FILL_DETAILS,    "args/memset_details") \
    X(STEP_NUMBER,     "args/step_num") \
    /* rocprof's. */ \
    X(BEGIN_NS,        "args/BeginNs") \
    X(END_NS,          "args/EndNs") \
    X(ROCPROF_PID,     "args/pid") \
    X(ROCPROF_THREAD,  "args/tid") \
    X(ROCPROF_GPU,     "args/dev-id") \
    X(ROCPROF_QUEUE,   "args/queue-id") \
    X(ROCPROF_STREAM,  "args/stream-id") \
    X(CALL_ARGUMENTS,  "args/args") \
    /* An entry of deviceProperties, which also has an id and a name. */ \
    X(WARP_SIZE,       "warpSize") \
    X(SMS,             "numSms") \
    X(COMPUTE_MAJOR,   "computeMajor") \
    X(COMPUTE_MINOR,   "computeMinor") \
    /* distributedInfo. */ \
    X(RANK,            "rank") \
    X(WORLD_SIZE,      "world_size") \
    /* From here on, what is kept as an event's arguments: operators' inputs, and communication. */ \
    X(FIRST_ARGUMENT,  "args/Input Dims") \
    X(OLD_INPUT_DIMS,  "args/Input dims") \
    X(INPUT_TYPE,      "args/Input type") \
    X(INPUT_STRIDES,   "args/Input Strides") \
    X(INPUT_VALUES,    "args/Concrete Inputs") \
    X(COLLECTIVE,      "args/Collective name") \
    X(ELEMENTS_IN,     "args/In msg nelems") \
    X(ELEMENTS_OUT,    "args/Out msg nelems") \
    X(DTYPE,           "args/dtype") \
    X(GROUP_SIZE,      "args/Group size") \
    X(PAYLOAD,         "args/payload") \
    X(WAITED,          "args/waited_ns") \
    X(AWAITED,         "args/awaited") \
    X(GROUP_NAME,      "args/Process Group Name") \
    X(GROUP_RANKS,     "args/Process Group Ranks")

#define CHROME_KEY_ID(id, path) KEY_##id,
enum chrome_key { CHROME_KEY_TABLE(CHROME_KEY_ID) CHROME_KEYS };

#define CHROME_KEY_PATH(id, path) path,
static const char *const chrome_keys[CHROME_KEYS] = {CHROME_KEY_TABLE(CHROME_KEY_PATH)};
/* clang-format on */
