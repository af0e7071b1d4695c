/* Which kernels are communication, and what their arguments say. */
#include "analysis/analysis.h"
#include "analysis/collectives/collective_call.h"
#include "trace.h"

static void expect(const char *symbol, const char *operation)
{
    const char *found = communication_name(communication_of_kernel(symbol));

    if (!text_equal(found, operation))
        fail_msg("%s is \"%s\", not \"%s\"", symbol, found, operation);
}

TEST(libraries_kernels_are_known_with_their_operations)
{
    static const char *const cases[][2] = {
        {"ncclKernel_AllReduce_RING_LL_Sum_float(ncclWorkElem)", "allreduce"},
        {"ncclDevKernel_ReduceScatter_Sum_bf16_RING_LL", "reducescatter"},
        {"ncclDevKernel_Reduce_Sum_bf16_RING_LL", "reduce"},
        {"ncclDevKernel_Broadcast_RING_LL", "broadcast"},
        {"ncclSymkDevKernel_AllGather_STMC", "allgather"},
        {"ncclDevKernel_SendRecv(ncclDevKernelArgsStorage<(unsigned long)4096>)", "sendrecv"},
        {"ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>) [clone .kd]", "unknown"},
        {"void rccl_main_kernel<1, 2>(ncclDevComm*)", "unknown"},
        {"oneccl_broadcast_pcie<float, 16>", "broadcast"},
        {"mscclKernel_Sum_half_Simple_false(ncclDevComm*, mscclAlgo*)", "unknown"},
        {"void nvshmemi_reduce_kernel<long, (rdxn_ops_t)0>(int, int)", "allreduce"},
        {"void barrier_on_stream_kernel_threadgroup<(threadgroup_t)1>(int, int)", "barrier"},
        {"void (anonymous namespace)::multimem_all_reduce_kernel<c10::BFloat16, 16>(int)",
         "allreduce"},
        {"void <unnamed>::multimem_all_gather_kernel<(int)16>(char *)", "allgather"},
        {"void vllm::cross_device_reduce_1stage<__nv_bfloat16, 8>(vllm::RankData*)", "allreduce"},
        {"void quickreduce::allreduce_prototype_twoshot<A<B<int> >, __half>(int)", "allreduce"},
        {"void tensorrt_llm::kernels::twoShotAllReduceKernel<__half, 8>(P)", "allreduce"},
        {"void moe_comm::moeA2ADispatchKernel<8>(int)", "alltoall"},
        {"void deep_ep::internode_ll::combine<false, 7168>(void*)", "alltoall"},
        {"_Z40ncclDevKernel_AllReduce_Sum_bf16_RING_LL24ncclDevKernelArgsStorageILm4096EE",
         "allreduce"},
        {"_ZN5aiter33reduce_scatter_cross_device_storeIDF16bLi8EEEvPNS_8RankDataE", "allreduce"},
        {"_ZN7deep_ep9intranodeL8dispatchILi8EEEvPv", "alltoall"},
    };

    for (size_t i = 0; i < LENGTH(cases); i++)
        expect(cases[i][0], cases[i][1]);
}

TEST(ordinary_kernels_are_not_communication)
{
    static const char *const symbols[] = {
        "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float> >(int)",
        "void at::native::_scatter_gather_elementwise_kernel<128, 4>(int)",
        "void scale<ncclComm, AllReduceParams>(ncclDevComm*, nvshmem_team_t)",
        "void flashinfer::trtllm_mnnvl_allreduce::rmsNorm<half>(AllReduceParams)",
        "_Z5scale12ncclWorkElem",
        "_ZN24_GLOBAL__N__7_nccl_cu_ab5scaleEv",
        "small_reduce",
        "applyFuncClass",
        "broadcast_add",
        "triton_poi_fused_all_reduce_wait_tensor_3",
        "void deep_ep::layout::get_dispatch_layout<256, 4, 8>(long const*)",
        "moeA2APrepareCombineKernel",
        "all_gather_gemm_kernel",
        "",
        "_Z",
        "_ZN99999999999999999999999x",
        ">>::(<",
    };
    char long_name[2000] = "";

    for (size_t i = 0; i < LENGTH(symbols); i++)
        expect(symbols[i], "");
    for (size_t i = 0; i + 1 < sizeof long_name; i++)
        long_name[i] = "aB:"[i % 3];
    expect(long_name, "");
}

static struct collective_call call(const char *name, int64_t in, int64_t out, const char *dtype,
                                   int64_t ranks)
{
    const struct argument arguments[] = {
        {"Collective name", ARGUMENT_TEXT, .text = name},
        {"In msg nelems", ARGUMENT_INTEGER, .integer = in},
        {"Out msg nelems", ARGUMENT_INTEGER, .integer = out},
        {"dtype", ARGUMENT_TEXT, .text = dtype},
        {"Group size", ARGUMENT_INTEGER, .integer = ranks},
    };

    return collective_call_read((struct argument_list){LENGTH(arguments), arguments});
}

TEST(a_calls_bytes_are_its_whole_buffer)
{
    assert_int_equal(call("allreduce_coalesced", 10, 10, "BFloat16", 8).bytes, 20);
    assert_int_equal(call("_allgather_base", 10, 80, "Float", 8).bytes, 320);
    assert_int_equal(call("all_gather", 10, 0, "Float", 8).bytes, 320);
    assert_int_equal(call("_reduce_scatter_base", 80, 10, "Long", 8).bytes, 640);
    assert_int_equal(call("all_to_allv", 80, 70, "Float8_e4m3fn", 8).bytes, 80);
    assert_int_equal(call("allreduce_barrier", 1, 1, "Float", 8).operation, COMMUNICATION_BARRIER);
}

TEST(an_impossible_size_is_unknown)
{
    assert_int_equal(call("allreduce", -1, -1, "Float", 8).bytes, 0);
    assert_int_equal(call("allreduce", INT64_MAX, 0, "Float", 8).bytes, 0);
    assert_int_equal(call("allreduce", 10, 10, "Floating", 8).bytes, 0);
    assert_int_equal(call("allgather", 10, INT64_MIN, "Float", INT64_MAX).bytes, 0);
    assert_int_equal(call("allreduce", 10, 10, "Float", -8).ranks, 0);
    assert_true(call("allgather", INT64_C(1) << 38, 0, "ComplexDouble", 1 << 20).bytes > 0);
}

TEST(rows_add_up_over_files_with_the_longest_first)
{
    struct traced_job job = traced_job_new(2, 2);
    struct error error;

    job.files[0] = trace_parse("kernel nccl_Broadcast 0 10\nkernel nccl_AllReduce 10 30\n"
                               "kernel reduce 30 900\nrange nccl:all_reduce 0 900");
    job.files[1] = trace_parse("kernel cross_device_reduce 0 5 gpu=1");
    struct result *result =
        analysis_run(&job.producer, &(struct analysis_options){.threads = 2}, &error);
    const struct collective_row *rows = result->collectives.rows.at;

    assert_int_equal(result->collectives.rows.count, 2);
    assert_int_equal(rows[0].operation, COMMUNICATION_ALL_REDUCE);
    assert_int_equal(rows[0].count, 2);
    assert_int_equal(rows[0].time, 25000);
    assert_true(isnan(rows[0].bus_bytes_per_second));
    assert_int_equal(rows[1].operation, COMMUNICATION_BROADCAST);
    result_free(result);
    traced_job_free(&job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(libraries_kernels_are_known_with_their_operations),
        cmocka_unit_test(ordinary_kernels_are_not_communication),
        cmocka_unit_test(a_calls_bytes_are_its_whole_buffer),
        cmocka_unit_test(an_impossible_size_is_unknown),
        cmocka_unit_test(rows_add_up_over_files_with_the_longest_first),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
