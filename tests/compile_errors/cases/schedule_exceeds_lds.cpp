// Two stages of 64 KiB, on a target that has room for one.
// expect: schedule_exceeds_lds<131072, 65536>
// expect: fewer stages
#include "layer.hpp"

#include <kernelmill/generate/generate.hpp>

#ifdef MISTAKE
constexpr auto schedule = km::schedule{}.tile(m = 256, n = 256, k = 64).waves(m = 2, n = 2).stages(2);
#else
constexpr auto schedule = km::schedule{}.tile(m = 256, n = 256, k = 64).waves(m = 2, n = 2).stages(1);
#endif
std::string text() { return km::generate<km::target::gfx942, schedule>(product).text(); }
