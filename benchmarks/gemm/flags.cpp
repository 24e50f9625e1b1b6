// The flags of hipblaslt-bench are those of its client.cpp, and of the lines that the library logs (tensile_host.cpp).
#include "flags.hpp"

#include <kernelmill/support/error.hpp>

#include <CLI/CLI.hpp>

namespace kernelmill::client {
namespace {

struct flag {
    char const* names;
    /// Null for a switch.
    char const* value;
    char const* meaning;
};

constexpr flag problem_flags[] = {
    {"-m,--sizem", "N", "Rows of op(A), C and D [128]"},
    {"-n,--sizen", "N", "Columns of op(B), C and D [128]"},
    {"-k,--sizek", "N", "Columns of op(A) and rows of op(B) [128]"},
    {"--transA", "N|T|C", "Whether op transposes A [N]"},
    {"--transB", "N|T|C", "Whether op transposes B [N]"},
    {"--lda", "N", "Leading dimension of A; 0 is the least possible [0]"},
    {"--ldb", "N", "The same for B"},
    {"--ldc", "N", "The same for C"},
    {"--ldd", "N", "The same for D"},
    {"--batch_count", "N", "Matrices in the batch [1]"},
    {"--stride_a", "N", "Elements from one A to the next; raised to a whole matrix"},
    {"--stride_b", "N", "The same for B"},
    {"--stride_c", "N", "The same for C"},
    {"--stride_d", "N", "The same for D"},
    {"--any_stride", nullptr, "Do not raise strides; 0 then repeats an input"},
    {"--alpha", "X", "Scales the product [1]"},
    {"--beta", "X", "Scales C [0]"},
    {"-r,--precision", "TYPE",
     "Of A, B, C and D: f64_r, f32_r, f16_r, bf16_r, f8_r, bf8_r, f8_fnuz_r, bf8_fnuz_r, f6_r, bf6_r, f4_r, i8_r or "
     "i32_r [f16_r]"},
    {"--a_type", "TYPE", "Of A alone"},
    {"--b_type", "TYPE", "Of B alone"},
    {"--c_type", "TYPE", "Of C alone"},
    {"--d_type", "TYPE", "Of D alone"},
    {"--scaleA", "MODE", "0 none, 1 single, 2 vector, 3 blocks of 32, 4 blocks of 16, 1001 as 3 but swizzled [0]"},
    {"--scaleB", "MODE", "The same for B"},
    {"--scaleC", "[0|1]", "A single scale for C"},
    {"--scaleD", "[0|1]", "A single scale for the result"},
    {"--bias_vector", nullptr, "Add a bias of m elements to every column"},
    {"--bias_type", "TYPE", "Of the bias [as hipblaslt-bench chooses]"},
    {"--activation_type", "NAME", "none, relu or gelu [none]"},
    {"--c_equal_d", nullptr, "C is D's memory"},
    {"--initialization", "NAME", "Of the inputs: hpl, norm_dist, rand_int or zero [hpl]"},
    {"-i,--iters", "N", "Timed launches on a GPU [10]"},
    {"-j,--cold_iters", "N", "Launches before those [2]"},
    {"-v,--verify", nullptr, "Check every element against the host"},
};

constexpr flag one_value_flags[] = {
    {"-f,--function", "matmul", ""},
    {"--compute_type", "TYPE", "That of the sums: f32_r, f64_r or i32_r"},
    {"--scale_type", "TYPE", "That of the epilogue"},
    {"--compute_input_typeA", "TYPE", "The type that A is multiplied in"},
    {"--compute_input_typeB", "TYPE", "The same for B"},
    {"--bias_stride", "0", ""},
    {"--bias_source", "d", ""},
    {"--alphai", "0", ""},
    {"--betai", "0", ""},
    {"--batch_mode", "0", ""},
};

constexpr flag own_flags[] = {
    {"--device", "NAME", "hip:0, cuda:0, emulator:gfx942 and so on [a GPU, else the emulator]"},
    {"--schedule", "TEXT", "Such as tile=256x256x64,waves=2x2,stages=2; what is left out is chosen"},
    {"--target", "NAME", "With --emit, --explain or --report: gfx942, gfx1201, sm_90 and so on [the device's]"},
    {"--emit", "DIR", "Write the kernel and launch.json, and run nothing"},
    {"--explain", nullptr, "Print occupancy, the loop's modelled cycles and stalls, and time per pass; run nothing"},
    {"--report", "FILE", "Write those, a timeline, maps and graphs as one HTML page; run nothing"},
    {"--load", "NAME=FILE", "Read a, b, c, d, bias or scale_a to scale_d, raw and with its padding; may be repeated"},
    {"--save", "NAME=FILE", "Write one of them after the run; may be repeated"},
    {"--from", "FILE", "Run each problem of a hipBLASLt log, and print a table"},
    {"--tune", nullptr, "Search for the fastest schedule, and add it to the tuning file"},
    {"--tune-seconds", "N", "For each problem [20]"},
    {"--tuning", "FILE", "Tuned schedules, used where there is no --schedule [kernelmill-tuning.txt]"},
    {"--cache", "DIR", "Keep generated code there, for later runs"},
    {"--json", nullptr, "Print one JSON object"},
};

constexpr char const* steering_values[] = {"--api_method",
                                           "--algo_method",
                                           "--solution_index",
                                           "--requested_solution",
                                           "--splitk",
                                           "--wgm",
                                           "--workspace",
                                           "--rotating",
                                           "--function_filter",
                                           "--skip_slow_solution_ratio",
                                           "--sm_count_target",
                                           "--hybrid_assignment_policy",
                                           "--streamk_tile_scheduling",
                                           "--uniform_summation_order",
                                           "--activation_arg1",
                                           "--activation_arg2",
                                           "--aux_type",
                                           "--lde",
                                           "--stride_e"};
constexpr char const* steering_switches[] = {
    "--flush", "--use_gpu_timer", "--print_kernel_info", "--log_function_name", "--use_user_args", "--HMM"};
constexpr char const* unsupported_switches[] = {
    "--scaleAlpha_vector", "--amaxScaleA", "--amaxScaleB", "--amaxD", "--use_e", "--gradient",
    "--grouped_gemm",      "--swizzleA",   "--swizzleB",   "--yaml",  "--data"};

CLI::Option* declare(CLI::App& app, flag const& row, std::string const& group) {
    if (row.value == nullptr) {
        return app.add_flag(row.names)->description(row.meaning)->group(group)->disable_flag_override();
    }
    return app.add_option(row.names)->description(row.meaning)->type_name(row.value)->take_all()->group(group);
}

/// In reverse, as CLI11 takes them. A pasted line may start with the other program's name, and end in a carriage
/// return.
std::vector<std::string> words_of(std::span<char const* const> arguments) {
    std::vector<std::string> words;
    for (std::string word : arguments) {
        if (word == "\r") {
            continue;
        }
        word.resize(word.size() - (word.ends_with('\r') ? 1 : 0));
        if (std::ranges::find(unsupported_switches, word) != std::end(unsupported_switches)) {
            detail::fail("{} changes what is computed, and is not supported", word);
        }
        if (!words.empty() || !word.ends_with("hipblaslt-bench")) {
            words.push_back(word);
        }
    }
    // The library logs these two with no value, and its benchmark takes one.
    for (std::size_t at = words.size(); at-- > 0;) {
        if ((words[at] == "--scaleC" || words[at] == "--scaleD") &&
            (at + 1 == words.size() || words[at + 1].starts_with('-'))) {
            words[at] += "=1";
        }
    }
    std::ranges::reverse(words);
    return words;
}

} // namespace

bool takes_value(std::string_view name) {
    auto const needs_one = [&](flag const& row) {
        return row.value != nullptr && row.value[0] != '[' &&
               std::ranges::count(CLI::detail::split(row.names, ','), name) > 0;
    };
    return std::ranges::any_of(problem_flags, needs_one) || std::ranges::any_of(one_value_flags, needs_one) ||
           std::ranges::count(steering_values, name) > 0;
}

std::optional<given_flags> read_flags(std::span<char const* const> arguments) {
    CLI::App app("D = activation(alpha op(A) op(B) + beta C + bias), column-major, with hipblaslt-bench's flags.",
                 "kernelmill-gemm");
    app.footer("Flags that only steer hipBLASLt's choice of kernel are accepted, and named as unused.\n"
               "Exit status: 0 done, 1 wrong result or emulator finding, 2 refused input.");
    for (auto const& [group, rows] : {std::pair<char const*, std::span<flag const>>{"The problem", problem_flags},
                                      {"Accepted with this value only", one_value_flags},
                                      {"Running and generating", own_flags}}) {
        for (flag const& row : rows) {
            declare(app, row, group);
        }
    }
    std::vector<CLI::Option*> steering;
    for (char const* name : steering_values) {
        steering.push_back(declare(app, {name, "", ""}, ""));
    }
    for (char const* name : steering_switches) {
        steering.push_back(declare(app, {name, nullptr, ""}, ""));
    }

    try {
        std::vector<std::string> words = words_of(arguments);
        app.parse(words);
    } catch (CLI::CallForHelp const& help) {
        app.exit(help);
        return std::nullopt;
    } catch (CLI::ParseError const& mistake) {
        detail::fail("{}; see --help", mistake.what());
    }

    given_flags given;
    for (CLI::Option const* option : app.get_options()) {
        if (option->count() > 0) {
            std::string const name = "--" + option->get_lnames().front();
            given.values[name] = option->results();
            if (std::ranges::find(steering, option) != steering.end()) {
                given.steering.push_back(name);
            }
        }
    }
    return given;
}

} // namespace kernelmill::client
