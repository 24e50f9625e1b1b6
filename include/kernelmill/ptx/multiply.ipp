#include <kernelmill/emit/fragments.hpp>
#include <kernelmill/graph/matrix_layouts.hpp>
#include <kernelmill/ptx/multiply.hpp>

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

KERNELMILL_INLINE void emit_wgmma(emitter& out, backend& target, op::start_multiply const& product) {
    matrix_instruction const& unit = instruction_of(out.data, product);
    auto const& a = out.data.at<coord::ring>(product.a);
    auto const& b = out.data.at<coord::ring>(product.b);
    target.line("wgmma.fence.sync.aligned;");
    for (piece const& block : out.data.plans[product.plan].pieces) {
        std::string sums;
        for (int at = 0; at < block.count; ++at) {
            sums += (at == 0 ? "" : ", ") + target.text(out.element_of(product.sums, block.first_value + at));
        }
        std::string const from_a = matrix_descriptor(out, target, a, block.places[0]);
        std::string const from_b = matrix_descriptor(out, target, b, block.places[1]);
        // The ones add to the sums and keep the operands' signs; the last two say that k is not contiguous.
        target.line("{0}.m{1}n{2}k{3}.f32.{4}.{4} {{{5}}}, {6}, {7}, 1, 1, 1, {8:d}, {9:d};", unit.name, unit.m,
                    block.count / count_of(unit.d.values) * unit.n, unit.k, name_of(unit.input), sums, from_a, from_b,
                    a.inner != product.k, b.inner != product.k);
    }
    target.line("wgmma.commit_group.sync.aligned;");
}

KERNELMILL_INLINE void emit_multiply_adds(emitter& out, backend& target, op::multiply_fragments const& product) {
    matrix_instruction const& unit = instruction_of(out.data, product);
    for (auto const [sums, a, b] : fragment_products(out, product, unit)) {
        target.line("{0} {1}, {2}, {3}, {1};", unit.name, target.text(sums), target.text(a), target.text(b));
    }
}

} // namespace kernelmill::detail::ptx
