// With kernelmill::core alone, code is generated, nothing of LLVM or HIP is read, and each device says what it lacks.
#include <kernelmill/kernelmill.hpp>

#include <cstdio>

#if !defined(KERNELMILL_SEPARATE_COMPILATION) && (defined(LLVM_VERSION_MAJOR) || defined(HIP_VERSION_MAJOR))
#error "core includes LLVM or HIP"
#endif

namespace km = kernelmill;

namespace {

constexpr km::dim<"i"> i;
constexpr auto x = km::tensor<"x", km::f32>(i);
constexpr auto y = km::tensor<"y", km::f32>(i);
constexpr auto twice = km::kernel<"twice">(km::store(y, x + x));

bool holds(std::string_view text, char const* part) {
    bool const found = text.find(part) != std::string_view::npos;
    std::printf("%s: %s\n", found ? "found" : "MISSING", part);
    return found;
}

std::string refusal(auto... which) {
    try {
        return km::open_device(which...).name();
    } catch (km::error const& failure) {
        return failure.what();
    }
}

} // namespace

int main() {
    return holds(km::generate(twice, km::target::gfx942).text(), "s_endpgm") &&
                   holds(km::generate(twice, km::target::sm_90).text(), ".entry") &&
                   holds(refusal("hip:0"), "built without kernelmill::hip") &&
                   holds(refusal("cuda:0"), "built without kernelmill::cuda") &&
                   holds(refusal(km::allow_emulator), "built without kernelmill::llvm")
               ? 0
               : 1;
}
