// The terms of a definition that pass through the workspace, and what each step then computes and reads.
#pragma once

#include <kernelmill/define/outline.hpp>
#include <kernelmill/generate/choose_cuts.hpp>
#include <kernelmill/support/ranges.hpp>

#include <bit>

namespace kernelmill::detail {

/// A sum is a contraction or a reduction.
class cut_set {
protected:
    explicit cut_set(definition const& source)
        : source_(source), cut_(source.terms.size()), causes_(source.terms.size()) {}

    using term_list = lean_vector<term_id>;

    template <class Kind>
    Kind const* as(term_id which) const {
        return held_if<Kind>(source_.terms[which].kind);
    }
    bool is_sum(term_id which) const {
        return as<term::contraction>(which) != nullptr || as<term::reduction>(which) != nullptr;
    }
    dimension_set dimensions_of(term_id which) const { return source_.terms[which].dimensions; }
    bool can_be_tensor(term_id which) const {
        return std::cmp_less_equal(std::popcount(dimensions_of(which)), most_axes);
    }

    bounded_vector<term_id, 4> operands_of(term_id which) const {
        term_node node = source_.terms[which];
        bounded_vector<term_id, 4> operands;
        for (term_id const* place : operand_places(node)) {
            operands.push_back(*place);
        }
        return operands;
    }

    /// The tensor whose elements it reads, or -1.
    int tensor_read_by(term_id which) const {
        auto const* whole = as<term::tensor>(which);
        auto const* picked = as<term::gather>(which);
        return whole != nullptr ? whole->index : picked != nullptr ? picked->tensor : -1;
    }

    dimension_set spanned_by(step_work const& work) const {
        return work.intermediate ? dimensions_of(work.intermediate) : set_of(work.stores.front().spanned);
    }

    static term_list roots_of(step_work const& work) {
        term_list roots(work.intermediate ? 1 : 0, work.intermediate);
        for (store_declaration const& store : work.stores) {
            roots.push_back(store.value);
            ranges::transform(store.axes, std::back_inserter(roots), &indexed_axis::place);
        }
        return roots;
    }

    /// `roots` and the terms under them, operands first, down to the cuts but for `own`; past sums only if `deep`.
    term_list reach(term_list const& roots, term_id own, bool deep) const {
        lean_vector<bool> reached(cut_.size());
        for (term_id const root : roots) {
            reached[root.index] = true;
        }
        term_list found;
        for (term_id which{source_.terms.size()}; which.index-- > 0;) {
            if (!reached[which.index]) {
                continue;
            }
            found.push_back(which);
            if ((!cut_[which.index] || which == own) && (deep || !is_sum(which))) {
                for (term_id const operand : operands_of(which)) {
                    reached[operand.index] = true;
                }
            }
        }
        return {found.rbegin(), found.rend()};
    }

    /// The same, without the terms that come from the workspace.
    term_list computed(term_list const& roots, term_id own = {}, bool deep = true) const {
        term_list found = reach(roots, own, deep);
        erase_if(found, [&](term_id which) { return cut_[which.index] && which != own; });
        return found;
    }
    term_list computed_by(step_work const& work, bool deep = true) const {
        return computed(roots_of(work), work.intermediate, deep);
    }

    bool has_sums(term_id root) const {
        return ranges::any_of(computed({root}), [this](term_id which) { return is_sum(which); });
    }

    tensor_set tensors_read(term_list const& terms) const {
        tensor_set read = 0;
        for (term_id const which : terms) {
            read |= tensor_read_by(which) >= 0 ? tensor_set{1} << tensor_read_by(which) : 0;
        }
        return read;
    }

    static tensor_set tensors_stored(step_work const& work, bool scattered_only = false) {
        tensor_set stored = 0;
        for (store_declaration const& store : work.stores) {
            stored |= scattered_only && store.axes.empty() ? 0 : tensor_set{1} << store.tensor;
        }
        return stored;
    }

    void cut(term_id which, std::string_view cause) {
        if (!can_be_tensor(which)) {
            fail("kernel \"{}\" must pass a value with {} dimensions from one step to the next; the limit is {}",
                 source_.name, std::popcount(dimensions_of(which)), most_axes);
        }
        cuts_ += cut_[which.index] ? 0 : 1;
        causes_[which.index] = cut_[which.index] ? causes_[which.index] : cause;
        cut_[which.index] = true;
    }

    /// The tensors that a step takes: those that it stores or reads, and one for each cut.
    std::size_t tensor_count(step_work const& work) const {
        term_id const own = work.intermediate;
        tensor_set used = tensors_stored(work);
        std::size_t intermediates = 0;
        for (term_id const which : reach(roots_of(work), own, true)) {
            auto const* number = as<term::place>(which);
            if (cut_[which.index] || which == own) {
                ++intermediates;
            } else if (number != nullptr && number->tensor >= 0) {
                used |= tensor_set{1} << number->tensor;
            }
            used |= !cut_[which.index] || which == own ? tensors_read({which}) : 0;
        }
        return intermediates + std::popcount(used);
    }

    definition const& source_;
    /// By term, and how many in all.
    lean_vector<bool> cut_;
    int cuts_ = 0;
    /// By term, as in `step_work`.
    lean_vector<std::string_view> causes_;
};

} // namespace kernelmill::detail
