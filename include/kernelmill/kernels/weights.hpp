// Quantised weights on a device: packed from the formats that tools store, or from one of your own.
#pragma once

#include <kernelmill/define/building/dynamic.hpp>
#include <kernelmill/define/typed/functions.hpp>
#include <kernelmill/runtime/device.hpp>

#include <cstddef>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace kernelmill {

namespace detail {
struct weight_storage;
} // namespace detail

/// One of the arrays of a format: row by row, an element for each `block` places along k.
struct weight_plane {
    std::string name;
    element_type type{};
    int block = 1;
    /// Each row starts on a byte.
    std::vector<std::byte> bytes = {};
};

/// What a decoder computes a tile of weights from.
struct weight_values {
    /// The float to compute in, and to return.
    element_type type{};
    /// Each weight's place along k, a u32.
    dynamic::value place;
    std::vector<std::pair<std::string, dynamic::value>> planes;

    /// Throws if the format has no such plane.
    KERNELMILL_INLINE dynamic::value const& operator[](std::string_view name) const;
};

/// Any format, with its arrays apart. The first plane of 4 or 8 bits with a block of 1 is unpacked in registers.
struct weight_planes {
    std::int64_t n = 0;
    std::int64_t k = 0;
    std::vector<weight_plane> planes;
    dynamic::value (*decode)(weight_values const&) = nullptr;
    /// The plane that multiplies what `decode` gives, if any. That must then be exact in bf16, as a code less its zero
    /// point is.
    std::string scales = {};
    /// Of every product, applied to its sum.
    float factor = 1;
    /// A bound on the weights before that factor. Unless it shows that f16 holds them well, inputs of that type are
    /// multiplied in f32.
    double largest = std::numeric_limits<double>::max();
    /// If the planes hold the places along k in another order: the one at each of theirs.
    std::vector<std::int32_t> order = {};
};

enum class gguf_type : std::uint8_t { q4_0, q8_0, q4_k, q6_k, mxfp4 };

/// Each matrix has n rows of k weights, and its bytes are on the host, as the format's own tools store them.
struct gguf_weights {
    gguf_type type{};
    std::span<std::byte const> bytes;
    std::int64_t n = 0;
    std::int64_t k = 0;
};

/// The fields have the names of the checkpoint's tensors. A `group_size` of -1 stands for all of k.
struct gptq_weights {
    std::span<std::byte const> qweight;
    std::span<std::byte const> qzeros;
    std::span<std::byte const> scales;
    /// May be left out.
    std::span<std::byte const> g_idx = {};
    std::int64_t n = 0;
    std::int64_t k = 0;
    std::int64_t group_size = 128;
    element_type scale_type = element_type::f16;
    /// The checkpoint format "gptq_v2", whose zeros are stored as they are, and not less one.
    bool v2 = false;
};

struct awq_weights {
    std::span<std::byte const> qweight;
    std::span<std::byte const> qzeros;
    std::span<std::byte const> scales;
    std::int64_t n = 0;
    std::int64_t k = 0;
    std::int64_t group_size = 128;
    element_type scale_type = element_type::f16;
};

/// The format "pack-quantized", with 4 bits.
struct compressed_tensors_weights {
    std::span<std::byte const> weight_packed;
    std::span<std::byte const> weight_scale;
    /// These two may be left out.
    std::span<std::byte const> weight_zero_point = {};
    std::span<std::byte const> weight_g_idx = {};
    std::int64_t n = 0;
    std::int64_t k = 0;
    std::int64_t group_size = 128;
    element_type scale_type = element_type::bf16;
};

struct nvfp4_weights {
    std::span<std::byte const> weight_packed;
    std::span<std::byte const> weight_scale;
    /// It divides, as in compressed-tensors. ModelOpt's `weight_scale_2` is its reciprocal.
    float weight_global_scale = 1;
    std::int64_t n = 0;
    std::int64_t k = 0;
};

/// Each throws for arrays of the wrong size, and for a group size that does not fit.
KERNELMILL_INLINE weight_planes planes_of(gguf_weights const& stored);
KERNELMILL_INLINE weight_planes planes_of(gptq_weights const& stored);
KERNELMILL_INLINE weight_planes planes_of(awq_weights const& stored);
KERNELMILL_INLINE weight_planes planes_of(compressed_tensors_weights const& stored);
KERNELMILL_INLINE weight_planes planes_of(nvfp4_weights const& stored);
inline weight_planes planes_of(weight_planes stored) { return stored; }

/// A handle: copies share the memory, which never changes.
class packed_weights {
public:
    packed_weights() = default;
    /// One matrix for each group. They have the same shape and format.
    KERNELMILL_INLINE packed_weights(device const& where, std::span<weight_planes const> groups);

    explicit operator bool() const { return storage_ != nullptr; }
    KERNELMILL_INLINE std::int64_t groups() const;
    KERNELMILL_INLINE std::int64_t n() const;
    KERNELMILL_INLINE std::int64_t k() const;
    /// On the device.
    KERNELMILL_INLINE std::size_t bytes() const;

    friend detail::weight_storage const* storage_of(packed_weights const& weights) { return weights.storage_.get(); }

private:
    std::shared_ptr<detail::weight_storage const> storage_;
};

template <class Format>
    requires requires(Format const& stored) { planes_of(stored); }
packed_weights pack_weights(device const& where, Format const& stored) {
    weight_planes const planes = planes_of(stored);
    return {where, {&planes, 1}};
}

/// The matrices of a layer's experts.
template <class Format>
packed_weights pack_weights(device const& where, std::vector<Format> const& groups) {
    std::vector<weight_planes> all;
    all.reserve(groups.size());
    for (Format const& stored : groups) {
        all.push_back(planes_of(stored));
    }
    return {where, all};
}

} // namespace kernelmill

#ifdef KERNELMILL_WITH_DEFINITIONS
#include <kernelmill/kernels/weights/gguf.ipp>
#include <kernelmill/kernels/weights/int4.ipp>
#include <kernelmill/kernels/weights/storage.ipp>
#endif
