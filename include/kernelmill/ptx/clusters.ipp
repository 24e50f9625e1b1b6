#include <kernelmill/ptx/clusters.hpp>

namespace kernelmill::detail::ptx {

inline std::string cluster_barrier(emitter& out, backend& target, coord::ring const& ring) {
    return target.lds_address(out.expressions.number(ring.first_barrier_byte));
}

/// A special register, times `factor`.
inline value read_special(backend& target, std::string_view name, int factor = 1) {
    value const number = target.fresh(value_type::u32);
    target.line("mov.u32 {}, %{};", target.text(number), name);
    target.line("mul.lo.u32 {0}, {0}, {1};", target.text(number), factor);
    return number;
}

/// True in the work-items whose numbers compare so with `bound`, and for which `within` is true, if it is given.
inline std::string work_items_that(backend& target, std::string_view compare, std::string const& bound,
                                   std::string const& within = {}) {
    std::string truth = target.text(target.fresh(value_type::boolean));
    target.line("setp.{}{}.u32 {}, %work_item, {}{};", compare, within.empty() ? "" : ".and", truth, bound,
                within.empty() ? "" : ", " + within);
    return truth;
}

/// Each barrier is used once, and waits for the bytes of all the parts.
KERNELMILL_INLINE void open_cluster(emitter& out, backend& target) {
    std::string const is_first = work_items_that(target, "eq", "0");
    for (coordinate_id const which : out.data.cluster_rings) {
        auto const& ring = out.data.at<coord::ring>(which);
        std::string const barrier = cluster_barrier(out, target, ring);
        value const bytes = read_special(target, "cluster_nctarank", bytes_of(ring.type));
        target.line("@{} mbarrier.init.shared::cta.b64 [{}], 1;", is_first, barrier);
        target.line("@{} mbarrier.arrive.expect_tx.shared::cta.b64 _, [{}], {};", is_first, barrier,
                    target.text(bytes));
    }
    target.line("fence.mbarrier_init.release.cluster;");
    target.line("barrier.cluster.arrive.relaxed;");
}

/// One work-item writes to each workgroup. None ends before it has been written to, as it waits for all the parts.
/// Barriers of the whole cluster, which order all memory, would take a third of a softmax's time.
KERNELMILL_INLINE void share_in_cluster(emitter& out, backend& target, op::share_in_cluster const& step) {
    kernel_graph& data = out.data;
    auto const ring = data.at<coord::ring>(step.ring);
    int const bytes = bytes_of(ring.type);
    value const own = out.element_of(step.tile, 0);
    if (step.ring == data.cluster_rings.front()) {
        target.line("barrier.cluster.wait;");
    }
    std::string const parts = target.text(read_special(target, "cluster_nctarank"));
    std::string const writes = work_items_that(target, "lt", parts);
    std::string const place = target.lds_address(read_special(target, "cluster_ctarank", bytes));
    std::string const theirs = cluster_barrier(out, target, ring);
    for (std::string const& address : {place, theirs}) {
        target.line("@{1} mapa.shared::cluster.u32 {0}, {0}, %work_item;", address, writes);
    }
    target.line("@{} st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.{} [{}+{}], {}, [{}];", writes,
                bits_suffix(own.type), place, ring.first_byte, target.text(own), theirs);

    std::string const fills =
        work_items_that(target, "ge", parts, work_items_that(target, "lt", formatted("{}", most_row_parts)));
    value const beyond = out.expressions.compute(data.pool.constant(ring.type, step.beyond.as(ring.type)));
    std::string const spare = target.lds_address(read_special(target, "tid.x", bytes));
    target.line("@{} st.shared.{} [{}+{}], {};", fills, bits_suffix(own.type), spare, ring.first_byte,
                target.text(beyond));

    std::string const barrier = cluster_barrier(out, target, ring);
    std::string const again = target.add_label();
    std::string const done = target.text(target.fresh(value_type::boolean));
    target.line("{}: mbarrier.try_wait.parity.shared::cta.b64 {}, [{}], 0;", again, done, barrier);
    target.line("@!{} bra {};", done, again);
}

} // namespace kernelmill::detail::ptx
