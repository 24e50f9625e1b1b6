// The tensor mover, on a target without one.
// expect: target_lacks_path<"mover", "registers, direct">
#include "layer.hpp"

#include <kernelmill/generate/generate.hpp>

#ifdef MISTAKE
constexpr auto schedule = km::schedule{}.options({.operands = km::data_path::mover});
#else
constexpr auto schedule = km::schedule{}.options({.operands = km::data_path::direct});
#endif
std::string text() { return km::generate<km::target::gfx942, schedule>(product).text(); }
