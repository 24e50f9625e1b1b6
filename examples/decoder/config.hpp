// A model's sizes and settings, from Hugging Face's config.json.
#pragma once

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <numbers>
#include <stdexcept>
#include <vector>

namespace decoder {

using json = nlohmann::json;

template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    throw std::runtime_error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

inline json read_json(std::filesystem::path const& path) try {
    std::ifstream file(path);
    if (!file) {
        fail("cannot open {}", path.string());
    }
    return json::parse(file);
} catch (json::exception const& mistake) {
    fail("{}: {}", path.string(), mistake.what());
}

/// transformers ends a text by generation_config.json, if there is one.
inline json read_config(std::filesystem::path const& folder) {
    json config = read_json(folder / "config.json");
    if (std::filesystem::path const path = folder / "generation_config.json"; exists(path) && config.is_object()) {
        if (json const generation = read_json(path); generation.contains("eos_token_id")) {
            config["eos_token_id"] = generation["eos_token_id"];
        }
    }
    return config;
}

/// A setting that is null counts as left out.
template <class T>
T setting(json const& object, char const* name, T const& otherwise) try {
    return object.contains(name) && !object[name].is_null() ? object[name].get<T>() : otherwise;
} catch (json::exception const& mistake) {
    fail("config.json's {}: {}", name, mistake.what());
}

inline int size_setting(json const& object, char const* name, int most, int otherwise = 0) {
    double const size = setting<double>(object, name, otherwise);
    if (size < 1 || size > most || size != std::floor(size)) {
        fail("config.json needs {}, a whole number from 1 to {}", name, most);
    }
    return static_cast<int>(size);
}

/// Throws for a setting that would change the model in a way that the decoder lacks.
inline void expect(json const& object, char const* name, json const& only) {
    if (setting(object, name, only) != only) {
        fail("config.json has {} = {}, but the decoder runs only {}", name, object[name].dump(), only.dump());
    }
}

struct config {
    explicit config(json const& given)
        : family(setting<std::string>(given, "model_type", "")), words(size_setting(given, "vocab_size", 1 << 24)),
          width(size_setting(given, "hidden_size", 1 << 15)), layers(size_setting(given, "num_hidden_layers", 1024)),
          heads(size_setting(given, "num_attention_heads", 1024)),
          kv_heads(size_setting(given, "num_key_value_heads", heads, heads)),
          depth(size_setting(given, "head_dim", 256, family == "qwen3" ? 128 : width / heads)),
          hidden(size_setting(given, "intermediate_size", 1 << 20)), epsilon(setting(given, "rms_norm_eps", 1e-6F)),
          has_tied_embeddings(setting(given, "tie_word_embeddings", false)),
          quantization(setting(given, "quantization_config", json::object())) {
        if (family != "llama" && family != "qwen3" && family != "qwen3_moe") {
            fail("config.json has model_type = \"{}\"; it must be llama, qwen3 or qwen3_moe", family);
        }
        if (depth % 2 != 0 || heads % kv_heads != 0) {
            fail("config.json needs an even head_dim, and heads that are a multiple of the key-value heads");
        }
        expect(given, "hidden_act", "silu");
        for (char const* const name : {"attention_bias", "mlp_bias", "use_sliding_window"}) {
            expect(given, name, false);
        }
        expect(quantization, "bits", 4);
        end_tokens = given.value("eos_token_id", json()).is_number()
                         ? std::vector{setting(given, "eos_token_id", 0)}
                         : setting(given, "eos_token_id", std::vector<int>{});
        read_rotation(given);
        if (family == "qwen3_moe") {
            read_experts(given);
        }
    }

    bool has_head_norms() const { return family != "llama"; }
    bool has_experts(int layer) const { return experts > 0 && sparse_layers.at(layer); }
    /// Of a row of queries, keys and values.
    int projected() const { return (heads + 2 * kv_heads) * depth; }

    std::string family;
    int words, width, layers, heads, kv_heads, depth, hidden;
    float epsilon;
    bool has_tied_embeddings;
    json quantization;
    std::vector<int> end_tokens;
    /// Of the rotary embedding: the angle for each position, by pair of a head's elements.
    std::vector<float> frequencies;
    int experts = 0, top = 0, expert_hidden = 0;
    bool normalizes_top = false;
    std::vector<bool> sparse_layers;

private:
    /// transformers 5 writes rope_parameters where 4 wrote rope_scaling and rope_theta.
    void read_rotation(json const& given) {
        json const rope = setting(given, "rope_scaling", setting(given, "rope_parameters", json::object()));
        auto const type = setting(rope, "rope_type", setting<std::string>(rope, "type", "default"));
        if (type != "default" && type != "llama3") {
            fail("config.json has rope_type = \"{}\"; it must be default or llama3", type);
        }
        expect(given, "partial_rotary_factor", 1);
        expect(rope, "partial_rotary_factor", 1);
        double const base = setting(rope, "rope_theta", setting(given, "rope_theta", 1e4));
        for (int pair = 0; pair < depth / 2; ++pair) {
            double frequency = std::pow(base, -2.0 * pair / depth);
            if (type == "llama3") {
                // Pairs that turn few times in the original context are slowed down, and those in between blend.
                double const turns =
                    frequency * size_setting(rope, "original_max_position_embeddings", 1 << 30) / 2 / std::numbers::pi;
                double const low = setting(rope, "low_freq_factor", 1.0);
                double const kept =
                    std::clamp((turns - low) / (setting(rope, "high_freq_factor", 4.0) - low), 0.0, 1.0);
                frequency *= kept + (1 - kept) / setting(rope, "factor", 8.0);
            }
            if (!(frequency > 0 && frequency <= 1e3 && epsilon >= 0)) {
                fail("config.json needs a positive rope_theta and rope factor, and an rms_norm_eps that is not "
                     "negative");
            }
            frequencies.push_back(static_cast<float>(frequency));
        }
    }

    void read_experts(json const& given) {
        experts = size_setting(given, "num_experts", 4096, setting(given, "num_local_experts", 0));
        top = size_setting(given, "num_experts_per_tok", experts);
        expert_hidden = size_setting(given, "moe_intermediate_size", 1 << 20);
        normalizes_top = setting(given, "norm_topk_prob", false);
        int const step = size_setting(given, "decoder_sparse_step", 1024, 1);
        auto const dense = setting(given, "mlp_only_layers", std::vector<int>{});
        for (int layer = 0; layer < layers; ++layer) {
            sparse_layers.push_back((layer + 1) % step == 0 && std::ranges::count(dense, layer) == 0);
        }
    }
};

} // namespace decoder
