// NVIDIA's assembler allocates the registers, so only it can tell whether a default schedule leaves enough of them.
#include "model_calls.hpp"
#include "ptxas.hpp"

#include <doctest/doctest.h>

namespace km = kernelmill;

TEST_CASE("no default kernel spills on the targets of mma.sync") {
    std::size_t const stride = km::test::is_long_run() ? 1 : 23;
    for (std::size_t turn = 0;
         km::target const gpu : {km::target::sm_80, km::target::sm_86, km::target::sm_89, km::target::sm_120}) {
        km::test::model_calls calls(gpu);
        calls.driver->inspect = [gpu](std::string const& text) { km::test::check_spills(text, gpu); };
        for (std::size_t at = 5 * turn++ % stride; at < calls.all.size(); at += stride) {
            INFO(name_of(gpu), ": ", calls.all[at].name);
            calls.all[at].prepare();
        }
        CHECK(calls.driver->loads >= 10);
    }
}
