#include "group_stack.hpp"

#include <algorithm>

namespace kernelmill::client {
namespace {

/// The widest load of any target.
constexpr int aligned_bytes = 16;
/// Far enough below 2^31 for the last tile of every group.
constexpr std::int64_t most_rows = std::int64_t{1} << 30U;

bool is_wide_float(element_type type) {
    return type == element_type::f16 || type == element_type::bf16 || type == element_type::f32;
}

bool is_float_of_8_bits(element_type type) { return detail::is_small_float(type) && bits_of(type) == 8; }

bool has_epilogue(gemm_problem const& problem, trial_settings const& settings) {
    for (std::size_t name = operand_bias; name < operand_names.size(); ++name) {
        if (has_operand(problem, settings, static_cast<operand_name>(name))) {
            return true;
        }
    }
    return problem.alpha != 1 || problem.beta != 0 || problem.activation != activation::none;
}

std::vector<std::int32_t> ends_of(std::span<trial const> groups, bool along_m) {
    std::vector<std::int32_t> ends;
    for (std::int64_t end = 0; trial const& group : groups) {
        end += along_m ? group.problem().m : group.problem().n;
        ends.push_back(static_cast<std::int32_t>(end));
    }
    return ends;
}

/// With the stored rows as its first axis, or else the columns.
view<any_type> matrix_view(buffer<std::byte>& memory, detail::matrix_layout const& layout, bool rows_first) {
    return rows_first ? view(layout.type, memory, {layout.rows, layout.columns}, {1, layout.leading})
                      : view(layout.type, memory, {layout.columns, layout.rows}, {layout.leading, 1});
}

using name_pair = std::array<std::string_view, 2>;

schedule renamed(schedule const& given, name_pair from, name_pair to) {
    schedule made = given;
    made.settings.dimensions = {};
    for (detail::dimension_settings const& old : given.settings.dimensions) {
        detail::dimension_settings& entry = made.settings.find_or_add(old.name() == from[0]   ? to[0]
                                                                      : old.name() == from[1] ? to[1]
                                                                                              : old.name());
        entry.tile = old.tile;
        entry.waves = old.waves;
        entry.cluster = old.cluster;
    }
    return made;
}

} // namespace

std::string_view obstacle_to_stacking(std::span<gemm_problem const> groups, trial_settings const& settings) {
    gemm_problem const& first = groups[0];
    auto const differ_in = [&](std::int64_t gemm_problem::* size) {
        return std::ranges::any_of(groups, [&](gemm_problem const& group) { return group.*size != first.*size; });
    };
    bool const along_m = differ_in(&gemm_problem::m);
    if (differ_in(&gemm_problem::k)) {
        return "the groups differ in k";
    }
    if (along_m && differ_in(&gemm_problem::n)) {
        return "the groups differ in both m and n";
    }
    if (first.batch != 1) {
        return "each group is a batch";
    }
    if (has_epilogue(first, settings)) {
        return "there are scales or an epilogue";
    }
    detail::gemm_layout const layout = detail::layout_of(first);
    bool const takes_inputs = (layout.a.type == layout.b.type && is_wide_float(layout.a.type)) ||
                              (is_float_of_8_bits(layout.a.type) && is_float_of_8_bits(layout.b.type));
    if (!takes_inputs || !is_wide_float(layout.d.type)) {
        return "of the types";
    }
    std::int64_t rows = 0;
    for (gemm_problem const& group : groups) {
        rows += along_m ? group.m : group.n;
    }
    if (rows == 0 || first.k == 0 || (along_m ? first.n : first.m) == 0) {
        return "every product is empty";
    }
    return rows > most_rows ? "the groups have more than 2^30 rows or columns in all" : "";
}

bool group_stack::stacks_rows(operand_name name) const {
    gemm_problem const& problem = groups_[0].problem();
    return name == operand_a ? !problem.transpose_a : name == operand_b ? problem.transpose_b : along_m_;
}

host_matrix group_stack::blank(operand_name name, bool side_by_side) const {
    detail::matrix_layout layout = groups_[0].host(name).layout();
    for (trial const& group : groups_) {
        layout.leading = std::max(layout.leading, group.host(name).layout().leading);
    }
    if (side_by_side) {
        (stacks_rows(name) ? layout.rows : layout.columns) = ends_.back();
    } else {
        layout.batch = std::ssize(groups_);
    }
    if (layout.leading < layout.rows) {
        layout.leading = detail::round_up(layout.rows, aligned_bytes * 8 / bits_of(layout.type));
    }
    layout.stride = layout.leading * layout.columns;
    return {layout, layout.span()};
}

void group_stack::for_each_element(operand_name name, auto visit) const {
    for (std::size_t group = 0; group < groups_.size(); ++group) {
        detail::matrix_layout const& own = groups_[group].host(name).layout();
        std::int64_t const first = group == 0 ? 0 : ends_[group - 1];
        std::int64_t const top = stacks_rows(name) ? first : 0;
        std::int64_t const left = first - top;
        for (std::int64_t column = 0; column < own.columns; ++column) {
            for (std::int64_t row = 0; row < own.rows; ++row) {
                visit(group, row, column, top + row, left + column);
            }
        }
    }
}

operand group_stack::upload_x(operand_name name) {
    host_matrix x = blank(name, true);
    for_each_element(name, [&](std::size_t group, auto row, auto column, auto stacked_row, auto stacked_column) {
        x.set(stacked_row, stacked_column, 0, groups_[group].host(name).get(row, column, 0));
    });
    x_buffer_ = x.upload(where_, 0);
    return matrix_view(x_buffer_, x.layout(), stacks_rows(name));
}

matrix_operand group_stack::upload_w(operand_name name) {
    host_matrix w = blank(name, false);
    auto const [type, rows, columns, batch, leading, stride] = w.layout();
    for (std::int64_t group = 0; group < batch; ++group) {
        host_matrix const& own = groups_[group].host(name);
        for (std::int64_t column = 0; column < columns; ++column) {
            for (std::int64_t row = 0; row < rows; ++row) {
                w.set(row, column, group, own.get(row, column, 0));
            }
        }
    }
    w_buffer_ = w.upload(where_, 0);
    return stacks_rows(name) ? view(type, w_buffer_, {batch, rows, columns}, {stride, 1, leading})
                             : view(type, w_buffer_, {batch, columns, rows}, {stride, leading, 1});
}

group_stack::group_stack(std::span<trial const> groups, device const& where)
    : groups_(groups), where_(where),
      along_m_(
          std::ranges::any_of(groups, [&](trial const& group) { return group.problem().m != groups[0].problem().m; })),
      ends_(ends_of(groups, along_m_)), y_(blank(operand_d, true)), y_buffer_(y_.upload(where, 0)),
      ends_buffer_(where.upload(ends_)) {
    operands_.x = upload_x(along_m_ ? operand_a : operand_b);
    operands_.w = upload_w(along_m_ ? operand_b : operand_a);
    operands_.ends = view(ends_buffer_, {ends_.size()});
    operands_.y = matrix_view(y_buffer_, y_.layout(), along_m_);
}

schedule group_stack::for_kernel(schedule const& wanted) const {
    return renamed(wanted, along_m_ ? name_pair{"m", "n"} : name_pair{"n", "m"}, {"row", "n"});
}

schedule group_stack::for_problem(schedule const& chosen) const {
    return renamed(chosen, {"row", "n"}, along_m_ ? name_pair{"m", "n"} : name_pair{"n", "m"});
}

std::vector<host_matrix> group_stack::results() const {
    host_matrix const y = y_.download(where_, y_buffer_);
    if (auto const changed = y_.changed_padding(y)) {
        detail::fail("the padding of the groups' stacked D has changed, at element {}", *changed);
    }
    std::vector<host_matrix> found;
    for (trial const& group : groups_) {
        host_matrix const& d = group.host(operand_d);
        found.emplace_back(d.layout(), std::ssize(d.bytes()) / detail::bytes_of(d.layout().type));
    }
    for_each_element(operand_d, [&](std::size_t group, auto row, auto column, auto stacked_row, auto stacked_column) {
        found[group].set(row, column, 0, y.get(stacked_row, stacked_column, 0));
    });
    return found;
}

} // namespace kernelmill::client
