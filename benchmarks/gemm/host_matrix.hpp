// A batch of matrices on the host, laid out as on the device. Wide padding costs no memory and is never copied.
#pragma once

#include <kernelmill/blas/gemm_layout.hpp>
#include <kernelmill/numeric/microscaling.hpp>
#include <kernelmill/runtime/device.hpp>

#include <cstring>

namespace kernelmill::client {

class host_matrix {
public:
    /// Holds `elements`, at least the layout's span. Those in or near a column have every bit set, which
    /// in most types is NaN, and the rest are zero.
    host_matrix(detail::matrix_layout const& layout, std::int64_t elements);

    detail::matrix_layout const& layout() const { return layout_; }
    std::span<std::byte const> bytes() const { return {storage_.get(), size_}; }

    double get(std::int64_t row, std::int64_t column, std::int64_t matrix) const {
        std::int64_t const element = layout_.offset(row, column, matrix);
        switch (bits_) {
        case 16: return detail::decode(layout_.type, word<std::uint16_t>(element));
        case 32: return detail::decode(layout_.type, word<std::uint32_t>(element));
        case 64: return detail::decode(layout_.type, word<std::uint64_t>(element));
        case 8: return values_of_codes_[word<std::uint8_t>(element)];
        default: return values_of_codes_[detail::code_at(layout_.type, bytes(), element)];
        }
    }

    /// Rounds `value` to the element type.
    void set(std::int64_t row, std::int64_t column, std::int64_t matrix, double value) {
        std::uint64_t const bits = detail::encode(layout_.type, value);
        std::int64_t const element = layout_.offset(row, column, matrix);
        if (bits_ < 8) {
            detail::set_code_at(layout_.type, {storage_.get(), size_}, element, bits);
        } else {
            std::memcpy(at(element), &bits, bytes_to(1));
        }
    }

    /// Sets each element, but not the padding, to what `next()` returns.
    void fill(auto next) {
        for_each_column([&](std::int64_t column, std::int64_t matrix) {
            for (std::int64_t row = 0; row < layout_.rows; ++row) {
                set(row, column, matrix, next());
            }
        });
    }

    /// For the caller to fill; from now on all of it is copied.
    std::span<std::byte> all_bytes();

    /// The matrix starts `lead` bytes into the buffer, and ends where it ends.
    buffer<std::byte> upload(device const& where, std::size_t lead) const;
    /// What `source`, which came from `upload`, holds now.
    host_matrix download(device const& where, buffer<std::byte> const& source) const;

    /// The offset, in elements, of the first padding that differs in `later`, which came from `download`.
    std::optional<std::int64_t> changed_padding(host_matrix const& later) const;

private:
    struct unmap {
        std::size_t bytes;
        void operator()(std::byte* first) const;
    };
    struct run {
        std::size_t first = 0;
        std::size_t bytes = 0;
    };

    host_matrix(detail::matrix_layout const& layout, std::size_t size, std::vector<run> runs);

    std::size_t bytes_to(std::int64_t element) const { return detail::bytes_of(layout_.type, element); }
    /// Of an element that starts at a whole byte.
    std::byte* at(std::int64_t element) const { return storage_.get() + bytes_to(element); }

    template <class Word>
    Word word(std::int64_t element) const {
        Word found = 0;
        std::memcpy(&found, storage_.get() + element * sizeof(Word), sizeof(Word));
        return found;
    }
    std::vector<run> runs_near_columns() const;

    void for_each_column(auto visit) const {
        std::int64_t const distinct = layout_.empty() ? 0 : layout_.stride == 0 ? 1 : layout_.batch;
        for (std::int64_t matrix = 0; matrix < distinct; ++matrix) {
            for (std::int64_t column = 0; column < layout_.columns; ++column) {
                visit(column, matrix);
            }
        }
    }

    detail::matrix_layout layout_;
    std::size_t bits_;
    /// For types of 8 bits or fewer.
    std::array<double, 256> values_of_codes_{};
    std::size_t size_;
    std::unique_ptr<std::byte, unmap> storage_;
    /// The parts that are copied.
    std::vector<run> runs_;
};

/// What a matrix's elements take, without its padding.
double distinct_bytes(detail::matrix_layout const& layout);
void check_fits_host(double bytes);

} // namespace kernelmill::client
