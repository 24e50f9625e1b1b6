// The part of std::vector that the generator uses. It holds a hundred types of item, and std::vector compiles some 85
// functions for each, where this has about 15. Public functions take and give std::vector.
#pragma once

#include <kernelmill/support/checked_index.hpp>
#include <kernelmill/support/error.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <new>
#include <type_traits>
#include <utility>

namespace kernelmill::detail {

/// Moves items to places that hold none, and ends their lives. The two stretches may overlap.
using item_mover = void (*)(std::byte* to, std::byte* from, std::size_t bytes);

inline void move_as_bytes(std::byte* to, std::byte* from, std::size_t bytes) {
    if (bytes != 0) {
        std::memmove(to, from, bytes);
    }
}

template <class T>
void move_one_by_one(std::byte* to, std::byte* from, std::size_t bytes) {
    for (std::size_t done = 0; done < bytes && to != from; done += sizeof(T)) {
        std::size_t const at = to < from ? done : bytes - sizeof(T) - done;
        T* const item = reinterpret_cast<T*>(from + at);
        ::new (to + at) T(static_cast<T&&>(*item));
        item->~T();
    }
}

template <class T>
inline constexpr item_mover mover_for = [] {
    static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__, "use std::vector for an over-aligned type");
    if constexpr (std::is_trivially_copyable_v<T>) {
        return move_as_bytes;
    } else {
        return move_one_by_one<T>;
    }
}();

template <class T>
struct backwards_iterator {
    using iterator_category = std::input_iterator_tag;
    using value_type = std::remove_const_t<T>;
    using difference_type = std::ptrdiff_t;
    using pointer = T*;
    using reference = T&;

    T* after;

    T& operator*() const { return after[-1]; }
    T* operator->() const { return after - 1; }
    backwards_iterator& operator++() {
        --after;
        return *this;
    }
    std::ptrdiff_t operator-(backwards_iterator other) const { return other.after - after; }
    bool operator==(backwards_iterator const&) const = default;
};

/// What does not depend on the type of the items.
class vector_storage {
public:
    std::size_t size() const { return size_; }
    bool empty() const { return size_ == 0; }

protected:
    vector_storage() = default;
    vector_storage(vector_storage&& other) noexcept { swap(other); }
    ~vector_storage() { ::operator delete(bytes_); }

    void swap(vector_storage& other) noexcept {
        std::swap(bytes_, other.bytes_);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
    }

    [[gnu::noinline]] void grow(std::size_t capacity, std::size_t item_bytes, item_mover move) {
        if (capacity > capacity_) {
            ensure(capacity <= PTRDIFF_MAX / item_bytes, "a vector cannot hold {} items", capacity);
            auto* const bytes = static_cast<std::byte*>(::operator new(capacity * item_bytes));
            move(bytes, bytes_, size_ * item_bytes);
            ::operator delete(bytes_);
            bytes_ = bytes;
            capacity_ = capacity;
        }
    }

    void make_room(std::size_t added, std::size_t item_bytes, item_mover move) {
        if (added > capacity_ - size_) {
            // Most lists stay short, and the least allocation has room for a few items.
            std::size_t const wanted = size_ + (added > size_ ? added : size_);
            grow(wanted * item_bytes < 56 ? 56 / item_bytes : wanted, item_bytes, move);
        }
    }

    /// Returns it.
    std::size_t checked(std::size_t at) const {
        if (at >= size_) [[unlikely]] {
            refuse(at);
        }
        return at;
    }
    [[noreturn, gnu::noinline]] void refuse(std::size_t at) const {
        fail_internally("item {} of {} is asked for", at, size_);
    }

    std::byte* bytes_ = nullptr;
    std::size_t size_ = 0;
    std::size_t capacity_ = 0;
};

/// Moving an item must not throw.
template <class T>
class lean_vector : public vector_storage {
public:
    using value_type = T;

    lean_vector() = default;
    explicit lean_vector(std::size_t count) : lean_vector() { resize(count); }
    lean_vector(std::size_t count, T const& value) : lean_vector() { resize(count, value); }
    template <class Iterator>
        requires(!std::is_integral_v<Iterator>)
    lean_vector(Iterator first, Iterator const& last) : lean_vector() {
        for (reserve(last - first); first != last; ++first) {
            push_back(*first);
        }
    }
    lean_vector(std::initializer_list<T> items) : lean_vector() { copy_from(items.begin(), items.size()); }
    lean_vector(lean_vector const& other) : lean_vector() { copy_from(other.begin(), other.size_); }
    lean_vector(lean_vector&&) noexcept = default;
    lean_vector& operator=(lean_vector other) noexcept {
        swap(other);
        return *this;
    }
    ~lean_vector() {
        if constexpr (!std::is_trivially_destructible_v<T>) {
            truncate(0);
        }
    }

    T* begin() { return reinterpret_cast<T*>(bytes_); }
    T const* begin() const { return reinterpret_cast<T const*>(bytes_); }
    T* end() { return reinterpret_cast<T*>(bytes_) + size_; }
    T const* end() const { return reinterpret_cast<T const*>(bytes_) + size_; }
    T* data() { return begin(); }
    T const* data() const { return begin(); }
    T& operator[](std::size_t at) { return reinterpret_cast<T*>(bytes_)[checked_index(at, size_)]; }
    T const& operator[](std::size_t at) const { return reinterpret_cast<T const*>(bytes_)[checked_index(at, size_)]; }
    T& at(std::size_t at) { return (*this)[checked(at)]; }
    T const& at(std::size_t at) const { return (*this)[checked(at)]; }
    T& front() { return (*this)[0]; }
    T const& front() const { return (*this)[0]; }
    T& back() { return (*this)[size_ - 1]; }
    T const& back() const { return (*this)[size_ - 1]; }
    backwards_iterator<T> rbegin() { return {end()}; }
    backwards_iterator<T const> rbegin() const { return {end()}; }
    backwards_iterator<T> rend() { return {begin()}; }
    backwards_iterator<T const> rend() const { return {begin()}; }

    void reserve(std::size_t capacity) { grow(capacity, sizeof(T), mover_for<T>); }
    void clear() { truncate(0); }
    void pop_back() { truncate(size_ - 1); }

    void push_back(T item) {
        make_room(1, sizeof(T), mover_for<T>);
        ::new (bytes_ + size_ * sizeof(T)) T(static_cast<T&&>(item));
        ++size_;
    }
    template <class... Arguments>
    T& emplace_back(Arguments&&... arguments) {
        T item(static_cast<Arguments&&>(arguments)...);
        push_back(static_cast<T&&>(item));
        return back();
    }

    void resize(std::size_t count) {
        truncate(count);
        for (make_room(count - size_, sizeof(T), mover_for<T>); size_ < count; ++size_) {
            ::new (bytes_ + size_ * sizeof(T)) T();
        }
    }
    /// `value` is not one of the items, here and in `assign`.
    void resize(std::size_t count, T const& value) {
        truncate(count);
        for (make_room(count - size_, sizeof(T), mover_for<T>); size_ < count; ++size_) {
            ::new (bytes_ + size_ * sizeof(T)) T(value);
        }
    }
    void assign(std::size_t count, T const& value) {
        clear();
        resize(count, value);
    }

    template <class Iterator>
        requires(!std::is_integral_v<Iterator>)
    void assign(Iterator const& first, Iterator const& last) {
        *this = lean_vector(first, last);
    }

    T* insert(T const* before, T item) { return ::new (open(before, 1)) T(static_cast<T&&>(item)); }
    T* insert(T const* before, std::initializer_list<T> items) { return splice(before, items); }
    T* insert(T const* before, std::size_t count, T const& value) { return splice(before, lean_vector(count, value)); }
    template <class Iterator>
        requires(!std::is_integral_v<Iterator>)
    T* insert(T const* before, Iterator const& first, Iterator const& last) {
        return splice(before, lean_vector(first, last));
    }

    T* erase(T const* first, T const* last) {
        T* const start = begin() + (first - begin());
        if constexpr (!std::is_trivially_destructible_v<T>) {
            for (T* item = start; item != last; ++item) {
                item->~T();
            }
        }
        std::byte* const gap = reinterpret_cast<std::byte*>(start);
        mover_for<T>(gap, gap + (last - first) * sizeof(T), (end() - last) * sizeof(T));
        size_ -= last - first;
        return start;
    }
    T* erase(T const* item) { return erase(item, item + 1); }

    bool operator==(lean_vector const& other) const {
        for (std::size_t at = 0; at < size_ && size_ == other.size_; ++at) {
            if (!((*this)[at] == other[at])) {
                return false;
            }
        }
        return size_ == other.size_;
    }

private:
    void truncate(std::size_t count) {
        if constexpr (!std::is_trivially_destructible_v<T>) {
            for (; size_ > count; --size_) {
                back().~T();
            }
        }
        size_ = count < size_ ? count : size_;
    }

    void copy_from(T const* items, std::size_t count) {
        for (reserve(count); size_ < count; ++size_) {
            ::new (bytes_ + size_ * sizeof(T)) T(items[size_]);
        }
    }

    /// Leaves `count` places that the caller must fill, without throwing.
    T* open(T const* before, std::size_t count) {
        std::size_t const at = before - begin();
        make_room(count, sizeof(T), mover_for<T>);
        mover_for<T>(bytes_ + (at + count) * sizeof(T), bytes_ + at * sizeof(T), (size_ - at) * sizeof(T));
        size_ += count;
        return begin() + at;
    }

    T* splice(T const* before, lean_vector added) {
        T* const start = open(before, added.size_);
        mover_for<T>(reinterpret_cast<std::byte*>(start), added.bytes_, added.size_ * sizeof(T));
        added.size_ = 0;
        return start;
    }
};

/// Returns how many it erased.
template <class T, class Test>
std::size_t erase_if(lean_vector<T>& items, Test const& test) {
    T* kept = items.begin();
    for (T& item : items) {
        if (!test(item)) {
            if (kept != &item) {
                *kept = static_cast<T&&>(item);
            }
            ++kept;
        }
    }
    std::size_t const erased = items.end() - kept;
    items.erase(kept, items.end());
    return erased;
}

/// `value` is not one of the items.
template <class T>
std::size_t erase(lean_vector<T>& items, T const& value) {
    return erase_if(items, [&](T const& item) { return item == value; });
}

} // namespace kernelmill::detail
