// A schedule of another kernel.
// expect: schedule_has_unknown_dimension<"rows">
#include "layer.hpp"

#include <kernelmill/generate/generate.hpp>

#ifdef MISTAKE
constexpr auto schedule = km::schedule{}.tile(km::dim<"rows">{} = 64);
#else
constexpr auto schedule = km::schedule{}.tile(m = 64);
#endif
std::string text() { return km::generate<km::target::gfx942, schedule>(product).text(); }
