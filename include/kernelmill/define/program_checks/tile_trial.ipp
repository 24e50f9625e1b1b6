#include <kernelmill/define/program_checks/tile_trial.hpp>
#include <kernelmill/define/term_queries.hpp>
#include <kernelmill/define/variable_lives.hpp>
#include <kernelmill/support/ieee.hpp>
#include <kernelmill/support/ranges.hpp>

#include <bit>
#include <cmath>

namespace kernelmill::detail {

KERNELMILL_BEGIN_IEEE
/// None where the function has no algebra over the reals. A boolean is 0 or 1.
inline std::optional<double> real_function(function which, element_type type, double a, double b, double c) {
    using enum function;
    auto const only_if = [](bool applies, double value) { return applies ? std::optional{value} : std::nullopt; };
    switch (which) {
    case add: return a + b;
    case subtract: return a - b;
    case multiply:
    case scaled: return a * b;
    case multiply_add: return a * b + c;
    case negate: return -a;
    case divide: return only_if(is_float(type), a / b);
    case reciprocal: return 1 / a;
    case min: return a < b ? a : b;
    case max: return a > b ? a : b;
    case relu: return a < 0 ? 0 : a;
    case abs: return std::fabs(a);
    case exp: return std::exp(a);
    case exp2: return std::exp2(a);
    case log2: return std::log2(a);
    case sqrt: return std::sqrt(a);
    case less: return a < b;
    case less_equal: return a <= b;
    case greater: return a > b;
    case greater_equal: return a >= b;
    case equal: return a == b;
    case not_equal: return a != b;
    case logical_and:
    case bit_and: return only_if(type == element_type::boolean, a * b);
    case logical_or:
    case bit_or: return only_if(type == element_type::boolean, a + b - a * b);
    case logical_not: return 1 - a;
    case select: return a != 0 ? b : c;
    default: return std::nullopt;
    }
}

/// One run of a loop's body over all its tiles. A value has an element for each place of the tile, and for two places
/// of each other dimension that is `spread`. It is repeated along those that it lacks.
class tile_trial {
public:
    static constexpr int extent = 5;
    static constexpr int short_tile = 2;
    using elements = lean_vector<double>;

    tile_trial(definition const& source, loop_over_tiles const& loop, lean_vector<carried_cell> const& carried,
               lean_vector<bool> const& varies, dimension_set spread)
        : source_(source), loop_(loop), carried_(carried), varies_(varies), spread_(spread),
          size_(std::size_t{extent} << static_cast<unsigned>(std::popcount(spread))),
          lives_(find_variable_lives(source)), values_(source.terms.size()) {}

    /// What each carried cell ends as.
    lean_vector<elements> run(int round, int tile) {
        round_ = round;
        cells_.assign(cell_count, {});
        for (carried_cell const& held : carried_) {
            cells_[cell_of(source_.terms[held.whole])] = first_value(held);
        }
        int const trips = (extent + tile - 1) / tile + (loop_.overshoots && tile != extent ? 1 : 0);
        for (int trip = 0; trip < trips; ++trip) {
            first_ = (loop_.backwards ? trips - 1 - trip : trip) * tile;
            count_ = std::min(tile, extent - first_);
            stores_ = {};
            run_list(*loop_.body, elements(size_, 1), 0);
        }
        count_ = tile;
        lean_vector<elements> results;
        for (carried_cell const& held : carried_) {
            elements const& last = cells_[cell_of(source_.terms[held.whole])];
            results.push_back(!has_loop(held.whole) ? last
                              : held.fold           ? reduced(*held.fold, last, loop_.dimension)
                                                    : elements{});
        }
        return results;
    }

private:
    /// The finalizer of SplitMix64.
    static std::uint64_t mixed(std::uint64_t key, std::uint64_t more) {
        key = (key ^ more) + 0x9e3779b97f4a7c15U;
        key = (key ^ key >> 30U) * 0xbf58476d1ce4e5b9U;
        key = (key ^ key >> 27U) * 0x94d049bb133111ebU;
        return key ^ key >> 31U;
    }

    static double identity_of(function which) {
        return which == function::add ? 0 : __builtin_huge_val() * (which == function::max ? -1 : 1);
    }

    bool has_loop(term_id which) const { return (source_.terms[which].dimensions & only(loop_.dimension)) != 0; }

    /// Every other round has whole numbers, so that values tie. Some favour one side of each branch, to reach deep
    /// ones.
    double drawn(element_type type, std::uint64_t key) const {
        double const unit = static_cast<double>(mixed(key, round_) >> 11U) * 0x1p-53;
        if (type == element_type::boolean) {
            return unit < std::array{0.5, 0.9, 0.1}.at(round_ % 3) ? 1 : 0;
        }
        double const number = is_integer(type) && !is_signed(type) ? 3 * unit : 4 * unit - 2;
        return round_ % 2 == 0 ? number : std::floor(number + 0.5);
    }

    /// It tells the elements of a term from one another, and from those of other terms and other trips of inner loops.
    std::uint64_t key_of(term_id which, std::size_t at) const {
        term_node const& node = source_.terms[which];
        std::uint64_t key = mixed(which.index, holds<term::scalar>(node.kind) ? 0 : inner_trip_);
        key = mixed(key, has_loop(which) ? first_ + at % extent : 0);
        std::size_t sides = at / extent;
        for (dimension_set rest = spread_; rest != 0; rest &= rest - 1, sides /= 2) {
            key = mixed(key, (node.dimensions & only(std::countr_zero(rest))) != 0 ? sides % 2 : 0);
        }
        int const tensor = accessed_tensor(node);
        return mixed(key, tensor >= 0 ? stores_.at(tensor) : 0);
    }

    /// A threshold must lie among the data to be crossed, so only zero, one and what stands for infinity stay as they
    /// are.
    double constant(term_id which) const {
        term_node const& node = source_.terms[which];
        double const number = decode(node.type, held_as<term::constant>(node.kind).bits);
        double const size = std::fabs(number);
        if (size == 0 || size == 1 || size >= (is_integer(node.type) ? most_extent : 1e18)) {
            return number;
        }
        return std::copysign(1 + drawn(element_type::u32, mixed(0, std::bit_cast<std::uint64_t>(size))), number) / 2;
    }

    /// A third of the rounds start as the program does, and the others anywhere. Only the places that a short tile has
    /// may hold something that counts.
    elements first_value(carried_cell const& held) {
        first_ = 0;
        stores_ = {};
        elements first(size_);
        for (std::size_t at = 0; at < size_; ++at) {
            bool const is_truth = source_.terms[held.whole].type == element_type::boolean;
            double const any = drawn(is_truth ? element_type::boolean : element_type::u32, key_of(held.whole, at));
            first[at] = held.fold && at % extent >= short_tile ? identity_of(*held.fold)
                        : round_ / 6 % 3 != 0                  ? any + (is_truth ? 0 : 0.25)
                        : held.start                           ? constant(held.start)
                                                               : 0;
        }
        return first;
    }

    elements reduced(function which, elements const& operand, int dimension) const {
        elements result(size_, identity_of(which));
        bool const is_loop = dimension == loop_.dimension;
        std::size_t const step =
            is_loop ? 1 : std::size_t{extent} << static_cast<unsigned>(std::popcount(spread_ & (only(dimension) - 1)));
        for (std::size_t at = 0; at < size_; ++at) {
            std::size_t const start = at - at / step % (is_loop ? extent : 2) * step;
            for (int other = 0; other < (is_loop ? count_ : 2); ++other) {
                result[at] = *real_function(which, element_type::f64, result[at], operand[start + other * step], 0);
            }
        }
        return result;
    }

    /// A sum of bytes wraps, so a wider type shows where it was cut.
    bool keeps_value(term::cast const& conversion, element_type to) const {
        term_node const& from = source_.terms[conversion.operand];
        auto const* folded = held_if<term::reduction>(from.kind);
        bool const wraps =
            folded != nullptr && folded->which == function::add && is_integer(from.type) && bits_of(from.type) < 32;
        return conversion.how != conversion::bits && !wraps && to != element_type::e8m0 &&
               (has_exponent(to) || (!has_exponent(from.type) && bits_of(to) >= bits_of(from.type)));
    }

    std::optional<double> exact_element(term_id which, bounded_vector<double, 4> const& operands,
                                        std::size_t at) const {
        term_node const& node = source_.terms[which];
        auto const* place = held_if<term::place>(node.kind);
        if (place != nullptr && has_loop(which)) {
            return static_cast<double>(first_ + at % extent);
        }
        // Conditions on the data are drawn, so that both sides are met.
        if (node.type == element_type::boolean && !varies_[which.index]) {
            return std::nullopt;
        }
        if (auto const* applied = held_if<term::apply>(node.kind)) {
            return real_function(applied->which, node.type, operands[0], operands[1], operands[2]);
        }
        auto const* conversion = held_if<term::cast>(node.kind);
        if (conversion != nullptr && node.type == element_type::boolean) {
            return operands[0] != 0;
        }
        return conversion != nullptr && keeps_value(*conversion, node.type) ? std::optional{operands[0]} : std::nullopt;
    }

    elements evaluate(term_id which) const {
        term_node node = source_.terms[which];
        int const cell = cell_of(node);
        elements const* const held = cell >= 0 && !cells_[cell].empty() ? &cells_[cell] : nullptr;
        if (holds<term::constant>(node.kind)) {
            return elements(size_, constant(which));
        }
        if (held != nullptr && !holds<term::gather>(node.kind)) {
            return *held;
        }
        auto const inputs = operand_places(node);
        auto const* folded = held_if<term::reduction>(node.kind);
        dimension_set const along = reduced_dimensions(node) & (spread_ | only(loop_.dimension));
        bool const reduces = along != 0;
        elements result(size_);
        for (std::size_t at = 0; at < size_; ++at) {
            bounded_vector<double, 4> operands;
            double product = 1;
            std::uint64_t key =
                mixed(key_of(which, at), held != nullptr ? std::bit_cast<std::uint64_t>((*held)[at]) : 0);
            for (term_id const* input : inputs) {
                operands.push_back(values_[input->index][at]);
                product *= operands.back();
                key = mixed(key, std::bit_cast<std::uint64_t>(operands.back()));
            }
            std::optional<double> const exact = reduces ? product : exact_element(which, operands, at);
            // Data of any other size would drown the differences that are looked for.
            bool const is_usable =
                exact && (varies_[which.index] || *exact == 0 || (std::fabs(*exact) > 1e-4 && std::fabs(*exact) < 64));
            result[at] = is_usable ? *exact : drawn(node.type, key);
        }
        return reduces ? reduced(folded != nullptr ? folded->which : function::add, result, std::countr_zero(along))
                       : result;
    }

    void run_write(statement const& next, elements const& mask) {
        term_node const& target = source_.terms[next.target];
        elements& held = cells_[cell_of(target)];
        if (int const tensor = accessed_tensor(target); tensor >= 0 && held.empty()) {
            ++stores_.at(tensor);
            return;
        }
        held.resize(size_);
        for (std::size_t at = 0; at < size_; ++at) {
            bool const exists = !has_loop(next.target) || static_cast<int>(at % extent) < count_;
            held[at] = mask[at] != 0 && exists ? values_[next.value.index][at] : held[at];
        }
    }

    /// Two trips show whether the order of an inner loop's updates matters.
    void run_inner_loop(statement const& loop, elements const& mask, int depth) {
        std::uint64_t const outer = inner_trip_;
        int const deepest_doubled = 3;
        for (int trip = 0; trip < (depth < deepest_doubled && loop.what != statement_kind::chosen_tile ? 2 : 1);
             ++trip) {
            inner_trip_ = mixed(mixed(outer, loop.value.index), trip);
            run_list(loop.body, mask, depth + 1);
        }
        inner_trip_ = outer;
    }

    void run_list(lean_vector<statement> const& list, elements const& mask, int depth) {
        using enum statement_kind;
        for (statement const& next : list) {
            for (std::size_t index = 0; index < lives_.size(); ++index) {
                if (lives_[index].zeroed_before == &next) {
                    cells_[index].assign(size_, 0);
                }
            }
            for (term_id const which : terms_read_by(source_, next)) {
                values_[which.index] = evaluate(which);
            }
            if (next.what == write) {
                run_write(next, mask);
            } else if (next.what == branch) {
                elements taken = mask;
                elements other = mask;
                for (std::size_t at = 0; at < size_; ++at) {
                    (values_[next.value.index][at] != 0 ? other : taken)[at] = 0;
                }
                run_list(next.body, taken, depth);
                run_list(next.otherwise, other, depth);
            } else if (next.what == scope || next.what == block) {
                run_list(next.body, mask, depth);
            } else if (!is_collective(next.what)) {
                run_inner_loop(next, mask, depth);
            }
        }
    }

    definition const& source_;
    loop_over_tiles const& loop_;
    lean_vector<carried_cell> const& carried_;
    lean_vector<bool> const& varies_;
    dimension_set spread_;
    std::size_t size_;
    lean_vector<variable_life> lives_;
    /// By term, and by cell. A cell that has not been written is empty.
    lean_vector<elements> values_;
    lean_vector<elements> cells_;
    /// How often each tensor has been stored to at this tile.
    std::array<int, most_tensors> stores_{};
    int round_ = 0;
    /// The current tile's first place, and how many it has.
    int first_ = 0;
    int count_ = 0;
    std::uint64_t inner_trip_ = 0;
};

KERNELMILL_INLINE lean_vector<bool> same_for_any_tile(definition const& source, loop_over_tiles const& loop,
                                                      lean_vector<carried_cell> const& carried,
                                                      lean_vector<bool> const& varies) {
    default_float_environment const ieee;
    int const rounds = 36;
    int const most_spread = 7;
    dimension_set spread = 0;
    for (term_id const which : source.terms.ids()) {
        spread |= varies[which.index] ? reduced_dimensions(source.terms[which]) & ~only(loop.dimension) : 0;
    }
    lean_vector<bool> same(carried.size(), std::popcount(spread) <= most_spread);
    tile_trial trial(source, loop, carried, varies, spread);
    for (int round = 0; round < rounds && ranges::count(same, true) != 0; ++round) {
        auto const whole = trial.run(round, tile_trial::extent);
        auto const cut = trial.run(round, tile_trial::short_tile);
        for (std::size_t index = 0; index < carried.size(); ++index) {
            for (std::size_t at = 0; at < whole[index].size(); ++at) {
                double const one = whole[index][at];
                double const other = cut[index][at];
                same[index] = same[index] && (one == other || (is_nan(one) && is_nan(other)) ||
                                              std::fabs(one - other) < 1e-8 * (1 + std::fabs(one)));
            }
        }
    }
    return same;
}
KERNELMILL_END_IEEE

} // namespace kernelmill::detail
