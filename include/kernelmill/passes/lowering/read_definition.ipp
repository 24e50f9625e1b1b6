#include <kernelmill/analysis/dead_values.hpp>
#include <kernelmill/passes/lowering/read_definition.hpp>
#include <kernelmill/passes/lowering/term_reader.hpp>
#include <kernelmill/schedule/resources.hpp>

namespace kernelmill::detail {

class definition_reader {
public:
    explicit definition_reader(kernel_graph& data)
        : data_(data), source_(*data.source), outline_(outline_of(source_)), terms_(data) {}

    op_list read() {
        std::size_t place = 0;
        for (term_id const which : source_.terms.ids()) {
            if (auto const* sum = held_if<term::contraction>(source_.terms[which].kind)) {
                terms_.results[which] = read_contraction(*sum, outline_.products[place++]);
            } else if (auto const* folded = held_if<term::reduction>(source_.terms[which].kind)) {
                terms_.results[which] = read_reduction(*folded);
            }
        }
        // Those with one value for each row go first. No input lies where they do.
        for (bool const by_row : {true, false}) {
            lean_vector<store_declaration> some = source_.stores;
            erase_if(some, [&](store_declaration const& store) {
                return (store.spanned.size() < outline_.output.size()) != by_row;
            });
            read_stores(some);
        }
        return terms_.list;
    }

private:
    /// All that they need is read before any of them writes.
    void read_stores(lean_vector<store_declaration> const& all) {
        if (all.empty()) {
            return;
        }
        lean_vector<term_id> roots;
        for (store_declaration const& store : all) {
            roots.push_back(store.value);
            for (indexed_axis const axis : store.axes) {
                roots.push_back(axis.place);
            }
        }
        terms_.read(roots);
        dimension_set const matrix =
            outline_.products.empty() ? 0 : only(data_.tiling.along_m) | only(data_.tiling.along_n);
        dimension_set const spanned = matrix | set_of(all.front().spanned);
        op_list stores;
        for (store_declaration const& store : all) {
            append(stores, terms_.stores_of(terms_.value(store.value), spanned, store.tensor, store.axes, store.how));
        }
        append(terms_.list, stores);
    }

    coordinate_id read_tile(term_id which, dimension_set spanned) {
        terms_.read({which});
        return terms_.tile_of(terms_.value(which), spanned);
    }

    coordinate_id read_operand(term_id input, int operand, int along) {
        coordinate_id& tile = operands_.at(operand).at(along == data_.tiling.along_m ? 1 : 0);
        if (!tile) {
            tile = read_tile(input, source_.terms[input].dimensions | only(along));
        }
        return tile;
    }

    coordinate_id read_contraction(term::contraction const& sum, product_outline product) {
        int const along_left = free_dimension(outline_, product, product.left, data_.tiling);
        int const along_right = along_left == data_.tiling.along_m ? data_.tiling.along_n : data_.tiling.along_m;
        coordinate_id const left = read_operand(sum.left, product.left, along_left);
        coordinate_id const right = read_operand(sum.right, product.right, along_right);
        dimension_set const both = data_.at<coord::tile>(left).dimensions | data_.at<coord::tile>(right).dimensions;
        op::factors const factors = terms_.factors_of(sum, left, right);
        coordinate_id const result = data_.add_tile(factors.types.sum(), both & ~only(sum.dimension));
        terms_.add(op::contraction{factors, result, sum.dimension});
        return result;
    }

    coordinate_id read_reduction(term::reduction const& folded) {
        term_node const& from = source_.terms[folded.operand];
        coordinate_id const operand = read_tile(folded.operand, from.dimensions);
        coordinate_id const result =
            data_.add_tile(accumulated_type(from.type), from.dimensions & ~only(folded.dimension));
        terms_.add(op::reduction{{result, operand, combining_kind(folded.which), folded.dimension}});
        return result;
    }

    kernel_graph& data_;
    definition const& source_;
    kernel_outline outline_;
    term_reader terms_;
    /// By operand of the outline, and by whether it lies along m.
    std::array<std::array<coordinate_id, 2>, 2 * most_contractions> operands_;
};

KERNELMILL_INLINE void read_definition::apply(kernel_graph& data) {
    if (!data.source->program) {
        op_list const list = definition_reader(data).read();
        data.bodies[data.root] = list;
        // A rewrite may have removed every use of a value. Nothing would then say which loop its operations belong in.
        remove_dead_values(data);
    }
}

} // namespace kernelmill::detail
