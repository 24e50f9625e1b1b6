// What a warm call costs the host, beside a bare cuLaunchKernel of the same kernel with its parameters ready.
// The library's calls get other buffers each time. With no NVIDIA GPU, it times the library's own part alone.
#include <kernelmill/kernelmill.hpp>
#include <kernelmill/runtime/cuda/api.hpp>
#include <kernelmill/support/wall_clock.hpp>

#include <dlfcn.h>

#include <algorithm>
#include <functional>

namespace km = kernelmill;
namespace cuda = km::detail::cuda;

namespace {

constexpr km::dim<"m"> m;
constexpr km::dim<"n"> n;
constexpr km::dim<"k"> k;
constexpr auto x = km::tensor<"x", km::bf16>(m, k);
constexpr auto w = km::tensor<"w", km::bf16>(n, k);
constexpr auto y = km::tensor<"y", km::bf16>(m, n);
constexpr auto product = km::kernel<"product">(km::store(y, km::contract<km::bf16>(x, w, k)));

constexpr int size = 128;
constexpr int buffer_count = 24;
/// Fewer than the driver queues, so that none waits for the GPU.
constexpr int launches = 200;
constexpr int rounds = 201;

class idle_driver final : public km::detail::driver {
public:
    idle_driver() : driver({"none", "no GPU; launches do nothing", km::target::sm_90, true}) {}

    std::uint64_t allocate(std::size_t /*bytes*/) override { return ++allocated_ << 32U; }
    void release(std::uint64_t /*address*/) noexcept override {}
    void write(std::uint64_t /*address*/, std::span<std::byte const> /*source*/) override {}
    void read(std::uint64_t /*address*/, std::span<std::byte> /*destination*/) override {}
    void synchronize() override {}
    std::unique_ptr<km::detail::stopwatch> start_stopwatch(km::stream /*queue*/) override { return nullptr; }

private:
    struct idle_kernel final : km::detail::loaded_kernel {
        void start(km::detail::launch& /*filled*/, km::stream /*queue*/) const override {}
    };

    std::unique_ptr<km::detail::loaded_kernel> build(km::detail::kernel_source const& /*source*/) override {
        return std::make_unique<idle_kernel>();
    }

    std::uint64_t allocated_ = 0;
};

km::device open_gpu_or_idle() {
    try {
        return km::open_device("cuda:0");
    } catch (km::error const&) {
        return km::device(std::make_shared<idle_driver>());
    }
}

/// It leaves the device's context current in this thread, as the CUDA runtime does.
class bare_launch {
public:
    bare_launch(km::device const& device, km::detail::launch_plan const& plan) : filled_(plan.launches.at(0)) {
        void* const library = dlopen("libcuda.so.1", RTLD_NOW);
#define KERNELMILL_FIND(member, symbol, ...)                                                                           \
    calls_.member = reinterpret_cast<decltype(calls_.member)>(dlsym(library, #symbol));
        KERNELMILL_CUDA_FUNCTIONS(KERNELMILL_FIND)
#undef KERNELMILL_FIND
        // This encodes the tensor maps.
        driver_of(device).load(plan.code)->start(filled_, {});
        for (auto const& argument : data_of(plan.code).frame.arguments) {
            parameters_.push_back(&filled_.arguments.at(argument.offset));
        }
        cuda::context primary = nullptr;
        cuda::module_handle loaded = nullptr;
        check(calls_.retain_context(&primary, 0));
        check(calls_.push_context(primary));
        cuda::library_handle code = nullptr;
        check(calls_.load_code(&code, plan.code.text().c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
        check(calls_.module_of(&loaded, code));
        check(calls_.find_function(&function_, loaded, plan.code.symbol().c_str()));
        check(calls_.set_function_attribute(function_, cuda::function_max_dynamic_shared_size_bytes,
                                            static_cast<int>(filled_.dynamic_lds_bytes)));
    }

    void operator()() {
        check(calls_.launch_kernel(function_, filled_.workgroups, 1, 1, filled_.work_items, 1, 1,
                                   filled_.dynamic_lds_bytes, nullptr, parameters_.data(), nullptr));
    }

private:
    static void check(cuda::result status) {
        if (status != cuda::success) {
            km::detail::fail("the CUDA driver answered {}", status);
        }
    }

    km::detail::launch filled_;
    cuda::api calls_;
    cuda::function_handle function_ = nullptr;
    std::vector<void*> parameters_;
};

struct contender {
    char const* name;
    std::function<void(int)> launch;
    std::vector<double> microseconds = {};
};

void time_in_turns(km::device const& device, std::vector<contender>& field) {
    for (int round = 0; round < rounds; ++round) {
        for (contender& next : field) {
            km::detail::wall_clock const clock;
            for (int count = 0; count < launches; ++count) {
                next.launch(3 * count % buffer_count);
            }
            next.microseconds.push_back(1000 * clock.milliseconds() / launches);
            device.synchronize();
        }
    }
}

} // namespace

int main() try {
    km::device const device = open_gpu_or_idle();
    std::vector<km::buffer<km::bf16>> held(buffer_count);
    std::ranges::generate(held, [&] { return device.upload(std::vector(size * size, km::bf16{1})); });
    auto const run = km::compile(product, device);
    km::gemm_problem const problem{.m = size, .n = size, .k = size, .transpose_a = true};
    auto const call_gemm = [&](km::gemm_problem const& asked, int at) {
        km::gemm(device, asked, {.a = held[at], .b = held[at + 1], .d = held[at + 2]});
    };

    std::vector<contender> field;
    std::optional<bare_launch> bare;
    if (!device.is_emulated()) {
        bare.emplace(device,
                     km::detail::plan_gemm(device.target(), problem, {.a = held[0], .b = held[1], .d = held[2]}, {}));
        field.push_back({"bare cuLaunchKernel", [&](int /*at*/) { (*bare)(); }});
    }
    field.push_back({"a compiled kernel", [&](int at) {
                         run(x = km::view(held[at], {size, size}), w = km::view(held[at + 1], {size, size}),
                             y = km::view(held[at + 2], {size, size}));
                     }});
    field.push_back({"km::gemm", [&](int at) { call_gemm(problem, at); }});
    field.push_back({"km::gemm, another n each time", [&, calls = 0](int at) mutable {
                         km::gemm_problem changed = problem;
                         changed.n -= ++calls % 64;
                         call_gemm(changed, at);
                     }});
    auto const long_b = device.upload(std::vector((size + rounds * launches) * size, km::bf16{1}));
    auto long_d = device.allocate<km::bf16>(long_b.size());
    field.push_back({"km::gemm, an n never seen before", [&, changed = problem](int at) mutable {
                         ++changed.n;
                         km::gemm(device, changed, {.a = held[at], .b = long_b, .d = long_d});
                     }});
    time_in_turns(device, field);

    fmt::print("{}; median of {} turns of {} launches\n", device.description(), rounds, launches);
    for (contender& next : field) {
        std::ranges::sort(next.microseconds);
        double const median = next.microseconds[rounds / 2];
        fmt::print("  {:<32} {:6.2f} us{}\n", next.name, median,
                   bare ? fmt::format("  {:.2f} x", median / field[0].microseconds[rounds / 2]) : "");
    }
    return 0;
} catch (std::exception const& failure) {
    fmt::print(stderr, "warm-launch: {}\n", failure.what());
    return 1;
}
