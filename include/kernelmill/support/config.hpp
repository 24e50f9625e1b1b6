// Chooses between the two ways to build: header-only, or with the `.ipp` files compiled once through
// <kernelmill/source.hpp>.
#pragma once

#ifndef KERNELMILL_SEPARATE_COMPILATION
#define KERNELMILL_INLINE inline
#else
#define KERNELMILL_INLINE
#endif

// A header ends by including its `.ipp` file where this is defined.
#if !defined(KERNELMILL_SEPARATE_COMPILATION) || defined(KERNELMILL_SOURCE)
#define KERNELMILL_WITH_DEFINITIONS
#endif
