// One kind of attention on a device: its kernel and, with a user's mask, the two that list its tiles first.
#pragma once

#include <kernelmill/kernels/attention/call.hpp>
#include <kernelmill/kernels/attention/extras.hpp>
#include <kernelmill/kernels/sequence.hpp>
#include <kernelmill/support/config.hpp>

namespace kernelmill::detail {

class compiled_attention {
public:
    KERNELMILL_INLINE compiled_attention(attention_kind const& kind, device const& where, schedule const& wanted);

    /// Launches if it `runs`, and else returns the program.
    KERNELMILL_INLINE std::optional<program> serve(device const& owner, attention_call const& call,
                                                   std::span<argument const> extra, on where, bool runs) const;

private:
    struct list_maker {
        ready_kernel classifier;
        ready_kernel sorter;
        std::vector<extra_use> extras;
        bool by_head = false;
    };

    KERNELMILL_INLINE static std::optional<list_maker> list_maker_for(attention_kind const& kind, device const& where,
                                                                      schedule const& wanted);

    KERNELMILL_INLINE view_data queue_lists(list_maker const& lists, launch_sequence& launches,
                                            attention_call const& call, std::span<argument const> extra) const;

    std::int64_t query_tile_;
    std::int64_t key_tile_;
    std::optional<list_maker> lists_;
    authored_kernel written_;
    ready_kernel kernel_;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/attention/launches.ipp>
#endif
