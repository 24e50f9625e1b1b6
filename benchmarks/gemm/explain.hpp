// --explain and --report.
#pragma once

#include "files.hpp"
#include "outcome.hpp"

#include <kernelmill/runtime/executable.hpp>

#include <nlohmann/json.hpp>

namespace kernelmill::client {

/// Does what is asked of the two: the explanation goes into `done`, and the page among `files`.
void explain(request const& asked, detail::launch_plan const& plan, outcome& done, staged_files& files);

nlohmann::ordered_json explanation_json(step_explanation const& step);

} // namespace kernelmill::client
