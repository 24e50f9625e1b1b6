#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/runtime/caches/tuned_definitions.hpp>
#include <kernelmill/schedule/choose_tiling.hpp>
#include <kernelmill/tuning/definition_subject.hpp>

namespace kernelmill::detail {

/// Hopper adds the products of small floats in 14 bits. A tile program may round a value to 16 bits that depends on its
/// tiles, as attention does its weights.
inline double reordering_of(definition const& source) {
    type_set types = 0;
    bool multiplies_small = false;
    for (term_node const& node : source.terms) {
        types |= just(node.type);
        auto const* const sum = held_if<term::contraction>(node.kind);
        multiplies_small = multiplies_small || (sum != nullptr && is_small_float(source.terms[sum->left].type));
    }
    bool const rounds_early = source.program && (types & (just(element_type::f16) | just(element_type::bf16))) != 0;
    return multiplies_small                                                         ? 0x1p-7
           : rounds_early                                                           ? 0x1p-5
           : (types & (float_types | small_float_types)) == just(element_type::f64) ? 0x1p-36
                                                                                    : 0x1p-10;
}

inline bool reads_output(definition const& source, store_declaration const& store) {
    // The statements of a tile program may update it.
    return source.program || store.how != update::replace || ranges::any_of(source.terms, [&](term_node const& node) {
               auto const* const whole = held_if<term::tensor>(node.kind);
               auto const* const picked = held_if<term::gather>(node.kind);
               return (whole != nullptr && whole->index == store.tensor) ||
                      (picked != nullptr && picked->tensor == store.tensor);
           });
}

KERNELMILL_INLINE definition_subject::definition_subject(definition source, program_generator generator,
                                                         device const& where, schedule const& wanted,
                                                         std::span<argument const> arguments)
    : kernel(std::move(source)), bench(where, reordering_of(kernel.source)),
      arguments_(arguments.begin(), arguments.end()) {
    definition const& defined = kernel.source;
    extents_ = bound_call(kernel, arguments, &driver_of(where)).extents();
    if (is_empty(defined, extents_)) {
        fail("there is nothing to tune: the outputs of \"{}\" have no elements", defined.name);
    }
    program const untuned = plan_launch(defined, generator, where.target(), wanted, arguments).code;
    for (store_declaration const& store : defined.stores) {
        std::string const& name = defined.tensors[store.tensor].name;
        argument& given = *ranges::find_if(arguments_, [&](argument const& next) { return name_of(next) == name; });
        view_data const own = bench.take_over(name, *view_in(given), reads_output(defined, store));
        start_view(given, name) = own;
    }
    kernel_outline const outline = outline_of(defined);
    bool const is_product = !defined.program && untuned.steps().size() == 1 && !outline.products.empty();
    for (int number = 0; std::string const& name : defined.dimensions) {
        if (extents_.at(number) > 1 && untuned.schedule().tile_of(name) != 0 &&
            (binding_tiles(defined) & only(number)) == 0) {
            subject.dimensions.push_back(
                {name, extents_.at(number), is_product && number == summed_dimension(outline)});
        }
        ++number;
    }
    subject.prepare = [this, generator](device const& owner, schedule const& chosen) {
        executable const code(kernel.source, generator, owner, chosen);
        return prepared_call{code.prepare(arguments_), [this, code] { code(arguments_); }};
    };
    if (is_product) {
        subject.estimate = [this, outline, gpu = driver_of(where).identity().described()](schedule const& chosen) {
            tiling_choice const choice = choose_tiling(outline, gpu, chosen, &extents_);
            per_dimension<std::int64_t> extents;
            extents.fill(1);
            std::copy_n(extents_.begin(), outline.dimensions.size(), extents.begin());
            return choice.refused || !choice.tiling.is_plain_product
                       ? 0
                       : product_model(outline, gpu, choice.tiling).cycles(extents);
        };
    }
}

} // namespace kernelmill::detail
