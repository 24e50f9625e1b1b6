#include <kernelmill/analysis/dead_values.hpp>
#include <kernelmill/analysis/index_values.hpp>
#include <kernelmill/define/building/statement_builder.hpp>
#include <kernelmill/define/program_checks/contested_tensors.hpp>
#include <kernelmill/passes/lowering/collectives.hpp>
#include <kernelmill/passes/lowering/read_program.hpp>
#include <kernelmill/passes/lowering/tile_values.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>

namespace kernelmill::detail {

class program_reader {
public:
    explicit program_reader(kernel_graph& data) : data_(data), source_(*data.source), terms_(data) {}

    op_list read() && {
        read_list(source_.program->body);
        return std::move(terms_.list);
    }

private:
    /// What lies around the statement that is being read.
    struct surroundings {
        std::size_t depth = 0;
        dimension_set divergent = 0;
    };

    void read_list(lean_vector<statement> const& list) {
        for (statement const& next : list) {
            for (std::size_t index = 0; index < terms_.lives.size(); ++index) {
                if (terms_.lives[index].zeroed_before == &next) {
                    set_to_zero(source_.program->variables[index], terms_.variables[index]);
                }
            }
            read_statement(next);
        }
    }

    /// An LDS tile needs it for the elements that a scatter, or the assignment of a short tile, leaves out.
    void set_to_zero(variable_declaration const& declared, coordinate_id home) {
        expr const zero = data_.pool.constant(held_type(declared.type), 0);
        if (declared.home == variable_home::registers && declared.earlier_of < 0) {
            terms_.add(op::assign{home, zero});
        } else if (declared.home == variable_home::lds) {
            terms_.store_to_lds(data_.of(zero), set_of(declared.dimensions), home);
        }
    }

    /// `fill` adds the operations of a body of `around`.
    op_list nested(statement const& around, callback fill) {
        op_list outer = std::exchange(terms_.list, {});
        surroundings const before = here_;
        dimension_set const unchosen = terms_.unchosen;
        ++here_.depth;
        if (around.dimension >= 0) {
            terms_.chosen_at.at(around.dimension) = here_.depth;
            terms_.unchosen &= ~only(around.dimension);
        }
        if (around.what == statement_kind::branch || around.what == statement_kind::repeat) {
            here_.divergent |= source_.terms[around.value].dimensions;
        }
        fill();
        here_ = before;
        if (around.dimension >= 0) {
            terms_.chosen_at.at(around.dimension) = 0;
        }
        terms_.unchosen = unchosen;
        return std::exchange(terms_.list, std::move(outer));
    }

    op_list body_of(statement const& around) {
        return nested(around, [&] { read_list(around.body); });
    }

    void read_statement(statement const& next) {
        using enum statement_kind;
        switch (next.what) {
        case write: read_write(next); break;
        case branch: read_branch(next); break;
        case repeat: read_repeat(next); break;
        case counted_loop: read_counted_loop(next); break;
        case chosen_tile: read_chosen_tile(next); break;
        case tile_loop: read_tile_loop(next); break;
        case scope: append(terms_.list, body_of(next)); break;
        case block: terms_.add(op::block{data_.add_body(body_of(next))}); break;
        case scan:
        case reduce:
        case sort:
            for (auto const& [index, result] : read_collective(data_, terms_, next)) {
                assign_variable(index, data_.of(result));
            }
            break;
        case check:
            if (data_.tiling.options.checks != check_action::off) {
                coordinate_id const condition = read_condition(next.value);
                terms_.add(op::check{condition, next.name, add_site(next, condition)});
            }
            break;
        case print: read_print(next); break;
        case barrier: terms_.add(op::barrier{}); break;
        case wait_all: terms_.add(op::wait_all{}); break;
        case extent: break;
        default: terms_.add(op::no_op{});
        }
    }

    void read_write(statement const& next) {
        term_node const& target = source_.terms[next.target];
        auto const* held = held_if<term::variable>(target.kind);
        if (held != nullptr && data_.is<coord::tile>(terms_.variables[held->index])) {
            read_assignment(held->index, next.value);
            return;
        }
        term::gather picked;
        if (auto const* tensor = held_if<term::tensor>(target.kind)) {
            picked.tensor = tensor->index;
        } else {
            picked = held != nullptr ? term::gather{-1, held->index} : held_as<term::gather>(target.kind);
        }
        lean_vector<term_id> roots{next.value};
        for (indexed_axis const axis : picked.axes) {
            roots.push_back(axis.place);
        }
        terms_.compute(roots);
        formula const stored = terms_.value(next.value);
        if (picked.tensor >= 0) {
            op_list const stores = terms_.stores_of(stored, target.dimensions, picked.tensor, picked.axes, next.how);
            append(terms_.list, stores);
        } else {
            pick_list const picks = terms_.picks_of(picked.axes);
            terms_.store_to_lds(stored, target.dimensions, terms_.variables[picked.variable], picks,
                                picks.empty() ? terms_.outlived(picked.variable) : target.dimensions);
        }
    }

    void read_assignment(int index, term_id value) {
        coordinate_id& home = terms_.variables[index];
        dimension_set const spanned = data_.at<coord::tile>(home).dimensions;
        if (terms_.outlived(index) == 0 && terms_.accumulate(home, value)) {
            return;
        }
        terms_.compute({value});
        formula const assigned = terms_.value(value);
        if (terms_.lives[index].constant && !is_variable(assigned)) {
            home = terms_.tile_of(assigned, spanned);
            return;
        }
        assign_variable(index, assigned);
    }

    /// A variable that outlives a tile keeps what it holds at the places that this tile lacks.
    void assign_variable(int index, formula assigned) {
        coordinate_id const home = terms_.variables[index];
        assigned = assigned.as(held_type(assigned.type()));
        for (int const number : members(terms_.outlived(index))) {
            assigned = select(terms_.exists_along(number), assigned, data_.value_of(home));
        }
        terms_.add(op::assign{home, assigned});
    }

    bool is_variable(formula held) const {
        coordinate_id const tile = data_.as_tile(held);
        return tile && ranges::count(terms_.variables, tile) != 0 && !data_.at<coord::tile>(tile).index_value;
    }

    /// Under divergent lanes, one that has dimensions takes on theirs.
    coordinate_id read_condition(term_id condition) {
        terms_.compute({condition});
        dimension_set const own = source_.terms[condition].dimensions;
        coordinate_id const tile = data_.add_tile(element_type::u32, own != 0 ? own | here_.divergent : 0);
        formula const verdict =
            select(terms_.value(condition), data_.number(op::conditional::holds), data_.number(op::conditional::fails));
        expr const index_value = own == 0 ? index_value_of(data_, verdict) : expr{};
        data_.at<coord::tile>(tile).index_value = index_value;
        terms_.add(op::assign{tile, verdict, own});
        return tile;
    }

    /// Its messages have the tile's own indices, and say in which tile of the grid and of each loop they stand.
    int add_site(statement const& next, coordinate_id tile) {
        dimension_set const own = data_.at<coord::tile>(tile).dimensions;
        dimension_set around = set_of(data_.grid);
        for (int number = 0; number < std::ssize(source_.dimensions); ++number) {
            around |= terms_.chosen_at.at(number) != 0 ? only(number) : 0;
        }
        for (merged_side const side : source_.sides) {
            around &= ~only(side.rows) & ~only(side.further);
        }
        message_site site{0, static_cast<int>(data_.message_sites.size()), source_.name, next.name,
                          source_.terms[next.value].type};
        std::string told = formatted("{} {} {} {}", site.kernel, site.number, site.name, name_of(site.type));
        // Dimensions are numbered in the order in which the host's compiler evaluates a definition.
        auto const place = [&](int number) {
            dimension_list const& grid = source_.program->grid;
            return std::tuple((own & only(number)) == 0, std::find(grid.begin(), grid.end(), number) - grid.begin(),
                              std::string_view(source_.dimensions[number]));
        };
        lean_vector<int> numbers = members(own | around);
        std::sort(numbers.begin(), numbers.end(), [&](int one, int other) { return place(one) < place(other); });
        numbers.resize(std::min<std::size_t>(numbers.size(), message_layout::words - message_layout::first_index));
        for (int const number : numbers) {
            bool const starts_tile = (own & only(number)) == 0 && data_.dimension(number).tile > 1;
            site.indices.push_back({number, source_.dimensions[number], starts_tile});
            told += formatted(" {} {}", source_.dimensions[number], starts_tile ? 1 : 0);
        }
        site.id = static_cast<std::uint32_t>(std::hash<std::string>{}(told));
        data_.message_sites.push_back(site);
        return site.number;
    }

    /// A variable is printed from its own registers.
    void read_print(statement const& next) {
        terms_.compute({next.value});
        formula const shown = terms_.value(next.value);
        dimension_set const spanned = source_.terms[next.value].dimensions | here_.divergent;
        coordinate_id const tile =
            here_.divergent == 0 && is_variable(shown) && source_.terms[next.value].type != element_type::boolean
                ? terms_.tile_of(shown, spanned)
                : terms_.assigned(shown.as(held_type(shown.type())), spanned);
        terms_.add(op::print{tile, add_site(next, tile)});
    }

    void read_branch(statement const& next) {
        if (auto const* known = held_if<term::constant>(source_.terms[next.value].kind)) {
            append(terms_.list, nested(next, [&] { read_list(known->bits != 0 ? next.body : next.otherwise); }));
            return;
        }
        coordinate_id const condition = read_condition(next.value);
        lean_vector<term_id> const early =
            here_.divergent == 0 && is_divergent(source_, next) ? early_reads(source_, next) : lean_vector<term_id>{};
        terms_.compute(early);
        for (term_id const read : early) {
            terms_.loaded[read] = terms_.tile_of(terms_.value(read), source_.terms[read].dimensions);
        }
        terms_.add(op::conditional{condition, op::conditional::holds, data_.add_body(body_of(next))});
        if (!next.otherwise.empty()) {
            op_list const otherwise = nested(next, [&] { read_list(next.otherwise); });
            terms_.add(op::conditional{condition, op::conditional::fails, data_.add_body(otherwise)});
        }
        for (term_id const read : early) {
            terms_.loaded[read] = {};
        }
    }

    void read_repeat(statement const& next) {
        coordinate_id condition;
        op_list const body = nested(next, [&] {
            read_list(next.body);
            condition = read_condition(next.value);
            terms_.add(op::repeat_if{condition});
        });
        terms_.add(op::repeat{condition, data_.add_body(body)});
    }

    /// A u32 that has no dimension, for use where tiles cannot be read. It adds what must surround its uses to `lets`.
    formula as_index(formula held, std::uint64_t most, lean_vector<op::let>& lets) {
        if (expr const index_value = index_value_of(data_, held)) {
            return data_.of(index_value);
        }
        lets.push_back({data_.add_counter(most), held});
        return data_.value_of(lets.back().index);
    }

    void add_within(lean_vector<op::let> const& lets, op_id inner) {
        for (op::let around : lets) {
            around.body = data_.add_body({inner});
            inner = data_.add(around);
        }
        terms_.list.push_back(inner);
    }

    /// A bound of a range of places, as a u32 from 0 to `most`.
    static formula clamped_place(formula bound, formula most) {
        return term_reader::as_place(is_signed(bound.type()) ? bound.at_least(0) : bound).at_most(most);
    }

    void read_tile_loop(statement const& next) {
        coord::dimension const along = data_.dimension(next.dimension);
        op::for_loop loop{along.counter, data_.number(0), data_.tile_count(next.dimension), 1, {}, next.unroll};
        tile_sweep sweep = *data_.sweep_of(along.counter);
        lean_vector<op::let> lets;
        if (next.end) {
            terms_.compute({next.value, next.end});
            auto const is_between_tiles = [&](term_id bound) {
                expr const known = index_value_of(data_, terms_.value(bound));
                return known &&
                       (data_.pool.constant_of(known) == 0U || data_.pool.facts_of(known).multiple % along.tile == 0);
            };
            sweep.whole_tiles = (source_.program->outline.endless & only(next.dimension)) != 0 &&
                                is_between_tiles(next.value) && is_between_tiles(next.end);
            formula const extent =
                sweep.whole_tiles ? data_.number(most_extent / along.tile * along.tile) : data_.of(along.extent);
            formula const end = as_index(clamped_place(terms_.value(next.end), extent), most_extent, lets);
            formula const first =
                as_index(clamped_place(terms_.value(next.value), data_.number(most_extent)), most_extent, lets);
            formula const tiles = (end + (along.tile - 1)) / along.tile;
            sweep.first_place = first;
            sweep.end_place = end;
            loop.first = first / along.tile;
            loop.end = data_.pool.constant_of(first) == 0U ? tiles : select(first < end, tiles, data_.of(loop.first));
            terms_.ranged_loops.push_back(sweep);
        }
        if (next.end || next.step < 0) {
            loop.counter = sweep.counter = data_.add_counter(most_extent / along.tile);
            sweep.step = next.step;
            sweep.origin = next.step > 0 ? data_.number(0) : data_.of(loop.first) + data_.of(loop.end) - 1;
            sweep.tile = data_.of(sweep.origin) + data_.value_of(loop.counter) * next.step;
            data_.sweeps.push_back(sweep);
        }
        loop.body = data_.add_body(body_of(next));
        erase_if(terms_.ranged_loops, [&](tile_sweep const& around) { return around.dimension == next.dimension; });
        add_within(lets, data_.add(loop));
        if (!next.otherwise.empty() && data_.tiling.splits_k()) {
            read_rule(next.otherwise);
        }
    }

    void read_rule(lean_vector<statement> const& rule) {
        op_list const body = nested({}, [&] {
            for (int const index : earlier_variables(source_, rule)) {
                terms_.add(op::load_sums{{terms_.variables[index]},
                                         terms_.variables[source_.program->variables[index].earlier_of]});
            }
            read_list(rule);
        });
        terms_.add(op::join_parts{data_.add_body(body)});
    }

    /// It counts trips from zero, so that no bound or step can wrap.
    void read_counted_loop(statement const& next) {
        terms_.compute({next.value, next.end});
        formula const first = terms_.value(next.value);
        formula const end = terms_.value(next.end);
        formula const low = next.step > 0 ? first : end;
        formula const high = next.step > 0 ? end : first;
        formula const length = high.as(value_type::u32) - low.as(value_type::u32);
        auto const step = static_cast<std::uint32_t>(next.step);
        std::uint32_t const stride = next.step > 0 ? step : 0U - step;
        lean_vector<op::let> lets;
        bool const is_natural = data_.pool.is_natural(low) && data_.pool.is_natural(high);
        formula const trips =
            as_index(stride == 1 && (is_natural || !is_signed(first.type()))
                         ? high.as(value_type::u32).at_least(low.as(value_type::u32)) - low.as(value_type::u32)
                         : select(low < high, (length - 1) / stride + 1, length.like(0)),
                     ~0U, lets);
        formula const start = as_index(first.as(value_type::u32), ~0U, lets);
        coordinate_id const trip = data_.add_counter(data_.pool.facts_of(trips).most);
        op_list const body = nested(next, [&] {
            terms_.variables[held_as<term::variable>(source_.terms[next.target].kind).index] =
                terms_.assigned((start + data_.value_of(trip) * step).as(first.type()), 0);
            read_list(next.body);
        });
        auto const unroll = static_cast<int>(
            next.unroll == unroll_fully ? std::max<std::int64_t>(1, *constant_trips(source_, next)) : next.unroll);
        add_within(lets, data_.add(op::for_loop{trip, data_.number(0), trips, 1, data_.add_body(body), unroll}));
    }

    void read_chosen_tile(statement const& next) {
        terms_.compute({next.value});
        coord::dimension const along = data_.dimension(next.dimension);
        // This tile starts past every extent, and its places do not wrap.
        std::int64_t const past = most_extent / along.tile + 1;
        lean_vector<op::let> lets;
        formula const tile =
            as_index(term_reader::as_place(terms_.value(next.value)).apply(ex::minimum{}, past), past, lets);
        add_within(lets, data_.add_setting(along.tile_index, tile, body_of(next)));
    }

    kernel_graph& data_;
    definition const& source_;
    tile_values terms_;

    surroundings here_;
};

KERNELMILL_INLINE void read_program::apply(kernel_graph& data) {
    if (data.source->program) {
        op_list list = program_reader(data).read();
        data.bodies[data.root] = std::move(list);
        remove_dead_values(data);
    }
}

} // namespace kernelmill::detail
