/* A stand-in for an OpenACC runtime with a GPU, built against GCC's own acc_prof.h. It loads the
 * tools of ACC_PROFLIB, and three times fires what a compute construct would. With
 * SIM_OPENACC_NO_LINES it gives no source lines, as GCC's runtime does not. */
#include <acc_prof.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static acc_prof_callback callbacks[acc_ev_last];

static void add(acc_event_t event, acc_prof_callback callback, acc_register_t how)
{
    callbacks[event] = how == acc_reg ? callback : NULL;
}

static void fire(int event, int line, acc_event_info info)
{
    acc_prof_info place = {event,
                           _ACC_PROF_INFO_VALID_BYTES,
                           .device_number = 1,
                           .src_file = "/src/jacobi.c",
                           .func_name = "relax",
                           .line_no = getenv("SIM_OPENACC_NO_LINES") ? -1 : line};

    info.event_type = event;
    if (callbacks[event])
        callbacks[event](&place, &info, &(acc_api_info){0});
}

static void span(int start, int line, acc_event_info info)
{
    fire(start, line, info);
    usleep(1000);
    fire(start + 1, line, info);
}

int main(void)
{
    acc_event_info other = {.other_event = {.valid_bytes = _ACC_OTHER_EVENT_INFO_VALID_BYTES}};
    acc_event_info data = {.data_event = {.valid_bytes = _ACC_DATA_EVENT_INFO_VALID_BYTES,
                                          .var_name = "grid",
                                          .bytes = 4096}};
    acc_event_info launch = {.launch_event = {.valid_bytes = _ACC_LAUNCH_EVENT_INFO_VALID_BYTES,
                                              .kernel_name = "relax_44_gpu",
                                              .num_gangs = 512,
                                              .num_workers = 4,
                                              .vector_length = 32}};
    char *list = getenv("ACC_PROFLIB");

    for (const char *path; (path = strsep(&list, ";"));) {
        void (*start)(acc_prof_reg, acc_prof_reg, acc_prof_lookup_func);
        *(void **)&start = dlsym(dlopen(path, RTLD_LAZY), "acc_register_library");
        start(add, add, NULL);
    }
    for (int i = 0; i < 3; i++) {
        fire(acc_ev_compute_construct_start, 42, other);
        span(acc_ev_enqueue_upload_start, 42, data);
        span(acc_ev_enqueue_launch_start, 44, launch);
        span(acc_ev_wait_start, 42, other);
        span(acc_ev_enqueue_download_start, 48, data);
        fire(acc_ev_compute_construct_end, 42, other);
    }
    return 0;
}
