#include "samples.hpp"

#include "devices.hpp"
#include "hand_kernel.hpp"

#include <kernelmill/define/typed/functions.hpp>
#include <kernelmill/generate/generate_program.hpp>

#include <random>

namespace kernelmill::test {
namespace {

constexpr element_type wide = element_type::f32;
/// Deep enough for every loop to go round more than once.
constexpr int most_depth = 4096;

/// Of D and C.
element_type result_type(sample_kernel const& sample) {
    return bits_of(sample.type) < 16 ? element_type::bf16 : sample.type;
}

detail::definition define(sample_kernel const& sample) {
    dynamic kernel("sample");
    auto const m = dynamic::dim("m");
    auto const n = dynamic::dim("n");
    auto const k = dynamic::dim("k");
    auto const d = kernel.tensor("d", result_type(sample), {n, m});
    auto const addend = [&] {
        return kernel.scalar("beta", wide) * cast(wide, kernel.tensor("c", result_type(sample), {n, m})) +
               kernel.tensor("bias", wide, {m});
    };
    if (sample.computes == formula::element_wise) {
        kernel.store(d, cast(result_type(sample), relu(addend())));
        return detail::definition_of(kernel);
    }
    auto const a = kernel.tensor("a", sample.type, sample.transposes[0] == 'T' ? std::vector{m, k} : std::vector{k, m});
    auto const b = kernel.tensor("b", sample.type, sample.transposes[1] == 'T' ? std::vector{k, n} : std::vector{n, k});
    auto const with_scales = [&](dynamic::value const& values, std::string_view name, dynamic::dimension const& rows) {
        return sample.block == 0
                   ? values
                   : scaled(values, kernel.tensor(name, element_type::e8m0, {rows, blocks(sample.block, k)}));
    };
    auto const product = contract(wide, with_scales(a, "a_scales", m), with_scales(b, "b_scales", n), k);
    kernel.store(d,
                 cast(result_type(sample), sample.computes == formula::product ? product : gelu(product + addend())));
    return detail::definition_of(kernel);
}

schedule schedule_for(sample_kernel const& sample) {
    using given = dimension_value;
    schedule wanted = schedule{}.policy(sample.policy, sample.seed).options(sample.options);
    if (sample.tile[0] != 0) {
        wanted = wanted.tile(given{"m", sample.tile[0]}, given{"n", sample.tile[1]}, given{"k", sample.tile[2]});
    }
    if (sample.waves[0] != 0) {
        wanted = wanted.waves(given{"m", sample.waves[0]}, given{"n", sample.waves[1]});
    }
    return sample.stages != 0 ? wanted.stages(sample.stages) : wanted;
}

} // namespace

std::string sample_kernel::name() const {
    constexpr std::array formulas{"product", "fused product", "element-wise"};
    constexpr std::array placements{"aligned", "misaligned", "far"};
    constexpr std::array policies{"latency", "in-order", "random", "ping-pong"};
    return fmt::format(
        "{} {} {} {} {} tile={}x{}x{} waves={}x{} stages={} policy={}:{} block={}{} operands={} scales={}",
        name_of(gpu), formulas.at(static_cast<int>(computes)), name_of(type), transposes,
        placements.at(static_cast<int>(lies)), tile[0], tile[1], tile[2], waves[0], waves[1], stages,
        policies.at(static_cast<int>(policy)), seed, block, swizzled ? " swizzled" : "",
        static_cast<int>(options.operands), static_cast<int>(options.scales));
}

detail::launch_plan sample_kernel::plan(emulator::memory& memory, int depth) const {
    std::int64_t const m = tile[0] != 0 ? tile[0] : 64;
    std::int64_t const n = tile[1] != 0 ? tile[1] : 32;
    std::int64_t const leading = lies == placement::far          ? (1 << 30) + 8
                                 : lies == placement::misaligned ? most_depth + 1
                                                                 : most_depth;
    auto const place = [&](std::int64_t bytes) {
        return reinterpret_cast<void*>(memory.allocate(bytes)); // NOLINT(performance-no-int-to-ptr): a GPU's address
    };
    auto const matrix = [&](std::int64_t rows, std::int64_t columns, std::optional<element_type> other = {}) {
        element_type const held = other.value_or(type);
        return view(held, place((rows + 32) * leading * bits_of(held) / 8), {rows, columns}, {leading, 1});
    };
    std::vector<argument> arguments{{"d", matrix(n, m, result_type(*this))}};
    for (auto const& [name, rows] : {std::pair{"a_scales", m}, {"b_scales", n}}) {
        if (block != 0) {
            view const scales = matrix(rows, detail::ceil_divide(depth, block), element_type::e8m0);
            arguments.emplace_back(name, swizzled ? scales.swizzled() : scales);
        }
    }
    if (computes != formula::element_wise) {
        arguments.emplace_back("a", transposes[0] == 'T' ? matrix(m, depth) : matrix(depth, m));
        arguments.emplace_back("b", transposes[1] == 'T' ? matrix(depth, n) : matrix(n, depth));
    }
    if (computes != formula::product) {
        arguments.insert(
            arguments.end(),
            {{"c", matrix(n, m, result_type(*this))}, {"beta", 2}, {"bias", view(wide, place(m * 4), {m})}});
    }
    return detail::plan_launch(define(*this), detail::generate_program<>, gpu, schedule_for(*this), arguments);
}

program sample_kernel::generate() const {
    emulator::memory memory;
    return plan(memory, most_depth).code;
}

std::vector<sample_kernel> small_samples(int count) {
    constexpr std::array types{element_type::f16, element_type::bf16, element_type::f32};
    constexpr std::array transposes{"TN", "NN", "NT", "TT"};
    std::mt19937 random(1);
    // The five targets of gfx11 would crowd out the others, and have samples of their own below.
    std::vector<target> gpus = amd_targets();
    std::erase_if(gpus, [](target gpu) { return !names_devices() && name_of(gpu).starts_with("gfx11"); });
    std::vector<sample_kernel> samples;
    for (int at = 0; at < count; ++at) {
        sample_kernel next{.gpu = gpus.at(at % gpus.size()),
                           .computes = at % 7 == 6 ? formula::element_wise : static_cast<formula>(random() % 2),
                           .type = types.at(at % 3),
                           .transposes = transposes.at(at / 2 % 4),
                           .lies = static_cast<placement>(at % 7 % 5 % 3),
                           .policy = static_cast<scheduling_policy>((at + at / 3) % 3),
                           .seed = static_cast<std::uint32_t>(at)};
        if (next.computes != formula::element_wise) {
            next.tile = {32 << random() % 2, 32 << random() % 2, next.type == wide ? 16 : 32 << random() % 2};
            next.waves = {1 << random() % 2, 1 << random() % 2};
            next.stages = 1 + (at + at / 3 * 2 + 1) % 3;
        }
        samples.push_back(next);
    }
    return samples;
}

std::vector<sample_kernel> format_samples() {
    using enum element_type;
    using enum target;
    constexpr code_options direct{.operands = data_path::direct};
    std::vector<sample_kernel> samples{
        {.gpu = gfx90a, .type = f64, .tile = {32, 32, 8}},
        {.gpu = gfx90a, .type = i8, .tile = {32, 32, 32}, .options = direct},
        {.gpu = gfx942, .type = e5m2fnuz, .tile = {32, 32, 64}, .options = direct},
        {.gpu = gfx942, .type = f64, .transposes = "NT", .tile = {32, 32, 8}},
        {.gpu = gfx950, .type = f64, .tile = {32, 32, 8}},
        {.gpu = gfx950, .type = i8, .transposes = "NT", .tile = {64, 64, 64}},
        {.gpu = gfx950, .type = e3m2, .transposes = "NN", .tile = {32, 32, 128}, .block = 32},
        {.gpu = gfx950, .type = e2m1, .tile = {64, 64, 256}, .block = 32, .swizzled = true},
        {.gpu = gfx950,
         .type = e4m3,
         .tile = {64, 64, 128},
         .block = 32,
         .swizzled = true,
         .options = {.scales = scale_path::exchange}},
        {.gpu = gfx1201, .type = e4m3, .tile = {32, 32, 32}},
        {.gpu = gfx1200, .type = i8, .tile = {32, 32, 32}},
        {.gpu = gfx1250, .type = i8, .tile = {32, 32, 64}},
        {.gpu = gfx1250, .type = e2m3, .tile = {32, 32, 128}, .block = 16},
        {.gpu = gfx1250, .type = e2m1, .tile = {32, 32, 128}, .block = 32, .options = {.operands = data_path::mover}},
        {.gpu = gfx1250, .type = e5m2, .tile = {32, 32, 64}, .options = {.operands = data_path::mover}},
        {.gpu = gfx90a, .type = f16, .tile = {32, 32, 32}, .options = {.flush_subnormals = true}},
        {.gpu = gfx1102, .type = i8, .tile = {32, 32, 32}},
        {.gpu = gfx1151, .type = bf16, .transposes = "NT", .tile = {32, 32, 32}},
        {.gpu = gfx1100, .computes = formula::fused_product, .tile = {32, 64, 32}},
    };
    for (std::size_t at = 0; at < samples.size(); ++at) {
        samples[at].waves = {2, 1 + static_cast<int>(at % 2)};
        samples[at].stages = 2;
        samples[at].policy = at % 3 == 2 ? scheduling_policy::random : scheduling_policy::latency;
    }
    std::erase_if(samples, [](sample_kernel const& sample) { return llvm_lacks(name_of(sample.gpu)); });
    return samples;
}

} // namespace kernelmill::test
