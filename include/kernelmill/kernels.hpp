// The ready-made kernels.
#pragma once

#include <kernelmill/blas/gemm.hpp>
#include <kernelmill/kernels/attention.hpp>
#include <kernelmill/kernels/cumulative_sum.hpp>
#include <kernelmill/kernels/experts.hpp>
#include <kernelmill/kernels/grouped_gemm.hpp>
#include <kernelmill/kernels/linear.hpp>
#include <kernelmill/kernels/sample.hpp>
#include <kernelmill/kernels/top_k.hpp>
