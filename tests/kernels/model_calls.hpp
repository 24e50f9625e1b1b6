// Calls of the ready-made kernels at the sizes of real models, on a driver that runs nothing.
#pragma once

#include "warm_launch/counting_driver.hpp"
#include "weight_case.hpp"

#include <kernelmill/kernelmill.hpp>
#include <kernelmill/kernels.hpp>

#include <fmt/format.h>

#include <deque>

namespace kernelmill::test {

class model_calls {
public:
    struct named_call {
        std::string name;
        std::function<program()> prepare;
    };

    explicit model_calls(target gpu) : driver(std::make_shared<counting_driver>(gpu)) {
        add_products();
        for (int const depth : {64, 96, 128, 256}) {
            add_prefill(depth);
            add_decoding(depth);
        }
        add_linear_layers();
        add_experts();
    }

    std::shared_ptr<counting_driver> driver;
    std::vector<named_call> all;

private:
    using enum element_type;

    buffer<std::byte>& memory() { return memory_.emplace_back(device_.allocate<std::byte>(std::size_t{1} << 32U)); }
    view<any_type> tensor(element_type type, std::vector<std::int64_t> const& extents) {
        return {type, memory(), extents};
    }

    void add_product(gemm_problem const& problem) {
        // Before sm_89, only products with block scales take fp8.
        if (problem.a_type == e4m3 && problem.scale_a == scale_mode::none && driver->identity().gpu < target::sm_89) {
            return;
        }
        all.push_back({fmt::format("gemm {} {}x{}x{} {}{}{}", name_of(*problem.a_type), problem.m, problem.n, problem.k,
                                   problem.transpose_a ? 'T' : 'N', problem.transpose_b ? 'T' : 'N',
                                   problem.scale_a != scale_mode::none ? ", scaled" : ""),
                       [this, problem] {
                           gemm_operands operands{.a = memory(), .b = memory(), .d = memory()};
                           if (problem.scale_a != scale_mode::none) {
                               operands.scale_a = memory();
                               operands.scale_b = memory();
                           }
                           return prepare_gemm(device_, problem, operands);
                       }});
    }

    void add_products() {
        for (auto const& [m, n, k] : {std::array{4096, 4096, 4096},
                                      {2048, 2048, 2048},
                                      {1024, 1024, 1024},
                                      {14336, 128, 4096},
                                      {4096, 16, 4096},
                                      {256, 256, 32768},
                                      {4095, 4095, 4095},
                                      {4097, 3, 4097}}) {
            for (auto const& [input, output] :
                 {std::pair{bf16, bf16}, {f16, f16}, {f32, f32}, {f64, f64}, {i8, i32}, {e4m3, bf16}}) {
                for (int layout = 0; layout < 4; ++layout) {
                    add_product({.m = m,
                                 .n = n,
                                 .k = k,
                                 .transpose_a = layout < 2,
                                 .transpose_b = layout % 2 != 0,
                                 .a_type = input,
                                 .d_type = output});
                }
            }
            add_product({.m = m,
                         .n = n,
                         .k = k,
                         .transpose_a = true,
                         .a_type = e4m3,
                         .d_type = bf16,
                         .scale_a = scale_mode::block_128x128,
                         .scale_b = scale_mode::block_128});
        }
    }

    void add_attention(std::string const& name, attention_operands const& operands, attention_options const& options) {
        all.push_back({name, [this, operands, options] { return prepare_attention(device_, operands, options); }});
    }

    void add_prefill(int depth) {
        auto const heads = [&](int count) { return tensor(bf16, {1, 4096, count, depth}); };
        attention_operands const plain{.q = heads(32), .k = heads(8), .v = heads(8), .out = heads(32)};
        auto const name = [depth](char const* kind) { return fmt::format("attention of depth {}, {}", depth, kind); };
        add_attention(name("full"), plain, {});
        add_attention(name("causal"), plain, {.causal = true});
        add_attention(name("window"), plain, {.causal = true, .window = 1024});
        add_attention(name("soft cap"), plain, {.causal = true, .soft_cap = 50});
        attention_operands other = plain;
        other.lse = tensor(f32, {1, 4096, 32});
        add_attention(name("lse"), other, {.causal = true});
        other = plain;
        other.query_starts = other.key_starts = tensor(i32, {9});
        add_attention(name("ragged"), other, {.causal = true});
    }

    void add_decoding(int depth) {
        for (element_type const cache : {bf16, e4m3}) {
            for (auto const& [batch, queries] : {std::pair{1, 1}, {32, 1}, {2, 512}}) {
                std::string const name = fmt::format("attention of depth {}, {} x {} queries, {} cache", depth, batch,
                                                     queries, name_of(cache));
                auto const heads = [&, batch = batch, queries = queries] {
                    return tensor(bf16, {batch, queries, 32, depth});
                };
                attention_operands operands{.q = heads(),
                                            .k = tensor(cache, {batch, 4096, 8, depth}),
                                            .v = tensor(cache, {batch, 4096, 8, depth}),
                                            .out = heads()};
                add_attention(name, operands, {.causal = true});
                operands.k = tensor(cache, {8192, 16, 8, depth});
                operands.v = tensor(cache, {8192, 16, 8, depth});
                operands.key_lengths = tensor(i32, {batch});
                operands.pages = tensor(i32, {batch, 256});
                add_attention(name + " in pages", operands, {.causal = true});
            }
        }
    }

    void add_linear_layers() {
        for (int form = 0; form < weight_forms; ++form) {
            for (int const rows : {1, 64, 4096}) {
                for (bool const gated : {false, true}) {
                    all.push_back(
                        {fmt::format("linear of form {}, {} rows{}", form, rows, gated ? ", gated" : ""), [=, this] {
                             linear_operands operands{tensor(bf16, {rows, 2048}), packed(form),
                                                      tensor(bf16, {rows, 2048})};
                             operands.up = gated ? packed(form) : matrix_operand{};
                             return prepare_linear(device_, operands);
                         }});
                }
            }
        }
    }

    packed_weights const& packed(int form) {
        std::mt19937 random(1);
        packed_weights& made = packed_.at(form);
        return made = made ? made
                           : pack_weights(device_,
                                          weight_case(static_cast<weight_form>(form), 2048, 2048, random).planes());
    }

    void add_experts() {
        for (int const rows : {32, 1024, 8192}) {
            all.push_back({fmt::format("grouped_gemm of {} rows", rows), [=, this] {
                               return prepare_grouped_gemm(device_,
                                                           {tensor(bf16, {rows, 4096}), tensor(bf16, {8, 4096, 4096}),
                                                            tensor(i32, {8}), tensor(bf16, {rows, 4096})});
                           }});
            all.push_back({fmt::format("grouped_gemm of {} rows, scaled", rows), [=, this] {
                               return prepare_grouped_gemm(device_,
                                                           {tensor(e4m3, {rows, 2048}), tensor(e4m3, {8, 1024, 2048}),
                                                            tensor(i32, {8}), tensor(bf16, {rows, 1024}),
                                                            tensor(f32, {rows, 16}), tensor(f32, {8, 8, 16})});
                           }});
            all.push_back({fmt::format("experts of {} tokens", rows), [=, this] {
                               return prepare_experts(device_,
                                                      {tensor(bf16, {rows, 2048}), tensor(f32, {rows, 128}),
                                                       tensor(bf16, {128, 768, 2048}), tensor(bf16, {128, 768, 2048}),
                                                       tensor(bf16, {128, 2048, 768}), tensor(bf16, {rows, 2048})},
                                                      {.top = 8});
                           }});
        }
        all.push_back({"sample", [this] {
                           return prepare_sample(device_, {tensor(f32, {64, 151936}), tensor(i32, {64})},
                                                 {.top_k = 50, .top_p = 0.9});
                       }});
    }

    device device_{driver};
    std::deque<buffer<std::byte>> memory_;
    std::array<packed_weights, weight_forms> packed_;
};

} // namespace kernelmill::test
