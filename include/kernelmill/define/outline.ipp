#include <kernelmill/define/outline.hpp>
#include <kernelmill/define/prune.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

KERNELMILL_INLINE bool reduces_rows(definition const& source, term::reduction const& folded) {
    auto const first = ranges::find_if(source.tensors, [&](tensor_declaration const& tensor) {
        return (source.terms[folded.operand].dimensions & ~set_of(tensor.dimensions)) == 0;
    });
    return first == source.tensors.end() || first->dimensions.back() == folded.dimension;
}

KERNELMILL_INLINE void add_product(kernel_outline& outline, lean_vector<std::pair<term_id, int>>& operands,
                                   definition const& source, term::contraction const& sum) {
    auto const operand = [&](term_id input) {
        auto const place = ranges::find(operands, std::pair{input, sum.dimension}) - operands.begin();
        if (place == std::ssize(operands)) {
            operands.emplace_back(input, sum.dimension);
            auto const* whole = held_if<term::tensor>(source.terms[input].kind);
            int const narrow = narrow_source(source, input, sum.dimension);
            int const tensor = whole != nullptr ? whole->index : narrow;
            outline.operands.push_back({source.terms[input].type, source.terms[input].dimensions, sum.dimension, tensor,
                                        tensor >= 0 ? source.tensors[tensor].dimensions.back() : -1, tensor < 0,
                                        narrow >= 0 ? source.tensors[narrow].bits() : 0});
        }
        return static_cast<int>(place);
    };
    outline.products.push_back({operand(sum.left), operand(sum.right), sum.block, sum.promoted});
}

KERNELMILL_INLINE reduced_blocks blocks_reduced_by(definition const& source, lean_vector<term_id> const& terms) {
    reduced_blocks blocks{};
    for (term_id const which : terms) {
        if (auto const* folded = held_if<term::block_reduction>(source.terms[which].kind)) {
            blocks.at(folded->dimension) = std::max(blocks.at(folded->dimension), folded->block);
        }
    }
    return blocks;
}

inline void note_traffic(kernel_outline& outline, definition const& source) {
    std::size_t largest_rank = 0;
    for (tensor_declaration const& tensor : source.tensors) {
        if (std::pair{tensor.dimensions.size(), bytes_of(tensor.type)} >
            std::pair{largest_rank, outline.element_bytes}) {
            largest_rank = tensor.dimensions.size();
            outline.element_bytes = bytes_of(tensor.type);
        }
        if (!outline.output.empty() && tensor.dimensions.contains(outline.output.back()) &&
            tensor.dimensions.back() != outline.output.back() && outline.output.contains(tensor.dimensions.back())) {
            outline.transposed = tensor.dimensions.back();
        }
    }
    // Only what a reduction reads is held; the rest streams past the store.
    lean_vector<bool> reduced(source.terms.size());
    int registers = 0;
    for (term_id which{source.terms.size()}; outline.reduced >= 0 && which.index-- > 0;) {
        term_node node = source.terms[which];
        bool const reads = holds<term::tensor>(node.kind) || holds<term::gather>(node.kind);
        if (reads && reduced[which.index] && (node.dimensions & only(outline.reduced)) != 0) {
            registers += std::max(1, bytes_of(node.type) / 4);
        }
        for (term_id const* operand : operand_places(node)) {
            reduced[operand->index] =
                reduced[operand->index] || reduced[which.index] || holds<term::reduction>(node.kind);
        }
    }
    outline.row_registers = std::max(1, registers);
}

KERNELMILL_INLINE kernel_outline outline_of(definition const& source) {
    kernel_outline outline;
    for (std::string const& name : source.dimensions) {
        outline.dimensions.push_back(name);
    }
    outline.output = source.stores.at(0).spanned;
    outline.sides = source.sides;
    outline.blocks = blocks_reduced_by(source, source.terms.ids());
    for (store_declaration const& store : source.stores) {
        if (tensor_declaration const& output = source.tensors[store.tensor];
            output.bits() < 8 && !output.dimensions.empty()) {
            int& unit = outline.packing.at(output.dimensions.back());
            unit = std::max(unit, packing_unit(output.type));
        }
    }
    for (tensor_declaration const& tensor : source.tensors) {
        for (int const number : tensor.dimensions) {
            int const unit = number == tensor.dimensions.back() && !tensor.unpacked ? packing_unit(tensor.type) : 1;
            // Tiles may straddle blocks of any other size.
            int const block = tensor.block_along(number);
            outline.periods.at(number) =
                std::max(outline.periods.at(number), (block == 1 || is_reducible_block(block) ? block : 2) * unit);
        }
    }

    lean_vector<std::pair<term_id, int>> operands;
    for (term_node const& node : source.terms) {
        if (auto const* sum = held_if<term::contraction>(node.kind)) {
            add_product(outline, operands, source, *sum);
        } else if (auto const* folded = held_if<term::reduction>(node.kind)) {
            outline.reduces_rows = outline.reduced < 0 ? reduces_rows(source, *folded) : outline.reduces_rows;
            outline.reduced = folded->dimension;
        }
    }
    note_traffic(outline, source);
    return outline;
}

} // namespace kernelmill::detail
