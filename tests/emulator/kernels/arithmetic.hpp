// Functions of three 64-bit words that are compiled twice: by clang for the GPU, and by the host's compiler. Each
// hands its results to `put`, and the two lists must agree bit for bit.
#pragma once

#ifdef __HIP__
#define ON_BOTH __attribute__((device))
#else
#define ON_BOTH
#endif

namespace arithmetic {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i64 = long long;

inline constexpr int most_results = 32;

struct results {
    u64* next;

    template <class T>
    ON_BOTH void operator()(T value) {
        u64 bits = 0;
        __builtin_memcpy(&bits, &value, sizeof value);
        // A NaN's sign and payload are the processor's own affair.
        *next++ = __builtin_isnan(static_cast<double>(value)) ? 0x7ff8ULL : bits;
    }
};

template <class T>
ON_BOTH T bits_as(u64 bits) {
    T value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

template <class T>
ON_BOTH T least(T a, T b) {
    return a < b ? a : b;
}

template <class T>
ON_BOTH T greatest(T a, T b) {
    return a < b ? b : a;
}

template <class Unsigned, class Signed>
ON_BOTH void integers(u64 x, u64 y, u64 z, results put) {
    using wide = decltype(Unsigned{} + 0U);
    auto const a = static_cast<Unsigned>(x);
    auto const b = static_cast<Unsigned>(y);
    auto const c = static_cast<Unsigned>(z);
    auto const signed_a = static_cast<Signed>(a);
    auto const signed_b = static_cast<Signed>(b);
    auto const signed_c = static_cast<Signed>(c);
    unsigned const shift = c % (8 * sizeof c);
    auto const put_narrow = [&](auto value) { put(static_cast<Unsigned>(value)); };
    put_narrow(a + b + c);
    put_narrow(a - b);
    put_narrow(wide{a} * b + c);
    put_narrow(wide{a} << shift);
    put_narrow(a >> shift);
    put_narrow(signed_a >> shift);
    put_narrow((a & b) | (~a & c));
    put_narrow(~(a ^ b));
    put_narrow((a ^ b) + c);
    put_narrow((a & b) ^ (b | ~c));
    put_narrow(least(a, b));
    put_narrow(greatest(signed_a, signed_b));
    put_narrow(least(least(signed_a, signed_b), signed_c));
    put_narrow(greatest(least(a, b), least(greatest(a, b), c)));
    put_narrow(a > b ? a - b : 0);
    put_narrow(static_cast<Unsigned>(a + b) < a ? ~Unsigned{} : a + b);
    put_narrow(signed_a < 0 ? 0 - a : a);
    put_narrow(b == 0 ? 0 : a / b);
    put_narrow(b == 0 ? 0 : a % b);
    put_narrow(signed_b == 0 || signed_b == -1 ? 0 : signed_a / signed_b);
    put_narrow(signed_b == 0 || signed_b == -1 ? 0 : signed_a % signed_b);
    put_narrow(a / 7 + signed_b / 13);
    put_narrow((a <= b) + 2 * (signed_a >= signed_c) + 4 * (a != c) + 8 * (signed_b > signed_c));
}

ON_BOTH inline void bit_tricks(u64 x, u64 y, u64 z, results put) {
    auto const a = static_cast<u32>(x);
    auto const b = static_cast<u32>(y);
    auto const c = static_cast<u32>(z);
    put(__builtin_popcountll(x));
    put(a == 0 ? -1 : __builtin_clz(a));
    put(x == 0 ? 64 : __builtin_clzll(x));
    put(x == 0 ? 64 : __builtin_ctzll(x));
    put(__builtin_bswap32(a));
#if defined(__GFX11__) && !defined(__OPTIMIZE__)
    // Here clang 22 miscompiles a 64-bit swap: it copies each word with v_mov_b16.
    put(u64{__builtin_bswap32(b)} << 32 | __builtin_bswap32(static_cast<u32>(y >> 32)));
#else
    put(__builtin_bswap64(y));
#endif
    put(a >> (c & 31) | a << (-c & 31));
    put(static_cast<u32>((u64{a} << 32 | b) >> (c & 31)));
    put(a >> 5 & 0x7ff);
    put(static_cast<int>(a << 7) >> 20);
    put(a >> (b & 31) & ((1U << (c & 31)) - 1));
    put(((1U << (a & 31)) - 1) << (b & 31));
    put((a & 0xff00) | (b >> 24) | (b << 16 & 0xff0000) | (a << 24));
    put((a & 0xffff) | b << 16);
    put((a & 0xffffff) * (b & 0xffffff) + c);
    put(i64{static_cast<int>(a << 8) >> 8} * (static_cast<int>(b << 8) >> 8));
    put(u64{a} * b + z);
    put(static_cast<u64>(i64{static_cast<int>(a)} * static_cast<int>(b)) + z);
    put((a >> 8 & 0xff) + (b >> 16));
    put(static_cast<i8>(a >> 16) * static_cast<i16>(b));
    put((x << 3) + y);
    put((a << 4) + b);
    put((a + b) << 3);
    put(a | 1U << (b & 31));
}

template <class Real>
ON_BOTH void reals(u64 x, u64 y, u64 z, results put) {
    auto const a = bits_as<Real>(x);
    auto const b = bits_as<Real>(y);
    auto const c = bits_as<Real>(z);
    auto const put_real = [&](auto value) { put(static_cast<Real>(value)); };
    put_real(a + b);
    put_real(a - b);
    put_real(-a * b);
    put_real(a / b);
    put_real(a * Real{0.5} - Real{0});
    put_real(a + Real{3.25});
    put_real(a < b ? c : -c);
    put_real(__builtin_fabs(a) >= __builtin_fabs(c) ? a : b);
    put((a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a != b) + 16 * !(a > c) + 32 * !(a >= c) + 64 * (a < c || a > c));
    put_real(__builtin_floor(a));
    put_real(__builtin_ceil(a));
    put_real(__builtin_trunc(a));
    put_real(__builtin_rint(a));
    put_real(__builtin_round(a));
    put_real(__builtin_copysign(a, b));
    put(static_cast<float>(a));
    put(static_cast<double>(a));
    put_real(static_cast<i16>(x));
    put_real(static_cast<u8>(y >> 8));
    put(__builtin_fabs(a) < 30000 ? static_cast<i16>(a) : i16{0});
}

ON_BOTH inline void functions(u64 x, u64 y, u64 z, results put) {
    auto const a = bits_as<float>(x);
    auto const b = bits_as<float>(y);
    auto const wide = bits_as<double>(x);
    int const exponent = static_cast<int>(z % 600) - 300;
    put(__builtin_fmaf(a, b, bits_as<float>(z)));
    put(__builtin_fmaf(a, b, -(a * b)));
    put(__builtin_fmaf(a, 1.7F, b));
    put(__builtin_fma(wide, bits_as<double>(y), bits_as<double>(z)));
    put(__builtin_sqrtf(a));
    put(__builtin_sqrt(wide));
    put(__builtin_ldexpf(a, exponent));
    put(__builtin_ldexp(wide, exponent));
    int found = 0;
    put(__builtin_frexpf(a, &found));
    put(__builtin_isfinite(a) ? found : 0);
    put(__builtin_frexp(wide, &found));
    put(__builtin_fpclassify(0, 1, 2, 3, 4, a) + 8 * __builtin_fpclassify(0, 1, 2, 3, 4, wide));
    put(__builtin_isnan(a) || a == b ? 0 : __builtin_fminf(a, 2.5F) + __builtin_fmaxf(a, -1.0F));
    put(static_cast<float>(static_cast<int>(x)));
    put(static_cast<float>(static_cast<u32>(x)));
    put(static_cast<float>(static_cast<i64>(x)));
    put(static_cast<float>(y));
    put(static_cast<double>(static_cast<i64>(x)));
    put(__builtin_fabsf(a) < 2e9F ? static_cast<int>(a) : 0);
    put(a >= 0 && a < 4e9F ? static_cast<u32>(a) : 0);
    put(__builtin_fabsf(a) < 9e18F ? static_cast<i64>(a) : 0);
    put(__builtin_fabs(wide) < 9e18 ? static_cast<i64>(wide) : 0);
}

/// Neighbouring results of one operation, which clang joins into packed instructions.
template <class Element>
ON_BOTH void pairs(u64 x, u64 y, u64 z, results put) {
    using pair __attribute__((vector_size(2 * sizeof(Element)))) = Element;
    auto const a = bits_as<pair>(x);
    auto const b = bits_as<pair>(y);
    auto const c = bits_as<pair>(z);
    pair const swapped{b[1], b[0]};
    pair const repeated{c[1], c[1]};
    pair const product = a * b; // named, or a host may keep it wider than its type
    pair const all[] = {a + b, a - swapped, a * repeated, product + c, a + Element{4}, a < b ? a : b};
    for (pair const& result : all) {
        put(result[0]);
        put(result[1]);
    }
}

/// A loop whose length and branches differ from lane to lane.
ON_BOTH inline void divergence(u64 x, u64 y, u64 z, results put) {
    u32 steps = 0;
    for (u32 value = x % 1000 + 1; value != 1 && steps < y % 64; ++steps) {
        switch (value % 6) {
        case 0: value /= 6; break;
        case 2:
        case 4: value /= 2; break;
        case 3: z += value; [[fallthrough]];
        default: value = 3 * value + 1;
        }
        if (value == z % 128) {
            break;
        }
    }
    put(steps);
    put(z);
}

/// A small array stays in registers, which M0 then indexes; a large one goes to scratch.
template <int Size>
ON_BOTH void indexing(u64 x, u64 y, u64 z, results put) {
    u32 table[Size];
    for (int at = 0; at < Size; ++at) {
        table[at] = static_cast<u32>(x >> at % 32) + at;
    }
    table[y % Size] = 7;
    put(table[z % Size]);
    put(table[(y + 1) % Size]);
}

} // namespace arithmetic

/// Calls `each(name, function)`. The GPU has two kernels of each name: for values that differ between lanes, and for
/// values that do not, which run on the scalar unit.
#define FOR_EACH_ARITHMETIC(each)                                                                                      \
    each(bytes, integers<u8, i8>) each(shorts, integers<u16, i16>) each(words, integers<u32, int>)                     \
        each(longs, integers<u64, i64>) each(bit_tricks, bit_tricks) each(halves, reals<_Float16>)                     \
            each(singles, reals<float>) each(doubles, reals<double>) each(functions, functions)                        \
                each(short_pairs, pairs<u16>) each(half_pairs, pairs<_Float16>) each(single_pairs, pairs<float>)       \
                    each(divergence, divergence) each(register_indexing, indexing<24>)                                 \
                        each(scratch_indexing, indexing<100>)
