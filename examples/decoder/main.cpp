// Generates tokens with a Llama 3, Qwen3 or Qwen3-MoE model. See docs/decoder.md.
#include "generation.hpp"

#include <CLI/CLI.hpp>

#include <chrono>
#include <ranges>

namespace {

namespace km = kernelmill;

constexpr char const* small_model = R"({"model_type": "qwen3_moe", "vocab_size": 200, "hidden_size": 128,
    "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 32, "intermediate_size": 192,
    "mlp_only_layers": [0], "num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64})";

struct request {
    std::filesystem::path folder;
    std::string device;
    std::vector<decoder::tokens> prompts;
    int count = 8;
    km::sample_options sampling{.temperature = 0};
    bool ignores_end = false;
    std::filesystem::path logits;
    int repeats = 1;
};

/// As Python prints a list, or with only commas or spaces between.
decoder::tokens ids_in(std::string text) {
    std::ranges::replace_if(text, [](char letter) { return letter == ',' || letter == '[' || letter == ']'; }, ' ');
    std::istringstream words(text + ' ');
    decoder::tokens ids;
    while (!(words >> std::ws).eof()) {
        if (!(words >> ids.emplace_back())) {
            decoder::fail("a prompt is token ids, with commas or spaces between");
        }
    }
    return ids;
}

double seconds_of(km::device const& device, auto const& work) {
    auto const start = std::chrono::steady_clock::now();
    work();
    device.synchronize();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The new tokens, up to the first that ends a text. The flag says whether there is one.
std::pair<decoder::tokens, bool> up_to_end(decoder::tokens made, std::vector<int> const& end_tokens) {
    auto const end = std::ranges::find_first_of(made, end_tokens);
    return end == made.end() ? std::pair{made, false} : std::pair{decoder::tokens(made.begin(), end + 1), true};
}

void write_logits(std::filesystem::path const& path, std::vector<float> const& logits) {
    std::ofstream file(path, std::ios::binary);
    if (!file.write(reinterpret_cast<char const*>(logits.data()), std::ssize(logits) * 4).flush()) {
        decoder::fail("cannot write {}", path.string());
    }
}

void generate(request const& asked) {
    bool const is_random = asked.folder.empty();
    decoder::config const model(is_random ? decoder::json::parse(small_model) : decoder::read_config(asked.folder));
    decoder::checkpoint const stored = is_random ? decoder::checkpoint() : decoder::checkpoint(asked.folder);
    km::device const device =
        asked.device.empty() ? km::open_device(km::allow_emulator) : km::open_device(asked.device);
    device.use_dependent_launch();
    decoder::weights const held(device, model, stored);
    std::optional<decoder::generation> run;
    double const ready =
        seconds_of(device, [&] { run.emplace(device, model, held, asked.prompts, asked.count, asked.sampling); });
    fmt::print(stderr, "{}: kernels ready in {:.3f} s\n", device.description(), ready);

    std::vector<int> const end_tokens = asked.ignores_end ? std::vector<int>{} : model.end_tokens;
    auto const have_all_ended = [&] {
        return std::ranges::all_of(std::views::iota(std::size_t{0}, asked.prompts.size()),
                                   [&](std::size_t at) { return up_to_end(run->new_tokens(at), end_tokens).second; });
    };
    std::vector<float> logits;
    for (int repeat = 0; repeat < asked.repeats; ++repeat) {
        double const prefill = seconds_of(device, [&] { run->start(); });
        logits = asked.logits.empty() ? logits : run->logits_of_prompts();
        int made = 1;
        double const decoding = seconds_of(device, [&] {
            // Looking at the tokens waits for the device, so it is done seldom.
            for (; made < asked.count && (made % 32 != 0 || !have_all_ended()); ++made) {
                run->step();
                if (!asked.logits.empty()) {
                    std::ranges::copy(run->logits(), std::back_inserter(logits));
                }
            }
        });
        fmt::print(stderr, "prompts in {:.3f} ms, then {:.1f} tokens/s for each\n", 1e3 * prefill,
                   (made - 1) / decoding);
    }
    if (!asked.logits.empty()) {
        write_logits(asked.logits, logits);
    }
    for (std::size_t sequence = 0; sequence < asked.prompts.size(); ++sequence) {
        fmt::print("{}\n", fmt::join(up_to_end(run->new_tokens(sequence), end_tokens).first, ","));
    }
}

} // namespace

int main(int count, char** words) try {
    request asked;
    CLI::App program("Prints the token ids that follow each prompt.");
    program.add_option("folder", asked.folder, "As Hugging Face saves it; without one, a small random model")
        ->check(CLI::ExistingDirectory);
    std::vector<std::string> prompts{"1,2,3,5,8,13"};
    program.add_option("--prompt", prompts, "Token ids, with commas or spaces between; once for each sequence")
        ->allow_extra_args(false);
    program.add_option("--tokens", asked.count, "The most new tokens")->capture_default_str();
    program.add_option("--device", asked.device, "Such as cuda:0 or emulator:gfx950");
    program.add_option("--temperature", asked.sampling.temperature, "With 0, the likeliest token");
    program.add_option("--top-k", asked.sampling.top_k);
    program.add_option("--top-p", asked.sampling.top_p);
    program.add_option("--seed", asked.sampling.seed);
    program.add_flag("--ignore-end", asked.ignores_end, "Go on past the model's eos_token_id");
    program.add_option("--logits", asked.logits,
                       "A file for the f32 logits of every prompt's tokens, then of each step");
    program.add_option("--repeats", asked.repeats, "For timing")->check(CLI::PositiveNumber);
    CLI11_PARSE(program, count, words);
    asked.prompts.resize(prompts.size());
    std::ranges::transform(prompts, asked.prompts.begin(), ids_in);
    generate(asked);
    return 0;
} catch (std::exception const& failure) {
    fmt::print(stderr, "decoder: {}\n", failure.what());
    return 1;
}
