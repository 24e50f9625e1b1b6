// Wrong calls: each gets its error, and leaves the output untouched.
#include "devices.hpp"
#include "refused.hpp"

#include <kernelmill/define.hpp>
#include <kernelmill/runtime/compile.hpp>

namespace km = kernelmill;

namespace {

km::dynamic scaled_product() {
    using enum km::element_type;
    km::dynamic kernel("product");
    auto const m = km::dynamic::dim("m");
    auto const n = km::dynamic::dim("n");
    auto const k = km::dynamic::dim("k");
    auto const a = kernel.tensor("a", f32, {m, k});
    auto const c = kernel.tensor("c", f32, {m, n});
    auto const product = km::contract(f32, a, kernel.tensor("b", f32, {k, n}), k);
    kernel.store(kernel.tensor("d", f32, {m, n}), kernel.scalar("alpha", f32) * product + c);
    return kernel;
}

/// A call that is right until a test changes it.
struct trial {
    km::device device;
    km::executable run = km::compile(scaled_product(), device);
    km::buffer<float> ones = device.upload(std::vector(16, 1.0F));
    km::buffer<float> output = device.upload(std::vector(32, 7.0F));
    km::argument a{"a", km::view(ones, {4, 4})};
    km::argument b{"b", km::view(ones, {4, 4})};
    km::argument c{"c", km::view(ones, {4, 4})};
    km::argument d{"d", km::view(output, {4, 4}, {8, 1})};
    km::argument alpha{"alpha", 2};

    void check_untouched() const {
        CHECK(device.download(output) == std::vector(32, 7.0F));
        CHECK(run.statistics().kernels == 0);
    }
};

} // namespace

TEST_CASE("arguments are matched by name and kind") {
    for (km::device const& device : km::test::devices()) {
        trial made{device};
        auto& [where, run, ones, output, a, b, c, d, alpha] = made;
        CHECK_REFUSED(run({a, b, c, d}), R"(lacks argument "alpha")");
        CHECK_REFUSED(run({a, b, c, d, alpha, b}), R"(argument "b" is given twice)");
        CHECK_REFUSED(run({a, b, c, d, {"beta", 1}}), R"(no argument "beta"; it takes "a", "c", "b", "d", "alpha")");
        CHECK_REFUSED(run({{"a", 1}, b, c, d, alpha}), R"("a" is a tensor; give it a km::view)");
        CHECK_REFUSED(run({a, b, c, d, {"alpha", km::view(ones, {})}}), R"("alpha" is a scalar; give it a number)");
        CHECK_REFUSED(run({{"a", km::view(km::element_type::f16, ones.data(), {4, 4})}, b, c, d, alpha}),
                      R"(tensor "a" is f32, but its view is of f16)");
        CHECK_REFUSED(run({a, b, c, {"d", km::view(std::as_const(output), {4, 4})}, alpha}),
                      R"(stores to "d", but its view is of const elements)");
        made.check_untouched();
    }
}

TEST_CASE("a view must fit its tensor, its buffer and the device") {
    for (km::device const& device : km::test::devices()) {
        trial made{device};
        auto const call_with = [&](km::view<float> const& a) {
            made.run({{"a", a}, made.b, made.c, made.d, made.alpha});
        };
        CHECK_REFUSED(call_with(km::view(made.ones, {4, 3})), R"("k" is 3 in "a" but 4 in "b")");
        CHECK_REFUSED(call_with(km::view(made.ones, {16})), R"("a" has 2 dimensions)");
        CHECK_REFUSED(call_with(km::view(made.ones, {4, 4}, {4})), "has 2 extents but 1 strides");
        CHECK_REFUSED(call_with(km::view(made.ones, {4, -4})), "an extent of -4");
        CHECK_REFUSED(call_with(km::view(made.ones, {4, 4}, {5, 1})),
                      R"("a", with extents {4, 4} and strides {5, 1}, spans 19 elements, but its buffer has 16)");
        CHECK_REFUSED(call_with(km::view(made.ones, {4, ~std::size_t{0}})), "too large for a size");
        CHECK_REFUSED(call_with(km::view(made.ones, {1 << 30, 1 << 30, 1 << 30})), "more than 2^63 elements");
        CHECK_REFUSED(call_with(km::view(made.ones, std::vector(9, 1))), "more than 8 axes");
        if (device.is_emulated()) {
            auto foreign = km::open_device(device.name()).allocate<float>(16);
            CHECK_REFUSED(call_with(km::view(foreign, {4, 4})), R"(the buffer of "a" belongs to another device)");
        }
        made.check_untouched();
    }
}

TEST_CASE("an output may share memory only with the same view of an element-wise input") {
    for (km::device const& device : km::test::devices()) {
        trial made{device};
        auto& [where, run, ones, output, a, b, c, d, alpha] = made;
        km::view const left(output.data(), {4, 4}, {8, 1});
        CHECK_REFUSED(run({{"a", left}, b, c, d, alpha}), R"(the output "d" overlaps "a")");
        CHECK_REFUSED(run({a, b, {"c", km::view(output, {4, 4}, {1, 8})}, d, alpha}), "or exactly the same view");
        CHECK_REFUSED(run({a, b, {"c", km::view(output, {4, 4}, {0, 1})}, d, alpha}), R"("d" overlaps "c")");
        CHECK_REFUSED(run({a, b, {"c", km::view(output.data() + 3, {4, 4}, {8, 1})}, d, alpha}), R"("d" overlaps "c")");
        made.check_untouched();

        run({{"a", km::view(output.data() + 4, {4, 4}, {8, 1})}, b, {"c", left}, d, alpha});
        std::vector<float> const result = device.download(output);
        for (int at = 0; at < 32; ++at) {
            CHECK(result[at] == (at % 8 < 4 ? 2 * 4 * 7 + 7 : 7));
        }
    }
}

TEST_CASE("a call with an empty output generates and launches nothing") {
    for (km::device const& device : km::test::devices()) {
        trial made{device};
        km::view const nothing(static_cast<float*>(nullptr), {0, 4});
        made.run({{"a", nothing}, made.b, {"c", nothing}, {"d", nothing}, made.alpha});
        made.check_untouched();
    }
}

TEST_CASE("an impossible schedule is refused by compile") {
    auto const dim = km::dynamic::dim;
    for (km::device const& device : km::test::devices()) {
        CHECK_REFUSED(km::compile(scaled_product(), device, km::schedule{}.tile(dim("rows") = 64)), "rows");
        CHECK_REFUSED(
            km::compile(scaled_product(), device, km::schedule{}.tile(dim("m") = 128, dim("n") = 128, dim("k") = 256)),
            "LDS");
    }
}
