#include "product_case.hpp"

#include <kernelmill/define.hpp>
#include <kernelmill/generate/generate_program.hpp>
#include <kernelmill/numeric/scale_order.hpp>
#include <kernelmill/runtime/compile.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

namespace kernelmill::test {
namespace {

/// A batch of matrices of `rows` x `depth`, in memory and as numbers.
class host_matrix {
public:
    host_matrix(element_type type, int batch, int rows, int depth, bool across, int padding, bool swizzled)
        : type_(type), batch_(batch), rows_(rows), depth_(depth), across_(across), swizzled_(swizzled),
          pitch_(detail::round_up((across ? rows : depth), swizzled ? 8 : detail::packing_unit(type)) + padding),
          lines_(detail::round_up(across ? depth : rows, swizzled ? 32 : 1)),
          values_(static_cast<std::size_t>(batch) * rows * depth),
          bytes_(detail::bytes_of(type, swizzled          ? batch * lines_ * pitch_
                                        : values_.empty() ? 0
                                                          : place(batch - 1, rows - 1, depth - 1) + 1),
                 std::byte{0xff}) {}

    void fill(auto next_value, int noise_bits = 0) {
        std::minstd_rand noise(values_.size());
        for (std::size_t at = 0; at < values_.size(); ++at) {
            std::uint64_t code = detail::encode(type_, next_value());
            values_[at] = detail::decode(type_, code);
            code |= noise() % (1U << noise_bits);
            auto const line = static_cast<int>(at / depth_);
            std::int64_t const first =
                place(line / rows_, line % rows_, static_cast<int>(at % depth_)) * bits_of(type_);
            for (int bit = 0; bit < bits_of(type_); ++bit) {
                std::byte const mask = std::byte{1} << (first + bit) % 8;
                std::byte& held = bytes_[(first + bit) / 8];
                held = (code >> bit & 1U) != 0 ? held | mask : held & ~mask;
            }
        }
    }

    double const* row(int matrix, int number) const {
        return values_.data() + (static_cast<std::size_t>(matrix) * rows_ + number) * depth_;
    }

    argument upload(std::string_view name, device const& where) {
        memory_ = where.upload(bytes_);
        view const seen(type_, memory_, {batch_, across_ ? depth_ : rows_, across_ ? rows_ : depth_},
                        {lines_ * pitch_, pitch_, 1});
        return {name, swizzled_ ? seen.swizzled() : seen};
    }

private:
    std::int64_t place(int matrix, int number, int along) const {
        return matrix * lines_ * pitch_ + (swizzled_ ? detail::swizzled_scale_place(number, along, pitch_)
                                           : across_ ? along * pitch_ + number
                                                     : number * pitch_ + along);
    }

    element_type type_;
    int batch_;
    int rows_;
    int depth_;
    bool across_;
    bool swizzled_;
    std::int64_t pitch_;
    std::int64_t lines_;
    std::vector<double> values_;
    std::vector<std::byte> bytes_;
    buffer<std::byte> memory_;
};

struct host_factor {
    host_factor(product_case const& whole, factor_case const& own, int rows, std::mt19937& random)
        : values(own.type, whole.batch, rows, whole.k, own.across, own.padding * detail::packing_unit(own.type), false),
          scales(element_type::e8m0, whole.batch, rows, static_cast<int>(detail::ceil_divide(whole.k, whole.block)),
                 own.scales_across, 0, own.swizzled) {
        // Halves up to 3, which every type but one holds, leave room in 14 bits for 128 products.
        int const most = own.type == element_type::i8 ? 127 : 6;
        int const power = own.type == element_type::i8 ? 0 : own.power - 1;
        values.fill([&] { return std::ldexp(std::uniform_int_distribution(-most, most)(random), power); },
                    own.noise_bits);
        scales.fill([&] { return own.scaled ? std::ldexp(1, static_cast<int>(random() % 4) - 2) : 1; });
    }

    host_matrix values;
    host_matrix scales;
};

element_type sum_type_of(product_case const& given) {
    return given.a.type == element_type::f64  ? given.a.type
           : given.a.type == element_type::i8 ? element_type::i32
                                              : element_type::f32;
}

dynamic define(product_case const& given) {
    element_type const sum_type = sum_type_of(given);
    dynamic kernel("product");
    auto const batch = dynamic::dim("batch");
    auto const m = dynamic::dim("m");
    auto const n = dynamic::dim("n");
    auto const k = dynamic::dim("k");
    auto const operand = [&](std::string const& name, factor_case const& own, dynamic::dimension const& rows) {
        auto const axes = [&](dynamic::dimension const& along, bool across) {
            return std::vector{batch, across ? along : rows, across ? rows : along};
        };
        dynamic::value const values = kernel.tensor(name, own.type, axes(k, own.across));
        return own.scaled ? scaled(values, kernel.tensor(name + "_scales", element_type::e8m0,
                                                         axes(blocks(given.block, k), own.scales_across)))
                          : values;
    };
    dynamic::value const a = operand("a", given.a, m);
    dynamic::value const product = contract(sum_type, a, operand("b", given.b, n), k);
    dynamic::value const d = kernel.tensor("d", sum_type, {batch, m, n});
    if (given.form == product_form::tensors) {
        kernel.store(d, product);
        return kernel;
    }
    dynamic::value const sums = kernel.variable("sums", sum_type, {batch, m, n});
    auto const add_tile = [&] { kernel.assign(sums, sums + product); };
    kernel.for_each_workgroup({batch, m, n}, [&] {
        kernel.assign(sums, 0);
        if (given.form == product_form::tile_loop) {
            kernel.for_each(k, add_tile);
        } else {
            dynamic::value const tile = kernel.counter("tile");
            kernel.for_each(tile, 0, kernel.extent(k) / kernel.tile_size(k) + 1,
                            [&] { kernel.with_tile(k, tile, add_tile); });
        }
        kernel.store(d, sums);
    });
    return kernel;
}

std::string text_of(factor_case const& own) {
    return fmt::format("{}*2^{}{}+{}{}{}{}", name_of(own.type), own.power, own.across ? " across" : "", own.padding,
                       own.scaled ? " scaled" : "", own.scales_across ? " across" : "",
                       own.swizzled ? " swizzled" : "");
}

} // namespace

std::string product_case::name() const {
    code_options const& options = wanted.options();
    return fmt::format(
        "{} by {}, block {}, {}x{}x{}x{}, form {}, tile={}x{}x{} waves={}x{} stages={} policy={} operands={} scales={} "
        "transposing_reads={} widest={} seed={}",
        text_of(a), text_of(b), block, batch, m, n, k, static_cast<int>(form), wanted.tile_of("m"), wanted.tile_of("n"),
        wanted.tile_of("k"), wanted.waves_of("m"), wanted.waves_of("n"), wanted.stages(),
        static_cast<int>(wanted.policy()), static_cast<int>(options.operands), static_cast<int>(options.scales),
        options.transposing_reads, options.widest_access, seed);
}

program product_case::check_on(device const& where) const {
    INFO(where.name(), ": ", name());
    std::mt19937 random(seed);
    host_factor left(*this, a, m, random);
    host_factor right(*this, b, n, random);
    element_type const sum_type = sum_type_of(*this);
    std::size_t const size = detail::bytes_of(sum_type);
    buffer<std::byte> result = where.upload(std::vector(size * batch * m * n, std::byte{0x7f}));
    std::vector<argument> arguments{
        left.values.upload("a", where), right.values.upload("b", where), {"d", view(sum_type, result, {batch, m, n})}};
    if (a.scaled) {
        arguments.push_back(left.scales.upload("a_scales", where));
    }
    if (b.scaled) {
        arguments.push_back(right.scales.upload("b_scales", where));
    }
    executable const run = compile(define(*this), where, wanted);
    run(arguments);
    std::vector<std::byte> const found = where.download(result);
    int wrong = 0;
    for (int at = 0; at < batch * m * n && wrong == 0; ++at) {
        auto const [matrix, row, column] = std::array{at / n / m, at / n % m, at % n};
        double exact = 0;
        for (int step = 0; step < k; ++step) {
            exact += left.values.row(matrix, row)[step] * left.scales.row(matrix, row)[step / block] *
                     right.values.row(matrix, column)[step] * right.scales.row(matrix, column)[step / block];
        }
        std::uint64_t bits = 0;
        std::memcpy(&bits, &found[at * size], size);
        if (double const given = detail::decode(sum_type, bits); given != exact) {
            ++wrong;
            MESSAGE("element (", matrix, ", ", row, ", ", column, ") is ", given, ", not ", exact);
        }
    }
    CHECK(wrong == 0);
    return run.prepare(arguments);
}

program product_case::generate_for(target gpu) const {
    // Aligned, and a tebibyte apart. Nothing is there.
    auto const matrix = [&](std::uint64_t place, element_type type, int rows, int columns, bool across) {
        void* const start = reinterpret_cast<void*>(place << 40U); // NOLINT(performance-no-int-to-ptr)
        return view(type, start, {batch, across ? columns : rows, across ? rows : columns});
    };
    std::vector<argument> const arguments{{"a", matrix(1, a.type, m, k, a.across)},
                                          {"b", matrix(2, b.type, n, k, b.across)},
                                          {"d", matrix(3, sum_type_of(*this), m, n, false)}};
    return detail::plan_launch(detail::definition_of(define(*this)), detail::generate_program<>, gpu, wanted, arguments)
        .code;
}

schedule tiled(int m, int n, int k, int waves_m, int waves_n) {
    using given = dimension_value;
    return schedule{}.tile(given{"m", m}, given{"n", n}, given{"k", k}).waves(given{"m", waves_m}, given{"n", waves_n});
}

} // namespace kernelmill::test
