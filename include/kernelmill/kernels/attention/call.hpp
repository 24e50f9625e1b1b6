// One call of attention: its checks, and the kind and the arguments that follow from it.
#pragma once

#include <kernelmill/kernels/attention.hpp>
#include <kernelmill/kernels/attention/kind.hpp>
#include <kernelmill/support/config.hpp>

namespace kernelmill::detail {

struct attention_shape {
    std::int64_t sequences = 0;
    std::int64_t kv_heads = 0;
    /// Of one sequence, at most.
    std::int64_t queries = 0;
    std::int64_t group = 1;
    int depth = 0;
    int width = 0;
    /// For so many keys in a sequence; and the most that a query sees, or 0.
    std::int64_t room = 0;
    std::int64_t window = 0;
};

/// Making one throws for operands that do not fit together, and otherwise allocates nothing.
class attention_call {
public:
    KERNELMILL_INLINE attention_call(attention_operands const& operands, attention_options const& options);

    attention_kind kind;
    attention_shape shape;

    std::span<argument const> arguments() const { return {arguments_.data(), count_}; }

private:
    /// The `axes` of the operand in that order. Axis `heads`, if it is not -1, becomes kv_head and group.
    KERNELMILL_INLINE void add(std::string_view name, operand const& given, bounded_vector<int, 4> const& axes,
                               int heads = -1);
    KERNELMILL_INLINE void add_options(attention_options const& options);

    std::array<argument, 17> arguments_;
    std::size_t count_ = 0;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/attention/call.ipp>
#endif
