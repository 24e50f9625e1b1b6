// Walks the note with LLVM's streaming reader: its document class ends the process on some malformed input.
#include <kernelmill/support/error.hpp>
#include <kernelmill/toolchain/metadata.hpp>

#include <llvm/BinaryFormat/MsgPackReader.h>

#include <utility>

namespace kernelmill::detail {

class metadata_reader {
    using type = llvm::msgpack::Type;

public:
    explicit metadata_reader(std::string_view note) : reader_(llvm::StringRef(note)) {}

    std::string_view text() { return next(type::String).Raw; }

    std::uint32_t number() {
        llvm::msgpack::Object const item = next();
        if (item.Kind == type::UInt && std::in_range<std::uint32_t>(item.UInt)) {
            return static_cast<std::uint32_t>(item.UInt);
        }
        if (item.Kind == type::Int && std::in_range<std::uint32_t>(item.Int)) {
            return static_cast<std::uint32_t>(item.Int);
        }
        fail("the code object is corrupt: its metadata has something else where a size belongs");
    }

    void for_each_item(auto const& read_item) {
        for (std::size_t left = next(type::Array).Length; left > 0; --left) {
            read_item();
        }
    }

    void for_each_key(auto const& read_value) {
        for (std::size_t left = next(type::Map).Length; left > 0; --left) {
            read_value(text());
        }
    }

    void skip() {
        for (std::uint64_t left = 1; left > 0; --left) {
            llvm::msgpack::Object const item = next();
            left += item.Kind == type::Array ? item.Length : item.Kind == type::Map ? 2 * item.Length : 0;
        }
    }

private:
    llvm::msgpack::Object next() {
        llvm::msgpack::Object item;
        llvm::Expected<bool> found = reader_.read(item);
        if (!found) {
            fail("the code object is corrupt: in its metadata, {}", llvm::toString(found.takeError()));
        }
        if (!*found) {
            fail("the code object is corrupt: its metadata ends early");
        }
        return item;
    }

    llvm::msgpack::Object next(type wanted) {
        llvm::msgpack::Object const item = next();
        if (item.Kind != wanted) {
            fail("the code object is corrupt: its metadata has a value of the wrong type");
        }
        return item;
    }

    llvm::msgpack::Reader reader_;
};

inline argument_metadata read_argument_metadata(metadata_reader& reader) {
    argument_metadata argument;
    reader.for_each_key([&](std::string_view key) {
        if (key == ".name") {
            argument.name = reader.text();
        } else if (key == ".value_kind") {
            argument.kind = reader.text();
        } else if (key == ".offset") {
            argument.offset = reader.number();
        } else if (key == ".size") {
            argument.size = reader.number();
        } else {
            reader.skip();
        }
    });
    return argument;
}

inline kernel_metadata read_kernel_metadata(metadata_reader& reader) {
    kernel_metadata kernel;
    reader.for_each_key([&](std::string_view key) {
        if (key == ".name") {
            kernel.name = reader.text();
        } else if (key == ".symbol") {
            kernel.symbol = reader.text();
        } else if (key == ".args") {
            reader.for_each_item([&] { kernel.arguments.push_back(read_argument_metadata(reader)); });
        } else if (key == ".kernarg_segment_size") {
            kernel.argument_bytes = reader.number();
        } else if (key == ".max_flat_workgroup_size") {
            kernel.largest_workgroup = reader.number();
        } else if (key == ".reqd_workgroup_size") {
            reader.for_each_item([&] { kernel.required_workgroup.push_back(reader.number()); });
        } else {
            reader.skip();
        }
    });
    for (argument_metadata const& argument : kernel.arguments) {
        if (std::uint64_t{argument.offset} + argument.size > kernel.argument_bytes) {
            fail("the code object is corrupt: kernel '{}' has an argument of {} bytes at {}, but only {} bytes of them",
                 kernel.name, argument.size, argument.offset, kernel.argument_bytes);
        }
    }
    return kernel;
}

KERNELMILL_INLINE std::vector<kernel_metadata> read_metadata(std::string_view note) {
    metadata_reader reader(note);
    std::vector<kernel_metadata> kernels;
    reader.for_each_key([&](std::string_view key) {
        if (key == "amdhsa.kernels") {
            reader.for_each_item([&] { kernels.push_back(read_kernel_metadata(reader)); });
        } else {
            reader.skip();
        }
    });
    return kernels;
}

} // namespace kernelmill::detail
