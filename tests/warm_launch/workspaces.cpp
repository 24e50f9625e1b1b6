// Which workspace a call gets, seen by a driver that only counts.
#include "counting_driver.hpp"

#include <kernelmill/runtime/memory/workspace_pool.hpp>

#include <doctest/doctest.h>

#include <set>

namespace km = kernelmill;

namespace {

struct pool {
    std::uint64_t call(std::size_t stream) {
        km::detail::workspace_pool::lease space(workspaces, reinterpret_cast<CUstream_st*>(&handles.at(stream)));
        space.reserve({0, 4096}, 0);
        space.begin_work();
        return space->address();
    }

    std::array<char, 2> handles{};
    std::shared_ptr<km::test::counting_driver> driver = std::make_shared<km::test::counting_driver>(km::target::sm_90);
    km::detail::workspace_pool workspaces{*driver};
};

} // namespace

TEST_CASE_FIXTURE(pool, "a stream that has the handle of a destroyed one does not get its workspace") {
    std::uint64_t const first = call(0);
    CHECK(call(0) == first);
    driver->every_stream.id = 1;
    CHECK(call(0) != first);
}

TEST_CASE_FIXTURE(pool, "a graph keeps its workspace while it lives, and then leaves it to another capture") {
    std::uint64_t const plain = call(0);
    driver->every_stream.capture = 0;
    std::uint64_t const kept = call(0);
    CHECK(call(0) == kept);
    std::vector<std::shared_ptr<void>> const living = driver->given_to_graphs;

    std::set<std::uint64_t> used;
    for (std::uint64_t capture = 1; capture < 100; ++capture) {
        driver->given_to_graphs.clear();
        driver->every_stream.capture = capture;
        used.insert({call(0), call(1)});
    }
    CHECK(used.size() == 2);
    used.insert({plain, kept});
    CHECK(used.size() == 4);

    // Only the stream's grows.
    workspaces.reserve_all({0, 1U << 20U}, 0);
    CHECK(driver->allocated == 5);
}
