#include "files.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace kernelmill::client {
namespace {

namespace fs = std::filesystem;

fs::path staging_path(fs::path const& destination) { return destination.string() + ".part" + std::to_string(getpid()); }

} // namespace

void load_operand(std::string_view name, std::string const& path, host_matrix& matrix) {
    std::error_code problem;
    std::uintmax_t const length = fs::file_size(path, problem);
    if (problem) {
        detail::fail("cannot load {} from \"{}\": {}", name, path, problem.message());
    }
    if (detail::matrix_layout const& layout = matrix.layout(); length != matrix.bytes().size()) {
        detail::fail(
            "\"{}\" has {} bytes, but {} needs {}: {} x {} of {} with leading dimension {}, a batch of {} with "
            "stride {}",
            path, length, name, matrix.bytes().size(), layout.rows, layout.columns, name_of(layout.type),
            layout.leading, layout.batch, layout.stride);
    }
    std::ifstream file(path, std::ios::binary);
    if (!file.read(reinterpret_cast<char*>(matrix.all_bytes().data()), static_cast<std::streamsize>(length))) {
        detail::fail("cannot load {} from \"{}\": {}", name, path, std::strerror(errno));
    }
}

staged_files::~staged_files() {
    for (fs::path const& destination : destinations_) {
        std::error_code ignored;
        fs::remove(staging_path(destination), ignored);
    }
}

void staged_files::stage(fs::path const& path, std::span<std::byte const> contents) {
    // Renaming would replace a link, a pipe or a device, where the user means what is behind it.
    fs::path const destination = fs::weakly_canonical(fs::absolute(path));
    if (fs::exists(destination) && !fs::is_regular_file(destination)) {
        detail::fail("cannot write \"{}\": it is not a regular file", path.string());
    }
    if (std::ranges::find(destinations_, destination) == destinations_.end()) {
        destinations_.push_back(destination);
    }
    std::ofstream file(staging_path(destination), std::ios::binary);
    file.write(reinterpret_cast<char const*>(contents.data()), static_cast<std::streamsize>(contents.size()));
    file.close();
    if (!file) {
        detail::fail("cannot write \"{}\": {}", path.string(), std::strerror(errno));
    }
    if (fs::exists(destination)) {
        fs::permissions(staging_path(destination), fs::status(destination).permissions());
    }
}

void staged_files::commit() {
    for (fs::path const& destination : destinations_) {
        fs::rename(staging_path(destination), destination);
    }
    destinations_.clear();
}

} // namespace kernelmill::client
