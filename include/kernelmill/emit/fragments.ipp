#include <kernelmill/emit/fragments.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE lean_vector<fragment_product> fragment_products(emitter& out, op::multiply_fragments const& product,
                                                                  matrix_instruction const& unit) {
    auto const values_of = [&](coordinate_id tile) { return out.data.at<coord::tile>(tile).layout.values; };
    layout_digits const sums = values_of(product.accumulator);
    int const accumulator_values = unit.accumulator_values();
    if (product.overwrites) {
        out.reserve_accumulator(product.accumulator);
    }
    std::array<lean_vector<value>, 2> gathered;
    lean_vector<fragment_product> all;
    for (int depth = 0; depth < out.data.at<coord::tile>(product.a).operand_group; depth += unit.operand_values()) {
        for (int first = 0; first < count_of(sums); first += accumulator_values) {
            auto const start_in = [&](coordinate_id tile, int along_k) {
                return index_at(values_of(tile), [&](int axis) {
                    return axis == product.k ? along_k : position_along(sums, axis, first);
                });
            };
            auto const operand = [&](coordinate_id tile, bool is_whole) {
                return out.registers_of(tile, start_in(tile, is_whole ? product.first : 0) + depth,
                                        unit.operand_values());
            };
            auto const scales = [&](coordinate_id tile, lean_vector<value>& known) {
                if (product.types.promoted != 0) {
                    return value{};
                }
                if (!tile || unit.family == matrix_family::mfma) {
                    return tile ? out.element_of(tile, start_in(tile, product.first)) : value{};
                }
                known.resize(count_of(values_of(tile)));
                value& held = known[start_in(tile, product.first)];
                return held = held ? held
                                   : out.gather_piece(tile, {start_in(tile, product.first), 1, unit.k / unit.block});
            };
            all.push_back({out.registers_of(product.accumulator, first, accumulator_values),
                           operand(product.a, product.whole_a), operand(product.b, product.whole_b),
                           scales(product.a_scales, gathered[0]), scales(product.b_scales, gathered[1]),
                           product.overwrites && depth == 0});
        }
    }
    return all;
}

} // namespace kernelmill::detail
