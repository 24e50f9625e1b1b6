// Instructions for each kind of expression.
#include <kernelmill/ptx/backend.hpp>

namespace kernelmill::detail::ptx {

inline std::string type_suffix(value_type type) {
    return is_signed(type) ? formatted("s{}", bits_of(type)) : std::string{name_of(type)};
}

/// One overload for each kind. With its rounding named, the assembler does not fuse a float operation.
class expression_writer {
public:
    expression_writer(backend& out, target_info const& gpu, expr_node const& node, std::span<value const> operands,
                      value result, int depth)
        : out_(out), gpu_(gpu), node_(node), in_(operands), result_(out.text(result)), depth_(depth) {}

    /// Constants of other types take no register.
    void operator()(ex::constant /*kind*/) { line("mov.pred {}, {};", result_, node_.payload); }
    void operator()(ex::workgroup /*kind*/) { line("mov.u32 {}, %ctaid.x;", result_); }
    void operator()(ex::lane /*kind*/) { line("and.b32 {}, %work_item, {};", result_, gpu_.wave_size - 1); }
    void operator()(ex::wave /*kind*/) {
        line("shr.u32 {}, %work_item, {};", result_, std::countr_zero(static_cast<unsigned>(gpu_.wave_size)));
        // This tells the assembler that it is uniform.
        if (!out_.lanes_may_differ(depth_)) {
            line("shfl.sync.idx.b32 {0}, {0}, 0, 31, -1;", result_);
        }
    }

    void operator()(ex::convert /*kind*/) {
        value_type const from = in_[0].type;
        if (from == node_.type || (is_integer(from) && is_integer(node_.type))) {
            resize();
        } else if (is_narrow_float(from)) {
            line("cvt.f32.{} {}, {};", name_of(from), result_, out_.half_of(in_[0], depth_));
        } else if (is_narrow_float(node_.type)) {
            // The packed form writes a whole register.
            line("cvt.rn.{}x2.f32 {}, 0f00000000, {};", name_of(node_.type), result_, text(0));
        } else {
            convert_real(from);
        }
    }
    void operator()(ex::reinterpret /*kind*/) { resize(); }
    /// The instructions convert two at once, and f16 holds every value of both types.
    void operator()(ex::from_code /*kind*/) {
        value const both = out_.fresh(value_type::f16);
        value const code = out_.fresh(value_type::u32);
        line("mov.b32 {}, {};", out_.text(code), lowered(0));
        line("cvt.rn.f16x2.{}x2 {}, {};", coded_type(), out_.text(both), out_.half_of(code, depth_));
        line("cvt.f32.f16 {}, {};", result_, out_.half_of(both, depth_));
    }
    /// NaN becomes 0x7f in both types (the PTX ISA, "cvt").
    void operator()(ex::to_code /*kind*/) {
        std::string const both = out_.fresh_half();
        line("cvt.rn.satfinite.{}x2.f32 {}, 0f00000000, {};", coded_type(), both, text(0));
        line("cvt.u32.u16 {}, {};", result_, both);
    }
    void operator()(ex::high_word /*kind*/) { line("mov.b64 {{{}, {}}}, {};", word(), result_, in_register(0)); }
    void operator()(ex::concatenate /*kind*/) { line("mov.b64 {}, {{{}, {}}};", result_, text(0), text(1)); }

    void operator()(ex::negate /*kind*/) { typed("neg"); }
    void operator()(ex::absolute /*kind*/) { typed("abs"); }
    void operator()(ex::round /*kind*/) { typed("cvt.rni." + type_suffix(node_.type)); }
    void operator()(ex::exp2 /*kind*/) { typed("ex2.approx.ftz"); }
    void operator()(ex::reciprocal /*kind*/) { typed("rcp.approx.ftz"); }
    void operator()(ex::log2 /*kind*/) { typed("lg2.approx.ftz"); }
    void operator()(ex::square_root /*kind*/) { typed("sqrt.approx.ftz"); }
    void operator()(ex::reciprocal_root /*kind*/) { typed("rsqrt.approx.ftz"); }
    void operator()(ex::multiply_add /*kind*/) { typed("fma.rn"); }

    void operator()(ex::add /*kind*/) { typed(is_float(node_.type) ? "add.rn" : "add"); }
    void operator()(ex::subtract /*kind*/) { typed(is_float(node_.type) ? "sub.rn" : "sub"); }
    void operator()(ex::multiply /*kind*/) { typed(is_float(node_.type) ? "mul.rn" : "mul.lo"); }
    void operator()(ex::multiply_high /*kind*/) { typed("mul.hi"); }
    void operator()(ex::minimum /*kind*/) { extreme("min"); }
    void operator()(ex::maximum /*kind*/) { extreme("max"); }

    void operator()(ex::maximum3 /*kind*/) {
        line("max.NaN.f32 {}, {}, {};", result_, text(0), text(1));
        line("max.NaN.f32 {0}, {0}, {1};", result_, text(2));
    }
    void operator()(ex::load /*kind*/) {
        std::string const address = in_register(0);
        line("cvta.to.global.u64 {0}, {0};", address);
        line("mov.{} {}, 0;", bits_suffix(node_.type), result_);
        line("@{} ld.global{}.{} {}, [{}];", text(1), out_.read_only_suffix(), bits_suffix(node_.type), result_,
             address);
    }
    void operator()(ex::bit_not /*kind*/) { on_bits("not"); }
    void operator()(ex::bit_and /*kind*/) { on_bits("and"); }
    void operator()(ex::bit_or /*kind*/) { on_bits("or"); }
    void operator()(ex::bit_xor /*kind*/) { on_bits("xor"); }
    void operator()(ex::shift_left /*kind*/) { on_bits("shl"); }
    void operator()(ex::shift_right /*kind*/) { typed("shr"); }
    void operator()(ex::extract_bits /*kind*/) { extract(result_, text(0), text(1), text(2), is_signed(node_.type)); }

    /// The table is that of (a & b) | (~a & c).
    void operator()(ex::combine_bits /*kind*/) {
        line("lop3.b32 {}, {}, {}, {}, 0xca;", result_, text(0), text(1), text(2));
    }
    void operator()(ex::shift_add /*kind*/) {
        line("shl.b32 {}, {}, {};", result_, text(0), text(1));
        line("add.{0} {1}, {1}, {2};", type_suffix(node_.type), result_, text(2));
    }
    void operator()(ex::add_shift /*kind*/) {
        line("add.{} {}, {}, {};", type_suffix(node_.type), result_, text(0), text(1));
        line("shl.b32 {0}, {0}, {1};", result_, text(2));
    }
    /// As AMD's v_prng_b32.
    void operator()(ex::random_step /*kind*/) {
        std::string const feedback = word();
        line("shr.s32 {}, {}, 31;", feedback, in_register(0));
        line("and.b32 {0}, {0}, 197;", feedback);
        line("shl.b32 {}, {}, 1;", result_, text(0));
        line("xor.b32 {0}, {0}, {1};", result_, feedback);
    }

    void operator()(ex::less /*kind*/) { compare("setp.lt", "setp.geu"); }
    void operator()(ex::less_equal /*kind*/) { compare("setp.le", "setp.gtu"); }
    void operator()(ex::equal /*kind*/) { typed("setp.eq"); }
    void operator()(ex::not_equal /*kind*/) { typed(is_float(in_[0].type) ? "setp.neu" : "setp.ne"); }

    void operator()(ex::from_lane /*kind*/) {
        if (bits_of(node_.type) < 64) {
            line("shfl.sync.bfly.b32 {}, {}, {}, 31, -1;", result_, lowered(0), text(1));
            return;
        }
        std::array const words{word(), word()};
        line("mov.b64 {{{}, {}}}, {};", words[0], words[1], in_register(0));
        for (std::string const& each : words) {
            line("shfl.sync.bfly.b32 {0}, {0}, {1}, 31, -1;", each, text(1));
        }
        line("mov.b64 {}, {{{}, {}}};", result_, words[0], words[1]);
    }

    void operator()(ex::select /*kind*/) {
        if (node_.type == value_type::boolean) {
            line("mov.pred {}, {};", result_, text(2));
            line("@{} mov.pred {}, {};", text(0), result_, text(1));
            return;
        }
        std::string const if_true = lowered(1);
        line("selp.{} {}, {}, {}, {};", bits_suffix(node_.type), result_, if_true, lowered(2), text(0));
    }

private:
    template <class... Arguments>
    void line(format_text<Arguments...> format, Arguments const&... arguments) {
        out_.line_at(depth_, format, arguments...);
    }

    std::string text(std::size_t which) const { return out_.text(in_[which]); }
    std::string lowered(std::size_t which) { return out_.at_start_of_word(in_[which], depth_); }
    std::string word() { return out_.text(out_.fresh(value_type::u32)); }
    std::string_view coded_type() const { return name_of(static_cast<element_type>(out_.constant_of(in_[1]))); }

    /// For where a constant is not allowed, or would be read as another type.
    std::string in_register(std::size_t which) {
        std::string held = out_.text(out_.fresh(in_[which].type));
        line("mov.{} {}, {};", bits_suffix(in_[which].type), held, text(which));
        return held;
    }

    void plain(std::string_view name, std::string_view suffix) {
        std::string operands = result_;
        for (value const each : in_) {
            operands += ", " + out_.text(each);
        }
        line("{}.{} {};", name, suffix, operands);
    }
    void typed(std::string_view name) { plain(name, type_suffix(in_[0].type)); }
    void on_bits(std::string_view name) { plain(name, bits_suffix(node_.type)); }

    /// ptxas 13.0 folds -1 < |x| and -1 < 2^x to true, even for NaN, unless they are written as their opposites.
    void compare(std::string_view ordered, std::string_view opposite) {
        typed(is_float(in_[0].type) ? opposite : ordered);
        if (is_float(in_[0].type)) {
            line("not.pred {0}, {0};", result_);
        }
    }

    /// ptxas 13.0 merges bfe.s32 with a conversion from u32 into one from a signed byte, so the sign is extended apart.
    void extract(std::string const& to, std::string const& from, std::string const& first, std::string const& count,
                 bool has_sign) {
        line("bfe.u32 {}, {}, {}, {};", to, from, first, count);
        if (has_sign) {
            line("szext.clamp.s32 {0}, {0}, {1};", to, count);
        }
    }

    /// Sets the result to `replacement` where either operand is NaN.
    void replace_if_nan(std::string_view replacement) {
        std::string const is_nan = out_.text(out_.fresh(value_type::boolean));
        line("setp.nan.f64 {}, {}, {};", is_nan, text(0), text(in_.size() - 1));
        line("selp.{0} {1}, {2}, {1}, {3};", bits_suffix(node_.type), result_, replacement, is_nan);
    }

    /// Only f32 has a form that keeps NaN.
    void extreme(std::string const& name) {
        typed(node_.type == value_type::f32 ? name + ".NaN" : name);
        if (node_.type == value_type::f64) {
            replace_if_nan("-1");
        }
    }

    /// Between integers of any size. A float counts as its bits.
    void resize() {
        int const from = bits_of(in_[0].type);
        int const to = bits_of(node_.type);
        char const sign = is_signed(in_[0].type) ? 's' : 'u';
        if (from == 64 && to < 64) {
            line("cvt.u32.u64 {}, {};", result_, text(0));
        } else if (to <= from) {
            line("mov.{} {}, {};", bits_suffix(node_.type), result_, lowered(0));
        } else {
            std::string const low = from == 32 ? text(0) : to <= 32 ? result_ : word();
            if (from < 32) {
                extract(low, text(0), std::to_string(in_[0].offset % 4 * 8), std::to_string(from), sign == 's');
            }
            if (to == 64) {
                line("cvt.{0}64.{0}32 {1}, {2};", sign, result_, low);
            }
        }
    }

    /// One to an integer clamps. From an f32 it gives 0 for NaN, but not from an f64 (the PTX ISA, "cvt").
    void convert_real(value_type from) {
        bool const exact = from == value_type::f32 && node_.type == value_type::f64;
        typed((is_integer(node_.type) ? "cvt.rzi." : exact ? "cvt." : "cvt.rn.") + type_suffix(node_.type));
        if (from == value_type::f64 && is_integer(node_.type)) {
            replace_if_nan("0");
        }
    }

    backend& out_;
    target_info const& gpu_;
    expr_node const& node_;
    std::span<value const> in_;
    std::string result_;
    int depth_;
};

template <class Kinds>
void write_expression(backend& out, target_info const& gpu, expr_node const& node, std::span<value const> operands,
                      value result, int depth) {
    visit_kinds(Kinds{}, node.kind, expression_writer{out, gpu, node, operands, result, depth});
}

#ifdef KERNELMILL_SEPARATE_COMPILATION
template void write_expression<>(backend&, target_info const&, expr_node const&, std::span<value const>, value, int);
#endif

KERNELMILL_INLINE value backend::compute(expr_node const& node, std::span<value const> operands, int depth) {
    if (node.is<ex::constant>() && node.type != value_type::boolean) {
        return {holders_.add({0, true, node.payload}), node.type, 0, bytes_of(node.type)};
    }
    value const made = fresh(node.type);
    select_(*this, gpu_, node, operands, made, depth);
    if (node.is<ex::convert>() && is_narrow_float(node.type) && operands[0].type == value_type::f32) {
        note_rounding(made, operands[0], depth);
    }
    return made;
}

KERNELMILL_INLINE value backend::compute_pair(expr_kind kind, value_type type, std::span<value const> words) {
    // Before sm_90, pairs of bf16 have only a multiply-add. These give the same bits.
    if (type == value_type::bf16 && words.size() == 2 && gpu_.ptx_target < "sm_90") {
        auto const twice = [&](std::uint32_t half) {
            return value{holders_.add({0, true, half * 0x1'0001}), value_type::u32, 0, 4};
        };
        return compute_pair(ex::multiply_add{}, type,
                            kind.is<ex::multiply>()
                                ? std::array{words[0], words[1], twice(0x8000)}
                                : std::array{words[1], twice(kind.is<ex::add>() ? 0x3f80 : 0xbf80), words[0]});
    }
    value const made = allocate(type, 4, register_use::any);
    std::string operands = text(made);
    for (value const word : words) {
        // These instructions take no constant.
        operands += ", " + text(holders_[word.holder].is_constant ? freeze_uniform(word) : word);
    }
    line("{}.rn.{}x2 {};",
         kind.is<ex::add>()        ? "add"
         : kind.is<ex::subtract>() ? "sub"
         : kind.is<ex::multiply>() ? "mul"
                                   : "fma",
         name_of(type), operands);
    return made;
}

} // namespace kernelmill::detail::ptx
