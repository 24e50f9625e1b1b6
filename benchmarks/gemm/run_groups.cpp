// Runs the groups of a --grouped_gemm line: as one km::grouped_gemm where that computes them, else one by one.
#include "group_stack.hpp"
#include "timing.hpp"

#include <kernelmill/blas/gemm_call.hpp>
#include <kernelmill/blas/gemm_case_text.hpp>
#include <kernelmill/support/wall_clock.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace kernelmill::client {
namespace {

/// The report has room for one kernel, and shows this group's.
std::size_t largest_group(request const& asked) {
    return std::ranges::max_element(asked.groups, {}, multiplications_of) - asked.groups.begin();
}

/// Such as "40x{5,24}x64 TN a=bf16 b=bf16 d=bf16 groups=2".
std::string problem_text(request const& asked) {
    std::vector<std::string> sizes;
    for (auto const size : {&gemm_problem::m, &gemm_problem::n, &gemm_problem::k}) {
        std::vector<std::int64_t> each(asked.groups.size());
        std::ranges::transform(asked.groups, each.begin(), size);
        sizes.push_back(std::ranges::count(each, each[0]) == std::ssize(each)
                            ? std::to_string(each[0])
                            : fmt::format("{{{}}}", fmt::join(each, ",")));
    }
    // It matters only which operands are given.
    std::byte anywhere{};
    by_operand<std::byte*> starts{};
    starts.fill(&anywhere);
    gemm_problem const& shown = asked.groups[largest_group(asked)];
    detail::gemm_case which = detail::gemm_call(shown, operands_at(shown, asked.data, starts), nullptr).which();
    which.aligned = true;
    std::string const text = detail::gemm_case_text(which);
    return fmt::format("{}{} groups={}", fmt::join(sizes, "x"), text.substr(text.find(' ')), asked.groups.size());
}

/// Each group has numbers of its own, so that one which meets another's matrix is found wrong.
std::vector<trial> draw_groups(request const& asked, bool is_stacked) {
    double bytes = 0;
    for (gemm_problem const& group : asked.groups) {
        auto const layouts = operand_layouts(group);
        bytes += (is_stacked ? 2 : 1) * (distinct_bytes(layouts[operand_a]) + distinct_bytes(layouts[operand_b]) +
                                         2 * distinct_bytes(layouts[operand_d])) +
                 distinct_bytes(layouts[operand_c]);
    }
    check_fits_host(bytes);
    std::vector<trial> groups;
    groups.reserve(asked.groups.size());
    for (trial_settings settings = asked.data; gemm_problem const& group : asked.groups) {
        groups.emplace_back(group, settings);
        ++settings.seed;
    }
    return groups;
}

/// The complaint is that of the first wrong group.
verdict verify_groups(request const& asked, std::span<trial const> groups, std::span<host_matrix const> results,
                      std::span<side_results const> others) {
    verdict whole;
    for (std::size_t at = 0; at < groups.size(); ++at) {
        verdict const own = verify(groups[at], results[at], asked.wanted.options(), others[at]);
        whole.worst = std::max(whole.worst, own.worst);
        if (whole.complaint.empty() && !own.complaint.empty()) {
            whole.complaint = fmt::format("group {} of {}: {}", at + 1, groups.size(), own.complaint);
        }
    }
    return whole;
}

outcome run_stacked(request const& asked, device const& where) {
    std::vector<trial> groups = draw_groups(asked, true);
    for (trial& group : groups) {
        group.set_device(where);
    }
    group_stack const stack(groups, where);
    grouped_gemm_options const options{.schedule = stack.for_kernel(asked.wanted)};
    detail::wall_clock const generating;
    outcome done{.code = prepare_grouped_gemm(where, stack.operands(), options),
                 .generate_ms = generating.milliseconds(),
                 .where = where};
    done.renamed_schedule = stack.for_problem(done.code.schedule());
    std::vector<host_matrix> const results = launch_and_time(
        asked, done, [&] { grouped_gemm(where, stack.operands(), options); }, [&] { return stack.results(); });
    if (asked.verify) {
        done.checked = verify_groups(asked, groups, results, std::vector<side_results>(groups.size()));
    }
    return done;
}

outcome run_one_by_one(request const& asked, device const& where) {
    std::vector<trial> groups = draw_groups(asked, false);
    std::vector<gemm_operands> operands;
    std::ranges::transform(groups, std::back_inserter(operands), [&](trial& group) { return group.upload(where); });
    gemm_options const options{asked.wanted};
    detail::wall_clock const generating;
    std::vector<program> codes;
    codes.reserve(groups.size());
    for (std::size_t at = 0; at < groups.size(); ++at) {
        codes.push_back(prepare_gemm(where, asked.groups[at], operands[at], options));
    }
    outcome done{.code = codes[largest_group(asked)], .generate_ms = generating.milliseconds(), .where = where};
    auto const launch = [&] {
        for (std::size_t at = 0; at < groups.size(); ++at) {
            gemm(where, asked.groups[at], operands[at], options);
        }
    };
    auto const [results, others] = launch_and_time(asked, done, launch, [&] {
        std::pair<std::vector<host_matrix>, std::vector<side_results>> found;
        for (trial const& group : groups) {
            found.first.push_back(group.result());
            found.second.push_back(group.other_results());
        }
        return found;
    });
    if (asked.verify) {
        done.checked = verify_groups(asked, groups, results, others);
    }
    return done;
}

} // namespace

outcome run_groups(request const& asked, device const& where) {
    std::string const problem = problem_text(asked);
    std::string_view const obstacle = obstacle_to_stacking(asked.groups, asked.data);
    outcome done = obstacle.empty() ? run_stacked(asked, where) : run_one_by_one(asked, where);
    done.problem = problem;
    done.grouping =
        obstacle.empty() ? "one km::grouped_gemm" : fmt::format("one km::gemm for each group, because {}", obstacle);
    return done;
}

} // namespace kernelmill::client
