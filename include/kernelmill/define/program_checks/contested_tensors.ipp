#include <kernelmill/define/program_checks/contested_tensors.hpp>
#include <kernelmill/define/program_checks/tile_trial.hpp>
#include <kernelmill/define/term_queries.hpp>
#include <kernelmill/define/variable_lives.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

/// None for a variable in registers.
inline std::optional<tensor_declaration> memory_of(definition const& source, term_node const& access) {
    if (int const index = accessed_variable(access); index >= 0) {
        variable_declaration const& held = source.program->variables[index];
        return held.home == variable_home::lds
                   ? std::optional{tensor_declaration{held.name, held.type, held.dimensions}}
                   : std::nullopt;
    }
    return accessed_tensor(access) >= 0 ? std::optional{source.tensors[accessed_tensor(access)]} : std::nullopt;
}

class early_read_finder {
public:
    early_read_finder(definition const& source, statement const& divergent) : source_(source) {
        auto const note = [&](statement const& next) {
            if (next.target) {
                written_.set(cell_of(source.terms[next.target]));
            }
        };
        for_each_statement(divergent.body, note);
        for_each_statement(divergent.otherwise, note);
        cell_set const before = divergent.what == statement_kind::branch ? cell_set{} : written_;
        follow(divergent.body, before);
        follow(divergent.otherwise, before);
    }

    lean_vector<term_id> reads() && {
        erase_if(early_, [&](term_id read) { return ranges::count(late_, read) != 0; });
        return std::move(early_);
    }

private:
    bool has_early_places(term_id read) const {
        return ranges::none_of(terms_under(source_, {read}), [&](term_id part) {
            int const cell = cell_of(source_.terms[part]);
            return part != read && cell >= 0 && written_[cell];
        });
    }

    /// Takes and gives what a lane may have written by then. Nothing is moved out of a loop, a scope or another tile.
    cell_set follow(lean_vector<statement> const& list, cell_set before) {
        for (statement const& next : list) {
            bool const is_plain =
                next.what == statement_kind::branch || next.what == statement_kind::block || next.body.empty();
            before = is_plain ? before : written_;
            for (term_id const read : terms_read_by(source_, next)) {
                if (int const cell = cell_of(source_.terms[read]);
                    cell >= 0 && written_[cell] && memory_of(source_, source_.terms[read])) {
                    (!before[cell] && has_early_places(read) ? early_ : late_).push_back(read);
                }
            }
            before = follow(next.body, before) | follow(next.otherwise, before);
            if (next.target) {
                before.set(cell_of(source_.terms[next.target]));
            }
        }
        return before;
    }

    definition const& source_;
    cell_set written_;
    lean_vector<term_id> early_;
    lean_vector<term_id> late_;
};

KERNELMILL_INLINE lean_vector<term_id> early_reads(definition const& source, statement const& divergent) {
    return early_read_finder(source, divergent).reads();
}

/// Of the accesses in `body`, which the rivals run along `tiled`. The reads in `left_out` are made elsewhere.
inline void add_contested(definition const& source, lean_vector<statement> const& body, dimension_set tiled,
                          contested_tensor::among rivals, lean_vector<contested_tensor>& found,
                          lean_vector<term_id> const& left_out = {}) {
    using enum contested_tensor::among;
    lean_vector<contested_tensor> all;
    auto const note = [&](term_id access, bool writes) {
        term_node const& node = source.terms[access];
        std::optional<tensor_declaration> const declared = memory_of(source, node);
        if (!declared || (rivals != lanes && accessed_tensor(node) < 0)) {
            return;
        }
        auto* known = ranges::find(all, *declared, &contested_tensor::declared);
        known = known != all.end() ? known : &all.emplace_back(contested_tensor{*declared, rivals});
        if (lean_vector<term_id>& list = writes ? known->written : known->read; ranges::count(list, access) == 0) {
            list.push_back(access);
        }
        // A loop carries a tensor that lacks its dimension as it does a variable, and carried_values.hpp judges that.
        bool const is_carried = rivals == trips && holds<term::tensor>(node.kind) && (node.dimensions & tiled) == 0;
        dimension_set own = direct_dimensions(source, access);
        for (int const number : declared->dimensions) {
            own &= declared->block_along(number) > 1 ? ~only(number) : own;
        }
        known->across |= is_carried ? 0 : tiled & ~own;
    };
    for_each_statement(body, [&](statement const& next) {
        for (term_id const read : terms_read_by(source, next)) {
            if (ranges::count(left_out, read) == 0) {
                note(read, false);
            }
        }
        if (next.what == statement_kind::write && next.how == update::replace) {
            note(next.target, true);
        }
    });
    ranges::copy_if(all, std::back_inserter(found), [](contested_tensor const& one) {
        return one.across != 0 && !one.written.empty() && one.written.size() + one.read.size() > 1;
    });
}

/// Of the outermost divergent statements.
inline void add_contested_by_lanes(definition const& source, lean_vector<statement> const& list,
                                   lean_vector<contested_tensor>& found) {
    for (statement const& next : list) {
        if (!is_divergent(source, next)) {
            add_contested_by_lanes(source, next.body, found);
            add_contested_by_lanes(source, next.otherwise, found);
            continue;
        }
        // The condition of a branch is read before it.
        lean_vector<statement> inside = next.what == statement_kind::repeat ? lean_vector{next} : next.body;
        inside.insert(inside.end(), next.otherwise.begin(), next.otherwise.end());
        add_contested(source, inside, ~dimension_set{0}, contested_tensor::among::lanes, found,
                      early_reads(source, next));
    }
}

KERNELMILL_INLINE void find_contested_tensors(definition const& source, tile_demands& demands) {
    using enum contested_tensor::among;
    tile_program const& program = *source.program;
    add_contested(source, program.body, set_of(program.grid), workgroups, demands.contested);
    for_each_statement(program.body, [&](statement const& next) {
        if (auto const loop = as_loop_over_tiles(source, next)) {
            add_contested(source, *loop->body, only(loop->dimension), trips, demands.contested);
        }
    });
    add_contested_by_lanes(source, program.body, demands.contested);
    if (demands.contested.empty()) {
        return;
    }
    lean_vector<variable_life> const lives = find_variable_lives(source);
    demands.values.resize(lives.size());
    for_each_statement(program.body, [&](statement const& next) {
        int const index = next.what == statement_kind::write ? accessed_variable(source.terms[next.target]) : -1;
        if (index >= 0 && lives[index].constant) {
            demands.values[index] = next.value;
        }
    });
}

} // namespace kernelmill::detail
