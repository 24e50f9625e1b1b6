// A driver that runs nothing, and counts what it is asked.
#pragma once

#include <kernelmill/runtime/driver.hpp>

#include <atomic>
#include <vector>

namespace kernelmill::test {

class counting_driver final : public detail::driver {
public:
    explicit counting_driver(target gpu) : driver({"counter", "counter", gpu, true}) {}

    std::atomic<int> loads = 0;
    std::atomic<int> launches = 0;
    std::atomic<unsigned> allocated = 0;
    std::atomic<int> other_calls = 0;
    /// What `assembler` gives, and each image ends with.
    std::string version = "first";
    detail::stream_identity every_stream;
    std::vector<std::shared_ptr<void>> given_to_graphs;
    /// If it is set, it sees the text of each kernel that is loaded.
    std::function<void(std::string const&)> inspect;

    std::string assembler() const override { return version; }
    std::string image_of(std::string const& text) const override {
        return identity().gpu == target::sm_90 ? "" : text.substr(text.size() / 2) + version;
    }

    std::uint64_t allocate(std::size_t /*bytes*/) override { return std::uint64_t{256U + ++allocated} << 32U; }
    void release(std::uint64_t /*address*/) noexcept override { ++other_calls; }
    void write(std::uint64_t /*address*/, std::span<std::byte const> /*source*/) override { ++other_calls; }
    void read(std::uint64_t /*address*/, std::span<std::byte> /*destination*/) override { ++other_calls; }
    void synchronize() override { ++other_calls; }
    std::unique_ptr<detail::stopwatch> start_stopwatch(stream /*queue*/) override {
        ++other_calls;
        return nullptr;
    }
    detail::stream_identity identify(stream /*queue*/) override { return every_stream; }
    void give_to_graph(stream /*queue*/, std::shared_ptr<void> const& token) override {
        given_to_graphs.push_back(token);
    }

private:
    struct counted_kernel final : detail::loaded_kernel {
        explicit counted_kernel(std::atomic<int>& counter) : starts(counter) {}
        void start(detail::launch& /*filled*/, stream /*queue*/) const override { ++starts; }

        std::atomic<int>& starts;
    };

    std::unique_ptr<detail::loaded_kernel> build(detail::kernel_source const& source) override {
        if (inspect) {
            inspect(source.text);
        }
        ++loads;
        return std::make_unique<counted_kernel>(launches);
    }
};

} // namespace kernelmill::test
