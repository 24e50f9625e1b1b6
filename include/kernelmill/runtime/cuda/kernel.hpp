// PTX that NVIDIA's driver has compiled, and its launches.
#pragma once

#include <kernelmill/runtime/cuda/context.hpp>
#include <kernelmill/runtime/driver.hpp>

#include <fmt/format.h>

#include <cstring>

namespace kernelmill::detail::cuda {

constexpr unsigned map_type(element_type type) {
    switch (type) {
    case element_type::f16: return map_float16;
    case element_type::bf16: return map_bfloat16;
    default: break;
    }
    // The mover only copies bytes.
    return bytes_of(type) == 1   ? map_uint8
           : bytes_of(type) == 2 ? map_float16
           : bytes_of(type) == 4 ? map_float32
                                 : map_float64;
}

constexpr unsigned map_swizzle(int bytes) {
    switch (bytes) {
    case 32: return map_swizzle_32;
    case 64: return map_swizzle_64;
    case 128: return map_swizzle_128;
    default: return map_swizzle_none;
    }
}

inline void encode_map(tensor_map const& map, std::byte* destination) {
    constexpr std::array<std::uint32_t, 5> element_strides{1, 1, 1, 1, 1};
    // The alignment of CUtensorMap in CUDA 13.
    alignas(128) std::array<std::byte, tensor_map::bytes> encoded{};
    result const status = library().encode_tensor_map(
        encoded.data(), map_type(map.type), static_cast<std::uint32_t>(map.extents.size()),
        reinterpret_cast<void*>(map.address), // NOLINT(performance-no-int-to-ptr)
        map.extents.begin(), map.byte_strides.begin(), map.box.begin(), element_strides.data(), map_interleave_none,
        map_swizzle(map.swizzle_bytes), map_l2_promotion_128, map_fill_none);
    if (status != success) {
        check(status, fmt::format("cuTensorMapEncodeTiled for {} at {:#x}, extents {}, byte strides {}, box {} and "
                                  "swizzle {}",
                                  name_of(map.type), map.address, fmt::join(map.extents, "x"),
                                  fmt::join(map.byte_strides, ","), fmt::join(map.box, "x"), map.swizzle_bytes));
    }
    std::memcpy(destination, encoded.data(), encoded.size());
}

class kernel final : public loaded_kernel {
public:
    static constexpr std::size_t most_parameters = most_argument_bytes / 4;

    kernel(int device, kernel_source const& source) : context_(device), offsets_(source.argument_offsets) {
        ensure(offsets_.size() <= most_parameters, "a kernel has {} parameters", offsets_.size());
        scope const current(context_);
        std::array options{jit_error_log_buffer, jit_error_log_buffer_size_bytes};
        // An option that is a number is passed in place of its pointer.
        std::array<void*, 2> values{log_.data(),
                                    reinterpret_cast<void*>(log_.size() - 1)}; // NOLINT(performance-no-int-to-ptr)
        // Threads compile libraries side by side, whereas cuModuleLoadData has them take turns.
        result status = library().load_code(&code_, source.text.c_str(), options.data(), values.data(), options.size(),
                                            nullptr, nullptr, 0);
        if (status == success) {
            status = library().module_of(&module_, code_);
            if (status != success) {
                library().unload_code(code_);
            }
        }
        if (status != success) {
            fail("the NVIDIA driver cannot compile {}: {}\n{}", source.symbol, explain(library(), status), log_.data());
        }
    }

    ~kernel() override {
        scope const current(context_, std::nothrow);
        // A launch may still be running this code.
        library().synchronize();
        library().unload_code(code_);
    }

    void find(kernel_source const& source) {
        scope const current(context_);
        check(library().find_function(&function_, module_, source.symbol.c_str()), "cuModuleGetFunction");
        check(library().set_function_attribute(function_, function_max_dynamic_shared_size_bytes,
                                               source.dynamic_lds_bytes),
              formatted("cuFuncSetAttribute for {} bytes of shared memory", source.dynamic_lds_bytes));
    }

    void start(launch& filled, stream queue) const override {
        scope const current(context_);
        for (tensor_map const& map : filled.tensor_maps) {
            encode_map(map, &filled.arguments.at(map.offset));
        }
        // One pointer for each parameter leaves their layout to the driver. ptxas aligns a tensor map within the
        // constant bank, not within the parameters, so a packed buffer would depend on where in the bank those start.
        std::array<void*, most_parameters> parameters;
        for (std::size_t at = 0; at < offsets_.size(); ++at) {
            parameters[at] = &filled.arguments.at(offsets_[at]);
        }
        if (filled.gives_cluster || filled.is_dependent) {
            bounded_vector<launch_attribute, 2> attributes;
            if (filled.gives_cluster) {
                attributes.push_back({launch_cluster_dimension, {filled.cluster, 1, 1}});
            }
            if (filled.is_dependent) {
                attributes.push_back({launch_programmatic_stream_serialization, {1}});
            }
            launch_configuration const whole{{filled.workgroups, 1, 1}, {filled.work_items, 1, 1},
                                             filled.dynamic_lds_bytes,  handle_of(queue),
                                             attributes.begin(),        static_cast<unsigned>(attributes.size())};
            check(library().launch_with_attributes(&whole, function_, parameters.data(), nullptr), "cuLaunchKernelEx");
            return;
        }
        check(library().launch_kernel(function_, filled.workgroups, 1, 1, filled.work_items, 1, 1,
                                      filled.dynamic_lds_bytes, handle_of(queue), parameters.data(), nullptr),
              "cuLaunchKernel");
    }

    std::optional<compiled_usage> usage(launch const& filled) const override {
        scope const current(context_);
        compiled_usage found;
        check(library().function_attribute(&found.registers, function_register_count, function_), "cuFuncGetAttribute");
        check(library().function_attribute(&found.local_bytes, function_local_size_bytes, function_),
              "cuFuncGetAttribute");
        check(library().resident_blocks(&found.workgroups_on_unit, function_, static_cast<int>(filled.work_items),
                                        filled.dynamic_lds_bytes),
              "cuOccupancyMaxActiveBlocksPerMultiprocessor");
        return found;
    }

private:
    primary_context context_;
    lean_vector<int> offsets_;
    /// The driver may compile the library again, for a later context.
    std::array<char, 4096> log_{};
    library_handle code_ = nullptr;
    module_handle module_ = nullptr;
    function_handle function_ = nullptr;
};

} // namespace kernelmill::detail::cuda
