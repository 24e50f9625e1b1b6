// The kinds of expression, the node that holds one, and what is known of its value.
#pragma once

#include <kernelmill/numeric/element_type.hpp>
#include <kernelmill/support/bounded_vector.hpp>
#include <kernelmill/support/id.hpp>
#include <kernelmill/support/kind_set.hpp>

#include <cstdint>
#include <string_view>

namespace kernelmill::detail {

using expr = id<struct expr_tag>;
using coordinate_id = id<struct coordinate_tag>;

/// Integers wrap. Floats round to nearest even after every operation, and keep subnormals.
using value_type = element_type;

/// No expression has a type that `is_coded`: one stands for its code, in the low bits of a u8 whose others are 0.
constexpr value_type code_type(element_type type) { return is_coded(type) ? value_type::u8 : type; }

constexpr bool is_narrow_float(value_type type) { return is_float(type) && bits_of(type) == 16; }

/// The integer type of the same size.
constexpr value_type without_sign(value_type type) {
    return bits_of(type) == 8    ? value_type::u8
           : bits_of(type) == 16 ? value_type::u16
           : bits_of(type) == 32 ? value_type::u32
                                 : value_type::u64;
}

/// The type that the work on a type of 8 or 16 bits is done in.
constexpr value_type widened(value_type type) {
    return is_float(type) ? value_type::f32 : is_signed(type) ? value_type::i32 : value_type::u32;
}

/// The earliest moment at which a value is known.
enum class evaluation_time : std::uint8_t { generation, launch, execution };

namespace ex {

/// An overload for this serves every kind that has no closer one.
struct any_kind {};

template <int Arity>
struct takes : any_kind {
    static constexpr int arity = Arity;
};

// Leaves. A node's `payload` is the bits of a constant, or the index that the comment names.
// clang-format off
struct constant   : takes<0> { static constexpr std::string_view name = "constant"; };
struct extent     : takes<0> { static constexpr std::string_view name = "extent"; };     // dimension
struct stride     : takes<0> { static constexpr std::string_view name = "stride"; };     // see `tensor_axis`
struct address    : takes<0> { static constexpr std::string_view name = "address"; };    // tensor
struct scalar     : takes<0> { static constexpr std::string_view name = "scalar"; };     // scalar argument
struct sharing    : takes<0> { static constexpr std::string_view name = "sharing"; };    // a `sharing_value`
struct coordinate : takes<0> { static constexpr std::string_view name = "coordinate"; }; // the index, or a tile's element
struct lane       : takes<0> { static constexpr std::string_view name = "lane"; };       // within its wave
struct wave       : takes<0> { static constexpr std::string_view name = "wave"; };       // within its workgroup
struct workgroup  : takes<0> { static constexpr std::string_view name = "workgroup"; };  // grids have one axis

// The comments give the types that reach a back end. A "word" is i32 or u32, an "integer" has 32 or 64 bits, and a
// "real" is f32 or f64.
// Between integers of any size; f16 and bf16 to and from f32; between reals; a word to a real; a real to a word, towards
// zero and clamped, with 0 for NaN.
struct convert     : takes<1> { static constexpr std::string_view name = "convert"; };
// Between types of 32 bits, or of 64; f16 and bf16 to and from the low half of a u32, whose high half is then zero.
struct reinterpret : takes<1> { static constexpr std::string_view name = "reinterpret"; };
struct high_word   : takes<1> { static constexpr std::string_view name = "high_word"; };  // a u32 of a u64
struct negate      : takes<1> { static constexpr std::string_view name = "negate"; };     // real
struct absolute    : takes<1> { static constexpr std::string_view name = "absolute"; };   // real
struct round       : takes<1> { static constexpr std::string_view name = "round"; };      // real, to the nearest even whole
struct exp2        : takes<1> { static constexpr std::string_view name = "exp2"; };       // f32, to 2 ulp; may flush subnormals
struct reciprocal  : takes<1> { static constexpr std::string_view name = "reciprocal"; }; // likewise
struct log2        : takes<1> { static constexpr std::string_view name = "log2"; };       // likewise; near 1, to 2^-22
struct square_root     : takes<1> { static constexpr std::string_view name = "square_root"; };     // as exp2
struct reciprocal_root : takes<1> { static constexpr std::string_view name = "reciprocal_root"; }; // as exp2
struct bit_not     : takes<1> { static constexpr std::string_view name = "bit_not"; };     // integer, boolean
struct random_step : takes<1> { static constexpr std::string_view name = "random_step"; }; // u32, as v_prng_b32
// Only the host computes these three. For an unsigned divisor d of n bits they are the u32 l, which is the number of
// bits in d - 1, and 2^n (2^l - d) / d + 1; the last is its operand, as an argument of the kernel.
struct ceil_log2       : takes<1> { static constexpr std::string_view name = "ceil_log2"; };
struct division_factor : takes<1> { static constexpr std::string_view name = "division_factor"; };
struct passed          : takes<1> { static constexpr std::string_view name = "passed"; };

struct add           : takes<2> { static constexpr std::string_view name = "add"; };           // integer, real
struct subtract      : takes<2> { static constexpr std::string_view name = "subtract"; };      // integer, real
struct multiply      : takes<2> { static constexpr std::string_view name = "multiply"; };      // integer, real
struct multiply_high : takes<2> { static constexpr std::string_view name = "multiply_high"; }; // word
struct divide        : takes<2> { static constexpr std::string_view name = "divide"; };        // none; x / 0 is 0
struct modulo        : takes<2> { static constexpr std::string_view name = "modulo"; };        // none; x % 0 is x
struct minimum       : takes<2> { static constexpr std::string_view name = "minimum"; };       // word, real; keeps NaN
struct maximum       : takes<2> { static constexpr std::string_view name = "maximum"; };       // likewise; -0 is below 0
struct shift_left    : takes<2> { static constexpr std::string_view name = "shift_left"; };    // integer, by a u32 below its bits
struct shift_right   : takes<2> { static constexpr std::string_view name = "shift_right"; };   // likewise; keeps a sign
struct bit_and       : takes<2> { static constexpr std::string_view name = "bit_and"; };       // integer, boolean
struct bit_or        : takes<2> { static constexpr std::string_view name = "bit_or"; };        // integer, boolean
struct bit_xor       : takes<2> { static constexpr std::string_view name = "bit_xor"; };       // integer, boolean
struct concatenate   : takes<2> { static constexpr std::string_view name = "concatenate"; };   // a u64 of u32s: low, high
struct less          : takes<2> { static constexpr std::string_view name = "less"; };          // of integer, real
struct less_equal    : takes<2> { static constexpr std::string_view name = "less_equal"; };    // likewise
struct equal         : takes<2> { static constexpr std::string_view name = "equal"; };         // likewise
struct not_equal     : takes<2> { static constexpr std::string_view name = "not_equal"; };     // likewise; true for NaN
// The f32 that a code stands for, and the code nearest to an f32, clamped. The second operand is a constant u32, the
// `element_type`. Only the types that a target converts itself reach its back end.
struct from_code : takes<2> { static constexpr std::string_view name = "from_code"; };
struct to_code : takes<2> { static constexpr std::string_view name = "to_code"; };
// An integer or real from the lane whose number differs by a constant, in xor, below the target's `exchange_width`. All
// lanes run it.
struct from_lane : takes<2> { static constexpr std::string_view name = "from_lane"; };
// The integer at a uniform address, in memory that the kernel does not store to; 0, with no access to that address,
// unless the second operand is true.
struct load : takes<2> { static constexpr std::string_view name = "load"; };

struct select       : takes<3> { static constexpr std::string_view name = "select"; };       // integer, real, boolean: if true, if false
struct multiply_add : takes<3> { static constexpr std::string_view name = "multiply_add"; }; // real, rounded once
struct maximum3     : takes<3> { static constexpr std::string_view name = "maximum3"; };     // f32, as two of maximum
struct shift_add    : takes<3> { static constexpr std::string_view name = "shift_add"; };    // word: (a << b) + c
struct add_shift    : takes<3> { static constexpr std::string_view name = "add_shift"; };    // word: (a + b) << c
// Of a word, c bits from bit b up, with the sign of the field if the word has one. Both are u32s; b + c <= 32, b, c < 32.
struct extract_bits : takes<3> { static constexpr std::string_view name = "extract_bits"; };
struct combine_bits : takes<3> { static constexpr std::string_view name = "combine_bits"; }; // word: (a & b) | (~a & c)
// clang-format on

template <class Kind>
concept unary = Kind::arity == 1;
template <class Kind>
concept binary = Kind::arity == 2;
template <class Kind>
concept comparison = kind_set<less, less_equal, equal, not_equal>::has<Kind>;

/// What a back end computes. The rest is rewritten, or becomes a kernel argument, first.
using machine_kinds =
    kind_set<constant, lane, wave, workgroup, convert, reinterpret, high_word, negate, absolute, round, exp2,
             reciprocal, log2, square_root, reciprocal_root, bit_not, random_step, add, subtract, multiply,
             multiply_high, minimum, maximum, shift_left, shift_right, bit_and, bit_or, bit_xor, concatenate, less,
             less_equal, equal, not_equal, from_lane, select, multiply_add, shift_add, add_shift, extract_bits,
             combine_bits, maximum3, load, from_code, to_code>;

using all_kinds = kinds_plus<machine_kinds, kind_set<extent, stride, address, scalar, sharing, coordinate, ceil_log2,
                                                     division_factor, passed, divide, modulo>>;

/// How a launch shares its tiles among workgroups; see `work_shares`. The workspace is a u64, and the others are u32s.
enum class sharing_value : std::uint8_t { clusters, shared_tiles, steps, share, first_slot, workspace, log };

/// The payload of a `stride`, which counts elements.
constexpr std::uint64_t tensor_axis(std::uint32_t tensor, std::uint32_t axis) {
    return std::uint64_t{tensor} << 32U | axis;
}

} // namespace ex

struct expr_facts {
    evaluation_time when = evaluation_time::execution;
    /// The same in every lane of a wave.
    bool uniform = false;
    /// An integer's bits, read without a sign, are at most `most`, and a multiple of `multiple` (where 0 means that
    /// they are 0).
    std::uint64_t most = ~0ULL;
    std::uint64_t multiple = 1;
    /// The longest chain of operations that ends here.
    std::uint32_t depth = 0;
    /// Of an integer sum, as `open_terms` counts them.
    std::uint32_t terms = 1;

    /// A longer sum counts as one term of the next, so that rewriting a chain of additions takes linear time.
    static constexpr std::uint32_t most_open_terms = 16;
    constexpr std::uint32_t open_terms() const { return terms > most_open_terms ? 1 : terms; }
};

struct expr_node {
    ex::all_kinds::tag kind;
    value_type type = value_type::u32;
    bounded_vector<expr, 3> operands;
    std::uint64_t payload = 0;
    expr_facts facts;

    template <class Kind>
    constexpr bool is() const {
        return kind.is<Kind>();
    }
};

} // namespace kernelmill::detail
