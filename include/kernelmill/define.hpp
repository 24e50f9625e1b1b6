// All that it takes to write a kernel and its schedule, and nothing that generates or runs it.
#pragma once

#include <kernelmill/define/dynamic.hpp>
#include <kernelmill/define/functions.hpp>
#include <kernelmill/define/kernel.hpp>
#include <kernelmill/define/quantize.hpp>
#include <kernelmill/define/reductions.hpp>
#include <kernelmill/define/schedule.hpp>
#include <kernelmill/define/statements.hpp>
