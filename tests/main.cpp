// doctest's `main`, except that a test which reaches a target that the LLVM in use lacks is skipped from there on.
#define DOCTEST_CONFIG_IMPLEMENT
#include "devices.hpp"

#include <map>
#include <utility>

namespace {

std::map<doctest::TestCaseData const*, void (*)()> bodies;

void run_or_skip() { kernelmill::test::if_llvm_allows(bodies.at(doctest::getContextOptions()->currentTest)); }

} // namespace

int main(int count, char** arguments) {
    for (doctest::detail::TestCase const& test : doctest::detail::getRegisteredTests()) {
        // The set is not ordered by this member.
        bodies[&test] = std::exchange(const_cast<doctest::detail::TestCase&>(test).m_test, run_or_skip);
    }
    return doctest::Context(count, arguments).run();
}
