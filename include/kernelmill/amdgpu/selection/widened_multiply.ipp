#include <kernelmill/amdgpu/selection/fragment_rows.hpp>
#include <kernelmill/amdgpu/selection/reals.hpp>
#include <kernelmill/amdgpu/selection/widened_multiply.hpp>
#include <kernelmill/support/ranges.hpp>

#include <unordered_map>

namespace kernelmill::detail::amdgpu {

/// The fragments of one operand are the rows. Each is read, multiplied by every column, and dropped. The registers that
/// this saves keep columns in their widened form; the other columns are widened each time.
class widened_multiply {
public:
    widened_multiply(backend& target, opcode const& wide, std::span<fragment_product const> products)
        : target_(target), out_(target.innermost()), wide_(wide), parts_(target, products) {}

    void run() {
        // The two operands of an instruction, and an address that the later reads still need.
        int spare_registers = -3;
        for (std::size_t row = 0; row < parts_.rows.size(); ++row) {
            spare_registers += parts_.is_read_late(row) ? parts_.rows[row].count : 0;
        }
        kept_columns_ = spare_registers / parts_.columns.front().count;
        for (std::size_t row = 0; row < parts_.rows.size(); ++row) {
            multiply_row(parts_.rows[row], parts_.start(row));
        }
    }

private:
    operand widen(element const& narrow) {
        return narrow.type == value_type::f16 && narrow.byte != 0
                   ? out_.vector(op::v_cvt_f32_f16_high, narrow.low)
                   : emit_real_conversion(out_, narrow, value_type::f32).low;
    }

    /// Returns the registers that hold the fragment from here on.
    operand park(operand fragment) {
        if (!target_.relief().is_wanted) {
            return fragment;
        }
        operand const parked = out_.fresh(storage::accumulator, fragment.count);
        for (int word = 0; word < fragment.count; ++word) {
            out_.copy(parked.part(word), fragment.part(word));
        }
        return parked;
    }

    operand widen_row(value narrow, operand held_in) {
        element moved = target_.element_of(narrow);
        moved.low = out_.in_vector(held_in.part(narrow.offset / 4));
        return widen(moved);
    }

    operand widen_column(value narrow) {
        if (ranges::find(parts_.columns, target_.group_of(narrow)) - parts_.columns.begin() >= kept_columns_) {
            return widen(target_.element_of(narrow));
        }
        operand& kept = kept_[std::uint64_t{narrow.holder.index} << 32U | narrow.offset];
        return kept = kept ? kept : widen(target_.element_of(narrow));
    }

    /// Products that follow each other with the same part of the row share its widened values.
    void multiply_row(operand group, lean_vector<fragment_product> const& own) {
        operand const held_in = park(group);
        for (auto first = own.begin(); first != own.end();) {
            value const row = parts_.row_of(*first);
            auto const last = std::find_if(first, own.end(),
                                           [&](fragment_product const& next) { return parts_.row_of(next) != row; });
            for (int at = 0, step = bytes_of(row.type); at < row.bytes; at += step) {
                operand const of_row = widen_row(row.part(at, step), held_in);
                for (fragment_product const& next : std::span(first, last)) {
                    operand const of_column = widen_column(parts_.column_of(next).part(at, step));
                    operand const sums = target_.registers_of(next.accumulator);
                    out_.append(wide_, sums,
                                {parts_.rows_are_a ? of_row : of_column, parts_.rows_are_a ? of_column : of_row, sums});
                }
            }
            first = last;
        }
    }

    backend& target_;
    builder& out_;
    opcode const& wide_;
    fragment_rows parts_;
    int kept_columns_ = 0;
    /// By holder and offset.
    std::unordered_map<std::uint64_t, operand> kept_;
};

KERNELMILL_INLINE void emit_widened_multiply(backend& target, opcode const& wide,
                                             std::span<fragment_product const> products) {
    target.relief().has_widened_fragments = true;
    widened_multiply(target, wide, products).run();
}

} // namespace kernelmill::detail::amdgpu
