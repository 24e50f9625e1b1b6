#include <kernelmill/emit/fragments.hpp>
#include <kernelmill/emit/promotion.hpp>
#include <kernelmill/passes/staging/matrix_layouts.hpp>
#include <kernelmill/ptx/multiply.hpp>
#include <kernelmill/ptx/occupancy.hpp>

#include <algorithm>
#include <bit>

namespace kernelmill::detail::ptx {

/// The PTX ISA, "Matrix Descriptor Format". Addresses and distances are in units of 16 bytes.
inline std::string matrix_descriptor(emitter& out, backend& target, coord::ring const& ring, expr offset) {
    std::uint32_t const between_panels = out.data.dimension(ring.outer).tile * ring.row_bytes / 16;
    std::uint32_t const between_eight_rows = 8 * ring.row_bytes / 16;
    // 1, 2 and 3 stand for 128, 64 and 32 bytes.
    std::uint32_t const swizzle = 8 - std::countr_zero(static_cast<unsigned>(ring.row_bytes));
    auto const [varying, constant] = split_constant(out.data.pool, offset);
    std::string const low = target.lds_address(out.expressions.compute(varying));
    std::string descriptor = target.text(target.fresh(value_type::u64));
    target.line("bfe.u32 {0}, {0}, 4, 14;", low);
    target.line("add.u32 {0}, {0}, {1};", low, constant / 16 + (between_panels << 16U));
    target.line("mov.b64 {}, {{{}, {}}};", descriptor, low, between_eight_rows | swizzle << 30U);
    return descriptor;
}

inline std::string_view input_name(element_type type) { return type == element_type::f32 ? "tf32" : name_of(type); }

/// One instruction, on `sums`. Unless it `adds`, it overwrites them.
inline void write_wgmma(emitter& out, backend& target, op::start_multiply const& product, piece const& block,
                        std::span<value const> sums, bool adds) {
    matrix_instruction const& unit = instruction_of(out.data, product);
    auto const* a = held_if<coord::ring>(out.data.coordinates[product.a].kind);
    auto const& b = out.data.at<coord::ring>(product.b);
    std::string list;
    for (value const next : sums) {
        list += (list.empty() ? "" : ", ") + target.text(next);
    }
    int const register_values = unit.k / 2;
    std::string const from_a =
        a != nullptr ? matrix_descriptor(out, target, *a, block.places[0])
                     : target.registers_of(out.registers_of(
                           product.a, static_cast<int>(*out.data.pool.constant_of(block.places[0])), register_values));
    std::string const from_b = matrix_descriptor(out, target, b, block.places[1]);
    bool const is_whole = is_integer(product.types.a);
    std::string const types =
        is_whole ? "s32.s8.s8" : formatted("f32.{}.{}", input_name(product.types.a), input_name(product.types.b));
    // The ones keep the operands' signs; the last two say that k is not contiguous.
    std::string const rest = is_whole                         ? ""
                             : bits_of(product.types.a) != 16 ? ", 1, 1"
                             : a == nullptr
                                 ? formatted(", 1, 1, {:d}", b.inner != product.k)
                                 : formatted(", 1, 1, {:d}, {:d}", a->inner != product.k, b.inner != product.k);
    target.line("{}.m{}n{}k{}.{} {{{}}}, {}, {}, {:d}{};", unit.name, unit.m,
                block.count / unit.accumulator_values() * unit.n, unit.k, types, list, from_a, from_b, adds, rest);
}

inline lean_vector<value> sums_of(emitter& out, op::start_multiply const& product, piece const& block) {
    lean_vector<value> sums(block.count);
    for (int at = 0; at < block.count; ++at) {
        sums[at] = out.element_of(product.accumulator, block.first_value + at);
    }
    return sums;
}

/// Each block of sums starts afresh in other registers, which are awaited and added to it. Meanwhile the matrix unit
/// works for another warpgroup.
inline void emit_promoted_wgmma(emitter& out, backend& target, op::start_multiply const& product, int depth) {
    int const steps = depth / instruction_of(out.data, product).k;
    promoter totals(out, target, product);
    // In the order of their sums, and within those as planned.
    lean_vector<piece> pieces;
    for (piece const& part : out.data.plans[product.plan].pieces) {
        pieces.insert(std::ranges::upper_bound(pieces, part.first_value, {}, &piece::first_value), part);
    }
    int place = 0;
    lean_vector<value> partial;
    for (auto next = pieces.begin(); next != pieces.end();) {
        int const first_value = next->first_value;
        partial.resize(next->count);
        for (value& sum : partial) {
            sum = sum ? sum : target.fresh(value_type::f32);
        }
        target.line("wgmma.fence.sync.aligned;");
        for (auto const first = next;
             next != pieces.end() && next->first_value == first->first_value && next - first < steps; ++next) {
            write_wgmma(out, target, product, *next, partial, next != first);
        }
        target.line("wgmma.commit_group.sync.aligned;");
        target.line("wgmma.wait_group.sync.aligned 0;");
        for (int at = 0; at < std::ssize(partial); ++at) {
            totals.add(first_value + at, place, partial[at]);
        }
        place = next != pieces.end() && next->first_value == first_value ? place + depth : 0;
    }
}

/// Each wave has a named barrier, after the two that `backend::barrier` and the rings use. The wave before it arrives
/// there, and it waits.
inline void meet_for_turn(emitter& out, backend& target, std::string_view how, formula wave) {
    target.line("bar.{} {}, {};", how, target.text(out.expressions.compute(wave + 2, true)),
                2 * out.data.gpu->wave_size);
}

KERNELMILL_INLINE void take_turn(emitter& out, backend& target) { meet_for_turn(out, target, "sync", out.data.wave()); }

KERNELMILL_INLINE void pass_turn(emitter& out, backend& target) {
    meet_for_turn(out, target, "arrive", (out.data.wave() + 1) % out.data.tiling.wave_count());
}

KERNELMILL_INLINE void emit_wgmma(emitter& out, backend& target, op::start_multiply const& product) {
    if (int const depth = summed_apart(out.data, product); depth != 0) {
        emit_promoted_wgmma(out, target, product, depth);
        return;
    }
    if (product.overwrites) {
        out.reserve_accumulator(product.accumulator);
    }
    if (product.takes_turn) {
        take_turn(out, target);
    }
    target.line("wgmma.fence.sync.aligned;");
    // The pieces of the first step along k come first, and go once through the accumulator.
    int unwritten = product.overwrites ? count_of(out.data.at<coord::tile>(product.accumulator).layout.values) : 0;
    for (piece const& block : out.data.plans[product.plan].pieces) {
        write_wgmma(out, target, product, block, sums_of(out, product, block), unwritten <= 0);
        unwritten -= block.count;
    }
    target.line("wgmma.commit_group.sync.aligned;");
    if (product.passes_turn) {
        pass_turn(out, target);
    }
}

/// A block of 16 x 16 takes one for each half of its columns.
inline void write_mma(backend& target, matrix_instruction const& unit, product_types types,
                      fragment_product const& next) {
    bool const is_whole = is_integer(types.a);
    int const word = bytes_of(types.sum());
    std::string const suffix =
        is_whole ? "s32.s8.s8.s32"
                 : formatted("{0}.{1}.{2}.{0}", name_of(types.sum()), input_name(types.a), input_name(types.b));
    std::string const zeros = formatted("{{{0}, {0}, {0}, {0}}}", is_whole    ? "0"
                                                                  : word == 8 ? "0d0000000000000000"
                                                                              : "0f00000000");
    auto const of_a = [&](int place) { return target.text(next.a.part(word * place, word)); };
    // The hardware takes A's two rows before its two places along k.
    std::string const a = unit.is_double_mma() ? formatted("{{{}, {}, {}, {}}}", of_a(0), of_a(2), of_a(1), of_a(3))
                                               : target.registers_of(next.a);
    for (int half = 0; half < 2; ++half) {
        std::string const sums = target.registers_of(next.accumulator.part(4 * word * half, 4 * word));
        target.line("{}.m16n8k{}.row.col.{} {}, {}, {}, {};", unit.name, unit.k, suffix, sums, a,
                    target.registers_of(next.b.part(2 * word * half, 2 * word)), next.overwrites ? zeros : sums);
    }
}

KERNELMILL_INLINE void emit_fragment_products(emitter& out, backend& target, op::multiply_fragments const& product) {
    matrix_instruction const& unit = instruction_of(out.data, product);
    lean_vector<fragment_product> const all = fragment_products(out, product, unit);
    // The next slice's fragments can still be read while this one is multiplied.
    if (out.data.gpu->producer_waves == 0 && fills_registers(out.data, product)) {
        target.scheduling_fence();
    }
    if (summed_apart(out.data, product) == 0) {
        for (fragment_product const& next : all) {
            if (unit.family == matrix_family::mma) {
                write_mma(target, unit, product.types, next);
            } else {
                target.line("{0} {1}, {2}, {3}, {1};", unit.name, target.text(next.accumulator), target.text(next.a),
                            target.text(next.b));
            }
        }
        return;
    }
    int const values = unit.accumulator_values();
    int const blocks = count_of(out.data.at<coord::tile>(product.accumulator).layout.values) / values;
    promoter totals(out, target, product);
    for (int block = 0; block < blocks; ++block) {
        value const partial = target.allocate(value_type::f32, 4 * values, register_use::any);
        for (int at = block; at < std::ssize(all); at += blocks) {
            write_mma(target, unit, product.types, {partial, all[at].a, all[at].b, {}, {}, at == block});
        }
        for (int at = 0; at < values; ++at) {
            totals.add(block * values + at, product.first, partial.part(4 * at, 4));
        }
    }
}

} // namespace kernelmill::detail::ptx
