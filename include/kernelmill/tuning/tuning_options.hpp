// What a search for the fastest schedule is given, reports on its way, and finds.
#pragma once

#include <kernelmill/define/schedule.hpp>

#include <functional>
#include <optional>
#include <string>

namespace kernelmill {

/// One schedule that the tuner ran.
struct tuning_trial {
    kernelmill::schedule schedule = {};
    /// Of one launch; 0 if it was not timed.
    double milliseconds = 0;
    /// Why it was not; else empty.
    std::string fault = {};
    /// It is the best so far.
    bool leads = false;
};

struct tuning_options {
    /// What it sets is not searched.
    kernelmill::schedule schedule = {};
    /// No candidate is started after so long.
    double seconds = 20;
    /// Called after each trial. If it throws, nothing is kept.
    std::function<void(tuning_trial const&)> progress = {};
};

struct tuning_result {
    kernelmill::schedule schedule = {};
    /// Of one launch with that, and with the schedule that the search started from.
    double milliseconds = 0;
    double untuned_milliseconds = 0;
    int trials = 0;
    /// A schedule that was tuned before, if that is no slower. It stays in use.
    std::optional<kernelmill::schedule> kept = {};
};

} // namespace kernelmill
