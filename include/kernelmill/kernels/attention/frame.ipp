#include <kernelmill/dynamic.hpp>
#include <kernelmill/kernels/attention/frame.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE dynamic::value attention_frame::place(dimension const& along) {
    return cast(i32, kernel_.index(along));
}

KERNELMILL_INLINE dynamic::value attention_frame::tile_of(dimension const& along) {
    return cast(i32, kernel_.tile_index(along));
}

KERNELMILL_INLINE dynamic::value attention_frame::tile_size(dimension const& along) {
    return cast(i32, kernel_.tile_size(along));
}

KERNELMILL_INLINE dynamic::value attention_frame::extent(dimension const& along) {
    return cast(i32, kernel_.extent(along));
}

KERNELMILL_INLINE dynamic::value attention_frame::start(std::string_view starts, int later) {
    return gather(kernel_.tensor(starts, i32, {bound_}), {bound_ = kernel_.tile_index(batch_) + later});
}

KERNELMILL_INLINE dynamic::value attention_frame::query_count() {
    return kind_.query_starts ? start("query_starts", 1) - start("query_starts") : extent(query_);
}

KERNELMILL_INLINE dynamic::value attention_frame::given_key_count() {
    return kind_.key_lengths
               ? gather(kernel_.tensor("key_lengths", i32, {batch_}), {batch_ = kernel_.tile_index(batch_)})
               : start("key_starts", 1) - start("key_starts");
}

KERNELMILL_INLINE dynamic::value attention_frame::key_count() {
    value const room = kind_.mask != nullptr ? kernel_.scalar("room", i32)
                       : kind_.page != 0     ? extent(entry_) * kind_.page
                                             : extent(kind_.key_starts ? key_token_ : key_);
    return kind_.key_lengths || kind_.key_starts ? min(given_key_count(), room) : room;
}

KERNELMILL_INLINE dynamic::value attention_frame::own_key(value const& query) {
    return query + (key_count() - query_count());
}

KERNELMILL_INLINE dynamic::value attention_frame::first_key() {
    return own_key(tile_of(query_) * tile_size(query_)) - kernel_.scalar("window", i32) + 1;
}

KERNELMILL_INLINE dynamic::value attention_frame::end_key() {
    value const first = tile_of(query_) * tile_size(query_);
    value const end = kind_.causal ? min(key_count(), own_key(first + tile_size(query_))) : key_count();
    return kind_.query_starts ? select(first < query_count(), end, 0) : end;
}

KERNELMILL_INLINE dynamic::value attention_frame::is_in_reach() {
    value const own = own_key(place(query_));
    return kind_.window ? key() <= own && own - kernel_.scalar("window", i32) < key() : key() <= own;
}

KERNELMILL_INLINE dynamic::value attention_frame::is_seen() {
    value const wanted = kind_.mask(attention_place(*this));
    if (wanted.type() != boolean) {
        fail("attention's mask gives {}; it must give a boolean, such as a comparison", name_of(wanted.type()));
    }
    return wanted && (kind_.causal ? is_in_reach() : key() < key_count());
}

KERNELMILL_INLINE dynamic::value attention_frame::list_number(bool by_head) {
    value const owner = by_head ? tile_of(batch_) * extent(kv_head_) + tile_of(kv_head_) : tile_of(batch_);
    return owner * kernel_.scalar("query tiles", i32) + tile_of(query_);
}

KERNELMILL_INLINE dynamic::value attention_frame::key() { return listed_key_ ? *listed_key_ : place(key_); }

} // namespace kernelmill::detail

namespace kernelmill {

KERNELMILL_INLINE dynamic::value attention_place::batch() const { return frame_->tile_of(frame_->batch_); }

KERNELMILL_INLINE dynamic::value attention_place::head() const {
    frame_->reads_head_ = true;
    return frame_->looped_head_
               ? *frame_->looped_head_
               : frame_->tile_of(frame_->kv_head_) * frame_->extent(frame_->group_) + frame_->place(frame_->group_);
}

KERNELMILL_INLINE dynamic::value attention_place::query() const {
    return frame_->own_key(frame_->place(frame_->query_));
}

KERNELMILL_INLINE dynamic::value attention_place::key() const { return frame_->key(); }

KERNELMILL_INLINE dynamic::value attention_place::read(std::string_view name, element_type type,
                                                       std::vector<dynamic::value> const& indices) const {
    return detail::read_extra(frame_->written_, {std::string(name), type, indices.size()}, indices);
}

KERNELMILL_INLINE dynamic::value attention_place::scalar(std::string_view name, element_type type) const {
    return detail::read_extra(frame_->written_, {std::string(name), type, std::nullopt}, {});
}

} // namespace kernelmill
