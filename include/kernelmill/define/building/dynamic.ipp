#include <kernelmill/define/building/dynamic.hpp>
#include <kernelmill/define/building/statement_builder.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill {

namespace detail {

/// Turns the values that users hold into the terms of one builder, and back.
struct handles {
    std::shared_ptr<statement_builder> const& owner;

    explicit handles(dynamic const& kernel) : owner(kernel.builder_) {}

    explicit handles(dynamic::value const& held) : owner(held.owner_) {
        if (!owner) {
            fail("a value is used after it was moved from");
        }
    }

    static dynamic copy_of(dynamic kernel) {
        kernel.builder_ = std::make_shared<statement_builder>(*kernel.builder_);
        return kernel;
    }

    static dynamic::dimension in_blocks(dynamic::dimension along, int size) {
        along.block_ = size;
        return along;
    }

    static dynamic::dimension in_tiles(dynamic::dimension along, int size) {
        along.tile_ = size;
        return along;
    }

    static dynamic::dimension in_range(dynamic::dimension along, dynamic_range range) {
        if (along.range_) {
            fail("the tiles of \"{}\" have a range already", along.name());
        }
        along.range_ = std::make_shared<dynamic_range const>(std::move(range));
        return along;
    }

    static dynamic::dimension backwards(dynamic::dimension along) {
        along.step_ = -1;
        return along;
    }

    static int tile_of(dynamic::dimension const& along) { return along.tile_; }

    /// Of a loop over tiles, or of the statement that gives the grid an extent.
    statement heading(statement_kind what, dynamic::dimension const& along) const {
        statement made{.what = what, .dimension = dimension(along), .tile = along.tile_, .step = along.step_};
        if (what != statement_kind::tile_loop &&
            (along.step_ < 0 || (along.range_ && (what != statement_kind::extent || along.range_->first)))) {
            fail("only a loop can go over the tiles of \"{}\" backwards, or from a first place", along.name());
        }
        if (along.range_) {
            made.value = typed(what == statement_kind::extent ? along.range_->end : along.range_->first.value_or(0),
                               element_type::u32);
            made.end = what == statement_kind::extent ? term_id{} : typed(along.range_->end, element_type::u32);
        }
        return made;
    }

    static int block_of(dynamic::dimension const& along) {
        if (along.tile_ != 0 || along.range_ || along.step_ < 0) {
            fail("tiles of \"{}\" are for the grid, a loop or with_tile; give the dimension itself here", along.name());
        }
        return along.block_;
    }

    /// For where neither blocks nor tiles have a meaning.
    static std::string const& whole(dynamic::dimension const& along) {
        block_of(along);
        return tiled(along);
    }

    static std::string const& tiled(dynamic::dimension const& along) {
        if (along.block_ != 1) {
            fail("blocks of \"{}\" can be an axis of a tensor, or reduced along; give the dimension itself here",
                 along.name());
        }
        return along.name();
    }

    void write(dynamic::value const& target, dynamic_operand const& given, update how) const {
        owner->write(term(target), operand(given), how);
    }
    void collective(statement_kind what, dynamic::dimension const& along, callback body, int step = 1) const {
        owner->add({.what = what, .step = step, .along = owner->values.dimensions_named({whole(along)}, {})[0]}, body);
    }
    void sort(dynamic::dimension const& along, dynamic::value const& key, std::vector<dynamic::value> const& others,
              int step) const {
        auto const name = [&](dynamic::value const& variable) { write(variable, variable, update::replace); };
        collective(
            statement_kind::sort, along,
            [&] {
                name(key);
                ranges::for_each(others, name);
            },
            step);
    }

    value_builder* operator->() const { return &owner->values; }
    dynamic::value handle(term_id term) const { return {owner, term}; }

    term_id term(dynamic::value const& held) const {
        if (handles const theirs(held); theirs.owner != owner) {
            fail("{} comes from another builder (\"{}\") than that of kernel \"{}\"; make a kernel's values with one "
                 "km::dynamic",
                 theirs->describe(held.term_), theirs->built.name, owner->values.built.name);
        }
        return held.term_;
    }

    term_or_number operand(dynamic_operand const& given) const {
        return {given.value ? term(*given.value) : term_id{}, given.number};
    }

    term_id typed(dynamic_operand const& given, element_type type) const {
        return owner->values.as_term(operand(given), type);
    }

    int dimension(dynamic::dimension const& named) const {
        return owner->values.dimensions_named({tiled(named)}, {})[0];
    }

    dynamic::value place(term::place::of what, std::string_view along) const {
        return handle(owner->values.place(what, along));
    }

    dynamic::value cast(conversion how, element_type type, dynamic::value const& held) const {
        return handle(owner->values.cast(how, type, term(held)));
    }
};

inline value_builder::names names_of(std::vector<dynamic::dimension> const& dimensions,
                                     std::string const& (*name_of_axis)(dynamic::dimension const&) = handles::whole) {
    value_builder::names names;
    names.reserve(dimensions.size());
    for (dynamic::dimension const& axis : dimensions) {
        names.emplace_back(name_of_axis(axis));
    }
    return names;
}

KERNELMILL_INLINE dynamic::value apply_dynamic(function which, dynamic_operands const& operands) {
    dynamic::value const* model = nullptr;
    for (dynamic_operand const& operand : operands) {
        model = model == nullptr && operand.value ? &*operand.value : model;
    }
    handles const all(*model);
    bounded_vector<term_or_number, 3> terms;
    for (dynamic_operand const& operand : operands) {
        terms.push_back(all.operand(operand));
    }
    return all.handle(all->apply(which, terms));
}

KERNELMILL_INLINE dynamic::value reduce_dynamic(function which, dynamic::value const& operand,
                                                dynamic::dimension const& along) {
    handles const all(operand);
    return all.handle(all->reduce(which, all.term(operand), along.name(), handles::block_of(along)));
}

KERNELMILL_INLINE dynamic copy_with_pass(dynamic const& builder, std::shared_ptr<attached_pass const> added) {
    dynamic const copy = handles::copy_of(builder);
    handles(copy)->built.passes.push_back(std::move(added));
    return copy;
}

KERNELMILL_INLINE definition definition_of(dynamic const& builder) { return handles(builder).owner->finish(); }

} // namespace detail

KERNELMILL_INLINE element_type dynamic::value::type() const { return detail::handles(*this)->built.terms[term_].type; }

KERNELMILL_INLINE dimension_value dynamic::dimension::operator=(detail::integer number) const {
    return {detail::handles::whole(*this), number.value};
}

KERNELMILL_INLINE dynamic::indexed dynamic::dimension::operator=(value const& place) const {
    return {detail::handles::whole(*this), place};
}

KERNELMILL_INLINE dynamic::dynamic(std::string_view name)
    : builder_(std::make_shared<detail::statement_builder>(name)) {}

KERNELMILL_INLINE dynamic::dimension dynamic::work_item() { return dim(detail::work_item_name); }

KERNELMILL_INLINE dynamic::dimension dynamic::dim(std::string_view name) {
    detail::check_name("dimension", name);
    return dimension(name);
}

KERNELMILL_INLINE dynamic::value dynamic::tensor(std::string_view name, element_type type,
                                                 std::vector<dimension> const& dimensions) {
    detail::value_builder::names axes(dimensions.size());
    detail::lean_vector<int> sizes(dimensions.size());
    detail::ranges::transform(dimensions, axes.begin(), &dimension::name);
    detail::ranges::transform(dimensions, sizes.begin(), detail::handles::block_of);
    return detail::handles(*this).handle(builder_->values.tensor(name, type, axes, sizes));
}

KERNELMILL_INLINE dynamic::dimension blocks(detail::integer size, dynamic::dimension const& along) {
    if (!detail::is_block_size(size.value)) {
        detail::fail("a block of \"{}\" has {} places; it must have from 2 to {}", along.name(), size.value,
                     detail::longest_tensor_block);
    }
    return detail::handles::in_blocks(dynamic::dim(detail::handles::whole(along)), static_cast<int>(size.value));
}

KERNELMILL_INLINE dynamic::dimension tiles(detail::integer size, dynamic::dimension const& along) {
    if (size.value < 1 || size.value > detail::most_tile) {
        detail::fail("the tile along \"{}\" is {}; it must be from 1 to {}", along.name(), size.value,
                     detail::most_tile);
    }
    return detail::handles::in_tiles(dynamic::dim(detail::handles::whole(along)), static_cast<int>(size.value));
}

KERNELMILL_INLINE dynamic::dimension tiles(dynamic::dimension const& along, dynamic::operand const& first,
                                           dynamic::operand const& end) {
    return detail::handles::in_range(along, {first, end});
}

KERNELMILL_INLINE dynamic::dimension tiles(dynamic::dimension const& along, dynamic::operand const& end) {
    return detail::handles::in_range(along, {{}, end});
}

KERNELMILL_INLINE dynamic::dimension backwards(dynamic::dimension const& tiled) {
    return detail::handles::backwards(tiled);
}

KERNELMILL_INLINE dynamic::value earlier(dynamic::value const& variable) {
    detail::handles const all(variable);
    return all.handle(all->earlier(all.term(variable)));
}

KERNELMILL_INLINE dynamic::value part(dynamic::dimension const& along, dynamic::value const& start,
                                      dynamic::value const& length) {
    using detail::function;
    dynamic::value const index =
        detail::handles(start).place(detail::term::place::of::position, detail::handles::whole(along));
    dynamic::value const first = cast(element_type::u32, saturating_cast(element_type::i32, start));
    return detail::apply_dynamic(
        function::select, {detail::apply_dynamic(function::less, {index, saturating_cast(element_type::u32, length)}),
                           detail::apply_dynamic(function::add, {index, first}), ~0U});
}

KERNELMILL_INLINE dynamic::value dynamic::scalar(std::string_view name, element_type type) {
    return detail::handles(*this).handle(builder_->values.scalar(name, type));
}

KERNELMILL_INLINE dynamic::value dynamic::variable(std::string_view name, element_type type,
                                                   std::vector<dimension> const& dimensions) {
    return detail::handles(*this).handle(
        builder_->values.variable({std::string(name), type}, detail::names_of(dimensions)));
}

KERNELMILL_INLINE dynamic::value dynamic::lds_tile(std::string_view name, element_type type,
                                                   std::vector<dimension> const& dimensions, int padding) {
    return detail::handles(*this).handle(builder_->values.variable(
        {std::string(name), type, {}, detail::variable_home::lds, padding}, detail::names_of(dimensions)));
}

KERNELMILL_INLINE dynamic::value dynamic::counter(std::string_view name, element_type type) {
    return detail::handles(*this).handle(
        builder_->values.variable({std::string(name), type, {}, detail::variable_home::counter}, {}));
}

KERNELMILL_INLINE dynamic::value dynamic::index(dimension const& along) {
    return detail::handles(*this).place(detail::term::place::of::position, detail::handles::whole(along));
}

KERNELMILL_INLINE dynamic::value dynamic::extent(dimension const& along) {
    return detail::handles(*this).place(detail::term::place::of::extent, detail::handles::whole(along));
}

KERNELMILL_INLINE dynamic::value dynamic::tile_index(dimension const& along) {
    return detail::handles(*this).place(detail::term::place::of::tile_index, detail::handles::whole(along));
}

KERNELMILL_INLINE dynamic::value dynamic::tile_size(dimension const& along) {
    return detail::handles(*this).place(detail::term::place::of::tile_size, detail::handles::whole(along));
}

KERNELMILL_INLINE dynamic::value dynamic::workgroup_index() {
    return detail::handles(*this).place(detail::term::place::of::workgroup, {});
}

KERNELMILL_INLINE void dynamic::store(value const& tensor, operand const& stored) {
    detail::handles(*this).write(tensor, stored, detail::update::replace);
}

KERNELMILL_INLINE void dynamic::scatter(value const& tensor, operand const& stored,
                                        std::vector<indexed> const& places) {
    store(gather(tensor, places), stored);
}

KERNELMILL_INLINE void dynamic::atomic_add(value const& target, operand const& added) {
    detail::handles(*this).write(target, added, detail::update::add);
}

KERNELMILL_INLINE void dynamic::atomic_min(value const& target, operand const& other) {
    detail::handles(*this).write(target, other, detail::update::min);
}

KERNELMILL_INLINE void dynamic::atomic_max(value const& target, operand const& other) {
    detail::handles(*this).write(target, other, detail::update::max);
}

KERNELMILL_INLINE void dynamic::scatter_add(value const& tensor, operand const& added,
                                            std::vector<indexed> const& places) {
    atomic_add(gather(tensor, places), added);
}

KERNELMILL_INLINE void dynamic::assign(value const& variable, operand const& assigned) { store(variable, assigned); }

KERNELMILL_INLINE void dynamic::for_each_workgroup(std::vector<dimension> const& grid, body const& work) {
    detail::lean_vector<int> sizes(grid.size());
    detail::ranges::transform(grid, sizes.begin(), detail::handles::tile_of);
    builder_->grid(detail::names_of(grid, detail::handles::tiled), sizes, [&] {
        for (dimension const& along : grid) {
            if (detail::statement const extent = detail::handles(*this).heading(detail::statement_kind::extent, along);
                extent.value) {
                builder_->add(extent);
            }
        }
        work();
    });
}

KERNELMILL_INLINE void dynamic::for_each(dimension const& tiled, body const& work, int unroll) {
    for_each(tiled, work, body{}, unroll);
}

KERNELMILL_INLINE void dynamic::for_each(dimension const& tiled, body const& work, body const& join, int unroll) {
    detail::statement loop = detail::handles(*this).heading(detail::statement_kind::tile_loop, tiled);
    loop.unroll = unroll;
    builder_->add(std::move(loop), work, join);
}

KERNELMILL_INLINE void dynamic::for_each(value const& counter, operand const& first, operand const& end,
                                         body const& work, int step, int unroll) {
    detail::handles const all(*this);
    builder_->add({.what = detail::statement_kind::counted_loop,
                   .target = all.term(counter),
                   .value = all.typed(first, counter.type()),
                   .end = all.typed(end, counter.type()),
                   .step = step,
                   .unroll = unroll},
                  work);
}

KERNELMILL_INLINE void dynamic::with_tile(dimension const& tiled, operand const& tile, body const& work) {
    detail::handles const all(*this);
    detail::term_id const index = all.typed(tile, element_type::u32);
    detail::statement chosen = all.heading(detail::statement_kind::chosen_tile, tiled);
    chosen.value = index;
    builder_->add(std::move(chosen), work);
}

KERNELMILL_INLINE void dynamic::if_(value const& condition, body const& work, body const& otherwise) {
    builder_->add({.what = detail::statement_kind::branch, .value = detail::handles(*this).term(condition)}, work,
                  otherwise);
}

KERNELMILL_INLINE void dynamic::do_while(body const& work, value const& condition) {
    builder_->add({.what = detail::statement_kind::repeat, .value = detail::handles(*this).term(condition)}, work);
}

KERNELMILL_INLINE void dynamic::while_(value const& condition, body const& work) {
    if_(condition, [&] { do_while(work, condition); });
}

KERNELMILL_INLINE void dynamic::scope(body const& work) { builder_->add({detail::statement_kind::scope}, work); }
KERNELMILL_INLINE void dynamic::block(body const& work) { builder_->add({detail::statement_kind::block}, work); }

KERNELMILL_INLINE void dynamic::scan(dimension const& along, body const& rule) {
    detail::handles(*this).collective(detail::statement_kind::scan, along, rule);
}

KERNELMILL_INLINE void dynamic::reduce(dimension const& along, body const& rule) {
    detail::handles(*this).collective(detail::statement_kind::reduce, along, rule);
}

KERNELMILL_INLINE void dynamic::sort(dimension const& along, value const& key, std::vector<value> const& others) {
    detail::handles(*this).sort(along, key, others, 1);
}

KERNELMILL_INLINE void dynamic::sort_descending(dimension const& along, value const& key,
                                                std::vector<value> const& others) {
    detail::handles(*this).sort(along, key, others, -1);
}

KERNELMILL_INLINE void dynamic::check(std::string_view name, operand const& condition) {
    builder_->add({.what = detail::statement_kind::check,
                   .value = detail::handles(*this).typed(condition, element_type::boolean),
                   .name = std::string(name)});
}

KERNELMILL_INLINE void dynamic::print(std::string_view name, value const& shown) {
    builder_->add({.what = detail::statement_kind::print,
                   .value = detail::handles(*this).typed(shown, shown.type()),
                   .name = std::string(name)});
}

KERNELMILL_INLINE void dynamic::barrier() { builder_->add({detail::statement_kind::barrier}); }
KERNELMILL_INLINE void dynamic::wait_all() { builder_->add({detail::statement_kind::wait_all}); }
KERNELMILL_INLINE void dynamic::no_op() { builder_->add({detail::statement_kind::no_op}); }

KERNELMILL_INLINE dynamic::value contract(element_type result, dynamic::value const& left, dynamic::value const& right,
                                          dynamic::dimension const& summed) {
    detail::handles const all(left);
    return all.handle(all->contract(result, all.term(left), all.term(right), detail::handles::whole(summed)));
}

KERNELMILL_INLINE dynamic::value cast(element_type result, dynamic::value const& operand) {
    return detail::handles(operand).cast(detail::conversion::plain, result, operand);
}

KERNELMILL_INLINE dynamic::value saturating_cast(element_type result, dynamic::value const& operand) {
    return detail::handles(operand).cast(detail::conversion::saturating, result, operand);
}

KERNELMILL_INLINE dynamic::value reinterpret(element_type result, dynamic::value const& operand) {
    return detail::handles(operand).cast(detail::conversion::bits, result, operand);
}

KERNELMILL_INLINE dynamic::value gather(dynamic::value const& source, std::vector<dynamic::indexed> const& places) {
    detail::handles const all(source);
    detail::lean_vector<detail::named_place> named;
    named.reserve(places.size());
    for (dynamic::indexed const& axis : places) {
        named.push_back({axis.dimension, all.term(axis.place)});
    }
    return all.handle(all->gather(all.term(source), named));
}

KERNELMILL_INLINE dynamic::value stride(dynamic::value const& tensor, dynamic::dimension const& along) {
    detail::handles const all(tensor);
    return all.handle(all->place(detail::term::place::of::stride, detail::handles::whole(along), all.term(tensor)));
}

} // namespace kernelmill
