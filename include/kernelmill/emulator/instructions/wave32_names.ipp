// The table of parts of names, and the few instructions whose operands changed too.
#include <kernelmill/emulator/instructions/wave32_names.hpp>

namespace kernelmill::emulator::detail {

/// Each is replaced in turn.
inline constexpr std::pair<std::string_view, std::string_view> wave32_spellings[] = {
    {"v_dual_", "v_"},
    {"s_waitcnt_depctr", "s_wait_alu"},
    {"_num_", "_"},
    {"v_add_nc", "v_add"},
    {"v_sub_nc", "v_sub"},
    {"v_subrev_nc", "v_subrev"},
    {"s_add_co_ci", "s_addc"},
    {"s_sub_co_ci", "s_subb"},
    {"s_add_co", "s_add"},
    {"s_sub_co", "s_sub"},
    {"s_addk_co", "s_addk"},
    {"v_add_co_ci", "v_addc_co"},
    {"v_sub_co_ci", "v_subb_co"},
    {"v_subrev_co_ci", "v_subbrev_co"},
    {"v_mad_co", "v_mad"},
    {"_not0", "n1"},
    {"_not1", "n2"},
    {"s_ctz", "s_ff1"},
    {"s_clz", "s_flbit"},
    {"s_cls", "s_flbit"},
    {"v_ctz_i32", "v_ffbl"},
    {"v_clz_i32", "v_ffbh"},
    {"v_cls", "v_ffbh"},
    {"_pc_i64", "pc_b64"},
    {"s_call_i64", "s_call_b64"},
    {"mul_dx9_zero", "mul_legacy"},
    {"cvt_floor", "cvt_flr"},
    {"cvt_nearest", "cvt_rpi"},
    {"cvt_pk_rtz", "cvt_pkrtz"},
    {"cvt_pk_norm", "cvt_pknorm"},
    {"dot2acc", "dot2c"},
    {"ds_load", "ds_read"},
    {"ds_storexchg", "ds_wrxchg"},
    {"ds_store", "ds_write"},
    {"ds_cmpstore", "ds_cmpswap"},
    {"_2addr_stride64", "2st64"},
    {"_2addr", "2"},
};

KERNELMILL_INLINE void respell_as_gfx9(decoded_instruction& decoded) {
    std::string& name = decoded.mnemonic;
    auto const replace = [&](std::string_view from, std::string_view to) {
        if (std::size_t const at = name.find(from); at != std::string::npos) {
            name.replace(at, from.size(), to);
        }
    };
    for (auto const& [from, to] : wave32_spellings) {
        replace(from, to);
    }
    if (name.starts_with("v_cmpx")) {
        decoded.operands.insert(decoded.operands.begin(), {.text = "exec_lo"});
    } else if (name.starts_with("s_cmp") && (name.ends_with("f16") || name.ends_with("f32"))) {
        decoded.operands.insert(decoded.operands.begin(), {.text = "src_scc"});
    } else if (name == "v_cndmask_b32" && decoded.operands.size() == 3) {
        decoded.operands.push_back({.text = "vcc_lo"});
    } else if (name == "v_bitop2_b32") {
        name = "v_bitop3_b32";
        decoded.operands.push_back({.text = "null"});
    } else if (unsigned const signs = decoded.list("neg_lo");
               name.starts_with("v_dot") && name.find("_iu") != std::string::npos && signs % 3 == 0 && signs < 4) {
        replace("_iu", signs == 0 ? "_u" : "_i");
        decoded.modifiers.erase("neg_lo");
    } else if (decoded.modifiers.contains("th") && decoded.modifiers.at("th").ends_with("RETURN")) {
        decoded.modifiers.emplace("sc0", "");
    }
    for (decoded_instruction& partner : decoded.partner) {
        respell_as_gfx9(partner);
    }
}

} // namespace kernelmill::emulator::detail
