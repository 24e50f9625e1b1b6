#include <kernelmill/generate/package.hpp>
#include <kernelmill/passes/layouts/epilogue.hpp>
#include <kernelmill/schedule/explain_refusal.hpp>
#include <kernelmill/schedule/product_time.hpp>
#include <kernelmill/schedule/resources.hpp>

namespace kernelmill::detail {

inline work_grid grid_of(kernel_graph const& data, kernel_outline const& outline) {
    kernel_tiling const& tiling = data.tiling;
    target_info const& gpu = *data.gpu;
    // Without a model of its time: as many as would fit if each had all the registers that it may.
    int const lane_registers = data.rings.empty() ? 2 * working_registers : gpu.lane_registers / 2;
    int const on_unit =
        workgroups_on_unit(gpu, data.lds_bytes, std::int64_t{data.waves} * gpu.wave_size * lane_registers, 8);
    work_grid grid{tiling.is_plain_product
                       ? product_model(outline, gpu, tiling).rule()
                       : work_rule{tiling.split, tiling.streams, tiling.persistent, tiling.cluster_size(), on_unit,
                                   tiling.options.most_workgroups, 1, 1, 1},
                   {},
                   data.visit.counts_parts ? -1 : tiling.summed,
                   tiling.summed >= 0 ? tiling.tile.at(tiling.summed) : 1,
                   data.visit.saved_bytes};
    for (int const number : data.grid) {
        grid.spans.at(number) = tiling.tile.at(number) * tiling.cluster_along(number);
    }
    grid.shared_row = tiling.shares_rows() ? tiling.reduced : -1;
    grid.row_part = tiling.shares_rows() ? tiling.tile.at(tiling.reduced) : 1;
    return grid;
}

/// Unless the kernel is a plain product, its statements decide which settings have something to act on.
inline kernel_tiling tiling_in_effect(kernel_graph const& data, kernel_outline const& outline) {
    kernel_tiling tiling = data.tiling;
    if (!tiling.follows_statements) {
        return tiling;
    }
    bool takes_path = tiling.options.operands == data_path::chosen;
    bool stages_scales = false;
    tiling.stages = 1;
    for (coordinate_id const which : data.rings) {
        auto const& ring = data.at<coord::ring>(which);
        tiling.stages = std::max(tiling.stages, ring.slots);
        takes_path = takes_path || ring.path == tiling.options.operands;
        stages_scales = stages_scales || ring.grain.block > 1;
    }
    code_options& options = tiling.options;
    options.operands = takes_path ? options.operands : data_path::registers;
    options.scales = options.scales == scale_path::lds && !stages_scales ? scale_path::direct : options.scales;
    options.band =
        outline.output.contains(tiling.along_m) && outline.output.contains(tiling.along_n) ? options.band : 0;
    options.mover_stores = options.mover_stores && ring_of_results(data);
    return tiling;
}

KERNELMILL_INLINE program package_program(kernel_graph const& data, emitted_kernel emitted) {
    std::string passes = "// passes:";
    for (auto const& [name, milliseconds] : data.history) {
        passes += ' ' + identifier_for(name);
    }
    emitted.code.text.insert(0, passes + '\n');
    expr const workgroups = emitted.arguments.add_formula(data.workgroups);
    kernel_outline const outline = data.outline();
    return program(std::make_shared<program_data const>(
        program_data{data.gpu->which, schedule_of(outline, tiling_in_effect(data, outline)), std::move(emitted.frame),
                     std::move(emitted.code), std::move(emitted.arguments.sources),
                     std::move(emitted.arguments.formulas), workgroups, grid_of(data, outline), data.message_sites}));
}

} // namespace kernelmill::detail
