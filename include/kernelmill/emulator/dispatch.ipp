// Does what the HIP runtime and the GPU's command processor do before a kernel's first instruction.
#include <kernelmill/emulator/dispatch.hpp>
#include <kernelmill/emulator/machine/buffer_descriptor.hpp>

#include <fmt/format.h>

#include <utility>

namespace kernelmill::emulator::detail {

using kernelmill::detail::fail;

inline constexpr std::uint32_t most_work_items = 1024;
inline constexpr std::uint32_t most_argument_bytes = 1U << 20U;
inline constexpr std::uint32_t most_scratch_bytes = 128 * 1024;
/// For a kernel whose stack has no known bound.
inline constexpr std::uint32_t dynamic_stack_bytes = 4096;
/// Compilers widen scalar loads of arguments, up to the largest, which has 64 bytes.
inline constexpr std::uint32_t argument_granule = 64;

inline std::string extents_text(std::span<std::uint32_t const> extents) {
    return fmt::to_string(fmt::join(extents, " x "));
}

inline std::uint32_t padded_argument_bytes(object_kernel const& kernel) {
    return (kernel.argument_bytes + argument_granule - 1) / argument_granule * argument_granule;
}

KERNELMILL_INLINE dispatch::dispatch(program const& kernel_code, std::shared_ptr<address_space> const& space,
                                     std::uint64_t loaded_at, launch_shape const& shape,
                                     std::span<std::byte const> arguments)
    : code(kernel_code), load_address(loaded_at), shape_(shape) {
    check_shape();
    check_resources(arguments.size());
    arguments_.emplace(space, padded_argument_bytes(code.kernel()));
    std::ranges::copy(arguments.first(std::min<std::size_t>(arguments.size(), arguments_->size)),
                      arguments_->host.get());
    fill_hidden_arguments();
    if (descriptor().dispatch_pointer) {
        packet_.emplace(space, 64);
        fill_packet();
    }
    fill_user_registers();
    global = space->snapshot();
}

KERNELMILL_INLINE void dispatch::check_shape() const {
    object_kernel const& kernel = code.kernel();
    std::uint32_t const most = std::min(kernel.largest_workgroup, most_work_items);
    if (std::ranges::max(shape_.workgroup) > most || work_items() == 0 || work_items() > most) {
        fail("kernel '{}' takes workgroups of 1 to {} work-items, not {}", kernel.name, most,
             extents_text(shape_.workgroup));
    }
    if (!kernel.required_workgroup.empty() && !std::ranges::equal(kernel.required_workgroup, shape_.workgroup)) {
        fail("kernel '{}' requires workgroups of {}, not {}", kernel.name, extents_text(kernel.required_workgroup),
             extents_text(shape_.workgroup));
    }
    if (code.machine().lanes() == 32 && !descriptor().wave32) {
        fail("kernel '{}' is built for wave64; the emulator runs {} in wave32 only", kernel.name, code.machine().name);
    }
    if (code.machine().has_workgroup_ids_in_ttmp() && std::max(shape_.grid[1], shape_.grid[2]) > 65536) {
        fail("cannot launch a grid of {} workgroups: {} numbers them in 16 bits along y and z",
             extents_text(shape_.grid), code.machine().name);
    }
    double total = 1;
    for (std::size_t axis = 0; axis < 3; ++axis) {
        total *= shape_.grid[axis];
        if (shape_.grid[axis] == 0 || std::uint64_t{shape_.grid[axis]} * shape_.workgroup[axis] >> 32U != 0 ||
            total > 0x1p62) {
            fail("cannot launch a grid of {} workgroups of {}: each dimension needs 1 to 2^32 - 1 work-items, and the "
                 "whole at most 2^62 workgroups",
                 extents_text(shape_.grid), extents_text(shape_.workgroup));
        }
    }
}

KERNELMILL_INLINE void dispatch::check_resources(std::size_t argument_bytes) const {
    object_kernel const& kernel = code.kernel();
    std::uint32_t explicit_bytes = 0;
    for (auto const& argument : kernel.arguments) {
        explicit_bytes = std::max(explicit_bytes, argument.hidden() ? 0 : argument.offset + argument.size);
    }
    if (kernel.argument_bytes > most_argument_bytes || descriptor().scratch_bytes > most_scratch_bytes) {
        fail("kernel '{}' asks for {} bytes of arguments and {} of scratch; the limits are {} and {}", kernel.name,
             kernel.argument_bytes, descriptor().scratch_bytes, most_argument_bytes, most_scratch_bytes);
    }
    // A launcher may pass more: AITER's has one struct for kernels that read different parts of it.
    if (argument_bytes < explicit_bytes) {
        fail("kernel '{}' takes {} bytes of arguments, not {}", kernel.name, explicit_bytes, argument_bytes);
    }
    if (std::uint64_t{descriptor().lds_bytes} + shape_.dynamic_lds_bytes > code.machine().lds_bytes) {
        fail("kernel '{}' needs {} bytes of LDS and the launch adds {}, but {} has {}", kernel.name,
             descriptor().lds_bytes, shape_.dynamic_lds_bytes, code.machine().name, code.machine().lds_bytes);
    }
    architecture const& machine = code.machine();
    int const simds = machine.workgroup_simds(descriptor().wgp_mode);
    int const granules = machine.simd_registers / machine.register_granule / ((waves() + simds - 1) / simds);
    if (int const most = granules * machine.register_granule; descriptor().vector_registers > most) {
        fail("kernel '{}' has {} vector registers, but a workgroup of {} waves fits only with {}", kernel.name,
             descriptor().vector_registers, waves(), most);
    }
}

KERNELMILL_INLINE std::uint32_t dispatch::scratch_bytes() const {
    return descriptor().scratch_bytes + (descriptor().dynamic_stack ? dynamic_stack_bytes : 0);
}

KERNELMILL_INLINE int dispatch::dimensions() const {
    auto const used = [&](std::size_t axis) { return shape_.grid[axis] > 1 || shape_.workgroup[axis] > 1; };
    return used(2) ? 3 : used(1) ? 2 : 1;
}

/// The rest are zero: there are no offsets, partial workgroups, queues or host calls.
KERNELMILL_INLINE void dispatch::fill_hidden_arguments() {
    struct hidden {
        std::string_view name;
        std::uint64_t value;
    };
    hidden const values[] = {
        {"hidden_block_count_x", shape_.grid[0]},
        {"hidden_block_count_y", shape_.grid[1]},
        {"hidden_block_count_z", shape_.grid[2]},
        {"hidden_group_size_x", shape_.workgroup[0]},
        {"hidden_group_size_y", shape_.workgroup[1]},
        {"hidden_group_size_z", shape_.workgroup[2]},
        {"hidden_shared_base", lds_aperture},
        {"hidden_private_base", scratch_aperture},
        {"hidden_grid_dims", static_cast<std::uint64_t>(dimensions())},
        {"hidden_dynamic_lds_size", shape_.dynamic_lds_bytes},
    };
    for (auto const& argument : code.kernel().arguments) {
        if (argument.hidden()) {
            auto const* const known = row_named(values, argument.kind);
            std::uint64_t const value = known != nullptr ? known->value : 0;
            std::memcpy(arguments_->host.get() + argument.offset, &value,
                        std::min<std::size_t>(argument.size, sizeof value));
        }
    }
}

/// hsa_kernel_dispatch_packet_t.
KERNELMILL_INLINE void dispatch::fill_packet() {
    auto const put = [&](std::size_t offset, auto value) {
        std::memcpy(packet_->host.get() + offset, &value, sizeof value);
    };
    constexpr std::uint16_t kernel_dispatch = 2;
    put(0, kernel_dispatch);
    put(2, static_cast<std::uint16_t>(dimensions()));
    for (std::size_t axis = 0; axis < 3; ++axis) {
        put(4 + 2 * axis, static_cast<std::uint16_t>(shape_.workgroup[axis]));
        put(12 + 4 * axis, shape_.grid[axis] * shape_.workgroup[axis]);
    }
    put(24, scratch_bytes());
    put(28, lds_bytes());
    put(32, load_address + descriptor().address);
    put(40, arguments_->address);
}

KERNELMILL_INLINE void dispatch::fill_user_registers() {
    kernel_descriptor const& wanted = descriptor();
    auto const add = [&](bool enabled, int dwords, std::uint64_t value) {
        for (int dword = 0; enabled && dword < dwords; ++dword, value >>= 32U) {
            user_registers_.push_back(static_cast<std::uint32_t>(value));
        }
    };
    add(wanted.private_segment_buffer, 2, buffer_descriptor::scratch[0]);
    add(wanted.private_segment_buffer, 2, buffer_descriptor::scratch[1]);
    add(wanted.dispatch_pointer, 2, packet_ ? packet_->address : 0);
    add(wanted.queue_pointer, 2, 0);
    add(wanted.argument_pointer, 2, arguments_->address);
    add(wanted.dispatch_id, 2, 0);
    add(wanted.flat_scratch, 2, 0);
    add(wanted.private_segment_size, 1, scratch_bytes());
    if (std::cmp_greater(user_registers_.size() + wanted.preloaded_dwords, wanted.user_registers) ||
        std::cmp_greater(4 * (wanted.first_preloaded_dword + wanted.preloaded_dwords), arguments_->size)) {
        fail("the descriptor of kernel '{}' is corrupt: what it asks for does not fit its {} user SGPRs or its "
             "arguments",
             code.kernel().name, wanted.user_registers);
    }
    for (int dword = 0; dword < wanted.preloaded_dwords; ++dword) {
        std::memcpy(&user_registers_.emplace_back(),
                    arguments_->host.get() + 4 * (wanted.first_preloaded_dword + dword), 4);
    }
}

KERNELMILL_INLINE workgroup_id dispatch::workgroup(std::uint64_t index) const {
    workgroup_id id{};
    for (std::size_t axis = 0; axis < 3; index /= shape_.grid[axis++]) {
        id[axis] = static_cast<std::uint32_t>(index % shape_.grid[axis]);
    }
    return id;
}

KERNELMILL_INLINE void dispatch::preset_system_registers(wave& one, workgroup_id const& id) const {
    kernel_descriptor const& wanted = descriptor();
    if (code.machine().has_workgroup_ids_in_ttmp()) {
        one.preset(reg::ttmp + 9, id[0]);
        one.preset(reg::ttmp + 8, static_cast<std::uint32_t>(one.number()) << 25U);
        if (wanted.workgroup_id[1] || wanted.workgroup_id[2]) {
            one.preset(reg::ttmp + 7, id[1] | (wanted.workgroup_id[2] ? id[2] << 16U : 0));
        }
        if (code.machine().family == generation::cdna5) {
            one.preset(reg::ttmp + 6, 0); // its place in a cluster
        }
        return;
    }
    int next = wanted.user_registers;
    for (std::size_t axis = 0; axis < 3; ++axis) {
        if (wanted.workgroup_id[axis]) {
            one.preset(next++, id[axis]);
        }
    }
    if (wanted.workgroup_info) {
        // RDNA3 adds the wave's number, in bits 24:20 (Mesa's ac_nir_lower_intrinsics_to_args).
        int const number = code.machine().family == generation::rdna3 ? one.number() << 20 : 0;
        one.preset(next++, (one.number() == 0 ? 1U << 31U : 0) | number | waves());
    }
    if (wanted.scratch_wave_offset && code.machine().family == generation::cdna2) {
        one.preset(next, 0);
    }
}

KERNELMILL_INLINE void dispatch::start(wave& one, workgroup_id const& id) const {
    kernel_descriptor const& wanted = descriptor();
    // Firmware that preloads arguments skips the 256 bytes of code that would load them. gfx1250 has none.
    one.start(wanted.entry + (wanted.preloaded_dwords > 0 && code.machine().family != generation::cdna5 ? 256 : 0));
    for (int index = 0; std::uint32_t const value : user_registers_) {
        one.preset(index++, value);
    }
    preset_system_registers(one, id);
    std::uint32_t const first = one.number() * code.machine().lanes();
    lane_mask const lanes = low_bits(static_cast<int>(work_items() - first)) & one.registers.present;
    one.preset(reg::exec, static_cast<std::uint32_t>(lanes));
    one.preset(reg::exec + 1, static_cast<std::uint32_t>(lanes >> 32U));
    one.preset(reg::mode, wanted.mode);
    lane_row packed_ids{};
    for_each_lane(lanes, [&](int lane) {
        std::uint32_t rest = first + lane;
        for (int axis = 0; axis < std::min(wanted.work_item_dimensions, 3); rest /= shape_.workgroup[axis++]) {
            packed_ids[lane] |= rest % shape_.workgroup[axis] << (10 * axis);
        }
    });
    one.preset(reg::first_vector, packed_ids);
}

} // namespace kernelmill::emulator::detail
