// A unit that names its target to the compiler, and so reaches no other back end.
#include <kernelmill/define.hpp>
#include <kernelmill/generate/generate.hpp>

namespace km = kernelmill;

km::program generate_for_hopper() {
    constexpr km::dim<"place"> place;
    constexpr auto from = km::tensor<"from", km::i32>(place);
    constexpr auto to = km::tensor<"to", km::i32>(place);
    return km::generate<km::target::sm_90>(km::kernel<"next">(km::store(to, from + 1)));
}
