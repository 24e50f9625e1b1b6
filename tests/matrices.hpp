// Dense arrays of any element type, on the host as doubles and on a device.
#pragma once

#include <kernelmill/kernelmill.hpp>

#include <fmt/format.h>

#include <cmath>
#include <random>
#include <string>
#include <vector>

namespace kernelmill::test {

class dense_array {
public:
    /// The values are rounded to the type.
    dense_array(device const& where, element_type type, std::vector<std::int64_t> extents, std::vector<double> given)
        : values(std::move(given)), where_(where), type_(type), extents_(std::move(extents)) {
        std::vector<std::byte> bytes(detail::bytes_of(type, std::ssize(values)));
        for (std::size_t at = 0; at < values.size(); ++at) {
            std::uint64_t const bits = detail::encode(type, values[at]);
            values[at] = detail::decode(type, bits);
            for (int bit = 0; bit < bits_of(type); bit += 4) {
                std::size_t const place = at * bits_of(type) + bit;
                bytes[place / 8] |= static_cast<std::byte>((bits >> bit & 15U) << place % 8);
            }
        }
        memory_ = where.upload(bytes);
    }

    static dense_array random(device const& where, element_type type, std::vector<std::int64_t> const& extents,
                              std::mt19937& generator, double low = -1, double high = 1) {
        std::vector<double> drawn(count_of(extents));
        std::ranges::generate(drawn, [&] { return std::uniform_real_distribution(low, high)(generator); });
        return {where, type, extents, drawn};
    }

    /// NaN in a float, and all ones in an integer.
    static dense_array poisoned(device const& where, element_type type, std::vector<std::int64_t> const& extents) {
        return {where, type, extents, std::vector(count_of(extents), detail::decode(type, detail::all_bits(type)))};
    }

    std::vector<double> values;

    kernelmill::view<any_type> view() { return {type_, memory_, extents_}; }
    kernelmill::view<any_type> view(std::vector<std::int64_t> const& extents,
                                    std::vector<std::int64_t> const& strides) {
        return {type_, memory_, extents, strides};
    }

    /// What the device holds now.
    std::vector<double> read() const {
        std::vector<std::byte> const bytes = where_.download(memory_);
        std::vector<double> found(values.size());
        for (std::size_t at = 0; at < found.size(); ++at) {
            std::uint64_t bits = 0;
            for (int bit = 0; bit < bits_of(type_); bit += 4) {
                std::size_t const place = at * bits_of(type_) + bit;
                bits |= (std::to_integer<std::uint64_t>(bytes[place / 8]) >> place % 8 & 15U) << bit;
            }
            found[at] = detail::decode(type_, bits);
        }
        return found;
    }

private:
    static std::size_t count_of(std::vector<std::int64_t> const& extents) {
        std::size_t count = 1;
        for (std::int64_t const extent : extents) {
            count *= extent;
        }
        return count;
    }

    device where_;
    element_type type_;
    std::vector<std::int64_t> extents_;
    buffer<std::byte> memory_;
};

/// Exact results, and the sums of the sizes of their terms.
struct exact_sums {
    std::vector<double> values;
    std::vector<double> sizes;

    /// Appends the products of a row with each row of a matrix.
    void add_products(std::span<double const> row, std::span<double const> matrix, std::size_t rows) {
        for (std::size_t other = 0; other < rows; ++other) {
            double& value = values.emplace_back();
            double& size = sizes.emplace_back();
            for (std::size_t at = 0; at < row.size(); ++at) {
                value += row[at] * matrix[other * row.size() + at];
                size += std::abs(row[at] * matrix[other * row.size() + at]);
            }
        }
    }

    /// Describes the first element that is off by more than that share of its size. NaN must stay NaN.
    std::string difference(std::vector<double> const& found, double share) const {
        for (std::size_t at = 0; at < values.size(); ++at) {
            if (std::isnan(values[at]) ? !std::isnan(found.at(at))
                                       : !(std::abs(found.at(at) - values[at]) <= share * sizes[at])) {
                return fmt::format("element {} is {}, and not {} within {}", at, found[at], values[at],
                                   share * sizes[at]);
            }
        }
        return found.size() == values.size() ? "" : "the counts differ";
    }
};

inline exact_sums product_of(std::span<double const> x, std::span<double const> w, std::size_t rows, std::size_t n) {
    exact_sums sums;
    for (std::size_t row = 0; row < rows; ++row) {
        sums.add_products(x.subspan(row * (x.size() / rows), x.size() / rows), w, n);
    }
    return sums;
}

} // namespace kernelmill::test
