// Atomic counters in memory, with the fences of LLVM's memory model at agent scope, as llc 22 emits them.
#include <kernelmill/amdgpu/backend.hpp>

namespace kernelmill::detail::amdgpu {

namespace op {

constexpr opcode returning_add(std::initializer_list<generation> those, std::string_view suffix) {
    return only_in(those, {{"global_atomic_add", "global_atomic_add_u32"},
                           unit::vector_memory,
                           2,
                           trait::updates_memory,
                           4,
                           1500,
                           hazard_class::none,
                           suffix});
}

inline constexpr std::array atomic_adds{
    returning_add({generation::cdna2, generation::rdna3, generation::rdna3_5}, ", off glc"),
    returning_add({generation::cdna3, generation::cdna4}, ", off sc0"),
    returning_add({generation::rdna4, generation::cdna5}, ", off th:TH_ATOMIC_RETURN scope:SCOPE_DEV")};
/// Elsewhere all compute units share the cache that stores go to.
inline constexpr std::array write_backs{only_in({generation::cdna3, generation::cdna4}, {{"buffer_wbl2 sc1"}}),
                                        only_in({generation::cdna5}, {{"", "global_wb scope:SCOPE_DEV"}})};
inline constexpr std::array invalidations{buffer_wbinvl1_vol, buffer_inv, only_gfx11({{"", "buffer_gl1_inv"}}),
                                          since_gfx12({{"", "global_inv scope:SCOPE_DEV"}})};
/// The inner cache goes last, or it could be filled again from the stale outer one.
inline constexpr opcode buffer_gl0_inv = only_gfx11({{"", "buffer_gl0_inv"}});

} // namespace op

KERNELMILL_INLINE value backend::add_to_counter(value address, value added, bool synchronizes) {
    auto const append_ours = [&](auto const& rows, operand result, std::array<operand, 3> sources) {
        for (opcode const& row : rows) {
            if (out_.has(row)) {
                innermost().append(row, result, sources).object = no_tensor;
            }
        }
        wait_for_all();
    };
    element const place = element_of(address);
    operand const where = innermost().join(storage::vector, std::array{place.low, place.high});
    operand const amount = innermost().in_vector(element_of(added).low);
    operand const before = innermost().fresh(storage::vector);
    wait_for_all();
    if (synchronizes) {
        append_ours(op::write_backs, {}, {});
    }
    append_ours(op::atomic_adds, before, {where, amount});
    if (synchronizes) {
        append_ours(op::invalidations, {}, {});
    }
    if (synchronizes && out_.has(op::buffer_gl0_inv)) {
        append_ours(std::span{&op::buffer_gl0_inv, 1}, {}, {});
    }
    return hold({value_type::u32, before}, 4);
}

} // namespace kernelmill::detail::amdgpu
