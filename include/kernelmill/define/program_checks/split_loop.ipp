#include <kernelmill/define/program_checks/carried_values.hpp>
#include <kernelmill/define/program_checks/split_loop.hpp>
#include <kernelmill/define/term_queries.hpp>
#include <kernelmill/define/variable_lives.hpp>
#include <kernelmill/support/error.hpp>
#include <kernelmill/support/ranges.hpp>

#include <span>

namespace kernelmill::detail {

class split_loop_finder {
public:
    split_loop_finder(definition const& source, std::size_t position)
        : source_(source), program_(*source.program), loop_(program_.body[position]), position_(position) {
        for_each_statement(loop_.body, [&](statement const& next) { note_write(next, written_); });
        for (std::size_t at = position + 1; at < program_.body.size(); ++at) {
            note_reads(program_.body[at], handed_on_);
        }
    }

    /// Empty if there is none.
    std::string obstacle() {
        cell_set stored = written_;
        for (std::size_t at = 0; at < position_; ++at) {
            for_each_statement(std::span(&program_.body[at], 1),
                               [&](statement const& next) { note_write(next, stored); });
        }
        if ((stored >> most_variables).any()) {
            return "each part would repeat what is stored before the loop ends";
        }
        if (contracts_later_) {
            return "a contraction follows the loop, and only the last part would get there";
        }
        cell_set joined;
        cell_set assigned;
        for (statement const& next : loop_.otherwise) {
            cell_set read;
            note_reads(next, read);
            handed_on_ |= read & ~assigned;
            note_write(next, assigned);
        }
        for (int const index : earlier_variables(source_, loop_.otherwise)) {
            joined.set(program_.variables[index].earlier_of);
        }
        lean_vector<variable_life> const lives = find_variable_lives(source_);
        for (std::size_t index = 0; index < lives.size(); ++index) {
            std::string_view const fault = !loop_.otherwise.empty()
                                               ? fault_in_rule(index, joined[index], assigned[index])
                                           : written_[index] && lives[index].depth == 0 ? fault_in_sum(index)
                                                                                        : "";
            if (!fault.empty()) {
                return formatted("\"{}\" {}", program_.variables[index].name, fault);
            }
        }
        return {};
    }

private:
    void note_write(statement const& next, cell_set& cells) const {
        if (next.what == statement_kind::write) {
            cells.set(cell_of(source_.terms[next.target]));
        }
    }

    void note_reads(statement const& outer, cell_set& cells) {
        for_each_statement(std::span(&outer, 1), [&](statement const& next) {
            for (term_id const which : terms_read_by(source_, next)) {
                contracts_later_ =
                    contracts_later_ || ranges::count(program_.outline.products, which, &tile_product::term) != 0;
                if (int const index = accessed_variable(source_.terms[which]); index >= 0) {
                    cells.set(index);
                }
            }
        });
    }

    std::string_view fault_in_saving(std::size_t index) const {
        variable_declaration const& declared = program_.variables[index];
        return declared.home != variable_home::registers ? "is in LDS, and only variables are joined"
               : bits_of(declared.type) < 32             ? "has fewer than 32 bits, which a part cannot hand on"
               : declared.dimensions.empty() && !is_float(declared.type)
                   ? "is an integer with no dimension, which a part cannot hand on"
                   : "";
    }

    std::string_view fault_in_rule(std::size_t index, bool joined, bool assigned) const {
        if (joined) {
            return !written_[index] ? "is not assigned in the loop, so it has no earlier part"
                   : !assigned      ? "is not assigned by the rule"
                                    : fault_in_saving(index);
        }
        return written_[index] && handed_on_[index] ? "is used after the loop, but the rule never reads its km::earlier"
                                                    : "";
    }

    /// It is zero before the loop, which only adds to it.
    std::string_view fault_in_sum(std::size_t index) const {
        auto const is_it = [&](term_id which) {
            return accessed_variable(source_.terms[which]) == static_cast<int>(index);
        };
        auto const reads_it = [&](term_id root) { return ranges::any_of(terms_under(source_, {root}), is_it); };
        bool is_sum = true;
        for_each_statement(std::span(program_.body.data(), position_), [&](statement const& next) {
            if (next.what == statement_kind::write && is_it(next.target)) {
                auto const* start = held_if<term::constant>(source_.terms[next.value].kind);
                is_sum = is_sum && start != nullptr && start->bits == 0;
            }
        });
        for_each_statement(loop_.body, [&](statement const& next) {
            if (next.what != statement_kind::write || !is_it(next.target)) {
                is_sum = is_sum && ranges::none_of(terms_read_by(source_, next), is_it);
                return;
            }
            auto const* sum = held_if<term::apply>(source_.terms[next.value].kind);
            is_sum = is_sum && sum != nullptr && sum->which == function::add &&
                     (is_it(sum->operands[0]) ? !reads_it(sum->operands[1])
                                              : is_it(sum->operands[1]) && !reads_it(sum->operands[0]));
        });
        return is_sum ? fault_in_saving(index)
                      : "is not a sum that starts at zero, and the loop has no rule to join it by";
    }

    definition const& source_;
    tile_program const& program_;
    statement const& loop_;
    std::size_t position_;
    cell_set written_;
    /// Read after the loop, before anything is assigned to them.
    cell_set handed_on_;
    bool contracts_later_ = false;
};

KERNELMILL_INLINE split_loop find_split_loop(definition const& source) {
    lean_vector<statement> const& body = source.program->body;
    auto const* loop = ranges::find_if(body, &statement::has_rule);
    bool const has_rule = loop != body.end();
    loop = has_rule ? loop : ranges::find(body, statement_kind::tile_loop, &statement::what);
    if (loop == body.end()) {
        return {.obstacle = "no loop over tiles stands directly in its grid"};
    }
    auto const position = static_cast<int>(loop - body.begin());
    std::string obstacle = split_loop_finder(source, position).obstacle();
    if (has_rule && !obstacle.empty()) {
        fail("kernel \"{}\" cannot join the parts of its loop over \"{}\": {}", source.name,
             source.dimensions[loop->dimension], obstacle);
    }
    return obstacle.empty() ? split_loop{position, loop->dimension, has_rule}
                            : split_loop{.obstacle = std::move(obstacle)};
}

} // namespace kernelmill::detail
