#include <kernelmill/generate/operand_copies.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE int inner_of_copy(definition const& source, target_info const& gpu, term::contraction const& sum,
                                    tensor_declaration const& operand) {
    bool const needs_contiguous_k =
        instruction_for(gpu, types_of(source, sum), 0).reads_lds() && bits_of(operand.type) != 16;
    return needs_contiguous_k ? sum.dimension : operand.dimensions.back();
}

inline bool has_aligned_rows(tensor_argument const& view, int element_bytes) {
    bool aligned = view.address % widest_access_bytes == 0 && (view.strides.back() == 1 || view.extents.back() <= 1);
    for (std::size_t axis = 0; axis + 1 < view.extents.size(); ++axis) {
        aligned = aligned && (view.extents[axis] <= 1 || view.strides[axis] * element_bytes % widest_access_bytes == 0);
    }
    return aligned;
}

/// A copy would repeat what a stride of 0 shares.
inline bool is_broadcast(tensor_argument const& view) {
    bool found = false;
    for (std::size_t axis = 0; axis < view.extents.size(); ++axis) {
        found = found || (view.extents[axis] > 1 && view.strides[axis] == 0);
    }
    return found;
}

/// Of the tensors that lanes can transpose on their way from LDS, the largest; or -1.
inline int transposed_by_lanes(definition const& source, target_info const& gpu, schedule const& wanted,
                               term::contraction const& sum, call const& values, extents_by_dimension const& extents) {
    matrix_instruction const& unit = instruction_for(gpu, types_of(source, sum), 0);
    if (!unit.lanes_transpose_a()) {
        return -1;
    }
    int found = -1;
    double most = 0;
    for (auto const& [operand, other] : {std::pair{sum.left, sum.right}, {sum.right, sum.left}}) {
        auto const* whole = held_if<term::tensor>(source.terms[operand].kind);
        if (whole == nullptr) {
            return -1;
        }
        int const inner = source.tensors[whole->index].dimensions.back();
        bool suits = (source.terms[other].dimensions & only(inner)) == 0 &&
                     has_aligned_rows(values.tensors[whole->index], 4) &&
                     wanted.tile_of(source.dimensions[inner]) % unit.m == 0;
        for (int const number : list_of(source.terms[other].dimensions)) {
            suits = suits && wanted.waves_of(source.dimensions[number]) <= 1;
        }
        if (double const elements = count_places(source.terms[operand].dimensions, extents);
            suits && elements >= most) {
            found = whole->index;
            most = elements;
        }
    }
    return found;
}

/// Either all the slow operands of a product or none, as one of them would set the pace.
inline tensor_set copies_for(definition const& source, target_info const& gpu, term::contraction const& sum,
                             call const& values, extents_by_dimension const& extents, int transposed) {
    // Below these, on an H100, the further launches and bytes cost more than they save.
    double const least_products = 1e8;
    auto const least_uses = [](int bytes) { return bytes == 1 ? 48 : 65; };
    double const shortest_row_bytes = 64;
    double const most_bytes = 0x1p30;
    double const products =
        count_places(source.terms[sum.left].dimensions | source.terms[sum.right].dimensions, extents);
    tensor_set copied = 0;
    for (term_id const operand : {sum.left, sum.right}) {
        term_node const& node = source.terms[operand];
        auto const* whole = held_if<term::tensor>(node.kind);
        if (whole == nullptr || products < least_products) {
            return 0;
        }
        tensor_declaration const& declared = source.tensors[whole->index];
        tensor_argument const& view = values.tensors[whole->index];
        int const inner = inner_of_copy(source, gpu, sum, declared);
        int const bytes = bytes_of(node.type);
        if (whole->index == transposed || (inner == declared.dimensions.back() && has_aligned_rows(view, bytes))) {
            continue;
        }
        double const elements = count_places(node.dimensions, extents);
        if (is_packed(node.type) || declared.has_blocks() || is_broadcast(view) ||
            products < least_uses(bytes) * elements || elements * bytes > most_bytes ||
            static_cast<double>(extents.at(inner) * bytes) < shortest_row_bytes) {
            return 0;
        }
        copied |= tensor_set{1} << whole->index;
    }
    return copied;
}

KERNELMILL_INLINE tensor_set choose_copies(definition const& source, target_info const& gpu, schedule const& wanted,
                                           call const& values, extents_by_dimension const& extents) {
    if (source.program || !gpu.tensor_maps || wanted.options().operands == data_path::registers) {
        return 0;
    }
    target_info const seen = for_kernel(gpu, wanted.options(), false);
    bool const is_lone =
        ranges::count_if(source.terms, [](term_node const& node) { return holds<term::contraction>(node.kind); }) == 1;
    tensor_set copied = 0;
    for (term_node const& node : source.terms) {
        if (auto const* sum = held_if<term::contraction>(node.kind)) {
            copied |= copies_for(source, seen, *sum, values, extents,
                                 is_lone ? transposed_by_lanes(source, seen, wanted, *sum, values, extents) : -1);
        }
    }
    return copied;
}

} // namespace kernelmill::detail
