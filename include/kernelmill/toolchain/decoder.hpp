// Machine code to instructions as the assembler spells them. Names are LLVM's stable interface: its opcode numbers
// and operand positions are private and change between releases.
#pragma once

#include <kernelmill/support/config.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kernelmill::detail {

/// gfx11 names the halves of a vector register v1.l and v1.h.
enum class register_half : std::uint8_t { both, low, high };

struct decoded_operand {
    enum class form : std::uint8_t { scalar, vector, accumulator, integer, literal, real, named };

    form kind = form::named;
    /// Without its modifiers: "v[4:7]", "0.5", "vcc", "off".
    std::string text;
    int first = 0;
    int count = 0;
    register_half half = register_half::both;
    std::int64_t integer = 0;
    double real = 0;
    bool negate = false;
    bool absolute = false;
    bool sign_extend = false;
    /// A literal of 64 bits, though it would fit in 32.
    bool is_wide = false;
};

struct decoded_instruction {
    std::string text;
    /// Without its encoding's suffix, which is one of "e32", "e64", "sdwa", "dpp" and "".
    std::string mnemonic;
    std::string encoding;
    std::vector<decoded_operand> operands;
    /// "offset:16" gives {"offset", "16"}, and "clamp" {"clamp", ""}.
    std::map<std::string, std::string, std::less<>> modifiers;
    /// The second half of a dual instruction, or nothing.
    std::vector<decoded_instruction> partner;
    int size = 0;
    /// The low half of the first dword: where several encodings keep a field that is printed in a syntax of its own.
    std::uint16_t immediate = 0;

    bool has(std::string_view modifier) const { return modifiers.contains(modifier); }
    KERNELMILL_INLINE std::int64_t number(std::string_view modifier, std::int64_t otherwise = 0) const;
    /// A list such as "[0,1,1]", packed from the low bit up with `width` bits for each item.
    KERNELMILL_INLINE unsigned list(std::string_view modifier, unsigned otherwise = 0, int width = 1) const;
};

/// For one thread at a time.
class decoder {
public:
    KERNELMILL_INLINE explicit decoder(std::string_view processor);

    /// The instruction at the start of `code`, if that is one.
    KERNELMILL_INLINE std::optional<decoded_instruction> decode(std::span<std::byte const> code);

private:
    struct parts;
    std::shared_ptr<parts> parts_;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/toolchain/decoder.ipp>
#endif
