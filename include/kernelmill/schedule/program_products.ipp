#include <kernelmill/define/term_queries.hpp>
#include <kernelmill/schedule/program_products.hpp>
#include <kernelmill/schedule/resources.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>
#include <numeric>

namespace kernelmill::detail {

inline product_types types_of(definition const& source, tile_product const& product) {
    return types_of(source, held_as<term::contraction>(source.terms[product.term].kind));
}

KERNELMILL_INLINE matrix_instruction const& product_instruction(definition const& source, target_info const& gpu,
                                                                tile_product const& product) {
    return instruction_for(gpu, types_of(source, product), 1);
}

KERNELMILL_INLINE std::pair<int, int> matrix_dimensions(definition const& source, target_info const& gpu,
                                                        kernel_tiling const& tiling, tile_product const& product) {
    if ((only(tiling.along_m) | only(tiling.along_n)) == (only(product.outer) | only(product.inner))) {
        return {tiling.along_m, tiling.along_n};
    }
    matrix_instruction const& unit = product_instruction(source, gpu, product);
    auto const [m, n] = unit.vector_axis() == matrix_instruction::axis_m ? std::pair{product.inner, product.outer}
                                                                         : std::pair{product.outer, product.inner};
    // A side too short for the instruction's m goes along its n. And only the operand along m can be unpacked in
    // registers.
    bool const unpacks = product.narrow == only(n) && tiling.waves.at(m) == 1 && tiling.waves.at(n) > 0 &&
                         tiling.tile.at(n) % (unit.m * tiling.waves.at(n)) == 0;
    bool const turned =
        unit.reads_lds() && (unpacks || (tiling.tile.at(m) % unit.m != 0 && tiling.tile.at(n) % unit.m == 0));
    return turned ? std::pair{n, m} : std::pair{m, n};
}

KERNELMILL_INLINE std::int64_t least_lds_bytes(definition const& source, target_info const& gpu,
                                               kernel_tiling const& tiling) {
    tile_program const& program = *source.program;
    if (program.outline.branches || ranges::count(program.body, statement_kind::tile_loop, &statement::what) != 1) {
        return 0;
    }
    std::int64_t bytes = 0;
    // Products that share an operand share its ring.
    tensor_set counted = 0;
    for (tile_product const& product : program.outline.products) {
        auto const& sum = held_as<term::contraction>(source.terms[product.term].kind);
        for (term_id const operand : {sum.left, sum.right}) {
            term_node const& node = source.terms[operand];
            int const tensor = accessed_tensor(node);
            if (tensor >= 0 && (counted >> tensor & 1U) == 0 && (node.dimensions & program.outline.looped) != 0 &&
                ranges::count(source.stores, tensor, &store_declaration::tensor) == 0) {
                counted |= tensor_set{1} << tensor;
                int const own = (node.dimensions & only(product.outer)) != 0 ? product.outer : product.inner;
                bytes += operand_bytes(gpu, {}, node.type, tiling.tile.at(own), tiling.tile.at(product.summed),
                                       tiling.stages);
            }
        }
    }
    return bytes;
}

KERNELMILL_INLINE int reduced_block(definition const& source, int dimension) {
    int rows = 1;
    for (merged_side const side : source.sides) {
        rows *= side.rows == dimension ? side.count : 1;
    }
    return std::max(rows, source.program->outline.blocks.at(dimension));
}

KERNELMILL_INLINE int tile_step(definition const& source, target_info const& gpu, kernel_tiling const& tiling,
                                int dimension, int waves) {
    int step = reduced_block(source, dimension);
    for (tile_product const& product : source.program->outline.products) {
        matrix_instruction const& unit = product_instruction(source, gpu, product);
        auto const [m, n] = matrix_dimensions(source, gpu, tiling, product);
        // Rows in LDS are whole 32-byte swizzle units.
        int const row = depth_in(32, types_of(source, product));
        int const narrow = with_columns(gpu, unit, tiling.tile.at(n)).n;
        int const columns = narrow < unit.n ? narrow : std::lcm(unit.n, std::min(row, 16));
        step = std::lcm(step, dimension == m                ? std::lcm(unit.m, std::min(row, 16)) * waves
                              : dimension == n              ? columns * waves
                              : dimension == product.summed ? std::lcm(unit.k, row)
                                                            : 1);
    }
    return step;
}

} // namespace kernelmill::detail
