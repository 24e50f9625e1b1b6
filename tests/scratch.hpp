// A directory that lasts as long as a test, and a process that is killed while it writes there.
#pragma once

#include <doctest/doctest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

namespace kernelmill::test {

class scratch {
public:
    scratch() { REQUIRE(mkdtemp(directory_.data()) != nullptr); }
    scratch(scratch const&) = delete;
    scratch& operator=(scratch const&) = delete;
    ~scratch() { std::filesystem::remove_all(directory_); }

    std::string path(std::string const& name = "") const { return directory_ + '/' + name; }

    std::string read(std::string const& name) const {
        std::ifstream file(path(name), std::ios::binary);
        return {std::istreambuf_iterator<char>(file), {}};
    }
    void write(std::string const& name, std::string const& contents) const {
        std::ofstream(path(name), std::ios::binary) << contents;
    }
    std::ptrdiff_t file_count() const {
        return std::distance(std::filesystem::recursive_directory_iterator(directory_), {});
    }

private:
    std::string directory_ = std::filesystem::temp_directory_path() / "kernelmill-XXXXXX";
};

/// `work` runs in a new process, which ends with 0 unless that throws.
pid_t start_process(auto work) {
    pid_t const child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        try {
            work();
        } catch (std::exception const&) {
            _exit(1);
        }
        _exit(0);
    }
    return child;
}

/// As `waitpid` gives it.
inline int status_of_process(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return status;
}

/// Whether a process that did `work` was killed, which happens once a file that it writes has so many bytes.
bool is_killed_writing(rlim_t bytes, auto work) {
    int const status = status_of_process(start_process([&] {
        rlimit const limit{bytes, bytes};
        setrlimit(RLIMIT_FSIZE, &limit);
        std::signal(SIGXFSZ, [](int /*signal*/) { std::raise(SIGKILL); });
        work();
    }));
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}

} // namespace kernelmill::test
