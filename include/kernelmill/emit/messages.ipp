#include <kernelmill/emit/messages.hpp>

namespace kernelmill::detail {

inline std::span<piece const> pieces_of_message(kernel_graph const& data, int site, plan_id places, int index) {
    std::size_t const count = 1 + data.message_sites[site].indices.size();
    return std::span(data.plans[places].pieces).subspan(index * count, count);
}

KERNELMILL_INLINE expr tells_of(kernel_graph const& data, int site, plan_id places, int index) {
    return pieces_of_message(data, site, places, index).front().guard;
}

KERNELMILL_INLINE void write_message(emitter& out, machine& target, message_layout area, int site, plan_id places,
                                     int index, value shown) {
    using enum value_type;
    kernel_graph& data = out.data;
    expression_walker& numbers = out.expressions;
    formula const start = data.of(data.pool.leaf(ex::sharing{}, u64, static_cast<std::uint64_t>(ex::sharing_value::log),
                                                 {evaluation_time::launch, true}));
    value const counter = numbers.compute(start + area.first_byte);
    value const slot = target.add_to_counter(counter, numbers.number(1), false);
    value const offset = numbers.apply(ex::multiply{}, u32, {slot, numbers.number(message_layout::bytes)});
    memory_access access{.region = {memory_space::global, data.tensors.front().index},
                         .window = target.open_window(counter, false),
                         .offset = numbers.apply(ex::convert{}, u64, {offset}),
                         .guard = numbers.apply(ex::less{}, boolean, {slot, numbers.number(area.records)})};
    auto const store = [&](int word, value stored) {
        access.constant = message_layout::bytes + 4 * word;
        target.store(target.gather({&stored, 1}), access);
    };
    value sum = numbers.number(data.message_sites[site].id + 1);
    store(message_layout::site, numbers.number(data.message_sites[site].id));
    int word = message_layout::first_index;
    for (piece const& along : pieces_of_message(data, site, places, index).subspan(1)) {
        value const place = numbers.compute(along.value);
        store(word++, place);
        sum = numbers.apply(ex::add{}, u32, {sum, place});
    }
    store(shown ? message_layout::value : message_layout::sum, shown ? shown : sum);
}

} // namespace kernelmill::detail
