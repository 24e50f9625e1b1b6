#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/schedule/narrow_products.hpp>
#include <kernelmill/schedule/product_support.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE bool narrow_products(definition& source, target_info const& gpu) {
    auto const narrow = [&](term_id operand) {
        auto const* widening = held_if<term::cast>(source.terms[operand].kind);
        bool const is_exact = widening != nullptr && widening->how == conversion::plain &&
                              is_small_float(source.terms[widening->operand].type) &&
                              source.terms[widening->operand].type != element_type::e8m0;
        return is_exact ? widening->operand : operand;
    };
    bool changed = false;
    for (term_id const which : source.terms.ids()) {
        auto* sum = held_if<term::contraction>(source.terms[which].kind);
        if (sum == nullptr || sum->promoted == 0) {
            continue;
        }
        term::contraction narrowed = *sum;
        narrowed.left = narrow(sum->left);
        narrowed.right = narrow(sum->right);
        if (narrowed != *sum && find_instruction(gpu, types_of(source, narrowed), 0) != nullptr) {
            *sum = narrowed;
            changed = true;
        }
    }
    if (changed && source.program) {
        tile_program program = *source.program;
        program.outline = outline_program(source, program);
        source.program = std::make_shared<tile_program const>(std::move(program));
    }
    return changed;
}

} // namespace kernelmill::detail
