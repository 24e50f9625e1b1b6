// Runs one instruction under every check, and words what the checks find.
#include <kernelmill/emulator/machine/program.hpp>
#include <kernelmill/emulator/machine/wave.hpp>

#include <fmt/format.h>

#include <utility>

namespace kernelmill::emulator::detail {

KERNELMILL_INLINE void wave::start(std::uint64_t entry) {
    registers.vectors.resize(around_.code.kernel().descriptor.vector_registers);
    std::size_t const count = reg::first_vector + registers.vectors.size();
    architecture const& machine = around_.code.machine();
    has_interlocks_ = machine.has_interlocks();
    selecting_bits_ = machine.family == generation::cdna5 ? float_mode::upper_register_bits
                      : machine.is_rdna()                 ? 0
                                                          : float_mode::indexing_bit;
    registers.present = low_bits(machine.lanes());
    definedness_.reset(registers);
    counters_.reset(machine, count);
    entry_.reset(machine, around_.code.kernel().descriptor);
    if (has_interlocks_) {
        wave32_hazards_.reset(machine, count);
    } else {
        hazards_.reset(machine, count, around_.code.object().may_replay);
    }
    scratch_.reset(std::size_t{around_.scratch_bytes} * machine.lanes());
    current_ = next_ = &around_.code.at(entry);
    executed_ = 0;
    unwritten_words_.clear();
    guesses_.clear();
    knowledge_ = {};
    state = status::running;
}

KERNELMILL_INLINE void wave::preset(int index, std::uint32_t value) {
    registers.scalars[index] = value;
    definedness_.define(index);
}

KERNELMILL_INLINE void wave::preset(int index, lane_row const& values) {
    registers.row(index) = values;
    definedness_.define(index);
}

KERNELMILL_INLINE void wave::select_registers() {
    std::uint32_t const selecting = registers.scalars[reg::mode] & selecting_bits_;
    bool const indexes = selecting == float_mode::indexing_bit && current_->runs_on == unit::vector;
    std::uint32_t const used = current_->relative ? ~0U : indexes ? 0xf0ffU : 0;
    std::uint32_t const upper = current_->runs_on >= unit::vector ? selecting & float_mode::upper_register_bits : 0;
    if ((definedness_.doubt(registers, reg::m0, 0) & used) != 0) {
        report_undefined(reg::m0, std::nullopt, "picks a register");
    }
    if ((used | upper) != 0) {
        current_ = &around_.code.selected(current_->address, {registers.scalars[reg::m0] & used, upper >> 12U});
    }
}

KERNELMILL_INLINE void wave::step() {
    current_ = std::exchange(next_, nullptr);
    if (current_->relative || (registers.scalars[reg::mode] & selecting_bits_) != 0) [[unlikely]] {
        select_registers();
    }
    instruction const& now = *current_;
    ++executed_;
    if (observer() != nullptr) [[unlikely]] {
        observer()->on_instruction(number_, now);
    }
    check_counters();
    check_hazards();
    if (!entry_.is_over()) [[unlikely]] {
        check_erratum(entry_.issue(now));
    }
    if (!now.meets.what.empty()) [[unlikely]] {
        check_erratum(now.meets);
    }
    if (now.compute) {
        definedness_.compute(registers, now);
        for (int const index : {reg::exec, reg::exec + 1, reg::mode}) {
            require_defined(index, all_lanes, "controls the wave");
        }
    } else {
        lane_mask const lanes =
            now.runs_on == unit::vector_memory || now.runs_on == unit::lds ? registers.exec() : all_lanes;
        for (register_use const& use : now.reads) {
            for (int index = use.first; use.purpose == role::steering && index < use.end(); ++index) {
                require_defined(index, lanes,
                                now.runs_on == unit::control ? "decides this branch" : "makes this address");
            }
        }
        now.perform(*this);
    }
    if (next_ == nullptr && state != status::ended) {
        next_ = &around_.code.at(now.address + now.size, now.following);
    }
}

inline std::string wait_needed(queue stream, std::uint64_t younger, architecture const& machine) {
    if (machine.has_split_counters()) {
        return fmt::format("s_wait_{} {}", std::ranges::find(split_counters, stream, &split_counter::stream)->name,
                           stream == queue::scalar_memory ? 0 : younger);
    }
    switch (stream) {
    case queue::vector_memory: return fmt::format("s_waitcnt vmcnt({})", younger);
    case queue::lds: return fmt::format("s_waitcnt lgkmcnt({})", younger);
    case queue::flat: return "s_waitcnt vmcnt(0) lgkmcnt(0)";
    default: return "s_waitcnt lgkmcnt(0)";
    }
}

KERNELMILL_INLINE void wave::check_counters() {
    if (auto const conflict = counters_.check(*current_); conflict && !is_noted(finding_kind::load_in_flight))
        [[unlikely]] {
        report(
            {finding_kind::load_in_flight,
             fmt::format("{} is {} while {} is in flight; it needs {}", around_.code.name_of(conflict->register_index),
                         conflict->overwrites ? "overwritten" : "read", around_.code.cite(*conflict->load),
                         wait_needed(conflict->stream, conflict->younger, around_.code.machine()))});
    }
    if (current_->waits_in != queue::none) {
        counters_.issue(*current_);
        finish_lds_accesses();
    }
}

KERNELMILL_INLINE void wave::check_hazards() {
    auto const lack =
        has_interlocks_ ? wave32_hazards_.issue(*current_, {registers.scalars[reg::mode]}) : hazards_.issue(*current_);
    if (!lack) [[likely]] {
        return;
    }
    bool const only_warn = lack->disputed && is_lenient();
    if (is_noted(only_warn ? std::nullopt : std::optional(finding_kind::missing_wait_states))) {
        return;
    }
    std::string const needed =
        lack->wait.empty() ? fmt::format("{} {}", lack->needed,
                                         has_interlocks_ ? "vector instructions, such as v_nop," : "wait states")
                           : std::string(lack->wait);
    fault const found{
        only_warn ? finding_kind::disputed : finding_kind::missing_wait_states,
        fmt::format("{}{} must follow {}{}{}", lack->disputed ? "by some sources " : "", needed,
                    around_.code.cite(*lack->earlier),
                    lack->register_index < 0 ? "" : " because of " + around_.code.name_of(lack->register_index),
                    lack->wait.empty() ? fmt::format(", and only {} do", lack->found) : "")};
    only_warn ? warn(found) : report(found);
}

KERNELMILL_INLINE void wave::check_erratum(erratum const& met) const {
    bool const only_warn = met.disputed && is_lenient();
    if (met.what.empty() || is_noted(only_warn ? std::nullopt : std::optional(finding_kind::erratum))) {
        return;
    }
    fault const found{only_warn ? finding_kind::disputed : finding_kind::erratum,
                      fmt::format("{}{}", met.disputed ? "by some sources " : "", met.what)};
    only_warn ? warn(found) : report(found);
}

/// Generated code has to be right under every reading; other producers may know better than the strictest source.
KERNELMILL_INLINE bool wave::is_lenient() const {
    return around_.code.object().operations.empty() || around_.tolerate_disputed;
}

KERNELMILL_INLINE void wave::dispute(fault const& found) { around_.tolerate_disputed ? warn(found) : report(found); }

KERNELMILL_INLINE void wave::warn(fault const& found) const {
    if (around_.noted.emplace(current_->address, std::nullopt).second) {
        around_.note(*this, found, true);
    }
}

KERNELMILL_INLINE void wave::report(fault const& found) const {
    if (!around_.collects_findings) {
        raise_fault(found);
    }
    if (around_.noted.emplace(current_->address, found.kind).second) {
        around_.note(*this, found, false);
    }
}

KERNELMILL_INLINE void wave::jump(std::uint64_t address) { next_ = &around_.code.at(address, current_->last_target); }

KERNELMILL_INLINE void wave::wait(int vmcnt, int lgkmcnt) {
    counters_.wait(vmcnt, lgkmcnt);
    finish_lds_accesses();
}

KERNELMILL_INLINE void wave::wait(queue stream, int left) {
    if (stream != queue::scalar_memory || left == 0) {
        counters_.finish_all_but(stream, left);
        wave32_hazards_.wait(stream, left);
        around_.shared.finish(number_, stream, counters_.finished(stream));
    }
}

KERNELMILL_INLINE void wave::wait_for_all() {
    wait(0, 0);
    for (split_counter const& counter : split_counters) {
        wait(counter.stream, 0);
    }
}

KERNELMILL_INLINE void wave::signal_barrier() {
    if (around_.shared.has_signalled(number_)) {
        raise_fault(
            {finding_kind::barrier_not_reached, "the wave signals the barrier again without having waited for it"});
    }
    around_.shared.signal_barrier(number_);
}

KERNELMILL_INLINE void wave::await_barrier() {
    if (!around_.shared.has_signalled(number_)) {
        raise_fault({finding_kind::barrier_not_reached, "the wave waits for a barrier that it has not signalled"});
    }
    state = status::at_barrier;
}

KERNELMILL_INLINE void wave::finish_lds_accesses() {
    around_.shared.finish(number_, queue::lds, counters_.finished(queue::lds));
    around_.shared.finish(number_, queue::vector_memory, counters_.finished(queue::vector_memory));
    around_.shared.finish(number_, queue::flat, counters_.flat_finished_with_lds());
}

KERNELMILL_INLINE void wave::report_undefined(int index, std::optional<int> lane, std::string_view purpose) const {
    if (is_noted(finding_kind::never_written)) {
        return;
    }
    auto const [reader, source] = definedness_.origin_of(index);
    std::string const cause =
        reader == nullptr ? "was never written"
        : source < 0 ? fmt::format("depends on memory that was never written, read by {}", around_.code.cite(*reader))
                     : fmt::format("depends on {}, which was never written when {} read it",
                                   around_.code.name_of(source), around_.code.cite(*reader));
    report(
        {finding_kind::never_written, fmt::format("{} {}, but {}", around_.code.name_of(index), purpose, cause), lane});
}

KERNELMILL_INLINE void wave::require_defined(int index, lane_mask lanes, std::string_view purpose) const {
    for_each_lane(definedness_.doubted(index) ? lanes : 0, [&](int lane) {
        if (definedness_.doubt(registers, index, lane) != 0) {
            report_undefined(index, index >= reg::first_vector ? std::optional(lane) : std::nullopt, purpose);
        }
    });
}

KERNELMILL_INLINE void wave::require_defined(operand const& source, transfer const& data, int lane, int bytes) const {
    for (int word = 0; 4 * word < bytes; ++word) {
        if ((data.doubts[lane][word] & low_bits(8 * (bytes - 4 * word))) != 0) {
            report_undefined(source.first + word, lane, "is stored");
        }
    }
}

KERNELMILL_INLINE transfer wave::gather(operand const& source) const {
    transfer data;
    if (!source.is_constant()) {
        data.values = by_lane(std::span(&registers.row(source.first), source.count));
    }
    for (int word = 0; word < source.count; ++word) {
        int const index = source.first + word;
        for_each_lane(definedness_.doubted(index) ? all_lanes : 0, [&](int lane) {
            data.doubts[lane][word] = definedness_.doubt(registers, index, lane);
            data.doubted = true;
        });
    }
    return data;
}

KERNELMILL_INLINE void wave::scatter(operand const& destination, transfer const& data, lane_mask lanes) {
    if (destination.is_constant()) {
        return;
    }
    auto const values = by_register(data.values);
    if (lanes == registers.present && !data.doubted) {
        for (int word = 0; word < destination.count; ++word) {
            preset(destination.first + word, values[word]);
        }
        return;
    }
    auto const doubts = by_register(data.doubts);
    for (int word = 0; word < destination.count; ++word) {
        definedness_.load(registers, destination.first + word, values[word], doubts[word], lanes, *current_);
    }
}

KERNELMILL_INLINE void wave::load_scalar(int index, std::uint32_t value, std::uint32_t doubt) {
    registers.scalars[index] = value;
    definedness_.doubt_scalar(registers, index, doubt, *current_);
}

KERNELMILL_INLINE void wave::find_allocation(std::uint64_t address, std::uint64_t bytes, std::optional<int> lane) {
    last_allocation_ = around_.global.find(address, bytes);
    if (last_allocation_ == nullptr) {
        raise_fault({finding_kind::out_of_bounds, around_.global.describe_miss(address, bytes), lane, address});
    }
}

KERNELMILL_INLINE void wave::require_written_back(std::uint64_t address, std::uint64_t bytes, std::optional<int> lane,
                                                  std::string_view need) const {
    auto const word = unwritten_words_.lower_bound(address / 4 * 4);
    if (word != unwritten_words_.end() && word->first < address + bytes) {
        report({finding_kind::not_written_back,
                fmt::format("{}, and no s_dcache_wb has followed {}", need, around_.code.cite(*word->second)), lane,
                word->first});
    }
}

KERNELMILL_INLINE tracked_bytes& wave::access_lds(lds_access::kind use, lane_row const& addresses, lane_mask lanes,
                                                  int bytes, transfer const* written) {
    queue const stream = current_->counts_as_lds ? queue::lds : current_->waits_in;
    lds_access access{use, bytes, lanes, addresses, number_, stream, counters_.issued(stream)};
    if (lanes != 0) {
        access.zones = around_.shared.check_bounds(access);
        try {
            around_.shared.check_order(access, written);
        } catch (fault const& found) {
            report(found);
        }
        around_.shared.begin(access);
    }
    if (observer() != nullptr) [[unlikely]] {
        observer()->on_lds(access);
    }
    return around_.shared.contents;
}

KERNELMILL_INLINE tracked_bytes& wave::access_scratch(lane_row& addresses, lane_mask lanes, int bytes) {
    for_each_lane(lanes, [&](int lane) {
        if (std::uint64_t{addresses[lane]} + bytes > around_.scratch_bytes) {
            raise_fault({finding_kind::out_of_bounds,
                         fmt::format("{} bytes at scratch address {} are outside the lane's {} bytes of scratch", bytes,
                                     addresses[lane], around_.scratch_bytes),
                         lane, addresses[lane]});
        }
        addresses[lane] += lane * around_.scratch_bytes;
    });
    return scratch_;
}

KERNELMILL_INLINE void require_aligned(std::uint64_t address, int alignment, std::optional<int> lane) {
    if (address % alignment != 0) {
        raise_fault({finding_kind::misaligned,
                     fmt::format("this instruction needs an address aligned to {} bytes", alignment), lane, address});
    }
}

} // namespace kernelmill::emulator::detail
