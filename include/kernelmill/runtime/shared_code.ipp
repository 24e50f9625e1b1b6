#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/runtime/record.hpp>
#include <kernelmill/runtime/shared_code.hpp>
#include <kernelmill/support/version.hpp>
#include <kernelmill/support/wall_clock.hpp>

#include <algorithm>

namespace kernelmill::detail {

inline std::string cache_key(definition const& source, code_key const& key, target gpu) {
    std::string record = fmt::format("{} {} ", library_version, name_of(gpu));
    add_to_record(record, key);
    add_to_record(record, source);
    return record;
}

KERNELMILL_INLINE shared_code::answer shared_code::find_or_generate(definition const& source, code_key const& key,
                                                                    program_generator generator, driver const& user) {
    auto const generate = [&]() -> answer {
        program const code = generator(source, user.identity().gpu, key, {});
        wall_clock const clock;
        return {std::make_shared<compiled_code const>(compiled_code{code, user.image_of(code.text())}), false,
                clock.milliseconds()};
    };
    if (!source.passes.empty()) {
        return generate();
    }
    std::shared_ptr<entry> const slot = entry_for(cache_key(source, key, user.identity().gpu));
    std::scoped_lock const making(slot->making);
    if (slot->made) {
        return {slot->made};
    }
    std::shared_ptr<code_store const> const store = [this] {
        std::scoped_lock const lock(mutex_);
        return store_;
    }();
    answer made{store ? store->find(slot->key) : nullptr};
    if (!made.found) {
        made = generate();
        if (store) {
            store->keep(slot->key, *made.found);
        }
    }
    slot->made = made.found;
    count_and_trim(*slot, made.found->code.text().size() + made.found->image.size());
    return made;
}

KERNELMILL_INLINE void shared_code::set_store(std::shared_ptr<code_store const> store) {
    std::scoped_lock const lock(mutex_);
    store_ = std::move(store);
}

KERNELMILL_INLINE std::shared_ptr<shared_code::entry> shared_code::entry_for(std::string key) {
    std::scoped_lock const lock(mutex_);
    auto const found = std::ranges::find_if(entries_, [&](auto const& next) { return next->key == key; });
    if (found != entries_.end()) {
        entries_.splice(entries_.begin(), entries_, found);
    } else {
        entries_.push_front(std::make_shared<entry>());
        entries_.front()->key = std::move(key);
    }
    return entries_.front();
}

KERNELMILL_INLINE void shared_code::count_and_trim(entry& filled, std::size_t bytes) {
    std::scoped_lock const lock(mutex_);
    filled.bytes = bytes;
    auto kept = entries_.begin();
    for (std::size_t total = 0; kept != entries_.end(); ++kept) {
        total += (*kept)->key.size() + (*kept)->bytes;
        if (total > most_bytes_) {
            break;
        }
    }
    entries_.erase(kept, entries_.end());
}

} // namespace kernelmill::detail
