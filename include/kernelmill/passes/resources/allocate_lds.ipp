#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/passes/layouts/epilogue.hpp>
#include <kernelmill/passes/resources/allocate_lds.hpp>

#include <algorithm>

namespace kernelmill::detail {

class lds_allocator {
public:
    explicit lds_allocator(kernel_graph& data) : data_(data) { follow(data.root, false); }

    void run() {
        // Producers run ahead of all else, and arrival barriers are set up once.
        int start = 0;
        for (coordinate_id const which :
             data_.gpu->has_arrival_barriers() ? data_.rings : lean_vector<coordinate_id>{}) {
            detail::erase(used_, which);
            data_.at<coord::ring>(which).first_byte = std::exchange(start, start + bytes_of_ring(which));
        }
        // The mover reads results in the background.
        if (coordinate_id const which = ring_of_results(data_)) {
            data_.at<coord::ring>(which).first_byte = std::exchange(start, start + bytes_of_ring(which));
        }
        for (coordinate_id const which : data_.rings) {
            auto& ring = data_.at<coord::ring>(which);
            ring.first_barrier_byte = std::exchange(start, start + 2 * ring.slots * data_.gpu->arrival_barrier_bytes);
        }
        // Other workgroups write these at any time.
        for (coordinate_id const which : data_.cluster_rings) {
            detail::erase(used_, which);
            auto& ring = data_.at<coord::ring>(which);
            ring.first_barrier_byte = std::exchange(start, start + widest_access_bytes);
            ring.first_byte =
                std::exchange(start, start + static_cast<int>(round_up(ring.slot_bytes, widest_access_bytes)));
        }
        reserve(start);
        lean_vector<coordinate_id> placed;
        for (coordinate_id const which : used_) {
            erase_if(placed, [&](coordinate_id other) { return lives_[other].last < lives_[which].first; });
            int const first = lowest_free_byte(which, start, placed);
            data_.at<coord::ring>(which).first_byte = first;
            reserve(first + bytes_of_ring(which));
            placed.insert(
                std::ranges::upper_bound(placed, first, {}, [&](coordinate_id other) { return first_byte_of(other); }),
                which);
        }
    }

private:
    /// In moments, which count operations from 1. A fused group is one moment.
    struct ring_life {
        int first = 0;
        int last = 0;
    };

    int first_byte_of(coordinate_id ring) const { return data_.at<coord::ring>(ring).first_byte; }
    int bytes_of_ring(coordinate_id ring) const {
        return data_.at<coord::ring>(ring).slots * data_.at<coord::ring>(ring).slot_bytes;
    }

    void reserve(int end) {
        data_.lds_bytes = std::max(data_.lds_bytes, end);
        if (end > data_.gpu->lds_bytes) {
            throw tile_too_large(formatted("the kernel's tiles do not fit: they need {} bytes of LDS or more, but the "
                                           "limit on {} is {}; use smaller tiles or fewer stages",
                                           end, data_.gpu->name, data_.gpu->lds_bytes));
        }
    }

    /// `placed` are in the order of their bytes.
    int lowest_free_byte(coordinate_id which, int start, lean_vector<coordinate_id> const& placed) const {
        int const alignment =
            data_.at<coord::ring>(which).row_bytes != 0 ? data_.gpu->lds_slot_alignment : widest_access_bytes;
        std::int64_t first = round_up(start, alignment);
        for (coordinate_id const other : placed) {
            if (first + bytes_of_ring(which) > first_byte_of(other)) {
                first = std::max(first, round_up(first_byte_of(other) + bytes_of_ring(other), alignment));
            }
        }
        return static_cast<int>(first);
    }

    void touch(op_id which, bool transient) {
        tracer const trace(data_, {which});
        for (trace_event const& event : trace.events()) {
            if (data_.is<coord::ring>(event.of) && (transient || !data_.at<coord::ring>(event.of).transient)) {
                if (lives_[event.of].first == 0) {
                    lives_[event.of].first = now_;
                    used_.push_back(event.of);
                }
                lives_[event.of].last = now_;
            }
        }
    }

    /// What a loop may carry is in use from its start to its end. A divergent branch runs many times too. One visit to
    /// a tile leaves nothing for the next.
    void follow(body_id body, bool in_loop) {
        for (op_id const which : data_.bodies[body]) {
            ++now_;
            if (!data_.body_of(which) || data_.get_if<op::fused>(which) != nullptr) {
                touch(which, true);
                continue;
            }
            auto const* loop = data_.get_if<op::for_loop>(which);
            bool const repeats = (loop != nullptr && loop->counter != data_.visit.counter) ||
                                 data_.get_if<op::repeat>(which) != nullptr || data_.divergence_of(which) != 0;
            if (repeats && !in_loop) {
                touch(which, false);
            }
            follow(data_.body_of(which), in_loop || repeats);
            if (repeats && !in_loop) {
                touch(which, false);
            }
        }
    }

    kernel_graph& data_;
    int now_ = 0;
    /// In the order of their first use.
    lean_vector<coordinate_id> used_;
    side_table<coordinate_id, ring_life> lives_;
};

KERNELMILL_INLINE void allocate_lds::apply(kernel_graph& data) { lds_allocator(data).run(); }

} // namespace kernelmill::detail
