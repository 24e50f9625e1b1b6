// The schedules that were tuned for a device, by the text of their problems, and the file that keeps them.
#pragma once

#include <kernelmill/runtime/caches/tuned_schedules.hpp>
#include <kernelmill/runtime/device.hpp>
#include <kernelmill/support/fork.hpp>

#include <deque>
#include <map>
#include <optional>

namespace kernelmill::detail {

/// It stays text until a call needs it, so that it costs little, and a mistake in it stops no other problem.
struct tuned_schedule {
    std::string text;
    /// Of the tuning file that it was read from, counted from 1; 0 if the tuner has just found it.
    int line = 0;
    std::string path = {};
};

/// What calls get for the text of a tuned schedule.
KERNELMILL_INLINE schedule served_schedule(std::string_view tuned);

/// Such as "kernel softmax: x=f32[64x4096], y=f32[64x4096]".
KERNELMILL_INLINE std::string problem_text(tuning_problem const& problem);
/// Whether it is of that form, and not a GEMM's.
KERNELMILL_INLINE bool names_kernel(std::string_view problem);
/// The same for all the ways to type one.
KERNELMILL_INLINE std::string spell_kernel_problem(std::string_view text);

class tuned_store final : public tuned_schedules {
public:
    KERNELMILL_INLINE static tuned_store& of(device const& where);

    KERNELMILL_INLINE tuned_entry const* find(tuning_problem const& problem) override;
    KERNELMILL_INLINE std::optional<tuned_schedule> written_for(std::string_view problem);
    KERNELMILL_INLINE static void set(device const& where, std::string_view problem, tuned_schedule best);

    /// Empty if there is no file.
    KERNELMILL_INLINE std::string path();
    KERNELMILL_INLINE void set_path(std::string path);

private:
    struct known {
        tuned_schedule written;
        /// Null until it is used.
        tuned_entry const* read = nullptr;
    };

    brief_mutex mutex_;
    std::map<std::string, known, std::less<>> by_problem_;
    std::deque<tuned_entry> entries_;
    std::string path_;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/tuning/tuned_store.ipp>
#endif
