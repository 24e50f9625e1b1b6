// The arguments of a call, matched by name to a definition's tensors and scalars, and checked.
#pragma once

#include <kernelmill/define/building/dynamic.hpp>
#include <kernelmill/define/prune.hpp>
#include <kernelmill/generate/call.hpp>
#include <kernelmill/runtime/memory/view.hpp>
#include <kernelmill/support/unset_array.hpp>

namespace kernelmill {
class argument;

namespace detail {
class bound_call;
inline view_data& start_view(argument& blank, std::string_view name);
} // namespace detail

/// A view or a number for the tensor or scalar of that name. It does not own the view's memory.
class argument {
public:
    argument() = default;

    template <class T>
    argument(std::string_view name, view<T> const& tensor) : name_(name), is_view_(true), view_(data_of(tensor)) {}
    argument(std::string_view name, detail::plain_number auto const& scalar) : name_(name), number_(scalar) {}

private:
    friend class detail::bound_call;
    friend detail::view_data& detail::start_view(argument& blank, std::string_view name);
    friend std::string_view name_of(argument const& given) { return given.name_; }
    /// Null for a number.
    friend detail::view_data const* view_in(argument const& given) { return given.is_view_ ? &given.view_ : nullptr; }
    friend element_type type_of(argument const& given) {
        return given.is_view_ ? given.view_.type : given.number_.type();
    }
    friend argument renamed(argument given, std::string_view name) {
        given.name_ = name;
        return given;
    }

    detail::kept_name name_;
    bool is_view_ = false;
    detail::view_data view_;
    detail::exact_number number_;
};

namespace detail {

/// Makes it an empty view of that name, to be filled in.
inline view_data& start_view(argument& blank, std::string_view name) {
    blank.name_ = name;
    blank.is_view_ = true;
    return blank.view_;
}

/// An extent that is out of range is left for `check_call` to report.
KERNELMILL_INLINE bounded_vector<std::int64_t, most_axes> dense_strides(std::string_view name, view_data const& seen);

/// A definition, with what every call needs to know of it.
struct signature {
    KERNELMILL_INLINE explicit signature(definition defined);

    definition source;
    tensor_set stored = 0;
};

/// Making one runs every check of a call that does not depend on its steps, and allocates nothing unless it throws.
class bound_call {
public:
    /// `user` is null where there is no device.
    KERNELMILL_INLINE bound_call(signature const& kernel, std::span<argument const> arguments, driver const* user);

    call values() const {
        return {{tensors_.data(), kernel_.source.tensors.size()}, {scalars_.data(), kernel_.source.scalars.size()}};
    }
    extents_by_dimension const& extents() const { return extents_; }

    /// An output shares no byte with another tensor, unless that is an input with the same view and not among those
    /// that `must_differ` from it.
    KERNELMILL_INLINE void check_outputs_apart(std::array<tensor_set, most_tensors> const& must_differ) const;

private:
    KERNELMILL_INLINE void bind_tensor(int tensor, argument const& given);
    KERNELMILL_INLINE void check_buffer(int tensor, view_data const& seen, driver const* user) const;
    KERNELMILL_INLINE void check_apart(int output, int other, bool element_wise) const;

    signature const& kernel_;
    unset_array<tensor_argument, most_tensors> tensors_;
    unset_array<std::uint64_t, most_scalars> scalars_;
    extents_by_dimension extents_{};
};

} // namespace detail
} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/arguments.ipp>
#endif
