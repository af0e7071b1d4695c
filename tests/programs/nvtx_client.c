/* nvtx-client SCENE [COUNT]: uses NVIDIA's own NVTX headers in one of several ways. */
#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuLaunchKernel(const void *function, unsigned grid, unsigned, unsigned, unsigned block,
                   unsigned, unsigned, unsigned, void *, void **, void **);
int cuCtxSynchronize(void);
int cuProfilerStart(void);
int cuProfilerStop(void);

static long count;
static char *program;

static void expect(bool holds)
{
    if (!holds)
        abort();
}

static nvtxEventAttributes_t with_message(nvtxMessageType_t type, nvtxMessageValue_t message)
{
    return (nvtxEventAttributes_t){NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = type,
                                   .message = message};
}

static void pairs(const char *name, long how_many)
{
    for (long i = 0; i < how_many; i++) {
        nvtxRangePushA(name);
        nvtxRangePop();
    }
}

static void in_threads(void *(*work)(void *), void *argument, int how_many)
{
    pthread_t *threads = calloc((size_t)how_many, sizeof *threads);

    for (int i = 0; i < how_many; i++)
        expect(pthread_create(&threads[i], NULL, work, argument) == 0);
    for (int i = 0; i < how_many; i++)
        pthread_join(threads[i], NULL);
    free(threads);
}

static void *end_range(void *id)
{
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    nvtxRangePushA("left open by its thread");
    return NULL;
}

static void everything(void)
{
    char reused[] = "first";

    errno = EDOM;
    nvtxNameOsThreadW((uint32_t)syscall(SYS_gettid), L"m\u00e4in");
    expect(errno == EDOM && nvtxRangePop() < 0);
    expect(nvtxRangePushA("outer") == 0 && nvtxRangePushW(L"wide \u00e9\u4e2d\U0001F600") == 1);
    usleep(20000);
    expect(nvtxRangePop() == 1);
    pairs(reused, 2);
    memcpy(reused, "other", sizeof reused);
    pairs(reused, 3);
    pairs("bad \xff\x1b[31m <b>\"", 1);
    pairs(NULL, 1);

    nvtxDomainHandle_t domain = nvtxDomainCreateA("io");
    nvtxEventAttributes_t registered = with_message(
        NVTX_MESSAGE_TYPE_REGISTERED,
        (nvtxMessageValue_t){.registered = nvtxDomainRegisterStringW(domain, L"read")});
    expect(domain == nvtxDomainCreateW(L"io") && nvtxDomainRangePushEx(domain, &registered) == 0);
    expect(nvtxRangePop() == 0); /* The domains' stacks are apart. */
    usleep(20000);
    nvtxDomainRangePop(domain);
    nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &registered));
    nvtxDomainMarkEx(domain, &registered);
    nvtxMarkA("here");

    nvtxRangeId_t id = nvtxRangeStartA("across threads");
    in_threads(end_range, &id, 1);
    nvtxRangeStartW(L"never ended");
}

static void *work(void *unused)
{
    nvtxRangePushA("thread");
    pairs("pair", count);
    nvtxRangePop();
    return unused;
}

static void threads(void)
{
    in_threads(work, NULL, 8);
}

static void crowd(void)
{
    in_threads(work, NULL, 1000);
}

static void *pair_and_wait(void *barrier)
{
    pairs("pair", 1);
    pthread_barrier_wait(barrier);
    return NULL;
}

/* `count` threads are alive at once. */
static void assembly(void)
{
    pthread_barrier_t barrier;

    pthread_barrier_init(&barrier, NULL, (unsigned)count);
    in_threads(pair_and_wait, &barrier, (int)count);
}

/* The first is how NCCL does it. */
static void payloads(void)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("NCCL");
    nvtxEventAttributes_t named =
        with_message(NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){.ascii = "ncclCommInitRank"});
    nvtxPayloadData_t payload = {NVTX_TYPE_PAYLOAD_SCHEMA_RAW, sizeof count, &count};

    nvtxDomainRangePushEx(domain, &named);
    expect(nvtxRangePushPayload(domain, &payload, 1) == 1 && nvtxDomainRangePop(domain) == 1);
    expect(nvtxRangePopPayload(domain, &payload, 1) == 0 && nvtxDomainIsEnabled(domain));
    nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, &payload, 1), &payload, 1);
}

static void ticks(void)
{
    char name[32];

    for (long i = 0; i < count; i++) {
        snprintf(name, sizeof name, "%ld", i);
        nvtxMarkA(name);
        usleep(10000);
    }
}

static void forks(void)
{
    nvtxRangePushA("parent");
    pairs("pair", 10);
    for (long i = 0; i < count; i++) {
        if (fork() == 0) {
            pairs("pair", 10);
            nvtxRangePop();
            _exit(0);
        }
        wait(NULL);
    }
    nvtxRangePop();
    nvtxRangePushA("before exec");
    execl(program, program, "timed", (char *)NULL);
}

static void timed(void)
{
    for (int i = 0; i < 3; i++) {
        nvtxRangePushA((const char *[]){"early", "middle", "late"}[i]);
        usleep(400000);
        nvtxRangePop();
    }
}

static void distinct(void)
{
    char name[64];

    for (long i = 0; i < count; i++) {
        snprintf(name, sizeof name, "op, op_id = %ld", i);
        nvtxEventAttributes_t registered =
            with_message(NVTX_MESSAGE_TYPE_REGISTERED,
                         (nvtxMessageValue_t){.registered = nvtxDomainRegisterStringA(NULL, name)});
        if (i % 2)
            nvtxRangePushA(name);
        else
            nvtxRangePushEx(&registered);
        nvtxRangePop();
    }
}

static void killed(void)
{
    nvtxRangePushA("open");
    pairs("pair", count);
    raise(SIGKILL);
}

/* Makes `count` pairs for each line of its input. */
static void obedient(void)
{
    pairs("first", 1);
    for (char line[16]; puts("ready") && fflush(stdout) == 0 && fgets(line, sizeof line, stdin);)
        pairs("pair", count);
}

static void launch(const char *kernel, long how_many)
{
    for (long i = 0; i < how_many; i++)
        cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

static void cuda(void)
{
    cuInit(0);
    cuDevicePrimaryCtxRetain(&(void *){0}, 0);
    nvtxRangePushA("job");
    launch("warm_up", 2);
    cuProfilerStart();
    for (long step = 0; step < count; step++) {
        nvtxRangePushA("step");
        nvtxRangePushA("forward");
        launch("_Z4gemmIfEvPT_i", 3);
        nvtxRangePop();
        launch("update", 1);
        nvtxRangePop();
    }
    cuProfilerStop();
    launch("clean_up", 1);
    nvtxRangePop();
    launch("outside", 1);
}

/* The ranges' payloads add up to 2^40 + 10.75, and the marks' to 3. */
static void numbers(void)
{
    const nvtxEventAttributes_t typed[] = {
        {.payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64, .payload.ullValue = 1ULL << 40},
        {.payloadType = NVTX_PAYLOAD_TYPE_INT64, .payload.llValue = -1},
        {.payloadType = NVTX_PAYLOAD_TYPE_DOUBLE, .payload.dValue = 0.5},
        {.payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT32, .payload.uiValue = 14},
        {.payloadType = NVTX_PAYLOAD_TYPE_FLOAT, .payload.fValue = 0.25F},
        {.payloadType = NVTX_PAYLOAD_TYPE_INT32, .payload.iValue = -3}};
    nvtxEventAttributes_t event =
        with_message(NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){.ascii = "typed"});

    for (size_t i = 0; i < sizeof typed / sizeof *typed; i++) {
        event.payloadType = typed[i].payloadType;
        event.payload = typed[i].payload;
        nvtxRangePushEx(&event);
        pairs("plain", 1);
        nvtxRangePop();
    }
    event.payload.iValue = 3;
    nvtxMarkEx(&event);
    event.message.ascii = "counted";
    for (event.payload.iValue = 0; event.payload.iValue < count; event.payload.iValue++)
        nvtxRangeEnd(nvtxRangeStartEx(&event));
}

/* The second launch waits for a line of input. */
static void two_lines(void)
{
    cuInit(0);
    cuDevicePrimaryCtxRetain(&(void *){0}, 0);
    cuLaunchKernel("first", 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    expect(getchar() == '\n');
    expect(cuLaunchKernel("second", 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) == 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"everything", everything}, {"threads", threads},   {"crowd", crowd},
                  {"forks", forks},           {"timed", timed},       {"distinct", distinct},
                  {"killed", killed},         {"obedient", obedient}, {"cuda", cuda},
                  {"assembly", assembly},     {"payloads", payloads}, {"ticks", ticks},
                  {"two-lines", two_lines},   {"numbers", numbers}};

    nvtxInitialize(NULL); /* The header's own lazy start is a data race. */
    program = argv[0];
    count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    return 2;
}
