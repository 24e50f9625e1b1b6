// One call of an operator: its tensors as views on the device, its stream, and its workspace.
#pragma once

#include "tensor.hpp"

#include <kernelmill/generate/program.hpp>
#include <kernelmill/kernels/operand.hpp>
#include <kernelmill/runtime/device.hpp>
#include <kernelmill/tuning/schedule_text.hpp>

#include <nanobind/stl/string_view.h>

#include <array>
#include <bit>

namespace kernelmill::python {

/// One of PyTorch's devices. The GIL guards it.
struct torch_device {
    torch_device(std::string_view name, int number, nb::callable allocator)
        : opened(open_device(name)), index(number), allocate(std::move(allocator)) {}

    struct workspace_size {
        std::uint64_t call = 0;
        std::size_t bytes = 0;
    };

    device opened;
    /// As `Tensor.get_device` gives it, which is -1 for the CPU.
    int index;
    /// Gives a tensor of so many bytes.
    nb::callable allocate;
    /// Of recent calls, by their hashes. The library checks every workspace, so a collision cannot spoil a result.
    std::array<workspace_size, 4096> workspace_sizes{};
};

/// `names` are in the order of the enumeration.
template <class Enumeration>
Enumeration enumerator_named(std::string_view what, std::span<std::string_view const> names, std::string_view name) {
    auto const found = std::ranges::find(names, name);
    if (found == names.end()) {
        fail("there is no {} \"{}\"; it must be one of {}", what, name, listed(names));
    }
    return static_cast<Enumeration>(found - names.begin());
}

class call {
public:
    call(torch_device& where, std::uintptr_t queue, nb::list outputs, nb::tuple arguments)
        : where_(where), queue_(queue), outputs_(std::move(outputs)), arguments_(std::move(arguments)) {}

    /// In the order of the operator's schema.
    template <std::size_t Count>
    std::array<nb::handle, Count> arguments() const {
        if (arguments_.size() != Count) {
            fail("the operator takes {} arguments, and was given {}", Count, arguments_.size());
        }
        std::array<nb::handle, Count> all;
        std::ranges::generate(all, [&, at = std::size_t{0}]() mutable { return nb::handle(arguments_[at++]); });
        return all;
    }

    /// The outputs are taken in their order.
    tensor next_output(std::string_view name) { return {name, outputs_[taken_++]}; }

    view<any_type const> read(tensor const& given) { return {given.type, place(given), given.extents, given.strides}; }
    view<any_type> write(tensor const& given) { return {given.type, place(given, true), given.extents, given.strides}; }

    operand input(tensor const& given) {
        note(bool{given});
        return given ? read(given) : operand();
    }
    operand input(std::string_view name, nb::handle given) { return input(tensor(name, given)); }
    operand output(std::string_view name) { return write(next_output(name)); }

    /// Where the kernel finds the tensor, or null for None. The emulator has a memory of its own, and gets a copy.
    void* place(tensor const& given, bool is_output = false) {
        static nb::handle const get_device = interned("get_device");
        note(bool{given});
        if (!given) {
            return nullptr;
        }
        if (!is_output) {
            check_device(given.name, nb::cast<int>(given.source.attr(get_device)()));
        }
        std::size_t const offset = given.address % alignment;
        note(static_cast<std::uint64_t>(given.type) * alignment + offset);
        for (std::size_t axis = 0; axis < given.rank(); ++axis) {
            note(given.extents[axis]);
            note(given.strides[axis]);
        }
        std::span<std::byte> const bytes = given.bytes();
        if (!where_.opened.is_emulated()) {
            return bytes.data();
        }
        staged_.push_back({where_.opened.allocate<std::byte>(offset + bytes.size()), offset,
                           is_output ? bytes : std::span<std::byte>()});
        where_.opened.write(staged_.back().memory, offset, bytes);
        return staged_.back().memory.data() + offset;
    }

    void check_device(std::string_view name, int index) const {
        auto const named = [](int number) { return number < 0 ? "cpu" : fmt::format("cuda:{}", number); };
        if (index != where_.index) {
            fail("{} is on {}, but the first tensor is on {}", name, named(index), named(where_.index));
        }
    }

    /// For an option that may decide the code, and so the size of the workspace.
    template <class T>
    T option(nb::handle given) {
        note(nb::hash(given));
        return nb::cast<T>(given);
    }

    kernelmill::schedule schedule(nb::handle given) {
        auto const text = option<std::string_view>(given);
        return text.empty() ? kernelmill::schedule{} : detail::parse_schedule(text);
    }

    void note(std::uint64_t number) { hash_ = (std::rotl(hash_, 23) ^ number) * 0x9e3779b97f4a7c15U; }

    /// Runs a ready-made kernel, given with its `prepare_` twin, in a workspace from PyTorch's allocator.
    template <class Options>
    void run(auto* launch, auto* prepare, Options options, auto const&... operands) {
        options.stream = stream();
        note(reinterpret_cast<std::uintptr_t>(launch));
        auto& known = where_.workspace_sizes[(hash_ >> 32U) % where_.workspace_sizes.size()];
        if (known.call != hash_) {
            // With a workspace of no bytes, the library tells what it would like, and allocates none itself.
            alignas(alignment) static std::byte nowhere;
            options.workspace = {&nowhere, 0};
            std::size_t const bytes =
                without_gil([&] { return prepare(where_.opened, operands..., options).workspace_bytes(); });
            known = {hash_, bytes};
        }
        std::size_t const bytes = known.bytes;
        bool const is_emulated = where_.opened.is_emulated();
        // PyTorch hands this memory on only to later work on the same stream, so it may be freed after the launch.
        tensor const lent = bytes == 0 || is_emulated ? tensor() : tensor("the workspace", where_.allocate(bytes));
        buffer<std::byte> own = where_.opened.allocate<std::byte>(is_emulated ? bytes : 0);
        options.workspace = is_emulated ? std::span(own.data(), bytes) : lent.bytes();
        without_gil([&] { launch(where_.opened, operands..., options); });
        for (auto const& [memory, offset, result] : staged_) {
            std::ranges::copy(where_.opened.read(memory, offset, result.size()), result.begin());
        }
    }

private:
    /// No code depends on more of an address than its remainder by this.
    static constexpr std::size_t alignment = 256;

    struct staged_tensor {
        buffer<std::byte> memory;
        std::size_t offset = 0;
        /// Empty for an input.
        std::span<std::byte> result;
    };

    static auto without_gil(auto const& work) {
        nb::gil_scoped_release const released;
        return work();
    }

    kernelmill::stream stream() const {
        // NOLINTBEGIN(performance-no-int-to-ptr)
        return where_.opened.name().starts_with("hip") ? kernelmill::stream(reinterpret_cast<ihipStream_t*>(queue_))
                                                       : kernelmill::stream(reinterpret_cast<CUstream_st*>(queue_));
        // NOLINTEND(performance-no-int-to-ptr)
    }

    torch_device& where_;
    std::uintptr_t queue_;
    nb::list outputs_;
    std::size_t taken_ = 0;
    nb::tuple arguments_;
    std::uint64_t hash_ = 1;
    std::vector<staged_tensor> staged_;
};

} // namespace kernelmill::python
