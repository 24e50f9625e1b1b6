// Finds devices by name or by search, among the components that the program was built with.
#include <kernelmill/runtime/caches/device_cache.hpp>
#include <kernelmill/runtime/device.hpp>
#include <kernelmill/runtime/message_log.hpp>
#include <kernelmill/support/text.hpp>

#ifdef KERNELMILL_HAS_CUDA
#include <kernelmill/runtime/cuda/driver.hpp>
#endif
#ifdef KERNELMILL_HAS_HIP
#include <kernelmill/runtime/hip/driver.hpp>
#endif
#ifdef KERNELMILL_HAS_LLVM
#include <kernelmill/runtime/emulated/driver.hpp>
#endif

namespace kernelmill {
namespace detail {

/// The functions are null where the program was built without the component.
struct gpu_family {
    std::string_view name;
    int (*count)() = nullptr;
    std::shared_ptr<driver> (*open)(int index, std::optional<target> wanted) = nullptr;
};

inline constexpr std::array gpu_families{
#ifdef KERNELMILL_HAS_HIP
    gpu_family{"hip", count_hip_devices,
               [](int index, std::optional<target> wanted) {
                   if (wanted) {
                       fail("an AMD GPU runs only the code of its own target");
                   }
                   return open_hip(index);
               }},
#else
    gpu_family{"hip"},
#endif
#ifdef KERNELMILL_HAS_CUDA
    gpu_family{"cuda", count_cuda_devices, open_cuda},
#else
    gpu_family{"cuda"},
#endif
};

inline int count_gpus(gpu_family const& family) {
    if (family.count == nullptr) {
        fail("this program was built without kernelmill::{}", family.name);
    }
    int const count = family.count();
    if (count == 0) {
        fail("the runtime lists no device");
    }
    return count;
}

inline std::shared_ptr<driver> open_emulator_named([[maybe_unused]] std::string_view processor) {
#ifdef KERNELMILL_HAS_LLVM
    return open_emulator(parse_target(processor));
#else
    fail("this program was built without kernelmill::llvm, which the emulator needs");
#endif
}

inline std::shared_ptr<driver> open_named(std::string_view name) {
    std::size_t const colon = name.find(':');
    bool const bare = colon == std::string_view::npos;
    std::string const kind = normalized(name.substr(0, colon));
    std::string const which = bare ? "" : normalized(name.substr(colon + 1));
    if (kind == "emulator") {
        return open_emulator_named(bare ? name_of(target::gfx942) : which);
    }
    std::size_t const second = which.find(':');
    for (gpu_family const& family : gpu_families) {
        if (auto const index = bare ? 0 : decimal_number<int>(which.substr(0, second)); kind == family.name && index) {
            if (int const count = count_gpus(family); *index < 0 || *index >= count) {
                fail("the last is {}:{}", family.name, count - 1);
            }
            return family.open(*index, second == std::string::npos
                                           ? std::nullopt
                                           : std::optional{parse_target(which.substr(second + 1))});
        }
    }
    fail("a device is named like hip:0, cuda:0, cuda:0:sm_80 or emulator:gfx942");
}

/// Null if there is none, with a line in `reasons` for each runtime or GPU that was passed over.
inline std::shared_ptr<driver> open_first_gpu(std::string& reasons) {
    for (gpu_family const& family : gpu_families) {
        int count = 1;
        for (int index = 0; index < count; ++index) {
            try {
                count = count_gpus(family);
                return family.open(index, {});
            } catch (error const& refusal) {
                reasons += formatted("\n  {}:{}: {}", family.name, index, refusal.what());
            }
        }
    }
    return nullptr;
}

} // namespace detail

KERNELMILL_INLINE device::device(std::shared_ptr<detail::driver> driver)
    : driver_(std::move(driver)), cache_(std::make_shared<detail::device_cache>()) {}

KERNELMILL_INLINE void device::use_allocator(allocator lender) const {
    if (!lender.allocate != !lender.release) {
        detail::fail("an allocator needs both allocate and release");
    }
    driver_->set_lender(lender.allocate ? std::make_shared<allocator const>(std::move(lender)) : nullptr);
}

KERNELMILL_INLINE void device::waiting(detail::callback work) const {
    driver_->recordings.refuse_while_recording("a copy to or from the host, or a wait for the device");
    try {
        work();
    } catch (error const& failure) {
        cache_->entry<detail::message_log>().throw_with_failed_check(failure);
    }
}

KERNELMILL_INLINE std::string device::failed_check() const {
    return cache_->entry<detail::message_log>().take_failed_check();
}

KERNELMILL_INLINE void device::on_print(std::function<void(std::string_view)> printer) const {
    cache_->entry<detail::message_log>().set_printer(std::move(printer));
}

KERNELMILL_INLINE device open_device() {
    std::string reasons;
    if (auto found = detail::open_first_gpu(reasons)) {
        return device(std::move(found));
    }
    detail::fail("no usable GPU; open_device(allow_emulator) would fall back on the emulator{}", reasons);
}

KERNELMILL_INLINE device open_device(allow_emulator_t) {
    std::string reasons;
    if (auto found = detail::open_first_gpu(reasons)) {
        return device(std::move(found));
    }
    try {
        return device(detail::open_named("emulator"));
    } catch (error const& refusal) {
        detail::fail("no usable GPU, and no emulator{}\n  emulator: {}", reasons, refusal.what());
    }
}

KERNELMILL_INLINE device open_device(std::string_view name) {
    try {
        return device(detail::open_named(name));
    } catch (error const& refusal) {
        detail::fail("cannot open the device \"{}\": {}", name, refusal.what());
    }
}

} // namespace kernelmill
