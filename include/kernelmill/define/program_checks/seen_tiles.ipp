#include <kernelmill/define/program_checks/carried_values.hpp>
#include <kernelmill/define/program_checks/seen_tiles.hpp>
#include <kernelmill/define/term_queries.hpp>
#include <kernelmill/define/variable_lives.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

class seen_tile_finder {
public:
    seen_tile_finder(definition const& source, tile_demands& demands)
        : source_(source), program_(*source.program), demands_(demands), lives_(find_variable_lives(source)),
          chosen_(set_of(program_.grid)) {
        for_each_statement(program_.body,
                           [&](statement const& next) { chosen_ |= next.dimension >= 0 ? only(next.dimension) : 0; });
    }

    void find() {
        judge_loops(program_.body, {});
        note_list(program_.body, 0);
        for (auto const& [number, how] : carried_) {
            see(number, how);
        }
        if (int const item = program_.outline.work_item; item >= 0 && !reads_size_of(item)) {
            see(item, "has km::work_item, and never reads km::extent(km::work_item)");
        }
        for (tensor_declaration const& tensor : source_.tensors) {
            for (int const number : tensor.dimensions) {
                if (tensor.block_along(number) > 1 && (demands_.reduced & only(number)) != 0) {
                    see(number, formatted("uses the reduction of one tile, where \"{}\" has blocks", tensor.name));
                }
            }
        }
    }

private:
    /// Of the variables: those that may be read before they are assigned, and those that are assigned on every path.
    struct variable_flow {
        cell_set exposed;
        cell_set assigned;

        cell_set live_before(cell_set const& after) const { return exposed | (after & ~assigned); }
    };

    /// It can have several tiles, of a size that the definition leaves open.
    bool is_open(int dimension) const {
        return (chosen_ & program_.outline.sized & ~program_.outline.whole & only(dimension)) != 0 &&
               demands_.fixed.at(dimension) == 0;
    }

    void see(int dimension, std::string how) {
        if (ranges::count(demands_.seen, dimension, &seen_tile::dimension) == 0) {
            demands_.seen.push_back({dimension, std::move(how)});
        }
    }

    bool reads_size_of(int dimension) const {
        return ranges::any_of(source_.terms, [&](term_node const& node) {
            auto const* place = held_if<term::place>(node.kind);
            return place != nullptr && place->dimension == dimension &&
                   (place->what == term::place::of::extent || place->what == term::place::of::tile_size);
        });
    }

    cell_set cells_read_by(statement const& reader) const {
        cell_set read;
        for (term_id const which : terms_read_by(source_, reader)) {
            if (int const index = accessed_variable(source_.terms[which]); index >= 0) {
                read.set(index);
            }
        }
        return read;
    }

    /// The variables that start at zero just before it.
    cell_set zeroed_before(statement const& next) const {
        cell_set zeroed;
        for (std::size_t index = 0; index < lives_.size(); ++index) {
            zeroed[index] = lives_[index].zeroed_before == &next;
        }
        return zeroed;
    }

    variable_flow flow_of(lean_vector<statement> const& list) const {
        variable_flow flow;
        for (statement const& next : list) {
            variable_flow const own = flow_of(next);
            flow = {flow.live_before(own.exposed), flow.assigned | own.assigned};
        }
        return flow;
    }

    variable_flow flow_of(statement const& next) const {
        using enum statement_kind;
        variable_flow const body = flow_of(next.body);
        variable_flow const otherwise = flow_of(next.otherwise);
        variable_flow flow{cells_read_by(next) | body.exposed | otherwise.exposed, {}};
        if (next.what == repeat) {
            flow = {body.live_before(cells_read_by(next)), body.assigned};
        } else if (next.what == scope || next.what == block) {
            flow.assigned = body.assigned;
        } else if (next.what == branch) {
            auto const* known = held_if<term::constant>(source_.terms[next.value].kind);
            flow.assigned = known != nullptr && known->bits != 0 ? body.assigned : body.assigned & otherwise.assigned;
        } else if (auto const* held =
                       next.what == write ? held_if<term::variable>(source_.terms[next.target].kind) : nullptr) {
            flow.assigned.set(held->index);
        }
        cell_set const zeroed = zeroed_before(next);
        return {flow.exposed & ~zeroed, flow.assigned | zeroed};
    }

    /// `live` are the variables that may be read after the list.
    void judge_loops(lean_vector<statement> const& list, cell_set live) {
        using enum statement_kind;
        for (auto next = list.rbegin(); next != list.rend(); ++next) {
            bool const loops = next->what == repeat || next->what == tile_loop || next->what == counted_loop;
            cell_set inside = live | (next->what == repeat ? cells_read_by(*next) : cell_set{});
            inside |= loops ? flow_of(next->body).exposed : cell_set{};
            auto const loop = as_loop_over_tiles(source_, *next);
            if (loop && is_open(loop->dimension)) {
                carried_verdict const verdict = judge_carried_values(source_, *loop, inside);
                if (!verdict.seen.empty()) {
                    carried_.push_back({loop->dimension, verdict.seen});
                }
                demands_.reduced |= verdict.reduced ? only(loop->dimension) : 0;
                folds_.insert(folds_.end(), verdict.folds.begin(), verdict.folds.end());
            }
            judge_loops(next->body, inside);
            judge_loops(next->otherwise, inside);
            live = flow_of(*next).live_before(live);
        }
    }

    void note_place(term::place const& place) {
        using enum term::place::of;
        if (place.what == workgroup) {
            for (int const number : program_.grid) {
                see(number, "reads km::workgroup_index");
            }
        } else if (place.what == tile_index && (chosen_ & program_.outline.sized & only(place.dimension)) != 0) {
            see(place.dimension, "reads km::tile_index");
        } else if (place.what == tile_size &&
                   (program_.outline.sized & ~program_.outline.whole & only(place.dimension)) != 0) {
            see(place.dimension, "reads km::tile_size");
        }
    }

    /// Reductions along the `looped` dimensions were judged with their loops.
    void note_term(term_id which, dimension_set looped) {
        term_node const& node = source_.terms[which];
        if (auto const* place = held_if<term::place>(node.kind)) {
            note_place(*place);
        } else if (auto const* picked = held_if<term::gather>(node.kind); picked != nullptr && picked->variable >= 0) {
            for (indexed_axis const axis : picked->axes) {
                if (is_open(axis.dimension)) {
                    see(axis.dimension, formatted("indexes \"{}\" from the start of a tile",
                                                  program_.variables[picked->variable].name));
                }
            }
        } else if (ranges::count(folds_, which) == 0) {
            note_reduced(reduced_dimensions(node) & ~looped);
        }
    }

    void note_reduced(dimension_set along) {
        for (int number = 0; number < std::ssize(source_.dimensions); ++number) {
            demands_.reduced |= is_open(number) ? along & only(number) : 0;
        }
    }

    void note_list(lean_vector<statement> const& list, dimension_set looped) {
        for (statement const& next : list) {
            std::optional<loop_over_tiles> const loop = as_loop_over_tiles(source_, next);
            // What is printed is no result, and should show the tiles that the kernel has without it.
            if ((!loop || next.what == statement_kind::tile_loop) && next.what != statement_kind::print) {
                for (term_id const which : terms_read_by(source_, next)) {
                    note_term(which, looped);
                }
            }
            if (loop) {
                note_list(*loop->body, looped | only(loop->dimension));
                continue;
            }
            if (is_collective(next.what)) {
                note_reduced(only(next.along) & ~looped);
            } else if (next.how != update::replace) {
                dimension_set const lacked = (set_of(program_.grid) | looped) & ~source_.terms[next.target].dimensions;
                for (int number = 0; number < std::ssize(source_.dimensions); ++number) {
                    if ((lacked & only(number)) != 0 && is_open(number)) {
                        see(number, "updates an element once for each tile");
                    }
                }
            } else if (next.what == statement_kind::write) {
                note_term(next.target, looped);
                note_reduced(scattered_dimensions(source_, next.target) & ~looped);
            } else if (next.what == statement_kind::chosen_tile && is_open(next.dimension)) {
                see(next.dimension, "picks a tile by km::with_tile");
            }
            note_list(next.body, looped);
            note_list(next.otherwise, looped);
        }
    }

    definition const& source_;
    tile_program const& program_;
    tile_demands& demands_;
    lean_vector<variable_life> lives_;
    /// The grid, a loop or `km::with_tile` names these.
    dimension_set chosen_;
    lean_vector<term_id> folds_;
    /// What loops see. A message names the plainer causes first.
    lean_vector<seen_tile> carried_;
};

KERNELMILL_INLINE void find_seen_tiles(definition const& source, tile_demands& demands) {
    seen_tile_finder(source, demands).find();
}

} // namespace kernelmill::detail
