// The host's side of a device's log: what kernels print, and where their checks fail.
#pragma once

#include <kernelmill/graph/messages.hpp>
#include <kernelmill/runtime/driver.hpp>
#include <kernelmill/support/callback.hpp>

namespace kernelmill::detail {

/// Every member may be called from any thread.
class message_log {
public:
    using printer = std::function<void(std::string_view)>;

    message_log() = default;
    message_log(message_log const&) = delete;
    message_log& operator=(message_log const&) = delete;
    KERNELMILL_INLINE ~message_log();

    /// Allocates it, the first time, and returns its address.
    KERNELMILL_INLINE std::uint64_t open(driver& owner);
    KERNELMILL_INLINE void add_sites(lean_vector<message_site> const& sites);
    KERNELMILL_INLINE void set_printer(printer wanted);

    /// Runs `launch`, waits for the device, and prints what was written, even if that fails.
    KERNELMILL_INLINE void print_after(callback launch);

    /// In words, or empty. It is told once.
    KERNELMILL_INLINE std::string take_failed_check();
    /// In a handler: throws its error again, with the check that caused it, if one did.
    [[noreturn]] KERNELMILL_INLINE void throw_with_failed_check(error const& failure);

private:
    using record = std::array<std::uint32_t, message_layout::words>;
    struct message {
        message_site const* site = nullptr;
        record words;
        std::size_t arrival = 0;
    };

    /// Those that are whole, by statement and then by index; and how many were written in all. The area is empty
    /// afterwards.
    KERNELMILL_INLINE std::pair<lean_vector<message>, std::uint32_t> take(message_layout area);
    KERNELMILL_INLINE void print_all();

    /// One call that prints has the log at a time.
    abandonable_mutex printing_;
    /// Guards the rest.
    abandonable_mutex mutex_;
    std::shared_ptr<driver> owner_;
    std::shared_ptr<std::byte> on_host_;
    std::uint64_t address_ = 0;
    lean_vector<message_site> sites_;
    printer printer_;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/message_log.ipp>
#endif
