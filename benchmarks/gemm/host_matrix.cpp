#include "host_matrix.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

namespace kernelmill::client {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are copied to devices and files as they lie");

constexpr std::size_t chunk_bytes = 1U << 16U;
constexpr std::size_t most_bytes = 1ULL << 42U;

std::size_t host_memory_bytes() {
    return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGE_SIZE));
}

} // namespace

void check_fits_host(double bytes) {
    if (bytes > static_cast<double>(host_memory_bytes())) {
        detail::fail("the matrices need {} bytes on the host, which has {}", bytes, host_memory_bytes());
    }
}

double distinct_bytes(detail::matrix_layout const& layout) {
    double const elements =
        static_cast<double>(layout.rows) * static_cast<double>(layout.columns) * static_cast<double>(layout.batch);
    return std::min(elements, static_cast<double>(layout.span())) * bits_of(layout.type) / 8;
}

void host_matrix::unmap::operator()(std::byte* first) const { munmap(first, bytes); }

host_matrix::host_matrix(detail::matrix_layout const& layout, std::size_t size, std::vector<run> runs)
    : layout_(layout), bits_(bits_of(layout.type)), size_(size), storage_(nullptr, {size + 1}), runs_(std::move(runs)) {
    void* const first = size_ > most_bytes ? MAP_FAILED
                                           : mmap(nullptr, size_ + 1, PROT_READ | PROT_WRITE,
                                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (first == MAP_FAILED) {
        detail::fail("the host cannot map a matrix of {} bytes, padding included; the limit is {}", size_, most_bytes);
    }
    storage_.reset(static_cast<std::byte*>(first));
    for (std::size_t code = 0; bits_ <= 8 && code < values_of_codes_.size(); ++code) {
        values_of_codes_[code] = detail::decode(layout.type, code);
    }
}

host_matrix::host_matrix(detail::matrix_layout const& layout, std::int64_t elements)
    : host_matrix(layout, detail::bytes_of(layout.type, elements), {}) {
    runs_ = runs_near_columns();
    double copied = 0;
    for (run const part : runs_) {
        copied += static_cast<double>(part.bytes);
    }
    check_fits_host(copied);
    for (run const part : runs_) {
        std::memset(storage_.get() + part.first, 0xff, part.bytes);
    }
}

std::vector<host_matrix::run> host_matrix::runs_near_columns() const {
    constexpr std::size_t margin = 4096;
    std::vector<bool> near((size_ + chunk_bytes - 1) / chunk_bytes);
    for_each_column([&](std::int64_t column, std::int64_t matrix) {
        std::size_t const first = bytes_to(layout_.offset(0, column, matrix));
        std::size_t const end = std::min(size_, first + bytes_to(layout_.rows) + margin);
        for (std::size_t chunk = (first - std::min(first, margin)) / chunk_bytes; chunk * chunk_bytes < end; ++chunk) {
            near[chunk] = true;
        }
    });
    std::vector<run> runs;
    for (std::size_t chunk = 0; chunk < near.size(); ++chunk) {
        if (near[chunk]) {
            if (chunk == 0 || !near[chunk - 1]) {
                runs.push_back({chunk * chunk_bytes, 0});
            }
            runs.back().bytes += std::min(chunk_bytes, size_ - chunk * chunk_bytes);
        }
    }
    return runs;
}

std::span<std::byte> host_matrix::all_bytes() {
    check_fits_host(static_cast<double>(size_));
    runs_ = {{0, size_}};
    return {storage_.get(), size_};
}

buffer<std::byte> host_matrix::upload(device const& where, std::size_t lead) const {
    buffer<std::byte> made = where.allocate<std::byte>(lead + size_);
    for (run const part : runs_) {
        where.write(made, lead + part.first, bytes().subspan(part.first, part.bytes));
    }
    return made;
}

host_matrix host_matrix::download(device const& where, buffer<std::byte> const& source) const {
    host_matrix later(layout_, size_, runs_);
    for (run const part : runs_) {
        std::ranges::copy(where.read(source, source.size() - size_ + part.first, part.bytes),
                          later.storage_.get() + part.first);
    }
    return later;
}

std::optional<std::int64_t> host_matrix::changed_padding(host_matrix const& later) const {
    host_matrix const expected(layout_, size_, runs_);
    for (run const part : runs_) {
        std::memcpy(expected.storage_.get() + part.first, storage_.get() + part.first, part.bytes);
    }
    for_each_column([&](std::int64_t column, std::int64_t matrix) {
        std::int64_t const first = layout_.offset(0, column, matrix);
        std::memcpy(expected.at(first), later.at(first), bytes_to(layout_.rows));
    });
    for (run const part : runs_) {
        auto const wanted = expected.bytes().subspan(part.first, part.bytes);
        auto const differs = std::ranges::mismatch(wanted, later.bytes().subspan(part.first, part.bytes)).in1;
        if (differs != wanted.end()) {
            return (part.first + (differs - wanted.begin())) / bytes_to(1);
        }
    }
    return std::nullopt;
}

} // namespace kernelmill::client
