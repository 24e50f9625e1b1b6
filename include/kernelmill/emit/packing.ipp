#include <kernelmill/emit/packing.hpp>

namespace kernelmill::detail {

inline value word_of(expression_walker& out, value byte) { return out.apply(ex::convert{}, value_type::u32, {byte}); }

inline value field_of(expression_walker& out, value word, value first, int bits) {
    return out.apply(ex::extract_bits{}, value_type::u32, {word, first, out.number(bits)});
}

inline value with_field(expression_walker& out, value word, value field, int first) {
    return out.apply(ex::shift_add{}, value_type::u32, {field, out.number(first), word});
}

KERNELMILL_INLINE value unpacked_code(expression_walker& out, value run, int at, int bits) {
    auto const word = [&](int number) { return run.as(value_type::u32).part(4 * number, 4); };
    int const first = at * bits;
    int const low_bits = std::min(bits, 32 - first % 32);
    value code = field_of(out, word(first / 32), out.number(first % 32), low_bits);
    if (low_bits < bits) {
        code = with_field(out, code, field_of(out, word(first / 32 + 1), out.number(0), bits - low_bits), low_bits);
    }
    return out.apply(ex::convert{}, value_type::u8, {code});
}

KERNELMILL_INLINE value code_in_bytes(expression_walker& out, value first, value last, value first_bit, int bits) {
    value const both =
        first == last ? word_of(out, first) : with_field(out, word_of(out, first), word_of(out, last), 8);
    return out.apply(ex::convert{}, value_type::u8, {field_of(out, both, first_bit, bits)});
}

KERNELMILL_INLINE lean_vector<value> packed_words(expression_walker& out, std::span<value const> codes, int bits) {
    lean_vector<value> words;
    for (int first = 0; value const code : codes) {
        value const field = word_of(out, code);
        if (first % 32 == 0) {
            words.push_back(field);
        } else {
            words.back() = with_field(out, words.back(), field, first % 32);
        }
        if (first % 32 + bits > 32) {
            words.push_back(out.apply(ex::shift_right{}, value_type::u32, {field, out.number(32 - first % 32)}));
        }
        first += bits;
    }
    return words;
}

} // namespace kernelmill::detail
