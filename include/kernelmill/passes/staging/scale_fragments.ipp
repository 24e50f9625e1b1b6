#include <kernelmill/graph/moves.hpp>
#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/layout/tile_layouts.hpp>
#include <kernelmill/numeric/scale_order.hpp>
#include <kernelmill/passes/staging/lds_layouts.hpp>
#include <kernelmill/passes/staging/matrix_layouts.hpp>
#include <kernelmill/passes/staging/operand_paths.hpp>
#include <kernelmill/passes/staging/scale_fragments.hpp>

namespace kernelmill::detail {

/// Whether a tile of scales can go straight to LDS as it lies, a word for each lane.
inline bool can_copy_scales(kernel_graph const& data, coord::tensor const& tensor) {
    if (tensor.dimensions.size() < 2 || tensor.grain.block == 1 || !data.gpu->masks_by_offset) {
        return false;
    }
    coord::dimension const outer = data.dimension(*(tensor.dimensions.end() - 2));
    int const blocks = data.dimension(tensor.inner()).tile / tensor.grain.block;
    bool const is_whole = tensor.lies.swizzled
                              ? outer.tile / outer.waves % scale_panel_rows == 0 && blocks % scale_panel_blocks == 0
                              : blocks % 4 == 0 && outer.tile * blocks % (4 * data.gpu->wave_size) == 0;
    return is_whole && block_along(data, tensor, outer.number) == 1 && loads_directly(data, tensor);
}

/// Swizzled ones already lie as the lanes want them, so LDS gains only if no registers are needed on the way. Then
/// waves that want the same scales load them once.
KERNELMILL_INLINE scale_path path_of_scales(kernel_graph const& data, coordinate_id tensor) {
    auto const& scales = data.at<coord::tensor>(tensor);
    if (data.tiling.options.scales != scale_path::chosen) {
        return data.tiling.options.scales;
    }
    return scales.lies.swizzled && !can_copy_scales(data, scales) ? scale_path::direct : scale_path::lds;
}

KERNELMILL_INLINE coord::ring ring_for_scales(kernel_graph& data, coordinate_id tensor, int along,
                                              op::product const& product) {
    coord::tensor const scales = data.at<coord::tensor>(tensor);
    bool const copies = can_copy_scales(data, scales) && scales.inner() == product.k &&
                        *(scales.dimensions.end() - 2) == along && scales.grain.block == product.types.block;
    coord::ring ring = scale_ring(data, along, product.k, product.types.block, copies && scales.lies.swizzled);
    ring.padded = ring.in_panels && scales.lies.padded;
    ring.path = copies ? data_path::direct : data_path::registers;
    return ring;
}

/// Two slices of 4-bit operands share a row of 128 bytes in LDS, and their scales one read.
KERNELMILL_INLINE int interleave_for(kernel_graph const& data, op::product const& product) {
    matrix_instruction const& unit = instruction_of(data, product);
    auto const in_plain_order = [&](coordinate_id scales) {
        return !scales || !data.at<coord::tensor>(scales).lies.swizzled;
    };
    bool const gains =
        product.types.block != 0 && unit.family == matrix_family::mfma && depth_in(128, product.types) == 2 * unit.k &&
        data.dimension(product.k).tile % (2 * unit.k) == 0 && data.tiling.options.scales != scale_path::exchange &&
        in_plain_order(product.a_scales) && in_plain_order(product.b_scales);
    return gains ? 2 : 1;
}

/// An MFMA's lanes hold one block's scale each, of 16 rows by 4 blocks. A WMMA's first 16 hold all of a row's.
class scale_reader {
public:
    scale_reader(kernel_graph& data, op::product const& product, bool is_a)
        : data_(data), product_(product), is_a_(is_a), memory_(is_a ? product.a_scales : product.b_scales),
          unit_(instruction_of(data, product)), along_(data.dimension(is_a ? product.m : product.n)),
          depth_(data.dimension(product.k).tile) {}

    coordinate_id read(op_list& list) {
        if (unit_.family != matrix_family::mfma) {
            return load({{{16, m, 1}, {2}}, {{depth_ / unit_.block, k, unit_.block}}}, 16, list);
        }
        int const row_blocks = along_.tile / along_.waves / 16;
        bool const is_global = data_.is<coord::tensor>(memory_);
        if (is_global && path_of_scales(data_, memory_) == scale_path::exchange) {
            return exchange(std::gcd(row_blocks, 4), list);
        }
        int const turn = product_.interleave * unit_.k;
        layout_digits const lanes{{16, m, 1}, {4, k, product_.interleave * unit_.block}};
        if (is_in_panels(data_, memory_) && row_blocks % 2 == 0) {
            int const turns = depth_ % (2 * turn) == 0 ? 2 : 1;
            return load({lanes, {{2, m, 16}, {turns, k, turn}, {depth_ / turn / turns, k, turns * turn}}}, 32, list);
        }
        return load({lanes, {{product_.interleave, k, unit_.block}, {depth_ / turn, k, turn}}}, 16, list);
    }

private:
    static constexpr int m = matrix_instruction::axis_m;
    static constexpr int k = matrix_instruction::axis_k;

    coordinate_id load(lane_layout const& order, int rows, op_list& list) {
        coordinate_id const tile = add_scales(data_, product_, is_a_, order, rows);
        if (data_.is<coord::ring>(memory_)) {
            list.push_back(data_.add(op::lds_load{tile, memory_, {}, true, product_.k}));
        } else {
            // The tile is 1 along the tensor's other dimensions.
            data_.at<coord::tile>(tile).dimensions |= set_of(data_.at<coord::tensor>(memory_).dimensions);
            body_id const body = data_.add_body({data_.add(op::load{tile, memory_})});
            list.push_back(data_.add(op::fill{{}, body, !data_.is_stored(memory_)}));
        }
        // Panels are read in whole words. Their padding meets only zeros, but it may be NaN.
        if (data_.is<coord::ring>(memory_) ? data_.at<coord::ring>(memory_).padded
                                           : data_.at<coord::tensor>(memory_).lies.padded) {
            list.push_back(data_.add(op::assign{tile, data_.value_of(tile), only(product_.k)}));
        }
        return tile;
    }

    /// Of the `ways` lanes that share a row in the end, `done` do so already. The others still have a row each, and
    /// neighbouring blocks of it.
    lane_layout partly_exchanged(int ways, int done) const {
        int const block = unit_.block;
        return {{{16, m, 1}, {done, k, block}, {ways / done, m, 16 * done}, {4 / ways, k, ways * block}},
                {{ways / done, k, done * block}, {done, m, 16}, {depth_ / unit_.k, k, unit_.k}}};
    }

    coordinate_id exchange(int ways, op_list& list) {
        coordinate_id tile = load(partly_exchanged(ways, 1), 16 * ways, list);
        for (int done = 1; done < ways; done *= 2) {
            coordinate_id const source =
                std::exchange(tile, add_scales(data_, product_, is_a_, partly_exchanged(ways, 2 * done), 16 * ways));
            list.push_back(data_.add(op::exchange{
                tile, source, 16 * done, {2, along_.number, 16 * done}, {2, product_.k, done * unit_.block}}));
        }
        return tile;
    }

    kernel_graph& data_;
    op::product product_;
    bool is_a_;
    coordinate_id memory_;
    matrix_instruction const& unit_;
    coord::dimension along_;
    int depth_;
};

KERNELMILL_INLINE coordinate_id read_scales(kernel_graph& data, op::product const& product, bool is_a, op_list& list) {
    return (is_a ? product.a_scales : product.b_scales) ? scale_reader(data, product, is_a).read(list)
                                                        : coordinate_id{};
}

} // namespace kernelmill::detail
