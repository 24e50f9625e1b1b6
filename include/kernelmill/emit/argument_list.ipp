#include <kernelmill/emit/argument_list.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

KERNELMILL_INLINE int argument_list::add(std::string_view stem, int size, kernel_frame::argument::passed how,
                                         argument_source const& source) {
    auto const offset = static_cast<int>(round_up(kernel_frame::end_of(arguments), std::min(size, 64)));
    if (offset + size > most_argument_bytes) {
        throw kernel_too_large(
            formatted("the kernel needs more than {} bytes of arguments; use fewer tensors or dimensions",
                      most_argument_bytes),
            true);
    }
    arguments.push_back({formatted("a{}_{}", arguments.size(), identifier_for(stem)), offset, size, how});
    sources.push_back(source);
    return static_cast<int>(arguments.size()) - 1;
}

KERNELMILL_INLINE int argument_list::index_of(expr value) {
    using enum kernel_frame::argument::passed;
    expr const formula = add_formula(value);
    if (auto const known = ranges::find(sources, formula, &argument_source::formula); known != sources.end()) {
        return static_cast<int>(known - sources.begin());
    }
    expr_node const node = data_->pool[value];
    definition const& names = *data_->source;
    argument_source source{.formula = formula};
    std::string_view stem = node.is<ex::stride>() ? "stride" : "derived";
    bool const is_memory = node.is<ex::sharing>() && node.type == value_type::u64;
    if (is_memory) {
        stem = node.payload == static_cast<std::uint64_t>(ex::sharing_value::log) ? "log" : "workspace";
    } else if (node.is<ex::address>()) {
        source.tensor = static_cast<int>(node.payload);
        stem = names.tensors.at(node.payload).name;
    } else if (node.is<ex::scalar>()) {
        stem = names.scalars.at(node.payload).name;
    } else if (node.is<ex::extent>()) {
        stem = names.dimensions.at(node.payload);
    }
    return add(stem, std::max(4, bytes_of(node.type)), is_memory || node.is<ex::address>() ? as_buffer : by_value,
               source);
}

KERNELMILL_INLINE int argument_list::add_tensor_map(argument_source const& map) {
    auto const known = ranges::find_if(sources, [&](argument_source const& other) {
        return other.tensor == map.tensor && other.box == map.box && other.swizzle_bytes == map.swizzle_bytes &&
               other.trimmed_axis == map.trimmed_axis && other.for_rest == map.for_rest;
    });
    if (known != sources.end()) {
        return static_cast<int>(known - sources.begin());
    }
    return add(data_->source->tensors.at(map.tensor).name, tensor_map_bytes,
               kernel_frame::argument::passed::as_tensor_map, map);
}

KERNELMILL_INLINE expr argument_list::add_formula(expr value) {
    data_->pool.bottom_up(
        value, [this](expr next) { return static_cast<bool>(copied_[next]); },
        [this](expr next) {
            expr_node node = data_->pool[next];
            ensure(node.facts.when != evaluation_time::execution, "expression #{} is not known at launch", next.index);
            for (expr& operand : node.operands) {
                operand = copied_[operand];
            }
            copied_[next] = formulas.add(node);
        });
    ensure(formulas.size() <= most_launch_formulas, "a launch needs {} formulas", formulas.size());
    return copied_[value];
}

} // namespace kernelmill::detail
