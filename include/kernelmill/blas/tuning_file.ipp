#include <kernelmill/blas/gemm_case_text.hpp>
#include <kernelmill/blas/schedule_text.hpp>
#include <kernelmill/blas/tuning_file.hpp>
#include <kernelmill/runtime/files.hpp>
#include <kernelmill/support/text.hpp>

#include <sys/file.h>

#include <sstream>

namespace kernelmill::detail {

inline constexpr std::string_view tuning_format_name = "kernelmill-tuning";
inline constexpr int tuning_format_version = 1;
inline constexpr std::size_t most_tuning_file_bytes = 16U << 20U;

inline void check_tuning_format(std::string const& first_line) {
    if (!first_line.starts_with(tuning_format_name)) {
        fail("it is not a tuning file, which starts with \"{} {}\"", tuning_format_name, tuning_format_version);
    }
    if (std::string const version = normalized(first_line.substr(tuning_format_name.size()));
        decimal_number<int>(version) != tuning_format_version) {
        fail("its version is \"{}\", and this library reads {}", version, tuning_format_version);
    }
}

struct tuning_lines {
    /// As they are written, without their newlines.
    std::vector<std::string> all;
    std::vector<tuning_entry> entries;
    bool names_format = false;
};

inline tuning_lines read_tuning_lines(std::string const& path, std::string_view description) {
    std::istringstream contents(read_file(path, most_tuning_file_bytes).value_or(""));
    tuning_lines found;
    for (std::string line; std::getline(contents, line);) {
        found.all.push_back(line);
        std::string const text = normalized(without_byte_order_mark(line));
        if (text.empty() || text.starts_with('#')) {
            continue;
        }
        try {
            std::vector<std::string> const fields = schedule_pieces(text, '|');
            if (!std::exchange(found.names_format, true) || text.starts_with(tuning_format_name)) {
                check_tuning_format(text);
            } else if (fields.size() < 3) {
                fail("an entry is written \"device | problem | schedule\"");
            } else if (fields[0] == normalized(description)) {
                found.entries.push_back(
                    {parse_gemm_case(fields[1]), parse_gemm_schedule(fields[2]), static_cast<int>(found.all.size())});
            }
        } catch (error const& mistake) {
            fail("\"{}\", line {}: {}", path, found.all.size(), mistake.what());
        }
    }
    return found;
}

KERNELMILL_INLINE std::vector<tuning_entry> read_tuning_file(std::string const& path, std::string_view description) {
    return read_tuning_lines(path, description).entries;
}

KERNELMILL_INLINE void add_to_tuning_file(std::string const& path, std::string_view description,
                                          tuning_entry const& added, std::string_view remark) {
    // Renaming would replace a link, a pipe or a device, where the user means what is behind it.
    std::error_code problem;
    std::filesystem::path const real = std::filesystem::weakly_canonical(path, problem);
    if (problem || (exists(real) && !is_regular_file(real))) {
        fail("cannot write \"{}\": {}", path, problem ? problem.message() : "it is not a regular file");
    }
    // The file is replaced, so a lock on it would be on the old one. The lock goes with its process, however that ends.
    open_file const directory(real.parent_path(), O_RDONLY | O_DIRECTORY);
    if (directory.descriptor() < 0 || flock(directory.descriptor(), LOCK_EX) != 0) {
        fail_on_file("lock the directory of", path);
    }
    tuning_lines const old = read_tuning_lines(path, description);
    std::vector<bool> replaced(old.all.size());
    for (tuning_entry const& entry : old.entries) {
        replaced[entry.line - 1] = entry.which == added.which;
    }
    std::string contents;
    for (std::size_t at = 0; at < old.all.size(); ++at) {
        contents += replaced[at] ? "" : old.all[at] + '\n';
    }
    if (!old.names_format) {
        contents +=
            fmt::format("{} {}\n# device | problem | schedule | remark\n", tuning_format_name, tuning_format_version);
    }
    contents += fmt::format("{} | {} | {} | {}\n", description, gemm_case_text(added.which),
                            gemm_schedule_text(added.best), remark);
    replace_file(real, contents, true);
}

} // namespace kernelmill::detail
