#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/runtime/caches/shared_code.hpp>
#include <kernelmill/support/ranges.hpp>
#include <kernelmill/support/wall_clock.hpp>

namespace kernelmill::detail {

inline bool is_same_request(code_request const& one, code_request const& other) {
    // With each member named, a new one cannot be left out.
    auto const& [name, dimensions, tensors, scalars, terms, stores, program, sides, passes] = one.source;
    definition const& known = other.source;
    return one.gpu == other.gpu && one.key == other.key && name == known.name && dimensions == known.dimensions &&
           tensors == known.tensors && scalars == known.scalars && terms == known.terms && stores == known.stores &&
           sides == known.sides && (program && known.program ? *program == *known.program : program == known.program) &&
           passes == known.passes;
}

KERNELMILL_INLINE shared_code::answer shared_code::find_or_generate(definition const& source, code_key const& key,
                                                                    program_generator generator, driver const& user) {
    auto const generate = [&] { return with_image(generator(source, user.identity().gpu, key, {}), user); };
    if (!source.passes.empty()) {
        return generate();
    }
    std::shared_ptr<entry> const slot = entry_for({user.identity().gpu, key, source});
    std::scoped_lock const making(slot->making);
    if (slot->made) {
        return {slot->made};
    }
    answer made = generate();
    fork_guard const whole;
    slot->made = made.found;
    count_and_trim(*slot, made.found->code.text().size() + made.found->image.size());
    return made;
}

KERNELMILL_INLINE shared_code::answer shared_code::with_image(program const& code, driver const& user) {
    wall_clock const clock;
    // NVIDIA's driver compiles the text, and has a cache of its own.
    std::shared_ptr<code_store const> store;
    if (describe(code.target()).isa == instruction_set::amdgpu) {
        std::scoped_lock const lock(mutex_);
        store = store_;
    }
    // The first line is a comment with the passes that ran, which a typed kernel and its dynamic twin need not share.
    std::string_view const text = std::string_view(code.text()).substr(code.text().find('\n') + 1);
    image_request const wanted{code.target(), text, store ? user.assembler() : ""};
    std::string image = store ? store->find(wanted) : "";
    bool const was_cached = !image.empty();
    if (!was_cached) {
        image = user.image_of(code.text());
        if (store) {
            store->keep(wanted, image);
        }
    }
    return {std::make_shared<compiled_code const>(compiled_code{code, std::move(image)}), was_cached,
            clock.milliseconds()};
}

KERNELMILL_INLINE void shared_code::set_store(std::shared_ptr<code_store const> store) {
    std::scoped_lock const lock(mutex_);
    store_ = std::move(store);
}

KERNELMILL_INLINE std::shared_ptr<shared_code::entry> shared_code::entry_for(code_request wanted) {
    std::scoped_lock const lock(mutex_);
    auto const found =
        ranges::find_if(entries_, [&](auto const& next) { return is_same_request(next->wanted, wanted); });
    if (found != entries_.end()) {
        entries_.splice(entries_.begin(), entries_, found);
    } else {
        entries_.push_front(std::make_shared<entry>());
        // It counts even if its code is never made.
        entries_.front()->bytes = sizeof(entry) + wanted.source.terms.size() * sizeof(term_node);
        entries_.front()->wanted = std::move(wanted);
    }
    return entries_.front();
}

KERNELMILL_INLINE void shared_code::count_and_trim(entry& filled, std::size_t bytes) {
    std::scoped_lock const lock(mutex_);
    filled.bytes += bytes;
    auto kept = entries_.begin();
    for (std::size_t total = 0; kept != entries_.end(); ++kept) {
        total += (*kept)->bytes;
        if (total > most_bytes_) {
            break;
        }
    }
    entries_.erase(kept, entries_.end());
}

} // namespace kernelmill::detail
