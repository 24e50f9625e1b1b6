// kernelmill._native. The package defines the operators and allocates their outputs, and this module runs them.
#include "attention.hpp"
#include "linear.hpp"
#include "sampling.hpp"
#include "weights.hpp"

#include <nanobind/stl/vector.h>

namespace {

using namespace kernelmill::python;

template <void (*Run)(call&)>
void run(torch_device& where, std::uintptr_t stream, nb::list outputs, nb::tuple arguments) {
    call now(where, stream, std::move(outputs), std::move(arguments));
    Run(now);
}

} // namespace

NB_MODULE(_native, module) { // NOLINT(readability-identifier-naming, performance-unnecessary-value-param)
    // PyTorch's dispatcher holds the operators, and through them the devices, until the process ends.
    nb::set_leak_warnings(false);
    nb::class_<torch_device>(module, "Device").def(nb::init<std::string_view, int, nb::callable>());

    module.def("linear", run<run_linear>);
    module.def("packed_linear", run<run_packed_linear>);
    module.def("attention", run<run_attention>);
    module.def("grouped_gemm", run<run_grouped_gemm>);
    module.def("experts", run<run_experts>);
    module.def("sample", run<run_sample>);
    module.def("top_k", run<run_top_k>);
    module.def("cumulative_sum", run<run_cumulative_sum>);

    nb::class_<kernelmill::weight_planes> const planes(module, "Planes");
    module.def("gguf_planes", gguf_planes);
    module.def("gptq_planes", gptq_planes);
    module.def("awq_planes", awq_planes);
    module.def("compressed_planes", compressed_planes);
    module.def("nvfp4_planes", nvfp4_planes);
    nb::class_<numbered_weights>(module, "Weights")
        .def(nb::init<torch_device const&, std::vector<kernelmill::weight_planes> const&>())
        .def_prop_ro("number", &numbered_weights::number)
        .def_prop_ro("bytes", &numbered_weights::bytes);
}
