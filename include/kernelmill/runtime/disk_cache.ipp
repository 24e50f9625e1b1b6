// An entry is one file: a line that names the format, a line with the checksum of the rest, and then the key, the
// program and its image as records. It is found by the checksum of its key, and used only if the whole key is equal.
#include <kernelmill/define/tile_program.hpp>
#include <kernelmill/runtime/device_cache.hpp>
#include <kernelmill/runtime/disk_cache.hpp>
#include <kernelmill/runtime/files.hpp>
#include <kernelmill/runtime/record.hpp>
#include <kernelmill/runtime/shared_code.hpp>
#include <kernelmill/support/version.hpp>

#include <boost/crc.hpp>

#include <algorithm>
#include <cstring>

namespace kernelmill {
namespace detail {

inline constexpr std::string_view cache_format_line = "kernelmill-cache 1\n";
inline constexpr std::string_view cache_entry_suffix = ".kernel";
inline constexpr std::size_t checksum_digits = 16;

/// The CRC of ECMA-182, as xz uses it.
inline std::string checksum_of(std::string_view bytes) {
    boost::crc_optimal<64, 0x42f0e1eba9ea3693, ~0ULL, ~0ULL, true, true> sum;
    sum.process_bytes(bytes.data(), bytes.size());
    return fmt::format("{:016x}", sum.checksum());
}

inline std::string_view take_bytes(std::string_view& record, std::size_t count) {
    if (count > record.size()) {
        fail("a record ends early");
    }
    return std::exchange(record, record.substr(count)).substr(0, count);
}

/// The reverse of `add_to_record`, for the types of a program. `value` is as it was made by default.
template <class T>
void take_from_record(std::string_view& record, T& value) {
    auto const take = [&](auto& part) { take_from_record(record, part); };
    if constexpr (recorded_whole<T>) {
        std::memcpy(static_cast<void*>(&value), take_bytes(record, sizeof(value)).data(), sizeof(value));
    } else if constexpr (recorded_list<T>) {
        std::uint64_t count = 0;
        take(count);
        if constexpr (std::same_as<T, std::string>) {
            value = take_bytes(record, count);
        } else {
            for (std::uint64_t at = 0; at < count; ++at) {
                std::remove_cvref_t<decltype(*value.begin())> item{};
                take(item);
                if constexpr (requires { value.push_back(item); }) {
                    value.push_back(item);
                } else if constexpr (requires { value.add(item); }) {
                    value.add(item);
                } else {
                    value.at(at) = item;
                }
            }
        }
    } else {
        boost::pfr::for_each_field(value, take);
    }
}

inline std::string cache_key(code_request const& wanted) {
    std::string record = fmt::format("{} {} ", library_version, name_of(wanted.gpu));
    add_to_record(record, wanted.key);
    add_to_record(record, wanted.source);
    return record;
}

class disk_store final : public code_store {
public:
    disk_store(std::filesystem::path directory, std::uint64_t most_bytes)
        : directory_(std::move(directory)), most_bytes_(most_bytes) {}

    std::shared_ptr<compiled_code const> find(code_request const& wanted) const override {
        std::string const key = cache_key(wanted);
        try {
            std::string const contents = read_file(path_of(key), most_bytes_).value_or("");
            std::string_view rest = contents;
            std::string_view const head = take_bytes(rest, cache_format_line.size() + checksum_digits + 1);
            if (head != head_for(rest)) {
                return nullptr;
            }
            std::string its_key;
            auto const data = std::make_shared<program_data>();
            compiled_code found{program(data), {}};
            take_from_record(rest, its_key);
            take_from_record(rest, *data);
            take_from_record(rest, found.image);
            if (its_key != key || !rest.empty()) {
                return nullptr;
            }
            std::error_code read_only;
            last_write_time(path_of(key), clock::now(), read_only);
            return std::make_shared<compiled_code const>(std::move(found));
        } catch (error const&) {
            return nullptr;
        }
    }

    void keep(code_request const& wanted, compiled_code const& made) const override {
        std::string const key = cache_key(wanted);
        std::string body;
        add_to_record(body, key);
        add_to_record(body, data_of(made.code));
        add_to_record(body, made.image);
        try {
            if (body.size() < most_bytes_) {
                // After a power cut, the checksum finds what did not reach the disk.
                replace_file(path_of(key), head_for(body) + body, false);
            }
            trim();
        } catch (std::runtime_error const&) { // NOLINT(bugprone-empty-catch): a full disk must not stop a kernel
        }
    }

private:
    using clock = std::filesystem::file_time_type::clock;

    static std::string head_for(std::string_view body) {
        return fmt::format("{}{}\n", cache_format_line, checksum_of(body));
    }

    std::filesystem::path path_of(std::string const& key) const {
        return directory_ / (checksum_of(key) += cache_entry_suffix);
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
            if (total > most_bytes_) {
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
