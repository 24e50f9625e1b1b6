// Where each variable of a tile program begins to hold something.
#pragma once

#include <kernelmill/define/tile_program.hpp>

namespace kernelmill::detail {

struct variable_life {
    /// It is set to zero before this statement. None if an assignment comes before every read, on every path.
    statement const* zeroed_before = nullptr;
    /// How many statements lie around the place where it begins.
    std::size_t depth = 0;
    /// Its one assignment gives it its value for good.
    bool constant = false;
};

/// By variable.
KERNELMILL_INLINE lean_vector<variable_life> find_variable_lives(definition const& source);

} // namespace kernelmill::detail
