#include <kernelmill/define/prune.hpp>
#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/generate/call.hpp>
#include <kernelmill/numeric/scale_order.hpp>
#include <kernelmill/schedule/chooser.hpp>
#include <kernelmill/schedule/memory_grain.hpp>
#include <kernelmill/support/ranges.hpp>

#include <boost/container_hash/hash.hpp>

#include <algorithm>

namespace kernelmill::detail {

/// No address space is this large, and sums of such spans do not overflow.
inline constexpr std::int64_t most_span_bytes = std::int64_t{1} << 56U;

inline bool has_elements(tensor_argument const& view) { return !view.extents.contains(0); }

inline void check_axes(definition const& source, tensor_declaration const& declared, tensor_argument const& view) {
    if (view.extents.size() != declared.dimensions.size() || view.strides.size() != declared.dimensions.size()) {
        fail("\"{}\" has {} dimensions, but its view has {} extents and {} strides", declared.name,
             declared.dimensions.size(), view.extents.size(), view.strides.size());
    }
    for (std::size_t axis = 0; axis < view.extents.size(); ++axis) {
        std::string const& along = source.dimensions[declared.dimensions[axis]];
        std::int64_t const extent = view.extents[axis];
        if (extent < 0 || extent > most_extent) {
            fail("\"{}\" has an extent of {} along \"{}\"; it must be from 0 to {}", declared.name, extent, along,
                 most_extent);
        }
        std::int64_t const most_stride = most_span_bytes / bytes_of(declared.type) / std::max<std::int64_t>(extent, 1);
        if (view.strides[axis] < 0 || view.strides[axis] > most_stride) {
            fail("\"{}\" has a stride of {} along \"{}\"; it must be from 0 to {}", declared.name, view.strides[axis],
                 along, most_stride);
        }
    }
    if (has_elements(view) && (view.address == 0 || view.address % bytes_of(declared.type) != 0)) {
        fail("\"{}\" is at address {:#x}, which is null or not a multiple of the {} bytes of {}", declared.name,
             view.address, bytes_of(declared.type), name_of(declared.type));
    }
}

inline void check_packing(definition const& source, tensor_declaration const& declared, tensor_argument const& view,
                          bool stored) {
    int const unit = packing_unit(declared.type);
    if (unit > 1 && declared.dimensions.empty() && stored) {
        fail("the output \"{}\" is one element of {}, which is less than a byte; store it as km::u8", declared.name,
             name_of(declared.type));
    }
    for (std::size_t axis = 0; axis < view.extents.size() && unit > 1; ++axis) {
        std::string const& along = source.dimensions[declared.dimensions[axis]];
        bool const is_last = axis + 1 == view.extents.size();
        if (view.extents[axis] > 1 && (is_last ? view.strides[axis] != 1 : view.strides[axis] % unit != 0)) {
            fail("\"{}\" has a stride of {} along \"{}\", but {} is packed: its last stride must be 1, and the others "
                 "multiples of {}",
                 declared.name, view.strides[axis], along, name_of(declared.type), unit);
        }
        if (is_last && stored && view.extents[axis] % unit != 0) {
            fail("the output \"{}\" has an extent of {} along \"{}\", but {} is packed: it must be a multiple of {}",
                 declared.name, view.extents[axis], along, name_of(declared.type), unit);
        }
    }
}

inline void check_swizzle(tensor_declaration const& declared, tensor_argument const& view) {
    std::size_t const rank = view.extents.size();
    if (rank < 2 || bits_of(declared.type) != 8 || declared.block_of_axis(rank - 1) == 1 ||
        declared.block_of_axis(rank - 2) != 1) {
        fail("the view of \"{}\" is swizzled, but only scales of one byte can be, whose last two axes are rows and "
             "blocks",
             declared.name);
    }
    if (view.strides.back() != 1 || view.strides[rank - 2] % scale_panel_blocks != 0 ||
        view.strides[rank - 2] < view.extents.back()) {
        fail("the swizzled view of \"{}\" has the last strides {} and {}; they must be a multiple of {} that holds a "
             "row, and 1",
             declared.name, view.strides[rank - 2], view.strides.back(), scale_panel_blocks);
    }
}

inline void check_interleaving(tensor_declaration const& declared, tensor_argument const& view, bool stored) {
    if (stored || bits_of(declared.type) != 4 || view.extents.empty() || declared.has_blocks()) {
        fail("the view of \"{}\" is interleaved, but only an input of 4-bit elements with no blocks can be",
             declared.name);
    }
    if (view.extents.back() % (8 * std::int64_t{view.ways}) != 0) {
        fail("the view of \"{}\" is interleaved {} ways, so its rows must have a multiple of {} elements, and not {}",
             declared.name, view.ways, 8 * view.ways, view.extents.back());
    }
}

/// Each axis must step over all that the axes with smaller strides span.
inline void check_no_overlap(definition const& source, tensor_declaration const& declared,
                             tensor_argument const& view) {
    for (std::size_t axis = 0; axis < view.extents.size(); ++axis) {
        std::int64_t span = 1;
        for (std::size_t other = 0; other < view.extents.size(); ++other) {
            if (std::pair{view.strides[other], other} < std::pair{view.strides[axis], axis}) {
                span += (view.extents[other] - 1) * view.strides[other];
            }
        }
        if (view.extents[axis] > 1 && view.strides[axis] < span) {
            fail("the output \"{}\" overlaps itself: its stride along \"{}\" is {}, and must be at least {}",
                 declared.name, source.dimensions[declared.dimensions[axis]], view.strides[axis], span);
        }
    }
}

/// The tensor with the shortest blocks along a dimension fixes its extent.
inline extents_by_dimension agreed_extents(definition const& source, call const& values) {
    extents_by_dimension extents{};
    std::array<tensor_declaration const*, most_dimensions> set_by{};
    auto const note = [&](tensor_declaration const& declared, int number, int block, std::int64_t extent) {
        if (set_by[number] == nullptr) {
            set_by[number] = &declared;
            extents[number] = std::min(extent * block, most_extent);
        }
        if (block > 1 && ceil_divide(extents[number], block) != extent) {
            fail("the dimension \"{}\" is {} in \"{}\", which is {} blocks of {}, but \"{}\" has {}",
                 source.dimensions[number], extents[number], set_by[number]->name, ceil_divide(extents[number], block),
                 block, declared.name, extent);
        } else if (block == 1 && extents[number] != extent) {
            fail("the dimension \"{}\" is {} in \"{}\" but {} in \"{}\"", source.dimensions[number], extents[number],
                 set_by[number]->name, extent, declared.name);
        }
    };
    for (int size = 1, next = 0; size != 0; size = std::exchange(next, 0)) {
        for (std::size_t index = 0; index < source.tensors.size(); ++index) {
            tensor_declaration const& declared = source.tensors[index];
            for (std::size_t axis = 0; axis < declared.dimensions.size(); ++axis) {
                if (int const block = declared.block_of_axis(axis); block == size) {
                    note(declared, declared.dimensions[axis], block, values.tensors[index].extents[axis]);
                } else if (block > size && (next == 0 || block < next)) {
                    next = block;
                }
            }
        }
    }
    return extents;
}

/// Those of a tile program's dimensions that no tensor has.
inline void add_own_extents(definition const& source, call const& values, extents_by_dimension& extents) {
    program_outline const& outline = source.program->outline;
    for (std::size_t number = 0; number < source.dimensions.size(); ++number) {
        if ((outline.endless & only(static_cast<int>(number))) != 0) {
            extents[number] = most_extent;
        } else if (term_id const given = outline.extents.at(number)) {
            term_node const& node = source.terms[given];
            auto const* scalar = held_if<term::scalar>(node.kind);
            extents[number] = static_cast<std::int64_t>(
                extended(node.type,
                         scalar != nullptr ? values.scalars[scalar->index] : held_as<term::constant>(node.kind).bits));
            if (extents[number] < 0 || extents[number] > most_extent) {
                fail("the grid has an extent of {} along \"{}\"; it must be from 0 to {}", extents[number],
                     source.dimensions[number], most_extent);
            }
        }
    }
}

KERNELMILL_INLINE extents_by_dimension check_call(definition const& source, call const& values) {
    for (int index = 0; index < std::ssize(source.tensors); ++index) {
        tensor_declaration const& declared = source.tensors[index];
        tensor_argument const& view = values.tensors[index];
        check_axes(source, declared, view);
        bool const stored = ranges::count(source.stores, index, &store_declaration::tensor) != 0;
        if (is_packed(declared.type) && has_elements(view)) {
            check_packing(source, declared, view, stored);
        }
        if (view.ways != 0) {
            check_interleaving(declared, view, stored);
        }
        if (view.swizzled && has_elements(view)) {
            check_swizzle(declared, view);
        }
    }
    extents_by_dimension extents = agreed_extents(source, values);
    if (source.program) {
        add_own_extents(source, values, extents);
    }
    for (store_declaration const& store : source.stores) {
        if (has_elements(values.tensors[store.tensor])) {
            check_no_overlap(source, source.tensors[store.tensor], values.tensors[store.tensor]);
        }
    }
    return extents;
}

KERNELMILL_INLINE bool is_empty(definition const& source, extents_by_dimension const& extents) {
    return ranges::any_of(source.stores.back().spanned, [&](int number) { return extents[number] == 0; });
}

/// The stride of an axis with one element is never used, and a launch passes 0 for it.
inline access_class classify_access(tensor_declaration const& declared, tensor_argument const& view,
                                    kernel_outline const& outline, target_info const& gpu, kernel_tiling const& tiling,
                                    bool is_result) {
    std::size_t const rank = view.extents.size();
    memory_grain const grain{declared.bits()};
    // The 12 bytes of 16 six-bit codes are moved as words.
    int const alignment = grain.bits == 6 ? 4 : widest_access_bytes;
    bool const swizzled = view.swizzled && has_elements(view);
    bool const contiguous = rank > 0 && (view.strides.back() == 1 || view.extents.back() <= 1);
    bool aligned = contiguous && view.address % alignment == 0;
    // A tensor map cannot have an extent of 0, and a copy outside every loop runs all the same.
    bool tensor_copies = has_elements(view) && std::cmp_less_equal(rank, gpu.tensor_copy_rank) && grain.bits != 6;
    double span = 0;
    double view_span = 0;
    int const longest_tile = declared.spread != 0 ? *std::ranges::max_element(tiling.tile) : 0;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        int const number = declared.dimensions[axis];
        std::int64_t const step = view.extents[axis] > 1 ? (view.strides[axis] * grain.bits + 7) / 8 : 0;
        int const block = declared.block_of_axis(axis);
        bool const is_straddled = block > 1 && tiling.tile[number] != 0 &&
                                  !(std::has_single_bit(static_cast<unsigned>(block)) &&
                                    std::has_single_bit(static_cast<unsigned>(tiling.tile[number]))) &&
                                  tiling.tile[number] % (block * grain.unit()) != 0;
        tensor_copies = tensor_copies && !(is_result && block > 1);
        // A window moves a whole tile along a reduced dimension, however short that is.
        std::int64_t const reach = (declared.indexed & only(number)) != 0 || is_straddled
                                       ? std::max<std::int64_t>(tiling.tile[number], view.extents[axis])
                                   : outline.output.contains(number)
                                       ? std::min<std::int64_t>(tiling.tile[number], view.extents[axis]) - 1
                                       : tiling.tile[number];
        span += static_cast<double>(reach + (swizzled ? scale_panel_rows : 0)) * static_cast<double>(step);
        std::int64_t const view_reach = (declared.indexed & only(number)) == 0 || is_straddled ? reach
                                        : (declared.spread & only(number)) != 0 ? longest_tile
                                                                                : std::max(tiling.tile[number] - 1, 0);
        view_span += static_cast<double>(view_reach) * static_cast<double>(step);
        if (axis + 1 < rank && view.extents[axis] > 1) {
            aligned = aligned && step * (swizzled && axis + 2 == rank ? scale_panel_rows : 1) % alignment == 0;
            // The limits of cuTensorMapEncodeTiled.
            tensor_copies = tensor_copies && step > 0 && step < std::int64_t{1} << 40U;
        }
    }
    bool const is_operand =
        ranges::any_of(declared.dimensions, [&](int number) { return !outline.output.contains(number); });
    bool const wide = aligned && (swizzled || view.extents.back() % grain.chunk_elements() == 0);
    return {.contiguous = contiguous,
            .aligned = wide,
            .offset32 = gpu.masks_by_offset && span < offset32_span,
            .offset32_in_views = gpu.masks_by_offset && declared.indexed != 0 && view_span < offset32_span,
            .tensor_copies =
                (is_result ? wide : is_operand) && aligned && tensor_copies && view.extents.back() % grain.unit() == 0,
            .swizzled = swizzled,
            .padded = swizzled && view.extents.back() % scale_panel_blocks != 0,
            .ways = static_cast<std::uint8_t>(view.ways)};
}

/// What the views of a call add to its outline.
struct view_facts {
    reduced_blocks periods{};
    /// Of a kernel with contractions. That does not depend on the tiling.
    tensor_set unaligned = 0;
    bool has_unaligned_matrix = false;

    kernel_outline added_to(kernel_outline outline) const {
        outline.periods = periods;
        outline.unaligned = has_unaligned_matrix;
        outline.handle_misaligned([&](int index) { return (unaligned >> index & 1U) != 0; });
        return outline;
    }
};

inline view_facts facts_of_views(definition const& source, kernel_outline const& outline, target_info const& gpu,
                                 call const& values) {
    view_facts facts{outline.periods};
    for (int index = 0; index < std::ssize(source.tensors); ++index) {
        tensor_declaration const& declared = source.tensors[index];
        if (values.tensors[index].swizzled && has_elements(values.tensors[index])) {
            int& rows = facts.periods.at(*(declared.dimensions.end() - 2));
            int& columns = facts.periods.at(declared.dimensions.back());
            rows = std::max<int>(rows, scale_panel_rows);
            columns = std::max<int>(columns, declared.blocks.back() * scale_panel_blocks);
        }
        if (int const ways = values.tensors[index].ways; ways != 0) {
            int& columns = facts.periods.at(declared.dimensions.back());
            columns = std::max(columns, 8 * ways);
        }
        if (outline.products.empty()) {
            continue;
        }
        static constexpr kernel_tiling any_tiling;
        if (classify_access(declared, values.tensors[index], outline, gpu, any_tiling, false).is_misaligned()) {
            facts.unaligned |= tensor_set{1} << index;
            facts.has_unaligned_matrix =
                facts.has_unaligned_matrix ||
                (declared.dimensions.size() > 1 && declared.block_of_axis(declared.dimensions.size() - 1) == 1);
        }
    }
    return facts;
}

/// Tiles are multiples of 16 along the sides of a product, so the extents between two such multiples share a choice:
/// that of an odd one in their middle.
inline kernel_tiling product_tiling(definition const& source, kernel_outline const& outline, view_facts const& facts,
                                    target_info const& gpu, schedule const& wanted, extents_by_dimension extents,
                                    tiling_memo* memo) {
    dimension_set const left = outline.operands[outline.products[0].left].dimensions;
    dimension_set const right = outline.operands[outline.products[0].right].dimensions;
    for (dimension_set const own : {left & ~right, right & ~left}) {
        int side = -1;
        for (int const number : outline.output) {
            side = (own & only(number)) != 0 ? number : side;
        }
        if (side >= 0 && extents.at(side) % 16 != 0) {
            extents.at(side) = extents.at(side) / 16 * 16 + 7;
        }
    }
    std::size_t hash = 0;
    boost::hash_combine(hash, facts.unaligned);
    for (std::size_t number = 0; number < source.dimensions.size(); ++number) {
        boost::hash_combine(hash, extents.at(number) << 16U | facts.periods.at(number));
    }
    if (kernel_tiling const* const known = memo != nullptr ? memo->find(hash) : nullptr) {
        return *known;
    }
    kernel_tiling const chosen = legal_tiling(source, facts.added_to(outline), gpu, wanted, &extents);
    if (memo != nullptr) {
        memo->keep(hash, chosen);
    }
    return chosen;
}

KERNELMILL_INLINE code_key choose_code(definition const& source, kernel_outline const& outline, target_info const& gpu,
                                       schedule const& wanted, call const& values, extents_by_dimension const& extents,
                                       tiling_memo* memo) {
    view_facts const facts = facts_of_views(source, outline, gpu, values);
    code_key key{outline.products.empty() || source.program
                     ? legal_tiling(source, facts.added_to(outline), gpu, wanted, &extents)
                     : product_tiling(source, outline, facts, gpu, wanted, extents, memo)};
    bool const may_move_result = !outline.products.empty() && gpu.tensor_maps;
    for (std::size_t index = 0; index < source.tensors.size(); ++index) {
        key.classes[index] = classify_access(
            source.tensors[index], values.tensors[index], outline, gpu, key.tiling,
            may_move_result && ranges::count(source.stores, static_cast<int>(index), &store_declaration::tensor) != 0);
    }
    return key;
}

KERNELMILL_INLINE code_key choose_code(definition const& source, kernel_outline const& outline, target gpu,
                                       schedule const& wanted) {
    return {legal_tiling(source, outline, describe(gpu), wanted, nullptr)};
}

} // namespace kernelmill::detail
