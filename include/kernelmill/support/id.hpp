// Typed indices, and the table that they index.
#pragma once

#include <kernelmill/support/lean_vector.hpp>

#include <compare>
#include <cstdint>
#include <utility>
namespace kernelmill::detail {

/// The place of a node in a table. A default one refers to nothing.
template <class Tag>
struct id {
    static constexpr std::uint32_t none = ~0U;
    std::uint32_t index = none;

    constexpr explicit operator bool() const { return index != none; }
    constexpr auto operator<=>(id const&) const = default;
};

/// Adding a row may move the others: hold ids, not references, across `add`.
template <class Id, class Row>
class table {
public:
    Id add(Row row) {
        rows_.push_back(std::move(row));
        return Id{size() - 1};
    }
    Row& operator[](Id at) { return rows_.at(at.index); }
    Row const& operator[](Id at) const { return rows_.at(at.index); }
    std::uint32_t size() const { return static_cast<std::uint32_t>(rows_.size()); }
    auto begin() const { return rows_.begin(); }
    auto end() const { return rows_.end(); }
    bool operator==(table const& other) const { return rows_ == other.rows_; }

    /// The ids of the rows that are there now.
    lean_vector<Id> ids() const {
        lean_vector<Id> all(size());
        for (std::uint32_t index = 0; index < size(); ++index) {
            all[index].index = index;
        }
        return all;
    }

private:
    lean_vector<Row> rows_;
};

} // namespace kernelmill::detail
