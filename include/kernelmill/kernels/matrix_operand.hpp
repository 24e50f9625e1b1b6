// The weights of a ready-made kernel: a view, packed weights, or nothing.
#pragma once

#include <kernelmill/kernels/operand.hpp>
#include <kernelmill/kernels/weights.hpp>
#include <kernelmill/runtime/caches/tuned_schedules.hpp>

namespace kernelmill {

struct matrix_operand {
    matrix_operand() = default;
    template <class T>
    matrix_operand(view<T> const& tensor) : plain(tensor) {}
    matrix_operand(packed_weights weights) : packed(std::move(weights)) {}

    explicit operator bool() const { return plain || packed; }

    operand plain;
    packed_weights packed;

    /// Not for users. Beside the extents of the other operands, the size of packed weights tells their formats apart.
    friend detail::problem_part part_for(std::string_view name, matrix_operand const& given) {
        return {name, given.plain ? &data_of(given.plain) : nullptr,
                given.packed ? static_cast<std::int64_t>(given.packed.bytes()) : 0};
    }
};

} // namespace kernelmill
