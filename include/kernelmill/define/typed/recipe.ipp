#include <kernelmill/define/building/statement_builder.hpp>
#include <kernelmill/define/typed/recipe.hpp>

#include <map>

namespace kernelmill::detail {

class recipe_expander {
public:
    recipe_expander(std::string_view name, exact_number const* numbers, std::initializer_list<chosen_type> types)
        : builder_(name), next_number_(numbers), types_(types) {}

    void add(statement_recipe const& next) {
        auto const body = [&] { add_all(next.body); };
        if (next.what == statement_kind::write) {
            write(*next.target, *next.value, next.how);
        } else if (next.what == statement_kind::grid) {
            builder_.grid({next.names.begin(), next.names.end()}, next.tiles, body);
        } else {
            builder_.add(heading(next), body, [&] { add_all(next.otherwise); });
        }
    }

    void write(recipe const& target, recipe const& value, update how) {
        recipe const& declared = target.what == recipe::step::gather ? *target.operands[0] : target;
        bool const takes_targets_type = value.what == recipe::step::cast && !value.typed;
        term_or_number const stored =
            takes_targets_type
                ? term_or_number{values().cast(value.how, declared_type(declared), expand(*value.operands[0]))}
                : operand(value);
        if (declared.what == recipe::step::variable && !declared.typed) {
            inferred_.emplace(&declared, stored.term ? values().built.terms[stored.term].type : stored.number.type());
        }
        builder_.write(expand(target), stored, how);
    }

    statement_builder const& builder() const { return builder_; }

private:
    void add_all(std::span<statement_recipe const* const> list) {
        for (statement_recipe const* next : list) {
            add(*next);
        }
    }

    statement heading(statement_recipe const& next) {
        statement made{.what = next.what, .step = next.step, .unroll = next.unroll};
        element_type const type = next.target != nullptr ? next.target->type
                                  : !next.tiles.empty()  ? element_type::u32
                                                         : element_type::boolean;
        made.value = next.value != nullptr ? values().as_term(operand(*next.value), type) : term_id{};
        made.end = next.end != nullptr ? values().as_term(operand(*next.end), type) : term_id{};
        made.target = next.target != nullptr ? expand(*next.target) : term_id{};
        if (writes_messages(next.what)) {
            made.name = next.names[0];
        } else if (is_collective(next.what)) {
            made.along = values().dimensions_named({next.names[0]}, {})[0];
        } else if (!next.names.empty()) {
            made.dimension = values().dimensions_named({next.names[0]}, {})[0];
            made.tile = next.tiles[0];
        }
        return made;
    }

    value_builder& values() { return builder_.values; }

    term_or_number operand(recipe const& node) {
        return node.what == recipe::step::number ? term_or_number{{}, *next_number_++} : term_or_number{expand(node)};
    }

    /// A value that is used many times is expanded once, unless its numbers may differ from use to use.
    term_id expand(recipe const& node) {
        if (node.has_numbers) {
            return build(node);
        }
        auto const known = expanded_.find(&node);
        return known != expanded_.end() ? known->second : expanded_.emplace(&node, build(node)).first->second;
    }

    term_id build(recipe const& node) {
        using enum recipe::step;
        switch (node.what) {
        case tensor:
            return values().tensor(node.name, declared_type(node), {node.axes.begin(), node.axes.end()}, node.blocks);
        case scalar: return values().scalar(node.name, declared_type(node));
        case variable:
            return values().variable({std::string(node.name), declared_type(node), {}, node.home, node.padding},
                                     {node.axes.begin(), node.axes.end()});
        case earlier: return values().earlier(expand(*node.operands[0]));
        case cast: return values().cast(node.how, node.type, expand(*node.operands[0]));
        case contract: {
            term_id const left = expand(*node.operands[0]);
            return values().contract(node.type, left, expand(*node.operands[1]), node.name);
        }
        case reduce:
            return values().reduce(node.which, expand(*node.operands[0]), node.name,
                                   node.blocks.empty() ? 1 : node.blocks[0]);
        case place:
            return values().place(node.place, node.name,
                                  node.operands[0] != nullptr ? expand(*node.operands[0]) : term_id{});
        case gather: return build_gather(node);
        default: return build_function(node);
        }
    }

    term_id build_gather(recipe const& node) {
        term_id const source = expand(*node.operands[0]);
        lean_vector<named_place> places;
        places.reserve(node.axes.size());
        for (std::string_view const axis : node.axes) {
            places.push_back({axis, expand(*node.operands[places.size() + 1])});
        }
        return values().gather(source, places);
    }

    term_id build_function(recipe const& node) {
        bounded_vector<term_or_number, 3> operands;
        while (node.operands[operands.size()] != nullptr) {
            operands.push_back(operand(*node.operands[operands.size()]));
        }
        return values().apply(node.which, operands);
    }

    element_type declared_type(recipe const& declared) const {
        if (declared.what == recipe::step::variable && !declared.typed) {
            auto const found = inferred_.find(&declared);
            if (found == inferred_.end()) {
                fail("variable \"{}\" is used, or tested by a loop, before the assignment that gives it its type; "
                     "declare it with one",
                     declared.name);
            }
            return found->second;
        }
        for (chosen_type const& chosen : types_) {
            if (!declared.typed && chosen.name == declared.name) {
                return chosen.type;
            }
        }
        return declared.type;
    }

    statement_builder builder_;
    exact_number const* next_number_;
    std::initializer_list<chosen_type> types_;
    std::map<recipe const*, term_id> expanded_;
    std::map<recipe const*, element_type> inferred_;
};

KERNELMILL_INLINE definition expand_stores(std::string_view name, std::initializer_list<statement_recipe const*> stores,
                                           exact_number const* numbers, std::initializer_list<chosen_type> types) {
    recipe_expander expander(name, numbers, types);
    for (statement_recipe const* store : stores) {
        expander.write(*store->target, *store->value, store->how);
    }
    return expander.builder().finish_tensor_level();
}

KERNELMILL_INLINE definition expand_grid(std::string_view name, statement_recipe const& grid,
                                         exact_number const* numbers, std::initializer_list<chosen_type> types) {
    recipe_expander expander(name, numbers, types);
    expander.add(grid);
    return expander.builder().finish();
}

} // namespace kernelmill::detail
