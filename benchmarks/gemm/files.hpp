// Reading operands, and writing a set of files so that a failure leaves each of them as it was.
#pragma once

#include "host_matrix.hpp"

#include <filesystem>

namespace kernelmill::client {

/// Throws unless the file has exactly the matrix's length.
void load_operand(std::string_view name, std::string const& path, host_matrix& matrix);

class staged_files {
public:
    staged_files() = default;
    staged_files(staged_files const&) = delete;
    staged_files& operator=(staged_files const&) = delete;
    ~staged_files();

    /// Writes beside `path`, under another name. Staging a path again replaces what was staged.
    void stage(std::filesystem::path const& path, std::span<std::byte const> contents);
    /// Gives every staged file its name.
    void commit();
    /// How many different files are staged.
    std::size_t size() const { return destinations_.size(); }

private:
    std::vector<std::filesystem::path> destinations_;
};

} // namespace kernelmill::client
