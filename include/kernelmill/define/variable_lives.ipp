#include <kernelmill/define/prune.hpp>
#include <kernelmill/define/variable_lives.hpp>

#include <algorithm>

namespace kernelmill::detail {

class variable_tracker {
public:
    explicit variable_tracker(definition const& source) : source_(source), uses_(source.program->variables.size()) {
        follow(source.program->body, true, {});
    }

    lean_vector<variable_life> lives() const {
        lean_vector<variable_life> found(uses_.size());
        for (std::size_t index = 0; index < found.size(); ++index) {
            uses const& seen = uses_[index];
            std::size_t level = seen.shared;
            if (level == 0) {
                continue;
            }
            bool const assigned_first = seen.first_writes && level == seen.first.size();
            while (!assigned_first && !seen.first[level - 1].is_scope) {
                --level;
            }
            found[index] = {assigned_first ? nullptr : seen.first[level - 1].at, level - 1,
                            assigned_first && seen.writes == 1};
        }
        return found;
    }

private:
    struct open_body {
        lean_vector<statement> const* list = nullptr;
        bool is_scope = false;
        statement const* at = nullptr;
    };

    struct uses {
        /// The bodies around the first, outermost first, and how many of those lie around all.
        lean_vector<open_body> first;
        std::size_t shared = 0;
        bool first_writes = false;
        int writes = 0;
    };

    void note(term_id term, bool writes) {
        int const index = accessed_variable(source_.terms[term]);
        if (index < 0) {
            return;
        }
        uses& seen = uses_[index];
        if (seen.first.empty()) {
            seen = {path_, path_.size(), writes};
        }
        std::size_t level = 0;
        while (level < std::min(seen.shared, path_.size()) && path_[level].list == seen.first[level].list) {
            ++level;
        }
        seen.shared = level;
        seen.writes += writes ? 1 : 0;
    }

    void note_reads(lean_vector<term_id> const& roots) {
        for (term_id const term : terms_under(source_, roots)) {
            note(term, false);
        }
    }

    /// `last` is read at the end of the body.
    void follow(lean_vector<statement> const& list, bool is_scope, term_id last) {
        path_.push_back({&list, is_scope});
        for (statement const& next : list) {
            path_.back().at = &next;
            bool const repeats = next.what == statement_kind::repeat;
            bool const writes = next.what == statement_kind::write;
            bool const scatters = writes && holds<term::gather>(source_.terms[next.target].kind);
            note_reads({repeats ? term_id{} : next.value, next.end, scatters ? next.target : term_id{}});
            if (writes) {
                note(next.target, true);
            }
            follow(next.body, next.what == statement_kind::scope, repeats ? next.value : term_id{});
            follow(next.otherwise, false, {});
        }
        note_reads({last});
        path_.pop_back();
    }

    definition const& source_;
    lean_vector<uses> uses_;
    lean_vector<open_body> path_;
};

KERNELMILL_INLINE lean_vector<variable_life> find_variable_lives(definition const& source) {
    return variable_tracker(source).lives();
}

} // namespace kernelmill::detail
