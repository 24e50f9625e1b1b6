// A model's tensors by name: from safetensors files, or drawn at random.
#pragma once

#include "config.hpp"

#include <kernelmill/kernelmill.hpp>

#include <fmt/ranges.h>

#include <cstring>
#include <map>
#include <random>
#include <set>

namespace decoder {

namespace km = kernelmill;

using shape = std::vector<std::int64_t>;

struct host_tensor {
    km::element_type type{};
    std::vector<std::byte> bytes;

    template <class T>
    std::vector<T> converted() const {
        switch (type) {
        case km::element_type::bf16: return converted<T, km::bf16>();
        case km::element_type::f16: return converted<T, km::f16>();
        default: return converted<T, float>();
        }
    }

private:
    template <class T, class Stored>
    std::vector<T> converted() const {
        std::span const stored(reinterpret_cast<Stored const*>(bytes.data()), bytes.size() / sizeof(Stored));
        if constexpr (std::same_as<T, Stored>) {
            return {stored.begin(), stored.end()};
        }
        std::vector<T> values(stored.size());
        std::ranges::transform(stored, values.begin(), [](Stored value) { return T(static_cast<float>(value)); });
        return values;
    }
};

class checkpoint {
public:
    /// Every float tensor is there, and random.
    checkpoint() = default;

    explicit checkpoint(std::filesystem::path const& folder) : is_random_(false) {
        std::set<std::string> files{"model.safetensors"};
        if (!exists(folder / *files.begin())) {
            if (!exists(folder / "model.safetensors.index.json")) {
                fail("{} has neither model.safetensors nor model.safetensors.index.json", folder.string());
            }
            json const index = read_json(folder / "model.safetensors.index.json");
            if (!index.contains("weight_map") || !std::ranges::all_of(index["weight_map"], &json::is_string)) {
                fail("model.safetensors.index.json has no weight_map that names files");
            }
            files = {index["weight_map"].begin(), index["weight_map"].end()};
        }
        for (std::string const& file : files) {
            read_header(folder / file);
        }
    }

    bool has(std::string const& name) const { return entries_.contains(name); }

    host_tensor floats(std::string const& name, shape const& extents) const {
        using enum km::element_type;
        return is_random_ ? random(name, extents) : read(name, extents, {{"BF16", bf16}, {"F16", f16}, {"F32", f32}});
    }

    host_tensor integers(std::string const& name, shape const& extents) const {
        return read(name, extents, {{"I32", km::element_type::i32}});
    }

private:
    struct entry {
        std::filesystem::path file;
        std::string type;
        shape extents;
        std::uint64_t first, end;
    };

    /// A file has 8 bytes with the length of a JSON header, that header, and then the data.
    void read_header(std::filesystem::path const& path) try {
        std::uint64_t const size = file_size(path);
        std::ifstream file(path, std::ios::binary);
        std::uint64_t length = 0;
        if (!file.read(reinterpret_cast<char*>(&length), 8) ||
            length > std::min<std::uint64_t>(size - 8, 100'000'000)) {
            fail("{} is cut short, or is not a safetensors file", path.string());
        }
        std::string text(length, ' ');
        file.read(text.data(), std::ssize(text));
        json header = json::parse(text);
        header.erase("__metadata__");
        for (auto const& [name, told] : header.items()) {
            auto const [first, end] = told.at("data_offsets").get<std::array<std::uint64_t, 2>>();
            if (first > end || end > size - 8 - length) {
                fail("{} is cut short: it lacks the end of {}", path.string(), name);
            }
            entries_[name] = {path, told.at("dtype"), told.at("shape"), 8 + length + first, 8 + length + end};
        }
    } catch (json::exception const& mistake) {
        fail("the header of {}: {}", path.string(), mistake.what());
    }

    host_tensor read(std::string const& name, shape const& extents,
                     std::map<std::string, km::element_type> const& types) const {
        if (!has(name)) {
            fail("the checkpoint lacks {}", name);
        }
        entry const& found = entries_.at(name);
        if (found.extents != extents) {
            fail("{} has the shape {}, but config.json implies {}", name, found.extents, extents);
        }
        if (!types.contains(found.type)) {
            fail("{} has the type {}, which the decoder does not take for it", name, found.type);
        }
        host_tensor made{types.at(found.type)};
        if (std::uint64_t const bytes = count_of(extents) * (found.type.ends_with("16") ? 2 : 4);
            found.end - found.first != bytes) {
            fail("{} has {} bytes, but its shape needs {}", name, found.end - found.first, bytes);
        }
        made.bytes.resize(found.end - found.first);
        std::ifstream file(found.file, std::ios::binary);
        file.seekg(static_cast<std::streamoff>(found.first));
        if (!file.read(reinterpret_cast<char*>(made.bytes.data()), std::ssize(made.bytes))) {
            fail("cannot read {} from {}", name, found.file.string());
        }
        return made;
    }

    /// A norm's gains are near 1, and a matrix keeps the size of what it multiplies.
    static host_tensor random(std::string const& name, shape const& extents) {
        std::seed_seq seed(name.begin(), name.end());
        std::mt19937 bits(seed);
        std::normal_distribution<float> normal(extents.size() == 1 ? 1 : 0,
                                               1 / std::sqrt(static_cast<float>(extents.back())));
        std::vector<float> values(count_of(extents));
        std::ranges::generate(values, [&] { return normal(bits); });
        std::span const bytes = std::as_bytes(std::span(values));
        return {km::element_type::f32, {bytes.begin(), bytes.end()}};
    }

    static std::uint64_t count_of(shape const& extents) {
        return std::accumulate(extents.begin(), extents.end(), std::uint64_t{1}, std::multiplies{});
    }

    bool is_random_ = true;
    std::map<std::string, entry> entries_;
};

} // namespace decoder
