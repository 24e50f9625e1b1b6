#include <kernelmill/define/building/statement_builder.hpp>
#include <kernelmill/define/program_checks/lds_assignments.hpp>
#include <kernelmill/define/term_queries.hpp>

#include <bitset>

namespace kernelmill::detail {

class lds_assignment_checker {
public:
    using variable_set = std::bitset<most_variables>;

    explicit lds_assignment_checker(definition const& source)
        : source_(source), variables_(source.program->variables) {}

    /// Takes and gives those that are assigned on every path.
    variable_set follow(lean_vector<statement> const& list, variable_set assigned) {
        for (statement const& next : list) {
            assigned = follow(next, assigned);
        }
        return assigned;
    }

private:
    variable_set follow(statement const& next, variable_set assigned) {
        using enum statement_kind;
        if (next.what == repeat) {
            assigned = follow(next.body, assigned);
        }
        check_reads(next, assigned);
        switch (next.what) {
        case repeat: return assigned;
        case write: return after_write(source_.terms[next.target], assigned);
        case branch: return after_branch(next, assigned);
        case tile_loop: {
            variable_set const inside = follow(next.body, assigned);
            return next.end ? assigned : assigned | (inside & having(next.dimension));
        }
        case counted_loop: {
            variable_set const inside = follow(next.body, assigned);
            return constant_trips(source_, next).value_or(0) > 0 ? inside : assigned;
        }
        default: return follow(next.body, assigned);
        }
    }

    variable_set after_write(term_node const& target, variable_set assigned) {
        if (int const index = accessed_variable(target); index >= 0) {
            (holds<term::gather>(target.kind) ? scattered_ : assigned).set(index);
        }
        return assigned;
    }

    variable_set after_branch(statement const& next, variable_set const& assigned) {
        variable_set const taken = follow(next.body, assigned);
        variable_set const other = follow(next.otherwise, assigned);
        auto const* known = held_if<term::constant>(source_.terms[next.value].kind);
        return known == nullptr ? taken & other : known->bits != 0 ? taken : other;
    }

    /// These have no elements if a loop over the tiles of the dimension takes no trip.
    variable_set having(int dimension) const {
        variable_set found;
        for (std::size_t index = 0; index < variables_.size(); ++index) {
            found[index] = variables_[index].dimensions.contains(dimension) ||
                           (source_.program->outline.sized & only(dimension)) == 0;
        }
        return found;
    }

    void check_reads(statement const& reader, variable_set const& assigned) const {
        for (term_id const read : terms_read_by(source_, reader)) {
            int const index = accessed_variable(source_.terms[read]);
            if (index >= 0 && variables_[index].home == variable_home::lds && !assigned[index] && !scattered_[index]) {
                fail("kernel \"{}\" may read the LDS tile \"{}\" before it is assigned; assign it first, outside any "
                     "branch or loop that may not run",
                     source_.name, variables_[index].name);
            }
        }
    }

    definition const& source_;
    lean_vector<variable_declaration> const& variables_;
    variable_set scattered_;
};

KERNELMILL_INLINE void check_lds_assignments(definition const& source) {
    lds_assignment_checker(source).follow(source.program->body, {});
}

} // namespace kernelmill::detail
