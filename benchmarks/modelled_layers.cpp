// The timing model's figures for the main loops of the ready-made layers. See docs/timing.md.
#include "schedule_flags.hpp"
#include "timeline.hpp"

#include <kernelmill/emulator/timing.hpp>
#include <kernelmill/kernelmill.hpp>
#include <kernelmill/kernels.hpp>
#include <kernelmill/runtime/assembling_driver.hpp>

#include <CLI/CLI.hpp>

#include <numeric>

namespace km = kernelmill;
namespace emulator = km::emulator;

namespace {

using enum km::element_type;
using km::benchmark::timeline_request;

/// Models one workgroup of a product, and runs the kernels that prepare for it.
class modelled_kernel final : public km::detail::loaded_kernel {
public:
    modelled_kernel(emulator::memory& memory, km::detail::kernel_source const& source, timeline_request const& timeline)
        : object_(memory, std::as_bytes(std::span(source.image))), symbol_(source.symbol),
          multiplies_(source.text.find("v_mfma") != std::string::npos), timeline_(timeline) {}

    void start(km::detail::launch& filled, km::stream /*queue*/) const override {
        emulator::launch_shape const shape{
            {filled.workgroups, 1, 1}, {filled.work_items, 1, 1}, filled.dynamic_lds_bytes};
        auto const arguments = std::span(filled.arguments).first(filled.argument_bytes);
        if (multiplies_) {
            emulator::modelled_timing const timing = model_timing(object_, symbol_, shape, arguments);
            fmt::print("{} workgroups of {} work-items\n{}", filled.workgroups, filled.work_items, to_string(timing));
            print_timeline(timing, timeline_);
        } else {
            object_.launch(symbol_, shape, arguments);
        }
    }

private:
    emulator::code_object object_;
    std::string symbol_;
    bool multiplies_;
    timeline_request const& timeline_;
};

class modelling_driver final : public km::detail::assembling_driver {
public:
    modelling_driver(km::target gpu, timeline_request timeline)
        : assembling_driver({"model", "model", gpu, true}), timeline_(std::move(timeline)) {}

    std::uint64_t allocate(std::size_t bytes) override { return memory_.allocate(bytes); }
    void release(std::uint64_t address) noexcept override { memory_.free(address); }
    void write(std::uint64_t address, std::span<std::byte const> source) override { memory_.write(address, source); }
    void read(std::uint64_t address, std::span<std::byte> destination) override { memory_.read(address, destination); }
    void synchronize() override {}
    std::unique_ptr<km::detail::stopwatch> start_stopwatch(km::stream /*queue*/) override { return nullptr; }

private:
    std::unique_ptr<km::detail::loaded_kernel> build(km::detail::kernel_source const& source) override {
        return std::make_unique<modelled_kernel>(memory_, source, timeline_);
    }

    emulator::memory memory_;
    timeline_request timeline_;
};

/// Memory that was never written holds zeros, and costs the emulator nothing.
class layer_model {
public:
    layer_model(km::target gpu, km::schedule const& wanted, timeline_request const& timeline)
        : device_(std::make_shared<modelling_driver>(gpu, timeline)), wanted_(wanted),
          fp8_(gpu == km::target::gfx942 ? e4m3fnuz : e4m3) {}

    void grouped(bool has_scales) {
        std::int64_t const groups = 8, rows = 8192, n = 14336, k = 4096;
        std::vector<std::int32_t> last(groups, rows / groups);
        std::partial_sum(last.begin(), last.end(), last.begin());
        auto const ends = device_.upload(last);
        km::grouped_gemm_operands operands{zeros(has_scales ? fp8_ : bf16, {rows, k}),
                                           zeros(has_scales ? fp8_ : bf16, {groups, n, k}), km::view(ends, {groups}),
                                           zeros(bf16, {rows, n})};
        if (has_scales) {
            // The scales of one block along k are neighbours, as for km::gemm.
            operands.x_scales = km::view(f32, held_.emplace_back(device_.allocate<std::byte>(4 * rows * k / 128)),
                                         {rows, k / 128}, {1, rows});
            operands.w_scales = zeros(f32, {groups, n / 128, k / 128});
        }
        km::grouped_gemm(device_, operands, {.schedule = wanted_});
    }

    /// Only the products are modelled, and their results are not read.
    void experts() {
        std::int64_t const count = 8, tokens = 4096, hidden = 2048, k = 4096;
        km::experts(device_,
                    {zeros(bf16, {tokens, k}), zeros(f32, {tokens, count}), zeros(bf16, {count, hidden, k}),
                     zeros(bf16, {count, hidden, k}), zeros(bf16, {count, k, hidden}), zeros(bf16, {tokens, k})},
                    {.top = 2, .schedule = wanted_});
    }

    void block_scaled() {
        std::int64_t const size = 8192;
        auto const any = device_.allocate<std::byte>(2 * size * size);
        auto d = device_.allocate<km::bf16>(size * size);
        km::gemm(device_,
                 {.m = size,
                  .n = size,
                  .k = size,
                  .transpose_a = true,
                  .a_type = fp8_,
                  .scale_a = km::scale_mode::block_128x128,
                  .scale_b = km::scale_mode::block_128},
                 {.a = any, .b = any, .d = d, .scale_a = any, .scale_b = any}, {wanted_});
    }

    void int4(std::int64_t rows, km::element_type type) {
        std::int64_t const n = 14336, k = 4096;
        std::vector<std::byte> const codes(n * k / 2);
        std::vector const scales(n * k / 128, km::bf16{0.01});
        km::compressed_tensors_weights const stored{
            .weight_packed = codes, .weight_scale = std::as_bytes(std::span(scales)), .n = n, .k = k};
        km::linear(device_, {zeros(type, {rows, k}), km::pack_weights(device_, stored), zeros(type, {rows, n})},
                   {wanted_});
    }

private:
    km::view<km::any_type> zeros(km::element_type type, std::vector<std::int64_t> const& extents) {
        std::int64_t const count = std::reduce(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies{});
        return km::view(type, held_.emplace_back(device_.allocate<std::byte>(km::detail::bytes_of(type, count))),
                        extents);
    }

    km::device device_;
    km::schedule wanted_;
    km::element_type fp8_;
    std::vector<km::buffer<std::byte>> held_;
};

} // namespace

int main(int count, char** arguments) try {
    std::string target;
    std::string layer;
    std::int64_t rows = 16;
    CLI::App app("Modelled cycles of one tile of a ready-made layer. Nothing runs on a GPU.");
    app.add_option("target", target)->required()->check(CLI::IsMember({"gfx942", "gfx950"}));
    app.add_option("layer", layer)
        ->required()
        ->check(CLI::IsMember({"grouped", "grouped-fp8", "experts", "fp8", "int4", "int4-f16"}));
    app.add_option("--rows", rows, "Of int4")->capture_default_str();
    km::benchmark::schedule_flags flags(app);
    timeline_request timeline;
    timeline.add_flags(app);
    CLI11_PARSE(app, count, arguments);
    layer_model model(km::parse_target(target), flags.wanted(), timeline);
    if (layer.starts_with("int4")) {
        model.int4(rows, layer == "int4" ? bf16 : f16);
    } else if (layer.starts_with("grouped")) {
        model.grouped(layer != "grouped");
    } else {
        layer == "fp8" ? model.block_scaled() : model.experts();
    }
} catch (std::exception const& problem) {
    fmt::print(stderr, "modelled-layers: {}\n", problem.what());
    return 1;
}
