// f32 and f64 on the matrix unit: tf32 for those who ask, and f64 where its blocks suit.
#include "devices.hpp"
#include "product_case.hpp"

namespace km = kernelmill;
using enum km::element_type;
using km::test::product_case;
using km::test::product_form;
using km::test::tiled;

namespace {

bool has_tf32(km::target gpu) { return gpu == km::target::gfx942 || name_of(gpu).starts_with("sm_"); }

bool mentions(km::program const& code, std::string_view word) { return code.text().find(word) != std::string::npos; }

/// Each order of the operands, with and without padding, in each form of kernel in turn.
std::vector<product_case> in_every_order(product_case given) {
    std::vector<product_case> all;
    for (given.seed = 0; given.seed < 6; ++given.seed) {
        given.a.across = given.seed % 2 == 1;
        given.b.across = given.seed / 2 == 1;
        given.a.padding = given.seed < 4 ? 0 : 1;
        given.form = static_cast<product_form>(given.seed % 3);
        all.push_back(given);
    }
    return all;
}

} // namespace

TEST_CASE("with tf32, just the first 10 bits of each operand's fraction count") {
    for (km::device const& where : km::test::every_device()) {
        if (!has_tf32(where.target())) {
            continue;
        }
        for (km::schedule const& wanted : {km::schedule{}, tiled(64, 128, 24, 1, 2)}) {
            for (product_case const& next : in_every_order({.a = {.type = f32, .noise_bits = 13},
                                                            .m = 76,
                                                            .n = 140,
                                                            .k = 100,
                                                            .wanted = wanted.options({.tf32 = true})})) {
                next.check_on(where);
            }
        }
    }
}

TEST_CASE("on sm_90, lanes bring wgmma a tf32 operand whose k is not contiguous") {
    for (product_case const& next : in_every_order(
             {.a = {f32}, .m = 1024, .n = 1024, .k = 512, .wanted = km::schedule{}.options({.tf32 = true})})) {
        if (next.a.padding == 0 && next.form == product_form::tensors) {
            INFO(next.name());
            km::program const code = next.generate_for(km::target::sm_90);
            CHECK(mentions(code, "ld.shared") == (next.a.across || next.b.across));
        }
    }
}

TEST_CASE("tf32 is used only on request, and changes no other target's code and no other type's") {
    for (km::detail::target_info const& gpu : km::detail::all_targets) {
        INFO(gpu.name);
        auto const code = [&](km::element_type type, bool asked) {
            return product_case{.a = {type}, .wanted = km::schedule{}.options({.tf32 = asked})}.generate_for(gpu.which);
        };
        auto const uses_it = [](km::program const& made) { return mentions(made, ".tf32") || mentions(made, "_xf32"); };
        CHECK_FALSE(uses_it(code(f32, false)));
        CHECK(uses_it(code(f32, true)) == has_tf32(gpu.which));
        CHECK((code(f32, true).text() != code(f32, false).text()) == has_tf32(gpu.which));
        CHECK(code(bf16, true).text() == code(bf16, false).text());
    }
}

TEST_CASE("sm_90 multiplies f64 on its matrix unit, and by multiply-adds where a tile does not suit that") {
    for (product_form const form : {product_form::tensors, product_form::tile_loop, product_form::counted_loop}) {
        for (auto const& [wanted, suits] : {std::pair{km::schedule{}, true},
                                            {tiled(64, 32, 8), true},
                                            {tiled(16, 16, 8), false},
                                            {tiled(64, 64, 4), false}}) {
            product_case const given{.a = {f64}, .m = 200, .n = 200, .form = form, .wanted = wanted};
            INFO(given.name());
            CHECK(mentions(given.generate_for(km::target::sm_90), "mma.sync.aligned.m16n8k8.row.col.f64") == suits);
        }
    }
}

TEST_CASE("f64 is right on NVIDIA's matrix unit in every order of its operands") {
    std::vector<km::device> devices = km::test::devices();
    std::erase_if(devices, [](km::device const& where) { return where.target() != km::target::sm_90; });
    if (devices.empty()) {
        km::test::skip("no sm_90 GPU is under test");
    }
    for (km::device const& where : devices) {
        for (km::schedule const& wanted : {km::schedule{}, tiled(128, 48, 24, 2, 1), tiled(16, 32, 4)}) {
            for (product_case const& next :
                 in_every_order({.a = {f64}, .m = 150, .n = 70, .k = 90, .wanted = wanted})) {
                next.check_on(where);
            }
        }
    }
}
