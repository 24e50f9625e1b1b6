// A definition as text, for tests to compare.
#pragma once

#include <kernelmill/define/definition.hpp>
#include <kernelmill/support/overloaded.hpp>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <array>
#include <vector>

namespace kernelmill::test {

inline std::string show_tensor(detail::definition const& source, int tensor) {
    std::vector<std::string> axes;
    for (int const dimension : source.tensors.at(tensor).dimensions) {
        axes.push_back(source.dimensions.at(dimension));
    }
    return fmt::format("{}[{}]", source.tensors.at(tensor).name, fmt::join(axes, ","));
}

inline std::string show_term(detail::definition const& source, detail::term_id id) {
    namespace term = detail::term;
    constexpr std::array functions{"add", "subtract", "multiply", "negate", "relu", "gelu", "divide", "min", "max"};
    std::string_view const type = name_of(source.terms[id].type);
    auto const show = [&](detail::term_id operand) {
        CHECK(operand < id);
        return show_term(source, operand);
    };
    return detail::visit_any<std::string>(
        source.terms[id].kind,
        detail::overloaded{[&](term::tensor node) { return show_tensor(source, node.index); },
                           [&](auto const&) { return std::string("?"); },
                           [&](term::scalar node) { return source.scalars.at(node.index).name; },
                           [&](term::constant node) {
                               return fmt::format("{}:{}", detail::decode(source.terms[id].type, node.bits), type);
                           },
                           [&](term::cast node) { return fmt::format("{}({})", type, show(node.operand)); },
                           [&](term::contraction node) {
                               return fmt::format("sum_{}:{}({}, {})", source.dimensions.at(node.dimension), type,
                                                  show(node.left), show(node.right));
                           },
                           [&](term::reduction node) {
                               return fmt::format("{}_{}({})", functions.at(static_cast<int>(node.which)),
                                                  source.dimensions.at(node.dimension), show(node.operand));
                           },
                           [&](term::apply node) {
                               std::vector<std::string> operands;
                               for (detail::term_id const operand : node.operands) {
                                   operands.push_back(show(operand));
                               }
                               return fmt::format("{}({})", functions.at(static_cast<int>(node.which)),
                                                  fmt::join(operands, ", "));
                           }});
}

inline std::string show(detail::definition const& source) {
    std::string text;
    for (detail::store_declaration const& store : source.stores) {
        text += fmt::format("{} = {};", show_tensor(source, store.tensor), show_term(source, store.value));
    }
    return text;
}

} // namespace kernelmill::test
