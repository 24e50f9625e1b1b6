// The code that a device's kernels share: in memory, and its images in a store if the user has named one.
#pragma once

#include <kernelmill/generate/generator.hpp>
#include <kernelmill/runtime/driver.hpp>
#include <kernelmill/support/fork.hpp>

#include <list>
#include <mutex>

namespace kernelmill::detail {

struct compiled_code {
    program code;
    /// As in `kernel_source`.
    std::string image;
};

/// All that the code depends on.
struct code_request {
    target gpu{};
    code_key key;
    definition source;
};

/// All that an image depends on. With the text in place of what it was generated from, no image outlasts a change of
/// the generator.
struct image_request {
    target gpu{};
    std::string_view text;
    /// Empty if any will do.
    std::string assembler;
};

/// Its members may be called from any thread. What it cannot read or write is as if it were not there.
class code_store {
public:
    code_store() = default;
    code_store(code_store const&) = delete;
    code_store& operator=(code_store const&) = delete;
    virtual ~code_store() = default;

    /// Empty if there is none.
    virtual std::string find(image_request const& wanted) const = 0;
    virtual void keep(image_request const& wanted, std::string_view image) const = 0;
};

/// Every member may be called from any thread.
class shared_code {
public:
    struct answer {
        std::shared_ptr<compiled_code const> found;
        bool was_cached = true;
        double assemble_ms = 0;
    };

    explicit shared_code(std::size_t most_bytes = 64U << 20U) : most_bytes_(most_bytes) {}

    /// Of threads that ask for the same code at once, one generates it. A definition with a user's pass is generated
    /// each time, as a function cannot be compared.
    KERNELMILL_INLINE answer find_or_generate(definition const& source, code_key const& key,
                                              program_generator generator, driver const& user);
    KERNELMILL_INLINE void set_store(std::shared_ptr<code_store const> store);

private:
    struct entry {
        code_request wanted;
        /// Guarded by `mutex_`.
        std::size_t bytes = 0;
        /// Guards `made`.
        abandonable_mutex making;
        std::shared_ptr<compiled_code const> made;
    };

    KERNELMILL_INLINE answer with_image(program const& code, driver const& user);
    KERNELMILL_INLINE std::shared_ptr<entry> entry_for(code_request wanted);
    /// Drops those that were asked for longest ago, until the rest fit. Kernels keep the code that they have.
    KERNELMILL_INLINE void count_and_trim(entry& filled, std::size_t bytes);

    std::size_t most_bytes_;
    brief_mutex mutex_;
    /// The latest first.
    std::list<std::shared_ptr<entry>> entries_;
    std::shared_ptr<code_store const> store_;
};

} // namespace kernelmill::detail

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/runtime/caches/shared_code.ipp>
#endif
