#include <kernelmill/passes/layouts/epilogue.hpp>
#include <kernelmill/passes/staging/operand_paths.hpp>
#include <kernelmill/ptx/multiply.hpp>
#include <kernelmill/ptx/rings.hpp>
#include <kernelmill/ptx/tensor_copies.hpp>
#include <kernelmill/schedule/resources.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail::ptx {

/// A thread that loads or stores a slot arrives for itself. Where only the mover and wgmma touch it, one arrives for
/// its warp.
inline int threads_for_an_arrival(kernel_graph const& data, coord::ring const& ring) {
    int const warp_size = 32;
    return ring.filling_waves == 0 &&
                   (ring.grain.bits <= 16 || (data.gpu->allows_tf32 && ring.row_bytes != 0 && ring.grain.bits == 32))
               ? warp_size
               : 1;
}

/// Whether threads load from a slot that the mover fills, in the ring or in one that its barriers stand for.
inline bool threads_read_moved_slots(kernel_graph const& data, coordinate_id ring) {
    return ranges::any_of(data.flatten(data.bodies[data.root]), [&](op_id which) {
        auto const* load = data.get_if<op::lds_load>(which);
        if (load == nullptr) {
            return false;
        }
        auto const& read = data.at<coord::ring>(load->ring);
        return read.path == data_path::mover && (load->ring == ring || read.signalled_by == ring);
    });
}

inline bool takes_turns(kernel_graph const& data) {
    return ranges::any_of(data.flatten(data.bodies[data.root]), [&](op_id which) {
        auto const* product = data.get_if<op::start_multiply>(which);
        return product != nullptr && product->takes_turn;
    });
}

inline bool multicasts(kernel_graph const& data) {
    return ranges::any_of(data.rings,
                          [&](coordinate_id ring) { return data.at<coord::ring>(ring).multicast_along >= 0; });
}

KERNELMILL_INLINE void ring_operations::in_one_thread(callback emit) const {
    // The shuffle tells the assembler that a warp's threads agree.
    formula const warp = out.data.lane() / out.data.gpu->exchange_width;
    value const is_first = target.fresh(value_type::boolean);
    std::string const number = target.text(target.fresh(value_type::u32));
    target.line("shfl.sync.idx.b32 {}, {}, 0, 31, -1;", number, target.text(out.expressions.compute(warp)));
    target.line("setp.eq.u32 {}, {}, 0;", target.text(is_first), number);
    target.begin_branch(is_first);
    out.expressions.open_block();
    target.begin_branch(target.elect(), true);
    out.expressions.open_block();
    emit();
    for (int block = 0; block < 2; ++block) {
        target.end_branch();
        out.expressions.close_block();
    }
}

KERNELMILL_INLINE void ring_operations::in_moving_thread(callback emit) const {
    out.data.tensor_copies_fill_all_rings() ? emit() : in_one_thread(emit);
}

KERNELMILL_INLINE void ring_operations::only_if(expr condition, callback emit) const {
    target.begin_branch(out.expressions.compute(condition));
    out.expressions.open_block();
    emit();
    target.end_branch();
    out.expressions.close_block();
}

KERNELMILL_INLINE std::string ring_operations::barrier_of(coordinate_id ring, expr sequence, signal which) const {
    coordinate_id const signalling = out.data.at<coord::ring>(ring).signalled_by;
    auto const& memory = out.data.at<coord::ring>(signalling ? signalling : ring);
    formula const place = out.data.of(sequence) % memory.slots + (which == signal::empty ? memory.slots : 0);
    return target.lds_address(
        out.expressions.compute(place * out.data.gpu->arrival_barrier_bytes + memory.first_barrier_byte));
}

/// A barrier's phase flips each time round the ring. Waiting for the phase before the first passes at once, so a slot
/// starts out empty.
KERNELMILL_INLINE void ring_operations::wait(op::slot_step const& step, signal which) const {
    formula const round = out.data.of(step.sequence) / out.data.at<coord::ring>(step.ring).slots;
    std::string const parity = target.text(out.expressions.compute((round + (which == signal::empty ? 1 : 0)) % 2));
    std::string const barrier = barrier_of(step.ring, step.sequence, which);
    std::string const again = target.add_label();
    std::string const passed = target.text(target.fresh(value_type::boolean));
    target.line("{}: mbarrier.try_wait.parity.shared::cta.b64 {}, [{}], {};", again, passed, barrier, parity);
    target.line("@!{} bra {};", passed, again);
}

KERNELMILL_INLINE void ring_operations::arrive(op::slot_step const& step, signal which) const {
    formula const leads = out.data.lane() % threads_for_an_arrival(out.data, out.data.at<coord::ring>(step.ring)) < 1;
    std::string const arrives =
        target.text(out.expressions.compute(step.when ? leads & out.data.of(step.when) : leads));
    std::string const barrier = barrier_of(step.ring, step.sequence, which);
    target.line("@{} mbarrier.arrive.shared::cta.b64 _, [{}];", arrives, barrier);
}

/// A slot is filled by the workgroups in this one's row and column of the cluster. One lane of each warp tells each.
KERNELMILL_INLINE void ring_operations::release_in_cluster(op::slot_step const& step) const {
    kernel_graph& data = out.data;
    int const along_m = data.tiling.cluster_along(data.tiling.along_m);
    formula const rank = data.lane() % data.gpu->exchange_width;
    formula const tells =
        (rank < data.tiling.cluster_size()) & ((rank % along_m == data.place_in_cluster(data.tiling.along_m)) |
                                               (rank / along_m == data.place_in_cluster(data.tiling.along_n)));
    std::string const arrives =
        target.text(out.expressions.compute(step.when ? tells & data.of(step.when) : tells, true));
    std::string const barrier = barrier_of(step.ring, step.sequence, signal::empty);
    target.line("mapa.shared::cluster.u32 {0}, {0}, {1};", barrier,
                target.text(out.expressions.compute(rank % data.tiling.cluster_size(), true)));
    target.line("@{} mbarrier.arrive.shared::cluster.b64 _, [{}];", arrives, barrier);
}

KERNELMILL_INLINE void ring_operations::operator()(op::open_rings const& /*step*/) const {
    kernel_graph& data = out.data;
    auto const open = [&](coordinate_id ring) {
        auto const& memory = data.at<coord::ring>(ring);
        int const arrivals = data.gpu->wave_size / threads_for_an_arrival(data, memory);
        auto const joined = ranges::count(
            data.rings, ring, [&](coordinate_id other) { return data.at<coord::ring>(other).signalled_by; });
        int const readers = memory.multicast_along < 0 ? 1
                                                       : data.tiling.cluster_along(data.tiling.along_m) +
                                                             data.tiling.cluster_along(data.tiling.along_n) - 1;
        for (int slot = 0; slot < memory.slots && (!memory.signalled_by || joined != 0); ++slot) {
            target.line("mbarrier.init.shared::cta.b64 [{}], {};", barrier_of(ring, data.number(slot), signal::full),
                        std::max({1, static_cast<int>(joined), memory.filling_waves * arrivals}));
            target.line("mbarrier.init.shared::cta.b64 [{}], {};", barrier_of(ring, data.number(slot), signal::empty),
                        data.tiling.wave_count() * arrivals * readers);
        }
    };
    only_if(data.wave() == data.waves - 1, [&] { in_one_thread([&] { prefetch_tensor_maps(out, target); }); });
    only_if(data.wave() < 1, [&] {
        in_one_thread([&] {
            ranges::for_each(data.rings, open);
            target.line("fence.mbarrier_init.release.cluster;");
            target.line("fence.proxy.async.shared::cta;");
        });
    });
    if (multicasts(data)) {
        target.line("barrier.cluster.arrive.relaxed;");
        target.line("barrier.cluster.wait;");
    }
    target.line("bar.sync 0;");
}

/// Only the thread that starts the mover waits for its slot. Others could fall two phases behind, and wait for ever.
KERNELMILL_INLINE void ring_operations::operator()(op::acquire_slot const& step) const {
    if (out.data.at<coord::ring>(step.ring).filling_waves == 0) {
        in_moving_thread([&] { wait(step, signal::empty); });
    } else {
        wait(step, signal::empty);
    }
}

KERNELMILL_INLINE void ring_operations::operator()(op::commit_slot const& step) const {
    // wgmma reads LDS through the asynchronous proxy.
    target.line("fence.proxy.async.shared::cta;");
    arrive(step, signal::full);
}

KERNELMILL_INLINE void ring_operations::operator()(op::await_slot const& step) const {
    wait(step, signal::full);
    // cp.async's writes are over only now, so its threads could not fence them.
    if (out.data.at<coord::ring>(step.ring).path == data_path::direct) {
        target.line("fence.proxy.async.shared::cta;");
    }
}

KERNELMILL_INLINE void ring_operations::operator()(op::release_slot const& step) const {
    // The mover writes through the asynchronous proxy, and an arrival orders only the generic one, so the next tile
    // could land under a thread's unfinished loads (the PTX ISA, "Async Proxy"). wgmma reads through the mover's own
    // proxy.
    if (threads_read_moved_slots(out.data, step.ring)) {
        target.line("fence.proxy.async.shared::cta;");
        // One thread may arrive for its whole warp.
        target.line("bar.warp.sync -1;");
    }
    out.data.at<coord::ring>(step.ring).multicast_along >= 0 ? release_in_cluster(step) : arrive(step, signal::empty);
}

KERNELMILL_INLINE void ring_operations::operator()(op::tensor_copy const& copy) const {
    in_moving_thread([&] {
        emit_tensor_load(out, target, copy, barrier_of(copy.ring, out.data.plans[copy.plan].sequence, signal::full));
    });
}

/// The PTX ISA, "cp.async": with a source size of 0 nothing is read, and zeros are written. Only copies of 16 bytes can
/// go past the first cache.
inline void write_copy(backend& target, std::string const& to, memory_access const& from, int bytes) {
    std::string const size = target.text(target.fresh(value_type::u32));
    from.guard ? target.line("selp.u32 {}, {}, 0, {};", size, bytes, target.text(from.guard))
               : target.line("mov.u32 {}, {};", size, bytes);
    target.line("cp.async.{}.shared.global {}, {}, {}, {};", bytes == 16 ? "cg" : "ca", to, target.address_of(from),
                bytes, size);
}

KERNELMILL_INLINE void ring_operations::commit_copies(coordinate_id ring, plan_id plan, bool runs_ahead) const {
    if (!out.data.gpu->has_arrival_barriers()) {
        target.line("cp.async.{};", runs_ahead ? "commit_group" : "wait_all");
        return;
    }
    target.line("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [{}];",
                barrier_of(ring, out.data.plans[plan].sequence, signal::full));
}

KERNELMILL_INLINE void ring_operations::operator()(op::direct_copy const& copy) const {
    lean_vector<piece> const pieces = out.data.plans[copy.plan].pieces;
    value last;
    expr last_offset;
    for (piece part : pieces) {
        // Most pieces lie the same distance from the one before, so the loop keeps one number for all their addresses.
        expr const before = std::exchange(last_offset, part.offset);
        part.offset = last ? (out.data.of(part.offset) - out.data.of(before)).root : part.offset;
        memory_access from = out.access_for({{}, copy.tensor, copy.window, {}, copy.plan}, part);
        from.window = last ? last : from.window;
        last = out.expressions.apply(ex::add{}, value_type::u64, {from.window, from.offset});
        int const bytes = out.data.at<coord::ring>(copy.ring).grain.bytes_of(part.count);
        std::string const to =
            target.lds_address(out.expressions.compute(out.data.of(part.places[0]) + out.data.lane() * bytes));
        write_copy(target, '[' + to + ']', from, bytes);
    }
    commit_copies(copy.ring, copy.plan, copy.runs_ahead);
}

KERNELMILL_INLINE void ring_operations::operator()(op::gather_copy const& copy) const {
    out.expressions.forget_elements();
    for (piece const* stored = out.data.plans[copy.stores].pieces.begin();
         piece const& part : out.data.plans[copy.loads].pieces) {
        memory_access const from = out.access_for({copy.tile, copy.tensor, {}, copy.picks, copy.loads}, part);
        memory_access const to = out.access_for({copy.tile, copy.ring, {}, {}, copy.stores, true}, *stored++);
        write_copy(target, target.address_of(to), from, widest_access_bytes);
    }
    commit_copies(copy.ring, copy.loads, copy.runs_ahead);
}

KERNELMILL_INLINE void ring_operations::operator()(op::cache_prefetch const& hint) const {
    for (piece const& part : lean_vector<piece>(out.data.plans[hint.plan].pieces)) {
        memory_access const from = out.access_for({hint.tile, hint.tensor, {}, {}, hint.plan}, part);
        std::string const address = target.address_of(from);
        target.line("{}prefetch.global.L2 {};", target.guarded_by(from.guard), address);
    }
}

KERNELMILL_INLINE void ring_operations::operator()(op::wave_region const& region,
                                                   function_ref<void(body_id)> emit_body) const {
    formula const is_inside = out.data.wave() - region.first_wave < region.waves;
    ensure(!out.data.pool.constant_of(is_inside), "every wave or none would run the region of waves from {}",
           region.first_wave);
    only_if(is_inside, [&] {
        if (region.registers != 0) {
            bool const gains = region.registers > registers_for_a_lane(*out.data.gpu, out.data.waves);
            target.line("setmaxnreg.{}.sync.aligned.u32 {};", gains ? "inc" : "dec", region.registers);
        }
        if (region.first_wave != 0 && out.data.tensor_copies_fill_all_rings()) {
            in_one_thread([&] { emit_body(region.body); });
        } else if (region.first_wave == 0 && takes_turns(out.data)) {
            only_if(out.data.wave() == region.waves - 1, [&] { pass_turn(out, target); });
            emit_body(region.body);
            only_if(out.data.wave() < 1, [&] { take_turn(out, target); });
        } else {
            emit_body(region.body);
        }
        // LDS must last while the mover reads it, and while others in the cluster arrive at its barriers.
        if (multicasts(out.data)) {
            target.line("barrier.cluster.arrive.relaxed;");
        }
        if (region.first_wave == 0 && ring_of_results(out.data)) {
            target.line("cp.async.bulk.wait_group.read 0;");
        }
        if (multicasts(out.data)) {
            target.line("barrier.cluster.wait;");
        }
        // A thread must not end before its copies have.
        if (region.first_wave != 0 && ranges::any_of(out.data.rings, [&](coordinate_id ring) {
                return out.data.at<coord::ring>(ring).path == data_path::direct;
            })) {
            target.line("cp.async.wait_all;");
        }
        // Where producers could go on to the consumers' code, the assembler takes none of that for uniform.
        if (region.first_wave != 0) {
            target.line("exit;");
        }
    });
}

} // namespace kernelmill::detail::ptx
