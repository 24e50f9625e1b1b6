#include <kernelmill/support/ranges.hpp>
#include <kernelmill/support/text.hpp>
#include <kernelmill/tuning/schedule_text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

namespace kernelmill::detail {

inline std::vector<std::int64_t> schedule_numbers(std::string_view key, std::string_view value, std::size_t least,
                                                  std::size_t most, std::string_view example) {
    std::vector<std::string> const pieces = split_normalized(value, 'x');
    std::vector<std::int64_t> numbers;
    for (std::string const& piece : pieces) {
        if (int const number = decimal_number<int>(piece).value_or(0); number > 0) {
            numbers.push_back(number);
        }
    }
    if (numbers.size() != pieces.size() || numbers.size() < least || numbers.size() > most) {
        fail("cannot read \"{}={}\" in the schedule; write it with positive numbers, like {}", key, value, example);
    }
    return numbers;
}

inline schedule with_policy(schedule const& settings, std::string_view value) {
    std::vector<std::string> const pieces = split_normalized(value, ':');
    if (value == "ping-pong") {
        return settings.policy(scheduling_policy::ping_pong);
    }
    if (value == "latency" || value == "in-order") {
        return settings.policy(value == "latency" ? scheduling_policy::latency : scheduling_policy::in_order);
    }
    if (auto const seed = decimal_number<std::uint32_t>(pieces.back());
        seed && pieces.size() == 2 && pieces[0] == "random") {
        return settings.policy(scheduling_policy::random, *seed);
    }
    fail("cannot read \"policy={}\" in the schedule; it is latency, ping-pong, in-order or random:SEED", value);
}

/// `member` has the value i where its text is the i-th of `words`; with no words, it is a number.
struct option_text {
    std::string_view key;
    std::string_view words;
    int (*get)(code_options const&);
    void (*set)(code_options&, int);
};

template <auto Member>
constexpr option_text option_named(std::string_view key, std::string_view words = "") {
    return {key, words, [](code_options const& options) { return static_cast<int>(options.*Member); },
            [](code_options& options, int value) {
                options.*Member = static_cast<std::remove_reference_t<decltype(options.*Member)>>(value);
            }};
}

/// A new member of `code_options` needs a row here, and nothing else, to be read, printed and stored.
inline constexpr option_text option_texts[]{
    option_named<&code_options::operands>("operands", "chosen, registers, direct, mover"),
    option_named<&code_options::scales>("scales", "chosen, lds, direct, exchange"),
    option_named<&code_options::transposing_reads>("transposing_reads", "off, on"),
    option_named<&code_options::store_through_lds>("store_through_lds", "off, on"),
    option_named<&code_options::mover_stores>("mover_stores", "off, on"),
    option_named<&code_options::dependent_launch>("dependent_launch", "off, on"),
    option_named<&code_options::persistent>("persistent", "chosen, off, on"),
    option_named<&code_options::most_workgroups>("most_workgroups"),
    option_named<&code_options::band>("band"),
    option_named<&code_options::chiplets>("chiplets"),
    option_named<&code_options::loads>("loads", "usual, coherent, streaming"),
    option_named<&code_options::stores>("stores", "usual, coherent, streaming"),
    option_named<&code_options::widest_access>("widest_access"),
    option_named<&code_options::scalar_stores>("scalar_stores", "off, on"),
    option_named<&code_options::most_in_flight>("most_in_flight"),
    option_named<&code_options::wait_after_loads>("wait_after_loads", "off, on"),
    option_named<&code_options::wait_after_stores>("wait_after_stores", "off, on"),
    option_named<&code_options::checks>("checks", "trap, memory_fault, off"),
    option_named<&code_options::flush_subnormals>("flush_subnormals", "off, on"),
    option_named<&code_options::fuse_multiply_adds>("fuse_multiply_adds", "off, on"),
    option_named<&code_options::ignore_nan>("ignore_nan", "off, on"),
    option_named<&code_options::tf32>("tf32", "off, on"),
};

inline int option_value(option_text const& option, std::string_view value) {
    if (option.words.empty()) {
        if (auto const number = decimal_number<int>(value); number >= 0) {
            return *number;
        }
        fail("cannot read \"{}={}\" in the schedule; it is a whole number", option.key, value);
    }
    std::vector<std::string> const words = split_normalized(option.words, ',');
    auto const found = ranges::find(words, value);
    if (found == words.end()) {
        fail("cannot read \"{}={}\" in the schedule; it is one of {}", option.key, value, option.words);
    }
    return static_cast<int>(found - words.begin());
}

inline constexpr std::array dimension_keys{std::pair{"tile.", &dimension_settings::tile},
                                           std::pair{"waves.", &dimension_settings::waves},
                                           std::pair{"cluster.", &dimension_settings::cluster}};

KERNELMILL_INLINE void append_escaped(fmt::memory_buffer& text, std::string_view name) {
    for (char const letter : name) {
        if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_') {
            text.push_back(letter);
        } else {
            fmt::format_to(fmt::appender(text), "%{:02x}", static_cast<unsigned char>(letter));
        }
    }
}

inline std::string unescaped(std::string_view text) {
    std::string name;
    for (std::size_t at = 0; at < text.size(); ++at) {
        auto byte = static_cast<unsigned char>(text[at]);
        if (byte == '%') {
            std::string_view const digits = text.substr(at + 1, 2);
            if (std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr - digits.data() != 2) {
                fail("cannot read the name \"{}\" in the schedule; two hexadecimal digits follow each %", text);
            }
            at += 2;
        }
        name += static_cast<char>(byte);
    }
    return name;
}

inline schedule with_setting(schedule const& settings, std::string_view key, std::string_view value) {
    for (auto const& [start, member] : dimension_keys) {
        if (key.starts_with(start)) {
            schedule changed = settings;
            changed.settings.find_or_add(unescaped(normalized(key.substr(key.find('.') + 1)))).*
                member = {true, schedule_numbers(key, value, 1, 1, "tile.row=4")[0]};
            return changed;
        }
    }
    if (key == "tile") {
        auto const tile = schedule_numbers(key, value, 2, 3, "tile=128x128x64 or tile=128x128");
        schedule const flat = settings.tile(dimension_value{"m", tile[0]}, dimension_value{"n", tile[1]});
        return tile.size() == 3 ? flat.tile(dimension_value{"k", tile[2]}) : flat;
    }
    if (key == "waves") {
        auto const waves = schedule_numbers(key, value, 2, 2, "waves=2x2");
        return settings.waves(dimension_value{"m", waves[0]}, dimension_value{"n", waves[1]});
    }
    if (key == "stages") {
        return settings.stages(schedule_numbers(key, value, 1, 1, "stages=2")[0]);
    }
    if (key == "policy") {
        return with_policy(settings, value);
    }
    if (key == "split") {
        return value == "stream-k"
                   ? settings.split(stream_k)
                   : settings.split(schedule_numbers(key, value, 1, 1, "split=5, or as split=stream-k")[0]);
    }
    if (key == "cluster") {
        auto const sides = schedule_numbers(key, value, 2, 2, "cluster=2x1");
        return settings.cluster(dimension_value{"m", sides[0]}, dimension_value{"n", sides[1]});
    }
    std::string known = "tile, waves, stages, split, cluster, policy";
    for (option_text const& option : option_texts) {
        if (key == option.key) {
            code_options changed = settings.options();
            option.set(changed, option_value(option, value));
            return settings.options(changed);
        }
        (known += ", ") += option.key;
    }
    fail("the schedule has no setting \"{}\"; it takes {}", key, known);
}

KERNELMILL_INLINE schedule parse_schedule(std::string_view text, schedule settings) {
    text = without_byte_order_mark(text);
    lean_vector<std::string> seen;
    for (std::string const& item : split_normalized(text, ',')) {
        if (item.empty()) {
            continue;
        }
        std::vector<std::string> const sides = split_normalized(item, '=');
        if (sides.size() != 2) {
            fail("cannot read \"{}\" in the schedule; write settings like tile=128x128x64,stages=2", item);
        }
        if (ranges::count(seen, sides[0]) != 0) {
            fail("the schedule sets {} twice", sides[0]);
        }
        seen.push_back(sides[0]);
        settings = with_setting(settings, sides[0], sides[1]);
    }
    return settings;
}

KERNELMILL_INLINE std::string gemm_schedule_text(schedule const& settings) {
    std::vector<std::string> items;
    if (settings.tile_of("m") != 0 && settings.tile_of("n") != 0) {
        std::string const depth = settings.tile_of("k") != 0 ? fmt::format("x{}", settings.tile_of("k")) : "";
        items.push_back(fmt::format("tile={}x{}{}", settings.tile_of("m"), settings.tile_of("n"), depth));
    }
    if (settings.waves_of("m") != 0 && settings.waves_of("n") != 0) {
        items.push_back(fmt::format("waves={}x{}", settings.waves_of("m"), settings.waves_of("n")));
    }
    if (settings.stages() != 0) {
        items.push_back(fmt::format("stages={}", settings.stages()));
    }
    if (settings.split() != 0 || settings.is_stream_k()) {
        items.push_back(settings.is_stream_k() ? "split=stream-k" : fmt::format("split={}", settings.split()));
    }
    if (settings.cluster_of("m") != 0 || settings.cluster_of("n") != 0) {
        items.push_back(fmt::format("cluster={}x{}", std::max<std::int64_t>(settings.cluster_of("m"), 1),
                                    std::max<std::int64_t>(settings.cluster_of("n"), 1)));
    }
    switch (settings.policy()) {
    case scheduling_policy::latency: break;
    case scheduling_policy::ping_pong: items.emplace_back("policy=ping-pong"); break;
    case scheduling_policy::in_order: items.emplace_back("policy=in-order"); break;
    case scheduling_policy::random: items.push_back(fmt::format("policy=random:{}", settings.seed())); break;
    }
    for (option_text const& option : option_texts) {
        if (int const value = option.get(settings.options()); value != option.get({})) {
            items.push_back(fmt::format("{}={}", option.key,
                                        option.words.empty() ? std::to_string(value)
                                                             : split_normalized(option.words, ',').at(value)));
        }
    }
    return fmt::format("{}", fmt::join(items, ","));
}

KERNELMILL_INLINE std::string schedule_text(schedule const& settings) {
    fmt::memory_buffer text;
    for (auto const& [start, member] : dimension_keys) {
        for (dimension_settings const& along : settings.settings.dimensions) {
            if ((along.*member).given) {
                text.append(std::string_view(start));
                append_escaped(text, along.name());
                fmt::format_to(fmt::appender(text), "={},", (along.*member).value);
            }
        }
    }
    schedule rest = settings;
    rest.settings.dimensions = {};
    std::string const whole = fmt::to_string(text) + gemm_schedule_text(rest);
    return whole.substr(0, whole.find_last_not_of(',') + 1);
}

} // namespace kernelmill::detail
