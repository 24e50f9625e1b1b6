#include <kernelmill/generate/choose_cuts.hpp>
#include <kernelmill/generate/cut_set.hpp>
#include <kernelmill/schedule/choose_tiling.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>
#include <optional>

namespace kernelmill::detail {

/// For each term, a dimension that a sum above it goes along, or -1.
inline lean_vector<int> summed_dimensions(definition const& source) {
    lean_vector<int> summed(source.terms.size(), -1);
    for (term_id which{source.terms.size()}; which.index-- > 0;) {
        term_node node = source.terms[which];
        auto const* sum = held_if<term::contraction>(node.kind);
        auto const* folded = held_if<term::reduction>(node.kind);
        int const along = sum != nullptr ? sum->dimension : folded != nullptr ? folded->dimension : summed[which.index];
        for (term_id const* operand : operand_places(node)) {
            summed[operand->index] = along >= 0 ? along : summed[operand->index];
        }
    }
    return summed;
}

/// As in a tensor that has them all, so that nothing is transposed on the way; else with `summed` innermost.
inline bounded_vector<int, most_axes> intermediate_axes(definition const& source, dimension_set spanned, int summed,
                                                        int parts) {
    bounded_vector<int, most_axes> axes;
    auto const take = [&](int number) {
        if (number >= 0 && (spanned & only(number)) != 0 && !axes.contains(number)) {
            axes.push_back(number);
        }
    };
    take(parts);
    for (tensor_declaration const& tensor : source.tensors) {
        if ((spanned & ~set_of(axes) & ~set_of(tensor.dimensions)) == 0) {
            ranges::for_each(tensor.dimensions, take);
        }
    }
    ranges::for_each(list_of(spanned & ~(summed >= 0 ? only(summed) : 0)), take);
    take(summed);
    return axes;
}

/// Cuts only ever get added, and each makes the steps above it simpler, so sweeping until none is added ends.
class cut_chooser : cut_set {
public:
    cut_chooser(definition const& source, target gpu, int parts, std::span<copied_tensor const> copies = {})
        : cut_set(source), gpu_(describe(gpu)), parts_(parts), copies_(copies), summed_(summed_dimensions(source)),
          users_(source.terms.size()) {
        for (term_id const which : source.terms.ids()) {
            for (term_id const operand : operands_of(which)) {
                users_[operand.index].push_back(which);
            }
        }
        for (store_declaration const& store : source.stores) {
            join_group(store);
            for (term_id const root : roots_of({{}, {store}})) {
                users_[root.index].emplace_back();
            }
        }
    }

    lean_vector<step_work> choose() && {
        for (copied_tensor const copy : copies_) {
            cut(copy.term, "the tensor mover cannot read this operand as it lies, so it is copied; rows that start on "
                           "16 bytes, with the summed dimension last, need no copy");
        }
        cut_under_reductions();
        while (fit_each() || cut_shared_sums() || !order_groups()) {
        }
        return all_steps();
    }

private:
    step_work work_for(term_id intermediate) const {
        auto axes = intermediate_axes(source_, dimensions_of(intermediate), summed_[intermediate.index], parts_);
        if (auto const copy = ranges::find(copies_, intermediate, &copied_tensor::term); copy != copies_.end()) {
            auto* const inner = ranges::find(axes, copy->inner);
            std::rotate(inner, inner + 1, axes.end());
        }
        return {intermediate, {}, axes, causes_[intermediate.index]};
    }

    void join_group(store_declaration const& store) {
        auto const group = ranges::find_if(
            groups_, [&](step_work const& other) { return spanned_by(other) == set_of(store.spanned); });
        (group != groups_.end() ? *group : groups_.emplace_back()).stores.push_back(store);
    }

    /// The element-wise work that only follows a sum joins its step, as long as the result is no larger for it.
    void cut_after(term_id sum, std::string_view cause) {
        term_id best = sum;
        for (term_id last = sum; users_[last.index].size() == 1 && !cut_[last.index];) {
            term_id const next = users_[last.index].front();
            if (!next || is_sum(next) || tensor_read_by(next) >= 0 || dimensions_of(next) != dimensions_of(sum) ||
                ranges::any_of(operands_of(next), [&](term_id other) { return other != last && has_sums(other); })) {
                break;
            }
            best = bytes_of(source_.terms[next].type) <= bytes_of(source_.terms[best].type) ? next : best;
            last = next;
        }
        cut(cut_[best.index] ? sum : best, cause);
    }

    /// No kernel has both, so these cuts are certain, and the choices that follow can count on them.
    void cut_under_reductions() {
        term_list operands;
        for (term_id const which : source_.terms.ids()) {
            if (auto const* folded = as<term::reduction>(which)) {
                operands.push_back(folded->operand);
                if (folded->dimension == parts_) {
                    cut(folded->operand, "the reduction has too few results to fill the GPU, so workgroups reduce "
                                         "parts of it, which a later step combines");
                }
            }
        }
        for (term_id const which : computed(operands, {}, false)) {
            if (as<term::contraction>(which) != nullptr) {
                cut_after(which, "a reduction reads this contraction; in a tile program both can be one kernel");
            }
        }
    }

    /// Returns whether anything changed.
    bool fit_each() {
        std::pair const before{cuts_, groups_.size()};
        for (std::size_t group = 0; group < groups_.size(); ++group) {
            fit(groups_[group]);
            halve_if_crowded(group);
        }
        for (term_id which{source_.terms.size()}; which.index-- > 0;) {
            if (cut_[which.index]) {
                fit(work_for(which));
            }
        }
        return before != std::pair{cuts_, groups_.size()};
    }

    void fit(step_work const& work) {
        if (!keep_contractions(work)) {
            keep_reductions(work);
        }
        keep_block_reductions(work);
        // Other workgroups may already have written what these read.
        for (term_id const which : computed_by(work)) {
            if ((tensors_read({which}) & tensors_stored(work, !shares_elements(which))) != 0) {
                cut(which, "it reads a tensor that the kernel stores to, which other workgroups may already have "
                           "overwritten; store to another tensor");
            }
        }
        while (work.stores.size() <= 1 && tensor_count(work) > most_tensors) {
            cut_widest(work);
        }
    }

    /// Whether several places may read one element of a tensor.
    bool shares_elements(term_id which) const {
        auto const* whole = as<term::tensor>(which);
        return whole != nullptr ? source_.tensors[whole->index].has_blocks() : as<term::gather>(which) != nullptr;
    }

    /// Keeps those that can share a tile with the first that can stay, and then no reduction. Returns whether any
    /// stays.
    bool keep_contractions(step_work const& work) {
        kernel_outline kept;
        ranges::copy(source_.dimensions, std::back_inserter(kept.dimensions));
        kept.output = work.intermediate ? work.axes : work.stores.front().spanned;
        lean_vector<std::pair<term_id, int>> operands;
        term_list const outermost = computed_by(work, false);
        kept.blocks = blocks_reduced_by(source_, outermost);
        for (store_declaration const& store : work.stores) {
            // Elements that share a byte must be in one tile, as those of a block must.
            if (tensor_declaration const& output = source_.tensors[store.tensor];
                is_packed(output.type) && !output.dimensions.empty()) {
                int& least = kept.blocks.at(output.dimensions.back());
                least = std::max(least, packing_unit(output.type));
            }
        }
        for (term_id const which : outermost) {
            auto const* sum = as<term::contraction>(which);
            if (sum == nullptr) {
                continue;
            }
            kernel_outline with_it = kept;
            lean_vector<std::pair<term_id, int>> with_its_operands = operands;
            add_product(with_it, with_its_operands, source_, *sum);
            if (kept.output.contains(sum->dimension) ||
                (tensors_read(computed({which}, which)) & tensors_stored(work)) != 0 ||
                ((!kept.products.empty() || kept.blocks != reduced_blocks{}) &&
                 choose_tiling(with_it, gpu_, {}).refused)) {
                cut_after(which, "this contraction cannot share the next step's tile: it goes along a dimension that "
                                 "is stored, reads a stored tensor, or is unlike the others");
                continue;
            }
            kept = with_it;
            operands = with_its_operands;
        }
        for (auto const& [operand, along] : operands) {
            cut_sums_from(operand);
        }
        for (term_id const which : outermost) {
            if (!operands.empty() && as<term::reduction>(which) != nullptr) {
                cut_after(which,
                          "this reduction stands beside a contraction; in a tile program both can be one kernel");
            }
        }
        return !operands.empty();
    }

    /// A whole operand in the workspace is computed once, not once for each tile, and needs only copying.
    void cut_sums_from(term_id operand) {
        std::string_view const cause =
            "a contraction's operand has a sum or a reduction in it; in a tile program both can be one kernel";
        if (has_sums(operand) && can_be_tensor(operand)) {
            cut(operand, cause);
        }
        for (term_id const which : computed({operand}, {}, false)) {
            if (is_sum(which)) {
                cut_after(which, cause);
            } else if (as<term::block_reduction>(which) != nullptr) {
                cut(which, cause);
            }
        }
    }

    /// Keeps those along the dimension of the outermost one that has the largest operand.
    void keep_reductions(step_work const& work) {
        bool const is_partial = parts_ >= 0 && (spanned_by(work) & only(parts_)) != 0;
        // Along a dimension that its operand lacks, workgroups repeat a reduction. Only being one kernel is worth that.
        bool const may_repeat = cuts_ == 0 && groups_.size() == 1;
        auto const can_stay = [&](term_id which) {
            auto const* folded = as<term::reduction>(which);
            return folded != nullptr &&
                   (is_partial ? which == work.intermediate
                               : may_repeat || (spanned_by(work) & ~dimensions_of(folded->operand)) == 0);
        };
        int along = -1;
        int largest = -1;
        for (term_id const which : computed_by(work, false)) {
            if (can_stay(which) && std::popcount(dimensions_of(which)) > largest) {
                along = as<term::reduction>(which)->dimension;
                largest = std::popcount(dimensions_of(which));
            }
        }
        for (;;) {
            term_list const terms = computed_by(work);
            auto const other = std::find_if(terms.rbegin(), terms.rend(), [&](term_id which) {
                return is_sum(which) && !(can_stay(which) && as<term::reduction>(which)->dimension == along);
            });
            if (other == terms.rend()) {
                return;
            }
            cut_after(*other, "this sum goes along another dimension than the next step's reductions, or each of its "
                              "workgroups would repeat it");
        }
    }

    /// A tile holds whole blocks along every dimension, and LDS may have to hold that tile. Keeps the outermost
    /// reductions that allow it.
    void keep_block_reductions(step_work const& work) {
        for (;;) {
            term_list const terms = computed_by(work);
            std::int64_t elements = 1;
            for (int const block : blocks_reduced_by(source_, terms)) {
                elements = std::min(elements * std::max(block, 1), most_extent);
            }
            int widest = 4;
            bool has_partials = false;
            for (term_id const which : terms) {
                widest = std::max(widest, bytes_of(source_.terms[which].type));
                has_partials = has_partials || as<term::reduction>(which) != nullptr;
            }
            std::int64_t const work_items = std::int64_t{gpu_.usual_waves} * gpu_.wave_size;
            if (elements * widest <= gpu_.lds_bytes &&
                elements <= work_items * (has_partials ? most_lane_partials / 4 : most_lane_partials)) {
                return;
            }
            cut(*ranges::find_if(terms, [&](term_id which) { return as<term::block_reduction>(which) != nullptr; }),
                "no tile holds whole blocks of all the reductions");
        }
    }

    /// Cuts at the term that reads the most tensors, of those that fit a step.
    void cut_widest(step_work const& work) {
        term_id widest;
        std::size_t most = 0;
        for (term_id const which : computed_by(work)) {
            std::size_t const count = tensor_count({which, {}});
            if (which != work.intermediate && !operands_of(which).empty() && can_be_tensor(which) && count >= most &&
                count <= most_tensors) {
                widest = which;
                most = count;
            }
        }
        if (!widest) {
            fail("a step of kernel \"{}\" needs more than {} tensors, which is the limit; split the kernel",
                 source_.name, most_tensors);
        }
        cut(widest, "one kernel takes at most 32 tensors");
    }

    void halve_if_crowded(std::size_t group) {
        if (lean_vector<store_declaration>& stores = groups_[group].stores;
            stores.size() > 1 && tensor_count(groups_[group]) > most_tensors) {
            step_work const second{{}, {stores.begin() + std::ssize(stores) / 2, stores.end()}};
            stores.resize(stores.size() / 2);
            groups_.push_back(second);
        }
    }

    lean_vector<step_work> all_steps() const {
        lean_vector<step_work> steps;
        for (term_id const which : source_.terms.ids()) {
            if (cut_[which.index]) {
                steps.push_back(work_for(which));
            }
        }
        steps.insert(steps.end(), groups_.begin(), groups_.end());
        return steps;
    }

    /// A sum that two steps need is computed once, so both see the same bits. Returns whether there was one.
    bool cut_shared_sums() {
        lean_vector<int> steps_with(cut_.size());
        for (step_work const& work : all_steps()) {
            for (term_id const which : computed_by(work)) {
                ++steps_with[which.index];
            }
        }
        for (term_id which{source_.terms.size()}; which.index-- > 0;) {
            if (is_sum(which) && steps_with[which.index] > 1) {
                cut_after(which, "several steps need this sum, and all must see the same bits");
                return true;
            }
        }
        return false;
    }

    /// Its tensors, and the inputs that a call may put in their places.
    tensor_set overwritten_by(step_work const& group) const {
        tensor_set written = tensors_stored(group);
        for (store_declaration const& store : group.stores) {
            for (std::size_t other = 0; other < source_.tensors.size() && store.axes.empty(); ++other) {
                tensor_declaration const& input = source_.tensors[other];
                bool const alike = set_of(input.dimensions) == spanned_by(group) &&
                                   bytes_of(input.type) == bytes_of(source_.tensors[store.tensor].type);
                written |= alike ? tensor_set{1} << other : 0;
            }
        }
        return written;
    }

    /// Where every order would lose an input, sends one group's values through the workspace and returns false.
    bool order_groups() {
        for (auto first = groups_.begin(); first != groups_.end(); ++first) {
            auto const reads = [this](step_work const& group) { return tensors_read(computed_by(group)); };
            auto const next = std::find_if(first, groups_.end(), [&](step_work const& group) {
                return std::none_of(first, groups_.end(), [&](step_work const& later) {
                    return &later != &group && (reads(later) & overwritten_by(group)) != 0;
                });
            });
            if (next == groups_.end()) {
                step_work const& smallest =
                    *std::ranges::min_element(first, groups_.end(), {}, [&](step_work const& group) {
                        return std::pair{reads(group) == 0, std::popcount(spanned_by(group))};
                    });
                for (term_id const root : roots_of(smallest)) {
                    if (tensors_read(computed({root})) != 0) {
                        cut(root, "in any order, one store might overwrite what another has yet to read");
                    }
                }
                return false;
            }
            std::rotate(first, next, next + 1);
        }
        return true;
    }

    target_info const& gpu_;
    int parts_;
    std::span<copied_tensor const> copies_;
    lean_vector<int> summed_;
    /// By term, what uses it; no term stands for a store.
    lean_vector<term_list> users_;
    /// The steps that store to the user's tensors.
    lean_vector<step_work> groups_;
};

/// Where all reductions go along the rows of the widest outputs, and the others have one value for each row, as the
/// scale of a quantisation has: the definition with those repeated along the rows. No input may lie where one does.
inline std::optional<definition> with_row_results_widened(definition const& source) {
    kernel_outline const outline = outline_of(source);
    auto const widest = *std::ranges::max_element(source.stores, {},
                                                  [](store_declaration const& store) { return store.spanned.size(); });
    if (outline.reduced < 0 || !outline.products.empty() || !widest.spanned.contains(outline.reduced)) {
        return std::nullopt;
    }
    dimension_set const rows = set_of(widest.spanned) & ~only(outline.reduced);
    bool fits = ranges::all_of(source.terms, [&](term_node const& node) {
        int const tensor = accessed_tensor(node);
        auto const* folded = held_if<term::reduction>(node.kind);
        return (tensor < 0 || set_of(source.tensors[tensor].dimensions) != rows) &&
               (folded == nullptr || folded->dimension == outline.reduced);
    });
    definition widened = source;
    for (store_declaration& store : widened.stores) {
        fits = fits && store.axes.empty() && !source.tensors[store.tensor].has_blocks() &&
               (set_of(store.spanned) | only(outline.reduced)) == set_of(widest.spanned);
        store.spanned = widest.spanned;
    }
    bool const differs =
        ranges::any_of(source.stores, [&](store_declaration const& store) { return set_of(store.spanned) == rows; });
    return fits && differs ? std::optional{widened} : std::nullopt;
}

KERNELMILL_INLINE lean_vector<step_work> choose_cuts(definition const& source, target gpu, int parts,
                                                     std::span<copied_tensor const> copies) {
    if (std::optional<definition> const widened = parts < 0 ? with_row_results_widened(source) : std::nullopt) {
        lean_vector<step_work> one = cut_chooser(*widened, gpu, parts).choose();
        if (one.size() == 1) {
            // The widest lead, and each store goes over its own dimensions again.
            one.front().stores = source.stores;
            ranges::sort_few_by(one.front().stores, [](store_declaration const& store) {
                return std::pair{-std::ssize(store.spanned), store.tensor};
            });
            return one;
        }
    }
    return cut_chooser(source, gpu, parts, copies).choose();
}

} // namespace kernelmill::detail
