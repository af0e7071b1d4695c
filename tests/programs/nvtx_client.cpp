// Uses NVIDIA's C++ wrapper of NVTX, from several threads.
#include <nvtx3/nvtx3.hpp>

#include <thread>
#include <vector>

struct solver {
    static constexpr char const *name{"solver"};
};

static void iterate()
{
    NVTX3_FUNC_RANGE_IN(solver);
    nvtx3::scoped_range inner{"inner"};
}

int main()
{
    nvtx3::unique_range whole{"whole"};
    std::vector<std::thread> threads;

    for (int i = 0; i < 4; i++)
        threads.emplace_back([] {
            for (int step = 0; step < 1000; step++)
                iterate();
        });
    for (auto &thread : threads)
        thread.join();
    nvtx3::mark_in<solver>("converged");
}
