// Facts about the rows of a table, kept beside it. Plain vectors cost a header-only user far less compile time than
// maps.
#pragma once

#include <kernelmill/support/id.hpp>

#include <algorithm>

namespace kernelmill::detail {

/// Every id has a row, a default one until it is written. Reaching past the rows so far moves them.
template <class Id, class Row>
class side_table {
public:
    side_table() = default;
    explicit side_table(std::size_t rows) : rows_(rows) {}

    Row& operator[](Id at) {
        if (at.index >= rows_.size()) {
            rows_.resize(2 * std::size_t{at.index} + 1);
        }
        return rows_[at.index];
    }

private:
    lean_vector<Row> rows_;
};

/// In order of index. For small sets: inserting takes linear time.
template <class Id>
class id_set {
public:
    bool contains(Id which) const { return std::binary_search(begin(), end(), which); }
    std::size_t size() const { return ids_.size(); }
    auto begin() const { return ids_.begin(); }
    auto end() const { return ids_.end(); }

    void insert(Id which) {
        if (!contains(which)) {
            ids_.insert(std::lower_bound(begin(), end(), which), which);
        }
    }
    void insert(id_set const& others) {
        for (Id const which : others) {
            insert(which);
        }
    }
    void erase(Id which) { detail::erase(ids_, which); }

private:
    lean_vector<Id> ids_;
};

} // namespace kernelmill::detail
