// Times launches on an NVIDIA GPU with nothing in its cache, on normal random operands of any size.
#pragma once

#include <kernelmill/runtime/device.hpp>

#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <iostream>
#include <random>
#include <sstream>

namespace kernelmill::benchmark {

inline void check(cudaError_t status) {
    if (status != cudaSuccess) {
        detail::fail("CUDA: {}", cudaGetErrorString(status));
    }
}

inline std::array<int, 3> parse_shape(std::string const& shape) {
    std::array<int, 3> sizes{};
    std::array<char, 2> crosses{};
    std::istringstream text(shape);
    if (!(text >> sizes[0] >> crosses[0] >> sizes[1] >> crosses[1] >> sizes[2]) || !text.eof() ||
        crosses != std::array{'x', 'x'} || std::ranges::min(sizes) < 1) {
        detail::fail("cannot read the shape \"{}\"; write it like 4096x4096x4096", shape);
    }
    return sizes;
}

/// Values that repeat after a prime count, so that an operand of gigabytes takes milliseconds to make.
class random_values {
public:
    random_values(device const& where, element_type type, unsigned seed)
        : where_(where), width_(detail::bytes_of(type)) {
        std::mt19937 random(seed);
        std::normal_distribution<double> normal(0, detail::is_integer(type) ? 32 : 1);
        std::vector<std::byte> bytes(period * width_);
        for (std::size_t at = 0; at < period; ++at) {
            std::uint64_t const bits = detail::encode(type, normal(random));
            std::memcpy(&bytes[at * width_], &bits, width_);
            values_[at] = detail::decode(type, bits);
        }
        first_period_ = where.upload(bytes);
    }

    double operator[](std::int64_t place) const { return values_[static_cast<std::size_t>(place) % period]; }

    buffer<std::byte> on_device(std::int64_t count) const {
        auto made = where_.allocate<std::byte>(count * width_);
        for (std::size_t at = 0; at < made.size(); at += first_period_.size()) {
            check(cudaMemcpyAsync(made.data() + at, first_period_.data(),
                                  std::min(first_period_.size(), made.size() - at), cudaMemcpyDeviceToDevice));
        }
        return made;
    }

private:
    static constexpr std::size_t period = 2'097'143;

    device where_;
    std::size_t width_;
    std::vector<double> values_ = std::vector<double>(period);
    buffer<std::byte> first_period_;
};

class cold_timer {
public:
    cold_timer(device const& where, int launches)
        : cache_filler_(where.allocate<std::byte>(256U << 20U)), events_(2 * launches) {
        for (cudaEvent_t& event : events_) {
            check(cudaEventCreate(&event));
        }
    }
    cold_timer(cold_timer const&) = delete;
    cold_timer& operator=(cold_timer const&) = delete;
    ~cold_timer() { std::ranges::for_each(events_, cudaEventDestroy); }

    /// Before each launch, five times an H100's L2 cache is written. That also keeps the GPU busy while the host queues
    /// the launch, so the events see the kernel alone. A call of several kernels needs more `fills` for that.
    void time(std::function<void()> const& launch, std::vector<float>& milliseconds, int fills = 1) {
        for (std::size_t at = 0; at < events_.size(); at += 2) {
            for (int fill = 0; fill < fills; ++fill) {
                check(cudaMemsetAsync(cache_filler_.data(), 0, cache_filler_.size()));
            }
            check(cudaEventRecord(events_[at]));
            launch();
            check(cudaEventRecord(events_[at + 1]));
        }
        check(cudaEventSynchronize(events_.back()));
        for (std::size_t at = 0; at < events_.size(); at += 2) {
            check(cudaEventElapsedTime(&milliseconds.emplace_back(), events_[at], events_[at + 1]));
        }
    }

private:
    buffer<std::byte> cache_filler_;
    std::vector<cudaEvent_t> events_;
};

/// The first NVIDIA GPU, or what KERNELMILL_BENCH_DEVICE names, such as cuda:0:sm_80.
inline device open_gpu() {
    char const* const named = std::getenv("KERNELMILL_BENCH_DEVICE");
    return open_device(named != nullptr ? named : "cuda:0");
}

/// Answers each line of the input with its milliseconds, or with NaN and why it was refused.
inline void answer_lines(std::function<double(std::string const&)> const& milliseconds) {
    for (std::string line; std::getline(std::cin, line);) {
        try {
            fmt::print("{}\n", milliseconds(line));
        } catch (error const& refusal) {
            fmt::print("nan {}\n", refusal.what());
        }
        std::fflush(stdout);
    }
}

inline double median_of(std::vector<float> times) {
    std::ranges::sort(times);
    return times.at(times.size() / 2);
}

} // namespace kernelmill::benchmark
