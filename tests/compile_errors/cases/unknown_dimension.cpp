// A contraction along a dimension that an operand lacks. Nothing that follows adds an error.
// expect: tensor_lacks_dimension<"weights", "k">
// expect: both operands have
#include "layer.hpp"

#include <kernelmill/kernelmill.hpp>

#ifdef MISTAKE
constexpr auto weights = km::tensor<"weights", km::bf16>(n, m);
#else
constexpr auto weights = km::tensor<"weights", km::bf16>(n, k);
#endif
constexpr auto kernel =
    km::kernel<"kernel">(km::store(y, km::cast<km::f32>(km::relu(km::contract<km::f32>(x, weights, k) + bias))));
void use(km::device const& device, km::view<km::bf16> const& input, km::view<float> const& floats) {
    auto const run = km::compile(kernel, device);
    run(x = input, weights = input, bias = floats, y = floats);
    km::generate(kernel, km::target::gfx942).text();
}
