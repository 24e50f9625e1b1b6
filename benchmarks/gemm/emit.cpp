// Writes a kernel, and in launch.json all that another runtime needs to launch it on the stated sizes.
#include "explain.hpp"

#include <kernelmill/blas/gemm.hpp>
#include <kernelmill/support/wall_clock.hpp>

#ifdef KERNELMILL_HAS_LLVM
#include <kernelmill/toolchain/encoder.hpp>
#endif

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace kernelmill::client {
namespace {

using json = nlohmann::ordered_json;
using passed = detail::kernel_frame::argument::passed;

constexpr int launch_format_version = 1;
/// What hipMalloc and cuMemAlloc give.
constexpr std::int64_t buffer_alignment = 256;

/// Addresses for buffers that do not exist: aligned, and apart.
class imagined_buffers {
public:
    explicit imagined_buffers(request const& asked) {
        std::uint64_t next = 1ULL << 40U;
        for (std::size_t at = 0; detail::matrix_layout const& matrix : operand_layouts(asked.problem)) {
            starts_.at(at++) = reinterpret_cast<std::byte*>(next); // NOLINT(performance-no-int-to-ptr)
            next += detail::round_up(detail::bytes_of(matrix.type, matrix.span()) + 1, buffer_alignment);
        }
        operands_ = operands_at(asked.problem, asked.data, starts_);
    }

    gemm_operands const& operands() const { return operands_; }

    std::string_view name_at(std::uint64_t address) const {
        // That is where `plan_gemm` has it.
        if (address == 0) {
            return "workspace";
        }
        auto const* const found = std::ranges::find(
            starts_, address, [](std::byte* start) { return reinterpret_cast<std::uint64_t>(start); });
        detail::ensure(found != starts_.end(), "a kernel argument, {:#x}, is not the start of a buffer", address);
        return operand_names.at(found - starts_.begin());
    }

private:
    by_operand<std::byte*> starts_{};
    gemm_operands operands_;
};

json describe_map(detail::tensor_map const& map, imagined_buffers const& buffers) {
    auto const list = [](auto const& numbers) { return std::vector<std::uint64_t>(numbers.begin(), numbers.end()); };
    return {
        {"buffer", buffers.name_at(map.address)}, {"type", name_of(map.type)}, {"extents", list(map.extents)},
        {"byte_strides", list(map.byte_strides)}, {"box", list(map.box)},      {"swizzle_bytes", map.swizzle_bytes}};
}

json describe_argument(detail::kernel_frame::argument const& argument, detail::launch const& filled,
                       imagined_buffers const& buffers) {
    json described{{"name", argument.name}, {"offset", argument.offset}, {"size", argument.size}};
    std::span const bytes(reinterpret_cast<unsigned char const*>(&filled.arguments.at(argument.offset)), argument.size);
    auto const* const map = std::ranges::find(filled.tensor_maps, argument.offset, &detail::tensor_map::offset);
    if (argument.how == passed::as_buffer) {
        std::uint64_t address = 0;
        std::memcpy(&address, bytes.data(), sizeof(address));
        described["buffer"] = buffers.name_at(address);
    } else if (map != filled.tensor_maps.end()) {
        described["tensor_map"] = describe_map(*map, buffers);
    } else {
        described["bytes"] = fmt::format("{:02x}", fmt::join(bytes, ""));
    }
    return described;
}

json describe_launch(detail::launch_plan const& plan, imagined_buffers const& buffers) {
    json steps = json::array();
    if (plan.cleared_bytes != 0) {
        steps.push_back({{"clear", {{"offset", 0}, {"bytes", plan.cleared_bytes}}}});
    }
    for (std::size_t at = 0; program const& code : plan.code.steps()) {
        detail::launch const& filled = plan.launches[at++];
        if (filled.workgroups == 0) {
            continue;
        }
        json arguments = json::array();
        for (auto const& argument : data_of(code).frame.arguments) {
            arguments.push_back(describe_argument(argument, filled, buffers));
        }
        steps.push_back({{"symbol", code.symbol()},
                         {"grid", {filled.workgroups, 1, 1}},
                         {"workgroup", {filled.work_items, 1, 1}},
                         {"cluster", {filled.cluster, 1, 1}},
                         {"dynamic_lds_bytes", filled.dynamic_lds_bytes},
                         {"arguments", arguments}});
    }
    return {{"version", launch_format_version},
            {"target", name_of(plan.code.target())},
            {"workspace_bytes", plan.code.workspace_bytes()},
            {"steps", steps}};
}

std::vector<std::byte> code_object_of([[maybe_unused]] program const& code) {
#ifdef KERNELMILL_HAS_LLVM
    return detail::assemble_generated(code.text(), name_of(code.target()));
#else
    detail::fail("this program was built without kernelmill::llvm, which kernel.hsaco needs");
#endif
}

void stage_kernel(request const& asked, detail::launch_plan const& plan, imagined_buffers const& buffers, outcome& done,
                  staged_files& files) {
    bool const is_amd = detail::describe(plan.code.target()).isa == detail::instruction_set::amdgpu;
    std::vector<std::byte> code_object;
    if (is_amd) {
        detail::wall_clock const assembling;
        code_object = code_object_of(plan.code);
        done.assemble_ms = assembling.milliseconds();
    }
    std::string const description = describe_launch(plan, buffers).dump(2) + '\n';

    std::filesystem::path const directory = *asked.emit_directory;
    if (std::error_code problem; !create_directories(directory, problem) && problem) {
        detail::fail("cannot make the directory \"{}\": {}", directory.string(), problem.message());
    }
    auto const stage = [&](char const* name, auto const& contents) {
        files.stage(directory / name, std::as_bytes(std::span(contents)));
        done.written.push_back(directory / name);
    };
    stage(is_amd ? "kernel.s" : "kernel.ptx", plan.code.text());
    if (is_amd) {
        stage("kernel.hsaco", code_object);
    }
    stage("launch.json", description);
}

} // namespace

outcome emit(request const& asked) {
    target const gpu = asked.gpu ? *asked.gpu : open_requested_device(asked).target();
    imagined_buffers const buffers(asked);
    detail::wall_clock const generating;
    detail::launch_plan const plan = detail::plan_gemm(gpu, asked.problem, buffers.operands(), asked.wanted);
    outcome done{.code = plan.code, .generate_ms = generating.milliseconds()};

    staged_files files;
    if (asked.emit_directory) {
        stage_kernel(asked, plan, buffers, done, files);
    }
    explain(asked, plan, done, files);
    files.commit();
    return done;
}

} // namespace kernelmill::client
