// Cuts every move into pieces of one instruction each, and walks the coordinate graph for their addresses and masks.
#pragma once

#include <kernelmill/analysis/coordinate_walk.hpp>
#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/passes/indexing/index_planner.hpp>
#include <kernelmill/passes/resources/place_releases.hpp>
#include <kernelmill/support/config.hpp>

namespace kernelmill::detail {

/// Where an operation stands.
struct index_context {
    bool fused = false;
    bool in_loop = false;
    dimension_set divergent = 0;
    /// Registers are then too scarce to keep offsets in, but for those of windows and of scales.
    bool among_multiplies = false;
    /// Those have no sums, and so do have room.
    bool in_producers = false;
};

/// Gives the operations of one body their plans, and resolves their expressions.
class body_indexer {
public:
    body_indexer(kernel_graph& data, coordinate_walk walk, index_context context)
        : data_(data), walk_(std::move(walk)), context_(context) {}

    KERNELMILL_INLINE body_indexer inside(op_id nesting) const;

    KERNELMILL_INLINE void operator()(op::load& load);
    KERNELMILL_INLINE void operator()(op::store& store);
    KERNELMILL_INLINE void operator()(op::lds_load& load);
    KERNELMILL_INLINE void operator()(op::lds_store& store);
    KERNELMILL_INLINE void operator()(op::relayout& move);
    KERNELMILL_INLINE void operator()(op::assign& assign);
    KERNELMILL_INLINE void operator()(op::tensor_copy& copy);
    KERNELMILL_INLINE void operator()(op::direct_copy& copy);
    KERNELMILL_INLINE void operator()(op::gather_copy& copy);
    KERNELMILL_INLINE void operator()(op::cache_prefetch& hint);
    KERNELMILL_INLINE void operator()(op::start_multiply& product);
    KERNELMILL_INLINE void operator()(op::open_window& open);
    KERNELMILL_INLINE void operator()(op::advance_window& advance);
    void operator()(op::check& test) { test.places = plan_messages(test.condition, test.site); }
    void operator()(op::print& shown) { shown.places = plan_messages(shown.tile, shown.site); }

    void operator()(op::for_loop& loop) {
        resolve(loop.first);
        resolve(loop.end);
    }
    void operator()(op::binding auto& bound) { resolve(bound.value); }
    void operator()(std::derived_from<op::saved_sums> auto& saved) { saved.exists = holds_elements(saved.tile); }
    void operator()(op::slot_stepping auto& step) {
        resolve(step.sequence);
        resolve(step.when);
    }

    template <class Kind>
    static constexpr bool has = requires(body_indexer& indexer, Kind& kind) { indexer(kind); };

private:
    void resolve(expr& value) { value = value ? walk_.resolve(value).root : value; }
    KERNELMILL_INLINE plan_id plan_messages(coordinate_id tile, int site);
    KERNELMILL_INLINE expr holds_elements(coordinate_id tile);
    index_planner planner() const { return {data_, walk_, context_.divergent}; }

    kernel_graph& data_;
    coordinate_walk walk_;
    index_context context_;
};

struct compute_indices : pass {
    static constexpr std::string_view name = "compute_indices";
    using after = kind_set<place_releases>;

    template <class Kinds>
    static void apply(kernel_graph& data) {
        index_body<kinds_in<Kinds, body_indexer>>(
            data, data.root, {data, coordinate_walk(data), {.among_multiplies = data.accumulator_registers() != 0}});
    }

private:
    template <class Kinds>
    static void index_body(kernel_graph& data, body_id body, body_indexer&& indexer) {
        for (op_id const which : data.bodies[body]) {
            if (is_among(Kinds{}, data.operations[which])) {
                visit_kinds(Kinds{}, data.operations[which], [&](auto step) {
                    indexer(step);
                    data.operations[which] = operation(step);
                });
            }
            if (body_id const nested = data.body_of(which)) {
                index_body<Kinds>(data, nested, indexer.inside(which));
            }
        }
    }
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/passes/indexing/compute_indices.ipp>
#endif
