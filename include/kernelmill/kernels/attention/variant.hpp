// A user's own mask and change of the score, as expressions of the indices and of the user's tensors.
#pragma once

#include <kernelmill/define/building/dynamic.hpp>
#include <kernelmill/support/config.hpp>

namespace kernelmill {

namespace detail {
class attention_frame;
}

/// Where a score stands. It lasts for the call of the mask or of the change that is given it.
class attention_place {
public:
    explicit attention_place(detail::attention_frame& frame) : frame_(&frame) {}

    /// These are i32s. `key` counts from the start of the sequence, and `query` is the key at which the query stands.
    KERNELMILL_INLINE dynamic::value batch() const;
    KERNELMILL_INLINE dynamic::value head() const;
    KERNELMILL_INLINE dynamic::value query() const;
    KERNELMILL_INLINE dynamic::value key() const;

    /// An element of the view of that name among the call's `extra` operands; 0 where an index is out of range.
    KERNELMILL_INLINE dynamic::value read(std::string_view name, element_type type,
                                          std::vector<dynamic::value> const& indices) const;
    /// The number of that name among them.
    KERNELMILL_INLINE dynamic::value scalar(std::string_view name, element_type type) const;

private:
    detail::attention_frame* frame_;
};

// These are called once, when code is generated. They capture nothing, so nothing that they use can go stale.

/// True where the query sees the key.
using attention_mask = dynamic::value (*)(attention_place const&);
/// From the scaled and capped score to the one that enters the softmax. Both are f32.
using attention_score = dynamic::value (*)(attention_place const&, dynamic::value const&);

} // namespace kernelmill
