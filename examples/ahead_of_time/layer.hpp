// What the generator and the program share. The schedule leaves nothing open, so only alignment chooses the code.
#pragma once

#include <kernelmill/kernelmill.hpp>
#include <kernelmill/runtime/disk_cache.hpp>

namespace km = kernelmill;

constexpr km::dim<"m"> m;
constexpr km::dim<"n"> n;
constexpr km::dim<"k"> k;
constexpr auto x = km::tensor<"x", km::bf16>(m, k);
constexpr auto w = km::tensor<"w", km::bf16>(n, k);
constexpr auto y = km::tensor<"y", km::f32>(m, n);
constexpr auto layer = km::kernel<"layer">(km::store(y, km::relu(km::contract<km::f32>(x, w, k))));
constexpr auto layer_schedule = km::schedule{}.tile(m = 128, n = 128, k = 32).waves(m = 2, n = 2).stages(2);
