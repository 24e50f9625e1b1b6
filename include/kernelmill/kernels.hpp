// The ready-made kernels.
#pragma once

#include <kernelmill/blas/gemm.hpp>
#include <kernelmill/kernels/attention.hpp>
