// A model's weights on the device, with their rows in the order that the rotary embedding needs.
#pragma once

#include "checkpoint.hpp"

#include <kernelmill/kernels.hpp>

namespace decoder {

/// Plain or packed.
struct matrix {
    km::buffer<km::bf16> memory;
    km::matrix_operand operand;
};

struct layer_weights {
    /// By column of the queries, keys and values.
    km::buffer<float> head_gains;
    matrix qkv, out, gate, up, down;
    /// Only a layer of experts has one.
    matrix router;
};

class weights {
public:
    weights(km::device const& device, config const& model, checkpoint const& stored)
        : device_(device), model_(model), stored_(stored) {
        embedding = upload({read("model.embed_tokens", model.words, model.width)});
        if (!model.has_tied_embeddings || stored.has("lm_head.weight") || stored.has("lm_head.qweight")) {
            head = upload({read("lm_head", model.words, model.width)});
        } else {
            head.operand = embedding.operand;
        }
        for (int layer = 0; layer < model.layers; ++layer) {
            std::string const name = fmt::format("model.layers.{}.", layer);
            layer_weights& made = layers.emplace_back();
            gains.push_back(device.upload(gain(name + "input_layernorm", model.width)));
            gains.push_back(device.upload(gain(name + "post_attention_layernorm", model.width)));
            read_attention(name + "self_attn.", made);
            read_mlp(name + "mlp.", model.has_experts(layer), made);
        }
        gains.push_back(device.upload(gain("model.norm", model.width)));
    }

    matrix embedding, head;
    /// Of the residual's norms, in order.
    std::vector<km::buffer<float>> gains;
    std::vector<layer_weights> layers;

private:
    /// A plain matrix is one plane of bf16, with no decoder.
    using host_matrix = km::weight_planes;

    std::vector<float> gain(std::string const& name, int count) const {
        return stored_.floats(name + ".weight", {count}).converted<float>();
    }

    host_matrix read(std::string const& name, int n, int k) const {
        if (!stored_.has(name + ".qweight")) {
            auto const values = stored_.floats(name + ".weight", {n, k}).converted<km::bf16>();
            std::span const bytes = std::as_bytes(std::span(values));
            host_matrix made{n, k};
            made.planes.push_back({"", km::element_type::bf16, 1, {bytes.begin(), bytes.end()}});
            return made;
        }
        json const& how = model_.quantization;
        int const group = setting(how, "group_size", 128) == -1 ? k : size_setting(how, "group_size", 1 << 20, 128);
        int const groups = (k + group - 1) / group;
        host_tensor const zeros = stored_.integers(name + ".qzeros", {groups, n / 8});
        host_tensor const scales = stored_.floats(name + ".scales", {groups, n});
        if (setting<std::string>(how, "quant_method", "") == "awq") {
            if (auto const version = setting<std::string>(how, "version", "gemm");
                version != "gemm" && version != "GEMM") {
                fail("config.json has the AWQ version \"{}\"; it must be gemm", version);
            }
            return km::planes_of(km::awq_weights{stored_.integers(name + ".qweight", {k, n / 8}).bytes, zeros.bytes,
                                                 scales.bytes, n, k, group, scales.type});
        }
        auto const format = setting(how, "checkpoint_format", setting<std::string>(how, "format", "gptq"));
        if (setting<std::string>(how, "quant_method", "") != "gptq" || (format != "gptq" && format != "gptq_v2")) {
            fail("{} is quantised, so config.json needs the quant_method awq, or gptq in the format gptq or gptq_v2",
                 name);
        }
        host_tensor const order = stored_.has(name + ".g_idx") ? stored_.integers(name + ".g_idx", {k}) : host_tensor{};
        return km::planes_of(km::gptq_weights{stored_.integers(name + ".qweight", {k / 8, n}).bytes, zeros.bytes,
                                              scales.bytes, order.bytes, n, k, group, scales.type,
                                              format == "gptq_v2"});
    }

    /// The rows of all the parts, counted one part after another, in the order that `source_of` gives.
    static host_matrix joined(std::string const& name, std::vector<host_matrix> const& parts, auto const& source_of) {
        host_matrix all = parts.front();
        for (host_matrix const& part : std::span(parts).subspan(1)) {
            if (part.decode != all.decode || part.order != all.order ||
                !std::ranges::equal(part.planes, all.planes, {}, &km::weight_plane::type, &km::weight_plane::type)) {
                fail("the projections of {} that share an input must be quantised alike, with one g_idx", name);
            }
            all.n += part.n;
            all.largest = std::max(all.largest, part.largest);
            for (std::size_t plane = 0; plane < all.planes.size(); ++plane) {
                std::vector<std::byte> const& more = part.planes[plane].bytes;
                all.planes[plane].bytes.insert(all.planes[plane].bytes.end(), more.begin(), more.end());
            }
        }
        for (km::weight_plane& plane : all.planes) {
            std::vector<std::byte> const before = plane.bytes;
            std::size_t const length = before.size() / all.n;
            for (int row = 0; row < all.n; ++row) {
                std::memcpy(&plane.bytes[row * length], &before[source_of(row) * length], length);
            }
        }
        return all;
    }

    /// Several are a layer's experts.
    matrix upload(std::vector<host_matrix> const& groups, bool is_grouped = false) const {
        host_matrix const& first = groups.front();
        if (std::ranges::any_of(groups, [](host_matrix const& group) { return group.decode != nullptr; })) {
            return {{}, km::packed_weights(device_, groups)};
        }
        auto const count = static_cast<std::size_t>(first.n * first.k);
        matrix made{device_.allocate<km::bf16>(groups.size() * count)};
        for (std::size_t group = 0; group < groups.size(); ++group) {
            auto const* const values = reinterpret_cast<km::bf16 const*>(groups[group].planes[0].bytes.data());
            device_.write(made.memory, group * count, std::span(values, count));
        }
        made.operand = is_grouped ? km::view(made.memory, {groups.size(), first.n, first.k})
                                  : km::view(made.memory, {first.n, first.k});
        return made;
    }

    /// The rotary embedding turns each element of a head's first half with one of its second. They become neighbours,
    /// in queries and keys alike, which leaves every score as it was.
    void read_attention(std::string const& name, layer_weights& made) const {
        int const depth = model_.depth;
        int const queries = model_.heads * depth;
        int const keys = model_.kv_heads * depth;
        auto const paired = [&](int row) {
            return row >= queries + keys ? row : row / depth * depth + row % depth / 2 + row % 2 * depth / 2;
        };
        made.qkv =
            upload({joined(name,
                           {read(name + "q_proj", queries, model_.width), read(name + "k_proj", keys, model_.width),
                            read(name + "v_proj", keys, model_.width)},
                           paired)});
        made.out = upload({read(name + "o_proj", model_.width, queries)});
        if (model_.has_head_norms()) {
            std::array const of_heads{gain(name + "q_norm", depth), gain(name + "k_norm", depth)};
            std::vector<float> by_column(model_.projected(), 1);
            for (int column = 0; column < queries + keys; ++column) {
                by_column[column] = of_heads.at(column / queries > 0 ? 1 : 0)[paired(column) % depth];
            }
            made.head_gains = device_.upload(by_column);
        }
    }

    void read_mlp(std::string const& name, bool has_experts, layer_weights& made) const {
        if (stored_.has(name + "experts.gate_up_proj")) {
            fail("{}experts are one tensor; save the model with save_original_format=True, the default", name);
        }
        auto const projection = [&](char const* which, int n, int k) {
            std::vector<host_matrix> groups(has_experts ? model_.experts : 1);
            for (int expert = 0; host_matrix& group : groups) {
                group = read(name + (has_experts ? fmt::format("experts.{}.", expert++) : "") + which, n, k);
            }
            return upload(groups, has_experts);
        };
        int const hidden = has_experts ? model_.expert_hidden : model_.hidden;
        made.gate = projection("gate_proj", hidden, model_.width);
        made.up = projection("up_proj", hidden, model_.width);
        made.down = projection("down_proj", model_.width, hidden);
        if (has_experts) {
            made.router = upload({read(name + "gate", model_.experts, model_.width)});
        }
    }

    // Only the constructor uses these.
    km::device const& device_;
    config const& model_;
    checkpoint const& stored_;
};

} // namespace decoder
