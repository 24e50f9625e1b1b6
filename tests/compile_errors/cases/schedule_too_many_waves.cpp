// More waves than a workgroup holds.
// expect: too_many_waves<32, 16>
#include "layer.hpp"

#include <kernelmill/generate/generate.hpp>

#ifdef MISTAKE
constexpr auto schedule = km::schedule{}.tile(m = 128, n = 128).waves(m = 8, n = 4);
#else
constexpr auto schedule = km::schedule{}.tile(m = 128, n = 128).waves(m = 4, n = 4);
#endif
std::string text() { return km::generate<km::target::gfx942, schedule>(product).text(); }
