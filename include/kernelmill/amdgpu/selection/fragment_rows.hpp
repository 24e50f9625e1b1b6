// Saves registers in a product: the fragments of one operand, the rows, are each read from LDS just before their turn.
#pragma once

#include <kernelmill/amdgpu/backend.hpp>
#include <kernelmill/emit/fragments.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail::amdgpu {

class fragment_rows {
public:
    /// The registers of each fragment.
    lean_vector<operand> rows;
    lean_vector<operand> columns;
    bool rows_are_a = true;

    /// Takes the reads out of the block. The operand with more fragments gives the rows, if its reads can move.
    fragment_rows(backend& target, std::span<fragment_product const> products) : target_(target), products_(products) {
        rows = groups_of(true);
        columns = groups_of(false);
        if (rows.size() < columns.size()) {
            turn();
        }
        take_later_reads();
        // A barrier may follow the reads of one operand, and holds them in their place.
        if (reads_.back().empty()) {
            turn();
            take_later_reads();
        }
    }

    value row_of(fragment_product const& product) const { return rows_are_a ? product.a : product.b; }
    value column_of(fragment_product const& product) const { return rows_are_a ? product.b : product.a; }
    bool is_read_late(std::size_t row) const { return !reads_[row].empty(); }

    /// Puts a row's reads back, and returns its products.
    lean_vector<fragment_product> start(std::size_t row) {
        target_.innermost().put_back(reads_[row]);
        lean_vector<fragment_product> own;
        ranges::copy_if(products_, std::back_inserter(own),
                        [&](fragment_product const& next) { return target_.group_of(row_of(next)) == rows[row]; });
        return own;
    }

private:
    void turn() {
        std::swap(rows, columns);
        rows_are_a = !rows_are_a;
    }

    /// Those that can be taken are the last ones, and never the first.
    void take_later_reads() {
        reads_ = lean_vector<lean_vector<instruction>>(rows.size());
        for (std::size_t row = rows.size() - 1; row > 0; --row) {
            reads_[row] = target_.innermost().take_reads_of(rows[row]);
            if (reads_[row].empty()) {
                break;
            }
        }
    }

    lean_vector<operand> groups_of(bool of_a) const {
        lean_vector<operand> groups;
        for (fragment_product const& next : products_) {
            if (operand const group = target_.group_of(of_a ? next.a : next.b); ranges::count(groups, group) == 0) {
                groups.push_back(group);
            }
        }
        return groups;
    }

    backend& target_;
    std::span<fragment_product const> products_;
    /// By row.
    lean_vector<lean_vector<instruction>> reads_;
};

} // namespace kernelmill::detail::amdgpu
