#include <kernelmill/define/building/function_types.hpp>
#include <kernelmill/define/building/value_builder.hpp>
#include <kernelmill/target/matrix_instruction.hpp>

#include <algorithm>

namespace kernelmill::detail {

KERNELMILL_INLINE void check_name(std::string_view what, std::string_view name) {
    if (name.empty()) {
        fail("the name of a {} is empty; give it one", what);
    }
    for (std::size_t at = 0; at < name.size() && at <= most_name_bytes; ++at) {
        if (is_control(name[at])) {
            fail("the name of a {} has the control character {:#04x} after \"{}\"; remove it", what,
                 static_cast<int>(name[at]), name.substr(0, at));
        }
    }
    if (name.size() > most_name_bytes) {
        fail("the name of the {} \"{}...\" has {} bytes; shorten it to {}", what, name.substr(0, most_name_bytes),
             name.size(), most_name_bytes);
    }
}

/// No name holds a line break, so different declarations give different text.
inline std::string declaration_text(std::string_view role, element_type type, value_builder::names const& axes) {
    std::string text = formatted("{} {}", role, name_of(type));
    for (std::string_view const axis : axes) {
        text.append("\n").append(axis);
    }
    return text;
}

KERNELMILL_INLINE value_builder::value_builder(std::string_view name) {
    check_name("kernel", name);
    built.name = name;
}

KERNELMILL_INLINE dimension_list value_builder::dimensions_named(names const& axes, std::string const& owner) {
    if (axes.size() > most_axes) {
        fail("{} has {} dimensions; the limit is {}", owner, axes.size(), most_axes);
    }
    lean_vector<std::string> known = built.dimensions;
    dimension_list found;
    for (std::string_view const axis : axes) {
        auto const dimension = static_cast<int>(std::find(known.begin(), known.end(), axis) - known.begin());
        if (found.contains(dimension)) {
            fail("{} repeats dimension \"{}\"; give each axis a dimension of its own", owner, axis);
        }
        if (dimension == std::ssize(known)) {
            check_room("dimensions", known.size(), most_dimensions);
            known.emplace_back(axis);
        }
        found.push_back(dimension);
    }
    built.dimensions = std::move(known);
    return found;
}

KERNELMILL_INLINE term_id value_builder::declared_before(std::string_view name, std::string const& declaration) const {
    auto const found = declared_.find(name);
    if (found != declared_.end() && found->second.second != declaration) {
        fail("\"{}\" is declared twice, in different ways; rename one", name);
    }
    return found == declared_.end() ? term_id{} : found->second.first;
}

KERNELMILL_INLINE term_id value_builder::declare(std::string_view name, std::string declaration, term_node const& node,
                                                 int index) {
    term_id const term = add(node, {index});
    declared_[std::string(name)] = {term, std::move(declaration)};
    return term;
}

KERNELMILL_INLINE term_id value_builder::tensor(std::string_view name, element_type type, names const& axes,
                                                std::span<int const> blocks) {
    check_name("tensor", name);
    bounded_vector<int, most_axes> sizes;
    std::string role = "tensor";
    for (std::size_t axis = 0; axis < std::min(axes.size(), most_axes); ++axis) {
        sizes.push_back(blocks.empty() ? 1 : blocks[axis]);
        role += formatted(" {}", sizes.back());
    }
    std::string const declaration = declaration_text(role, type, axes);
    if (term_id const same = declared_before(name, declaration)) {
        return same;
    }
    check_room("tensors", built.tensors.size(), most_tensors);
    dimension_list const dimensions = dimensions_named(axes, formatted("tensor \"{}\"", name));
    int const index = static_cast<int>(built.tensors.size());
    term_id const term = declare(name, declaration, {term::tensor{index}, type, set_of(dimensions)}, index);
    built.tensors.push_back({std::string(name), type, dimensions, sizes});
    return term;
}

KERNELMILL_INLINE term_id value_builder::scalar(std::string_view name, element_type type) {
    check_name("scalar", name);
    std::string const declaration = declaration_text("scalar", type, {});
    if (term_id const same = declared_before(name, declaration)) {
        return same;
    }
    check_room("scalars", built.scalars.size(), most_scalars);
    int const index = static_cast<int>(built.scalars.size());
    term_id const term = declare(name, declaration, {term::scalar{index}, type}, index);
    built.scalars.push_back({std::string(name), type});
    return term;
}

KERNELMILL_INLINE term_id value_builder::variable(variable_declaration declared, names const& axes) {
    check_name("variable", declared.name);
    std::string const declaration =
        declaration_text(formatted("{} {}", static_cast<int>(declared.home), declared.padding), declared.type, axes);
    if (term_id const same = declared_before(declared.name, declaration)) {
        return same;
    }
    if (declared.padding < swizzled_rows || declared.padding > most_padding) {
        fail("the rows of \"{}\" are padded by {} elements; use from 0 to {}, or km::swizzled_rows", declared.name,
             declared.padding, most_padding);
    }
    if (declared.home == variable_home::counter && !(is_integer(declared.type) && bits_of(declared.type) == 32)) {
        fail("counter \"{}\" is {}; make it u32 or i32", declared.name, name_of(declared.type));
    }
    check_room("variables", variables.size(), most_variables);
    declared.dimensions = dimensions_named(axes, formatted("variable \"{}\"", declared.name));
    int const index = static_cast<int>(variables.size());
    term_id const term =
        declare(declared.name, declaration, {term::variable{index}, declared.type, set_of(declared.dimensions)}, index);
    variables.push_back(std::move(declared));
    return term;
}

KERNELMILL_INLINE term_id value_builder::earlier(term_id variable) {
    auto const* held = held_if<term::variable>(built.terms[variable].kind);
    if (held == nullptr || variables[held->index].home != variable_home::registers ||
        variables[held->index].earlier_of >= 0) {
        fail("{} has no earlier part; give km::earlier a km::variable", describe(variable));
    }
    variable_declaration declared = variables[held->index];
    declared.name = "km::earlier(" + declared.name + ')';
    declared.earlier_of = held->index;
    if (term_id const same = declared_before(declared.name, "earlier")) {
        return same;
    }
    check_room("variables", variables.size(), most_variables);
    int const index = static_cast<int>(variables.size());
    term_id const term =
        declare(declared.name, "earlier", {term::variable{index}, declared.type, set_of(declared.dimensions)}, index);
    variables.push_back(std::move(declared));
    return term;
}

KERNELMILL_INLINE term_id value_builder::as_term(term_or_number given, element_type type) {
    if (given.term) {
        return given.term;
    }
    if (!given.number.fits(type)) {
        fail("the number {} meets a value of type {}, which cannot hold it", given.number.approximately(),
             name_of(type));
    }
    std::uint64_t const bits = given.number.as(type);
    return add({term::constant{bits}, type}, {static_cast<std::int64_t>(bits)});
}

KERNELMILL_INLINE term_id value_builder::cast(conversion how, element_type type, term_id operand) {
    term_node const from = built.terms[operand];
    if (how == conversion::bits && !can_reinterpret(from.type, type)) {
        fail("{} is {}, whose bits cannot be read as {}; reinterpret between types of one size", describe(operand),
             name_of(from.type), name_of(type));
    }
    if (from.type == type && how != conversion::saturating) {
        // A contraction takes its operands' scales apart, but this is a plain f32.
        if (auto const* scaling = held_if<term::apply>(from.kind); scaling && scaling->which == function::scaled) {
            term_id const values = cast(conversion::plain, type, scaling->operands[0]);
            return apply(function::multiply, {{values}, {cast(conversion::plain, type, scaling->operands[1])}});
        }
        return operand;
    }
    return add({term::cast{operand, how}, type, from.dimensions}, {operand.index, static_cast<int>(how)});
}

KERNELMILL_INLINE term_id value_builder::apply(function which, bounded_vector<term_or_number, 3> const& operands) {
    using enum function_typing::problem;
    function_rule const& rule = rule_of(which);
    bounded_vector<operand_typing, 3> types;
    for (term_or_number const& operand : operands) {
        types.push_back(
            {static_cast<int>(operand.term ? built.terms[operand.term].type : operand.number.type()), !operand.term});
    }
    function_typing const typing = type_function(which, types);
    auto const typed = [&](int at) {
        return formatted("{} is {}", operands[at].term ? describe(operands[at].term) : "a plain number",
                         name_of(static_cast<element_type>(types[at].type)));
    };
    if (typing.wrong == types_differ) {
        fail("{} but {}; convert one with km::cast", typed(typing.model), typed(typing.culprit));
    } else if (typing.wrong == type_not_taken) {
        fail("{}, which {} does not take; convert it with km::cast", typed(typing.culprit), rule.name);
    } else if (typing.wrong == needs_fixed_type) {
        fail("{}, but operand {} of {} must be {}; compare it, or convert it with km::cast", typed(typing.culprit),
             typing.culprit + 1, rule.name, name_of(fixed_type(rule.operands[typing.culprit])));
    }
    term::apply applied{which, {}};
    term_key key{static_cast<int>(which)};
    dimension_set dimensions = 0;
    for (term_or_number const& operand : operands) {
        char const letter = rule.operands[applied.operands.size()];
        term_id const term =
            as_term(operand, letter == 'T' ? static_cast<element_type>(typing.shared) : fixed_type(letter));
        applied.operands.push_back(term);
        key.at(applied.operands.size()) = term.index;
        dimensions |= built.terms[term].dimensions;
    }
    return add({applied, static_cast<element_type>(typing.result), dimensions}, key);
}

KERNELMILL_INLINE int value_builder::dimension_of(term_id operand, std::string_view name, std::string_view fix) const {
    auto const& known = built.dimensions;
    auto const dimension = static_cast<int>(std::find(known.begin(), known.end(), name) - known.begin());
    if ((built.terms[operand].dimensions & only(dimension)) == 0) {
        fail("{} lacks dimension \"{}\"; {}", describe(operand), name, fix);
    }
    return dimension;
}

KERNELMILL_INLINE term_id value_builder::reduce(function which, term_id operand, std::string_view along, int block) {
    int const dimension = dimension_of(operand, along, "reduce along a dimension that the value has");
    check_type(operand, rule_of(which).takes,
               which == function::add         ? "km::sum"
               : which == function::order_key ? "km::argmax"
                                              : rule_of(which).name);
    if (which == function::order_key) {
        if (block != 1) {
            fail("km::argmax goes along all of \"{}\", and takes no blocks", along);
        }
        return place_of_greatest(operand, along);
    }
    term_node const from = built.terms[operand];
    if (from.type == element_type::boolean) {
        term_id const bits = cast(conversion::plain, element_type::u8, operand);
        return cast(conversion::plain, from.type, reduce(which, bits, along, block));
    }
    if (block != 1) {
        if (!is_reducible_block(block)) {
            fail("a block of \"{}\" that is reduced has {} places; it must have a power of two from 2 to {}", along,
                 block, longest_block);
        }
        return add({term::block_reduction{which, operand, dimension, block}, from.type, from.dimensions},
                   {static_cast<int>(which), operand.index, dimension, block});
    }
    return add({term::reduction{which, operand, dimension}, from.type, from.dimensions & ~only(dimension)},
               {static_cast<int>(which), operand.index, dimension});
}

/// A key with the place in its low half finds both in one reduction, whatever its order.
KERNELMILL_INLINE term_id value_builder::place_of_greatest(term_id operand, std::string_view along) {
    using enum element_type;
    // The sum makes -0 equal to 0.
    term_id const key = apply(function::order_key, {{apply(function::add, {{operand}, {{}, 0}})}});
    term_id const own = place(term::place::of::position, along);
    if (bits_of(built.terms[operand].type) == 64) {
        term_id const is_greatest = apply(function::equal, {{key}, {reduce(function::max, key, along, 1)}});
        return reduce(function::min, apply(function::select, {{is_greatest}, {own}, {{}, ~0U}}), along, 1);
    }
    term_id const both =
        apply(function::concatenate, {{apply(function::bit_not, {{own}})}, {cast(conversion::plain, u32, key)}});
    return apply(function::bit_not, {{cast(conversion::plain, u32, reduce(function::max, both, along, 1))}});
}

KERNELMILL_INLINE term_id value_builder::place(term::place::of what, std::string_view along, term_id tensor) {
    using enum term::place::of;
    term::place made{what, -1};
    if (what == stride) {
        auto const* declared = held_if<term::tensor>(built.terms[tensor].kind);
        if (declared == nullptr) {
            fail("{} has no strides; ask for that of a tensor", describe(tensor));
        }
        made.tensor = declared->index;
        made.dimension = dimension_of(tensor, along, "ask for the stride of one that it has");
    } else if (what != workgroup) {
        made.dimension = dimensions_named({along}, {})[0];
    }
    return add(
        {made, what == stride ? element_type::i64 : element_type::u32, what == position ? only(made.dimension) : 0},
        {static_cast<int>(what), made.dimension, made.tensor});
}

KERNELMILL_INLINE term_id value_builder::gather(term_id source, lean_vector<named_place> const& places) {
    term_node const from = built.terms[source];
    term::gather picked;
    if (auto const* tensor = held_if<term::tensor>(from.kind)) {
        picked.tensor = tensor->index;
    } else if (auto const* held = held_if<term::variable>(from.kind);
               held != nullptr && variables[held->index].home == variable_home::lds) {
        picked.variable = held->index;
    } else {
        fail("{} cannot be indexed; gather from, and scatter to, a tensor or an LDS tile", describe(source));
    }
    if (places.empty() || places.size() > most_indexed_axes) {
        fail("{} is indexed along {} dimensions; give from 1 to {}", describe(source), places.size(),
             most_indexed_axes);
    }
    dimension_set direct = from.dimensions;
    dimension_set varying = 0;
    term_key key{source.index, -1, -1, -1};
    for (auto const [name, place] : places) {
        int const dimension = dimension_of(source, name, "index it along a dimension that it has");
        if ((direct & only(dimension)) == 0) {
            fail("{} is indexed along \"{}\" twice; remove one", describe(source), name);
        }
        check_type(place, integer_types, "an index");
        direct &= ~only(dimension);
        varying |= built.terms[place].dimensions;
        picked.axes.push_back({dimension, place});
        key.at(picked.axes.size()) = std::int64_t{dimension} << 32U | place.index;
    }
    return add({picked, from.type, direct | varying}, key);
}

KERNELMILL_INLINE term_id value_builder::add(term_node const& node, term_key const& key) {
    std::pair const identity{node.kind.index() << 8U | static_cast<std::size_t>(node.type), key};
    if (auto const found = known_terms_.find(identity); found != known_terms_.end()) {
        return found->second;
    }
    check_room("values", built.terms.size(), most_terms);
    if (holds<term::contraction>(node.kind)) {
        check_room("contractions", contractions_, most_contractions);
        ++contractions_;
    } else if (holds<term::reduction>(node.kind)) {
        check_room("reductions", reductions_, most_reductions);
        ++reductions_;
    }
    return known_terms_[identity] = built.terms.add(node);
}

KERNELMILL_INLINE std::string value_builder::describe(term_id term) const {
    std::string names;
    for (term_id const input : terms_under(built, {term})) {
        auto const& kind = built.terms[input].kind;
        int const tensor_index = accessed_tensor(built.terms[input]);
        int const variable_index = accessed_variable(built.terms[input]);
        if (auto const* scalar = held_if<term::scalar>(kind); scalar != nullptr && input == term) {
            return "scalar \"" + built.scalars[scalar->index].name + '"';
        }
        if (tensor_index < 0 && variable_index < 0) {
            continue;
        }
        std::string const name =
            '"' + (tensor_index >= 0 ? built.tensors[tensor_index].name : variables[variable_index].name) + '"';
        if (input == term) {
            return (holds<term::gather>(kind) ? "the indexed " : "") +
                   ((tensor_index >= 0 ? "tensor " : "variable ") + name);
        }
        names += (names.empty() ? "" : ", ") + name;
    }
    return names.empty() ? "a value computed from scalars and indices" : "the value computed from " + names;
}

KERNELMILL_INLINE void value_builder::check_room(std::string_view what, std::size_t count, std::size_t most) const {
    if (count >= most) {
        fail("kernel \"{}\" has more than {} {}, which is the limit; split it", built.name, most, what);
    }
}

KERNELMILL_INLINE void value_builder::check_same_type(term_id left, term_id right) const {
    if (built.terms[left].type != built.terms[right].type) {
        fail("{} is {} but {} is {}; convert one with km::cast", describe(left), name_of(built.terms[left].type),
             describe(right), name_of(built.terms[right].type));
    }
}

KERNELMILL_INLINE void value_builder::check_type(term_id operand, type_set takes, std::string_view by) const {
    if (element_type const type = built.terms[operand].type; (takes & just(type)) == 0) {
        fail("{} is {}, which {} does not take; convert it with km::cast", describe(operand), name_of(type), by);
    }
}

} // namespace kernelmill::detail
