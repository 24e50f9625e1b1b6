// Why a kernel may still be right without one of its waits, wait states or barriers, or with a weaker one.
#pragma once

#include "samples.hpp"

#include <initializer_list>
#include <span>
#include <string>

namespace kernelmill::test {

class spare_line {
public:
    spare_line(std::span<std::string const> lines, std::size_t place);

    /// Empty if none is known. Each was found by reading the code around a survivor.
    std::string_view reason(sample_kernel const& sample) const;
    std::string surroundings() const;

private:
    using words = std::initializer_list<std::string_view>;

    std::string_view reason_for_replay_wait() const;
    std::string_view reason_for_alu_wait(sample_kernel const& sample) const;
    std::string_view reason_for_wait(sample_kernel const& sample) const;
    std::string_view reason_for_padding(sample_kernel const& sample) const;

    /// Whether, after the last loop, the next instruction is the first to write a register that the loop loaded.
    bool overwrites_prefetched_tile() const;
    /// Whether the loop before ends with a read of LDS for a further trip, which is made again before any use.
    bool repeats_unused_read() const;

    /// Of the lines before this one, the nearest that has any of the words; empty if none does.
    std::string_view last_with(words wanted) const;
    std::string_view next_with(words wanted) const;
    std::string_view next_instruction() const { return next_with({"\t"}); }
    /// Whether an earlier line has `word`, with fewer than `most` after it that start with `counted`.
    bool follows_closely(std::string_view word, std::string_view counted, int most) const;

    /// Instructions and the labels of blocks.
    std::vector<std::string_view> before_;
    std::string_view line_;
    std::vector<std::string_view> after_;
};

} // namespace kernelmill::test
