// The corners of weight formats that their own projects' code settles. tests/weight_references runs that code.
#include <kernelmill/kernels/weights.hpp>

#include <doctest/doctest.h>

namespace km = kernelmill;

namespace {

std::vector<std::byte> filled(std::size_t count, int value) { return {count, static_cast<std::byte>(value)}; }

} // namespace

TEST_CASE("GPTQ's stored zero point of 15 stands for 0") {
    km::weight_planes const planes =
        km::planes_of(km::gptq_weights{filled(32, 0), filled(4, 0xff), filled(16, 0), {}, 8, 8});
    CHECK(planes.planes.back().bytes == filled(8, 0));
}

TEST_CASE("a g_idx of -1 in compressed-tensors is no order") {
    CHECK(km::planes_of(km::compressed_tensors_weights{filled(4, 0), filled(4, 0), {}, filled(32, 0xff), 1, 8, 4})
              .order.empty());
}

TEST_CASE("GGUF's MXFP4 has no NaN: 0.5 times the scale 255 is 2^127") {
    std::vector<std::byte> block = filled(17, 0x11);
    block[0] = std::byte{255};
    km::weight_planes const planes = km::planes_of(km::gguf_weights{km::gguf_type::mxfp4, block, 1, 32});
    CHECK(planes.planes[0].bytes == filled(16, 0x22));
    CHECK(planes.planes[1].bytes == filled(1, 254));
}
