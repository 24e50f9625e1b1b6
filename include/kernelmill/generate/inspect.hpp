// Shows what each pass makes of a kernel.
#pragma once

#include <kernelmill/generate/generate.hpp>
#include <kernelmill/graph/dot.hpp>

#include <string>
#include <vector>

namespace kernelmill {

struct pass_graph {
    std::string pass;
    /// In Graphviz's DOT language.
    std::string dot;
};

namespace detail {

inline std::vector<pass_graph> graphs_of(definition const& source, program_generator generator, target gpu,
                                         schedule const& wanted) {
    std::vector<pass_graph> drawn;
    generator(source, gpu, choose_code(outline_of(source), gpu, wanted),
              [&](std::string_view pass, kernel_graph const& data) { // A kernel that did not fit starts again.
                  if (pass == read_definition::name) {
                      drawn.clear();
                  }
                  drawn.push_back({std::string(pass), to_dot(data)});
              });
    return drawn;
}

} // namespace detail

/// The graph after each pass that `generate` runs, in order.
template <class Kernel>
std::vector<pass_graph> graphs(Kernel const& kernel, target gpu, schedule const& wanted = {}) {
    if constexpr (std::same_as<Kernel, dynamic>) {
        return detail::graphs_of(detail::definition_of(kernel), detail::generate_any_program, gpu, wanted);
    } else {
        return detail::graphs_of(kernel.expand(), detail::generate_program<typename Kernel::kinds>, gpu, wanted);
    }
}

} // namespace kernelmill
