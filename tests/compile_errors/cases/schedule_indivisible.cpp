// A tile that is not whole matrix instructions.
// expect: tile_is_not_a_multiple<"m", 100, 32>
#include "layer.hpp"

#include <kernelmill/generate/generate.hpp>

#ifdef MISTAKE
constexpr auto schedule = km::schedule{}.tile(m = 100, n = 128).waves(m = 2, n = 2);
#else
constexpr auto schedule = km::schedule{}.tile(m = 96, n = 128).waves(m = 2, n = 2);
#endif
std::string text() { return km::generate<km::target::gfx942, schedule>(product).text(); }
