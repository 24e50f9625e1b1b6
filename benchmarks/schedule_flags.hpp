// The flags by which a benchmark is given a schedule.
#pragma once

#include <kernelmill/kernelmill.hpp>

#include <CLI/CLI.hpp>

#include <map>

namespace kernelmill::benchmark {

class schedule_flags {
public:
    explicit schedule_flags(CLI::App& app) {
        app.add_option("--tile", tiles_, "DIMENSION SIZE");
        app.add_option("--waves", waves_, "DIMENSION COUNT");
        app.add_option("--cluster", clusters_, "DIMENSION COUNT");
        app.add_option("--stages", stages_);
        app.add_option("--split", split_, "-1 for Stream-K");
        app.add_option("--persistent", persistent_, "1 for off, 2 for on");
    }

    /// Once the flags are parsed.
    schedule wanted() const {
        schedule made = schedule{}.options({.persistent = static_cast<persistence>(persistent_)});
        for (auto const& [dimension, size] : tiles_) {
            made = made.tile(dimension_value{dimension, size});
        }
        for (auto const& [dimension, count] : waves_) {
            made = made.waves(dimension_value{dimension, count});
        }
        for (auto const& [dimension, count] : clusters_) {
            made = made.cluster(dimension_value{dimension, count});
        }
        made = stages_ != 0 ? made.stages(stages_) : made;
        return split_ < 0 ? made.split(stream_k) : split_ > 0 ? made.split(split_) : made;
    }

private:
    std::map<std::string, int> tiles_;
    std::map<std::string, int> waves_;
    std::map<std::string, int> clusters_;
    int stages_ = 0;
    int split_ = 0;
    int persistent_ = 0;
};

} // namespace kernelmill::benchmark
