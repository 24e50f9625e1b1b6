#include <kernelmill/amdgpu/code/matrix_instructions.hpp>
#include <kernelmill/amdgpu/selection/fragment_rows.hpp>
#include <kernelmill/amdgpu/selection/multiply.hpp>
#include <kernelmill/amdgpu/selection/widened_multiply.hpp>
#include <kernelmill/emit/promotion.hpp>
#include <kernelmill/passes/staging/matrix_layouts.hpp>
#include <kernelmill/schedule/product_support.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail::amdgpu {

inline opcode const& opcode_of(matrix_instruction const& shape, product_types types) {
    std::string const name = std::string(shape.name).append(input_suffix(shape, types));
    auto const rows = ranges::find(op::multiplies, name, [](opcode const& each) { return each.names.back(); });
    ensure(rows != op::multiplies.end(), "the instruction table lacks {}", name);
    return rows[is_packed(types.a) && is_packed(types.b) && rows[1].names.back() == name ? 1 : 0];
}

/// The ISA guides number the formats in this order.
inline std::uint8_t format_number(element_type type) {
    using enum element_type;
    constexpr std::array formats{e4m3, e5m2, e2m3, e3m2, e2m1};
    return static_cast<std::uint8_t>(ranges::find(formats, type) - formats.begin());
}

inline void append_products(backend& target, matrix_instruction const& shape, product_types types,
                            std::span<fragment_product const> products) {
    opcode const& row = opcode_of(shape, types);
    builder& out = target.innermost();
    operand ones;
    auto const scales = [&](value given) {
        if (!given && !ones) {
            std::size_t const words = shape.k / shape.block > 4 ? 2 : 1;
            ones = out.join(storage::vector, lean_vector(words, constant(0x7f7f7f7f)));
        }
        return given ? target.registers_of(given) : ones;
    };
    for (fragment_product const& next : products) {
        std::array<operand, 2> const both =
            shape.block != 0 ? std::array{scales(next.a_scales), scales(next.b_scales)} : std::array<operand, 2>{};
        operand const sums = target.registers_of(next.accumulator);
        instruction& added = out.append(
            row, sums,
            {target.registers_of(next.a), target.registers_of(next.b), next.overwrites ? constant(0) : sums});
        // The result of a WMMA, or of an MFMA of more than four registers, may share none with A or B (LLVM's
        // "earlyclobber"). Counting it as read keeps it apart from them.
        added.partial = added.partial || (next.overwrites && (out.isa().is_wave32() || sums.count > 4));
        ranges::copy(both, added.sources.begin() + 3);
        if (row.has(trait::mixes_formats)) {
            added.immediate =
                std::bit_cast<std::uint32_t>(matrix_modifiers{{format_number(types.a), format_number(types.b)},
                                                              {static_cast<std::uint8_t>(next.a_scales.offset % 4),
                                                               static_cast<std::uint8_t>(next.b_scales.offset % 4)}});
        }
    }
}

KERNELMILL_INLINE void emit_matrix_multiply(backend& target, matrix_instruction const& shape, product_types types,
                                            std::span<fragment_product const> products) {
    if (shape.flushes && !target.options().flush_subnormals) {
        product_types const wide{element_type::f32};
        emit_widened_multiply(target, opcode_of(instruction_for(target.gpu(), wide, 0), wide), products);
        return;
    }
    target.relief().has_repeated_fragments |= shape.repeats_operands;
    if (!shape.repeats_operands || !target.relief().is_wanted) {
        append_products(target, shape, types, products);
        return;
    }
    fragment_rows parts(target, products);
    for (std::size_t row = 0; row < parts.rows.size(); ++row) {
        append_products(target, shape, types, parts.start(row));
    }
}

/// The side with more fragments goes outermost. Each of those is then done with early, and the next step's can take its
/// registers.
inline lean_vector<int> sparing_order(std::span<fragment_product const> products) {
    auto const uses = [&](value fragment_product::* side) { return ranges::count(products, products[0].*side, side); };
    auto const outer =
        uses(&fragment_product::a) < uses(&fragment_product::b) ? &fragment_product::a : &fragment_product::b;
    lean_vector<int> order;
    for (int first = 0; first < std::ssize(products); ++first) {
        for (int at = first;
             at < std::ssize(products) && ranges::count(products.first(first), products[first].*outer, outer) == 0;
             ++at) {
            if (products[at].*outer == products[first].*outer) {
                order.push_back(at);
            }
        }
    }
    return order;
}

KERNELMILL_INLINE void emit_promoted_multiply(emitter& out, backend& target,
                                              detail::op::multiply_fragments const& product) {
    matrix_instruction const& unit = instruction_of(out.data, product);
    lean_vector<fragment_product> const all = fragment_products(out, product, unit);
    int const values = unit.accumulator_values();
    int const blocks = count_of(out.data.at<coord::tile>(product.accumulator).layout.values) / values;
    bool const is_widened = unit.flushes && !target.options().flush_subnormals;
    // The sums of an instruction can be read a dozen instructions later, and a few sets of them take turns.
    int const lag = blocks * 4 < std::ssize(all) ? 1 : 2;
    promoter totals(out, target, product);
    lean_vector<value> partials;
    while (std::ssize(partials) < std::min(blocks, lag + 1)) {
        partials.push_back(target.allocate(value_type::f32, 4 * values, register_use::mixed));
    }
    auto const multiply = [&](int block, value partial) {
        for (int at = 0; at < values && is_widened; ++at) {
            target.move(partial.part(4 * at, 4), out.expressions.compute(out.data.pool.constant(value_type::f32, 0)));
        }
        lean_vector<fragment_product> chain;
        for (int at = block; at < std::ssize(all); at += blocks) {
            chain.push_back({partial, all[at].a, all[at].b, {}, {}, at == block && !is_widened});
        }
        emit_matrix_multiply(target, unit, product.types, chain);
    };
    lean_vector<int> const order = sparing_order(std::span(all).first(blocks));
    for (int turn = 0; turn < blocks + lag; ++turn) {
        if (turn < blocks) {
            multiply(order[turn], partials[turn % partials.size()]);
        }
        for (int at = 0; at < values && turn >= lag; ++at) {
            totals.add(order[turn - lag] * values + at, product.first,
                       partials[(turn - lag) % partials.size()].part(4 * at, 4));
        }
    }
}

} // namespace kernelmill::detail::amdgpu
