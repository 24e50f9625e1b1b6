// Draws a definition of whole numbers over up to eight dimensions, in which every construct meets every other: outputs
// that are also inputs, tensors over blocks, repeated rows, gathers, scatters, packed integers, and dead operands.
#pragma once

#include "devices.hpp"
#include "generate/whole_values.hpp"

#include <kernelmill/generate/program.hpp>

#include <map>
#include <numeric>
#include <set>

namespace kernelmill::test {

class exact_kernel : public whole_values {
public:
    /// The product of all extents is at most `room`.
    exact_kernel(device where, std::uint32_t seed, std::int64_t room) : whole_values(std::move(where), seed) {
        draw_extents(room);
        std::vector<stored_tensor> outputs;
        for (int count = pick({1, 1, 1, 2, 2, 3}); count > 0; --count) {
            axis_list const axes = !outputs.empty() && chance(0.5) ? outputs[0].value.host.axes : some_axes(0.65);
            outputs.push_back(random_tensor(any_stored_type(), axes, drawn_blocks(axes, 0.1), -3, 3, true));
            if (chance(0.6)) {
                earlier_.push_back(tables_.emplace_back(outputs.back().value));
            }
        }
        for (stored_tensor const& output : outputs) {
            !output.value.host.axes.empty() && chance(0.2) ? scatter_to(output) : store_to(output);
        }
        draw_schedule(drop_unused_arguments(), seed);
        description += fmt::format("extents are {}", extents_);
    }

    /// How many tiles the steps of `code` visit. Short dimensions can leave most of each empty, and slow to emulate.
    std::int64_t tiles_in(program const& code) const {
        std::int64_t all = 0;
        for (program const& step : code.steps()) {
            std::int64_t tiles = 1;
            for (int axis = 0; axis < rank(); ++axis) {
                auto const tile = step.schedule().settings.find(dimension_of(axis).name()).tile;
                tiles *= tile.given ? detail::ceil_divide(extents_[axis], tile.value) : 1;
            }
            all += tiles;
        }
        return all;
    }

private:
    /// By axis, how many places share an element.
    using block_list = std::vector<int>;

    struct stored_tensor {
        twin value;
        block_list blocks;
        /// Its elements, with extents that count blocks.
        host_tensor elements;
        device_tensor* memory = nullptr;
    };

    int rank() const { return static_cast<int>(extents_.size()); }

    /// Up to three are long.
    void draw_extents(std::int64_t room) {
        extents_.resize(pick({2, 3, 3, 3, 4, 4, 5, 6, 8}));
        for (int axis = rank(); axis-- > 0;) {
            int const most = static_cast<int>(std::min<std::int64_t>(axis < 3 ? pick({9, 40, 80, 300}) : 3, room));
            int const extent = chance(0.015) ? 0 : chance(0.08) ? 1 : between(1, most);
            extents_[axis] = aligned_ && extent > 8 ? extent / 8 * 8 : extent;
            room /= std::max<std::int64_t>(extents_[axis], 1);
        }
    }

    axis_list some_of(axis_list axes, double odds) {
        std::erase_if(axes, [&](int) { return !chance(odds); });
        return axes;
    }

    axis_list some_axes(double odds) {
        axis_list all(rank());
        std::iota(all.begin(), all.end(), 0);
        return some_of(all, odds);
    }

    static axis_list with(axis_list axes, int added) {
        if (std::ranges::count(axes, added) == 0) {
            axes.push_back(added);
        }
        return axes;
    }

    static axis_list without(axis_list axes, int removed) {
        std::erase(axes, removed);
        return axes;
    }

    element_type any_stored_type() { return chance(0.05) ? pick({boolean, e4m3}) : any_number_type(); }

    block_list drawn_blocks(axis_list const& axes, double odds) {
        block_list sizes(rank(), 1);
        for (int const axis : axes) {
            sizes[axis] = chance(odds) ? pick({2, 4, 8, 32, 32, 128, 256}) : 1;
        }
        return sizes;
    }

    static place block_of(place at, block_list const& blocks) {
        std::ranges::transform(at, blocks, at.begin(), std::divides{});
        return at;
    }

    /// Its numbers are from `least` to `most`, as far as the type holds them. An input may repeat along one axis.
    stored_tensor random_tensor(element_type type, axis_list axes, block_list const& blocks, double least, double most,
                                bool is_output = false) {
        std::ranges::shuffle(axes, random_);
        if (chance(0.7)) {
            std::ranges::partition(axes, [](int axis) { return axis >= 3; });
        }
        place counts = extents_;
        std::vector<dynamic::dimension> dimensions;
        axis_set sized = 0;
        for (int const axis : axes) {
            counts[axis] = (extents_[axis] + blocks[axis] - 1) / blocks[axis];
            dimensions.push_back(dimension_of(axis, blocks[axis]));
            sized |= extents_[axis] % blocks[axis] == 0 ? 1U << axis : 0;
        }
        int const repeated = !is_output && !axes.empty() && chance(0.08) ? pick_from(axes) : -1;
        place kept = counts;
        if (repeated >= 0) {
            kept[repeated] = 1;
        }
        std::uniform_int_distribution numbers(static_cast<std::int64_t>(least), static_cast<std::int64_t>(most));
        host_tensor const elements{type, axes, kept,
                                   [&](place const&) { return estimate{static_cast<double>(numbers(random_))}; }};
        std::string const& name = next_name();
        description += fmt::format("blocks {} repeated {} ", blocks, repeated);
        device_tensor& memory = place_tensor(elements);
        memory.fill(elements);
        arguments.emplace_back(name, repeated < 0 ? memory.view() : memory.view_repeating(repeated, counts[repeated]));
        host_tensor const values = tabulated(axes, [&](place const& at) {
            place within = block_of(at, blocks);
            if (repeated >= 0) {
                within[repeated] = 0;
            }
            return elements(within).value;
        });
        return {{definition.tensor(name, type, dimensions), values, sized}, blocks, elements, &memory};
    }

    twin input(element_type type, axis_list const& axes, double odds_of_blocks = 0.08) {
        return random_tensor(type, axes, drawn_blocks(axes, odds_of_blocks), -4, 4).value;
    }

    /// Something fixes the extents of `axes`, which it has.
    twin sized_along(twin const& from, axis_list axes) {
        std::erase_if(axes, [&](int axis) { return (from.sized >> axis & 1U) != 0; });
        return axes.empty() ? from : combined(from, input(any_number_type(), axes, 0));
    }

    twin index_along(int axis) {
        return {definition.index(dimension_of(axis)), tabulated({axis}, [&](place const& at) { return at[axis]; })};
    }

    /// Integers of 2 or 4 bits, several to a word along one axis, as quantised weights are kept.
    twin unpacked(axis_list const& axes) {
        int const along = pick_from(axes);
        int const bits = pick({2, 4, 4});
        element_type const word = pick({u8, u32, u32});
        block_list blocks(rank(), 1);
        int const count = blocks[along] = bits_of(word) / bits;
        twin const words = random_tensor(word, axes, blocks, 0, std::ldexp(1, bits_of(word)) - 1).value;
        dynamic::value const shift = cast(word, definition.index(dimension_of(along)) % count * bits);
        return {words.built >> shift & ((1 << bits) - 1),
                tabulated(words.host.axes,
                          [&](place const& at) {
                              return static_cast<std::int64_t>(words.host(at).value) >> at[along] % count * bits &
                                     ((1 << bits) - 1);
                          }),
                words.sized};
    }

    /// Integers over `axes`, most of which are places along `along`.
    twin places(axis_list const& axes, int along, int depth) {
        element_type const type = pick({i32, i32, u32, i64, u64, i8, u8});
        int const end = static_cast<int>(std::min<std::int64_t>(extents_[along] + 1, 100));
        return chance(0.6) ? random_tensor(type, axes, drawn_blocks(axes, 0.05), -1, end).value
                           : converted(type, bounded(value(axes, depth), end));
    }

    bool is_inside(double at, int along) const { return at >= 0 && at < static_cast<double>(extents_[along]); }

    twin gathered(axis_list const& axes, int depth) {
        int const along = between(0, rank() - 1);
        axis_list const direct = without(some_of(axes, 0.5), along);
        axis_list varying = axes;
        std::erase_if(varying, [&](int axis) { return std::ranges::count(direct, axis) != 0 && chance(0.7); });
        auto const reused = std::ranges::find_if(tables_, [&](twin const& other) {
            return std::ranges::is_permutation(other.host.axes, with(direct, along)) &&
                   (other.sized >> along & 1U) != 0;
        });
        block_list blocks = drawn_blocks(with(direct, along), 0.05);
        blocks[along] = extents_[along] % blocks[along] == 0 ? blocks[along] : 1;
        twin const table = reused != tables_.end()
                               ? *reused
                               : random_tensor(any_number_type(), with(direct, along), blocks, -4, 4).value;
        twin const where = places(varying, along, depth);
        return {gather(table.built, {dimension_of(along) = where.built}),
                tabulated(axes,
                          [&](place at) {
                              double const wanted = where.host(at).value;
                              at[along] = static_cast<std::int64_t>(wanted);
                              return is_inside(wanted, along) ? table.host(at).value : 0;
                          }),
                table.sized | where.sized};
    }

    element_type matrix_type() {
        target const gpu = device_.target();
        element_type const small = !has_fp8_products(name_of(gpu)) ? i8 : gpu == target::gfx942 ? e4m3fnuz : e4m3;
        return pick({i8, i8, f16, f16, bf16, bf16, f32, f64, small});
    }

    /// Small floats stay small, as some instructions keep few bits of their sums.
    twin operand(element_type type, axis_list const& axes, int along, int depth) {
        twin const from = chance(0.4) ? input(type, axes) : value(axes, depth);
        bool const is_small = detail::is_small_float(type);
        twin plain = converted(type, bounded(sized_along(from, {along}), is_small ? 4 : 100));
        bool const has_block_scales = device_.target() == target::gfx950 || device_.target() == target::gfx1250;
        if (!is_small || chance(0.5)) {
            return plain;
        }
        block_list blocks(rank(), 1);
        blocks[along] = 32;
        twin const scales = has_block_scales && chance(0.5)
                                ? random_tensor(e8m0, axes, blocks, 1, 2).value
                                : random_tensor(f32, without(some_of(axes, 0.7), along), blocks, -2, 2).value;
        return {scaled(plain.built, scales.built),
                tabulated(axes, [&](place const& at) { return plain.host(at).value * scales.host(at).value; }),
                plain.sized | scales.sized};
    }

    twin contracted(axis_list const& others, int along, int depth) {
        axis_list left{along};
        axis_list right{along};
        for (int const other : others) {
            int const side = between(0, 4);
            left = side <= 2 ? with(left, other) : left;
            right = side >= 2 ? with(right, other) : right;
        }
        element_type const type = matrix_type();
        twin const first = operand(type, left, along, depth);
        twin const second = operand(type, right, along, depth);
        return product(first, second, along, type == i8 ? i32 : type == f64 ? f64 : f32);
    }

    /// Most often along an axis that the result lacks.
    twin summed(axis_list const& axes, int depth) {
        int along = between(0, rank() - 1);
        for (int tries = 0; tries < 3 && std::ranges::count(axes, along) != 0; ++tries) {
            along = between(0, rank() - 1);
        }
        axis_list const others = without(axes, along);
        auto const reduction = [&] {
            twin const from = sized_along(value(with(others, along), depth), {along});
            return reduced(chance(0.15) ? is_above(from, between(0, 3)) : from, along, 1);
        };
        twin const sum = chance(0.6) ? contracted(others, along, depth) : reduction();
        return others == axes ? sum : combined(sum, value(axes, 0));
    }

    twin leaf(axis_list const& axes) {
        if (axes.empty() && chance(0.5)) {
            std::string const& name = next_name();
            int const number = between(0, 4);
            arguments.emplace_back(name, number);
            return {definition.scalar(name, any_number_type()), tabulated({}, [&](place const&) { return number; })};
        }
        if (axes.size() == 1 && chance(0.2)) {
            return index_along(axes[0]);
        }
        return !axes.empty() && chance(0.12) ? unpacked(axes) : input(any_stored_type(), axes);
    }

    twin computed(axis_list const& axes, int depth) {
        int const kind = between(0, 9);
        if (kind < 4 && sums_left_-- > 0) {
            return summed(axes, depth);
        }
        if (kind == 4) {
            return gathered(axes, depth);
        }
        twin const whole = value(axes, depth);
        if (kind == 5 && !axes.empty()) {
            int const along = pick_from(axes);
            return reduced(sized_along(whole, {along}), along, pick({2, 4, 16, 32, 32, 128}));
        }
        twin const other = value(some_of(axes, 0.7), depth);
        return kind == 6 ? with_dead_operand(whole, other) : combined(whole, other);
    }

    /// Has just `axes`. Outputs and earlier values come up again.
    twin value(axis_list const& axes, int depth) {
        for (twin const& earlier : earlier_) {
            if (std::ranges::is_permutation(earlier.host.axes, axes) && chance(depth > 0 ? 0.1 : 0.5)) {
                return earlier;
            }
        }
        return earlier_.emplace_back(depth == 0 || names_.size() > 12 ? leaf(axes) : computed(axes, depth - 1));
    }

    /// It has some of `axes`, and fixes those of their extents that `output` does not.
    twin stored_value(stored_tensor const& output, axis_list const& axes) {
        twin from = value(chance(0.85) ? axes : some_of(axes, 0.5), between(1, 3));
        axis_list open = axes;
        std::erase_if(open, [&](int axis) { return (output.value.sized >> axis & 1U) != 0; });
        return converted(output.value.built.type(), sized_along(from, open));
    }

    void store_to(stored_tensor const& output) {
        twin const stored = stored_value(output, output.value.host.axes);
        definition.store(output.value.built, stored.built);
        expect(*output.memory, {f64, output.elements.axes, output.elements.extents, [&](place at) {
                                    std::ranges::transform(at, output.blocks, at.begin(), std::multiplies{});
                                    return stored.host(at);
                                }});
    }

    /// Of equal places any one value is kept, and an element that no place names stays as it was.
    void scatter_to(stored_tensor const& output) {
        int const along = pick_from(output.value.host.axes);
        if ((output.value.sized >> along & 1U) == 0) {
            store_to(output);
            return;
        }
        twin const where = places(some_axes(0.5), along, between(0, 2));
        axis_list spanned = where.host.axes;
        for (int const axis : without(output.value.host.axes, along)) {
            spanned = with(spanned, axis);
        }
        twin const stored = stored_value(output, spanned);
        definition.scatter(output.value.built, stored.built, {dimension_of(along) = where.built});
        std::map<std::int64_t, std::set<double>> written;
        for_each_place(spanned, extents_, place(rank()), [&](place const& from) {
            place to = from;
            to[along] = static_cast<std::int64_t>(where.host(from).value);
            auto const starts_block = [&](int axis) { return to[axis] % output.blocks[axis] == 0; };
            if (is_inside(where.host(from).value, along) && std::ranges::all_of(output.elements.axes, starts_block)) {
                written[output.elements.index_of(block_of(to, output.blocks))].insert(stored.host(from).value);
            }
        });
        checks_.emplace_back([written, before = output.elements, memory = output.memory] {
            return memory->first_fault([&](place const& at, double found) {
                auto const known = written.find(before.index_of(at));
                std::set<double> const allowed = known != written.end() ? known->second : std::set{before(at).value};
                return std::ranges::count(allowed, found) != 0 ? "" : fmt::format("not one of {}", allowed);
            });
        });
    }

    /// Options and policies are never a reason to refuse, so only a tile counts as a schedule.
    void draw_schedule(detail::definition const& used, std::uint32_t seed) {
        if (chance(0.3)) {
            wanted = wanted.policy(pick({scheduling_policy::in_order, scheduling_policy::random}), seed)
                         .options({.widest_access = pick({4, 16, 16}),
                                   .store_through_lds = chance(0.3),
                                   .persistent = pick({persistence::chosen, persistence::on, persistence::off})});
        }
        has_schedule = !used.dimensions.empty() && chance(0.15);
        if (has_schedule) {
            int const which = between(0, static_cast<int>(used.dimensions.size()) - 1);
            wanted = wanted.tile(dimension_value{used.dimensions[which], pick({1, 32, 64, 64, 128})});
        }
    }

    std::vector<twin> earlier_;
    /// The outputs that may be gathered from.
    std::vector<twin> tables_;
    int sums_left_ = 4;
};

} // namespace kernelmill::test
