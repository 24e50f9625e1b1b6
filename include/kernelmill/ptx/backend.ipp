// Registers, moves, and the text around a kernel's instructions.
#include <kernelmill/ptx/backend.hpp>

#include <algorithm>

namespace kernelmill::detail::ptx {

KERNELMILL_INLINE void backend::start_operation(std::string_view name) { operation_ = name; }

KERNELMILL_INLINE void backend::write(int depth, fmt::string_view format, fmt::format_args arguments) {
    block& into = blocks_.at(depth);
    if (into.operation != operation_) {
        into.operation = operation_;
        into.text.append("\t// ").append(operation_).append("\n");
    }
    into.text.append("\t").append(fmt::vformat(format, arguments)).append("\n");
}

KERNELMILL_INLINE std::string backend::text(value which) const {
    holder const& held = holders_[which.holder];
    if (held.is_constant) {
        return which.type == value_type::f32 ? formatted("0f{:08X}", held.bits)
               : which.type == value_type::f64
                   ? formatted("0d{:016X}", held.bits)
                   : formatted("{}", static_cast<std::int64_t>(extended(which.type, held.bits)));
    }
    bool const wide = bits_of(which.type) == 64;
    std::string_view const file = which.type == value_type::boolean ? "p" : wide ? "d" : "r";
    return formatted("%{}{}", file, held.first + which.offset / (wide ? 8 : 4));
}

KERNELMILL_INLINE std::string backend::add_label() { return formatted("$L{}", labels_++); }

KERNELMILL_INLINE value backend::allocate(value_type type, int bytes, register_use /*purpose*/) {
    bool const wide = bits_of(type) == 64;
    int& used = type == value_type::boolean ? predicates_ : wide ? longs_ : words_;
    value const made{holders_.add({.first = used, .packed = bytes_of(type) < std::min(bytes, 4)}), type, 0, bytes};
    used += wide ? bytes / 8 : (bytes + 3) / 4;
    return made;
}

KERNELMILL_INLINE value backend::allocate_uniform(value_type type) { return fresh(type); }

KERNELMILL_INLINE value backend::freeze_uniform(value uniform) {
    value const copy = fresh(uniform.type);
    move(copy, uniform);
    return copy;
}

KERNELMILL_INLINE std::string backend::at_start_of_word(value which, int depth) {
    if (which.offset % 4 == 0) {
        return text(which);
    }
    std::string shifted = text(fresh(value_type::u32));
    line_at(depth, "shr.u32 {}, {}, {};", shifted, text(which), which.offset % 4 * 8);
    return shifted;
}

KERNELMILL_INLINE std::string backend::half_of(value which, int depth) {
    std::string const low = fresh_half();
    std::string const high = fresh_half();
    std::string const word = text(which);
    write(depth, holders_[which.holder].is_constant ? "mov.b16 {0}, {2};" : "mov.b32 {{{0}, {1}}}, {2};",
          fmt::make_format_args(low, high, word));
    return which.offset % 4 == 0 ? low : high;
}

KERNELMILL_INLINE value backend::load_argument(int index, int /*offset*/, value_type type, int depth) {
    value const loaded = fresh(type == value_type::boolean ? value_type::u32 : type);
    line_at(depth, "ld.param.{} {}, [{}];", bits_suffix(loaded.type), text(loaded), parameter(index));
    if (type != value_type::boolean) {
        return loaded;
    }
    value const truth = fresh(type);
    line_at(depth, "setp.ne.u32 {}, {}, 0;", text(truth), text(loaded));
    return truth;
}

KERNELMILL_INLINE void backend::move(value to, value from) {
    std::string const source = at_start_of_word(from, depth());
    if (holders_[to.holder].packed && to.bytes < 4) {
        line("bfi.b32 {0}, {1}, {0}, {2}, {3};", text(to), source, to.offset % 4 * 8, bits_of(to.type));
    } else {
        line("mov.{} {}, {};", bits_suffix(to.type), text(to), source);
    }
}

KERNELMILL_INLINE void backend::note_rounding(value narrow, value wide, int depth) {
    // The f32 may be written again.
    value const copy = fresh(wide.type);
    line_at(depth, "mov.b32 {}, {};", text(copy), text(wide));
    holders_[narrow.holder].rounded_from = copy;
}

KERNELMILL_INLINE void backend::gather_pair(value word, value low, value high) {
    if (high == low.part(2, 2) && low.offset % 4 == 0 && !holders_[low.holder].is_constant) {
        line("mov.b32 {}, {};", text(word), text(low));
        return;
    }
    value const wide_low = holders_[low.holder].rounded_from;
    value const wide_high = holders_[high.holder].rounded_from;
    if (wide_low && wide_high && is_narrow_float(low.type)) {
        line("cvt.rn.{}x2.f32 {}, {}, {};", name_of(low.type), text(word), text(wide_high), text(wide_low));
        return;
    }
    std::string const first = half_of(low, depth());
    line("mov.b32 {}, {{{}, {}}};", text(word), first, half_of(high, depth()));
}

KERNELMILL_INLINE value backend::gather(std::span<value const> elements) {
    int const bytes = elements[0].bytes;
    value const group = allocate(elements[0].type, static_cast<int>(elements.size()) * bytes, register_use::any);
    for (int at = 0; at < group.bytes; at += bytes) {
        value const next = elements[at / bytes];
        if (bytes == 2 && at + 2 < group.bytes) {
            gather_pair(group.part(at, 4), next, elements[at / 2 + 1]);
            at += 2;
        } else if (at % 4 == 0) {
            line("mov.{} {}, {};", bits_suffix(next.type), text(group.part(at, bytes)),
                 at_start_of_word(next, depth()));
        } else {
            move(group.part(at, bytes), next);
        }
    }
    return group;
}

KERNELMILL_INLINE kernel_text backend::finish(kernel_frame const& frame, launch_bounds bounds) const {
    std::string module = formatted(
        ".version {}\n.target {}\n.address_size 64\n\n.extern .shared .align {} .b8 lds[];\n\n.visible .entry {}(",
        gpu_.ptx_version, gpu_.ptx_target, gpu_.lds_slot_alignment, frame.symbol);
    for (int index = 0; kernel_frame::argument const& argument : frame.arguments) {
        bool const is_map = argument.how == kernel_frame::argument::passed::as_tensor_map;
        std::string const declared = is_map ? formatted(".align 64 .b8 {}[{}]", parameter(index), argument.size)
                                            : formatted(".b{} {}", 8 * argument.size, parameter(index));
        module += formatted("\n\t.param {}{} // {}", declared, ++index < std::ssize(frame.arguments) ? "," : "",
                            argument.name);
    }
    module += "\n)\n";
    // With the exact count, it spills in fewer of the kernels that use mma.sync.
    std::string_view const limit = gpu_.producer_waves > 0 ? "maxntid" : "reqntid";
    module += bounds.limits_work_items ? formatted(".{} {}, 1, 1\n", limit, frame.work_items) : "";
    module += bounds.on_unit != 0 ? formatted(".minnctapersm {}\n", bounds.on_unit) : "";
    module += bounds.cluster > 1 ? formatted(".explicitcluster\n.reqnctapercluster {}, 1, 1\n", bounds.cluster) : "";
    module += "{\n";
    module += formatted(
        "\t.reg .pred %p<{}>;\n\t.reg .b16 %h<{}>;\n\t.reg .b32 %r<{}>, %work_item, %lds_start;\n\t.reg .b64 %d<{}>;\n",
        predicates_ + 1, halves_ + 1, words_ + 1, longs_ + 1);
    module += "\tmov.u32 %work_item, %tid.x;\n\tmov.u32 %lds_start, lds;\n";
    // The next launch starts as the workgroups end. With launch_dependents here, its own would crowd the units that
    // are free first.
    module += is_dependent() ? "\tgriddepcontrol.wait;\n" : "";
    module += blocks_.front().text + "\tret;\n}\n";
    return {.text = module, .dynamic_lds_bytes = frame.lds_bytes};
}

} // namespace kernelmill::detail::ptx
