// Loads a code object and launches its kernels.
#include <kernelmill/emulator/code_object.hpp>
