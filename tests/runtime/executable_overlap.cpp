// The search for a shared byte, against a list of all the bytes.
#include <kernelmill/runtime/memory/overlap.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <set>

using namespace kernelmill::detail;

namespace {

std::set<std::uint64_t> bytes_in(tensor_argument const& tensor, int element_bytes) {
    std::set<std::uint64_t> bytes;
    for (int byte = 0; byte < element_bytes; ++byte) {
        bytes.insert(tensor.address + byte);
    }
    for (std::size_t axis = 0; axis < tensor.extents.size(); ++axis) {
        for (std::uint64_t const byte : std::set(bytes)) {
            for (int step = 1; step < tensor.extents[axis]; ++step) {
                bytes.insert(byte + step * tensor.strides[axis] * element_bytes);
            }
        }
    }
    return bytes;
}

} // namespace

TEST_CASE("overlap is found exactly where two random views share a byte") {
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): a failure must repeat
    auto const draw = [&](int element_bytes) {
        tensor_argument tensor{4096 + random() % 24 * element_bytes, {}, {}};
        for (auto axes = random() % 4; axes > 0; --axes) {
            tensor.extents.push_back(static_cast<std::int64_t>(1 + random() % 4));
            tensor.strides.push_back(static_cast<std::int64_t>(random() % 16));
        }
        return tensor;
    };
    int overlapping = 0;
    for (int trial = 0; trial < 5000; ++trial) {
        int const first_bytes = 2 << trial % 2;
        int const second_bytes = 2 << trial / 2 % 2;
        tensor_argument const first = draw(first_bytes);
        tensor_argument const second = draw(second_bytes);
        std::set<std::uint64_t> const taken = bytes_in(first, first_bytes);
        bool const shared =
            std::ranges::any_of(bytes_in(second, second_bytes), [&](auto byte) { return taken.contains(byte); });
        REQUIRE(find_overlap(first, first_bytes, second, second_bytes) == (shared ? overlap::certain : overlap::none));
        overlapping += shared ? 1 : 0;
    }
    CHECK(overlapping > 500);
}

TEST_CASE("interleaved parts of a huge matrix are told apart") {
    std::int64_t const side = 1 << 26;
    tensor_argument const left{4096, {side, side / 2}, {side, 1}};
    CHECK(find_overlap(left, 4, {4096 + 2 * side, {side, side / 2}, {side, 1}}, 4) == overlap::none);
    CHECK(find_overlap(left, 4, {4092 + 2 * side, {side, side / 2}, {side, 1}}, 4) == overlap::certain);
    CHECK(find_overlap({4096, {side}, {2}}, 4, {4100, {side}, {4}}, 4) == overlap::none);
}
