// How packed weights lie on a device.
#pragma once

#include <kernelmill/kernels/weights.hpp>
#include <kernelmill/runtime/arguments.hpp>

#include <vector>

namespace kernelmill::detail {

/// All that a kernel's definition depends on.
struct weight_format {
    struct plane {
        std::string name;
        element_type type{};
        int block = 1;

        /// Those with blocks have n innermost, so that the scales of a tile are whole rows.
        bool is_turned() const { return block > 1 && !is_packed(type); }
        bool operator==(plane const&) const = default;
    };

    std::vector<plane> planes;
    dynamic::value (*decode)(weight_values const&) = nullptr;
    std::string scales;
    bool has_factors = false;
    bool suits_f16 = true;

    bool operator==(weight_format const&) const = default;
};

/// Of GPTQ, AWQ and compressed-tensors. Their last plane, of zero points, is dropped if all are 8.
KERNELMILL_INLINE dynamic::value decode_int4(weight_values const& w);

struct weight_storage {
    weight_format format;
    std::int64_t groups = 0;
    std::int64_t n = 0;
    std::int64_t k = 0;
    std::vector<buffer<std::byte>> memory;
    /// By plane: (group, n, k), or turned.
    std::vector<view_data> planes;
    /// One for each group, if the format has them.
    buffer<float> factors;
    /// Empty unless the places along k are in another order.
    buffer<i32> order;
    std::vector<i32> order_on_host;
};

} // namespace kernelmill::detail
