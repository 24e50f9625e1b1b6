// A fused SwiGLU on DLPack tensors and the caller's stream, behind a C interface. swiglu.py makes it a PyTorch
// operator.
#include <kernelmill/kernelmill.hpp>

#include <dlpack/dlpack.h>

#include <map>
#include <mutex>

namespace km = kernelmill;

namespace {

constexpr km::dim<"m"> m;
constexpr km::dim<"n"> n;
constexpr km::dim<"k"> k;
constexpr auto x = km::tensor<"x", km::bf16>(m, k);
constexpr auto gate = km::tensor<"gate", km::bf16>(n, k);
constexpr auto up = km::tensor<"up", km::bf16>(n, k);
constexpr auto y = km::tensor<"y", km::bf16>(m, n);
constexpr auto fused = km::kernel<"swiglu">(
    km::store(y, km::cast<km::bf16>(km::silu(km::contract<km::f32>(x, gate, k)) * km::contract<km::f32>(x, up, k))));

auto const& kernel_on(int gpu) {
    static std::mutex mutex;
    static std::map<int, decltype(km::compile(fused, km::open_device()))> kernels;
    std::scoped_lock const lock(mutex);
    if (!kernels.contains(gpu)) {
        kernels.emplace(gpu, km::compile(fused, km::open_device("cuda:" + std::to_string(gpu))));
    }
    return kernels.at(gpu);
}

} // namespace

/// Takes x, gate, up and y. Returns null, or an error that lasts until this thread's next call.
extern "C" char const* swiglu(DLManagedTensor const* const* tensors, CUstream_st* stream) try {
    auto const view = [&](int which) { return km::view_of(tensors[which]->dl_tensor); };
    kernel_on(tensors[0]->dl_tensor.device.device_id)(km::on(stream), x = view(0), gate = view(1), up = view(2),
                                                      y = view(3));
    return nullptr;
} catch (std::exception const& problem) {
    thread_local std::string message;
    message = problem.what();
    return message.c_str();
}
