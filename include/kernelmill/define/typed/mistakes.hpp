// What the compiler says of a wrong definition, schedule or call. Each template carries only the offenders, and its
// message gives the fix.
#pragma once

#include <kernelmill/expr/function.hpp>
#include <kernelmill/support/fixed_string.hpp>

#include <concepts>
#include <cstdint>

namespace kernelmill {

/// Not for users: as a base, it lets argument-dependent lookup find the operators in this namespace.
struct operand_base {};

} // namespace kernelmill

namespace kernelmill::detail {
namespace mistake {

/// False, but only known to be once the template that asserts it is instantiated.
template <auto... Offenders>
inline constexpr bool absent = false;

/// These stand for operands among the offenders.
template <fixed_string Name, class Element>
struct named;
template <fixed_string FirstInput, class Element>
struct computed_from;

template <class WrittenAs>
struct number;

// Declarations.

template <fixed_string Name>
struct unusable_name {
    static_assert(absent<Name>, "give it a name of 1 to 63 bytes, without control characters");
};

template <class Element>
struct unknown_element_type {
    static_assert(absent<sizeof(Element*)>,
                  "use one of the library's element types, such as km::f32, or in a declaration km::any_type");
};

template <fixed_string Tensor, fixed_string Dimension>
struct tensor_repeats_dimension {
    static_assert(absent<Tensor>, "give each axis of the tensor a dimension of its own");
};

template <fixed_string Name>
struct name_declared_twice {
    static_assert(absent<Name>, "two different tensors, scalars or variables of the kernel have this name: rename one");
};

template <fixed_string Owner, fixed_string What, std::size_t Count, std::size_t Limit>
struct too_many {
    static_assert(absent<Owner>, "the count is past the limit, which comes last: split the work");
};

// Values.

template <class Left, class Right>
struct element_types_differ {
    static_assert(absent<sizeof(Left*)>, "convert one of the operands with km::cast");
};

template <function Which, class Operand>
struct function_does_not_take {
    static_assert(absent<Which>, "the function is not defined on this type: convert the operand with km::cast");
};

template <class Operand, class Needed>
struct operand_needs_type {
    static_assert(absent<sizeof(Needed)>,
                  "the operand must have the last type: compare it, or convert it with km::cast");
};

template <class Operand>
struct contraction_does_not_take {
    static_assert(absent<sizeof(Operand*)>, "contract floats or km::i8; for other types, km::sum the products");
};

template <class Scales>
struct scales_vary_along_the_sum {
    static_assert(
        absent<sizeof(Scales*)>,
        "scale by tensors with km::blocks along the summed dimension; or multiply, and km::cast to a wider type");
};

template <class Operand, class Wanted>
struct cannot_reinterpret {
    static_assert(absent<sizeof(Wanted)>, "reinterpret between types of one size, or convert with km::cast");
};

template <fixed_string FirstInput>
struct cannot_be_indexed {
    static_assert(absent<FirstInput>,
                  "gather from, and scatter to, a tensor or an LDS tile itself, along 1 to 3 dimensions");
};

template <fixed_string Tensor, fixed_string Dimension>
struct indexed_tensor_lacks_dimension {
    static_assert(absent<Tensor>, "name a dimension that the tensor has, and each only once");
};

template <class Index>
struct index_is_not_an_integer {
    static_assert(absent<sizeof(Index*)>, "convert the index to an integer type with km::cast");
};

template <fixed_string Tensor, fixed_string Dimension>
struct tensor_lacks_dimension {
    static_assert(absent<Tensor>, "contract along a dimension that both operands have");
};

template <fixed_string Tensor, fixed_string Dimension>
struct reduced_value_lacks_dimension {
    static_assert(absent<Tensor>, "reduce along a dimension that the value has");
};

template <fixed_string FirstInput>
struct cast_to_any_type_is_not_stored {
    static_assert(absent<FirstInput>, "km::cast<km::any_type> takes the type of the tensor that it is stored to: store "
                                      "it as it is, or name a type");
};

// Stores and kernels.

template <fixed_string FirstInput>
struct store_to_other_than_tensor {
    static_assert(absent<FirstInput>, "write km::store(tensor, value), with the tensor first");
};

template <fixed_string Tensor, fixed_string Dimension>
struct output_lacks_dimension {
    static_assert(absent<Tensor>,
                  "the stored value has this dimension left over: contract or reduce it, or add it to what is written");
};

template <fixed_string Summed>
struct contraction_needs_type {
    static_assert(absent<Summed>, "give the type of the sums, as in km::contract<km::f32>");
};

template <fixed_string... Dimensions>
struct reduction_along_several_dimensions {
    static_assert(absent<sizeof...(Dimensions)>, "sum along one at a time, as in km::sum(km::sum(x, n), m)");
};

template <fixed_string Tensor, class Declared, class Stored>
struct stored_value_has_wrong_type {
    static_assert(absent<Tensor>, "convert the value to the tensor's type with km::cast");
};

template <fixed_string Kernel>
struct kernel_needs_stores {
    static_assert(absent<Kernel>, "give km::kernel one km::store(tensor, value) or more and nothing else, or one "
                                  "km::for_each_workgroup that stores");
};

template <fixed_string Tensor>
struct tensor_stored_twice {
    static_assert(absent<Tensor>, "remove one of the stores");
};

template <fixed_string Name>
struct needs_tile_program {
    static_assert(absent<Name>, "variables and tiles exist only inside km::for_each_workgroup");
};

// Arguments, of a call and of `compile` and `generate`.

template <std::size_t Position>
struct unnamed_argument {
    static_assert(absent<Position>, "write each argument as name = value; km::on(stream) or a schedule comes first");
};

template <fixed_string Name>
struct unknown_argument {
    static_assert(absent<Name>, "the kernel takes nothing of this name here: remove the argument");
};

template <fixed_string Name>
struct repeated_argument {
    static_assert(absent<Name>, "give each argument once");
};

template <fixed_string Name>
struct missing_argument {
    static_assert(absent<Name>, "add it to the call, as name = km::view(...) or name = number");
};

template <fixed_string Name>
struct missing_element_type {
    static_assert(absent<Name>, "it has km::any_type: give km::compile or km::generate(kernel, target) its type, as in "
                                "name = km::element_type::f16");
};

template <fixed_string Tensor>
struct tensor_needs_view {
    static_assert(absent<Tensor>, "bind it as name = km::view(buffer or pointer, {extents})");
};

template <fixed_string Scalar>
struct scalar_needs_number {
    static_assert(absent<Scalar>, "bind it to a plain number, as in name = 2.0f");
};

template <fixed_string Tensor, class Declared, class Viewed>
struct view_has_wrong_type {
    static_assert(absent<Tensor>, "pass a view of the tensor's element type, or change the declaration");
};

template <fixed_string Tensor>
struct output_view_is_const {
    static_assert(absent<Tensor>,
                  "the kernel stores to this tensor: make its view from a buffer or pointer that is not const");
};

// Schedules.

template <fixed_string Dimension>
struct schedule_has_unknown_dimension {
    static_assert(absent<Dimension>, "the kernel has no such dimension: remove it from the schedule");
};

template <fixed_string Dimension, std::int64_t Tile, std::int64_t Largest>
struct tile_out_of_range {
    static_assert(absent<Tile>, "choose a tile from 1 to the last number");
};

template <fixed_string Dimension, std::int64_t Waves, std::int64_t Most>
struct waves_out_of_range {
    static_assert(absent<Waves>, "along this dimension, choose from 1 wave to the last number");
};

template <std::int64_t Stages, std::int64_t Most>
struct stages_out_of_range {
    static_assert(absent<Stages>, "choose from 1 stage to the last number");
};

template <fixed_string Dimension, std::int64_t Tile>
struct dimension_takes_no_tile {
    static_assert(absent<Tile>, "only two dimensions of a contraction's result are tiled: leave this one out");
};

template <fixed_string Dimension, std::int64_t Tile, std::int64_t Step>
struct tile_is_not_a_multiple {
    static_assert(absent<Tile>, "make the tile a multiple of the last number, or use fewer waves along it");
};

template <std::int64_t Parts, std::int64_t Most>
struct split_out_of_range {
    static_assert(absent<Parts>, "a sum is split into from 1 to the last number of parts");
};

template <fixed_string Dimension, std::int64_t Workgroups, std::int64_t Most>
struct cluster_out_of_range {
    static_assert(absent<Workgroups>, "a cluster has from 1 to the last number of workgroups here");
};

template <std::int64_t Parts>
struct kernel_cannot_be_split {
    static_assert(absent<Parts>, "only contractions along one dimension can be split: leave split out of the schedule");
};

template <std::int64_t Waves, std::int64_t Most>
struct too_many_waves {
    static_assert(absent<Waves>, "a workgroup has at most the last number of waves: use fewer");
};

template <std::int64_t NeededBytes, std::int64_t TargetBytes>
struct schedule_exceeds_lds {
    static_assert(absent<NeededBytes>,
                  "the numbers are the bytes needed and offered: use a smaller tile or fewer stages");
};

template <std::int64_t Needed, std::int64_t Offered>
struct schedule_exceeds_registers {
    static_assert(absent<Needed>,
                  "the numbers are a work-item's registers, needed and offered: use a smaller tile or more waves");
};

template <std::int64_t Elements, std::int64_t Most>
struct too_many_elements_for_a_work_item {
    static_assert(absent<Elements>, "use a smaller tile, which the work-items divide evenly, or more waves");
};

template <fixed_string Dimension>
struct contractions_do_not_line_up {
    static_assert(absent<Dimension>,
                  "the contractions use this dimension in different ways: put them in separate kernels");
};

/// As types, since clang cuts a long string short.
template <int Block, class... Elements>
struct it_has;

template <class Left, class Right, int Block, class... ItHas>
struct target_lacks_contraction {
    static_assert(absent<Block>, "the target cannot multiply these types with this block size (0 is none): use what it "
                                 "has, which is listed last, or km::cast the operands");
};

template <fixed_string Path, fixed_string ItHas>
struct target_lacks_path {
    static_assert(absent<Path>, "leave the path to be chosen, or take one that the target has, which are listed last");
};

} // namespace mistake

/// A check returns one of these. Naming a mistake does not instantiate it: the function that the user called does, so
/// that the compiler's trace is short.
template <class Mistake>
struct found {
    static constexpr bool wrong = true;
    using type = Mistake;
};

struct no_mistake {
    static constexpr bool wrong = false;
};

template <bool Wrong, class Mistake>
using mistake_if = std::conditional_t<Wrong, found<Mistake>, no_mistake>;

template <class... Findings>
struct first_mistake : no_mistake {};
template <class First, class... Rest>
struct first_mistake<First, Rest...> : std::conditional_t<First::wrong, First, first_mistake<Rest...>> {};

/// What is left after a mistake was reported. Everything accepts it in silence, so that one mistake gives one error.
struct reported : operand_base {
    constexpr reported operator=(auto const& /*given*/) const { return {}; }
    constexpr reported operator+=(auto const& /*given*/) const { return {}; }
    constexpr reported else_(auto const&... /*body*/) const { return {}; }
};

/// Inside a requires-expression, clang does not go on to fault the constant that the result initialises.
template <class Finding>
constexpr reported report() {
    static_cast<void>(requires { sizeof(typename Finding::type); });
    return {};
}

template <class... Given>
concept any_reported = (std::same_as<Given, reported> || ...);

} // namespace kernelmill::detail
