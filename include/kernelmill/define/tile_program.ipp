#include <kernelmill/define/prune.hpp>
#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>
#include <bit>

namespace kernelmill::detail {

KERNELMILL_INLINE lean_vector<term_id> terms_read_by(definition const& source, statement const& reader) {
    lean_vector<term_id> roots{reader.value, reader.end};
    if (auto const* picked = reader.target ? held_if<term::gather>(source.terms[reader.target].kind) : nullptr) {
        for (indexed_axis const axis : picked->axes) {
            roots.push_back(axis.place);
        }
    }
    return terms_under(source, roots);
}

KERNELMILL_INLINE lean_vector<int> earlier_variables(definition const& source, lean_vector<statement> const& rule) {
    lean_vector<term_id> roots(rule.size());
    ranges::transform(rule, roots.begin(), &statement::value);
    lean_vector<int> found;
    for (term_id const which : terms_under(source, roots)) {
        if (int const index = accessed_variable(source.terms[which]);
            index >= 0 && source.program->variables[index].earlier_of >= 0) {
            found.push_back(index);
        }
    }
    return found;
}

KERNELMILL_INLINE dimension_set direct_dimensions(definition const& source, term_id access) {
    auto const* picked = held_if<term::gather>(source.terms[access].kind);
    if (picked == nullptr) {
        return source.terms[access].dimensions;
    }
    dimension_set direct = set_of(picked->tensor >= 0 ? source.tensors[picked->tensor].dimensions
                                                      : source.program->variables[picked->variable].dimensions);
    for (indexed_axis const axis : picked->axes) {
        direct &= ~only(axis.dimension);
    }
    return direct;
}

class program_outliner {
public:
    program_outliner(definition const& source, tile_program const& program) : source_(source), program_(program) {}

    program_outline outline() && {
        for (tensor_declaration const& tensor : source_.tensors) {
            found_.sized |= set_of(tensor.dimensions);
            note_shape(axes_of(tensor));
        }
        for (int number = 0; number < std::ssize(source_.dimensions); ++number) {
            found_.work_item = source_.dimensions[number] == work_item_name ? number : found_.work_item;
        }
        note_loops();
        lean_vector<term_id> const terms = source_.terms.ids();
        for (term_node const& node : source_.terms) {
            if (auto const* held = held_if<term::variable>(node.kind)) {
                note_shape(program_.variables[held->index].dimensions);
            }
        }
        for (term_id const which : terms) {
            note_term(which);
        }
        found_.blocks = blocks_reduced_by(source_, terms);

        note_statements(program_.body, set_of(program_.grid));
        dimension_set chosen = set_of(program_.grid);
        for_each_statement(program_.body,
                           [&](statement const& next) { chosen |= next.dimension >= 0 ? only(next.dimension) : 0; });
        for (variable_declaration const& held : program_.variables) {
            found_.whole |= set_of(held.dimensions) & found_.sized & ~chosen;
        }
        return std::move(found_);
    }

private:
    /// With the rows of a merged side in place of what stands for them in memory.
    dimension_list axes_of(tensor_declaration const& tensor) const {
        dimension_list axes = tensor.dimensions;
        for (merged_side const side : source_.sides) {
            for (int& axis : axes) {
                axis = axis == side.in_tensors ? side.rows : axis;
            }
        }
        return axes;
    }

    void note_loops() {
        dimension_set unranged = 0;
        for_each_statement(program_.body, [&](statement const& next) {
            using enum statement_kind;
            if (next.what == extent) {
                found_.extents.at(next.dimension) = next.value;
                found_.sized |= only(next.dimension);
            } else if (next.what == tile_loop) {
                (next.end ? found_.ranged : unranged) |= only(next.dimension);
                found_.branches = found_.branches || ranges::count(next.body, tile_loop, &statement::what) != 0;
            } else {
                found_.branches = found_.branches || (next.what != write && next.what < check);
            }
        });
        found_.looped = found_.ranged | unranged;
        found_.endless = found_.ranged & ~found_.sized;
        found_.sized |= found_.endless;
    }

    void note_term(term_id which) {
        term_node node = source_.terms[which];
        dimension_set located = 0;
        for (term_id const* operand : operand_places(node)) {
            located |= located_[operand->index];
        }
        if (auto const* picked = held_if<term::gather>(node.kind); picked != nullptr && picked->tensor >= 0) {
            located |= direct_dimensions(source_, which);
        } else if (is_among(kind_set<term::tensor, term::place>{}, node.kind)) {
            located |= node.dimensions;

        } else if (auto const* sum = held_if<term::contraction>(node.kind)) {
            note_product(which, *sum);
        }
        located_.push_back(located);
        note_span(node.dimensions);
    }

    void note_shape(dimension_list const& shape) {
        found_.shapes.insert(
            ranges::find_if(found_.shapes, [&](dimension_list const& other) { return other.size() < shape.size(); }),
            shape);
    }

    void note_span(dimension_set span) {
        if (ranges::count(found_.spans, span) == 0) {
            found_.spans.push_back(span);
        }
    }

    /// The last that a tensor or variable names among `choices`.
    int innermost(dimension_set choices) const {
        int found = std::countr_zero(choices);
        for (dimension_list const& shape : found_.shapes) {
            for (int const number : (set_of(shape) & choices) == choices ? shape : dimension_list{}) {
                found = (choices & only(number)) != 0 ? number : found;
            }
        }
        return found;
    }

    /// One whose operand has no dimension of its own is left to a reduction.
    void note_product(term_id which, term::contraction const& sum) {
        dimension_set const left = source_.terms[sum.left].dimensions;
        dimension_set const right = source_.terms[sum.right].dimensions;
        bool const per_work_item = found_.work_item >= 0 && ((left | right) & only(found_.work_item)) != 0;
        if ((left & ~right) == 0 || (right & ~left) == 0 || per_work_item) {
            note_span(left | right);
            return;
        }
        tile_product product{which, innermost(left & ~right), innermost(right & ~left), sum.dimension};
        dimension_set const both = only(product.outer) | only(product.inner);
        if (ranges::any_of(source_.stores, [&](store_declaration const& store) {
                dimension_list const axes = axes_of(source_.tensors[store.tensor]);
                return (set_of(axes) & both) == both && axes.back() == product.outer;
            })) {
            std::swap(product.outer, product.inner);
        }
        product.others = (left | right) & ~both & ~only(sum.dimension);
        for (term_id const operand : {sum.left, sum.right}) {
            product.narrow |=
                narrow_source(source_, operand, sum.dimension) >= 0 ? source_.terms[operand].dimensions & both : 0;
        }
        found_.products.push_back(product);
    }

    void note_statements(lean_vector<statement> const& list, dimension_set bound) {
        for (statement const& next : list) {
            for (term_id const used : {next.target, next.value, next.end}) {
                found_.whole |= used ? located_[used.index] & ~bound & found_.sized : 0;
            }
            if (next.what == statement_kind::branch || next.what == statement_kind::repeat) {
                found_.divergent |= source_.terms[next.value].dimensions;
            }
            note_statements(next.body, bound | (next.dimension >= 0 ? only(next.dimension) : 0));
            note_statements(next.otherwise, bound);
        }
    }

    definition const& source_;
    tile_program const& program_;
    program_outline found_;
    /// By term: the dimensions whose current tile it depends on.
    lean_vector<dimension_set> located_;
};

KERNELMILL_INLINE program_outline outline_program(definition const& source, tile_program const& program) {
    return program_outliner(source, program).outline();
}

} // namespace kernelmill::detail
