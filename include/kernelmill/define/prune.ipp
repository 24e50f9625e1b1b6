#include <kernelmill/define/prune.hpp>
#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

/// Where `node` holds the index of a tensor, if it can; the index is -1 where it names none.
inline int* tensor_place(term_node& node) {
    if (auto* tensor = held_if<term::tensor>(node.kind)) {
        return &tensor->index;
    }
    if (auto* picked = held_if<term::gather>(node.kind)) {
        return &picked->tensor;
    }
    auto* place = held_if<term::place>(node.kind);
    return place != nullptr ? &place->tensor : nullptr;
}

class definition_pruner {
public:
    explicit definition_pruner(definition const& source)
        : source_(source), tensors_(source.tensors.size(), unused), scalars_(source.scalars.size(), unused),
          dimensions_(source.dimensions.size(), unused), terms_(source.terms.size()) {}

    definition prune() && {
        lean_vector<term_id> const live = mark_used();
        kept_.name = source_.name;
        kept_.passes = source_.passes;
        keep_used(source_.tensors, tensors_, kept_.tensors);
        keep_used(source_.scalars, scalars_, kept_.scalars);
        for (tensor_declaration& tensor : kept_.tensors) {
            renumber(tensor.dimensions);
            tensor.indexed = tensor.spread = 0;
        }
        for (term_id const term : live) {
            terms_[term.index] = kept_.terms.add(renumbered(source_.terms[term]));
        }
        for (store_declaration store : source_.stores) {
            store.tensor = tensors_[store.tensor];
            renumber(store.value);
            renumber(store.spanned);
            for (indexed_axis& axis : store.axes) {
                renumber(axis.place);
            }
            renumber_axes(store.axes, store.tensor);
            kept_.stores.push_back(store);
        }
        if (source_.program) {
            keep_program();
        }
        return std::move(kept_);
    }

private:
    static constexpr int unused = -1;

    lean_vector<term_id> mark_used() {
        lean_vector<term_id> roots;
        for (store_declaration const& store : source_.stores) {
            tensors_[store.tensor] = 0;
            roots.push_back(store.value);
            for (indexed_axis const axis : store.axes) {
                roots.push_back(axis.place);
            }
        }
        if (source_.program) {
            for_each_statement(source_.program->body, [&](statement const& next) {
                roots.insert(roots.end(), {next.target, next.value, next.end});
            });
        }
        lean_vector<term_id> live = terms_under(source_, roots);
        for (term_id const term : live) {
            term_node node = source_.terms[term];
            if (int const* tensor = tensor_place(node); tensor != nullptr && *tensor >= 0) {
                tensors_[*tensor] = 0;
            } else if (auto const* scalar = held_if<term::scalar>(node.kind)) {
                scalars_[scalar->index] = 0;
            }
        }
        return live;
    }

    template <class Row>
    static void keep_used(lean_vector<Row> const& all, lean_vector<int>& places, lean_vector<Row>& kept) {
        for (std::size_t index = 0; index < all.size(); ++index) {
            if (places[index] != unused) {
                places[index] = static_cast<int>(kept.size());
                kept.push_back(all[index]);
            }
        }
    }

    void renumber(term_id& term) const { term = term ? terms_[term.index] : term; }

    void renumber_dimension(int& dimension) {
        if (dimension < 0) {
            return;
        }
        if (dimensions_[dimension] == unused) {
            dimensions_[dimension] = static_cast<int>(kept_.dimensions.size());
            kept_.dimensions.push_back(source_.dimensions[dimension]);
        }
        dimension = dimensions_[dimension];
    }

    void renumber(dimension_list& dimensions) {
        for (int& dimension : dimensions) {
            renumber_dimension(dimension);
        }
    }

    void renumber_axes(indexed_axes& axes, int tensor) {
        for (indexed_axis& axis : axes) {
            renumber_dimension(axis.dimension);
            if (tensor >= 0) {
                kept_.tensors[tensor].indexed |= only(axis.dimension);
                kept_.tensors[tensor].spread |= kept_.terms[axis.place].dimensions != 0 ? only(axis.dimension) : 0;
            }
        }
    }

    term_node renumbered(term_node node) {
        for (term_id* operand : operand_places(node)) {
            renumber(*operand);
        }
        if (int* tensor = tensor_place(node); tensor != nullptr && *tensor >= 0) {
            *tensor = tensors_[*tensor];
        }
        if (auto* scalar = held_if<term::scalar>(node.kind)) {
            scalar->index = scalars_[scalar->index];
        } else if (auto* sum = held_if<term::contraction>(node.kind)) {
            renumber_dimension(sum->dimension);
        } else if (auto* folded = held_if<term::reduction>(node.kind)) {
            renumber_dimension(folded->dimension);
        } else if (auto* in_blocks = held_if<term::block_reduction>(node.kind)) {
            renumber_dimension(in_blocks->dimension);
        } else if (auto* place = held_if<term::place>(node.kind)) {
            renumber_dimension(place->dimension);
        } else if (auto* picked = held_if<term::gather>(node.kind)) {
            renumber_axes(picked->axes, picked->tensor);
        }
        for (dimension_set rest = std::exchange(node.dimensions, 0); rest != 0; rest &= rest - 1) {
            int dimension = std::countr_zero(rest);
            renumber_dimension(dimension);
            node.dimensions |= only(dimension);
        }
        return node;
    }

    /// Variables keep their numbers. One that is not used loses its dimensions.
    void keep_program() {
        tile_program program = *source_.program;
        lean_vector<bool> used(program.variables.size());
        for (term_node const& node : kept_.terms) {
            if (int const index = accessed_variable(node); index >= 0) {
                used[index] = true;
            }
        }
        for (std::size_t index = 0; index < used.size(); ++index) {
            dimension_list& dimensions = program.variables[index].dimensions;
            dimensions = used[index] ? dimensions : dimension_list{};
            renumber(dimensions);
            int& earlier_of = program.variables[index].earlier_of;
            earlier_of = used[index] ? earlier_of : -1;
        }
        renumber(program.grid);
        for_each_statement(program.body, [&](statement& next) {
            renumber(next.target);
            renumber(next.value);
            renumber(next.end);
            renumber_dimension(next.dimension);
            renumber_dimension(next.along);
        });
        program.outline = outline_program(kept_, program);
        kept_.program = std::make_shared<tile_program const>(std::move(program));
    }

    definition const& source_;
    definition kept_;
    /// The new place of each old one.
    lean_vector<int> tensors_;
    lean_vector<int> scalars_;
    lean_vector<int> dimensions_;
    lean_vector<term_id> terms_;
};

KERNELMILL_INLINE definition pruned(definition const& source) { return definition_pruner(source).prune(); }

KERNELMILL_INLINE tensor_set contracted_tensors(definition const& source) {
    if (source.program ||
        ranges::any_of(source.stores, [](store_declaration const& store) { return !store.axes.empty(); })) {
        return ~tensor_set{0};
    }
    lean_vector<term_id> sums = source.terms.ids();
    erase_if(sums, [&](term_id term) { return !holds<term::contraction>(source.terms[term].kind); });
    tensor_set found = 0;
    for (term_id const term : terms_under(source, sums)) {
        if (auto const* tensor = held_if<term::tensor>(source.terms[term].kind)) {
            found |= tensor_set{1} << tensor->index;
        }
    }
    for (std::size_t index = 0; index < source.tensors.size(); ++index) {
        found |= source.tensors[index].indexed != 0 ? tensor_set{1} << index : 0;
    }
    return found;
}

} // namespace kernelmill::detail
