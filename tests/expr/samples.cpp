#include "samples.hpp"

#include <algorithm>
#include <cmath>

namespace kernelmill::test {
namespace {

u64 cut_to(element_type type, u64 bits) { return bits & ~0ULL >> (64 - bits_of(type)); }

u64 nearest_bits(element_type type, number value) {
    return bits_of_number(type, *convert_plainly(conversion::plain, element_type::f64, value, type));
}

std::vector<u64> find_edges(element_type type) {
    if (type == element_type::boolean) {
        return {0, 1};
    }
    std::vector<u64> edges;
    u64 const sign = 1ULL << (bits_of(type) - 1);
    if (!detail::is_float(type)) {
        for (u64 const size : std::initializer_list<u64>{0, 1, 2, 3, 7, 8, 31, 32, 64, 128, 255, 641, 65'520, 1U << 31U,
                                                         (1U << 24U) + 1, ~0U, 1ULL << 32U, sign - 1, sign}) {
            edges.insert(edges.end(), {cut_to(type, size), cut_to(type, 0 - size)});
        }
    } else {
        u64 const infinity = nearest_bits(type, INFINITY);
        u64 const least_normal = infinity & (0 - infinity);
        edges = {0, 1, least_normal - 1, least_normal, infinity - 1, infinity, infinity + 1, sign - 1};
        for (number const size : {0x1p-96L, .25L, .5L, 1.L, 2.5L, 88.L, 128.L, 255.5L, 709.L, 65'520.L, 0x1p31L,
                                  0x1p32L, 0x1p63L, 0x1p64L, 0x1p96L}) {
            edges.insert(edges.end(), nearest_bits(type, size));
        }
        for (std::size_t at = edges.size(); at-- > 0;) {
            edges.insert(edges.end(), edges[at] | sign);
        }
    }
    std::ranges::sort(edges);
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    return edges;
}

/// A tie of f16, bf16, f32 or f64, in the top bits of a u64.
u64 draw_tie(std::mt19937_64& random) {
    int const digits = pick(std::array{8, 11, 24, 53}, random);
    return ((random() | 1ULL << 63U) >> (63 - digits) | 1U) << (63 - digits);
}

u64 draw_float_bits(element_type type, std::mt19937_64& random) {
    if (random() % 2 == 0) {
        double const spread = pick(std::array{0.01, 0.5, 2.0, 30.0, 400.0}, random);
        return nearest_bits(type, std::normal_distribution<double>(0, spread)(random));
    }
    int const exponent = static_cast<int>(random() % 96) - pick(std::array{92, 92, 92, 220}, random);
    u64 const sign = random() % 2 << (bits_of(type) - 1);
    return cut_to(type,
                  nearest_bits(type, std::ldexp(static_cast<number>(draw_tie(random)), exponent)) + random() % 3 - 1) ^
           sign;
}

u64 draw_integer_bits(element_type type, std::mt19937_64& random) {
    u64 const shape = std::array{random(), draw_tie(random), random() % 70}[random() % 3];
    u64 const size = (shape < 70 ? shape : shape >> (63 - random() % bits_of(type))) + random() % 3 - 1;
    return cut_to(type, random() % 3 == 0 ? 0 - size : size);
}

} // namespace

std::vector<typed_function> const& all_functions() {
    static std::vector<typed_function> const all = [] {
        std::vector<typed_function> found;
        for (std::size_t place = 0; place < std::size(detail::function_rules); ++place) {
            // A function of fixed types has no shared one, and u32 stands in.
            detail::type_set const takes = detail::function_rules[place].takes;
            for (element_type const type : all_types) {
                if (takes == 0 ? type == element_type::u32 : (takes & detail::just(type)) != 0) {
                    found.push_back({static_cast<function>(place), type});
                }
            }
        }
        return found;
    }();
    return all;
}

std::vector<typed_conversion> const& all_conversions() {
    static std::vector<typed_conversion> const all = [] {
        std::vector<typed_conversion> found;
        for (element_type const from : all_types) {
            for (element_type const to : all_types) {
                found.insert(found.end(), {{conversion::plain, from, to}, {conversion::saturating, from, to}});
                bool const is_half_and_word =
                    (from == element_type::u32 && bits_of(to) == 16 && detail::is_float(to)) ||
                    (to == element_type::u32 && bits_of(from) == 16 && detail::is_float(from));
                if (from != element_type::boolean && to != element_type::boolean &&
                    (bits_of(from) == bits_of(to) || is_half_and_word)) {
                    found.push_back({conversion::bits, from, to});
                }
            }
        }
        return found;
    }();
    return all;
}

std::vector<u64> const& edges_of(element_type type) {
    static auto const all = [] {
        std::array<std::vector<u64>, std::size(all_types)> found;
        std::ranges::transform(all_types, found.begin(), find_edges);
        return found;
    }();
    return all.at(static_cast<int>(type));
}

u64 draw_bits(element_type type, std::mt19937_64& random) {
    u64 const choice = random() % 5;
    if (choice == 0 || type == element_type::boolean) {
        return pick(edges_of(type), random);
    }
    return choice == 1              ? cut_to(type, random())
           : detail::is_float(type) ? draw_float_bits(type, random)
                                    : draw_integer_bits(type, random);
}

std::vector<std::vector<u64>> sample_operands(std::vector<element_type> const& types, int drawn,
                                              std::mt19937_64& random) {
    std::vector<std::vector<u64>> columns(types.size());
    std::vector<u64> const seconds = types.size() > 1 ? edges_of(types[1]) : std::vector<u64>{};
    for (u64 const first : edges_of(types[0])) {
        columns[0].insert(columns[0].end(), std::max<std::size_t>(1, seconds.size()), first);
        if (types.size() > 1) {
            columns[1].insert(columns[1].end(), seconds.begin(), seconds.end());
        }
    }
    std::size_t const rows = columns[0].size() + drawn;
    for (std::size_t at = 0; at < types.size(); ++at) {
        while (columns[at].size() < rows) {
            columns[at].push_back(draw_bits(types[at], random));
        }
    }
    return columns;
}

} // namespace kernelmill::test
