// gfx950's scaled conversions between 32 six-bit floats and 32 wider ones (CDNA4 ISA guide, V_CVT_SCALEF32_PK32_*).
#include <kernelmill/emulator/families.hpp>

namespace kernelmill::emulator::detail {

struct block_conversion {
    static constexpr int elements = 32;

    typed_name types;
    operand result;
    /// Even elements come from the first and odd ones from the second, if there are two.
    std::vector<operand> sources;
    operand scale;

    void operator()(register_file& file) const {
        int const count = static_cast<int>(sources.size());
        for_each_lane(file.exec(), [&](int lane) {
            double const factor = decode_scale(file.value(scale, lane) >> 23U);
            std::array<std::uint32_t, elements + 1> words{};
            for (int index = 0; index < elements; ++index) {
                double const value = decode_real(
                    types.source, file.element(sources[index % count], lane, index / count, types.source.bits));
                int const bit = index * types.result.bits;
                std::uint64_t const bits =
                    encode_real(types.result, types.result.bits == 6 ? value / factor : value * factor) << bit % 32;
                words[bit / 32] |= static_cast<std::uint32_t>(bits);
                words[bit / 32 + 1] |= static_cast<std::uint32_t>(bits >> 32U);
            }
            for (int word = 0; word < result.count; ++word) {
                file.row(result.first + word)[lane] = words[word];
            }
        });
    }
};

KERNELMILL_INLINE bool bind_block_conversion(binding const& bound) {
    typed_name const types = bound.split_types(bound.after("v_cvt_scalef32_").value_or(""));
    if (types.stem != "pk32" && types.stem != "2xpk16") {
        return false;
    }
    block_conversion plan{
        {{}, types.result, types.source}, bound.write(0), {bound.read(1, role::source, types.source)}, {}};
    if (types.stem == "2xpk16") {
        plan.sources.push_back(bound.read(2, role::source, types.source));
    }
    plan.scale = bound.read(1 + plan.sources.size());
    bound.made.runs_on = unit::vector;
    bound.made.compute = plan;
    return true;
}

} // namespace kernelmill::emulator::detail
