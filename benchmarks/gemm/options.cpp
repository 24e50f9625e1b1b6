#include "options.hpp"

#include <kernelmill/blas/gemm_definition.hpp>
#include <kernelmill/blas/schedule_text.hpp>
#include <kernelmill/support/text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

namespace kernelmill::client {
namespace {

using detail::fail;
using detail::normalized;

template <class Meaning>
using choices = std::initializer_list<std::pair<std::string_view, Meaning>>;

class request_reader {
public:
    explicit request_reader(given_flags flags) : flags_(std::move(flags)) { made_.unused = flags_.steering; }

    request read() && {
        read_shape();
        read_types();
        read_scales();
        check_compute_types();
        read_epilogue();
        read_layout();
        read_run();
        read_tuning();
        made_.loads = files("--load");
        made_.saves = files("--save");
        return std::move(made_);
    }

private:
    bool has(std::string_view flag) const { return flags_.values.contains(flag); }

    /// The last, so that a flag can be appended to a logged line.
    std::optional<std::string> text(std::string_view flag) const {
        auto const found = flags_.values.find(flag);
        return found == flags_.values.end() ? std::nullopt : std::optional{found->second.back()};
    }

    template <class Number>
    std::optional<Number> number(std::string_view flag) const {
        if (!has(flag)) {
            return std::nullopt;
        }
        std::string const digits = normalized(*text(flag));
        auto const value =
            detail::decimal_number<Number>(std::string_view(digits).substr(digits.starts_with('+') ? 1 : 0));
        if (!value || (std::integral<Number> && *value < 0)) {
            fail("{} is \"{}\"; it takes {}", flag, *text(flag),
                 std::integral<Number> ? fmt::format("a whole number from 0 to {}", std::numeric_limits<Number>::max())
                                       : fmt::format("a number that f{} can hold", 8 * sizeof(Number)));
        }
        return value;
    }

    template <class Meaning>
    Meaning choice(std::string_view flag, Meaning otherwise, choices<Meaning> known) const {
        if (!has(flag)) {
            return otherwise;
        }
        std::vector<std::string_view> names;
        for (auto const& [name, meaning] : known) {
            if (normalized(*text(flag)) == normalized(name)) {
                return meaning;
            }
            names.push_back(name);
        }
        fail("{} {} is not supported; it takes {}", flag, *text(flag), fmt::format("{}", fmt::join(names, ", ")));
    }

    element_type type(std::string_view flag, element_type otherwise) const {
        using enum element_type;
        return choice(flag, otherwise,
                      {{"f16_r", f16},
                       {"bf16_r", bf16},
                       {"f32_r", f32},
                       {"f64_r", f64},
                       {"f8_r", e4m3},
                       {"bf8_r", e5m2},
                       {"f8_fnuz_r", e4m3fnuz},
                       {"bf8_fnuz_r", e5m2fnuz},
                       {"f6_r", e2m3},
                       {"bf6_r", e3m2},
                       {"f4_r", e2m1},
                       {"i8_r", i8},
                       {"i32_r", i32},
                       {"f16", f16},
                       {"bf16", bf16},
                       {"f32", f32},
                       {"i8", i8},
                       {"h", f16},
                       {"s", f32},
                       {"d", f64},
                       {"i", i32}});
    }

    void read_shape() {
        gemm_problem& problem = made_.problem;
        problem.m = number<int>("--sizem").value_or(128);
        problem.n = number<int>("--sizen").value_or(128);
        problem.k = number<int>("--sizek").value_or(128);
        problem.batch = number<int>("--batch_count").value_or(1);
        // The conjugate of a real matrix is itself.
        problem.transpose_a = choice("--transA", false, {{"N", false}, {"T", true}, {"C", true}});
        problem.transpose_b = choice("--transB", false, {{"N", false}, {"T", true}, {"C", true}});
        choice("--function", true, {{"matmul", true}});
        choice("--batch_mode", true, {{"0", true}});
    }

    void read_types() {
        gemm_problem& problem = made_.problem;
        element_type const precision = type("--precision", element_type::f16);
        problem.a_type = type("--a_type", precision);
        problem.b_type = type("--b_type", precision);
        problem.c_type = type("--c_type", precision);
        problem.d_type = type("--d_type", precision);
    }

    void read_scales() {
        using enum scale_mode;
        // Older versions spell 1 and 2 as s and v.
        choices<scale_mode> const modes{{"0", none},     {"1", single},   {"2", vector},
                                        {"3", block_32}, {"4", block_16}, {"1001", block_32_swizzled},
                                        {"s", single},   {"v", vector}};
        made_.problem.scale_a = choice("--scaleA", none, modes);
        made_.problem.scale_b = choice("--scaleB", none, modes);
        made_.data.scale_c = choice("--scaleC", false, {{"0", false}, {"1", true}});
        made_.data.scale_d = choice("--scaleD", false, {{"0", false}, {"1", true}});
    }

    element_type sum_type() const { return detail::sum_type(*made_.problem.a_type, *made_.problem.b_type); }
    element_type epilogue_type() const {
        return detail::epilogue_type(*made_.problem.a_type, *made_.problem.b_type, *made_.problem.d_type);
    }

    /// The operands' types decide these, so they can only agree.
    void check_compute_types() const {
        using enum element_type;
        detail::factor_kind const a{*made_.problem.a_type, false, made_.problem.scale_a};
        detail::factor_kind const b{*made_.problem.b_type, false, made_.problem.scale_b};
        for (auto const& [flag, own] : {std::pair{"--compute_input_typeA", multiplied_type(a, b)},
                                        std::pair{"--compute_input_typeB", multiplied_type(b, a)}}) {
            if (type(flag, own) != own) {
                fail("{} {} is not supported; this operand is multiplied in {}", flag, *text(flag), name_of(own));
            }
        }
        element_type const computed = choice("--compute_type", sum_type(),
                                             {{"f32_r", f32},
                                              {"f64_r", f64},
                                              {"i32_r", i32},
                                              {"f32_f16_r", f16},
                                              {"f32_bf16_r", bf16},
                                              {"s", f32},
                                              {"d", f64},
                                              {"i", i32}});
        if (computed != sum_type() && computed != multiplied_type(a, b)) {
            fail("--compute_type {} is not supported with these operands: they are multiplied in {}, and summed in {}",
                 *text("--compute_type"), name_of(multiplied_type(a, b)), name_of(sum_type()));
        }
        if (element_type const scales = type("--scale_type", sum_type());
            scales != sum_type() && scales != epilogue_type()) {
            fail("--scale_type {} is not supported with these operands: the epilogue is in {}", *text("--scale_type"),
                 name_of(epilogue_type()));
        }
    }

    /// As derive_unset_bias_type in hipBLASLt's testing_matmul.hpp.
    element_type usual_bias_type() const {
        using enum element_type;
        gemm_problem const& problem = made_.problem;
        if (detail::is_small_float(*problem.a_type) && detail::is_small_float(*problem.b_type)) {
            return problem.d_type == f32 || problem.d_type == bf16 ? bf16 : f16;
        }
        return sum_type() == i32 ? i32 : *problem.d_type;
    }

    double factor(std::string_view flag, float otherwise) const {
        return epilogue_type() == element_type::f32 ? number<float>(flag).value_or(otherwise)
                                                    : number<double>(flag).value_or(otherwise);
    }

    void read_epilogue() {
        gemm_problem& problem = made_.problem;
        problem.alpha = factor("--alpha", 1);
        problem.beta = factor("--beta", 0);
        for (char const* flag : {"--alphai", "--betai"}) {
            if (number<float>(flag).value_or(0) != 0) {
                fail("{} {} is not supported; all types are real", flag, *text(flag));
            }
        }
        problem.activation =
            choice("--activation_type", activation::none,
                   {{"none", activation::none}, {"relu", activation::relu}, {"gelu", activation::gelu}});
        made_.data.bias = has("--bias_vector");
        // hipBLASLt logs a bias type whether or not there is a bias.
        if (made_.data.bias) {
            choice("--bias_source", true, {{"d", true}});
            if (problem.batch > 1) {
                choice("--bias_stride", true, {{"0", true}});
            }
            bool const is_usual = normalized(text("--bias_type").value_or("default")) == "default";
            problem.bias_type = is_usual ? usual_bias_type() : type("--bias_type", {});
        }
    }

    std::optional<std::int64_t> leading_dimension(std::string_view flag) const {
        auto const value = number<std::int64_t>(flag);
        return value == 0 ? std::nullopt : value;
    }

    std::optional<std::int64_t> stride(std::string_view flag, detail::matrix_layout const& tight) {
        auto const value = number<std::int64_t>(flag);
        if (!value || has("--any_stride") || *value >= tight.stride) {
            return value;
        }
        if (*value != 0 && tight.batch > 1) {
            made_.notes.push_back(fmt::format("{} {} is raised to {}, a whole matrix; --any_stride would keep it", flag,
                                              *value, tight.stride));
        }
        return std::nullopt;
    }

    void read_layout() {
        gemm_problem& problem = made_.problem;
        problem.lda = leading_dimension("--lda");
        problem.ldb = leading_dimension("--ldb");
        problem.ldc = leading_dimension("--ldc");
        problem.ldd = leading_dimension("--ldd");
        detail::gemm_layout const tight = detail::layout_of(problem);
        problem.stride_a = stride("--stride_a", tight.a);
        problem.stride_b = stride("--stride_b", tight.b);
        problem.stride_c = stride("--stride_c", tight.c);
        problem.stride_d = stride("--stride_d", tight.d);

        made_.data.padded_end = true;
        made_.data.in_place = has("--c_equal_d");
        auto const layouts = operand_layouts(problem);
        detail::matrix_layout const& c = layouts[operand_c];
        detail::matrix_layout const& d = layouts[operand_d];
        if (made_.data.in_place && (c.type != d.type || c.leading != d.leading || c.stride != d.stride)) {
            fail("--c_equal_d needs C and D alike, but C is {} with ldc {} and stride {}, and D is {} with ldd {} and "
                 "stride {}",
                 name_of(c.type), c.leading, c.stride, name_of(d.type), d.leading, d.stride);
        }
    }

    void read_initialization() {
        using enum initialization;
        choices<initialization> const known{
            {"hpl", uniform}, {"norm_dist", normal}, {"rand_int", integers}, {"zero", zero}};
        std::string const name = normalized(text("--initialization").value_or("hpl"));
        if (name == "trig_float" || name == "special" || name == "uniform_01") {
            made_.unused.emplace_back("--initialization");
        } else {
            made_.data.values = choice("--initialization", uniform, known);
        }
    }

    void read_run() {
        read_initialization();
        made_.iterations = number<int>("--iters").value_or(10);
        made_.cold_iterations = number<int>("--cold_iters").value_or(2);
        made_.verify = has("--verify");
        made_.json = has("--json");
        made_.wanted = detail::parse_gemm_schedule(text("--schedule").value_or(""));
        made_.device_name = text("--device");
        // hipblaslt-bench takes a HIP device's number.
        if (auto const index = detail::decimal_number<int>(made_.device_name.value_or(""))) {
            made_.device_name = fmt::format("hip:{}", *index);
        }
        made_.emit_directory = text("--emit");
        made_.explain = has("--explain");
        made_.report_file = text("--report");
        if (made_.report_file == "") {
            fail("--report needs the name of a file");
        }
        if (has("--target")) {
            made_.gpu = parse_target(*text("--target"));
            if (made_.runs()) {
                fail("--target goes with --emit, --explain or --report; to run on a target, name a device, as in "
                     "--device emulator:gfx942");
            }
            if (has("--device")) {
                fail("--target and --device each choose the target; give one of them");
            }
        }
        for (char const* flag : {"--verify", "--load", "--save", "--from", "--tune"}) {
            if (!made_.runs() && has(flag)) {
                fail("{} runs nothing, so it does not go with {}",
                     has("--emit")   ? "--emit"
                     : made_.explain ? "--explain"
                                     : "--report",
                     flag);
            }
        }
    }

    void read_tuning() {
        made_.tune = has("--tune");
        made_.tune_seconds = number<int>("--tune-seconds").value_or(20);
        made_.tuning_file = text("--tuning").value_or("kernelmill-tuning.txt");
        made_.cache_directory = text("--cache");
        made_.log_file = text("--from");
        if (made_.log_file && (has("--load") || has("--save"))) {
            fail("--from runs many problems, so it does not go with --load or --save");
        }
        for (char const* flag : {"--tuning", "--cache"}) {
            if (!made_.runs() && has(flag)) {
                made_.unused.emplace_back(flag);
            }
        }
        if (made_.runs() && has("--tuning") && !made_.tune && !std::filesystem::exists(made_.tuning_file)) {
            fail("there is no tuning file \"{}\"; --tune would make it", made_.tuning_file);
        }
    }

    std::vector<operand_file> files(std::string_view flag) const {
        std::vector<operand_file> found;
        for (std::string const& item : has(flag) ? flags_.values.find(flag)->second : std::vector<std::string>{}) {
            std::size_t const equals = item.find('=');
            auto const named = std::ranges::find(operand_names, normalized(item.substr(0, equals)));
            if (equals >= item.size() - 1 || named == operand_names.end()) {
                fail("{} {}: it takes NAME=FILE, where NAME is one of {}", flag, item,
                     fmt::format("{}", fmt::join(operand_names, ", ")));
            }
            auto operand = static_cast<operand_name>(named - operand_names.begin());
            operand = operand == operand_c && made_.data.in_place ? operand_d : operand;
            if (!has_operand(made_.problem, made_.data, operand)) {
                fail("{} {}: there is no {} without {}", flag, item, operand_names[operand],
                     operand == operand_bias ? "--bias_vector"
                                             : fmt::format("--scale{:c}", 'A' + operand - operand_scale_a));
            }
            if (flag == "--load" && std::ranges::count(found, operand, &operand_file::operand) > 0) {
                fail("--load {}: {} is already loaded", item, operand_names[operand]);
            }
            found.push_back({operand, item.substr(equals + 1)});
        }
        return found;
    }

    given_flags flags_;
    request made_;
};

} // namespace

request read_request(given_flags flags) { return request_reader(std::move(flags)).read(); }

} // namespace kernelmill::client
