#include <kernelmill/define/recipe.hpp>

#include <map>
#include <optional>

namespace kernelmill::detail {

class recipe_expander {
public:
    recipe_expander(std::string_view name, double const* numbers, std::initializer_list<chosen_type> types)
        : builder_(name), next_number_(numbers), types_(types) {}

    void store(recipe const& tensor, recipe const& value) {
        if (value.what == recipe::step::number) {
            builder_.store(expand(tensor), *next_number_++);
            return;
        }
        bool const takes_tensors_type = value.what == recipe::step::cast && !value.typed;
        dynamic::value const stored =
            takes_tensors_type ? cast(declared_type(tensor), expand(*value.operands[0])) : expand(value);
        builder_.store(expand(tensor), stored);
    }

    definition finish() const { return definition_of(builder_); }

private:
    /// A value that is used many times is expanded once, unless its numbers may differ from use to use.
    dynamic::value expand(recipe const& node) {
        if (node.has_numbers) {
            return build(node);
        }
        auto const known = expanded_.find(&node);
        return known != expanded_.end() ? known->second : expanded_.emplace(&node, build(node)).first->second;
    }

    dynamic::value build(recipe const& node) {
        switch (node.what) {
        case recipe::step::tensor: return declare_tensor(node);
        case recipe::step::scalar: return builder_.scalar(node.name, declared_type(node));
        case recipe::step::cast: return cast(node.type, expand(*node.operands[0]));
        case recipe::step::contract: {
            dynamic::value const left = expand(*node.operands[0]);
            return contract(node.type, left, expand(*node.operands[1]), dynamic::dim(node.name));
        }
        case recipe::step::reduce:
            return reduce_dynamic(node.which, expand(*node.operands[0]), dynamic::dim(node.name));
        default: return apply(node);
        }
    }

    dynamic::value declare_tensor(recipe const& node) {
        std::vector<dynamic::dimension> axes;
        for (std::string_view const axis : node.axes) {
            axes.push_back(dynamic::dim(axis));
        }
        return builder_.tensor(node.name, declared_type(node), axes);
    }

    dynamic::value apply(recipe const& node) {
        std::array<std::optional<dynamic::value>, 3> values;
        dynamic_operands operands;
        for (std::size_t at = 0; at < values.size() && node.operands[at] != nullptr; ++at) {
            if (node.operands[at]->what == recipe::step::number) {
                operands.push_back(*next_number_++);
            } else {
                operands.push_back(values.at(at).emplace(expand(*node.operands[at])));
            }
        }
        return apply_dynamic(node.which, operands);
    }

    element_type declared_type(recipe const& parameter) const {
        for (chosen_type const& chosen : types_) {
            if (chosen.name == parameter.name) {
                return chosen.type;
            }
        }
        return parameter.type;
    }

    dynamic builder_;
    double const* next_number_;
    std::initializer_list<chosen_type> types_;
    std::map<recipe const*, dynamic::value> expanded_;
};

KERNELMILL_INLINE definition expand_recipes(std::string_view name, std::initializer_list<store_recipe> stores,
                                            double const* numbers, std::initializer_list<chosen_type> types) {
    recipe_expander expander(name, numbers, types);
    for (store_recipe const& store : stores) {
        expander.store(*store.tensor, *store.value);
    }
    return expander.finish();
}

} // namespace kernelmill::detail
