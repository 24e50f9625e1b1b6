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
enum class value_type : std::uint8_t { boolean, u32, u64, f16, bf16, f32 };

constexpr value_type value_type_of(element_type type) {
    switch (type) {
    case element_type::f16: return value_type::f16;
    case element_type::bf16: return value_type::bf16;
    default: return value_type::f32;
    }
}

constexpr element_type element_type_for(value_type type) {
    switch (type) {
    case value_type::f16: return element_type::f16;
    case value_type::bf16: return element_type::bf16;
    default: return element_type::f32;
    }
}

constexpr bool is_integer(value_type type) { return type == value_type::u32 || type == value_type::u64; }
constexpr bool is_narrow_float(value_type type) { return type == value_type::f16 || type == value_type::bf16; }
constexpr bool is_float(value_type type) { return is_narrow_float(type) || type == value_type::f32; }
constexpr int bytes_of(value_type type) { return type == value_type::u64 ? 8 : is_narrow_float(type) ? 2 : 4; }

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
struct coordinate : takes<0> { static constexpr std::string_view name = "coordinate"; }; // the index, or a tile's element
struct lane       : takes<0> { static constexpr std::string_view name = "lane"; };       // within its wave
struct wave       : takes<0> { static constexpr std::string_view name = "wave"; };       // within its workgroup
struct workgroup  : takes<0> { static constexpr std::string_view name = "workgroup"; };  // grids have one axis

// The comments give the types that reach a back end.
struct convert    : takes<1> { static constexpr std::string_view name = "convert"; };    // u32 to u64; f16, bf16 to and from f32
struct negate     : takes<1> { static constexpr std::string_view name = "negate"; };     // f32
struct exp2       : takes<1> { static constexpr std::string_view name = "exp2"; };       // f32, to 2 ulp; may flush subnormals
struct reciprocal : takes<1> { static constexpr std::string_view name = "reciprocal"; }; // likewise
struct log2       : takes<1> { static constexpr std::string_view name = "log2"; };       // likewise; near 1, to 2^-22
struct square_root     : takes<1> { static constexpr std::string_view name = "square_root"; };     // as exp2
struct reciprocal_root : takes<1> { static constexpr std::string_view name = "reciprocal_root"; }; // as exp2
struct absolute   : takes<1> { static constexpr std::string_view name = "absolute"; };   // f32
struct ceil_log2  : takes<1> { static constexpr std::string_view name = "ceil_log2"; };  // none
struct truncate   : takes<1> { static constexpr std::string_view name = "truncate"; };   // none

struct add           : takes<2> { static constexpr std::string_view name = "add"; };           // u32, u64, f32
struct subtract      : takes<2> { static constexpr std::string_view name = "subtract"; };      // u32, f32
struct multiply      : takes<2> { static constexpr std::string_view name = "multiply"; };      // u32, u64, f32
struct multiply_high : takes<2> { static constexpr std::string_view name = "multiply_high"; }; // u32
struct divide        : takes<2> { static constexpr std::string_view name = "divide"; };        // none
struct modulo        : takes<2> { static constexpr std::string_view name = "modulo"; };        // none
struct minimum       : takes<2> { static constexpr std::string_view name = "minimum"; };       // u32, f32; keeps NaN
struct maximum       : takes<2> { static constexpr std::string_view name = "maximum"; };       // f32; keeps NaN
struct shift_left    : takes<2> { static constexpr std::string_view name = "shift_left"; };    // u32, u64; by a u32
struct shift_right   : takes<2> { static constexpr std::string_view name = "shift_right"; };   // u32
struct bit_and       : takes<2> { static constexpr std::string_view name = "bit_and"; };       // u32, boolean
struct bit_xor       : takes<2> { static constexpr std::string_view name = "bit_xor"; };       // u32
struct less          : takes<2> { static constexpr std::string_view name = "less"; };          // of u32, f32

// An f32 from the lane whose number differs by a constant, in xor, below the target's `exchange_width`. All lanes run it.
struct from_lane : takes<2> { static constexpr std::string_view name = "from_lane"; };

struct select : takes<3> { static constexpr std::string_view name = "select"; }; // u32, f32: if true, if false
// clang-format on

template <class Kind>
concept unary = Kind::arity == 1;
template <class Kind>
concept binary = Kind::arity == 2;
template <class Kind>
concept comparison = std::same_as<Kind, less>;

using commutative_kinds = kind_set<add, multiply, multiply_high, minimum, bit_and, bit_xor>;

/// What a back end computes. The rest is rewritten, or becomes a kernel argument, first.
using machine_kinds = kind_set<constant, lane, wave, workgroup, convert, negate, exp2, reciprocal, log2, square_root,
                               reciprocal_root, absolute, maximum, add, subtract, multiply, multiply_high, minimum,
                               shift_left, shift_right, bit_and, bit_xor, less, from_lane, select>;
using all_kinds =
    kinds_plus<machine_kinds,
               kind_set<extent, stride, address, scalar, coordinate, ceil_log2, truncate, divide, modulo>>;

/// The payload of a `stride`, which counts elements.
constexpr std::uint64_t tensor_axis(std::uint32_t tensor, std::uint32_t axis) {
    return std::uint64_t{tensor} << 32U | axis;
}

} // namespace ex

struct expr_facts {
    evaluation_time when = evaluation_time::execution;
    /// The same in every lane of a wave.
    bool uniform = false;
    /// An integer is at most `most`, and a multiple of `multiple` (where 0 means that it is 0).
    std::uint64_t most = ~0ULL;
    std::uint64_t multiple = 1;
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
