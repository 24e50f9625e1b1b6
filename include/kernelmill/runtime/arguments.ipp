#include <kernelmill/numeric/scale_order.hpp>
#include <kernelmill/runtime/arguments.hpp>
#include <kernelmill/runtime/memory/overlap.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE signature::signature(definition defined) : source(std::move(defined)) {
    for (store_declaration const& store : source.stores) {
        stored |= tensor_set{1} << store.tensor;
    }
}

/// Parameters are numbered with the tensors first, then the scalars.
inline std::string const& parameter_name(definition const& source, std::size_t parameter) {
    return parameter < source.tensors.size() ? source.tensors[parameter].name
                                             : source.scalars[parameter - source.tensors.size()].name;
}

inline std::size_t find_parameter(definition const& source, std::string_view name) {
    std::size_t const count = source.tensors.size() + source.scalars.size();
    for (std::size_t parameter = 0; parameter < count; ++parameter) {
        if (parameter_name(source, parameter) == name) {
            return parameter;
        }
    }
    std::string known;
    for (std::size_t parameter = 0; parameter < count; ++parameter) {
        known += (known.empty() ? "\"" : ", \"") + parameter_name(source, parameter) + '"';
    }
    fail("kernel \"{}\" has no argument \"{}\"; it takes {}", source.name, name, known);
}

/// `fmt::join` would instantiate fmt's writers in every header-only unit.
inline std::string listed(bounded_vector<std::int64_t, most_axes> const& numbers) {
    std::string text;
    for (std::int64_t const number : numbers) {
        text += (text.empty() ? "" : ", ") + std::to_string(number);
    }
    return text;
}

KERNELMILL_INLINE bounded_vector<std::int64_t, most_axes> dense_strides(std::string_view name, view_data const& seen) {
    bounded_vector<std::int64_t, most_axes> strides = seen.extents;
    std::int64_t stride = 1;
    for (std::size_t axis = strides.size(); axis-- > 0;) {
        std::int64_t extent = std::exchange(strides[axis], stride);
        bool const counts = extent > 0 && extent <= most_extent;
        if (counts && seen.swizzled && axis + 2 >= strides.size()) {
            extent = round_up(extent, axis + 1 == strides.size() ? scale_panel_blocks : scale_panel_rows);
        }
        if (counts && __builtin_mul_overflow(strides[axis], extent, &stride)) {
            fail("the view of \"{}\" has more than 2^63 elements; check its extents", name);
        }
    }
    return strides;
}

/// 0 along a dimension that the tensor lacks, or that has one element.
inline extents_by_dimension strides_by_dimension(tensor_declaration const& declared, tensor_argument const& tensor) {
    extents_by_dimension strides{};
    for (std::size_t axis = 0; axis < declared.dimensions.size(); ++axis) {
        strides.at(declared.dimensions[axis]) = tensor.extents[axis] > 1 ? tensor.strides[axis] : 0;
    }
    return strides;
}

/// Whether each place along the dimensions has one element in both, the same, and no other place has it.
inline bool has_same_elements(tensor_declaration const& one, tensor_argument const& first,
                              tensor_declaration const& other, tensor_argument const& second) {
    auto const is_plain = [](tensor_declaration const& declared, tensor_argument const& tensor) {
        return !tensor.swizzled && tensor.ways == 0 && !declared.has_blocks();
    };
    return first.address == second.address && bits_of(one.type) == bits_of(other.type) && is_plain(one, first) &&
           is_plain(other, second) && strides_by_dimension(one, first) == strides_by_dimension(other, second);
}

inline void check_place(std::string_view name, memory_place place, device_identity const& user) {
    bool const of_amd = place.of == memory_place::runtime::hip;
    // Every NVIDIA GPU reaches managed memory.
    if (of_amd != (describe(user.gpu).isa == instruction_set::amdgpu) ||
        (place.of != memory_place::runtime::cuda_managed && place.index != user.index)) {
        fail("the DLPack tensor of \"{}\" is on another device ({}:{}) than the kernel's ({}); move it there", name,
             of_amd ? "hip" : "cuda", place.index, user.name);
    }
}

/// These two end the message for an overlap: with the other way out if there is one, and else with why there is none.
inline std::string why_not_in_place(tensor_declaration const& output, tensor_declaration const& input) {
    std::string_view const difference =
        output.has_blocks() || input.has_blocks()               ? "one of them is over km::blocks"
        : bits_of(output.type) != bits_of(input.type)           ? "their elements differ in size"
        : set_of(output.dimensions) != set_of(input.dimensions) ? "they have different dimensions"
        : output.dimensions != input.dimensions ? "their dimensions are in different orders, as in a transpose"
                                                : "";
    return difference.empty()
               ? ", or exactly the same view"
               : formatted(": {}, so a workgroup would overwrite elements that another has yet to read", difference);
}

inline std::string why_not_element_wise(signature const& kernel, int other) {
    std::string const& name = kernel.source.tensors[other].name;
    if ((kernel.stored >> other & 1U) != 0) {
        return formatted(": \"{}\" is an output too", name);
    }
    return kernel.source.program
               ? ": the tensors of a tile program share no memory with its outputs"
               : formatted(": \"{}\" is read by a contraction, a gather, a scatter's step or a later step, and not "
                           "only where the output is stored",
                           name);
}

inline std::uint64_t scalar_bits(scalar_declaration const& declared, exact_number given) {
    if (!given.fits(declared.type)) {
        fail("scalar \"{}\" is {}, which cannot hold {}", declared.name, name_of(declared.type), given.approximately());
    }
    return given.as(declared.type);
}

KERNELMILL_INLINE bound_call::bound_call(signature const& kernel, std::span<argument const> arguments,
                                         driver const* user)
    : kernel_(kernel) {
    definition const& source = kernel.source;
    unset_array<argument const*, most_tensors + most_scalars> given;
    std::fill_n(given.data(), source.tensors.size() + source.scalars.size(), nullptr);
    for (argument const& next : arguments) {
        if (std::exchange(given.at(find_parameter(source, next.name_)), &next) != nullptr) {
            fail("argument \"{}\" is given twice; remove one", std::string_view(next.name_));
        }
    }
    int const tensors = static_cast<int>(source.tensors.size());
    for (int parameter = 0; parameter < tensors + std::ssize(source.scalars); ++parameter) {
        if (given.at(parameter) == nullptr) {
            fail("the call of kernel \"{}\" lacks argument \"{}\"", source.name, parameter_name(source, parameter));
        }
        if (parameter < tensors) {
            bind_tensor(parameter, *given.at(parameter));
        } else if (given.at(parameter)->is_view_) {
            fail("\"{}\" is a scalar; give it a number, not a view", parameter_name(source, parameter));
        } else {
            scalars_.at(parameter - tensors) =
                scalar_bits(source.scalars[parameter - tensors], given.at(parameter)->number_);
        }
    }
    extents_ = check_call(source, values());
    for (int tensor = 0; tensor < tensors; ++tensor) {
        check_buffer(tensor, given.at(tensor)->view_, user);
    }
}

KERNELMILL_INLINE void bound_call::check_outputs_apart(std::array<tensor_set, most_tensors> const& must_differ) const {
    for (store_declaration const& store : kernel_.source.stores) {
        for (int other = 0; other < std::ssize(kernel_.source.tensors); ++other) {
            if (other != store.tensor) {
                check_apart(store.tensor, other, ((kernel_.stored | must_differ.at(store.tensor)) >> other & 1U) == 0);
            }
        }
    }
}

KERNELMILL_INLINE void bound_call::bind_tensor(int tensor, argument const& given) {
    tensor_declaration const& declared = kernel_.source.tensors[tensor];
    view_data const& seen = given.view_;
    if (!given.is_view_) {
        fail("\"{}\" is a tensor; give it a km::view, not a number", declared.name);
    }
    if (seen.type != declared.type) {
        fail("tensor \"{}\" is {}, but its view is of {}", declared.name, name_of(declared.type), name_of(seen.type));
    }
    if (!seen.writable && (kernel_.stored >> tensor & 1U) != 0) {
        fail("the kernel stores to \"{}\", but its view is of const elements", declared.name);
    }
    if (!seen.strides.empty() && seen.strides.size() != seen.extents.size()) {
        fail("the view of \"{}\" has {} extents but {} strides; give one stride for each extent, or none",
             declared.name, seen.extents.size(), seen.strides.size());
    }
    tensors_.at(tensor) = {seen.address, seen.extents,
                           seen.strides.empty() ? dense_strides(declared.name, seen) : seen.strides, seen.swizzled,
                           seen.ways};
}

KERNELMILL_INLINE void bound_call::check_buffer(int tensor, view_data const& seen, driver const* user) const {
    tensor_declaration const& declared = kernel_.source.tensors[tensor];
    tensor_argument const& bound = tensors_.at(tensor);
    if (user != nullptr && seen.owner != nullptr && !seen.owner->shares_memory_with(*user)) {
        fail("the buffer of \"{}\" belongs to another device ({}) than the kernel's ({}); allocate it there",
             declared.name, seen.owner->identity().name, user->identity().name);
    }
    if (user != nullptr && seen.place.of != memory_place::runtime::unknown) {
        check_place(declared.name, seen.place, user->identity());
    }
    if (!seen.of_buffer || bound.extents.contains(0)) {
        return;
    }
    if (std::int64_t const needed = spanned_elements(bound.swizzled ? footprint(bound, declared.type) : bound);
        std::cmp_greater(needed, seen.room)) {
        fail("the view of \"{}\", with extents {{{}}} and strides {{{}}}, spans {} elements{}, but its buffer has {}",
             declared.name, listed(bound.extents), listed(bound.strides), needed,
             bound.swizzled ? " in whole panels" : "", seen.room);
    }
}

KERNELMILL_INLINE void bound_call::check_apart(int output, int other, bool element_wise) const {
    tensor_declaration const& written = kernel_.source.tensors[output];
    tensor_declaration const& beside = kernel_.source.tensors[other];
    tensor_argument const& first = tensors_.at(output);
    tensor_argument const& second = tensors_.at(other);
    // Most tensors lie wholly before or after each other.
    auto const ends_before = [](tensor_argument const& one, element_type type, tensor_argument const& next) {
        return !one.swizzled && one.address <= next.address &&
               std::cmp_less_equal(spanned_elements(one) * bytes_of(type), next.address - one.address);
    };
    if (ends_before(first, written.type, second) || ends_before(second, beside.type, first) ||
        first.extents.contains(0) || second.extents.contains(0)) {
        return;
    }
    if (element_wise && has_same_elements(written, first, beside, second)) {
        return;
    }
    if (overlap const found = find_overlap(footprint(first, written.type), bytes_of(written.type),
                                           footprint(second, beside.type), bytes_of(beside.type));
        found != overlap::none) {
        fail("the output \"{}\" {} \"{}\" in memory; give it memory of its own{}", written.name,
             found == overlap::certain ? "overlaps" : "may overlap", beside.name,
             element_wise ? why_not_in_place(written, beside) : why_not_element_wise(kernel_, other));
    }
}

} // namespace kernelmill::detail
