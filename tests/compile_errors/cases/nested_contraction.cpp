// A contraction of a contraction.
// expect: contraction_inside_contraction<"n", "k">
#include "layer.hpp"

constexpr auto rows = km::tensor<"rows", km::f32>(m);
#ifdef MISTAKE
constexpr auto kernel =
    km::kernel<"kernel">(km::store(rows, km::contract<km::f32>(km::contract<km::f32>(x, w, k), bias, n)));
#else
constexpr auto kernel = km::kernel<"kernel">(km::store(rows, km::contract<km::f32>(y, bias, n)));
#endif
