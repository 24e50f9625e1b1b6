#include <kernelmill/runtime/caches/device_cache.hpp>
#include <kernelmill/support/ranges.hpp>
#include <kernelmill/support/text.hpp>
#include <kernelmill/tuning/schedule_text.hpp>
#include <kernelmill/tuning/tuned_store.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE schedule served_schedule(std::string_view tuned) {
    schedule const best = parse_schedule(tuned);
    // It serves calls that give no schedule, and so have not asked for another result.
    code_options exact = best.options();
    exact.flush_subnormals = exact.fuse_multiply_adds = exact.ignore_nan = exact.tf32 = false;
    return best.options(exact);
}

/// Whether it is a matrix, some row of which does not start on 16 bytes.
inline bool has_misaligned_rows(view_data const& seen) {
    auto const is_off = [&](std::int64_t elements) { return elements % 128 * bits_of(seen.type) % 128 != 0; };
    if (seen.extents.size() < 2) {
        return false;
    }
    return seen.address % 16 != 0 ||
           (seen.strides.empty() ? is_off(seen.extents.back()) : ranges::any_of(seen.strides, [&](std::int64_t step) {
               return step != 1 && is_off(step);
           }));
}

/// With `space` after each word.
inline void write_problem(fmt::memory_buffer& text, tuning_problem const& problem, std::string_view space) {
    fmt::format_to(fmt::appender(text), "kernel{}", space);
    append_escaped(text, problem.kernel);
    char separator = ':';
    bool misaligned = false;
    for (auto const& [name, seen, number] : problem.parts) {
        if (seen == nullptr && number == 0) {
            continue;
        }
        fmt::format_to(fmt::appender(text), "{}{}", std::exchange(separator, ','), space);
        append_escaped(text, name);
        if (seen != nullptr) {
            fmt::format_to(fmt::appender(text), "={}[{}]", name_of(seen->type),
                           fmt::join(seen->extents.begin(), seen->extents.end(), "x"));
            misaligned = misaligned || has_misaligned_rows(*seen);
        } else {
            fmt::format_to(fmt::appender(text), "={}", number);
        }
    }
    if (misaligned) {
        fmt::format_to(fmt::appender(text), ",{}misaligned", space);
    }
}

KERNELMILL_INLINE std::string problem_text(tuning_problem const& problem) {
    fmt::memory_buffer text;
    write_problem(text, problem, " ");
    return fmt::to_string(text);
}

KERNELMILL_INLINE bool names_kernel(std::string_view problem) { return normalized(problem).starts_with("kernel"); }

KERNELMILL_INLINE std::string spell_kernel_problem(std::string_view text) {
    std::string spelled = normalized(text);
    std::erase_if(spelled, [](char letter) { return letter == ' ' || letter == '\t'; });
    return spelled;
}

KERNELMILL_INLINE tuned_store& tuned_store::of(device const& where) { return cache_of(where).entry<tuned_store>(); }

KERNELMILL_INLINE tuned_entry const* tuned_store::find(tuning_problem const& problem) {
    fmt::memory_buffer text;
    write_problem(text, problem, "");
    std::scoped_lock const lock(mutex_);
    auto const found = by_problem_.find(std::string_view(text.data(), text.size()));
    if (found == by_problem_.end()) {
        return nullptr;
    }
    auto& [written, read] = found->second;
    if (read == nullptr) {
        tuned_entry made{{},
                         written.line != 0 ? fmt::format("\"{}\", line {}", written.path, written.line) : "the tuner"};
        made.best = naming_origin(&made, [&] { return served_schedule(found->second.written.text); });
        read = &entries_.emplace_back(std::move(made));
    }
    return read;
}

KERNELMILL_INLINE std::optional<tuned_schedule> tuned_store::written_for(std::string_view problem) {
    std::scoped_lock const lock(mutex_);
    auto const found = by_problem_.find(spell_kernel_problem(problem));
    return found == by_problem_.end() ? std::nullopt : std::optional{found->second.written};
}

KERNELMILL_INLINE void tuned_store::set(device const& where, std::string_view problem, tuned_schedule best) {
    std::shared_ptr<tuned_store> const store = cache_of(where).shared_entry<tuned_store>();
    auto& slot = cache_of(where).entry<tuned_schedule_slot>();
    std::scoped_lock const lock(store->mutex_);
    store->by_problem_.insert_or_assign(spell_kernel_problem(problem), known{std::move(best)});
    if (slot.changes == 0) {
        slot.all = store;
    }
    slot.changes.fetch_add(1, std::memory_order_release);
}

KERNELMILL_INLINE std::string tuned_store::path() {
    std::scoped_lock const lock(mutex_);
    return path_;
}

KERNELMILL_INLINE void tuned_store::set_path(std::string path) {
    std::scoped_lock const lock(mutex_);
    path_ = std::move(path);
}

} // namespace kernelmill::detail
