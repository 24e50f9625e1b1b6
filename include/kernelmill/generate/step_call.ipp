#include <kernelmill/generate/merge_dimensions.hpp>
#include <kernelmill/generate/operand_copies.hpp>
#include <kernelmill/generate/step_call.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

inline constexpr std::int64_t slot_alignment = 256;
/// No address space is this large, and the sum of all slots does not overflow.
inline constexpr double most_slot_bytes = 0x1p54;

KERNELMILL_INLINE extents_by_dimension extents_for(step const& part, extents_by_dimension const& whole) {
    extents_by_dimension own{};
    ranges::transform(part.dimensions, own.begin(), [&](int number) { return whole.at(number); });
    for (merged_side const side : part.source.sides) {
        own.at(side.rows) *= side.count;
        if (own.at(side.rows) > most_extent) {
            fail("\"{}\" and \"{}\" make {} rows; the limit is {}", part.source.dimensions[side.further],
                 part.source.dimensions[side.rows], own.at(side.rows), most_extent);
        }
    }
    return own;
}

/// Of an intermediate, in elements, from the start of one row to the next.
inline std::int64_t row_pitch(step const& part, std::size_t tensor, std::int64_t length) {
    return round_up(
        length, part.tensors[tensor].is_copy ? copied_row_alignment / bytes_of(part.source.tensors[tensor].type) : 1);
}

inline std::size_t intermediate_bytes(step const& part, int tensor, extents_by_dimension const& whole) {
    tensor_declaration const& declared = part.source.tensors[tensor];
    double bytes = bytes_of(declared.type);
    for (int const number : declared.dimensions) {
        std::int64_t const extent = whole.at(part.dimensions[number]);
        bytes *= static_cast<double>(number == declared.dimensions.back() ? row_pitch(part, tensor, extent) : extent);
    }
    if (bytes > most_slot_bytes) {
        fail("the step \"{}\" needs {} bytes of workspace; no address space is that large", part.source.name, bytes);
    }
    return round_up(static_cast<std::int64_t>(bytes), slot_alignment);
}

KERNELMILL_INLINE workspace_layout::workspace_layout(step_plan const& plan, extents_by_dimension const& extents) {
    std::fill_n(ends_.data(), plan.slots, 0);
    for (step const& part : plan.steps) {
        int const stored = part.source.stores.front().tensor;
        if (int const slot = part.tensors[stored].slot; slot >= 0) {
            ends_.at(slot) = std::max(ends_.at(slot), intermediate_bytes(part, stored, extents));
        }
    }
    for (std::size_t slot = 0; slot < plan.slots; ++slot) {
        ends_.at(slot) = bytes_ += ends_.at(slot);
    }
}

KERNELMILL_INLINE bool has_work(step_plan const& plan, extents_by_dimension const& extents) {
    return ranges::any_of(plan.steps, [&](step const& part) {
        return part.tensors[part.source.stores.front().tensor].argument >= 0 &&
               !is_empty(part.source, extents_for(part, extents));
    });
}

inline void open_if_borrowed(step const& part, code_key& key) {
    key.tiling.open_tiles |= part.borrows_schedule ? only(static_cast<int>(part.dimensions.size())) - 1 : 0;
    key.tiling.open_stages = key.tiling.open_stages || part.borrows_schedule;
}

KERNELMILL_INLINE code_key code_for_any_call(step const& part, target gpu) {
    code_key key = choose_code(part.source, part.outline, gpu, part.wanted);
    open_if_borrowed(part, key);
    return key;
}

inline tensor_argument intermediate_view(step const& part, std::size_t tensor, extents_by_dimension const& extents,
                                         std::uint64_t address) {
    tensor_argument made{address, {}, {}};
    for (int const number : part.source.tensors[tensor].dimensions) {
        made.extents.push_back(extents.at(number));
        made.strides.push_back(1);
    }
    for (std::size_t axis = made.extents.size(); axis-- > 1 && !made.extents.contains(0);) {
        made.strides[axis - 1] = axis + 1 == made.extents.size() ? row_pitch(part, tensor, made.extents[axis])
                                                                 : made.strides[axis] * made.extents[axis];
    }
    return made;
}

KERNELMILL_INLINE step_call::step_call(step const& part, call const& whole, extents_by_dimension const& extents,
                                       workspace_layout const& layout, std::uint64_t workspace)
    : part_(part), extents_(extents_for(part, extents)) {
    for (std::size_t at = 0; at < part.tensors.size(); ++at) {
        tensor_origin const origin = part.tensors[at];
        tensors_.at(at) = origin.argument >= 0
                              ? whole.tensors[origin.argument]
                              : intermediate_view(part, at, extents_, workspace + layout.offset_of(origin.slot));
    }
    ranges::transform(part.scalars, scalars_.data(), [&](int scalar) { return whole.scalars[scalar]; });
    merge_dimensions(part, {tensors_.data(), part.tensors.size()}, extents_);
}

KERNELMILL_INLINE code_key step_call::code(target_info const& gpu) const {
    code_key key =
        has_work() ? choose_code(part_.source, part_.outline, gpu, part_.wanted, values(), extents_, part_.memo.get())
                   : choose_code(part_.source, part_.outline, gpu.which, part_.wanted);
    open_if_borrowed(part_, key);
    return key;
}

} // namespace kernelmill::detail
