#include <kernelmill/generate/generate_program.hpp>
#include <kernelmill/tiling/explain_refusal.hpp>
#include <kernelmill/tiling/product_time.hpp>

namespace kernelmill::detail {

inline work_grid grid_of(kernel_graph const& data, kernel_outline const& outline) {
    tiling const& cut = data.cut;
    if (data.source->program || outline.products.empty()) {
        return {};
    }
    int const summed = outline.operands[0].reduced;
    work_grid grid{product_model(outline, *data.gpu, cut).rule(),
                   {},
                   summed,
                   cut.tile.at(summed),
                   cut.shares_sums() ? sum_bytes(outline, cut) : 0};
    for (int const number : outline.output) {
        grid.spans.at(number) = cut.tile.at(number) * cut.cluster_along(number);
    }
    return grid;
}

KERNELMILL_INLINE program package_program(kernel_graph const& data, emitted_kernel emitted) {
    std::string passes = "// passes:";
    for (auto const& [name, milliseconds] : data.history) {
        passes += ' ' + identifier_for(name);
    }
    emitted.code.text.insert(0, passes + '\n');
    expr const workgroups = emitted.arguments.add_formula(data.workgroups);
    kernel_outline const outline = outline_of(*data.source);
    return program(std::make_shared<program_data const>(
        program_data{data.gpu->which, schedule_of(outline, data.cut), std::move(emitted.frame), std::move(emitted.code),
                     std::move(emitted.arguments.sources), std::move(emitted.arguments.formulas), workgroups,
                     grid_of(data, outline)}));
}

#ifdef KERNELMILL_SEPARATE_COMPILATION
template program generate_any_program<>(definition const&, target, code_key const&, pass_observer const&);
#endif

} // namespace kernelmill::detail
