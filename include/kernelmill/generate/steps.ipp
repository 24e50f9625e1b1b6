#include <kernelmill/define/merged_sides.hpp>
#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/generate/choose_cuts.hpp>
#include <kernelmill/generate/merge_dimensions.hpp>
#include <kernelmill/generate/operand_copies.hpp>
#include <kernelmill/generate/share_reductions.hpp>
#include <kernelmill/generate/step_call.hpp>
#include <kernelmill/generate/steps.hpp>
#include <kernelmill/schedule/check_tiling.hpp>
#include <kernelmill/schedule/chooser.hpp>
#include <kernelmill/schedule/explain_refusal.hpp>
#include <kernelmill/schedule/narrow_products.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>
#include <bit>

namespace kernelmill::detail {

template <class Declaration>
int place_by_name(lean_vector<Declaration> const& all, std::string const& name) {
    return static_cast<int>(ranges::find(all, name, &Declaration::name) - all.begin());
}

/// The definition with a tensor for each intermediate after its own, which every use of that term reads.
inline definition with_intermediates(definition const& source, lean_vector<step_work> const& works) {
    definition all = source;
    for (step_work const& work : works) {
        if (work.intermediate) {
            term_node& node = all.terms[work.intermediate];
            std::string name = formatted("workspace{}", all.tensors.size() - source.tensors.size());
            while (place_by_name(source.tensors, name) != std::ssize(source.tensors)) {
                name += '_';
            }
            node.kind = term::tensor{static_cast<int>(all.tensors.size())};
            all.tensors.push_back({name, node.type, work.axes});
            all.tensors.back().unpacked = true;
        }
    }
    return all;
}

/// For now an intermediate's slot is its number.
inline step step_from(definition source, definition const& all, std::size_t arguments) {
    step made;
    made.source = std::move(source);
    made.outline = outline_of(made.source);
    for (tensor_declaration const& tensor : made.source.tensors) {
        int const place = place_by_name(all.tensors, tensor.name);
        int const past = place - static_cast<int>(arguments);
        made.tensors.push_back(past < 0 ? tensor_origin{.argument = place} : tensor_origin{.slot = past});
    }
    for (scalar_declaration const& scalar : made.source.scalars) {
        made.scalars.push_back(place_by_name(all.scalars, scalar.name));
    }
    for (std::string const& name : made.source.dimensions) {
        made.dimensions.push_back(static_cast<int>(ranges::find(all.dimensions, name) - all.dimensions.begin()));
    }
    return made;
}

inline lean_vector<copied_tensor> copies_of(definition const& source, target_info const& gpu, tensor_set copied) {
    lean_vector<copied_tensor> copies;
    for (term_node const& node : source.terms) {
        auto const* sum = held_if<term::contraction>(node.kind);
        for (term_id const operand : sum != nullptr ? lean_vector{sum->left, sum->right} : lean_vector<term_id>{}) {
            if (auto const* whole = held_if<term::tensor>(source.terms[operand].kind);
                whole != nullptr && (copied >> whole->index & 1U) != 0) {
                copies.push_back({operand, inner_of_copy(source, gpu, *sum, source.tensors[whole->index])});
            }
        }
    }
    return copies;
}

inline lean_vector<step> steps_of(definition const& source, target_info const& gpu, int parts, tensor_set copied) {
    lean_vector<step> steps;
    lean_vector<copied_tensor> const copies = copies_of(source, gpu, copied);
    lean_vector<step_work> const works =
        source.program ? lean_vector<step_work>(1) : choose_cuts(source, gpu.which, parts, copies);
    if (works.size() == 1) {
        definition own = source;
        own.stores = source.program ? source.stores : works.front().stores;
        steps.push_back(step_from(std::move(own), source, source.tensors.size()));
        return steps;
    }
    definition const all = with_intermediates(source, works);
    for (step_work const& work : works) {
        definition own = all;
        own.name = formatted("{}_step{}", source.name, steps.size());
        own.stores = work.stores;
        if (work.intermediate) {
            int const tensor = held_as<term::tensor>(all.terms[work.intermediate].kind).index;
            own.terms[work.intermediate] = source.terms[work.intermediate];
            own.stores.push_back({tensor, work.intermediate, all.tensors[tensor].dimensions});
        }
        step& made = steps.emplace_back(step_from(pruned(own), all, source.tensors.size()));
        made.cause = work.cause;
        for (tensor_origin& origin : made.tensors) {
            origin.is_copy =
                origin.slot >= 0 && ranges::count(copies, works[origin.slot].intermediate, &copied_tensor::term) != 0;
        }
        if (!made.outline.output.empty() && made.dimensions[made.outline.output[0]] == parts) {
            made.outline.parts = made.outline.output[0];
        }
    }
    return steps;
}

/// Step number i writes intermediate number i, into the first slot that no step from then on reads.
inline void assign_slots(step_plan& plan, std::string const& kernel) {
    lean_vector<std::size_t> last_use(plan.steps.size());
    for (std::size_t at = 0; at < plan.steps.size(); ++at) {
        for (tensor_origin const origin : plan.steps[at].tensors) {
            if (origin.slot >= 0) {
                last_use[origin.slot] = at;
            }
        }
    }
    lean_vector<int> slot_of(plan.steps.size());
    lean_vector<std::size_t> busy_until;
    for (std::size_t at = 0; at < plan.steps.size(); ++at) {
        if (last_use[at] > at) {
            auto const free = ranges::find_if(busy_until, [at](std::size_t last) { return last < at; });
            slot_of[at] = static_cast<int>(free - busy_until.begin());
            (free != busy_until.end() ? *free : busy_until.emplace_back()) = last_use[at];
        }
        for (tensor_origin& origin : plan.steps[at].tensors) {
            origin.slot = origin.slot >= 0 ? slot_of[origin.slot] : -1;
        }
    }
    plan.slots = busy_until.size();
    if (plan.slots > most_slots) {
        fail("kernel \"{}\" keeps {} values in its workspace at once; the limit is {}", kernel, plan.slots, most_slots);
    }
}

inline void find_what_must_differ(step_plan& plan) {
    tensor_set used_later = 0;
    for (auto next = plan.steps.rbegin(); next != plan.steps.rend(); ++next) {
        auto const arguments = [&](tensor_set own) {
            tensor_set found = 0;
            for (std::size_t at = 0; at < next->tensors.size(); ++at) {
                int const argument = next->tensors[at].argument;
                found |= (own >> at & 1U) != 0 && argument >= 0 ? tensor_set{1} << argument : 0;
            }
            return found;
        };
        for (store_declaration const& store : next->source.stores) {
            if (int const output = next->tensors[store.tensor].argument; output >= 0) {
                plan.must_differ.at(output) =
                    used_later | arguments(store.axes.empty() ? contracted_tensors(next->source) : ~tensor_set{0});
            }
        }
        used_later |= arguments(~tensor_set{0});
    }
}

inline std::size_t main_step(lean_vector<step> const& steps) {
    auto const weight = [](step const& next) {
        kernel_outline const& outline = next.outline;
        bool const reduces = outline.reduced >= 0;
        int const rank = std::popcount(set_of(outline.output) | (reduces ? only(outline.reduced) : 0));
        return !outline.products.empty() ? std::pair{2, 0} : std::pair{reduces ? 1 : 0, rank};
    };
    std::size_t main = 0;
    for (std::size_t at = 1; at < steps.size(); ++at) {
        main = weight(steps[at]) >= weight(steps[main]) ? at : main;
    }
    return main;
}

/// The settings of `wanted` for the dimensions that the step has; or, where it only borrows them and cannot use them,
/// just the policy and the options. A contraction's tiles would leave a step that memory limits with few workgroups.
inline schedule schedule_for(step const& next, step const& main, target gpu, schedule const& wanted) {
    schedule own = wanted;
    own.settings.dimensions = {};
    bool const is_unlike = next.outline.products.empty() && !main.outline.products.empty();
    for (dimension_settings const& entry : wanted.settings.dimensions) {
        if (next.outline.dimensions.contains(entry.name()) &&
            !(is_unlike && main.outline.dimensions.contains(entry.name()))) {
            own.settings.dimensions.push_back(entry);
        }
    }
    bool const unfit = next.borrows_schedule && choose_tiling(next.outline, describe(gpu), own).refused;
    return unfit ? schedule{}.policy(wanted.policy(), wanted.seed()).options(wanted.options()) : own;
}

/// Whether a step reduces parts of tensors that it reads just once, and no later step reads. They need not stay in the
/// cache, and would displace what has to be written back.
inline bool streams_its_inputs(std::span<step const> from_this) {
    step const& own = from_this.front();
    if (own.outline.parts < 0 || own.outline.reduced < 0) {
        return false;
    }
    dimension_set const all = (set_of(own.outline.output) | only(own.outline.reduced)) & ~only(own.outline.parts);
    for (std::size_t at = 0; at < own.tensors.size(); ++at) {
        int const argument = own.tensors[at].argument;
        auto const reads_it = [&](step const& later) {
            return ranges::count(later.tensors, argument, &tensor_origin::argument) != 0;
        };
        if (argument >= 0 &&
            (set_of(own.source.tensors[at].dimensions) != all || ranges::any_of(from_this.subspan(1), reads_it))) {
            return false;
        }
    }
    return true;
}

inline void check_option(std::string_view name, int given, int most) {
    if (given < 0 || given > most) {
        fail("the option {} is {}; it must be from 0 to {}", name, given, most);
    }
}

template <class Choice>
void check_choice(std::string_view name, Choice given, Choice last) {
    check_option(name, static_cast<int>(given), static_cast<int>(last));
}

inline void check_options(code_options const& options) {
    if (options.widest_access > widest_access_bytes ||
        !std::has_single_bit(static_cast<unsigned>(options.widest_access))) {
        fail("the option widest_access is {}; it must be 1, 2, 4, 8 or 16", options.widest_access);
    }
    check_choice("loads", options.loads, cache_policy::streaming);
    check_choice("stores", options.stores, cache_policy::streaming);
    check_choice("checks", options.checks, check_action::off);
    check_choice("operands", options.operands, data_path::mover);
    check_choice("scales", options.scales, scale_path::exchange);
    check_choice("persistent", options.persistent, persistence::on);
    check_option("most_in_flight", options.most_in_flight, 1024);
    check_option("band", options.band, 1024);
    check_option("chiplets", options.chiplets, 1024);
    check_option("most_workgroups", options.most_workgroups, 65536);
}

inline void merge_sides_of(step& part) {
    merge_sides(part.source, part.wanted);
    for (merged_side const side : part.source.sides) {
        if (side.in_tensors >= 0) {
            part.dimensions.push_back(part.dimensions[side.rows]);
        }
    }
    part.outline = part.source.sides.empty() ? part.outline : outline_of(part.source);
}

KERNELMILL_INLINE step_plan plan_steps(definition const& source, target gpu, schedule const& wanted,
                                       added_steps added) {
    check_options(wanted.options());
    kernel_outline const whole = outline_of(source);
    for (refusal const refused : {check_ranges(whole, wanted), check_support(whole, describe(gpu), wanted.options())}) {
        if (refused) {
            throw error(explain_refusal(whole, describe(gpu), {{}, refused}));
        }
    }
    target_info const seen = for_kernel(describe(gpu), wanted.options(), false);
    step_plan plan{added.shared == 0 ? steps_of(source, seen, -1, added.copied)
                                     : steps_of(with_shared_reductions(source, added.shared), seen,
                                                static_cast<int>(source.dimensions.size()), added.copied)};
    plan.main = main_step(plan.steps);
    for (step& next : plan.steps) {
        if (narrow_products(next.source, describe(gpu))) {
            next.outline = outline_of(next.source);
        }
        // The plan with nothing shared has already shown the schedule to be legal.
        next.borrows_schedule = added.shared != 0 || &next != &plan.steps[plan.main];
        next.wanted = schedule_for(next, plan.steps[plan.main], gpu, wanted);
        if (code_options options = wanted.options();
            options.loads == cache_policy::usual && streams_its_inputs({&next, plan.steps.end()})) {
            options.loads = cache_policy::streaming;
            next.wanted = next.wanted.options(options);
        }
        next.mergeable = find_mergeable_dimensions(next);
        merge_sides_of(next);
        if (!next.outline.products.empty() && !next.source.program) {
            next.memo = std::make_unique<tiling_memo>();
        }
    }
    code_for_any_call(plan.steps[plan.main], gpu);
    assign_slots(plan, source.name);
    find_what_must_differ(plan);
    return plan;
}

KERNELMILL_INLINE step_plan plan_for_any_call(definition const& source, target gpu, schedule const& wanted) {
    step_plan plan = plan_steps(source, gpu, wanted);
    step const& main = plan.steps[plan.main];
    check_for_any_call(main.source, main.outline, describe(gpu), main.wanted);
    return plan;
}

} // namespace kernelmill::detail
