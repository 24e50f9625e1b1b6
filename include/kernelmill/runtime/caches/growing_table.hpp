// A table whose entries are only ever added, so that finding one takes no lock, even while another thread adds.
#pragma once

#include <kernelmill/support/fork.hpp>
#include <kernelmill/support/lean_vector.hpp>

#include <atomic>

namespace kernelmill::detail {

template <class Key, class Value>
class growing_table {
public:
    /// Of threads that ask for one key at once, one runs `make`. Other keys do not wait for it.
    template <class Make>
    Value const& find_or_add(Key const& key, Make make) {
        entry& own = entry_for(key);
        if (!own.is_made.load(std::memory_order_acquire)) {
            std::scoped_lock const lock(own.making);
            if (!own.is_made) {
                std::unique_ptr<Value const> made(new Value(make()));
                fork_guard const whole;
                own.value = std::move(made);
                own.is_made.store(true, std::memory_order_release);
            }
        }
        return *own.value;
    }

private:
    struct entry {
        Key key;
        entry* older = nullptr;
        abandonable_mutex making;
        std::unique_ptr<Value const> value;
        std::atomic<bool> is_made = false;
    };

    entry* find(Key const& key) const {
        entry* next = newest_.load(std::memory_order_acquire);
        while (next != nullptr && next->key != key) {
            next = next->older;
        }
        return next;
    }

    entry& entry_for(Key const& key) {
        if (entry* const found = find(key)) {
            return *found;
        }
        std::unique_ptr<entry> fresh(new entry{key});
        std::scoped_lock const lock(adding_);
        entry* found = find(key);
        if (found == nullptr) {
            fresh->older = newest_;
            found = entries_.emplace_back(std::move(fresh)).get();
            newest_.store(found, std::memory_order_release);
        }
        return *found;
    }

    brief_mutex adding_;
    std::atomic<entry*> newest_ = nullptr;
    lean_vector<std::unique_ptr<entry>> entries_;
};

} // namespace kernelmill::detail
