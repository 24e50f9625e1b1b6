// What it takes to build definitions at run time, with nothing that generates or runs them.
#pragma once

#include <kernelmill/define.hpp>
#include <kernelmill/define/definitions.hpp>
