#include <kernelmill/runtime/files.hpp>
#include <kernelmill/support/version.hpp>
#include <kernelmill/support/wall_clock.hpp>
#include <kernelmill/tuning/search.hpp>

#include <algorithm>
#include <future>
#include <map>
#include <set>
#include <thread>

namespace kernelmill::detail {

class schedule_search {
public:
    schedule_search(device const& where, tuning_subject const& subject, tuning_bench& bench,
                    tuning_options const& options)
        : scratch_(driver_of(where).shared_from_this()), subject_(subject), bench_(bench), options_(options),
          untuned_(compile(options.schedule)), best_(untuned_) {
        scratch_.on_print([](std::string_view /*line*/) {});
    }

    tuning_result run(std::optional<tuned_schedule> const& earlier) {
        is_new(untuned_);
        bench_.check(untuned_.launch);
        report({untuned_.kept, bench_.milliseconds(untuned_.launch, untuned_.launch)[1], "", true});
        // Each gain may open the way to another.
        for (int turn = 0; turn < 3 && try_all(subject_.first_round(best_, subject_.dimensions));) {
            turn += subject_.first_round == nearby_tiles ? 1 : 3;
        }
        for (tuning_round const round : later_rounds()) {
            try_all(round({with_choices_held(), best_.complete}, subject_.dimensions));
        }
        // A lead that was luck does not hold up when it is measured again.
        auto const [before, after] = bench_.milliseconds(untuned_.launch, best_.launch);
        bool const gains = best_.kept != untuned_.kept && after < (1 - 2 * noise) * before;
        contender const& winner = gains ? best_ : untuned_;
        return {winner.kept, gains ? after : before, before, trials_,
                earlier ? if_unbeaten(earlier->text, winner) : std::nullopt};
    }

private:
    /// A smaller gain is no win.
    static constexpr double noise = 0.01;

    struct contender : search_point {
        /// Exactly what the file would give.
        schedule kept;
        launcher launch;
        /// Of each step, with its split, which only the launch shows.
        std::string text;
    };

    contender compile(schedule const& wanted) const {
        auto const [code, launch] = subject_.prepare(scratch_, wanted);
        schedule const& kept = subject_.is_settled_whole ? code.schedule() : wanted;
        contender made{{wanted, code.schedule()}, parse_schedule(subject_.text_of(kept)), launch};
        for (program const& step : code.steps()) {
            made.text += step.text() + std::to_string(step.schedule().split());
        }
        return made;
    }

    bool is_new(contender const& next) { return seen_.insert(std::hash<std::string>{}(next.text)).second; }

    /// What the library chose of these would change with any other setting, or be dropped with a given tile.
    schedule with_choices_held() const {
        schedule held = best_.wanted;
        for (tuned_dimension const& along : subject_.dimensions) {
            if (dimension_settings const chosen = best_.complete.settings.find(along.name); !along.is_summed) {
                held.settings.find_or_add(along.name).tile = chosen.tile;
                held.settings.find_or_add(along.name).cluster =
                    subject_.is_settled_whole ? chosen.cluster : held.settings.find(along.name).cluster;
            }
        }
        if (subject_.is_settled_whole) {
            held.settings.split = best_.complete.settings.split;
            held.settings.streams = best_.complete.settings.streams;
        }
        return held;
    }

    /// It keeps the user's settings, and no tile of it is twice as long as it need be.
    bool is_worth_trying(schedule const& wanted) const {
        auto const overshoots = [&](tuned_dimension const& along) {
            return wanted.tile_of(along.name) > best_.complete.tile_of(along.name) &&
                   wanted.tile_of(along.name) >=
                       2 * std::max<std::int64_t>(along.extent, subject_.is_settled_whole ? 64 : 1);
        };
        return schedule_text(parse_schedule(schedule_text(options_.schedule), wanted)) == schedule_text(wanted) &&
               std::ranges::none_of(subject_.dimensions, overshoots);
    }

    /// Returns whether one leads. They are compiled a batch at a time, on all cores, and then run in turn.
    bool try_all(std::vector<schedule> candidates) {
        std::erase_if(candidates, [&](schedule const& wanted) { return !is_worth_trying(wanted); });
        if (subject_.estimate) {
            std::multimap<double, schedule> ranked;
            for (schedule const& wanted : candidates) {
                ranked.emplace(subject_.estimate(wanted), wanted);
            }
            std::ranges::transform(ranked, candidates.begin(), [](auto const& entry) { return entry.second; });
        }
        schedule const before = best_.kept;
        std::size_t const cores = std::max(1U, std::thread::hardware_concurrency());
        for (std::span rest(candidates); !rest.empty() && has_time();) {
            std::vector<std::future<contender>> batch;
            for (schedule const& wanted : rest.first(std::min(cores, rest.size()))) {
                batch.push_back(std::async(std::launch::async, [this, &wanted] { return compile(wanted); }));
            }
            std::ranges::for_each(batch, &std::future<contender>::wait);
            for (std::size_t at = 0; at < batch.size() && has_time(); ++at) {
                try_one(rest[at], batch[at]);
            }
            rest = rest.subspan(batch.size());
        }
        return best_.kept != before;
    }

    bool has_time() const { return clock_.milliseconds() < 1000 * options_.seconds; }

    void try_one(schedule const& wanted, std::future<contender>& compiled) {
        std::optional<contender> rival;
        try {
            rival = compiled.get();
        } catch (internal_error const& fault) {
            report({wanted, 0, fault.what()});
        } catch (error const&) { // NOLINT(bugprone-empty-catch): the target cannot run this one
        }
        if (!rival || !is_new(*rival)) {
            return;
        }
        tuning_trial trial{rival->kept, 0, bench_.check(rival->launch)};
        if (trial.fault.empty()) {
            auto const [leader, own] = bench_.milliseconds(best_.launch, rival->launch);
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
        contender const rival = compile(served_schedule(subject_.text_of(winner.kept)));
        std::optional<contender> holder;
        try {
            holder = compile(served_schedule(text));
        } catch (error const&) {
            return std::nullopt;
        }
        if (holder->kept == rival.kept || !bench_.check(holder->launch).empty()) {
            return std::nullopt;
        }
        auto const [held, own] = bench_.milliseconds(holder->launch, rival.launch);
        return own < (1 - noise) * held ? std::nullopt : std::optional{holder->kept};
    }

    void report(tuning_trial const& trial) {
        ++trials_;
        if (options_.progress) {
            options_.progress(trial);
        }
    }

    wall_clock clock_;
    device scratch_;
    tuning_subject const& subject_;
    tuning_bench& bench_;
    tuning_options const& options_;
    std::set<std::size_t> seen_;
    contender untuned_;
    contender best_;
    int trials_ = 0;
};

KERNELMILL_INLINE tuning_result search_and_keep(device const& where, tuning_subject const& subject, tuning_bench& bench,
                                                tuning_options const& options, tuning_record const& record) {
    std::filesystem::path const path = tuned_store::of(where).path();
    if (!path.empty() && access(path.parent_path().c_str(), W_OK) != 0) {
        fail_on_file("write", path);
    }
    tuning_result found = schedule_search(where, subject, bench, options).run(record.earlier);
    if (found.kept) {
        return found;
    }
    std::string const best = subject.text_of(found.schedule);
    record.use({best});
    if (!path.empty()) {
        add_to_tuning_file(path, where.description(), record.spell, {record.problem, best},
                           fmt::format("{:.4g} ms, untuned {:.4g} ms, kernelmill {}", found.milliseconds,
                                       found.untuned_milliseconds, library_version));
    }
    return found;
}

KERNELMILL_INLINE tuning_result search_and_keep(device const& where, tuning_subject const& subject, tuning_bench& bench,
                                                tuning_options const& options, tuning_problem const& problem) {
    std::string const text = problem_text(problem);
    auto const spell = [](std::string_view typed) { return spell_kernel_problem(typed); };
    auto const use = [&](tuned_schedule const& best) { tuned_store::set(where, text, best); };
    return search_and_keep(where, subject, bench, options,
                           {text, spell, tuned_store::of(where).written_for(text), use});
}

} // namespace kernelmill::detail
