#include <kernelmill/passes/prefetch.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

/// The registers that tiles on their way to LDS may take: half of what the sums leave.
inline int prefetch_budget(kernel_graph const& data) {
    int const others = registers_for_a_lane(*data.gpu, data.waves) - data.sum_registers();
    return std::min(others, data.gpu->lane_registers - data.gpu->accumulator_registers) / 2;
}

class loop_pipeliner {
public:
    loop_pipeliner(kernel_graph& data, op_id loop, int dimension)
        : data_(data), loop_(*data.get_if<op::for_loop>(loop)), along_(data.dimension(dimension)),
          budget_(prefetch_budget(data)) {
        for (op_id const which : op_list(data.bodies[loop_.body])) {
            auto const* fill = data.get_if<op::fill>(which);
            if (fill == nullptr || !fill->independent) {
                rest_.push_back(which);
            } else if (!fill->ring) {
                fetch_ahead(which);
            } else if (slots_ = data.at<coord::ring>(fill->ring).slots;
                       data.at<coord::ring>(fill->ring).path == data_path::registers) {
                take_early_loads(fill->body);
                fills_.push_back(which);
            } else {
                // Scales go first, and from there the back end deals them among the wide loads.
                bool const is_small = data.at<coord::ring>(fill->ring).grain.block > 1;
                copies_.insert(is_small ? copies_.begin() : copies_.end(), which);
            }
        }
    }

    bool has_fills() const { return !fills_.empty() || !copies_.empty() || !fetches_.empty(); }

    op_list pipeline() {
        op_list list{at(data_.number(0), fetches_, false), at(data_.number(0), loads_, false)};
        for (int tile = 0; tile < slots_; ++tile) {
            list.push_back(at(data_.number(tile), copies_, false));
        }
        for (int tile = 0; tile < slots_; ++tile) {
            list.push_back(at(data_.number(tile), tile > 0 ? loads_ : op_list{}, false));
            if (tile + 1 < slots_) {
                list.push_back(at(data_.number(tile), fills_, false));
            }
        }
        formula const whole_tiles = data_.whole_tiles(along_.number).apply(ex::minimum{}, data_.of(loop_.end));
        formula const steady_end = (whole_tiles - whole_tiles.at_most(tiles_ahead())) / slots_ * slots_;
        list.push_back(add_loop(data_.number(0), steady_end, true));
        list.push_back(add_loop(steady_end, loop_.end, false));
        return list;
    }

private:
    int tiles_ahead() const { return loads_.empty() && copies_.empty() && fetches_.empty() ? slots_ - 1 : slots_; }

    /// What goes straight to the registers of a multiply is loaded one trip early, into others.
    void fetch_ahead(op_id fill) {
        op_id const first = data_.bodies[data_.body_of(fill)].front();
        op::load load = *data_.get_if<op::load>(first);
        if (!data_.at<coord::tensor>(load.tensor).lies.wide) {
            rest_.push_back(fill);
            return;
        }
        coordinate_id const wanted =
            std::exchange(load.tile, data_.coordinates.add({data_.at<coord::tile>(load.tile)}));
        data_.operations[first] = load;
        handovers_.push_back(data_.add(op::hand_over{wanted, load.tile}));
        fetches_.push_back(fill);
    }

    /// Only wide loads go ahead: a narrow one needs a register for each element.
    void take_early_loads(body_id fill) {
        for (op_id const which : data_.flatten(data_.bodies[fill])) {
            auto const* load = data_.get_if<op::load>(which);
            auto const* advance = data_.get_if<op::advance_window>(which);
            bool const early = load != nullptr
                                   ? load->window && reserve_registers(*load)
                                   : advance != nullptr && ranges::count(early_windows_, advance->window) != 0;
            if (!early) {
                continue;
            }
            if (load != nullptr) {
                early_windows_.push_back(load->window);
            }
            loads_.push_back(which);
            detail::erase(data_.bodies[fill], which);
            for (op_id const step : data_.bodies[fill]) {
                if (body_id const fused = data_.body_of(step)) {
                    detail::erase(data_.bodies[fused], which);
                }
            }
        }
    }

    bool reserve_registers(op::load const& load) {
        auto const& tensor = data_.at<coord::tensor>(load.tensor);
        auto const& tile = data_.at<coord::tile>(load.tile);
        int const run =
            run_along(tile.layout.values, tensor.inner(), tensor.grain.chunk_elements(), tensor.grain.block).length;
        int const run_bytes = tensor.grain.bytes_of(run);
        // Each access also keeps its offset in a register.
        int const registers = count_of(tile.layout.values) / run * (static_cast<int>(ceil_divide(run_bytes, 4)) + 1);
        bool const fits = tensor.lies.wide && registers <= budget_;
        budget_ -= fits ? registers : 0;
        return fits;
    }

    op_id at(formula tile, op_list const& work, bool interior) {
        return data_.add_setting(loop_.counter, tile, data_.clone(work), interior);
    }

    op_id add_loop(expr first, expr end, bool steady) {
        coordinate_id const counter = data_.add_counter(most_extent / along_.tile);
        formula const tile = data_.value_of(counter);
        op_list body{at(tile + (slots_ - 1), fills_, steady),
                     at(tile + slots_, loads_, steady),
                     at(tile, handovers_, steady),
                     at(tile + 1, fetches_, steady),
                     at(tile, rest_, steady),
                     at(tile + slots_, copies_, steady)};
        // Copies are awaited at the last barrier before their tile is read. Without this one, that would be the barrier
        // that frees the slot before, and they would have less than a trip to arrive.
        if (!copies_.empty()) {
            body.insert(body.begin(), data_.add(op::barrier{}));
        }
        // Where slots are not constants, each barrier awaits every copy.
        bool const unrolls = steady || (!copies_.empty() && fills_.empty() && slots_ == 2);
        return data_.add(op::for_loop{counter, first, end, 1, data_.add_body(body), unrolls ? slots_ : 1, steady,
                                      steady && tiles_ahead() > 0});
    }

    kernel_graph& data_;
    op::for_loop loop_;
    coord::dimension along_;
    int budget_;
    int slots_ = 1;
    op_list loads_;
    lean_vector<coordinate_id> early_windows_;
    op_list fills_;
    op_list copies_;
    op_list fetches_;
    op_list handovers_;
    op_list rest_;
};

KERNELMILL_INLINE void prefetch::run(kernel_graph& data) {
    data.replace_each([&](op_id which) -> op_list {
        if (std::optional<int> const along = data.looped_dimension(which)) {
            if (loop_pipeliner loop(data, which, *along); loop.has_fills()) {
                return loop.pipeline();
            }
        }
        return {which};
    });
}

} // namespace kernelmill::detail
