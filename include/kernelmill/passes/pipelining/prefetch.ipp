#include <kernelmill/passes/pipelining/prefetch.hpp>
#include <kernelmill/schedule/resources.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

/// The registers that tiles on their way to LDS may take: half of what the sums leave.
inline int prefetch_budget(kernel_graph const& data) {
    int const others = registers_for_a_lane(*data.gpu, data.waves) - data.accumulator_registers();
    return std::min(others, data.gpu->lane_registers - data.gpu->accumulator_registers) / 2;
}

class prefetcher {
public:
    prefetcher(kernel_graph& data, op_id loop)
        : data_(data), loop_(*data.get_if<op::for_loop>(loop)), partition_(data, loop), budget_(prefetch_budget(data)) {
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
        formula const first = data_.of(loop_.first);
        formula const trips = data_.of(loop_.end) - first;
        // The steady trips start at the first slot, and all that they fetch is steady too.
        formula const start = (partition_.steady.first - first + (slots_ - 1)) / slots_ * slots_;
        formula const end = partition_.steady.end - first;
        formula const steady_end = start + (end - end.at_most(start + tiles_ahead())) / slots_ * slots_;
        if (data_.pool.constant_of(start) != 0U) {
            list.push_back(add_loop(data_.number(0), start.at_most(trips), false));
        }
        list.push_back(add_loop(start, steady_end, true));
        list.push_back(
            add_loop(data_.pool.constant_of(start) == 0U ? steady_end : steady_end.at_most(trips), trips, false));
        return list;
    }

private:
    int tiles_ahead() const { return loads_.empty() && copies_.empty() && fetches_.empty() ? slots_ - 1 : slots_; }

    /// What goes straight to the registers of a multiply is loaded one trip early, into others.
    void fetch_ahead(op_id fill) {
        op_id const first = data_.bodies[data_.body_of(fill)].front();
        op::load load = *data_.get_if<op::load>(first);
        if (!data_.at<coord::tensor>(load.tensor).lies.aligned) {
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
                                   ? (load->window || is_plain(*load)) && reserve_registers(*load)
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

    /// It loads a whole tile for the loop, though with no window.
    bool is_plain(op::load const& load) const {
        return load.picks.empty() && !data_.tiling.frugal &&
               (data_.at<coord::tensor>(load.tensor).is_view() || !partition_.interior);
    }

    bool reserve_registers(op::load const& load) {
        auto const& tensor = data_.at<coord::tensor>(load.tensor);
        auto const& tile = data_.at<coord::tile>(load.tile);
        int const run =
            run_along(tile.layout.values, tensor.inner(), tensor.grain.chunk_elements(), tensor.grain.block).length;
        int const run_bytes = tensor.grain.bytes_of(run);
        // Each access also keeps its offset in a register.
        int const registers = count_of(tile.layout.values) / run * (static_cast<int>(ceil_divide(run_bytes, 4)) + 1);
        bool const fits = tensor.lies.aligned && registers <= budget_;
        budget_ -= fits ? registers : 0;
        return fits;
    }

    op_id at(formula trip, op_list const& work, bool steady) {
        return data_.add_setting(loop_.counter, data_.of(loop_.first) + trip,
                                 steady ? partition_.without_masks(work) : data_.clone(work),
                                 steady && partition_.interior);
    }

    op_id add_loop(expr first, expr end, bool steady) {
        coordinate_id const counter = data_.add_counter(data_.at<coord::index>(loop_.counter).facts.most);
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
    loop_partition partition_;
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

KERNELMILL_INLINE op_list prefetched(kernel_graph& data, op_id loop) {
    prefetcher planned(data, loop);
    return planned.has_fills() ? planned.pipeline() : op_list{};
}

} // namespace kernelmill::detail
