#include <kernelmill/kernels/weights/matrix.hpp>

namespace kernelmill::detail {

/// A block of 1 is the dimension itself.
inline dynamic::dimension in_blocks(int size, std::string_view name) {
    return size > 1 ? blocks(size, dynamic::dim(name)) : dynamic::dim(name);
}

inline dynamic::value decoded(matrix_kind const& kind, weight_values const& values) {
    using enum element_type;
    dynamic::value const numbers = kind.format.decode(values);
    if (numbers.type() != values.type) {
        fail("the weights' decoder returns {}, but it must return the type that it is given, here {}",
             name_of(numbers.type()), name_of(values.type));
    }
    if (kind.format.scales.empty()) {
        return cast(kind.multiplied, numbers);
    }
    dynamic::value const& scales = values[kind.format.scales];
    int const block = ranges::find(kind.format.planes, kind.format.scales, &weight_format::plane::name)->block;
    if (kind.has_few_rows && kind.multiplied == bf16 && kind.arithmetic == f32 && block % 32 == 0) {
        // The numbers need no rounding, which would take most of the time.
        return scaled(reinterpret(bf16, reinterpret(u32, numbers) >> 16), scales);
    }
    return cast(kind.multiplied, numbers * cast(kind.arithmetic, scales));
}

KERNELMILL_INLINE matrix_product times_matrix(dynamic& kernel, dynamic::value const& x, matrix_kind const& kind,
                                              std::string const& name, std::optional<dynamic::value> const& group) {
    using enum element_type;
    dynamic::dimension const n = dynamic::dim("n");
    dynamic::dimension const k = dynamic::dim("k");
    auto const tensor = [&](std::string const& part, element_type type, std::vector<dynamic::dimension> axes) {
        if (!group) {
            return kernel.tensor(name + part, type, axes);
        }
        axes.insert(axes.begin(), dynamic::dim("group"));
        return gather(kernel.tensor(name + part, type, axes), {axes[0] = *group});
    };
    if (!kind.is_packed()) {
        dynamic::value const values = tensor("", kind.type, {n, k});
        return {contract(f32, x,
                         kind.scale_block == 0 ? values
                                               : scaled(values, tensor("_scales", kind.scale_type,
                                                                       {in_blocks(kind.scale_rows, "n"),
                                                                        in_blocks(kind.scale_block, "k")})),
                         k)};
    }
    weight_values values{kind.arithmetic, kernel.index(k), {}};
    for (weight_format::plane const& plane : kind.format.planes) {
        dynamic::dimension const columns = in_blocks(plane.block, "k");
        values.planes.emplace_back(plane.name,
                                   tensor('.' + plane.name, plane.type,
                                          plane.is_turned() ? std::vector{columns, n} : std::vector{n, columns}));
    }
    dynamic::value const sums = contract(f32, cast(kind.multiplied, x), decoded(kind, values), k);
    return {sums, kind.format.has_factors ? std::optional{tensor(" factors", f32, {})} : std::nullopt};
}

KERNELMILL_INLINE bound_matrix bind_packed(device const& where, std::string const& name, packed_weights const& weights,
                                           element_type x, std::int64_t rows, bool is_grouped) {
    using enum element_type;
    bound_matrix made{{}, weights.groups(), weights.n(), weights.k()};
    weight_storage const& storage = *storage_of(weights);
    if (!is_grouped && storage.groups != 1) {
        fail("the packed weights \"{}\" have {} groups; use km::grouped_gemm", name, storage.groups);
    }
    if (x != f16 && x != bf16 && x != f32) {
        fail("packed weights multiply f16, bf16 or f32, and not {}", name_of(x));
    }
    made.kind.format = storage.format;
    made.kind.multiplied = x == f16 && !storage.format.suits_f16 ? f32 : x;
    made.kind.arithmetic =
        (describe(where.target()).paired_floats & just(made.kind.multiplied)) != 0 ? made.kind.multiplied : f32;
    made.kind.has_few_rows =
        made.kind.arithmetic != made.kind.multiplied && rows <= 32 * storage.groups / (is_grouped ? 2 : 1);
    for (std::size_t index = 0; index < storage.planes.size(); ++index) {
        view_data const& plane = storage.planes[index];
        made.arguments.push_back(view_argument(name + '.' + storage.format.planes[index].name,
                                               is_grouped ? plane : rearranged(plane, {1, 2})));
    }
    made.arguments.emplace_back(name + " factors", is_grouped ? view(storage.factors, {storage.factors.size()})
                                                              : view(storage.factors, {}));
    return made;
}

KERNELMILL_INLINE bound_matrix bind_groups(device const& where, std::string_view kernel, std::string const& name,
                                           matrix_operand const& given, operand const& scales, std::int64_t block,
                                           element_type x, std::int64_t rows) {
    if (given.packed && scales) {
        fail("{}'s {} is packed, and so has its own scales", kernel, name);
    }
    if (given.packed) {
        return bind_packed(where, name, given.packed, x, rows, true);
    }
    view_data const& values = required(kernel, name, given.plain, "group, n, k",
                                       scales ? block_scaled_types : matrix_types & ~just(element_type::i8));
    bound_matrix made{{.type = values.type, .multiplied = values.type},
                      values.extents[0],
                      values.extents[1],
                      values.extents[2],
                      {view_argument(name, values)}};
    if (scales) {
        view_data const& seen = required(kernel, name + "_scales", scales, "group, n or its blocks, blocks of k",
                                         float_types | small_float_types);
        made.kind.scale_type = seen.type;
        made.kind.scale_block = static_cast<int>(block);
        made.kind.scale_rows = seen.extents[1] == made.n ? 1 : made.kind.scale_block;
        made.arguments.push_back(view_argument(name + "_scales", seen));
    }
    return made;
}

struct reordering_kind {
    element_type type{};

    dynamic define() const {
        dynamic kernel("reorder");
        auto const row = dynamic::dim("row");
        auto const k = dynamic::dim("k");
        auto const place = dynamic::dim("place");
        kernel.store(
            kernel.tensor("ordered", type, {row, place}),
            gather(kernel.tensor("x", type, {row, k}), {k = kernel.tensor("order", element_type::i32, {place})}));
        return kernel;
    }
    bool operator==(reordering_kind const&) const = default;
};

KERNELMILL_INLINE view_data in_order_of(launch_sequence& launches, packed_weights const& weights, view_data const& x) {
    if (!weights || storage_of(weights)->order.empty()) {
        return x;
    }
    view_data const ordered = launches.scratch(x.type, x.extents);
    launches.add(reordering_kind{x.type}, {},
                 {view_argument("x", x),
                  view_argument("ordered", ordered),
                  {"order", view(storage_of(weights)->order, {x.extents[1]})}});
    return ordered;
}

} // namespace kernelmill::detail
