// The flags of hipblaslt-bench are those of its client.cpp, and of the lines that the library logs (tensile_host.cpp).
#include "flags.hpp"

#include <kernelmill/support/error.hpp>
#include <kernelmill/support/text.hpp>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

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
    {"--lda", "N", "Leading dimension of A; raised to the least possible [0]"},
    {"--ldb", "N", "The same for B"},
    {"--ldc", "N", "The same for C"},
    {"--ldd", "N", "The same for D"},
    {"--lde", "N", "The same for E"},
    {"--batch_count,--batch", "N", "Matrices in the batch [1]"},
    {"--stride_a", "N", "Elements from one A to the next; raised to a whole matrix"},
    {"--stride_b", "N", "The same for B"},
    {"--stride_c", "N", "The same for C"},
    {"--stride_d", "N", "The same for D"},
    {"--stride_e", "N", "The same for E"},
    {"--any_stride", nullptr, "Do not raise strides; 0 then repeats an input"},
    {"--grouped_gemm", nullptr, "Several problems; repeat a size, leading dimension or stride for each of them"},
    {"--alpha", "X", "Scales the product [1]"},
    {"--beta", "X", "Scales C [0]"},
    {"-r,--precision", "TYPE",
     "Of A, B, C and D: f64_r, f32_r, f16_r, bf16_r, f6_r, bf6_r, f4_r, i8_r or i32_r; f8_r or bf8_r in the "
     "target's family; or exactly e4m3, e5m2, f8_fnuz_r or bf8_fnuz_r [f16_r]"},
    {"--a_type", "TYPE", "Of A alone"},
    {"--b_type", "TYPE", "Of B alone"},
    {"--c_type", "TYPE", "Of C alone"},
    {"--d_type", "TYPE", "Of D alone"},
    {"--scaleA", "MODE",
     "0 none, 1 single, 2 vector, 3 blocks of 32, 4 blocks of 16, 5 and 6 the same of e4m3, 1001 as 3 but swizzled; "
     "block_128 or "
     "block_128x128 for blocks with scales of f32 [0]"},
    {"--scaleB", "MODE", "The same for B"},
    {"--scaleC", "[0|1]", "A single scale for C"},
    {"--scaleD", "[0|1]", "A single scale for the result"},
    {"--scaleAlpha_vector", nullptr, "Multiply alpha by a factor for each row"},
    {"--bias_vector", nullptr, "Add a bias of m elements to every column"},
    {"--bias_type", "TYPE", "Of the bias [as hipblaslt-bench chooses]"},
    {"--bias_stride", "N", "Elements from one matrix's bias to the next; with 0 they share one [0]"},
    {"--activation_type", "NAME", "none, relu, gelu, swish, clamp or sigmoid [none]"},
    {"--activation_arg1", "X", "The lower limit of clamp [0]"},
    {"--activation_arg2", "X", "Its upper limit [inf]"},
    {"--use_e", nullptr, "Save the activation's input in E; with --gradient, read it"},
    {"--aux_type", "TYPE", "Of E [D's]"},
    {"--gradient", nullptr, "Multiply by the activation's slope at E; the bias is an output, its gradient"},
    {"--bias_source", "a|b|d", "What the bias gradient sums: rows of op(A), columns of op(B), or rows of D [d]"},
    {"--amaxD", nullptr, "Write the largest magnitude of the results, before --scaleD"},
    {"--compute_type", "TYPE", "That of the sums; one that only permits less precision, such as xf32_r, is taken too"},
    {"--compute_input_typeA", "TYPE", "A type that A may be multiplied in; the operands decide"},
    {"--compute_input_typeB", "TYPE", "The same for B"},
    {"--batch_mode", "0|1", "1, a batch given as pointers, runs as a strided one [0]"},
    {"--swizzleA", nullptr, "A pre-shuffled A runs as a plain one"},
    {"--swizzleB", nullptr, "The same for B"},
    {"--c_equal_d", nullptr, "C is D's memory"},
    {"--initialization", "NAME", "Of the inputs: hpl, norm_dist, rand_int or zero [hpl]"},
    {"-i,--iters", "N", "Timed launches on a GPU [10]"},
    {"-j,--cold_iters", "N", "Launches before those [2]"},
    {"-v,--verify", nullptr, "Check every element against the host"},
};

constexpr flag one_value_flags[] = {
    {"-f,--function", "matmul", ""},
    {"--scale_type", "TYPE", "That of the epilogue"},
    {"--alphai", "0", ""},
    {"--betai", "0", ""},
    {"--scaleABlockRowSize", "32", ""},
    {"--scaleABlockColSize", "1", ""},
    {"--scaleBBlockRowSize", "1", ""},
    {"--scaleBBlockColSize", "32", ""},
};

/// Their meanings say why.
constexpr flag refused_flags[] = {
    {"--amaxScaleA", nullptr, "no scale is computed from its operand; give it with --load scale_a=FILE"},
    {"--amaxScaleB", nullptr, "no scale is computed from its operand; give it with --load scale_b=FILE"},
    {"--yaml", "FILE", "--from reads a profile"},
    {"--data", "FILE", "--from reads a profile"},
};

constexpr flag own_flags[] = {
    {"--device", "NAME", "hip:0, cuda:0, emulator:gfx942 and so on [a GPU, else the emulator]"},
    {"--schedule", "TEXT", "Such as tile=256x256x64,waves=2x2,stages=2; what is left out is chosen"},
    {"--target", "NAME", "With --emit, --explain or --report: gfx942, gfx1201, sm_90 and so on [the device's]"},
    {"--emit", "DIR", "Write the kernel and launch.json, and run nothing"},
    {"--explain", nullptr, "Print data paths, occupancy, and the loop's modelled cycles and stalls; run nothing"},
    {"--report", "FILE", "Write those, a timeline, maps and graphs as one HTML page; run nothing"},
    {"--load", "NAME=FILE",
     "Read an operand, such as a, bias, scale_a or e, raw and with its padding; may be repeated"},
    {"--save", "NAME=FILE", "Write one of them after the run; may be repeated"},
    {"--from", "FILE", "Take each problem of a hipBLASLt log or profile, or a TunableOp CSV; print a table"},
    {"--tune", nullptr, "Search for the fastest schedule, and add it to the tuning file"},
    {"--tune-seconds", "N", "For each problem [20]"},
    {"--tuning", "FILE", "Tuned schedules, used where there is no --schedule [kernelmill-tuning.txt]"},
    {"--cache", "DIR", "Keep generated code there, for later runs"},
    {"--json", nullptr, "Print one JSON object"},
    {"-h,--help", nullptr, "Print this"},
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
                                           "--uniform_summation_order"};
constexpr char const* steering_switches[] = {
    "--flush",         "--use_gpu_timer", "--print_kernel_info", "--log_function_name",
    "--use_user_args", "--HMM",           "--dump_matrix",       "--device_scalar_alpha"};

struct known_flag {
    flag row;
    flag_role role;
    /// In the help; empty for one that it leaves out.
    char const* group;
    /// The first long one.
    std::string name = {};
};

class flag_table {
public:
    flag_table() {
        add(problem_flags, flag_role::problem, "The problem");
        add(one_value_flags, flag_role::problem, "Accepted with this value only");
        add(own_flags, flag_role::own, "Running and generating");
        add(refused_flags, flag_role::problem, "");
        for (char const* name : steering_values) {
            add(std::array{flag{name, "", ""}}, flag_role::steering, "");
        }
        for (char const* name : steering_switches) {
            add(std::array{flag{name, nullptr, ""}}, flag_role::steering, "");
        }
    }

    std::vector<known_flag> const& all() const { return all_; }

    /// Null for an unknown one.
    known_flag const* find(std::string_view name) const {
        auto const found = places_.find(name);
        return found == places_.end() ? nullptr : &all_[found->second];
    }

private:
    void add(std::span<flag const> rows, flag_role role, char const* group) {
        for (flag const& row : rows) {
            known_flag& added = all_.emplace_back(known_flag{row, role, group});
            for (std::string const& name : CLI::detail::split(row.names, ',')) {
                places_[name] = all_.size() - 1;
                added.name = added.name.empty() && name.starts_with("--") ? name : added.name;
            }
        }
    }

    std::vector<known_flag> all_;
    std::map<std::string, std::size_t, std::less<>> places_;
};

flag_table const& table() {
    static flag_table const made;
    return made;
}

/// Declaring the flags takes longer than reading a line of them, so all the lines of a log share this.
struct flag_parser {
    flag_parser() {
        app.set_help_flag();
        app.footer("Flags that only steer hipBLASLt's choice of kernel are accepted, and named as unused.\n"
                   "Exit status: 0 done, 1 wrong result, emulator finding or failure, 2 refused input.");
        for (auto const& [row, role, group, name] : table().all()) {
            CLI::Option* const option = row.value == nullptr
                                            ? app.add_flag(row.names)
                                            : app.add_option(row.names)->type_name(row.value)->take_all();
            options.push_back(option->description(row.meaning)->group(group));
        }
    }

    CLI::App app{"D = activation(alpha op(A) op(B) + beta C + bias), column-major, with hipblaslt-bench's flags.",
                 "kernelmill-gemm"};
    /// In the table's order.
    std::vector<CLI::Option const*> options;
};

flag_parser& parser() {
    static flag_parser made;
    return made;
}

std::optional<bool> switch_value(std::string_view text) {
    std::string const value = detail::normalized(text);
    return value == "1" || value == "true"    ? true
           : value == "0" || value == "false" ? std::optional{false}
                                              : std::nullopt;
}

/// In reverse, as CLI11 takes them. A pasted line may start with the other program's name, and end in a carriage
/// return.
std::vector<std::string> words_of(std::span<char const* const> arguments, std::vector<std::string>& notes) {
    std::vector<std::string> words;
    for (std::string word : arguments) {
        if (word == "\r" || (words.empty() && word.ends_with("hipblaslt-bench"))) {
            continue;
        }
        word.resize(word.size() - (word.ends_with('\r') ? 1 : 0));
        known_flag const* const before = words.empty() ? nullptr : table().find(words.back());
        if (before != nullptr && before->row.value == nullptr && before->role != flag_role::own && switch_value(word)) {
            notes.push_back(fmt::format("{} {} is read as {}, as older versions of hipblaslt-bench took a value there",
                                        words.back(), word, *switch_value(word) ? before->name : "no " + before->name));
            words.back() = before->name + '=' + word;
        } else {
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

bool is_set(known_flag const& known, CLI::Option const& option) {
    if (option.count() == 0 || known.row.value != nullptr) {
        return option.count() > 0;
    }
    auto const value = switch_value(option.results().back());
    if (!value) {
        detail::fail("{} is \"{}\"; it takes no value, or one of 0, 1, false and true", known.name,
                     option.results().back());
    }
    return *value;
}

} // namespace

bool is_flag(std::string_view word) {
    std::size_t const dashes = word.find_first_not_of('-');
    return (dashes == 1 || dashes == 2) && std::isalpha(static_cast<unsigned char>(word[dashes])) != 0;
}

flag_role role_of(std::string_view name) {
    known_flag const* const known = table().find(name);
    return known == nullptr ? flag_role::unknown : known->role;
}

bool takes_value(std::string_view name) {
    known_flag const* const known = table().find(name);
    return known != nullptr && known->row.value != nullptr && known->row.value[0] != '[';
}

bool is_group_flag(std::string_view name) {
    known_flag const* const known = table().find(name);
    return known != nullptr && (known->name.starts_with("--size") || known->name.starts_with("--ld") ||
                                known->name.starts_with("--stride_"));
}

bool is_peculiar_flag(std::string_view name) {
    return (name.find('_') != std::string_view::npos || name.starts_with("--ld") || name.starts_with("--trans") ||
            name.starts_with("--scale")) &&
           role_of(name) != flag_role::unknown;
}

given_flags read_flags(std::span<char const* const> arguments) {
    given_flags given;
    std::vector<std::string> words = words_of(arguments, given.notes);
    if (std::ranges::count(words, "--help") + std::ranges::count(words, "-h") > 0) {
        return {{{"--help", {""}}}};
    }
    try {
        // A parse that threw may have left its values.
        parser().app.clear();
        parser().app.parse(words);
    } catch (CLI::ParseError const& mistake) {
        detail::fail("{}; see --help", mistake.what());
    }
    for (std::size_t at = 0; known_flag const& known : table().all()) {
        if (CLI::Option const& option = *parser().options[at++]; is_set(known, option)) {
            given.values[known.name] = option.results();
            if (known.role == flag_role::steering) {
                given.steering.push_back(known.name);
            }
        }
    }
    for (flag const& row : refused_flags) {
        if (given.values.contains(row.names)) {
            detail::fail("{} is not supported: {}", row.names, row.meaning);
        }
    }
    return given;
}

std::string help_text() { return parser().app.help(); }

} // namespace kernelmill::client
