// Checks planes of weights, and lays them out on a device.
#include <kernelmill/kernels/weights/host_arrays.hpp>
#include <kernelmill/kernels/weights/storage.hpp>

namespace kernelmill {
namespace detail {

inline weight_format format_of(weight_planes const& given) {
    check_weight_shape("packed", given.n, given.k);
    if (given.decode == nullptr || given.planes.empty()) {
        fail("packed weights need planes, and a function that decodes them");
    }
    if (!given.scales.empty() && ranges::count(given.planes, given.scales, &weight_plane::name) == 0) {
        fail("the weights' scales are \"{}\", but they have no such plane", given.scales);
    }
    weight_format format{{}, given.decode, given.scales};
    for (weight_plane const& plane : given.planes) {
        if (plane.block != 1 && !is_block_size(plane.block)) {
            fail("the plane \"{}\" has blocks of {}; they must have from 1 to {} places", plane.name, plane.block,
                 longest_tensor_block);
        }
        if (ranges::count(given.planes, plane.name, &weight_plane::name) != 1) {
            fail("two planes are called \"{}\"; rename one", plane.name);
        }
        check_array("the format", formatted("plane \"{}\"", plane.name), plane.bytes, given.n,
                    plane_row_bytes(plane.type, plane.block, given.k));
        format.planes.push_back({plane.name, plane.type, plane.block});
    }
    std::vector<bool> is_taken(given.order.size());
    auto const is_wrong = [&](std::int32_t place) {
        bool const wrong = place < 0 || place >= given.k || is_taken[place];
        if (!wrong) {
            is_taken[place] = true;
        }
        return wrong;
    };
    if (!given.order.empty() && (std::ssize(given.order) != given.k || ranges::any_of(given.order, is_wrong))) {
        fail("the order of packed weights must have each of the {} places once", given.k);
    }
    return format;
}

/// Rows are padded to the widest access, unless that would add more than a twelfth.
inline std::int64_t row_pitch(std::int64_t bytes, element_type type) {
    std::int64_t const padded = round_up(bytes, widest_access_bytes);
    return 12 * (padded - bytes) <= bytes && bits_of(type) != 6 ? padded
                                                                : round_up(bytes, bytes_of(type, packing_unit(type)));
}

/// In place. The row is whole periods.
inline void interleave_row(std::span<std::byte> row, int ways) {
    for (; !row.empty(); row = row.subspan(std::size_t{4} * ways)) {
        std::array<std::byte, widest_access_bytes> period{};
        for (int place = 0; place < 8 * ways; ++place) {
            int const to = interleaved_place(place, ways);
            period[to / 2] |= (row[place / 2] >> place % 2 * 4 & std::byte{15}) << to % 2 * 4;
        }
        std::copy_n(period.begin(), 4 * ways, row.begin());
    }
}

inline void upload_plane(device const& where, std::span<weight_planes const> groups, std::size_t index,
                         weight_storage& storage) {
    weight_format::plane const& plane = storage.format.planes[index];
    std::int64_t const blocks = ceil_divide(storage.k, plane.block);
    auto const [rows, columns] = plane.is_turned() ? std::pair{blocks, storage.n} : std::pair{storage.n, blocks};
    std::int64_t const row_bytes = bytes_of(plane.type, columns);
    std::int64_t const pitch = row_pitch(row_bytes, plane.type);
    buffer<std::byte>& memory = storage.memory.emplace_back(where.allocate<std::byte>(storage.groups * rows * pitch));
    std::vector<std::byte> matrix(rows * pitch);
    int const size = bytes_of(plane.type);
    int const ways = describe(where.target()).interleaved_ways;
    bool const interleaves = bits_of(plane.type) == 4 && plane.block == 1 && row_bytes % widest_access_bytes == 0;
    for (std::size_t group = 0; group < groups.size() && !matrix.empty(); ++group) {
        std::byte const* const from = groups[group].planes[index].bytes.data();
        for (std::int64_t row = 0; row < rows; ++row) {
            if (!plane.is_turned()) {
                std::memcpy(&matrix[row * pitch], from + row * row_bytes, row_bytes);
            }
            if (interleaves) {
                interleave_row(std::span(matrix).subspan(row * pitch, row_bytes), ways);
            }
            for (std::int64_t column = 0; column < columns && plane.is_turned(); ++column) {
                std::memcpy(&matrix[row * pitch + column * size], from + (column * rows + row) * size, size);
            }
        }
        where.write(memory, group * matrix.size(), matrix);
    }
    std::int64_t const stride = pitch * 8 / bits_of(plane.type);
    view const seen(plane.type, std::as_const(memory), {storage.groups, rows, columns}, {rows * stride, stride, 1});
    storage.planes.push_back(data_of(interleaves ? seen.interleaved(ways) : seen));
}

inline weight_storage const& held(std::shared_ptr<weight_storage const> const& storage) {
    if (!storage) {
        fail("these km::packed_weights hold nothing; make them with km::pack_weights");
    }
    return *storage;
}

} // namespace detail

KERNELMILL_INLINE dynamic::value const& weight_values::operator[](std::string_view name) const {
    auto const found = detail::ranges::find(planes, name, &std::pair<std::string, dynamic::value>::first);
    if (found == planes.end()) {
        detail::fail("the weights' decoder reads \"{}\", but they have no such plane", name);
    }
    return found->second;
}

KERNELMILL_INLINE packed_weights::packed_weights(device const& where, std::span<weight_planes const> groups) {
    if (groups.empty()) {
        detail::fail("packed weights need at least one matrix");
    }
    weight_planes const& first = groups.front();
    detail::weight_storage storage{detail::format_of(first), std::ssize(groups), first.n, first.k};

    std::vector<float> factors;
    for (weight_planes const& next : groups) {
        if (detail::format_of(next) != storage.format || next.n != first.n || next.k != first.k ||
            next.order != first.order) {
            detail::fail(
                "matrix {} of the packed weights differs from the first in its format, its shape or its order along k",
                factors.size());
        }

        factors.push_back(next.factor);
    }
    auto const is_symmetric = [](weight_planes const& next) {
        return detail::ranges::all_of(next.planes.back().bytes, [](std::byte zero) { return zero == std::byte{8}; });
    };
    if (first.decode == detail::decode_int4 && first.planes.size() == 3 &&
        detail::ranges::all_of(groups, is_symmetric)) {
        storage.format.planes.resize(2);
    }
    // Below 2^-10, most weights would be subnormal.
    storage.format.suits_f16 = detail::ranges::all_of(groups, [](weight_planes const& next) {
        return next.largest == 0 || (next.largest >= 0x1p-10 && next.largest <= 65504);
    });
    storage.format.has_factors = detail::ranges::count(factors, 1.0F) != std::ssize(factors);
    for (std::size_t index = 0; index < storage.format.planes.size(); ++index) {
        detail::upload_plane(where, groups, index, storage);
    }
    storage.factors = storage.format.has_factors ? where.upload(factors) : buffer<float>{};
    storage.order = where.upload(first.order);
    storage.order_on_host = first.order;
    storage_ = std::make_shared<detail::weight_storage const>(std::move(storage));
}

KERNELMILL_INLINE std::int64_t packed_weights::groups() const { return detail::held(storage_).groups; }
KERNELMILL_INLINE std::int64_t packed_weights::n() const { return detail::held(storage_).n; }
KERNELMILL_INLINE std::int64_t packed_weights::k() const { return detail::held(storage_).k; }

KERNELMILL_INLINE std::size_t packed_weights::bytes() const {
    detail::weight_storage const& storage = detail::held(storage_);
    std::size_t total = 4 * (storage.factors.size() + storage.order.size());
    for (buffer<std::byte> const& plane : storage.memory) {
        total += plane.size();
    }
    return total;
}

} // namespace kernelmill
