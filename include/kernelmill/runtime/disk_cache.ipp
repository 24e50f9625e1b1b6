// An entry is one file: a line that names the format, a line with the checksum of the rest, a line that names the
// assembler, the key, and the image. It is found by the checksum of its key, and used only if the whole key is equal.
#include <kernelmill/runtime/caches/device_cache.hpp>
#include <kernelmill/runtime/caches/shared_code.hpp>
#include <kernelmill/runtime/disk_cache.hpp>
#include <kernelmill/runtime/files.hpp>

#include <boost/crc.hpp>

#include <algorithm>
#include <utility>

namespace kernelmill {
namespace detail {

inline constexpr std::string_view cache_format_line = "kernelmill-cache 2\n";
inline constexpr std::string_view cache_entry_suffix = ".kernel";
inline constexpr std::size_t checksum_digits = 16;

/// The CRC of ECMA-182, as xz uses it.
inline std::uint64_t checksum_of(std::string_view bytes) {
    boost::crc_optimal<64, 0x42f0e1eba9ea3693, ~0ULL, ~0ULL, true, true> sum;
    sum.process_bytes(bytes.data(), bytes.size());
    return sum.checksum();
}

inline std::string cache_key(image_request const& wanted) {
    return fmt::format("{} {}\n{}", name_of(wanted.gpu), wanted.text.size(), wanted.text);
}

class disk_store final : public code_store {
public:
    disk_store(std::filesystem::path directory, std::uint64_t most_bytes)
        : directory_(std::move(directory)), most_bytes_(most_bytes) {}

    std::string find(image_request const& wanted) const override {
        std::string const key = cache_key(wanted);
        std::filesystem::path const path = path_of(checksum_of(key));
        try {
            std::string const contents = read_file(path, most_bytes_).value_or("");
            std::string_view rest = contents;
            auto const take = [&](std::size_t count) {
                return std::exchange(rest, rest.substr(std::min(count, rest.size()))).substr(0, count);
            };
            if (std::string_view const head = take(cache_format_line.size() + checksum_digits + 1);
                head != head_for(rest)) {
                return {};
            }
            std::string_view const assembler = take(rest.find('\n') + 1);
            if ((!wanted.assembler.empty() && assembler != wanted.assembler + '\n') || take(key.size()) != key) {
                return {};
            }
            std::error_code read_only;
            last_write_time(path, clock::now(), read_only);
            return std::string(rest);
        } catch (error const&) {
            return {};
        }
    }

    void keep(image_request const& wanted, std::string_view image) const override {
        std::string const key = cache_key(wanted);
        std::uint64_t const name = checksum_of(key);
        std::string const body = fmt::format("{}\n{}{}", wanted.assembler, key, image);
        try {
            if (body.size() < most_bytes_) {
                // After a power cut, the checksum finds what did not reach the disk.
                replace_file(path_of(name), head_for(body) + body, false);
            }
            // The name serves as a random number, so processes need not share a count.
            if (name % (trim_interval() + 1) < body.size()) {
                trim();
            }
        } catch (std::runtime_error const&) { // NOLINT(bugprone-empty-catch): a full disk must not stop a kernel
        }
    }

private:
    using clock = std::filesystem::file_time_type::clock;

    /// The bytes that are written between two trims, on average. Each reads the whole directory, which in a small cache
    /// is quick enough to follow every write.
    std::uint64_t trim_interval() const { return most_bytes_ <= 4U << 20U ? 0 : most_bytes_ / 128; }
    /// The next trim then comes too late once in e^16 times.
    std::uint64_t bytes_after_trim() const { return most_bytes_ - 16 * trim_interval(); }

    static std::string head_for(std::string_view body) {
        return fmt::format("{}{:016x}\n", cache_format_line, checksum_of(body));
    }

    std::filesystem::path path_of(std::uint64_t name) const {
        return directory_ / fmt::format("{:016x}{}", name, cache_entry_suffix);
    }

    /// Touches only files that are named as entries are. Another process may remove any of them meanwhile.
    void trim() const {
        struct held_file {
            std::filesystem::file_time_type used;
            std::uintmax_t bytes = 0;
            std::filesystem::path path;
        };
        std::vector<held_file> held;
        std::error_code gone;
        for (std::filesystem::directory_entry const& next : std::filesystem::directory_iterator(directory_)) {
            std::string const name = next.path().filename();
            if (name.find_first_not_of("0123456789abcdef") != checksum_digits ||
                name.find(cache_entry_suffix) != checksum_digits) {
                continue;
            }
            auto const used = next.last_write_time(gone);
            if (name.ends_with(unfinished_suffix) && !gone && used < clock::now() - std::chrono::minutes(10)) {
                remove(next.path(), gone);
            } else if (std::uintmax_t const bytes = next.file_size(gone); name.ends_with(cache_entry_suffix) && !gone) {
                held.push_back({used, bytes, next.path()});
            }
        }
        std::ranges::sort(held, std::ranges::greater{}, &held_file::used);
        for (std::uintmax_t total = 0; held_file const& next : held) {
            total += next.bytes;
            if (total > bytes_after_trim()) {
                remove(next.path, gone);
            }
        }
    }

    std::filesystem::path directory_;
    std::uint64_t most_bytes_;
};

} // namespace detail

KERNELMILL_INLINE void use_disk_cache(device const& where, std::string const& directory, std::uint64_t most_bytes) {
    std::error_code problem;
    // It must not move with the process's working directory.
    std::filesystem::path const path = std::filesystem::absolute(directory, problem);
    if (problem || (!create_directories(path, problem) && problem)) {
        detail::fail_on_file("make the cache's directory", directory, problem.value());
    }
    cache_of(where).entry<detail::shared_code>().set_store(std::make_shared<detail::disk_store>(path, most_bytes));
}

} // namespace kernelmill
