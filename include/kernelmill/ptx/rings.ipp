#include <kernelmill/graph/operand_paths.hpp>
#include <kernelmill/ptx/rings.hpp>

namespace kernelmill::detail::ptx {

/// A thread that loads or stores a slot arrives for itself. Where only the mover and wgmma touch it, one arrives for
/// its warp.
inline int threads_for_an_arrival(coord::ring const& ring) {
    int const warp_size = 32;
    return ring.filling_waves == 0 && ring.grain.bits <= 16 ? warp_size : 1;
}

KERNELMILL_INLINE void ring_operations::only_if(expr condition, std::function<void()> const& emit) const {
    target.begin_branch(out.expressions.compute(condition));
    out.expressions.open_block();
    emit();
    target.end_branch();
    out.expressions.close_block();
}

KERNELMILL_INLINE std::string ring_operations::barrier_of(coordinate_id ring, expr sequence, signal which) const {
    auto const& memory = out.data.at<coord::ring>(ring);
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
    formula const leads = out.data.lane() % threads_for_an_arrival(out.data.at<coord::ring>(step.ring)) < 1;
    std::string const arrives =
        target.text(out.expressions.compute(step.when ? leads & out.data.of(step.when) : leads));
    std::string const barrier = barrier_of(step.ring, step.sequence, which);
    target.line("@{} mbarrier.arrive.shared::cta.b64 _, [{}];", arrives, barrier);
}

KERNELMILL_INLINE void ring_operations::operator()(op::open_rings const& /*step*/) const {
    kernel_graph& data = out.data;
    only_if(data.lane() + data.wave() < 1, [&] {
        for (coordinate_id const ring : data.rings) {
            auto const& memory = data.at<coord::ring>(ring);
            int const arrivals = data.gpu->wave_size / threads_for_an_arrival(memory);
            for (int slot = 0; slot < memory.slots; ++slot) {
                target.line("mbarrier.init.shared::cta.b64 [{}], {};",
                            barrier_of(ring, data.number(slot), signal::full),
                            std::max(1, memory.filling_waves * arrivals));
                target.line("mbarrier.init.shared::cta.b64 [{}], {};",
                            barrier_of(ring, data.number(slot), signal::empty), data.cut.wave_count() * arrivals);
            }
        }
        target.line("fence.proxy.async.shared::cta;");
    });
    target.line("bar.sync 0;");
}

/// Only the thread that starts the mover waits for its slot. Others could fall two phases behind, and wait for ever.
KERNELMILL_INLINE void ring_operations::operator()(op::acquire_slot const& step) const {
    if (out.data.at<coord::ring>(step.ring).filling_waves == 0) {
        only_if(out.data.lane() < 1, [&] { wait(step, signal::empty); });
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

KERNELMILL_INLINE void ring_operations::operator()(op::release_slot const& step) const { arrive(step, signal::empty); }

KERNELMILL_INLINE void ring_operations::operator()(op::mover_copy const& copy) const {
    auto const& tensor = out.data.at<coord::tensor>(copy.tensor);
    auto const& ring = out.data.at<coord::ring>(copy.ring);
    index_plan const& plan = out.data.plans[copy.plan];
    int const rows = plan.pieces.front().count;
    argument_source map{.tensor = tensor.argument, .type = tensor.type, .swizzle_bytes = ring.row_bytes};
    for (std::size_t axis = tensor.dimensions.size(); axis-- > 0;) {
        int const number = tensor.dimensions[axis];
        map.box.push_back(number == ring.inner   ? ring.row_bytes / bytes_of(ring.type)
                          : number == ring.outer ? rows
                                                 : 1);
    }
    only_if(out.data.lane() < 1, [&] {
        std::string const descriptor = target.text(target.fresh(value_type::u64));
        target.line("mov.u64 {}, {};", descriptor, backend::parameter(out.arguments.add_tensor_map(map)));
        target.line("cvta.param.u64 {0}, {0};", descriptor);
        std::string const barrier = barrier_of(copy.ring, plan.sequence, signal::full);
        // The mover writes whole boxes, with zeros for what lies outside the tensor.
        target.line("mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};", barrier,
                    plan.pieces.size() * rows * ring.row_bytes);
        for (piece const& box : plan.pieces) {
            std::string corner;
            for (expr const place : box.places) {
                corner += (corner.empty() ? "" : ", ") + target.text(out.expressions.compute(place));
            }
            target.line("cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes [{}], [{}, "
                        "{{{}}}], [{}];",
                        box.places.size(), target.lds_address(out.expressions.compute(box.offset)), descriptor, corner,
                        barrier);
        }
    });
}

/// The PTX ISA, "cp.async": with a source size of 0 nothing is read, and zeros are written. Only copies of 16 bytes can
/// go past the first cache.
KERNELMILL_INLINE void ring_operations::operator()(op::direct_copy const& copy) const {
    int const bytes = direct_bytes_of(out.data);
    for (piece const& part : out.data.plans[copy.plan].pieces) {
        memory_access const from = out.access_for({{}, copy.tensor, {}, {}, copy.plan}, part);
        std::string const to =
            target.lds_address(out.expressions.compute(out.data.of(part.places[0]) + out.data.lane() * bytes));
        std::string const size = target.text(target.fresh(value_type::u32));
        from.guard ? target.line("selp.u32 {}, {}, 0, {};", size, bytes, target.text(from.guard))
                   : target.line("mov.u32 {}, {};", size, bytes);
        target.line("cp.async.{}.shared.global [{}], {}, {}, {};", bytes == 16 ? "cg" : "ca", to,
                    target.address_of(from), bytes, size);
    }
    target.line("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [{}];",
                barrier_of(copy.ring, out.data.plans[copy.plan].sequence, signal::full));
}

KERNELMILL_INLINE void ring_operations::operator()(op::wave_region const& region,
                                                   std::function<void(body_id)> const& emit_body) const {
    only_if(out.data.wave() - region.first_wave < region.waves, [&] {
        if (region.registers != 0) {
            bool const gains = region.registers > registers_for_a_lane(*out.data.gpu, out.data.waves);
            target.line("setmaxnreg.{}.sync.aligned.u32 {};", gains ? "inc" : "dec", region.registers);
        }
        emit_body(region.body);
        // A thread must not end before its copies have.
        if (region.first_wave != 0 && std::ranges::any_of(out.data.rings, [&](coordinate_id ring) {
                return out.data.at<coord::ring>(ring).path == data_path::direct;
            })) {
            target.line("cp.async.wait_all;");
        }
    });
}

} // namespace kernelmill::detail::ptx
