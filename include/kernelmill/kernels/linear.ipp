#include <kernelmill/kernels/linear.hpp>
#include <kernelmill/kernels/weights/matrix.hpp>

namespace kernelmill {

namespace detail {

struct linear_kind {
    element_type x{};
    matrix_kind w;
    element_type y{};
    std::optional<element_type> bias;
    std::optional<matrix_kind> up;
    linear_epilogue epilogue;

    dynamic define() const {
        dynamic kernel(epilogue.define != nullptr ? epilogue.name : "linear");
        auto const row = dynamic::dim("row");
        auto const n = dynamic::dim("n");
        dynamic::value const rows = kernel.tensor("x", x, {row, dynamic::dim("k")});
        auto const times = [&](matrix_kind const& kind, std::string const& name) {
            matrix_product const product = times_matrix(kernel, rows, kind, name, {});
            return product.finished(product.sums);
        };
        dynamic::value sums = times(w, "w");
        sums = bias ? sums + cast(element_type::f32, kernel.tensor("bias", *bias, {n})) : sums;
        sums = up ? silu(sums) * times(*up, "up") : sums;
        if (epilogue.define != nullptr) {
            epilogue.define(kernel, sums, epilogue.given);
        } else {
            kernel.store(kernel.tensor("y", y, {row, n}), cast(y, sums));
        }
        return kernel;
    }

    bool operator==(linear_kind const&) const = default;
};

inline bound_matrix bind_linear_weights(device const& where, std::string const& name, matrix_operand const& given,
                                        view_data const& x) {
    if (!given.plain) {
        return bind_packed(where, name, given.packed, x.type, x.extents[0], false);
    }
    view_data const& w = required("km::linear", name, given.plain, "n, k", just(x.type));
    return {{.type = w.type, .multiplied = w.type}, 1, w.extents[0], w.extents[1], {view_argument(name, w)}};
}

inline bool have_one_order(packed_weights const& one, packed_weights const& other) {
    auto const order_of = [](packed_weights const& weights) {
        return weights ? std::span<i32 const>(storage_of(weights)->order_on_host) : std::span<i32 const>{};
    };
    return std::ranges::equal(order_of(one), order_of(other));
}

inline launch_sequence queue_linear(device const& where, linear_operands const& operands,
                                    linear_options const& options) {
    view_data const& x = required("km::linear", "x", operands.x, "row, k", model_floats);
    bound_matrix w = bind_linear_weights(where, "w", operands.w, x);
    if (x.extents[1] != w.k) {
        fail("km::linear's weights have k = {}, but x has {} columns", w.k, x.extents[1]);
    }
    linear_kind kind{x.type, std::move(w.kind), {}, {}, {}, options.epilogue};
    if (operands.up) {
        bound_matrix const up = bind_linear_weights(where, "up", operands.up, x);
        if (up.n != w.n || up.k != w.k) {
            fail("km::linear's w is {} x {}, but up is {} x {}", w.n, w.k, up.n, up.k);
        }
        if (!have_one_order(operands.w.packed, operands.up.packed)) {
            fail("km::linear's w and up have their places along k in different orders, as from two g_idx");
        }
        kind.up = up.kind;
        w.arguments.insert(w.arguments.end(), up.arguments.begin(), up.arguments.end());
    }
    if (options.epilogue.define == nullptr) {
        view_data const& y = required("km::linear", "y", operands.y, "row, n", model_floats);
        if (y.extents[1] != w.n) {
            fail("km::linear's weights have n = {}, but y has {} columns", w.n, y.extents[1]);
        }
        if (!operands.extra.empty()) {
            fail("km::linear has extra operands, but no epilogue");
        }
        kind.y = y.type;
        w.arguments.push_back(view_argument("y", y));
    } else if (operands.y) {
        fail("km::linear's epilogue stores in place of y; leave y out, and give its tensors as extra operands");
    }
    if (operands.bias) {
        view_data const& bias = required("km::linear", "bias", operands.bias, "n", model_floats);
        kind.bias = bias.type;
        w.arguments.push_back(view_argument("bias", bias));
    }
    launch_sequence launches(where, on(options.stream, options.workspace));
    w.arguments.push_back(view_argument("x", in_order_of(launches, operands.w.packed, x)));
    w.arguments.insert(w.arguments.end(), operands.extra.begin(), operands.extra.end());
    launches.add(kind, with_fused_multiply_adds(options.schedule), std::move(w.arguments));
    launches.mark_main();
    return launches;
}

} // namespace detail

KERNELMILL_INLINE void linear(device const& where, linear_operands const& operands, linear_options const& options) {
    detail::with_tuned_schedule(where, operands, options, detail::linear_problem, detail::queue_linear).finish(true);
}

KERNELMILL_INLINE program prepare_linear(device const& where, linear_operands const& operands,
                                         linear_options const& options) {
    return detail::with_tuned_schedule(where, operands, options, detail::linear_problem, detail::queue_linear)
        .finish(false)
        .value();
}

} // namespace kernelmill
