#include <kernelmill/expr/evaluate.hpp>
#include <kernelmill/generate/program.hpp>
#include <kernelmill/support/ieee.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>
#include <cstring>
#include <optional>

namespace kernelmill::detail {

inline work_shares shares_of(program_data const& code, extents_by_dimension const& extents, int compute_units) {
    work_grid const& grid = code.grid;
    if (!grid.rule.persistent && !grid.rule.streams && grid.rule.split == 1) {
        return {};
    }
    double tiles = 1;
    for (std::size_t number = 0; number < grid.spans.size(); ++number) {
        tiles *= grid.spans[number] != 0 ? static_cast<double>(ceil_divide(extents[number], grid.spans[number])) : 1;
    }
    if (tiles * grid.rule.cluster > most_extent) {
        fail("the launch has {} tiles, but {} takes at most {}; use larger tiles", tiles * grid.rule.cluster,
             name_of(code.gpu), most_extent);
    }
    work_shares const shares =
        work_sharer(grid.rule, compute_units != 0 ? compute_units : describe(code.gpu).compute_units,
                    static_cast<std::int64_t>(tiles),
                    grid.summed >= 0 ? ceil_divide(extents.at(grid.summed), grid.depth) : grid.rule.split)
            .shares();
    if (shares.shared_tiles * shares.steps > most_extent) {
        fail("the split sums have {} steps in all, and the limit is {}; use larger tiles or no split",
             shares.shared_tiles * shares.steps, most_extent);
    }
    return shares;
}

/// One slot more leaves room to start at a multiple of their size.
KERNELMILL_INLINE workspace_need workspace_for(program_data const& code, extents_by_dimension const& extents,
                                               int compute_units) {
    work_shares const shares = shares_of(code, extents, compute_units);
    if (shares.shared_tiles == 0 || shares.share == shares.steps) {
        return {};
    }
    work_rule const& rule = code.grid.rule;
    std::int64_t const slots =
        ceil_divide(shares.shared_tiles * shares.steps, shares.share) * rule.cluster * (rule.streams ? 2 : 1);
    std::int64_t const allocation_alignment = 256;
    return {static_cast<std::size_t>(round_up(4 * shares.shared_tiles * rule.cluster, allocation_alignment)),
            static_cast<std::size_t>((slots + 1) * code.grid.slot_bytes)};
}

/// By `ex::sharing_value`.
inline std::array<std::uint64_t, 7> sharing_values(program_data const& code, extents_by_dimension const& extents,
                                                   launch_site const& site) {
    work_shares const shares = shares_of(code, extents, site.compute_units);
    auto const slot_bytes = static_cast<std::uint64_t>(std::max<std::int64_t>(code.grid.slot_bytes, 1));
    auto const word = [](std::int64_t number) { return static_cast<std::uint64_t>(number); };
    return {word(shares.clusters),
            word(shares.shared_tiles),
            word(shares.steps),
            word(shares.share),
            (site.first_free_byte + slot_bytes - 1) / slot_bytes,
            site.workspace,
            site.log};
}

inline std::uint64_t launch_input(expr_node const& leaf, call const& values, extents_by_dimension const& extents) {
    if (leaf.is<ex::extent>()) {
        return extents[leaf.payload];
    }
    if (leaf.is<ex::address>()) {
        return values.tensors[leaf.payload].address;
    }
    if (leaf.is<ex::scalar>()) {
        return values.scalars[leaf.payload];
    }
    if (leaf.is<ex::stride>()) {
        tensor_argument const& view = values.tensors[leaf.payload >> 32U];
        auto const axis = static_cast<std::uint32_t>(leaf.payload);
        return view.extents[axis] > 1 ? view.strides[axis] : 0;
    }
    return leaf.payload;
}

/// Most formulas are sums and products of sizes, which need none of the general evaluator's cases.
inline std::uint64_t computed(launch_formulas const& all, expr_node const& node, std::uint64_t const* results) {
    std::array<std::uint64_t, 3> operands{};
    for (std::size_t at = 0; at < node.operands.size(); ++at) {
        operands[at] = results[node.operands[at].index];
    }
    if ((node.type == value_type::u32 || node.type == value_type::u64) &&
        (node.is<ex::add>() || node.is<ex::multiply>() || node.is<ex::subtract>())) {
        auto const [a, b, c] = operands;
        std::uint64_t const whole = node.is<ex::add>() ? a + b : node.is<ex::multiply>() ? a * b : a - b;
        return node.type == value_type::u32 ? static_cast<std::uint32_t>(whole) : whole;
    }
    return evaluate(node, all[node.operands[0]].type, operands);
}

/// None if the launch never uses it.
inline std::optional<tensor_map> map_for(argument_source const& source, int offset, tensor_argument const& view) {
    // Packed elements are copied as the bytes that hold them.
    int const unit = packing_unit(source.type);
    tensor_map map{offset, source.tensor, code_type(source.type), view.address, {},
                   {},     source.box,    source.swizzle_bytes};
    for (std::size_t axis = view.extents.size(); axis-- > 0;) {
        if (!map.extents.empty()) {
            map.byte_strides.push_back(view.extents[axis] > 1 ? view.strides[axis] / unit * bytes_of(source.type)
                                                              : widest_access_bytes);
        }
        map.extents.push_back(view.extents[axis] / (map.extents.empty() ? unit : 1));
    }
    if (source.trimmed_axis >= 0) {
        std::uint32_t& rows = map.box[source.trimmed_axis];
        std::uint64_t const extent = map.extents[source.trimmed_axis];
        rows = source.for_rest ? extent % rows : extent < rows ? 0 : rows;
    }
    return view.extents.contains(0) || map.box.contains(0) ? std::nullopt : std::optional{map};
}

KERNELMILL_INLINE void fill_launch(program_data const& code, call const& values, extents_by_dimension const& extents,
                                   launch_site const& site, launch& filled) {
    default_float_environment const ieee;
    auto const sharing = sharing_values(code, extents, site);
    std::array<std::uint64_t, most_launch_formulas> results;
    for (std::size_t at = 0; expr_node const& node : code.formulas) {
        results[at++] = node.is<ex::constant>()  ? node.payload
                        : !node.operands.empty() ? computed(code.formulas, node, results.data())
                        : node.is<ex::sharing>() ? sharing.at(node.payload)
                                                 : launch_input(node, values, extents);
    }

    target_info const& gpu = describe(code.gpu);
    std::uint64_t const most = std::min(gpu.most_workgroups, gpu.most_grid_work_items / code.frame.work_items);
    if (results[code.workgroups.index] > most) {
        fail("the launch needs {} workgroups, but {} takes at most {} of this size; use larger tiles",
             results[code.workgroups.index], gpu.name, most);
    }
    filled.workgroups = static_cast<std::uint32_t>(results[code.workgroups.index]);
    filled.gives_cluster = code.grid.shared_row >= 0;
    filled.cluster = filled.gives_cluster ? ceil_divide(extents.at(code.grid.shared_row), code.grid.row_part)
                                          : code.grid.rule.cluster;
    filled.is_dependent = gpu.dependent_launches && code.chosen.options().dependent_launch;
    filled.work_items = code.frame.work_items;
    filled.dynamic_lds_bytes = code.code.dynamic_lds_bytes;
    filled.argument_bytes = code.frame.argument_bytes();
    filled.tensor_maps.count = 0;
    std::fill_n(filled.arguments.begin(), filled.argument_bytes, std::byte{});
    for (std::size_t at = 0; at < code.sources.size(); ++at) {
        argument_source const& source = code.sources[at];
        kernel_frame::argument const& place = code.frame.arguments[at];
        if (source.formula) {
            static_assert(std::endian::native == std::endian::little);
            std::memcpy(&filled.arguments[place.offset], &results[source.formula.index], place.size);
        } else if (auto const map = map_for(source, place.offset, values.tensors[source.tensor])) {
            filled.tensor_maps.push_back(*map);
        }
    }
}

} // namespace kernelmill::detail
