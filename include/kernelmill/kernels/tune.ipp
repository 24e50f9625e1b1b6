#include <kernelmill/kernels/sequence.hpp>
#include <kernelmill/kernels/tune.hpp>
#include <kernelmill/tuning/search.hpp>

namespace kernelmill {

namespace detail {

template <class Operands, class Options>
struct ready_subject {
    void (*run)(device const&, Operands const&, Options const&);
    program (*prepare)(device const&, Operands const&, Options const&);
    std::vector<std::pair<std::string_view, operand Operands::*>> outputs;

    /// `dimensions_of` sees only operands that have passed the kernel's checks.
    template <class Dimensions>
    tuning_result tune(device const& where, Operands operands, Options const& options, tuning_options const& tuning,
                       tuning_problem const& problem, Dimensions const& dimensions_of) const {
        if (options.schedule != schedule{} || options.workspace.data() != nullptr || options.stream.hip() != nullptr ||
            options.stream.cuda() != nullptr) {
            fail("km::tune takes no schedule, stream or workspace in the options of {}; what is not to be searched "
                 "goes in its tuning_options",
                 problem.kernel);
        }
        Options first = options;
        first.schedule = tuning.schedule;
        prepare(device(driver_of(where).shared_from_this()), operands, first);
        // They round their weights, or what one product hands to the next, to 16 bits.
        tuning_bench bench(where, 0x1p-5);
        for (auto const& [name, member] : outputs) {
            if (operands.*member) {
                operands.*member = operand(bench.take_over(name, data_of(operands.*member), false));
            }
        }
        if constexpr (std::same_as<Operands, linear_operands>) {
            // An epilogue may store to any of these, and read it too.
            for (argument& extra : operands.extra) {
                if (view_data const* const seen = view_in(extra); seen != nullptr && seen->writable) {
                    extra = view_argument(name_of(extra), bench.take_over(name_of(extra), *seen, true));
                }
            }
        }
        tuning_subject const subject{dimensions_of(), [&](device const& owner, schedule const& chosen) {
                                         Options own = options;
                                         own.schedule = chosen;
                                         return prepared_call{
                                             prepare(owner, operands, own),
                                             [this, owner, &operands, own] { run(owner, operands, own); }};
                                     }};
        return search_and_keep(where, subject, bench, tuning, problem);
    }
};

inline std::int64_t extent_of(operand const& given, std::size_t axis) { return data_of(given).extents[axis]; }

inline std::vector<tuned_dimension> product_dimensions(std::int64_t rows, std::int64_t n, std::int64_t k) {
    return {{"row", rows}, {"n", n}, {"k", k, true}};
}

} // namespace detail

KERNELMILL_INLINE tuning_result tune(decltype(attention)& /*kernel*/, device const& where,
                                     attention_operands const& operands, attention_options const& options,
                                     tuning_options const& tuning) {
    using namespace detail;
    ready_subject<attention_operands, attention_options> const ready{
        attention, prepare_attention, {{"out", &attention_operands::out}, {"lse", &attention_operands::lse}}};
    return ready.tune(where, operands, options, tuning, attention_problem(operands, options), [&] {
        std::int64_t const keys = extent_of(operands.k, 1) * (operands.pages ? extent_of(operands.pages, 1) : 1);
        return std::vector<tuned_dimension>{{"query", extent_of(operands.q, 1)}, {"key", keys}};
    });
}

KERNELMILL_INLINE tuning_result tune(decltype(grouped_gemm)& /*kernel*/, device const& where,
                                     grouped_gemm_operands const& operands, grouped_gemm_options const& options,
                                     tuning_options const& tuning) {
    using namespace detail;
    ready_subject<grouped_gemm_operands, grouped_gemm_options> const ready{
        grouped_gemm, prepare_grouped_gemm, {{"y", &grouped_gemm_operands::y}}};
    return ready.tune(where, operands, options, tuning, grouped_gemm_problem(operands, options), [&] {
        return product_dimensions(extent_of(operands.x, 0), extent_of(operands.y, 1), extent_of(operands.x, 1));
    });
}

KERNELMILL_INLINE tuning_result tune(decltype(linear)& /*kernel*/, device const& where, linear_operands const& operands,
                                     linear_options const& options, tuning_options const& tuning) {
    using namespace detail;
    ready_subject<linear_operands, linear_options> const ready{linear, prepare_linear, {{"y", &linear_operands::y}}};
    return ready.tune(where, operands, options, tuning, linear_problem(operands, options), [&] {
        std::int64_t const n = operands.w.plain ? extent_of(operands.w.plain, 0) : operands.w.packed.n();
        return product_dimensions(extent_of(operands.x, 0), n, extent_of(operands.x, 1));
    });
}

KERNELMILL_INLINE tuning_result tune(decltype(experts)& /*kernel*/, device const& where,
                                     experts_operands const& operands, experts_options const& options,
                                     tuning_options const& tuning) {
    using namespace detail;
    ready_subject<experts_operands, experts_options> const ready{
        experts, prepare_experts, {{"y", &experts_operands::y}}};
    return ready.tune(where, operands, options, tuning, experts_problem(operands, options),
                      [&] { return product_dimensions(most_extent, most_extent, extent_of(operands.x, 1)); });
}

} // namespace kernelmill
