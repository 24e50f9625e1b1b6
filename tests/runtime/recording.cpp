// Recorded calls and their replays, and dependent launches.
#include "devices.hpp"
#include "matrices.hpp"
#include "refused.hpp"
#include "warm_launch/counting_driver.hpp"

#include <kernelmill/kernelmill.hpp>

#include <thread>

namespace km = kernelmill;
using km::test::dense_array;
using enum km::element_type;

namespace {

/// y = 3 x + 1, reversed, so that each workgroup reads what another wrote in the launch before.
km::dynamic reversal() {
    km::dynamic kernel("reversal");
    auto const i = km::dynamic::dim("i");
    auto const x = km::gather(kernel.tensor("x", u32, {i}), {i = kernel.extent(i) - 1 - kernel.index(i)});
    kernel.store(kernel.tensor("y", u32, {i}), x * 3 + 1);
    return kernel;
}

km::dynamic product() {
    km::dynamic kernel("product");
    auto const m = km::dynamic::dim("m");
    auto const n = km::dynamic::dim("n");
    auto const k = km::dynamic::dim("k");
    kernel.store(kernel.tensor("y", f32, {m, n}),
                 km::contract(f32, kernel.tensor("x", f16, {m, k}), kernel.tensor("w", f16, {n, k}), k));
    return kernel;
}

/// Two buffers, and calls that go from the first to the second and back.
struct round_trips {
    explicit round_trips(km::device const& where) : device(where), expected(where.is_emulated() ? 700 : 3'000'000) {
        std::ranges::generate(expected, std::mt19937(1));
        first = device.upload(expected);
        second = device.upload(std::vector(expected.size(), ~0U));
    }

    void call(km::executable const& run, km::stream queue) {
        run(km::on(queue), {{"x", km::view(first, {first.size()})}, {"y", km::view(second, {first.size()})}});
        run(km::on(queue), {{"x", km::view(second, {first.size()})}, {"y", km::view(first, {first.size()})}});
    }

    bool has_made(int count) {
        for (; count > 0; --count) {
            std::ranges::transform(expected, expected.begin(), [](std::uint32_t value) { return 9 * value + 4; });
        }
        return device.download(first) == expected;
    }

    km::device device;
    std::vector<std::uint32_t> expected;
    km::buffer<std::uint32_t> first;
    km::buffer<std::uint32_t> second;
};

} // namespace

TEST_CASE("a recording runs nothing until it is replayed, and outlives its kernels") {
    for (bool const is_dependent : {false, true}) {
        for (km::device const& device : km::test::devices()) {
            INFO(device.name(), is_dependent ? ", dependent" : "");
            device.use_dependent_launch(is_dependent);
            round_trips data(device);
            km::recording const recorded = km::record(device, [&](km::stream queue) {
                km::executable const run = km::compile(reversal(), device);
                for (int trip = 0; trip < 5; ++trip) {
                    data.call(run, queue);
                }
            });
            CHECK(data.has_made(0));
            recorded.replay();
            std::thread([copy = recorded] { copy.replay(); }).join();
            CHECK(data.has_made(10));
            km::executable const run = km::compile(reversal(), device);
            for (int trip = 0; trip < 5; ++trip) {
                data.call(run, {});
            }
            CHECK(data.has_made(5));
            km::record(device, [](km::stream /*queue*/) {}).replay();
            device.use_dependent_launch(false);
        }
    }
}

TEST_CASE("a replay clears the counters in a caller's workspace, and has the library's to itself") {
    std::mt19937 random(2);
    for (km::device const& device : km::test::devices()) {
        for (bool const is_given : {false, true}) {
            INFO(device.name(), is_given ? ", with a workspace" : "");
            auto x = dense_array::random(device, f16, {20, 512}, random);
            auto w = dense_array::random(device, f16, {40, 512}, random);
            auto y = dense_array::poisoned(device, f32, {20, 40});
            std::vector<km::argument> const arguments{{"x", x.view()}, {"w", w.view()}, {"y", y.view()}};
            km::executable const run =
                km::compile(product(), device, km::schedule{}.split(2).options({.dependent_launch = true}));
            std::vector const junk(is_given ? run.prepare(arguments).workspace_bytes() : 0, std::byte{0x55});
            km::buffer<std::byte> memory = device.upload(junk);
            km::recording const recorded = km::record(
                device, [&](km::stream queue) { run(km::on(queue, {memory.data(), memory.size()}), arguments); });
            device.write(memory, 0, junk);
            recorded.replay();
            CHECK(km::test::product_of(x.values, w.values, 20, 40).difference(y.read(), 0x1p-20) == "");
        }
    }
}

TEST_CASE("what a replay would leave out is refused, and the device goes on") {
    for (km::device const& device : km::test::devices()) {
        INFO(device.name());
        round_trips data(device);
        km::executable const run = km::compile(reversal(), device);
        km::recording const good = km::record(device, [&](km::stream queue) { data.call(run, queue); });
        auto const record_with = [&](auto const& mistake) {
            km::record(device, [&](km::stream queue) {
                data.call(run, queue);
                mistake();
            });
        };
        CHECK_REFUSED(record_with([&] { data.call(run, {}); }), "a call on the default stream");
        CHECK_REFUSED(record_with([&] { device.download(data.first); }), "a copy to or from the host");
        CHECK_REFUSED(record_with([&] { device.write(data.first, 0, std::vector{1U}); }), "a copy to or from the host");
        CHECK_REFUSED(record_with([&] { device.synchronize(); }), "a wait for the device");
        CHECK_REFUSED(record_with([&] { good.replay(); }), "a replay");
        CHECK_REFUSED(record_with([&] { km::record(device, [](km::stream /*queue*/) {}); }), "another recording");
        CHECK(data.has_made(0));
        good.replay();
        CHECK(data.has_made(1));
    }
}

TEST_CASE("a dependent kernel waits before its first access, and has no load that may be moved above that") {
    for (km::target const gpu : {km::target::sm_90, km::target::sm_89}) {
        km::device const device(std::make_shared<km::test::counting_driver>(gpu));
        auto x = device.allocate<std::uint32_t>(9);
        auto y = device.allocate<std::uint32_t>(9);
        km::executable const run = km::compile(reversal(), device);
        auto const text = [&] { return run.prepare({{"x", km::view(x, {9})}, {"y", km::view(y, {9})}}).text(); };
        std::string const usual = text();
        REQUIRE(usual.find("ld.global.nc") != std::string::npos);
        CHECK(usual.find("griddepcontrol") == std::string::npos);
        device.use_dependent_launch();
        if (std::string const dependent = text(); gpu == km::target::sm_90) {
            CHECK(dependent.find("griddepcontrol.wait") < dependent.find(".global"));
            CHECK(dependent.find(".nc") == std::string::npos);
        } else {
            CHECK(dependent == usual);
        }
    }
}
