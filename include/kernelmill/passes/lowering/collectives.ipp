#include <kernelmill/define/term_queries.hpp>
#include <kernelmill/expr/expand.hpp>
#include <kernelmill/passes/lowering/collectives.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

class collective_reader {
public:
    collective_reader(kernel_graph& data, tile_values& terms, statement const& made)
        : data_(data), terms_(terms), made_(made), along_(data.dimension(made.along)),
          within_(data.value_of(along_.within_tile)), first_(data.number(0)), end_(data.of(along_.extent)) {
        if (!std::has_single_bit(static_cast<unsigned>(along_.tile))) {
            fail("kernel \"{}\" scans, reduces by a rule or sorts along \"{}\", so that tile must be a power of two, "
                 "but it is {}",
                 data.source->name, data.source->dimensions[made.along], along_.tile);
        }
        if (tile_sweep const* const loop = ranges::find(terms.ranged_loops, made.along, &tile_sweep::dimension);
            loop != terms.ranged_loops.end()) {
            first_ = data.of(loop->first_place);
            end_ = data.of(loop->end_place);
        }
        for (statement const& next : made.body) {
            if (int const index = accessed_variable(data.source->terms[next.target]);
                ranges::count(indices_, index) == 0) {
                indices_.push_back(index);
                homes_.push_back(terms.variables[index]);
            }
        }
    }

    lean_vector<std::pair<int, expr>> read() {
        lean_vector<formula> const results = made_.what == statement_kind::sort ? sorted() : combined_places();
        lean_vector<std::pair<int, expr>> all;
        for (std::size_t at = 0; at < indices_.size(); ++at) {
            terms_.variables[indices_[at]] = homes_[at];
            all.emplace_back(indices_[at], results[at]);
        }
        return all;
    }

private:
    using tiles = lean_vector<coordinate_id>;

    dimension_set dimensions_of(coordinate_id tile) const { return data_.at<coord::tile>(tile).dimensions; }
    formula has_bit(int distance) const { return within_ / distance % 2 == 1; }
    formula start() const { return data_.value_of(along_.tile_index) * along_.tile; }

    /// Only a copy is safe from later assignments to the variables that it reads.
    coordinate_id assigned(formula value, coordinate_id like, bool copies = false) {
        coordinate_id const tile = data_.add_tile(value.type(), dimensions_of(like));
        terms_.add(op::assign{.tile = tile, .value = value.as(held_type(value.type())), .repeats = !copies});
        return tile;
    }

    tiles partners_of(tiles const& own, int distance) {
        tiles others;
        for (coordinate_id const tile : own) {
            others.push_back(data_.add_tile(data_.at<coord::tile>(tile).type, dimensions_of(tile)));
            terms_.add(op::partner{others.back(), tile, made_.along, distance});
        }
        return others;
    }

    tiles chosen(formula condition, tiles const& if_true, tiles const& if_false) {
        tiles results;
        for (std::size_t at = 0; at < if_true.size(); ++at) {
            results.push_back(
                assigned(select(condition, data_.value_of(if_true[at]), data_.value_of(if_false[at])), if_true[at]));
        }
        return results;
    }

    tiles by_rule(tiles const& earlier, tiles results) {
        auto const slot_of = [&](int index) { return ranges::find(indices_, index) - indices_.begin(); };
        lean_vector<coordinate_id> const before = terms_.variables;
        for (int const index : earlier_variables(*data_.source, made_.body)) {
            terms_.variables[index] = earlier[slot_of(data_.source->program->variables[index].earlier_of)];
        }
        for (std::size_t at = 0; at < indices_.size(); ++at) {
            terms_.variables[indices_[at]] = results[at];
        }
        for (statement const& next : std::span(made_.body).subspan(indices_.size())) {
            int const index = accessed_variable(data_.source->terms[next.target]);
            terms_.read({next.value});
            terms_.variables[index] = results[slot_of(index)] =
                assigned(terms_.value(next.value), results[slot_of(index)]);
        }
        terms_.variables = before;
        return results;
    }

    /// After each step, every place of a block of twice that size holds the block's total. Those of one lane are the
    /// same value, so they are computed and exchanged once.
    lean_vector<formula> combined_places() {
        tiles totals;
        for (coordinate_id const home : homes_) {
            totals.push_back(assigned(data_.value_of(home), home, true));
        }
        tiles prefixes = totals;
        for (int distance = 1; distance < along_.tile; distance *= 2) {
            formula const middle = start() + within_ / (2 * distance) * (2 * distance) + distance;
            formula const has_lower = first_ < middle;
            tiles const others = partners_of(totals, distance);
            tiles const lower = chosen(has_bit(distance), others, totals);
            tiles const upper = chosen(has_bit(distance), totals, others);
            if (made_.what == statement_kind::scan) {
                prefixes = chosen(has_bit(distance) & has_lower, by_rule(lower, prefixes), prefixes);
            }
            totals = chosen(middle < end_, chosen(has_lower, by_rule(lower, upper), upper), lower);
        }
        return values_of(made_.what == statement_kind::scan ? prefixes : totals);
    }

    lean_vector<formula> values_of(tiles const& held) {
        lean_vector<formula> values;
        for (coordinate_id const tile : held) {
            values.push_back(data_.value_of(tile));
        }
        return values;
    }

    /// Batcher's bitonic sort. Places that do not exist get keys that leave them where they are. Where other variables
    /// would show which of two equal keys went first, their first places decide.
    lean_vector<formula> sorted() {
        formula const given = data_.value_of(homes_[0]);
        auto const directed = [&](formula key) { return made_.step < 0 ? ~key : key; };
        formula const key = directed(order_key_of(given));
        formula const place = start() + within_;
        tiles columns{
            assigned(select(place < first_, key.like(0), select(place < end_, key, key.like(~0ULL))), homes_[0], true)};
        for (std::size_t at = 1; at < homes_.size(); ++at) {
            columns.push_back(assigned(data_.value_of(homes_[at]), homes_[at], true));
        }
        if (homes_.size() > 1) {
            columns.push_back(assigned(within_, homes_[0]));
        }
        for (int size = 2; size <= along_.tile; size *= 2) {
            for (int distance = size / 2; distance > 0; distance /= 2) {
                tiles const others = partners_of(columns, distance);
                lean_vector<formula> const own = values_of(columns);
                lean_vector<formula> const theirs = values_of(others);
                formula const is_first =
                    homes_.size() > 1 ? (own[0] < theirs[0]) | ((own[0] == theirs[0]) & (own.back() < theirs.back()))
                                      : own[0] < theirs[0];
                columns = chosen(is_first ^ (has_bit(distance) ^ has_bit(size)), columns, others);
            }
        }
        lean_vector<formula> results = values_of(columns);
        results[0] = number_of_key(directed(results[0]), given.type());
        return results;
    }

    kernel_graph& data_;
    tile_values& terms_;
    statement const& made_;
    coord::dimension along_;
    formula within_;
    /// Of the places that exist.
    formula first_;
    formula end_;
    lean_vector<int> indices_;
    tiles homes_;
};

KERNELMILL_INLINE lean_vector<std::pair<int, expr>> read_collective(kernel_graph& data, tile_values& terms,
                                                                    statement const& made) {
    return collective_reader(data, terms, made).read();
}

} // namespace kernelmill::detail
