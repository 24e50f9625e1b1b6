#include <kernelmill/define/term_queries.hpp>
#include <kernelmill/generate/merge_dimensions.hpp>
#include <kernelmill/support/callback.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE mergeable_dimensions find_mergeable_dimensions(step const& part) {
    definition const& source = part.source;
    kernel_outline const& outline = part.outline;
    dimension_set plain = source.program ? 0 : set_of(outline.output);
    for (term_node const& node : source.terms) {
        auto const* place = held_if<term::place>(node.kind);
        plain &= ~reduced_dimensions(node) & ~(place != nullptr && place->dimension >= 0 ? only(place->dimension) : 0);
    }
    for (int const number : outline.output) {
        bool const is_special =
            outline.periods.at(number) > 1 || outline.blocks.at(number) != 0 || number == outline.parts ||
            ranges::any_of(source.tensors,
                           [&](tensor_declaration const& tensor) { return (tensor.indexed & only(number)) != 0; });
        plain &= is_special ? ~only(number) : plain;
    }
    mergeable_dimensions found{};
    dimension_set further_out = 0;
    for (int const inner : outline.output) {
        dimension_set alike = (plain & only(inner)) != 0 ? further_out : 0;
        for (tensor_declaration const& tensor : source.tensors) {
            alike &= tensor.dimensions.contains(inner) ? set_of(tensor.dimensions) : ~set_of(tensor.dimensions);
        }
        found.at(inner) = alike;
        // A schedule that spreads its tile over a dimension counts on its extent.
        dimension_settings const given = part.wanted.settings.find(outline.dimensions[inner]);
        further_out |=
            given.tile.value <= 1 && given.waves.value <= 1 && given.cluster.value <= 1 ? plain & only(inner) : 0;
    }
    return found;
}

/// Calls `visit` for each view that has both dimensions, with their axes.
inline void for_each_pair_of_axes(step const& part, std::span<tensor_argument> tensors, int outer, int inner,
                                  function_ref<void(tensor_argument&, std::size_t, std::size_t)> visit) {
    for (std::size_t index = 0; index < tensors.size(); ++index) {
        if (auto const& axes = part.source.tensors[index].dimensions; axes.contains(inner)) {
            visit(tensors[index], ranges::find(axes, outer) - axes.begin(), ranges::find(axes, inner) - axes.begin());
        }
    }
}

KERNELMILL_INLINE void merge_dimensions(step const& part, std::span<tensor_argument> tensors,
                                        extents_by_dimension& extents) {
    // Rows this long fill their tiles as they are.
    std::int64_t const long_enough = 4096;
    auto const& output = part.outline.output;
    for (std::size_t place = output.size(); place-- > 0;) {
        int const inner = output[place];
        bool const is_short = extents.at(inner) < long_enough;
        for (std::size_t before = place; is_short && part.mergeable.at(inner) != 0 && before-- > 0;) {
            int const outer = output[before];
            std::int64_t const length = extents.at(inner);
            bool follows = (part.mergeable.at(inner) & only(outer)) != 0 && extents.at(outer) > 1 && length > 0 &&
                           extents.at(outer) * length <= most_extent;
            if (!follows) {
                continue;
            }
            for_each_pair_of_axes(
                part, tensors, outer, inner, [&](tensor_argument& view, std::size_t from, std::size_t to) {
                    bool const stays_contiguous = to + 1 < view.extents.size() || view.strides[from] == 1;
                    follows = follows && !view.swizzled && view.ways == 0 &&
                              (length == 1 ? stays_contiguous : view.strides[from] == view.strides[to] * length);
                });
            if (follows) {
                for_each_pair_of_axes(part, tensors, outer, inner,
                                      [&](tensor_argument& view, std::size_t from, std::size_t to) {
                                          view.strides[to] = view.strides[length == 1 ? from : to];
                                          view.extents[to] *= std::exchange(view.extents[from], 1);
                                      });
                extents.at(inner) *= std::exchange(extents.at(outer), 1);
            }
        }
    }
}

} // namespace kernelmill::detail
