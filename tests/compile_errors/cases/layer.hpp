// The declarations that the cases share.
#pragma once

#include <kernelmill/define.hpp>

namespace km = kernelmill;

constexpr km::dim<"m"> m;
constexpr km::dim<"n"> n;
constexpr km::dim<"k"> k;
constexpr auto x = km::tensor<"x", km::bf16>(m, k);
constexpr auto w = km::tensor<"w", km::bf16>(n, k);
constexpr auto bias = km::tensor<"bias", km::f32>(n);
constexpr auto y = km::tensor<"y", km::f32>(m, n);
constexpr auto alpha = km::scalar<"alpha", km::f32>();

constexpr auto product = km::kernel<"product">(km::store(y, km::contract<km::f32>(x, w, k)));
constexpr auto spread = km::kernel<"spread">(km::store(y, alpha* bias));
