// One product by NVIDIA's library: cublasGemmEx for inputs of 16 bits or more, and for 8-bit ones cublasLtMatmul with
// its heuristic's first choice. Both have their default settings, so cuBLAS may add the parts of a split sum in 16
// bits.
#pragma once

#include <kernelmill/blas/gemm_layout.hpp>
#include <kernelmill/runtime/device.hpp>

#include <cublasLt.h>
#include <cublas_v2.h>

#include <functional>

namespace kernelmill::benchmark {

inline void check(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS) {
        detail::fail("{}", cublasGetStatusString(status));
    }
}

class cublas_library {
public:
    explicit cublas_library(device const& where, cublasMath_t mode = CUBLAS_DEFAULT_MATH)
        : workspace_(where.allocate<std::byte>(32U << 20U)) {
        check(cublasSetMathMode(handle_.get(), mode));
        // What NVIDIA recommends for Hopper.
        check(cublasSetWorkspace(handle_.get(), workspace_.data(), workspace_.size()));
    }

    /// The call that serves inputs of that type.
    static char const* call_for(element_type input) { return bits_of(input) == 8 ? "cublasLtMatmul" : "cublasGemmEx"; }

    /// Launches D = op(A) op(B). Throws for a problem that the library refuses.
    std::function<void()> product(gemm_problem const& problem, gemm_operands const& operands) {
        return bits_of(*problem.a_type) == 8 ? light_product(problem, operands) : plain_product(problem, operands);
    }

private:
    template <class Object, class... Arguments>
    static std::shared_ptr<Object> owned(cublasStatus_t (*create)(Object**, Arguments...),
                                         cublasStatus_t (*destroy)(Object*),
                                         std::type_identity_t<Arguments>... arguments) {
        Object* made = nullptr;
        check(create(&made, arguments...));
        return {made, destroy};
    }

    static cudaDataType cuda_type(element_type type) {
        switch (type) {
        case element_type::f16: return CUDA_R_16F;
        case element_type::bf16: return CUDA_R_16BF;
        case element_type::e4m3: return CUDA_R_8F_E4M3;
        case element_type::i8: return CUDA_R_8I;
        case element_type::i32: return CUDA_R_32I;
        case element_type::f64: return CUDA_R_64F;
        default: return CUDA_R_32F;
        }
    }

    static cublasOperation_t operation(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

    std::function<void()> plain_product(gemm_problem const& problem, gemm_operands const& operands) {
        return [=, this, layout = detail::layout_of(problem)] {
            bool const is_double = layout.a.type == element_type::f64;
            std::uint64_t const one = detail::encode(is_double ? element_type::f64 : element_type::f32, 1);
            std::uint64_t const zero = 0;
            check(cublasGemmEx_64(handle_.get(), operation(problem.transpose_a), operation(problem.transpose_b),
                                  problem.m, problem.n, problem.k, &one, operands.a.first, cuda_type(layout.a.type),
                                  layout.a.leading, operands.b.first, cuda_type(layout.b.type), layout.b.leading, &zero,
                                  const_cast<void*>(operands.d.first), cuda_type(layout.d.type), layout.d.leading,
                                  is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
        };
    }

    /// CUBLASLT_MATMUL_DESC_FAST_ACCUM stays off, so fp8 sums are moved to f32 as they grow.
    std::function<void()> light_product(gemm_problem const& problem, gemm_operands const& operands) {
        bool const exact = problem.a_type == element_type::i8;
        auto const work = owned(cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy,
                                exact ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F, exact ? CUDA_R_32I : CUDA_R_32F);
        for (auto const& [attribute, value] : {std::pair{CUBLASLT_MATMUL_DESC_TRANSA, operation(problem.transpose_a)},
                                               {CUBLASLT_MATMUL_DESC_TRANSB, operation(problem.transpose_b)}}) {
            check(cublasLtMatmulDescSetAttribute(work.get(), attribute, &value, sizeof(value)));
        }
        auto const describe = [](detail::matrix_layout const& matrix) {
            return owned(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, cuda_type(matrix.type), matrix.rows,
                         matrix.columns, matrix.leading);
        };
        detail::gemm_layout const layout = detail::layout_of(problem);
        auto const a = describe(layout.a);
        auto const b = describe(layout.b);
        auto const d = describe(layout.d);
        auto const wishes = owned(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy);
        std::size_t const room = workspace_.size();
        check(cublasLtMatmulPreferenceSetAttribute(wishes.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &room,
                                                   sizeof(room)));
        cublasLtMatmulHeuristicResult_t choice{};
        int found = 0;
        check(cublasLtMatmulAlgoGetHeuristic(light_.get(), work.get(), a.get(), b.get(), d.get(), d.get(), wishes.get(),
                                             1, &choice, &found));
        check(found == 1 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED);
        return [=, this] {
            std::uint32_t const one = exact ? 1 : std::bit_cast<std::uint32_t>(1.0F);
            std::uint32_t const zero = 0;
            void* const result = const_cast<void*>(operands.d.first);
            check(cublasLtMatmul(light_.get(), work.get(), &one, operands.a.first, a.get(), operands.b.first, b.get(),
                                 &zero, result, d.get(), result, d.get(), &choice.algo, workspace_.data(), room,
                                 nullptr));
        };
    }

    buffer<std::byte> workspace_;
    std::shared_ptr<cublasContext> handle_ = owned(cublasCreate, cublasDestroy);
    std::shared_ptr<cublasLtContext> light_ = owned(cublasLtCreate, cublasLtDestroy);
};

} // namespace kernelmill::benchmark
