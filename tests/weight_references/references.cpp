// Each format's weights against its own project's code, on random bytes. It runs if KERNELMILL_WEIGHT_REFERENCES names
// the folder that cases.py describes. KERNELMILL_WEIGHT_PYTHON names a Python with PyTorch, if python3 is not one.
#include "devices.hpp"
#include "scratch.hpp"

#include <kernelmill/kernels/linear.hpp>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <sstream>

namespace km = kernelmill;

namespace {

/// A line of the list that cases.py writes.
struct reference_case {
    std::string name;
    std::string format;
    std::int64_t n = 0;
    std::int64_t k = 0;
    std::int64_t group_size = 0;
    std::string scale_type;
    /// Relative. It is 0 unless the reference rounds to 16 bits.
    double tolerance = 0;
};

std::istream& operator>>(std::istream& line, reference_case& next) {
    return line >> next.name >> next.format >> next.n >> next.k >> next.group_size >> next.scale_type >> next.tolerance;
}

std::vector<float> floats_in(std::string const& bytes) {
    std::vector<float> values(bytes.size() / sizeof(float));
    std::memcpy(values.data(), bytes.data(), values.size() * sizeof(float));
    return values;
}

km::weight_planes read_planes(km::test::scratch const& folder, reference_case const& of) {
    std::map<std::string, std::string> files;
    auto const array = [&](std::string const& name) {
        return std::as_bytes(std::span(files[name] = folder.read(of.name + '.' + name)));
    };
    using enum km::element_type;
    km::element_type const type = of.scale_type == "float16" ? f16 : of.scale_type == "bfloat16" ? bf16 : f32;
    if (of.format.starts_with("gptq")) {
        return km::planes_of(km::gptq_weights{array("codes"), array("zeros"), array("scales"), array("g_idx"), of.n,
                                              of.k, of.group_size, type, of.format == "gptq_v2"});
    }
    if (of.format == "awq") {
        return km::planes_of(
            km::awq_weights{array("codes"), array("zeros"), array("scales"), of.n, of.k, of.group_size, type});
    }
    if (of.format == "compressed") {
        return km::planes_of(km::compressed_tensors_weights{array("codes"), array("scales"), array("zeros"),
                                                            array("g_idx"), of.n, of.k, of.group_size, type});
    }
    if (of.format == "nvfp4") {
        float const global_scale = floats_in(folder.read(of.name + ".global_scale")).at(0);
        return km::planes_of(km::nvfp4_weights{array("codes"), array("scales"), global_scale, of.n, of.k});
    }
    using enum km::gguf_type;
    std::map<std::string, km::gguf_type> const types{
        {"q4_0", q4_0}, {"q8_0", q8_0}, {"q4_K", q4_k}, {"q6_K", q6_k}, {"mxfp4", mxfp4}};
    return km::planes_of(km::gguf_weights{types.at(of.format), array("codes"), of.n, of.k});
}

/// A row for each place along k.
std::vector<float> times_identity(km::device const& device, km::weight_planes const& planes) {
    std::vector<float> identity(planes.k * planes.k);
    for (std::size_t at = 0; at < identity.size(); at += planes.k + 1) {
        identity[at] = 1;
    }
    auto const x = device.upload(identity);
    auto y = device.upload(std::vector<float>(planes.k * planes.n));
    km::linear(device, {.x = km::view(x, {planes.k, planes.k}),
                        .w = km::pack_weights(device, planes),
                        .y = km::view(y, {planes.k, planes.n})});
    return device.download(y);
}

/// Empty if there is none.
std::string difference(reference_case const& of, std::vector<float> const& found, std::vector<float> const& expected) {
    for (std::size_t at = 0; at < found.size(); ++at) {
        double const ours = found[at];
        double const theirs = expected.at(at);
        bool const is_near = std::isfinite(ours) && std::abs(ours - theirs) <= of.tolerance * std::abs(ours);
        if (ours != theirs && !is_near && !(std::isnan(ours) && std::isnan(theirs))) {
            return fmt::format("row {} has {} at place {}, and the reference {}", at % of.n, ours, at / of.n, theirs);
        }
    }
    return "";
}

} // namespace

TEST_CASE("each format's weights are those of its own project's code") {
    char const* const projects = std::getenv("KERNELMILL_WEIGHT_REFERENCES");
    if (projects == nullptr || *projects == '\0') {
        km::test::skip("set KERNELMILL_WEIGHT_REFERENCES to a folder with ggml, AutoGPTQ, AutoAWQ and "
                       "compressed-tensors");
        return;
    }
    km::test::scratch const folder;
    std::string const command = fmt::format(R"("${{KERNELMILL_WEIGHT_PYTHON:-python3}}" -B '{}' )"
                                            R"("$KERNELMILL_WEIGHT_REFERENCES" '{}')",
                                            KERNELMILL_CASES_SCRIPT, folder.path());
    int const status = std::system(command.c_str()); // NOLINT(bugprone-command-processor): the test's own script
    REQUIRE(status == 0);
    std::vector<km::device> const devices = km::test::devices();
    std::istringstream list(folder.read("list"));
    int count = 0;
    for (reference_case next; list >> next; ++count) {
        km::weight_planes const planes = read_planes(folder, next);
        std::vector<float> const expected = floats_in(folder.read(next.name + ".product"));
        for (km::device const& device : devices) {
            INFO(next.name, " on ", device.name());
            CHECK(difference(next, times_identity(device, planes), expected) == "");
        }
    }
    CHECK(list.eof());
    CHECK(count > 0);
}
