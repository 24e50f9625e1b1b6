// The weights of a ready-made kernel: a view, packed weights, or nothing.
#pragma once

#include <kernelmill/kernels/operand.hpp>
#include <kernelmill/kernels/weights.hpp>

namespace kernelmill {

struct matrix_operand {
    matrix_operand() = default;
    template <class T>
    matrix_operand(view<T> const& tensor) : plain(tensor) {}
    matrix_operand(packed_weights weights) : packed(std::move(weights)) {}

    explicit operator bool() const { return plain || packed; }

    operand plain;
    packed_weights packed;
};

} // namespace kernelmill
