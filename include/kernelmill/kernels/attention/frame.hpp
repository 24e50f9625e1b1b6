// What attention's kernels have in common: their dimensions, the lengths of a sequence, and which keys a query sees.
#pragma once

#include <kernelmill/kernels/attention/extras.hpp>
#include <kernelmill/kernels/attention/kind.hpp>
#include <kernelmill/support/config.hpp>

namespace kernelmill::detail {

class attention_frame {
public:
    friend attention_place;

protected:
    using value = dynamic::value;
    using dimension = dynamic::dimension;
    using enum element_type;

    attention_frame(std::string_view name, attention_kind const& kind) : kind_(kind), written_{dynamic(name), {}} {}

    KERNELMILL_INLINE value place(dimension const& along);
    KERNELMILL_INLINE value tile_of(dimension const& along);
    KERNELMILL_INLINE value tile_size(dimension const& along);
    KERNELMILL_INLINE value extent(dimension const& along);

    /// Of the sequence, or of the one that comes so many `later`.
    KERNELMILL_INLINE value start(std::string_view starts, int later = 0);
    KERNELMILL_INLINE value query_count();
    /// By lengths or starts.
    KERNELMILL_INLINE value given_key_count();
    /// It is never more than there is room for.
    KERNELMILL_INLINE value key_count();
    /// The key at which the query of that number stands.
    KERNELMILL_INLINE value own_key(value const& query);
    /// The keys that a causal mask and a window leave to the tile of queries.
    KERNELMILL_INLINE value first_key();
    KERNELMILL_INLINE value end_key();
    /// By those, for a causal attention.
    KERNELMILL_INLINE value is_in_reach();
    /// By all of the masks, for an attention with one of the user's.
    KERNELMILL_INLINE value is_seen();
    /// The number of the tile of queries among all, which has a list of tiles of keys.
    KERNELMILL_INLINE value list_number(bool by_head);
    KERNELMILL_INLINE value key();

    attention_kind kind_;
    authored_kernel written_;
    dynamic& kernel_ = written_.kernel;
    /// Each key's place in its sequence, if that is not its index.
    std::optional<value> listed_key_;
    /// A head's number, where a loop goes through the group.
    std::optional<value> looped_head_;
    /// The variant has asked for the head.
    bool reads_head_ = false;
    dimension batch_ = dynamic::dim("batch");
    dimension kv_head_ = dynamic::dim("kv_head");
    dimension group_ = dynamic::dim("group");
    dimension query_ = dynamic::dim("query");
    dimension key_ = dynamic::dim("key");
    /// Of sequences that follow each other, and of the table of pages.
    dimension key_token_ = dynamic::dim("key token");
    dimension bound_ = dynamic::dim("sequences + 1");
    dimension entry_ = dynamic::dim("entry");
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/attention/frame.ipp>
#endif
