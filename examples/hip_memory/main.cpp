// A HIP program that owns its stream and all its memory, the library's workspace too. It takes a GPU's number.
#include <kernelmill/format.hpp>
#include <kernelmill/kernelmill.hpp>

#include <hip/hip_runtime_api.h>

namespace km = kernelmill;

constexpr km::dim<"i"> i;
constexpr auto x = km::tensor<"x", km::f32>(i);
constexpr auto y = km::tensor<"y", km::f32>(i);
// A long sum takes several steps, which pass their parts through a workspace.
constexpr auto share = km::kernel<"share">(km::store(y, x / km::sum(x, i)));

void check(hipError_t status) {
    if (status != hipSuccess) {
        throw std::runtime_error(hipGetErrorName(status));
    }
}

int main(int count, char** arguments) try {
    int const gpu = count > 1 ? std::stoi(arguments[1]) : 0;
    std::vector<float> values(1 << 18, 3.0f);
    std::size_t const bytes = values.size() * sizeof(float);
    check(hipSetDevice(gpu));
    hipStream_t stream = nullptr;
    check(hipStreamCreate(&stream));

    std::size_t lent = 0;
    km::allocator const mine{[&](std::size_t wanted) {
                                 void* first = nullptr;
                                 check(hipMalloc(&first, wanted));
                                 lent += wanted;
                                 return first;
                             },
                             [](void* first, std::size_t /*bytes*/) { std::ignore = hipFree(first); }};
    auto* const memory = static_cast<float*>(mine.allocate(2 * bytes));
    check(hipMemcpy(memory, values.data(), bytes, hipMemcpyHostToDevice));

    km::device const device = km::open_device(fmt::format("hip:{}", gpu));
    device.use_allocator(mine);
    auto const run = km::compile(share, device);
    run(km::on(stream), x = km::view(memory, {values.size()}), y = km::view(memory + values.size(), {values.size()}));
    check(hipStreamSynchronize(stream));

    check(hipMemcpy(values.data(), memory + values.size(), bytes, hipMemcpyDeviceToHost));
    mine.release(memory, 2 * bytes);
    check(hipStreamDestroy(stream));
    fmt::print("{}: each share is {}, with {} bytes of workspace\n", device, values.back(), lent - 2 * bytes);
    return std::ranges::all_of(values, [](float part) { return std::abs(part * (1 << 18) - 1) < 1e-6f; }) ? 0 : 1;
} catch (std::exception const& problem) {
    fmt::print(stderr, "{}\n", problem.what());
    return 1;
}
