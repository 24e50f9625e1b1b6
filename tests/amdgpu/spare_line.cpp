#include "spare_line.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

namespace kernelmill::test {
namespace {

bool has(std::string_view line, std::initializer_list<std::string_view> wanted) {
    return std::ranges::any_of(wanted, [&](std::string_view word) { return line.find(word) != std::string::npos; });
}

std::string_view first_with(auto const& begin, auto const& end, std::initializer_list<std::string_view> wanted) {
    auto const found = std::find_if(begin, end, [&](std::string_view line) { return has(line, wanted); });
    return found == end ? std::string_view{} : *found;
}

/// The numbers of the single SGPRs among the operands after the first.
std::vector<int> scalars_read_by(std::string_view line) {
    std::vector<int> numbers;
    for (std::size_t at = line.find(", s"); at != std::string::npos; at = line.find(", s", at + 1)) {
        if (int number = 0; std::from_chars(&line[at + 3], line.end(), number).ec == std::errc{}) {
            numbers.push_back(number);
        }
    }
    return numbers;
}

} // namespace

spare_line::spare_line(std::span<std::string const> lines, std::size_t place) : line_(lines[place]) {
    for (std::size_t at = 0; at < lines.size(); ++at) {
        if (at != place && !has(lines[at], {"km.op."})) {
            (at < place ? before_ : after_).emplace_back(lines[at]);
        }
    }
}

std::string_view spare_line::last_with(words wanted) const {
    return first_with(before_.rbegin(), before_.rend(), wanted);
}

std::string_view spare_line::next_with(words wanted) const { return first_with(after_.begin(), after_.end(), wanted); }

bool spare_line::follows_closely(std::string_view word, std::string_view counted, int most) const {
    auto const found = std::find_if(before_.rbegin(), before_.rend(), [&](auto line) { return has(line, {word}); });
    return found != before_.rend() &&
           std::count_if(before_.rbegin(), found, [&](auto line) { return line.starts_with(counted); }) < most;
}

std::string spare_line::surroundings() const {
    return fmt::format("{}\n>>{}\n{}",
                       fmt::join(std::span(before_).last(std::min<std::size_t>(before_.size(), 16)), "\n"), line_,
                       fmt::join(std::span(after_).first(8), "\n"));
}

// The emulator's race check follows what orders two accesses, and its counters what each wait proves, not the order in
// which things ran. So its silence on every path shows that something else does the work.
std::string_view spare_line::reason(sample_kernel const& sample) const {
    if (has(line_, {"s_wait_xcnt"})) {
        return reason_for_replay_wait();
    }
    if (has(line_, {"s_wait_alu"})) {
        return reason_for_alu_wait(sample);
    }
    if (has(line_, {"s_wait"})) {
        return reason_for_wait(sample);
    }
    if (has(line_, {"_nop"})) {
        return reason_for_padding(sample);
    }
    words const accesses_or_barrier{"\tds_", " lds", "tensor_load", "s_barrier", ".Lblock"};
    bool const has_twin =
        has(last_with(accesses_or_barrier), {"s_barrier"}) || has(next_with(accesses_or_barrier), {"s_barrier"});
    if (has_twin) {
        return "another barrier stands next to it, with no access to LDS between them";
    }
    bool const has_own_operand = sample.waves[0] == 1 || sample.waves[1] == 1;
    return has_own_operand && has(next_with(accesses_or_barrier), {" lds"})
               ? "up to the next barrier, each wave copies only over rows that no other reads"
               : "";
}

std::string_view spare_line::reason_for_replay_wait() const {
    std::string_view const last = last_with({"buffer_", "global_", "s_load", "s_barrier", "branch", "s_wait_loadcnt"});
    if (has(last, {"s_wait_loadcnt"}) && has(last_with({"buffer_", "global_"}), {"_load"}) &&
        has(last_with({"buffer_store", "global_store", "s_wait_storecnt"}), {"_store_"})) {
        return "a wait for loads has shown the access translated; LLVM does not rely on that while a store is "
               "unfinished";
    }
    if (has(last, {"buffer_load"})) {
        std::size_t const start = last.find(" v");
        std::string const as_address = fmt::format(",{},", last.substr(start, last.find(',') - start));
        auto const load = std::find(before_.rbegin(), before_.rend(), last);
        if (has(first_with(load + 1, before_.rend(), {"buffer_", "global_"}), {as_address})) {
            return "the last load overwrites the address of the one before, which LLVM takes as a wait for that one";
        }
    }
    return "";
}

std::string_view spare_line::reason_for_alu_wait(sample_kernel const& sample) const {
    if (!has(line_, {"sa_sdst"})) {
        auto const scalar = std::find_if(before_.rbegin(), before_.rend(), [](std::string_view line) {
            return line.starts_with("\ts_") && !scalars_read_by(line).empty();
        });
        bool const is_written_since = std::ranges::any_of(scalars_read_by(next_instruction()), [&](int number) {
            return !first_with(before_.rbegin(), scalar, {fmt::format("2 s{},", number)}).empty();
        });
        return is_written_since ? ""
                                : "a scalar instruction has waited for the vector unit, which LLVM does not rely on";
    }
    // A new value needs the wait only in a pair that the vector unit has read.
    auto const exposes_it = [&](std::string_view line) {
        return line.starts_with("\tv_") && std::ranges::any_of(scalars_read_by(line), [&](int exposed) {
                   return std::ranges::any_of(scalars_read_by(next_instruction()),
                                              [&](int number) { return number / 2 == exposed / 2; });
               });
    };
    bool const is_in_last_loop =
        std::ranges::count_if(after_, [](std::string_view line) { return has(line, {"s_cbranch_scc1"}); }) == 1;
    return sample.stages == 1 && is_in_last_loop && std::ranges::none_of(before_, exposes_it) &&
                   std::ranges::any_of(after_, exposes_it)
               ? "it serves a second trip of the loop over the last tiles, which with one stage no size takes"
               : "";
}

/// The steady loop may load that tile's registers in another order than the loop over the last tiles does.
bool spare_line::overwrites_prefetched_tile() const {
    auto const written = [](std::string_view line) {
        std::array<int, 2> run{-1, -2};
        if (std::size_t const start = line.find(' ');
            start != std::string::npos && line.substr(start).starts_with(" v")) {
            bool const is_run = line[start + 2] == '[';
            char const* const end = std::from_chars(&line[start + (is_run ? 3 : 2)], line.end(), run[0]).ptr;
            run[1] = run[0];
            if (is_run) {
                std::from_chars(end + 1, line.end(), run[1]);
            }
        }
        return run;
    };
    int const number = written(next_instruction())[0];
    auto const writer = std::find_if(before_.rbegin(), before_.rend(), [&](std::string_view line) {
        return written(line)[0] <= number && number <= written(line)[1];
    });
    return writer != before_.rend() && has(*writer, {"buffer_load"}) &&
           !first_with(before_.rbegin(), writer, {"s_cbranch_scc1"}).empty() && next_with({"s_cbranch_scc1"}).empty();
}

bool spare_line::repeats_unused_read() const {
    auto const end_of_loop = std::find_if(before_.rbegin(), before_.rend(), [](std::string_view line) {
        return has(line, {"s_cbranch_scc1", "ds_load", "v_wmma"});
    });
    std::string_view const read = first_with(end_of_loop, before_.rend(), {"\tds_", "v_wmma"});
    std::string_view const into = read.substr(0, read.find(',') + 1);
    return has(read, {"ds_load"}) && has(*end_of_loop, {"s_cbranch"}) && has(next_with({into, "v_wmma"}), {into});
}

std::string_view spare_line::reason_for_wait(sample_kernel const& sample) const {
    bool const awaits_lds = line_.ends_with("lgkmcnt(0)") || line_.ends_with("dscnt 0");
    bool const awaits_copies = has(line_, {"vmcnt", "tensorcnt"}) && !last_with({" lds", "tensor_load"}).empty();
    if (sample.stages > 2 && awaits_lds && has(next_instruction(), {"s_barrier"})) {
        return "it awaits an access to a slot that is not used again until after the next barrier";
    }
    if (awaits_lds && has(next_instruction(), {"s_barrier"})) {
        if (has(last_with({"\tds_", ".Lblock"}), {".Lblock"}) && has(last_with({"s_cbranch_scc1"}), {"s_cbranch"})) {
            return "it awaits reads that the loop before began, of a slot that is refilled only after the next barrier";
        }
    }
    if (line_ == "\ts_waitcnt lgkmcnt(0)" && has(after_.front(), {"s_cbranch", ".Lblock"})) {
        return "it retires a scalar load ahead of a loop, only so that LLVM's rule allows counted waits in the loop";
    }
    if (has(line_, {"lgkmcnt", "dscnt"}) && has(last_with({"\tds_", "s_load", "s_cbranch"}), {"s_cbranch"})) {
        return sample.waves == std::array{1, 1}
                   ? "it stands for a barrier, and the LDS accesses of a lone wave keep their order"
                   : "it serves a path from the steady loop past the last tiles, which no size takes";
    }
    if (has(line_, {"vmcnt(62)", "loadcnt 62"})) {
        return "it awaits a load with more after it than the counter holds, so that the last could not have issued";
    }
    if (std::string_view const load = next_instruction();
        has(line_, {"vmcnt"}) && has(load, {"buffer_load"}) && !has(load, {" lds"})) {
        std::size_t const start = load.find(" v");
        if (has(last_with({load.substr(start, load.find_first_of(":,") + 1 - start)}), {"buffer_load"})) {
            return "a load overwrites the registers of one that nothing reads, and loads land in order";
        }
    }
    if (has(line_, {"vmcnt", "loadcnt"}) && overwrites_prefetched_tile()) {
        return "it serves a path from the steady loop past the last tiles, which no size takes";
    }
    if (awaits_copies && has(next_instruction(), {"s_endpgm"})) {
        return "it awaits copies past the last tile, which nothing reads, so that none lands in LDS that was given up";
    }
    // The loop over the last tiles is the last loop, and is not unrolled.
    if (awaits_copies && has(next_with({"s_barrier", "\tds_"}), {"s_barrier"}) &&
        std::ranges::count_if(after_, [](std::string_view line) { return has(line, {"s_cbranch_scc1"}); }) == 1) {
        return "in the last tiles a slot is known only at run time, so the copies to every slot are awaited";
    }
    if (awaits_lds && has(next_instruction(), {"s_barrier"}) &&
        has(next_with({"ds_write", "ds_store", " lds", "tensor_load", "branch", ".Lblock", line_}), {line_})) {
        return "nothing is written to LDS before the same wait comes again";
    }
    if (has(line_, {"dscnt"}) && repeats_unused_read()) {
        return "a load overwrites the registers of one that nothing reads, and loads land in order";
    }
    return "";
}

std::string_view spare_line::reason_for_padding(sample_kernel const& sample) const {
    if (sample.type == element_type::f64 && follows_closely("v_mfma", "\t", 19)) {
        return "an f64 MFMA is still in flight, and the generator leaves the most that any use needs on any generation";
    }
    if (sample.gpu == target::gfx1250 && bits_of(sample.type) <= 8 && sample.type != element_type::i8 &&
        follows_closely("v_wmma", "\tv_", 9)) {
        return "a WMMA on small floats is still in flight, and the generator leaves the most that any format needs";
    }
    auto const label = std::find_if(before_.rbegin(), before_.rend(), [](auto line) { return line.starts_with('.'); });
    if (std::count_if(before_.rbegin(), label, [](auto line) { return has(line, {"\tv_"}); }) < 9 &&
        has(last_with({"v_wmma", "v_mfma", "branch"}), {"branch"})) {
        return "it serves a path from the steady loop past the last tiles, which no size takes";
    }
    return "";
}

} // namespace kernelmill::test
