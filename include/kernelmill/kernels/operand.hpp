// An operand of a ready-made kernel: a view of any type, or nothing.
#pragma once

#include <kernelmill/runtime/memory/view.hpp>

namespace kernelmill {

class operand {
public:
    operand() = default;

    template <class T>
    operand(view<T> const& tensor) : data_(data_of(tensor)), is_given_(true) {}

    /// Not for users.
    explicit operand(detail::view_data const& seen) : data_(seen), is_given_(true) {}

    explicit operator bool() const { return is_given_; }

    friend detail::view_data const& data_of(operand const& given) { return given.data_; }

private:
    detail::view_data data_;
    bool is_given_ = false;
};

} // namespace kernelmill
