// Packed weights, and the operators that may take them.
#pragma once

#include "call.hpp"

#include <kernelmill/kernels/experts.hpp>
#include <kernelmill/kernels/grouped_gemm.hpp>
#include <kernelmill/kernels/linear.hpp>

#include <unordered_map>

namespace kernelmill::python {

/// PyTorch's operators take no object of ours, so they get a number that is never used again. The GIL guards the list.
class numbered_weights {
public:
    numbered_weights(torch_device const& where, std::vector<weight_planes> const& groups)
        : weights_(where.opened, groups), index_(where.index) {
        static std::int64_t made = 0;
        living().emplace(number_ = ++made, this);
    }
    numbered_weights(numbered_weights const&) = delete;
    numbered_weights& operator=(numbered_weights const&) = delete;
    ~numbered_weights() { living().erase(number_); }

    std::int64_t number() const { return number_; }
    std::size_t bytes() const { return weights_.bytes(); }

    static packed_weights find(call& now, std::string_view name, nb::handle number) {
        auto const found = living().find(now.option<std::int64_t>(number));
        if (found == living().end()) {
            fail("the packed weights {} no longer exist; keep them for as long as they are used", name);
        }
        now.check_device(name, found->second->index_);
        return found->second->weights_;
    }

private:
    static std::unordered_map<std::int64_t, numbered_weights const*>& living() {
        static std::unordered_map<std::int64_t, numbered_weights const*> all;
        return all;
    }

    packed_weights weights_;
    int index_;
    std::int64_t number_ = 0;
};

/// The arrays of one matrix, in the order of its format's struct. Each is a contiguous tensor on the CPU, or None.
class stored_arrays {
public:
    explicit stored_arrays(nb::list const& given) {
        for (nb::handle const array : given) {
            all_.emplace_back("an array of the weights", array);
        }
    }

    std::span<std::byte const> operator[](std::size_t at) const { return all_.at(at).bytes(); }
    /// For an array whose bytes mean something else in another type.
    std::span<std::byte const> of_type(std::size_t at, std::string_view name, element_type wanted) const {
        if (!(*this)[at].empty() && type(at) != wanted) {
            fail("{} is {}; it must be {}", name, name_of(type(at)), name_of(wanted));
        }
        return (*this)[at];
    }
    std::span<std::byte const> words(std::size_t at, std::string_view name) const {
        return of_type(at, name, element_type::i32);
    }
    element_type type(std::size_t at) const { return all_.at(at).type; }

private:
    std::vector<tensor> all_;
};

inline weight_planes gguf_planes(nb::list const& given, std::int64_t n, std::int64_t k, std::string_view type) {
    static constexpr std::array<std::string_view, 5> names{"q4_0", "q8_0", "q4_k", "q6_k", "mxfp4"};
    return planes_of(
        gguf_weights{enumerator_named<gguf_type>("GGUF type", names, type), stored_arrays(given)[0], n, k});
}

inline weight_planes gptq_planes(nb::list const& given, std::int64_t n, std::int64_t k, std::int64_t group, bool v2) {
    stored_arrays const arrays(given);
    return planes_of(gptq_weights{arrays.words(0, "qweight"), arrays.words(1, "qzeros"), arrays[2],
                                  arrays.words(3, "g_idx"), n, k, group, arrays.type(2), v2});
}

inline weight_planes awq_planes(nb::list const& given, std::int64_t n, std::int64_t k, std::int64_t group) {
    stored_arrays const arrays(given);
    return planes_of(
        awq_weights{arrays.words(0, "qweight"), arrays.words(1, "qzeros"), arrays[2], n, k, group, arrays.type(2)});
}

inline weight_planes compressed_planes(nb::list const& given, std::int64_t n, std::int64_t k, std::int64_t group) {
    stored_arrays const arrays(given);
    return planes_of(compressed_tensors_weights{arrays.words(0, "weight_packed"), arrays[1],
                                                arrays.words(2, "weight_zero_point"), arrays.words(3, "weight_g_idx"),
                                                n, k, group, arrays.type(1)});
}

inline weight_planes nvfp4_planes(nb::list const& given, std::int64_t n, std::int64_t k) {
    stored_arrays const arrays(given);
    return planes_of(nvfp4_weights{arrays[0], arrays.of_type(1, "weight_scale", element_type::e4m3),
                                   nb::cast<float>(given[2].attr("item")()), n, k});
}

/// From a tensor, or else from the number of packed weights.
inline matrix_operand matrices_of(call& now, std::string_view name, nb::handle plain, nb::handle number) {
    return plain.is_none() ? matrix_operand(numbered_weights::find(now, name, number))
                           : matrix_operand(now.read(tensor(name, plain)));
}

inline void run_packed_linear(call& now) {
    auto const [x, number, n, bias, out_dtype, schedule] = now.arguments<6>();
    tensor const rows = tensor("x", x).as_rows();
    linear_operands const operands{now.read(rows), numbered_weights::find(now, "weight", number),
                                   now.write(now.next_output("y").as_rows()), now.input("bias", bias)};
    now.run(linear, prepare_linear, linear_options{now.schedule(schedule)}, operands);
}

inline void run_grouped_gemm(call& now) {
    auto const [x, w, number, n, ends, x_scales, w_scales, scale_block, out_dtype, schedule] = now.arguments<10>();
    grouped_gemm_operands const operands{
        now.input("x", x), matrices_of(now, "w", w, number), now.input("ends", ends),
        now.output("y"),   now.input("x_scales", x_scales),  now.input("w_scales", w_scales)};
    now.run(grouped_gemm, prepare_grouped_gemm,
            grouped_gemm_options{now.option<std::int64_t>(scale_block), now.schedule(schedule)}, operands);
}

inline void run_experts(call& now) {
    auto const [x, gate, gate_number, up, up_number, down, down_number, logits, choices, weights, top, normalize, n,
                schedule] = now.arguments<14>();
    experts_operands const operands{now.input("x", x),
                                    now.input("logits", logits),
                                    matrices_of(now, "gate", gate, gate_number),
                                    matrices_of(now, "up", up, up_number),
                                    matrices_of(now, "down", down, down_number),
                                    now.output("y"),
                                    now.input("choices", choices),
                                    now.input("weights", weights)};
    now.run(experts, prepare_experts,
            experts_options{now.option<std::int64_t>(top), now.option<bool>(normalize), now.schedule(schedule)},
            operands);
}

} // namespace kernelmill::python
