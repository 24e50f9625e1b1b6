#include <kernelmill/blas/gemm_case_text.hpp>
#include <kernelmill/blas/schedule_text.hpp>
#include <kernelmill/blas/tuner.hpp>
#include <kernelmill/blas/tuning_bench.hpp>
#include <kernelmill/blas/tuning_candidates.hpp>
#include <kernelmill/runtime/files.hpp>
#include <kernelmill/support/text.hpp>
#include <kernelmill/support/version.hpp>
#include <kernelmill/support/wall_clock.hpp>
#include <kernelmill/tuning/tuning_file.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace kernelmill {
namespace detail {

class gemm_search {
public:
    gemm_search(device const& where, gemm_problem const& problem, gemm_operands const& operands, gemm_kind const& kind,
                tuning_options const& options)
        : where_(where), options_(options), kind_(kind), bench_(where, problem, operands),
          untuned_(compile(options.schedule, generate(options.schedule))), best_(untuned_) {}

    /// `earlier` is what was tuned before.
    tuning_result run(std::optional<tuned_schedule> const& earlier) {
        bench_.check(untuned_.kernel);
        report({untuned_.complete, bench_.milliseconds(untuned_.kernel, untuned_.kernel)[1], "", true});
        for (tuning_round const& round : tuning_rounds) {
            contender const base = {round.key == tuning_rounds[0].key ? best_.wanted : with_tile_and_sharing(best_),
                                    best_.complete, best_.kernel};
            for (std::string const& value : split_normalized(round.values, ' ')) {
                std::string const setting = fmt::format(fmt::runtime(value), fmt::arg("m", base.complete.tile_of("m")),
                                                        fmt::arg("n", base.complete.tile_of("n")));
                schedule const wanted = parse_gemm_schedule(fmt::format("{}={}", round.key, setting), base.wanted);
                if (clock_.milliseconds() < 1000 * options_.seconds && is_worth_trying(wanted)) {
                    try_candidate(wanted);
                }
            }
        }
        // A lead that was luck does not hold up when it is measured again.
        auto const [before, after] = bench_.milliseconds(untuned_.kernel, best_.kernel);
        bool const gains = best_.complete != untuned_.complete && after < before;
        contender const& winner = gains ? best_ : untuned_;
        return {winner.complete, gains ? after : before, before, trials_,
                earlier ? if_unbeaten(earlier->text, winner) : std::nullopt};
    }

private:
    /// A smaller gain is no win.
    static constexpr double noise = 0.01;

    struct contender {
        /// What later rounds build on. The library still chooses what it leaves out.
        schedule wanted;
        /// Exactly what the file would give.
        schedule complete;
        executable kernel;
    };

    /// What the library chose of these would change with any other setting, or be dropped with a given tile.
    static schedule with_tile_and_sharing(contender const& from) {
        schedule kept = from.wanted;
        for (char const* dimension : {"m", "n"}) {
            dimension_settings const chosen = from.complete.settings.find(dimension);
            kept.settings.find_or_add(dimension).tile = chosen.tile;
            kept.settings.find_or_add(dimension).cluster = chosen.cluster;
        }
        kept.settings.split = from.complete.settings.split;
        kept.settings.streams = from.complete.settings.streams;
        return kept;
    }

    program generate(schedule const& wanted) const {
        return plan_gemm(where_.target(), bench_.problem(), bench_.operands(), wanted).code;
    }

    contender compile(schedule const& wanted, program const& code) {
        schedule const complete = parse_gemm_schedule(gemm_schedule_text(code.schedule()));
        contender made{wanted, complete, compile_gemm(kind_, where_, complete)};
        made.kernel.prepare(gemm_call(bench_.problem(), bench_.operands(), &driver_of(where_)).arguments());
        seen_.emplace(code.text(), code.schedule().split());
        return made;
    }

    /// It keeps the user's settings, and no tile of it is twice as long as it need be.
    bool is_worth_trying(schedule const& wanted) const {
        auto const overshoots = [&](char const* dimension, std::int64_t extent) {
            return wanted.tile_of(dimension) != best_.complete.tile_of(dimension) &&
                   wanted.tile_of(dimension) >= 2 * std::max<std::int64_t>(extent, 64);
        };
        auto const keeps = [&](dimension_settings const& given) {
            return (!given.tile.given || given.tile.value == wanted.tile_of(given.name())) &&
                   (!given.waves.given || given.waves.value == wanted.waves_of(given.name()));
        };
        gemm_problem const& problem = bench_.problem();
        return std::ranges::all_of(options_.schedule.settings.dimensions, keeps) &&
               gemm_schedule_text(parse_gemm_schedule(gemm_schedule_text(options_.schedule), wanted)) ==
                   gemm_schedule_text(wanted) &&
               !overshoots("m", problem.m) && !overshoots("n", problem.n) && !overshoots("k", problem.k);
    }

    void try_candidate(schedule const& wanted) {
        std::optional<contender> rival;
        try {
            if (program const code = generate(wanted); !seen_.contains({code.text(), code.schedule().split()})) {
                rival = compile(wanted, code);
            }
        } catch (internal_error const& fault) {
            report({wanted, 0, fault.what()});
        } catch (error const&) { // NOLINT(bugprone-empty-catch): the target cannot run this one
        }
        if (!rival) {
            return;
        }
        tuning_trial trial{rival->complete, 0, bench_.check(rival->kernel)};
        if (trial.fault.empty()) {
            auto const [leader, own] = bench_.milliseconds(best_.kernel, rival->kernel);
            trial.milliseconds = own;
            trial.leads = own < (1 - noise) * leader;
        }
        if (trial.leads) {
            best_ = *rival;
        }
        report(trial);
    }

    /// Nothing unless it runs, is right, and is another schedule that `winner` does not beat.
    std::optional<schedule> if_unbeaten(std::string const& text, contender const& winner) {
        auto const as_served = [&](std::string const& tuned) {
            schedule const wanted = served_schedule(tuned);
            return compile(wanted, generate(wanted));
        };
        contender const rival = as_served(gemm_schedule_text(winner.complete));
        std::optional<contender> holder;
        try {
            holder = as_served(text);
        } catch (error const&) {
            return std::nullopt;
        }
        if (holder->complete == rival.complete || !bench_.check(holder->kernel).empty()) {
            return std::nullopt;
        }
        auto const [held, own] = bench_.milliseconds(holder->kernel, rival.kernel);
        return own < (1 - noise) * held ? std::nullopt : std::optional{holder->complete};
    }

    void report(tuning_trial const& trial) {
        ++trials_;
        if (options_.progress) {
            options_.progress(trial);
        }
    }

    wall_clock clock_;
    device const& where_;
    tuning_options const& options_;
    gemm_kind kind_;
    tuning_bench bench_;
    /// The text of each kernel that was tried, and its split, which only the launch shows.
    std::set<std::pair<std::string, std::int64_t>> seen_;
    contender untuned_;
    contender best_;
    int trials_ = 0;
};

} // namespace detail

KERNELMILL_INLINE std::vector<std::string> use_tuning_file(device const& where, std::string const& path) {
    if (path.empty()) {
        detail::fail("the path of the tuning file is empty");
    }
    detail::gemm_cache& kernels = detail::gemm_cache::of(where);
    detail::tuning_entries entries = detail::read_tuning_file(path, where.description(), detail::spell_gemm_case);
    for (detail::tuning_entry& entry : entries.read) {
        kernels.set_tuned(detail::parse_gemm_case(entry.problem), {std::move(entry.best), entry.line, path});
    }
    kernels.set_tuning_path(std::filesystem::absolute(path));
    return std::move(entries.unread);
}

KERNELMILL_INLINE tuning_result tune_gemm(device const& where, gemm_problem const& problem,
                                          gemm_operands const& operands, tuning_options const& options) {
    detail::gemm_case const which = detail::gemm_call(problem, operands, &driver_of(where)).which();
    if (std::ranges::min(which.sizes) == 0 || detail::is_zero(detail::layout_of(problem, operands).alpha)) {
        detail::fail("there is nothing to tune: a size or alpha is 0");
    }
    detail::gemm_cache& kernels = detail::gemm_cache::of(where);
    std::filesystem::path const path = kernels.tuning_path();
    if (!path.empty() && access(path.parent_path().c_str(), W_OK) != 0) {
        detail::fail_on_file("write", path);
    }
    tuning_result found =
        detail::gemm_search(where, problem, operands, which.kind, options).run(kernels.tuned_for(which));
    if (found.kept) {
        return found;
    }
    std::string const best = detail::gemm_schedule_text(found.schedule);
    kernels.set_tuned(which, {best});
    if (!path.empty()) {
        detail::add_to_tuning_file(path, where.description(), detail::spell_gemm_case,
                                   {detail::gemm_case_text(which), best},
                                   fmt::format("{:.4g} ms, untuned {:.4g} ms, kernelmill {}", found.milliseconds,
                                               found.untuned_milliseconds, detail::library_version));
    }
    return found;
}

} // namespace kernelmill
