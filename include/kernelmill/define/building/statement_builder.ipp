#include <kernelmill/define/building/function_types.hpp>
#include <kernelmill/define/building/statement_builder.hpp>
#include <kernelmill/define/program_checks/contested_tensors.hpp>
#include <kernelmill/define/program_checks/lds_assignments.hpp>
#include <kernelmill/define/program_checks/seen_tiles.hpp>
#include <kernelmill/define/program_checks/split_loop.hpp>
#include <kernelmill/define/term_queries.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

KERNELMILL_INLINE std::optional<std::int64_t> constant_trips(definition const& source, statement const& loop) {
    if (loop.what != statement_kind::counted_loop) {
        return std::nullopt;
    }
    auto const* first = held_if<term::constant>(source.terms[loop.value].kind);
    auto const* end = held_if<term::constant>(source.terms[loop.end].kind);
    if (first == nullptr || end == nullptr) {
        return std::nullopt;
    }
    element_type const type = source.terms[loop.end].type;
    auto const length = static_cast<std::int64_t>(extended(type, end->bits) - extended(type, first->bits));
    std::int64_t const step = loop.step;
    return std::max<std::int64_t>(0, (length + step - (step > 0 ? 1 : -1)) / step);
}

/// A loop that is unrolled by a factor has one more copy for the trips that are left.
inline std::int64_t unrolled_size(definition const& source, lean_vector<statement> const& list) {
    std::int64_t size = 0;
    for (statement const& next : list) {
        std::int64_t const copies = next.unroll == unroll_fully ? constant_trips(source, next).value_or(0)
                                    : next.unroll == 1          ? 1
                                                                : next.unroll + 1;
        size += copies * (1 + unrolled_size(source, next.body)) + unrolled_size(source, next.otherwise);
    }
    return std::min(size, most_unrolled_statements + 1);
}

KERNELMILL_INLINE bool statement_builder::is_counter(term_id term) const {
    auto const* held = held_if<term::variable>(values.built.terms[term].kind);
    return held != nullptr && values.variables[held->index].home == variable_home::counter;
}

KERNELMILL_INLINE void statement_builder::complete_collective(statement& made) const {
    definition const& built = values.built;
    std::string const& along = built.dimensions[made.along];
    lean_vector<statement> own;
    for (statement const& next : made.body) {
        auto const* held =
            next.what == statement_kind::write ? held_if<term::variable>(built.terms[next.target].kind) : nullptr;
        if (held == nullptr || values.variables[held->index].home != variable_home::registers ||
            (built.terms[next.target].dimensions & only(made.along)) == 0) {
            fail("a scan, reduction or sort along \"{}\" may only assign variables that have that dimension", along);
        }
        if (ranges::count(own, next.target, &statement::target) == 0) {
            own.push_back({statement_kind::write, next.target, next.target});
        }
    }
    auto const is_own = [&](int index) {
        return ranges::any_of(
            own, [&](statement const& next) { return accessed_variable(built.terms[next.target]) == index; });
    };
    for (statement const& next : made.body) {
        for (term_id const read : terms_read_by(built, next)) {
            term_node const& node = built.terms[read];
            int const index = holds<term::variable>(node.kind) ? accessed_variable(node) : -1;
            int const earlier_of = index >= 0 ? values.variables[index].earlier_of : -1;
            bool const is_other =
                (node.dimensions & only(made.along)) != 0 || reduced_dimensions(node) != 0 || earlier_of >= 0;
            if (is_other && !is_among(kind_set<term::cast, term::apply>{}, node.kind) &&
                !(index >= 0 && is_own(earlier_of >= 0 ? earlier_of : index))) {
                fail("the rule along \"{}\" reads {}; along that it may read only the variables that it assigns, and "
                     "their km::earlier",
                     along, values.describe(read));
            }
        }
    }
    if (made.what != statement_kind::sort) {
        made.body.insert(made.body.begin(), own.begin(), own.end());
        return;
    }
    term_node const& key = built.terms[own.at(0).target];
    if ((just(key.type) & number_types) == 0 || ranges::any_of(own, [&](statement const& next) {
            return (key.dimensions & ~built.terms[next.target].dimensions) != 0;
        })) {
        fail("{} cannot be the key of a sort along \"{}\": it must be a number, and the other variables must have all "
             "its dimensions",
             values.describe(own[0].target), along);
    }
    made.body = own;
}

KERNELMILL_INLINE void statement_builder::write(term_id target, term_or_number value, update how) {
    check_update(target, how);
    term_node const written = values.built.terms[target];
    if (accessed_tensor(written) < 0 && (accessed_variable(written) < 0 || is_counter(target))) {
        fail("cannot store to {}; store to a tensor, or assign to a variable", values.describe(target));
    }
    term_id const stored = values.as_term(value, written.type);
    if (dimension_set const extra = values.built.terms[stored].dimensions & ~written.dimensions) {
        fail("{} lacks dimension \"{}\" of the value stored to it; contract or reduce that dimension, or add it",
             values.describe(target), values.first_dimension(extra));
    }
    values.check_same_type(target, stored);
    if (open_.empty() && !program_ && accessed_tensor(written) >= 0) {
        store(target, stored, how);
        return;
    }
    dimension_set const lacked = set_of(grid_) & ~written.dimensions;
    if (lacked != 0 && !open_.empty() && holds<term::tensor>(written.kind) && how == update::replace) {
        fail(
            "{} lacks dimension \"{}\" of the grid, so several workgroups would write each element; add it, or scatter",
            values.describe(target), values.first_dimension(lacked));
    }
    add({.what = statement_kind::write, .target = target, .value = stored, .how = how});
}

KERNELMILL_INLINE void statement_builder::store(term_id target, term_id value, update how) {
    definition const& built = values.built;
    store_declaration made{accessed_tensor(built.terms[target]), value};
    made.how = how;
    if (ranges::count(stores_, made.tensor, &store_declaration::tensor) != 0) {
        fail("{} is stored twice; remove one store", values.describe(target));
    }
    if (auto const* picked = held_if<term::gather>(built.terms[target].kind)) {
        made.axes = picked->axes;
    }
    if (std::cmp_greater(std::popcount(built.terms[target].dimensions), most_axes)) {
        fail("{} spans more than {} dimensions, which is the limit", values.describe(target), most_axes);
    }
    // The dimensions of a place stand where the axis that it indexes does.
    dimension_set direct = set_of(built.tensors[made.tensor].dimensions);
    for (indexed_axis const axis : made.axes) {
        direct &= ~only(axis.dimension);
    }
    for (int const number : built.tensors[made.tensor].dimensions) {
        indexed_axis const* axis = ranges::find(made.axes, number, &indexed_axis::dimension);
        dimension_set rest = axis == made.axes.end() ? only(number) : built.terms[axis->place].dimensions & ~direct;
        for (rest &= ~set_of(made.spanned); rest != 0; rest &= rest - 1) {
            made.spanned.push_back(std::countr_zero(rest));
        }
    }
    stores_.push_back(made);
}

KERNELMILL_INLINE lean_vector<statement> statement_builder::collect(statement const& around, callback body,
                                                                    bool is_rule) {
    values.check_room("levels of nesting", open_.size(), most_nesting);
    open_.push_back({around.dimension, around.target, is_rule});
    try {
        body();
    } catch (...) {
        open_.pop_back();
        throw;
    }
    lean_vector<statement> collected = std::move(open_.back().statements);
    open_.pop_back();
    return collected;
}

KERNELMILL_INLINE void statement_builder::grid(value_builder::names const& dimensions, std::span<int const> tiles,
                                               callback body) {
    if (program_ || !open_.empty() || !stores_.empty()) {
        fail("kernel \"{}\" has more than its km::for_each_workgroup; put all its work inside that one",
             values.built.name);
    }
    grid_ = values.dimensions_named(dimensions, "the grid");
    program_ = collect({}, body);
    for (std::size_t at = 0; at < tiles.size(); ++at) {
        fixed_tiles_.at(grid_[at]) = tiles[at];
    }
}

KERNELMILL_INLINE void statement_builder::add(statement made, callback body, callback otherwise) {
    if (open_.empty()) {
        fail("kernel \"{}\" has a statement outside km::for_each_workgroup; put all its work inside one",
             values.built.name);
    }
    values.check_room("statements", statements_, most_statements);
    if (writes_messages(made.what)) {
        check_name(made.what == statement_kind::check ? "check" : "print", made.name);
    }
    check_heading(made);
    check_reads(made);
    ++statements_;
    if (made.what != statement_kind::write && made.what < statement_kind::check) {
        made.body = collect(made, body, is_collective(made.what));
        made.otherwise = collect(made, otherwise, made.what == statement_kind::tile_loop);
    }
    if (is_divergent(values.built, made)) {
        check_divergence(made);
    }
    if (is_collective(made.what)) {
        complete_collective(made);
    }
    if (made.has_rule()) {
        check_rule(made);
    }
    if (made.tile != 0) {
        fixed_tiles_.at(made.dimension) = made.tile;
    }
    open_.back().statements.push_back(std::move(made));
}

/// Updates of one kind give the same in any order, but for rounding. Nothing else would.
inline void check_updated_tensors(definition const& made) {
    auto const check = [&](int tensor, update how) {
        store_declaration const* const store = ranges::find(made.stores, tensor, &store_declaration::tensor);
        if (store != made.stores.end() && store->how != how) {
            fail("kernel \"{}\" updates \"{}\" atomically, and also accesses it in another way; use two kernels",
                 made.name, made.tensors[tensor].name);
        }
    };
    auto const check_reads = [&](lean_vector<term_id> const& reads) {
        ranges::for_each(reads, [&](term_id read) { check(accessed_tensor(made.terms[read]), update::replace); });
    };
    for (store_declaration const& store : made.stores) {
        lean_vector<term_id> roots{store.value};
        ranges::transform(store.axes, std::back_inserter(roots), &indexed_axis::place);
        check_reads(terms_under(made, roots));
    }
    if (made.program) {
        for_each_statement(made.program->body, [&](statement const& next) {
            check_reads(terms_read_by(made, next));
            check(next.what == statement_kind::write ? accessed_tensor(made.terms[next.target]) : -1, next.how);
        });
    }
}

inline void check_tensor_level(definition const& made) {
    dimension_set sized = 0;
    for (tensor_declaration const& tensor : made.tensors) {
        sized |= set_of(tensor.dimensions);
    }
    for (term_node const& node : made.terms) {
        auto const* place = held_if<term::place>(node.kind);
        if (accessed_variable(node) >= 0 || (place != nullptr && place->what > term::place::of::stride)) {
            fail("kernel \"{}\" reads a variable, or asks for its tile or workgroup; that needs km::for_each_workgroup",
                 made.name);
        }
    }
    if (auto const count = static_cast<std::size_t>(std::popcount(sized)); count < made.dimensions.size()) {
        fail("no tensor of kernel \"{}\" has dimension \"{}\", so its extent is unknown", made.name,
             made.dimensions[count]);
    }
}

inline void check_tile_level(definition const& made) {
    tile_program const& program = *made.program;
    if (program.outline.work_item >= 0 && (program.outline.sized & only(program.outline.work_item)) != 0) {
        fail("a tensor of kernel \"{}\" has the dimension km::work_item; gather or scatter by its index", made.name);
    }
    if (dimension_set const unsized = set_of(program.grid) & ~program.outline.sized) {
        fail("no tensor of kernel \"{0}\" has dimension \"{1}\" of the grid, so its extent is unknown; give one, as in "
             "km::tiles({1}, count)",
             made.name, made.dimensions[std::countr_zero(unsized)]);
    }
    for_each_statement(program.body, [&](statement const& next) {
        auto const has_it = [&](tensor_declaration const& tensor) {
            return tensor.dimensions.contains(next.dimension);
        };
        if (next.what == statement_kind::extent && ranges::any_of(made.tensors, has_it)) {
            fail("a tensor of kernel \"{}\" has dimension \"{}\", so the grid cannot give it an extent; give the grid "
                 "another dimension, and gather by km::part of that",
                 made.name, made.dimensions[next.dimension]);
        }
        if (next.what == statement_kind::tile_loop && !next.end &&
            (program.outline.endless & only(next.dimension)) != 0) {
            fail("no tensor of kernel \"{}\" has dimension \"{}\", and one loop over it has a range; give each a range",
                 made.name, made.dimensions[next.dimension]);
        }
    });
    if (dimension_set const unchosen = program.outline.endless & program.outline.whole) {
        fail("kernel \"{}\" uses the places of \"{}\" outside the loops that give it a range, and no tensor has it",
             made.name, made.dimensions[std::countr_zero(unchosen)]);
    }
    for (term_node const& node : made.terms) {
        auto const* place = held_if<term::place>(node.kind);
        if (place != nullptr && place->what == term::place::of::extent &&
            (program.outline.endless & only(place->dimension)) != 0) {
            fail("kernel \"{}\" reads the extent of \"{}\", which has none, as only the ranges of loops give it places",
                 made.name, made.dimensions[place->dimension]);
        }
    }
    if (unrolled_size(made, program.body) > most_unrolled_statements) {
        fail("kernel \"{}\" has more than {} statements when unrolled, which is the limit; unroll less", made.name,
             most_unrolled_statements);
    }
    check_lds_assignments(made);
}

inline definition what_is_stored(definition const& whole) {
    if (whole.stores.empty()) {
        fail("kernel \"{}\" stores nothing; give it a store", whole.name);
    }
    definition made = pruned(whole);
    check_updated_tensors(made);
    return made;
}

KERNELMILL_INLINE definition statement_builder::finish_tensor_level() const {
    definition whole = values.built;
    whole.stores = stores_;
    definition made = what_is_stored(whole);
    check_tensor_level(made);
    return made;
}

KERNELMILL_INLINE definition statement_builder::finish() const {
    if (!program_) {
        return finish_tensor_level();
    }
    definition whole = values.built;
    whole.stores = stores_;
    whole.program = std::make_shared<tile_program const>(tile_program{values.variables, grid_, *program_});
    for_each_statement(*program_, [&](statement const& next) {
        int const tensor = next.what == statement_kind::write ? accessed_tensor(whole.terms[next.target]) : -1;
        if (tensor >= 0 && ranges::count(whole.stores, tensor, &store_declaration::tensor) == 0) {
            whole.stores.push_back({tensor, {}, grid_, {}, next.how});
        }
    });
    definition made = what_is_stored(whole);
    check_tile_level(made);
    tile_program program = *made.program;
    for (std::size_t number = 0; number < made.dimensions.size(); ++number) {
        auto const before = ranges::find(whole.dimensions, made.dimensions[number]) - whole.dimensions.begin();
        program.demands.fixed.at(number) = fixed_tiles_.at(before);
    }
    find_seen_tiles(made, program.demands);
    find_contested_tensors(made, program.demands);
    program.split = find_split_loop(made);
    made.program = std::make_shared<tile_program const>(std::move(program));
    return made;
}

} // namespace kernelmill::detail
