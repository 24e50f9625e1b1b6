// Runs other programs on code that the tests have generated.
#pragma once

#include <kernelmill/toolchain/assemble.hpp>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace kernelmill::test {

struct tool_result {
    bool succeeded = false;
    /// Both streams.
    std::string output;
};

/// A folder that lasts as long as this object, in which tools run.
class workbench {
public:
    workbench() : folder_((std::filesystem::temp_directory_path() / "kernelmill-XXXXXX").string()) {
        REQUIRE(mkdtemp(folder_.data()) != nullptr);
    }
    workbench(workbench const&) = delete;
    workbench& operator=(workbench const&) = delete;
    ~workbench() { std::filesystem::remove_all(folder_); }

    void write(std::string const& name, std::string_view contents) const {
        std::ofstream(folder_ + "/" + name, std::ios::binary) << contents;
    }

    void assemble(std::string const& name, std::string_view text, std::string_view processor) const {
        std::vector<std::byte> const object = detail::assemble(text, processor);
        write(name, {reinterpret_cast<char const*>(object.data()), object.size()});
    }

    tool_result run(std::string const& command) const {
        // NOLINTNEXTLINE(bugprone-command-processor): the commands are the tests' own
        std::FILE* const pipe = popen(fmt::format("cd '{}' && {} 2>&1", folder_, command).c_str(), "r");
        REQUIRE(pipe != nullptr);
        std::string output;
        for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) {
            output += static_cast<char>(letter);
        }
        return {pclose(pipe) == 0, output};
    }

private:
    std::string folder_;
};

inline std::vector<std::string> lines_of(std::string const& text) {
    std::vector<std::string> lines(1);
    for (char const letter : text) {
        if (letter == '\n') {
            lines.emplace_back();
        } else {
            lines.back() += letter;
        }
    }
    return lines;
}

} // namespace kernelmill::test
