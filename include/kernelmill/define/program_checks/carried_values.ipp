#include <kernelmill/define/program_checks/carried_values.hpp>
#include <kernelmill/define/term_queries.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE dimension_set scattered_dimensions(definition const& source, term_id target) {
    term_node const& node = source.terms[target];
    return accessed_variable(node) >= 0 ? node.dimensions & ~direct_dimensions(source, target) : 0;
}

class carried_value_judge {
public:
    carried_value_judge(definition const& source, loop_over_tiles const& loop)
        : source_(source), loop_(loop), along_(only(loop.dimension)), terms_(source.terms.size()) {}

    carried_verdict judge(cell_set const& live) && {
        for_each_statement(*loop_.body, [&](statement const& next) { note_write(next, live); });
        for (bool changed = true; changed;) {
            auto const before = cells_;
            follow(*loop_.body, {});
            changed = before != cells_;
        }
        for (carried_cell& held : carried_) {
            look_outside(held);
        }
        if (verdict_.seen.empty() && !carried_.empty()) {
            try_tiles();
        }
        return std::move(verdict_);
    }

private:
    /// Why a value depends on the tiles.
    struct origin {
        /// A cell that earlier trips wrote, or -1.
        int carried = -1;
        bool reduced = false;

        /// It comes from a scan, a reduction by a rule or a sort, which the trial of tiles does not follow.
        bool is_ruled = false;

        origin operator|(origin other) const {
            return {std::max(carried, other.carried), reduced || other.reduced, is_ruled || other.is_ruled};
        }
        bool operator==(origin const&) const = default;
    };

    std::string const& name_of_cell(std::size_t cell) const {
        return cell < most_variables ? source_.program->variables[cell].name
                                     : source_.tensors[cell - most_variables].name;
    }

    void see(int cell, std::string_view how) {
        if (verdict_.seen.empty()) {
            verdict_.seen = formatted("carries \"{}\" from tile to tile, and {}", name_of_cell(cell), how);
        }
    }

    /// The value goes where no later trip can make up for it.
    void escape(origin from) {
        if (from.carried >= 0) {
            see(from.carried, "uses it before the loop ends");
        }
        verdict_.reduced = verdict_.reduced || from.reduced;
    }

    bool is_carried(term_id target) const { return ranges::count(carried_, target, &carried_cell::whole) != 0; }

    void note_write(statement const& next, cell_set const& live) {
        if (next.what != statement_kind::write) {
            return;
        }
        term_node const& target = source_.terms[next.target];
        int const cell = cell_of(target);
        bool const has_loop = (direct_dimensions(source_, next.target) & along_) != 0;
        if (!holds<term::gather>(target.kind)) {
            if ((holds<term::tensor>(target.kind) ? !has_loop : live[cell]) && !is_carried(next.target)) {
                carried_.push_back({next.target, {}, {}});
                cells_.at(cell).carried = cell;
            }
        } else if (live[cell] && has_loop) {
            verdict_.reduced = true;
        } else if (live[cell]) {
            cells_.at(cell).carried = cell;
            scattered_.set(cell);
        }
    }

    origin follow_reads(statement const& reader) {
        origin all;
        for (term_id const which : terms_read_by(source_, reader)) {
            term_node node = source_.terms[which];
            origin from{-1, (reduced_dimensions(node) & along_) != 0};
            for (term_id const* operand : operand_places(node)) {
                from = from | terms_[operand->index];
            }
            if (holds<term::gather>(node.kind)) {
                escape(from);
            }
            if (int const cell = cell_of(node); cell >= 0) {
                escape(scattered_[cell] ? cells_.at(cell) : origin{});
                from = from | cells_.at(cell);
            }
            all = all | (terms_[which.index] = from);
        }
        return all;
    }

    /// `control` is that of the conditions around the list.
    void follow(lean_vector<statement> const& list, origin control) {
        for (statement const& next : list) {
            origin from = follow_reads(next) | control;
            if (is_collective(next.what)) {
                from = from | origin{-1, next.along == loop_.dimension, true};
            }
            if (next.what == statement_kind::write) {
                follow_write(next.target, from);
            } else if (next.what != statement_kind::branch && next.what != statement_kind::print) {
                escape(next.what == statement_kind::check ? from : follow_reads(next));
            }
            follow(next.body, from);
            follow(next.otherwise, from);
        }
    }

    void follow_write(term_id target, origin from) {
        int const cell = cell_of(source_.terms[target]);
        if (from.is_ruled && is_carried(target)) {
            see(cell, "a scan, a reduction by a rule or a sort leads to it");
        }
        if (scattered_[cell] || (accessed_tensor(source_.terms[target]) >= 0 && !is_carried(target))) {
            escape(from);
        } else {
            cells_.at(cell) =
                cells_.at(cell) | from | origin{-1, (scattered_dimensions(source_, target) & along_) != 0};
        }
    }

    struct outside_uses {
        lean_vector<term_id> folds;
        bool only_folded = true;
    };

    /// A variable that has the dimension ends with a share of the tiles at each place. Only the reduction of all those
    /// can be the same for any tile, and only if they began as one value that it does not count twice.
    void look_outside(carried_cell& held) {
        outside_uses uses;
        look_outside(held, source_.program->body, false, uses);
        if ((source_.terms[held.whole].dimensions & along_) == 0) {
            return;
        }
        bool const counts_start = held.fold == function::add && held.start &&
                                  held_as<term::constant>(source_.terms[held.start].kind).bits != 0;
        if (!uses.only_folded || counts_start) {
            held.fold.reset();
            verdict_.reduced = true;
        }
        verdict_.folds.insert(verdict_.folds.end(), uses.folds.begin(), uses.folds.end());
    }

    void look_outside(carried_cell& held, lean_vector<statement> const& list, bool at_a_tile, outside_uses& uses) {
        if (&list == loop_.body) {
            return;
        }
        for (statement const& next : list) {
            if (next.what == statement_kind::write && next.target == held.whole) {
                bool const is_constant = holds<term::constant>(source_.terms[next.value].kind);
                uses.only_folded = uses.only_folded && is_constant && (!held.start || held.start == next.value);
                held.start = is_constant ? next.value : held.start;
            }
            if ((source_.terms[held.whole].dimensions & along_) != 0) {
                note_outside_reads(held, next, at_a_tile, uses);
            }
            look_outside(held, next.body, at_a_tile || next.dimension == loop_.dimension, uses);
            if (next.what == statement_kind::branch) {
                look_outside(held, next.otherwise, at_a_tile, uses);
            }
        }
    }

    void note_outside_reads(carried_cell& held, statement const& reader, bool at_a_tile, outside_uses& uses) {
        uses.only_folded = uses.only_folded && reader.value != held.whole;
        for (term_id const which : terms_read_by(source_, reader)) {
            term_node node = source_.terms[which];
            auto const* folded = held_if<term::reduction>(node.kind);
            if (which == held.whole && at_a_tile) {
                see(cell_of(node), "uses its places at other tiles");
            } else if (folded != nullptr && folded->operand == held.whole && folded->dimension == loop_.dimension) {
                uses.only_folded = uses.only_folded && held.fold.value_or(folded->which) == folded->which;
                held.fold = folded->which;
                uses.folds.push_back(which);
            } else if (ranges::any_of(operand_places(node), [&](term_id const* used) { return *used == held.whole; }) ||
                       (holds<term::gather>(node.kind) && cell_of(node) == cell_of(source_.terms[held.whole]))) {
                uses.only_folded = false;
            }
        }
    }

    void try_tiles() {
        lean_vector<bool> varies(terms_.size());
        ranges::transform(terms_, varies.begin(), [](origin from) { return from != origin{}; });
        lean_vector<bool> const same = same_for_any_tile(source_, loop_, carried_, varies);
        for (std::size_t index = 0; index < same.size(); ++index) {
            if (!same[index]) {
                see(cell_of(source_.terms[carried_[index].whole]),
                    "two short tiles would not leave in it what one long tile does");
            }
        }
    }

    definition const& source_;
    loop_over_tiles const& loop_;
    dimension_set along_;
    lean_vector<carried_cell> carried_;
    /// LDS tiles that gather elements from every trip.
    cell_set scattered_;
    lean_vector<origin> terms_;
    std::array<origin, cell_count> cells_{};
    carried_verdict verdict_;
};

KERNELMILL_INLINE carried_verdict judge_carried_values(definition const& source, loop_over_tiles const& loop,
                                                       cell_set const& live) {
    return carried_value_judge(source, loop).judge(live);
}

} // namespace kernelmill::detail
