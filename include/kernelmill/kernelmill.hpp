// The whole public API.
#pragma once

#include <kernelmill/blas/gemm.hpp>
#include <kernelmill/define.hpp>
#include <kernelmill/generate/inspect.hpp>
#include <kernelmill/generate/user_pass.hpp>
#include <kernelmill/numeric/microscaling.hpp>
#include <kernelmill/runtime/compile.hpp>
#include <kernelmill/runtime/device.hpp>
#include <kernelmill/runtime/memory/foreign_views.hpp>
#include <kernelmill/runtime/recording.hpp>

#ifdef KERNELMILL_HAS_LLVM
#include <kernelmill/emulator/code_object.hpp>
#endif
