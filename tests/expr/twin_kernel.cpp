#include "twin_kernel.hpp"

#include <kernelmill/define/typed/functions.hpp>
#include <kernelmill/generate/generate.hpp>
#include <kernelmill/runtime/compile.hpp>

#include <cstring>
#include <deque>

namespace kernelmill::test {
namespace {

/// Through the public spelling. Operands past the function's own are unused.
dynamic::value spelled(function which, dynamic::value const& a, dynamic::value const& b, dynamic::value const& c) {
    switch (which) {
    case function::add: return a + b;
    case function::subtract: return a - b;
    case function::multiply: return a * b;
    case function::negate: return -a;
    case function::relu: return kernelmill::relu(a);
    case function::gelu: return kernelmill::gelu(a);
    case function::divide: return a / b;
    case function::min: return kernelmill::min(a, b);
    case function::max: return kernelmill::max(a, b);
    case function::abs: return kernelmill::abs(a);
    case function::exp: return kernelmill::exp(a);
    case function::exp2: return kernelmill::exp2(a);
    case function::log2: return kernelmill::log2(a);
    case function::reciprocal: return kernelmill::reciprocal(a);
    case function::sqrt: return kernelmill::sqrt(a);
    case function::rsqrt: return kernelmill::rsqrt(a);
    case function::tanh: return kernelmill::tanh(a);
    case function::sigmoid: return kernelmill::sigmoid(a);
    case function::silu: return kernelmill::silu(a);
    case function::sin: return kernelmill::sin(a);
    case function::cos: return kernelmill::cos(a);
    case function::erf: return kernelmill::erf(a);
    case function::pow: return kernelmill::pow(a, b);
    case function::order_key: return kernelmill::order_key(a);
    case function::round: return kernelmill::round(a);
    case function::modulo: return a % b;
    case function::multiply_high: return kernelmill::multiply_high(a, b);
    case function::multiply_add: return kernelmill::multiply_add(a, b, c);
    case function::less: return a < b;
    case function::less_equal: return a <= b;
    case function::greater: return a > b;
    case function::greater_equal: return a >= b;
    case function::equal: return a == b;
    case function::not_equal: return a != b;
    case function::logical_and: return a && b;
    case function::logical_or: return a || b;
    case function::logical_not: return !a;
    case function::select: return kernelmill::select(a, b, c);
    case function::bit_and: return a & b;
    case function::bit_or: return a | b;
    case function::bit_xor: return a ^ b;
    case function::bit_not: return ~a;
    case function::shift_left: return a << b;
    case function::shift_right: return a >> b;
    case function::extract_bits: return kernelmill::extract_bits(a, b, c);
    case function::combine_bits: return kernelmill::combine_bits(a, b, c);
    case function::concatenate: return kernelmill::concatenate(a, b);
    case function::random_step: return kernelmill::random_step(a);
    case function::random_bits: return kernelmill::random_bits(a, b, c);
    case function::scaled: return kernelmill::scaled(a, b);
    case function::stochastic_cast: return kernelmill::stochastic_cast(c.type(), a, b);
    case function::random_uniform: break;
    }
    return kernelmill::random_uniform(a, b, c);
}

/// Calls `use` with the bits as a number of their own C++ type.
template <class Use>
auto with_typed_number(element_type type, u64 bits, Use use) {
    switch (type) {
    case element_type::f16: return use(f16::from_bits(static_cast<std::uint16_t>(bits)));
    case element_type::bf16: return use(bf16::from_bits(static_cast<std::uint16_t>(bits)));
    case element_type::f32: return use(std::bit_cast<f32>(static_cast<u32>(bits)));
    case element_type::f64: return use(std::bit_cast<f64>(bits));
    case element_type::i8: return use(static_cast<i8>(bits));
    case element_type::u8: return use(static_cast<u8>(bits));
    case element_type::i16: return use(static_cast<i16>(bits));
    case element_type::u16: return use(static_cast<u16>(bits));
    case element_type::i32: return use(static_cast<i32>(bits));
    case element_type::u32: return use(static_cast<u32>(bits));
    case element_type::i64: return use(static_cast<i64>(bits));
    case element_type::u64: return use(bits);
    case element_type::boolean: return use(bits != 0);
    default: return use(detail::decode(type, bits));
    }
}

std::vector<std::byte> packed(element_type type, std::vector<u64> const& numbers) {
    std::size_t const size = bits_of(type) / 8;
    std::vector<std::byte> bytes(size * numbers.size());
    for (std::size_t at = 0; at < numbers.size(); ++at) {
        std::memcpy(&bytes[at * size], &numbers[at], size);
    }
    return bytes;
}

std::vector<u64> unpacked(element_type type, std::vector<std::byte> const& bytes) {
    std::size_t const size = bits_of(type) / 8;
    std::vector<u64> numbers(bytes.size() / size);
    for (std::size_t at = 0; at < numbers.size(); ++at) {
        std::memcpy(&numbers[at], &bytes[at * size], size);
    }
    return numbers;
}

std::string input_name(twin_kernel::node which) { return fmt::format("in{}", which); }
std::string output_name(twin_kernel::node which) { return fmt::format("out{}", which); }

} // namespace

twin_kernel::node twin_kernel::add(record made) {
    records_.push_back(std::move(made));
    return records_.size() - 1;
}

twin_kernel::node twin_kernel::input(origin from, element_type type, std::vector<u64> const& bits) {
    record made{.type = type, .from = from, .bits = bits};
    if (std::string const name = input_name(records_.size()); from == origin::scalar) {
        made.value = kernel_.scalar(name, type);
    } else if (from != origin::constant) {
        using dimensions = std::vector<dynamic::dimension>;
        made.value = kernel_.tensor(name, type,
                                    from == origin::per_lane  ? dimensions{row_, column_}
                                    : from == origin::per_row ? dimensions{row_}
                                                              : dimensions{});
        ++tensors_;
    }
    return add(made);
}

detail::dynamic_operand twin_kernel::operand_of(node which) const {
    record const& made = records_[which];
    return made.value
               ? *made.value
               : with_typed_number(made.type, made.bits[0], [](auto given) { return detail::dynamic_operand(given); });
}

twin_kernel::node twin_kernel::apply(typed_function applied, std::vector<node> const& operands) {
    record made{.type = applied.result_type(), .applied = applied, .operands = operands};
    if (std::ranges::all_of(operands, [&](node operand) { return records_[operand].value.has_value(); })) {
        made.value = spelled(applied.which, *records_[operands[0]].value,
                             *records_[operands[1 % operands.size()]].value, *records_[operands.back()].value);
    } else {
        detail::dynamic_operands mixed;
        for (node const operand : operands) {
            mixed.push_back(operand_of(operand));
        }
        made.value = detail::apply_dynamic(applied.which, mixed);
    }
    node const result = add(made);
    if (is_approximate(applied.which, applied.shared)) {
        store(result);
    }
    return result;
}

twin_kernel::node twin_kernel::convert(typed_conversion converted, node operand) {
    dynamic::value const source = *records_[operand].value;
    return add({.type = converted.to,
                .value = converted.how == conversion::plain        ? cast(converted.to, source)
                         : converted.how == conversion::saturating ? saturating_cast(converted.to, source)
                                                                   : reinterpret(converted.to, source),
                .converted = converted,
                .operands = {operand}});
}

void twin_kernel::store(node result) {
    if (!std::exchange(records_[result].stored, true)) {
        kernel_.store(kernel_.tensor(output_name(result), records_[result].type, {row_, column_}),
                      *records_[result].value);
        ++tensors_;
    }
}

/// One element for each work-item keeps the code short.
schedule twin_kernel::schedule_for(target gpu) const {
    return schedule{}.tile(row_ = 1, column_ = 128).waves(column_ = 128 / detail::describe(gpu).wave_size);
}

std::string twin_kernel::text_for(target gpu) const {
    return std::string(generate(kernel_, gpu, schedule_for(gpu)).text());
}

twin_kernel::results twin_kernel::launch(device const& where) const {
    std::deque<std::string> names;
    std::deque<buffer<std::byte>> inputs;
    std::vector<std::optional<buffer<std::byte>>> outputs(records_.size());
    std::vector<argument> arguments;
    for (node at = 0; at < records_.size(); ++at) {
        record const& made = records_[at];
        std::string const& name = names.emplace_back(input_name(at));
        if (made.from == origin::scalar) {
            arguments.push_back(
                with_typed_number(made.type, made.bits[0], [&](auto given) { return argument(name, given); }));
        } else if (made.from && made.value) {
            std::vector<std::size_t> extents{rows_, columns_};
            extents.resize(made.from == origin::per_lane ? 2 : made.from == origin::per_row ? 1 : 0);
            inputs.push_back(where.upload(packed(made.type, made.bits)));
            arguments.emplace_back(name, view(made.type, inputs.back(), extents));
        }
        if (made.stored) {
            outputs[at] = where.upload(packed(made.type, std::vector<u64>(rows_ * columns_, 0x5a5a'5a5a'5a5a'5a5a)));
            arguments.emplace_back(names.emplace_back(output_name(at)),
                                   view(made.type, *outputs[at], {rows_, columns_}));
        }
    }
    compile(kernel_, where, schedule_for(where.target()))(arguments);
    results found(records_.size());
    for (node at = 0; at < records_.size(); ++at) {
        found[at] = outputs[at] ? unpacked(records_[at].type, where.download(*outputs[at])) : std::vector<u64>{};
    }
    return found;
}

std::optional<allowed> twin_kernel::expected(record const& made, known_numbers const& known,
                                             std::size_t element) const {
    std::array<number, 3> given{};
    for (std::size_t at = 0; at < made.operands.size(); ++at) {
        if (!known[made.operands[at]]) {
            return std::nullopt;
        }
        given.at(at) = *known[made.operands[at]];
    }
    if (made.applied) {
        return apply_plainly(made.applied->which, made.applied->shared, given[0], given[1], given[2]);
    }
    std::optional<number> const exact =
        made.from ? number_of(made.type, made.bits[element * made.bits.size() / (rows_ * columns_)])
                  : convert_plainly(made.converted.how, made.converted.from, given[0], made.type);
    return exact ? std::optional{allowed{*exact, *exact}} : std::nullopt;
}

std::string twin_kernel::text_of(node which, known_numbers const& known) const {
    constexpr std::array origins{"constant", "scalar", "single", "per_row", "per_lane"};
    constexpr std::array conversions{"cast", "saturating_cast", "reinterpret"};
    record const& made = records_[which];
    std::string_view const name = made.from      ? origins.at(static_cast<int>(*made.from))
                                  : made.applied ? detail::rule_of(made.applied->which).name
                                                 : conversions.at(static_cast<int>(made.converted.how));
    std::string operands;
    for (node const operand : made.operands) {
        operands += fmt::format("{}{} = {}", operands.empty() ? "" : ", ", text_of(operand, known), *known[operand]);
    }
    return fmt::format("{} {}({})", name_of(made.type), name, operands);
}

twin_kernel::verdict twin_kernel::run_on(device const& where) const {
    results const found = launch(where);
    verdict whole;
    known_numbers known(records_.size());
    for (std::size_t element = 0; element < rows_ * columns_; ++element) {
        for (node at = 0; at < records_.size(); ++at) {
            record const& made = records_[at];
            std::optional<allowed> const right = expected(made, known, element);
            known[at] = right ? std::optional{right->lowest} : std::nullopt;
            if (!made.stored) {
                continue;
            }
            ++(right ? whole.compared : whole.unspecified);
            known[at] = number_of(made.type, found[at][element]);
            if (right && !right->has(*known[at])) {
                whole.fault = fmt::format("on {}, element {} of {} is {}, not {} to {}", where.name(), element,
                                          text_of(at, known), *known[at], right->lowest, right->highest);
                return whole;
            }
        }
    }
    return whole;
}

} // namespace kernelmill::test
