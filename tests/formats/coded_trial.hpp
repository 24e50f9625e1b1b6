// A kernel made at run time, with tensors of any type that are given and checked as their bits.
#pragma once

#include "devices.hpp"

#include <kernelmill/define.hpp>

#include <functional>
#include <map>
#include <random>

namespace kernelmill::test {

using codes = std::vector<u64>;

inline constexpr element_type small_elements[]{element_type::e4m3,     element_type::e5m2, element_type::e4m3fnuz,
                                               element_type::e5m2fnuz, element_type::e2m3, element_type::e3m2,
                                               element_type::e2m1};

/// `element(at)` for each place below `count`.
codes each(std::size_t count, std::function<u64(std::size_t)> const& element);

codes encoded(element_type type, std::vector<double> const& values);

/// The extents and strides of a view. Without strides it is dense.
struct spread {
    std::vector<i64> extents;
    std::vector<i64> strides;
    /// If not empty, the view is swizzled, and the extents above are only those of its memory.
    std::vector<i64> swizzled_extents;
};

class coded_trial {
public:
    using axes = std::vector<dynamic::dimension>;

    dynamic kernel{"coded"};
    dynamic::dimension const m = dynamic::dim("m");
    dynamic::dimension const n = dynamic::dim("n");
    dynamic::dimension const k = dynamic::dim("k");

    /// The codes are in the order of the axes, whatever the strides.
    dynamic::value input(element_type type, axes const& along, spread const& lying, codes const& contents);
    /// It starts out as poison. With no codes, anything is right.
    dynamic::value output(element_type type, axes const& along, spread const& lying, codes const& right);
    void store(dynamic::value const& stored, axes const& along, spread const& lying, codes const& right) {
        kernel.store(output(stored.type(), along, lying, right), stored);
    }

    /// Checks every output and the poison around it. Gives the last output.
    codes run(device const& where, schedule const& wanted = {});
    /// On every device, and through ptxas.
    void check(schedule const& wanted = {});

    /// How many kernels the last run took.
    std::size_t steps = 0;

private:
    struct held_tensor {
        element_type type{};
        /// In elements, of each code.
        std::vector<std::size_t> offsets;
        spread lying;
        codes contents;
        bool is_output = false;

        std::vector<std::byte> image_of(codes const& given) const;
        codes codes_in(std::vector<std::byte> const& image) const;
    };

    dynamic::value declare(element_type type, axes const& along, spread lying, codes const& contents, bool is_output);

    std::vector<std::pair<std::string, held_tensor>> tensors_;
};

} // namespace kernelmill::test
