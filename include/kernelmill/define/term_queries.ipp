#include <kernelmill/define/term_queries.hpp>
#include <kernelmill/expr/kinds.hpp>

#include <algorithm>

namespace kernelmill::detail {

KERNELMILL_INLINE bounded_vector<term_id*, 4> operand_places(term_node& node) {
    bounded_vector<term_id*, 4> places;
    if (auto* conversion = held_if<term::cast>(node.kind)) {
        places = {&conversion->operand};
    } else if (auto* sum = held_if<term::contraction>(node.kind)) {
        places = {&sum->left, &sum->right};
        for (term_id* scales : {&sum->left_scales, &sum->right_scales}) {
            if (*scales) {
                places.push_back(scales);
            }
        }
    } else if (auto* folded = held_if<term::reduction>(node.kind)) {
        places = {&folded->operand};
    } else if (auto* in_blocks = held_if<term::block_reduction>(node.kind)) {
        places = {&in_blocks->operand};
    } else if (auto* applied = held_if<term::apply>(node.kind)) {
        for (term_id& operand : applied->operands) {
            places.push_back(&operand);
        }
    } else if (auto* picked = held_if<term::gather>(node.kind)) {
        for (indexed_axis& axis : picked->axes) {
            places.push_back(&axis.place);
        }
    }
    return places;
}

KERNELMILL_INLINE int accessed_tensor(term_node const& node) {
    auto const* tensor = held_if<term::tensor>(node.kind);
    auto const* picked = held_if<term::gather>(node.kind);
    return tensor != nullptr ? tensor->index : picked != nullptr ? picked->tensor : -1;
}

KERNELMILL_INLINE int accessed_variable(term_node const& node) {
    auto const* held = held_if<term::variable>(node.kind);
    auto const* picked = held_if<term::gather>(node.kind);
    return held != nullptr ? held->index : picked != nullptr ? picked->variable : -1;
}

KERNELMILL_INLINE lean_vector<term_id> terms_under(definition const& source, lean_vector<term_id> const& roots,
                                                   bool element_wise) {
    lean_vector<term_id> found;
    // The latest first, so that the time does not depend on the terms that are not reached.
    lean_vector<term_id> waiting = roots;
    std::make_heap(waiting.begin(), waiting.end());
    while (!waiting.empty()) {
        std::pop_heap(waiting.begin(), waiting.end());
        term_id const next = waiting.back();
        waiting.pop_back();
        if (!next || (!found.empty() && found.back() == next)) {
            continue;
        }
        found.push_back(next);
        term_node node = source.terms[next];
        if (!element_wise || !is_among(kind_set<term::contraction, term::reduction>{}, node.kind)) {
            for (term_id const* operand : operand_places(node)) {
                waiting.push_back(*operand);
                std::push_heap(waiting.begin(), waiting.end());
            }
        }
    }
    return {found.rbegin(), found.rend()};
}

KERNELMILL_INLINE int cell_of(term_node const& node) {
    int const tensor = accessed_tensor(node);
    return tensor >= 0 ? static_cast<int>(most_variables) + tensor : accessed_variable(node);
}

KERNELMILL_INLINE dimension_set reduced_dimensions(term_node const& node) {
    auto const* sum = held_if<term::contraction>(node.kind);
    auto const* folded = held_if<term::reduction>(node.kind);
    return sum != nullptr ? only(sum->dimension) : folded != nullptr ? only(folded->dimension) : 0;
}

KERNELMILL_INLINE int narrow_source(definition const& source, term_id operand, int summed) {
    int found = -1;
    for (term_id const which : terms_under(source, {operand})) {
        term_node const& node = source.terms[which];
        if ((node.dimensions & only(summed)) == 0) {
            continue;
        }
        if (accessed_variable(node) >= 0 || reduced_dimensions(node) != 0 || holds<term::block_reduction>(node.kind)) {
            return -1;
        }
        int const index = accessed_tensor(node);
        if (found < 0 && index >= 0 && node.dimensions == source.terms[operand].dimensions) {
            tensor_declaration const& tensor = source.tensors[index];
            found = can_be_unpacked(tensor.bits()) && !tensor.has_blocks() && tensor.dimensions.back() == summed ? index
                                                                                                                 : -1;
        }
    }
    return is_narrow_float(source.terms[operand].type) ? found : -1;
}

} // namespace kernelmill::detail
