#include <kernelmill/kernels/sequence.hpp>

namespace kernelmill::detail {

/// Scratch memory stands here, where no tensor is, until the call has been checked.
inline constexpr std::uint64_t scratch_placeholder = std::uint64_t{1} << 62U;

KERNELMILL_INLINE ready_kernel::ready_kernel(dynamic const& written, device const& where, schedule const& wanted)
    : memory(cache_of(where).shared_entry<scratch_memory>()), code(compile(written, where, wanted)),
      takes(definition_of(written)) {
    std::scoped_lock const lock(memory->opening);
    if (!memory->pool) {
        memory->owner = driver_of(where).shared_from_this();
        memory->pool.emplace(*memory->owner);
    }
}

KERNELMILL_INLINE argument view_argument(std::string_view name, view_data const& seen) {
    argument made;
    start_view(made, name) = seen;
    return made;
}

KERNELMILL_INLINE void drop_unused(signature const& kernel, std::vector<argument>& arguments) {
    std::erase_if(arguments, [&](argument const& given) {
        auto const is_named = [&](auto const& declared) { return declared.name == name_of(given); };
        return ranges::none_of(kernel.source.tensors, is_named) && ranges::none_of(kernel.source.scalars, is_named);
    });
}

KERNELMILL_INLINE view_data rearranged(view_data const& seen, bounded_vector<int, most_axes> const& axes) {
    auto strides = seen.strides.empty() ? seen.extents : seen.strides;
    if (strides.size() != seen.extents.size()) {
        fail("a view has {} extents and {} strides", seen.extents.size(), strides.size());
    }
    std::uint64_t dense = 1;
    for (std::size_t axis = strides.size(); seen.strides.empty() && axis-- > 0; dense *= seen.extents[axis]) {
        strides[axis] = static_cast<std::int64_t>(dense);
    }
    view_data moved = seen;
    moved.extents = moved.strides = {};
    for (int const axis : axes) {
        moved.extents.push_back(seen.extents[axis]);
        moved.strides.push_back(strides[axis]);
    }
    return moved;
}

KERNELMILL_INLINE view_data const& required(std::string_view kernel, std::string_view name, operand const& given,
                                            std::string_view axes, type_set types) {
    view_data const& seen = data_of(given);
    if (!given) {
        fail("{} needs {}: ({})", kernel, name, axes);
    }
    if (std::ssize(seen.extents) != ranges::count(axes, ',') + 1) {
        fail("{}'s {} has {} axes; it must be ({})", kernel, name, seen.extents.size(), axes);
    }
    if (ranges::any_of(seen.extents, [](std::int64_t extent) { return extent < 0 || extent > most_extent; })) {
        fail("{}'s {} has an extent that is not from 0 to {}", kernel, name, most_extent);
    }
    if ((just(seen.type) & types) == 0) {
        std::string legal;
        for (type_set rest = types; rest != 0; rest &= rest - 1) {
            legal.append(legal.empty() ? "" : ", ").append(name_of(static_cast<element_type>(std::countr_zero(rest))));
        }
        fail("{}'s {} is {}; it must be one of {}", kernel, name, name_of(seen.type), legal);
    }
    return seen;
}

KERNELMILL_INLINE view_data launch_sequence::scratch(element_type type, axis_numbers const& extents) {
    double const most = 0x1p48;
    double bytes = bytes_of(type);
    for (std::int64_t const extent : extents.values) {
        bytes *= static_cast<double>(extent);
    }
    if (bytes > most) {
        fail("the call needs {} bytes of scratch memory, which no device has", bytes);
    }
    view_data const made{
        .type = type, .writable = true, .address = scratch_placeholder + scratch_bytes_, .extents = extents.values};
    scratch_bytes_ += round_up(std::max<std::int64_t>(static_cast<std::int64_t>(bytes), 1), workspace_alignment);
    return made;
}

KERNELMILL_INLINE void launch_sequence::add(ready_kernel const& kernel, std::vector<argument> arguments) {
    drop_unused(kernel.takes, arguments);
    launches_.push_back({&kernel, std::move(arguments)});
}

KERNELMILL_INLINE void launch_sequence::move_scratch_to(std::uint64_t address) {
    for (queued& next : launches_) {
        for (argument& given : next.arguments) {
            if (view_data const* const seen = view_in(given);
                seen != nullptr && seen->address - scratch_placeholder < scratch_bytes_) {
                view_data moved = *seen;
                moved.address += address - scratch_placeholder;
                given = view_argument(name_of(given), moved);
            }
        }
    }
}

/// A caller's workspace holds the scratch memory, and then what each kernel in turn needs for itself.
KERNELMILL_INLINE std::optional<program> launch_sequence::finish(bool runs) {
    if (runs && launches_.size() == 1 && scratch_bytes_ == 0) {
        launches_[0].kernel->code(at_, launches_[0].arguments);
        return std::nullopt;
    }
    bool const is_given = at_.workspace.data() != nullptr;
    on const rest(at_.queue, at_.workspace.subspan(std::min(scratch_bytes_, at_.workspace.size())));
    std::vector<program> programs;
    std::size_t needed = scratch_bytes_;
    for (queued const& next : launches_) {
        if (is_given) {
            check_workspace_apart(at_.workspace, next.kernel->takes.source,
                                  bound_call(next.kernel->takes, next.arguments, nullptr).values());
        }
        programs.push_back(next.kernel->code.prepare(rest, next.arguments));
        needed = std::max(needed, scratch_bytes_ + programs.back().workspace_bytes());
    }
    workspace_pool::lease own(launches_.at(0).kernel->memory->pool.value(), at_.queue);
    own.reserve({0, is_given ? 0 : scratch_bytes_}, 0);
    if (!runs) {
        return programs.size() == 1 ? programs[0] : program(std::move(programs), main_, needed);
    }
    if (is_given) {
        check_given_workspace(at_.workspace, {0, needed});
    }
    move_scratch_to(is_given ? reinterpret_cast<std::uint64_t>(at_.workspace.data()) : own->address());
    own.begin_work();
    for (queued const& next : launches_) {
        next.kernel->code(rest, next.arguments);
    }
    return std::nullopt;
}

} // namespace kernelmill::detail
