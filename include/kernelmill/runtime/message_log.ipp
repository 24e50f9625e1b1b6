#include <kernelmill/expr/evaluate.hpp>
#include <kernelmill/runtime/message_log.hpp>
#include <kernelmill/support/ieee.hpp>
#include <kernelmill/support/ranges.hpp>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstring>

namespace kernelmill::detail {

KERNELMILL_INLINE message_log::~message_log() {
    if (owner_ && !on_host_) {
        owner_->release(address_);
    }
}

KERNELMILL_INLINE std::uint64_t message_log::open(driver& owner) {
    std::scoped_lock const lock(mutex_);
    if (!owner_) {
        std::size_t const bytes = printed_values.end_byte();
        on_host_ = owner.allocate_on_host(bytes);
        address_ = on_host_ ? reinterpret_cast<std::uint64_t>(on_host_.get()) : owner.allocate(bytes);
        owner_ = owner.shared_from_this();
        on_host_ ? void(std::memset(on_host_.get(), 0, bytes)) : owner.clear_unused(address_, bytes);
    }
    return address_;
}

KERNELMILL_INLINE void message_log::add_sites(lean_vector<message_site> const& sites) {
    std::scoped_lock const lock(mutex_);
    for (message_site const& site : sites) {
        if (ranges::count(sites_, site.id, &message_site::id) == 0) {
            fork_guard const whole;
            sites_.push_back(site);
        }
    }
}

KERNELMILL_INLINE void message_log::set_printer(printer wanted) {
    std::scoped_lock const lock(mutex_);
    printer_ = std::move(wanted);
}

KERNELMILL_INLINE auto message_log::take(message_layout area) -> std::pair<lean_vector<message>, std::uint32_t> {
    // Leaves zeros.
    auto const move_out = [&](int first_byte, std::span<std::byte> to) {
        if (on_host_) {
            std::memcpy(to.data(), on_host_.get() + first_byte, to.size());
            std::memset(on_host_.get() + first_byte, 0, to.size());
        } else {
            owner_->read(address_ + first_byte, to);
            owner_->clear_unused(address_ + first_byte, to.size());
        }
    };
    std::uint32_t count = 0;
    move_out(area.first_byte, std::as_writable_bytes(std::span(&count, 1)));
    lean_vector<record> records(std::min<std::uint32_t>(count, area.records));
    if (!records.empty()) {
        move_out(area.first_byte + message_layout::bytes, std::as_writable_bytes(std::span(records)));
    }
    lean_vector<message> whole;
    for (record const& words : records) {
        std::uint32_t sum = 1 - words[message_layout::sum];
        ranges::for_each(words, [&](std::uint32_t word) { sum += word; });
        message_site const* const site = ranges::find(sites_, words[message_layout::site], &message_site::id);
        if (site != sites_.end() &&
            (area.first_byte != failed_checks.first_byte || sum == words[message_layout::sum])) {
            whole.push_back({site, words, whole.size()});
        }
    }
    std::sort(whole.begin(), whole.end(), [](message const& one, message const& other) {
        auto const indices = [](message const& of) { return of.words.begin() + message_layout::first_index; };
        auto const order =
            std::lexicographical_compare_three_way(indices(one), one.words.end(), indices(other), other.words.end());
        return one.site != other.site ? one.site->number < other.site->number
               : order != 0           ? order < 0
                                      : one.arrival < other.arrival;
    });
    return {whole, count};
}

/// As in "m=3, k=64..".
inline std::string indices_text(message_site const& site, std::span<std::uint32_t const> words) {
    std::string text;
    for (int word = message_layout::first_index; message_site::index const& along : site.indices) {
        text +=
            formatted("{}{}={}{}", text.empty() ? "" : ", ", along.name, words[word++], along.starts_tile ? ".." : "");
    }
    return text;
}

/// A float has the fewest digits that give it back in f32 or f64.
inline std::string value_text(element_type type, std::uint64_t stored) {
    if (type == element_type::boolean) {
        return (stored & 1U) != 0 ? "true" : "false";
    }
    std::uint64_t const bits = stored & all_bits(type);
    std::array<char, 32> letters{};
    char* const end = letters.data() + letters.size();
    default_float_environment const ieee;
    auto const written = is_signed(type) && is_integer(type)
                             ? std::to_chars(letters.data(), end, static_cast<std::int64_t>(extended(type, bits)))
                         : is_integer(type) ? std::to_chars(letters.data(), end, bits)
                         : type == element_type::f64
                             ? std::to_chars(letters.data(), end, decode(type, bits))
                             : std::to_chars(letters.data(), end, static_cast<float>(decode(type, bits)));
    return {letters.data(), written.ptr};
}

KERNELMILL_INLINE void message_log::print_all() {
    std::unique_lock lock(mutex_);
    auto const [messages, count] = take(printed_values);
    lean_vector<std::string> lines;
    for (auto const& [site, words, arrival] : messages) {
        std::uint64_t const bits = words[message_layout::value] | std::uint64_t{words[message_layout::value + 1]}
                                                                      << 32U;
        lines.push_back(formatted("{}[{}] = {}", site->name, indices_text(*site, words), value_text(site->type, bits)));
    }
    if (std::cmp_greater(count, printed_values.records)) {
        lines.push_back(formatted("{} more values were left out, as a call prints at most {}; choose some with km::if_",
                                  count - printed_values.records, printed_values.records));
    }
    printer const own = printer_;
    lock.unlock();
    for (std::string const& line : lines) {
        own ? own(line) : void(std::fwrite((line + '\n').data(), 1, line.size() + 1, stdout));
    }
    std::fflush(stdout);
}

KERNELMILL_INLINE void message_log::print_after(callback launch) {
    std::scoped_lock const lock(printing_);
    try {
        launch();
        owner_->synchronize();
    } catch (error const&) {
        // A GPU that has failed no longer lets its own memory be read.
        if (on_host_ || owner_->identity().emulated) {
            print_all();
        }
        throw;
    }
    print_all();
}

KERNELMILL_INLINE std::string message_log::take_failed_check() {
    std::scoped_lock const lock(mutex_);
    if (!owner_ || !(on_host_ || owner_->identity().emulated)) {
        return {};
    }
    auto const messages = take(failed_checks).first;
    if (messages.empty()) {
        return {};
    }
    auto const& [site, words, arrival] = messages.front();
    return formatted("the check \"{}\" of kernel \"{}\" failed at {}", site->name, site->kernel,
                     indices_text(*site, words));
}

KERNELMILL_INLINE void message_log::throw_with_failed_check(error const& failure) {
    if (std::string const check = take_failed_check(); !check.empty()) {
        fail("{}: {}", check, failure.what());
    }
    throw;
}

} // namespace kernelmill::detail
