// Buffers and views of packed elements and of block scales.
#include "devices.hpp"

#include <kernelmill/define/typed/functions.hpp>
#include <kernelmill/numeric/microscaling.hpp>
#include <kernelmill/runtime/compile.hpp>

#include <random>

namespace km = kernelmill;
using doctest::Contains;
using enum km::element_type;

namespace {

template <class T>
std::vector<std::byte> bytes_in(km::device const& device, km::buffer<T> const& held) {
    std::vector<std::byte> bytes(km::detail::bytes_of(km::element_type_of<T>, std::ssize(held)));
    driver_of(device).read(held.address(), bytes);
    return bytes;
}

} // namespace

TEST_CASE_TEMPLATE("any part of a packed buffer is copied, and its neighbours stay", T, km::e2m1, km::e3m2) {
    for (km::device const& device : km::test::devices()) {
        std::mt19937 random(5); // NOLINT(bugprone-random-generator-seed)
        std::vector<T> expected(13);
        km::buffer<T> held = device.upload(expected);
        CHECK(held.size() == 13);
        for (int turn = 0; turn < 100; ++turn) {
            std::size_t const first = random() % 14;
            std::vector<T> part(random() % (14 - first));
            for (std::size_t at = 0; at < part.size(); ++at) {
                expected[first + at] = part[at] = T::from_bits(random());
            }
            device.write(held, first, part);
            REQUIRE(device.read(held, first, part.size()) == part);
            REQUIRE(device.download(held) == expected);
        }
        CHECK_THROWS_WITH_AS(device.read(held, 12, 2), Contains("do not fit in a buffer of 13"), km::error);
    }
}

TEST_CASE("elements are packed from the low bit up, as the host's blocks are") {
    for (km::device const& device : km::test::devices()) {
        auto const codes =
            device.upload(std::vector{km::e2m3::from_bits(0x21), km::e2m3::from_bits(0x3e), km::e2m3::from_bits(0x12)});
        CHECK(bytes_in(device, codes) == std::vector{std::byte{0xa1}, std::byte{0x2f}, std::byte{0x01}});

        std::vector<float> values(64, 0.75F);
        values[33] = -48;
        auto const on_device = device.upload(km::quantize<km::e2m1>(values));
        CHECK(device.read(on_device.elements, 31, 3) == std::vector{km::e2m1{6}, km::e2m1{0}, km::e2m1{-6}});
        CHECK(float{device.download(on_device.scales).at(1)} == 8);
    }
}

TEST_CASE("views of packed elements and of swizzled scales are checked to the byte") {
    km::dynamic kernel("widen");
    auto const row = km::dynamic::dim("row");
    auto const k = km::dynamic::dim("k");
    auto const values =
        km::scaled(kernel.tensor("x", e2m1, {row, k}), kernel.tensor("s", e8m0, {row, km::blocks(32, k)}));
    kernel.store(kernel.tensor("y", f32, {row, k}), values * km::cast(f32, kernel.scalar("gain", e4m3)));
    for (km::device const& device : km::test::devices()) {
        km::executable const run = km::compile(kernel, device);
        auto memory = device.upload(std::vector(2048, std::byte{0x77}));
        auto const scales = device.upload(std::vector(256, km::e8m0::from_bits(128)));
        auto y = device.allocate<float>(64);
        auto const x_view = km::view(e2m1, memory.data(), {2, 32});
        auto const s_view = km::view(scales, {2, 1});
        auto const call = [&](auto const& x_seen, auto const& s_seen, auto const& y_seen) {
            run({{"x", x_seen}, {"s", s_seen}, {"y", y_seen}, {"gain", km::e4m3{-1.5}}});
        };
        auto const y_at = [&](int byte) { return km::view(f32, memory.data() + byte, {2, 32}); };

        call(x_view, s_view.swizzled(), km::view(y, {2, 32}));
        CHECK(device.download(y) == std::vector(64, -18.0F));
        CHECK_NOTHROW(call(x_view, s_view, y_at(32)));
        CHECK_THROWS_WITH_AS(call(x_view, s_view, y_at(28)), Contains("overlaps \"x\""), km::error);

        auto const near_scales = km::view(e8m0, memory.data() + 1024, {2, 1});
        CHECK_NOTHROW(call(x_view, near_scales, y_at(1028)));
        CHECK_NOTHROW(call(x_view, near_scales.swizzled(), y_at(1280)));
        CHECK_THROWS_WITH_AS(call(x_view, near_scales.swizzled(), y_at(1276)), Contains("overlaps \"s\""), km::error);

        auto const few_values = device.allocate<km::e2m1>(63);
        auto const few_scales = device.allocate<km::e8m0>(255);
        CHECK_THROWS_WITH_AS(call(km::view(few_values, {2, 32}), s_view, y_at(32)),
                             Contains("spans 64 elements, but its buffer has 63"), km::error);
        CHECK_THROWS_WITH_AS(call(x_view, km::view(few_scales, {2, 1}).swizzled(), y_at(32)),
                             Contains("spans 256 elements in whole panels, but its buffer has 255"), km::error);
        CHECK_THROWS_WITH_AS(call(x_view.swizzled(), s_view, y_at(32)), Contains("only scales of one byte"), km::error);
    }
}
