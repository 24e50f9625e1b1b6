#include <kernelmill/define/prune.hpp>
#include <kernelmill/passes/lowering/tile_values.hpp>
#include <kernelmill/passes/staging/lds_layouts.hpp>
#include <kernelmill/schedule/program_products.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE tile_values::tile_values(kernel_graph& data)
    : term_reader(data), lives(find_variable_lives(*data.source)), graph_(data), whole_(*data.source),
      program_(*whole_.program) {
    unchosen = (only(unit_m) - 1) & ~set_of(data.grid);
    variables.reserve(program_.variables.size());
    for (variable_declaration const& declared : program_.variables) {
        variables.push_back(declared.home == variable_home::lds
                                ? add_lds_variable(static_cast<int>(variables.size()))
                                : data.add_tile(declared.type, set_of(declared.dimensions)));
    }
}

KERNELMILL_INLINE formula tile_values::exists_along(int dimension) {
    formula const place = position(dimension);
    tile_sweep const* const loop = ranges::find(ranged_loops, dimension, &tile_sweep::dimension);
    if (loop == ranged_loops.end()) {
        return place < graph_.of(graph_.dimension(dimension).extent);
    }
    auto const in_tile = [&](expr bound) { return graph_.value_of(assigned(graph_.of(bound), 0)); };
    formula const first = in_tile(loop->first_place);
    return (first <= place) & (place < in_tile(loop->end_place));
}

KERNELMILL_INLINE dimension_set tile_values::outlived(int variable) const {
    dimension_set found = 0;
    for (int const number : program_.variables[variable].dimensions) {
        found |= chosen_at.at(number) > lives[variable].depth ? only(number) : 0;
    }
    return found;
}

/// One that is assigned whole, and that a contraction reads along its rows, lies as the matrix instruction wants it.
KERNELMILL_INLINE coordinate_id tile_values::add_lds_variable(int index) {
    variable_declaration const& declared = program_.variables[index];
    for (tile_product const& product : program_.outline.products) {
        auto const& sum = held_as<term::contraction>(whole_.terms[product.term].kind);
        for (term_id const input : {sum.left, sum.right}) {
            auto const* held = held_if<term::variable>(whole_.terms[input].kind);
            if (held != nullptr && held->index == index && declared.padding == swizzled_rows &&
                !is_packed(declared.type) && lives[index].zeroed_before == nullptr && declared.dimensions.size() == 2 &&
                declared.dimensions[1] == product.summed) {
                return graph_.coordinates.add(
                    {operand_ring(graph_, declared.type, declared.dimensions[0], product.summed)});
            }
        }
    }
    return graph_.coordinates.add({plain_ring(graph_, declared.type, declared.dimensions, declared.padding)});
}

KERNELMILL_INLINE void tile_values::store_to_lds(formula held, dimension_set spanned, coordinate_id ring,
                                                 pick_list const& picks, dimension_set kept) {
    coord::ring const memory = graph_.at<coord::ring>(ring);
    bool const masked = memory.row_bytes != 0 && picks.empty();
    coordinate_id const tile = masked ? graph_.add_tile(held.type(), spanned) : tile_of(held, spanned);
    if (masked) {
        add(op::assign{tile, held, only(memory.inner)});
    }
    add(op::lds_store{tile, ring, picks, kept});
}

KERNELMILL_INLINE tile_product const* tile_values::product_of(term_id which) const {
    auto const found = ranges::find(program_.outline.products, which, &tile_product::term);
    return found == program_.outline.products.end() ? nullptr : &*found;
}

KERNELMILL_INLINE coordinate_id tile_values::operand(term_id which, tile_product const& product) {
    term_node const& node = whole_.terms[which];
    if (auto const* held = held_if<term::variable>(node.kind)) {
        auto const* ring = held_if<coord::ring>(graph_.coordinates[variables.at(held->index)].kind);
        if (ring != nullptr && ring->row_bytes != 0 && ring->inner == product.summed &&
            (outlived(held->index) & only(product.summed)) == 0) {
            return variables.at(held->index);
        }
    }
    read({which});
    // An operand is masked where it is computed, which must be at the multiply's own tile.
    coordinate_id const tile = tile_of(value(which), node.dimensions);
    auto const index = static_cast<int>(ranges::find(variables, tile) - variables.begin());
    bool const is_stale = index < std::ssize(variables) && (outlived(index) & only(product.summed)) != 0;
    return is_stale ? assigned(value(which), node.dimensions) : tile;
}

/// All but its sums.
KERNELMILL_INLINE op::multiply tile_values::read_product(tile_product const& product) {
    auto const& sum = held_as<term::contraction>(whole_.terms[product.term].kind);
    auto const [m, n] = matrix_dimensions(whole_, *graph_.gpu, graph_.tiling, product);
    bool const left_is_a = (whole_.terms[sum.left].dimensions & only(m)) != 0;
    coordinate_id const left = operand(sum.left, product);
    coordinate_id const right = operand(sum.right, product);
    if (sum.block + sum.promoted != 0 && ranges::count(ranged_loops, product.summed, &tile_sweep::dimension) != 0) {
        fail("kernel \"{}\" contracts scaled values along \"{}\" in a loop with a range, which could split a block; "
             "loop "
             "over whole tiles with km::range and km::with_tile",
             whole_.name, whole_.dimensions[product.summed]);
    }
    op::factors const both = factors_of(sum, left, right);
    return {{left_is_a ? both : both.swapped(), {}, m, n, product.summed}};
}

KERNELMILL_INLINE void tile_values::compute_sums(lean_vector<term_id> const& roots) {
    for (term_id const which : terms_under(whole_, roots)) {
        term_node const& node = whole_.terms[which];
        coordinate_id result;
        if (tile_product const* product = product_of(which)) {
            op::multiply multiply = read_product(*product);
            result = multiply.accumulator = graph_.add_tile(multiply.types.sum(), node.dimensions);
            add(op::assign{result, graph_.pool.constant(multiply.types.sum(), 0)});
            add(multiply);
        } else if (auto const* sum = held_if<term::contraction>(node.kind)) {
            read({sum->left, sum->right, sum->left_scales, sum->right_scales});
            element_type const type = types_of(whole_, *sum).sum();
            auto const factor = [&](term_id values, term_id scales) {
                return scales ? value_as(values, type) * value_as(scales, type) : value_as(values, type);
            };
            result = reduce(factor(sum->left, sum->left_scales) * factor(sum->right, sum->right_scales),
                            node.dimensions | only(sum->dimension), sum->dimension, ex::add{});
        } else if (auto const* folded = held_if<term::reduction>(node.kind)) {
            read({folded->operand});
            result = reduce(value(folded->operand), node.dimensions | only(folded->dimension), folded->dimension,
                            combining_kind(folded->which));
        }
        results[which] = result;
    }
}

KERNELMILL_INLINE void tile_values::compute(lean_vector<term_id> const& roots) {
    compute_sums(roots);
    read(roots);
}

KERNELMILL_INLINE bool tile_values::accumulate(coordinate_id variable, term_id assigned_value) {
    term_id summed = assigned_value;
    term_id start;
    if (auto const* sum = held_if<term::apply>(whole_.terms[summed].kind); sum && sum->which == function::add) {
        bool const comes_last = product_of(sum->operands[1]) != nullptr;
        summed = sum->operands[comes_last ? 1 : 0];
        start = sum->operands[comes_last ? 0 : 1];
    }
    tile_product const* product = product_of(summed);
    if (product == nullptr || whole_.terms[summed].dimensions != graph_.at<coord::tile>(variable).dimensions) {
        return false;
    }
    auto const& factors = held_as<term::contraction>(whole_.terms[summed].kind);
    element_type const type = types_of(whole_, factors).sum();
    // An operand of the sum's type might be the variable itself, and on some targets its sums lie differently.
    tile_product const* first = summed_in_[variable] ? product_of(summed_in_[variable]) : product;
    bool const is_wide = whole_.terms[factors.left].type == type;
    auto const is_variable = [&](term_id input) { return holds<term::variable>(whole_.terms[input].kind); };
    if (whole_.terms[summed].type != type || (is_wide && (is_variable(factors.left) || is_variable(factors.right))) ||
        matrix_dimensions(whole_, *graph_.gpu, graph_.tiling, *first) !=
            matrix_dimensions(whole_, *graph_.gpu, graph_.tiling, *product) ||
        !sum_alike(product_instruction(whole_, *graph_.gpu, *first),
                   product_instruction(whole_, *graph_.gpu, *product))) {
        return false;
    }
    summed_in_[variable] = first->term;
    compute_sums({factors.left, factors.right, start});
    op::multiply multiply = read_product(*product);
    multiply.accumulator = variable;
    read({start});
    expr const before = start ? value(start).root : graph_.pool.constant(type, 0);
    if (before != graph_.value_of(variable).root) {
        add(op::assign{variable, before});
    }
    add(multiply);
    return true;
}

} // namespace kernelmill::detail
