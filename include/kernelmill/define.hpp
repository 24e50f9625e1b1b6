// All that it takes to write a kernel and its schedule, and nothing that generates or runs it.
#pragma once

#include <kernelmill/define/building/dynamic.hpp>
#include <kernelmill/define/schedule.hpp>
#include <kernelmill/define/typed/functions.hpp>
#include <kernelmill/define/typed/kernel.hpp>
#include <kernelmill/define/typed/quantize.hpp>
#include <kernelmill/define/typed/reductions.hpp>
#include <kernelmill/define/typed/statements.hpp>
