#include <kernelmill/kernels/attention/definition.hpp>
#include <kernelmill/kernels/attention/launches.hpp>
#include <kernelmill/kernels/attention/tile_lists.hpp>
#include <kernelmill/kernels/sequence.hpp>
#include <kernelmill/runtime/compile.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

KERNELMILL_INLINE compiled_attention::compiled_attention(attention_kind const& kind, device const& where,
                                                         schedule const& wanted)
    : query_tile_(wanted.tile_of("query")), key_tile_(wanted.tile_of("key")),
      lists_(list_maker_for(kind, where, wanted)), written_(define_attention(kind, lists_ && lists_->by_head)),
      kernel_(compile(written_.kernel, where, wanted)), signature_(definition_of(written_.kernel)) {}

KERNELMILL_INLINE std::optional<compiled_attention::list_maker>
compiled_attention::list_maker_for(attention_kind const& kind, device const& where, schedule const& wanted) {
    if (kind.mask == nullptr) {
        return std::nullopt;
    }
    auto const [written, by_head] = define_tile_classifier(kind);
    schedule const tiles =
        schedule{}
            .tile(dimension_value{"query", wanted.tile_of("query")}, dimension_value{"key", wanted.tile_of("key")})
            .options(
                {.fuse_multiply_adds = wanted.options().fuse_multiply_adds, .ignore_nan = wanted.options().ignore_nan});
    return list_maker{driver_of(where).shared_from_this(),
                      std::make_shared<workspace_pool>(driver_of(where)),
                      compile(written.kernel, where, tiles),
                      signature(definition_of(written.kernel)),
                      compile(define_tile_sorter(), where),
                      written.extras,
                      by_head};
}

KERNELMILL_INLINE std::optional<program>
compiled_attention::serve(attention_call const& call, std::span<argument const> extra, on where, bool runs) const {
    for (argument const& given : extra) {
        if (ranges::count(written_.extras, name_of(given), &extra_use::name) == 0) {
            fail("attention has an extra operand \"{}\", which neither its mask nor its change of the score reads",
                 name_of(given));
        }
    }
    std::span<argument const> arguments = call.arguments();
    std::vector<argument> more;
    if (lists_ || !written_.extras.empty()) {
        more.assign(arguments.begin(), arguments.end());
        bind_extras(written_.extras, extra, more);
        drop_unused(signature_, more);
        arguments = more;
    }
    if (lists_) {
        return serve_masked(*lists_, call, extra, more, where, runs);
    }
    if (!runs) {
        return kernel_.prepare(where, arguments);
    }
    kernel_(where, arguments);
    return std::nullopt;
}

/// It has none of the large tensors, so scalars stand for their extents.
inline std::vector<argument> classifier_arguments(attention_call const& call, std::int64_t query_tiles,
                                                  std::int64_t whole_room) {
    attention_shape const& shape = call.shape;
    std::vector<argument> arguments(call.arguments().begin(), call.arguments().end());
    std::erase_if(arguments, [](argument const& given) {
        return name_of(given) == "sequences" || name_of(given) == "most_queries";
    });
    arguments.insert(arguments.end(), {{"sequences", shape.sequences},
                                       {"kv heads", shape.kv_heads},
                                       {"group", shape.group},
                                       {"most_queries", shape.queries},
                                       {"room", shape.room},
                                       {"whole room", whole_room},
                                       {"query tiles", query_tiles}});
    return arguments;
}

KERNELMILL_INLINE std::optional<program>
compiled_attention::serve_masked(list_maker const& lists, attention_call const& call, std::span<argument const> extra,
                                 std::vector<argument>& arguments, on where, bool runs) const {
    std::int64_t const query_tiles = ceil_divide(call.shape.queries, query_tile_);
    std::int64_t const key_tiles = ceil_divide(call.shape.room, key_tile_);
    std::int64_t const pitch = list_heading + key_tiles;
    std::int64_t const owners = call.shape.sequences * (lists.by_head ? call.shape.kv_heads : 1);
    int const most_entries = 1 << 30;
    if (static_cast<double>(owners) * static_cast<double>(query_tiles * pitch) > most_entries) {
        fail("attention's mask has {} x {} x {} tiles, but the limit is {}", owners, query_tiles, pitch, most_entries);
    }
    // The lists come first, then the states, and then what the kernel itself needs of a caller's workspace.
    std::int64_t const count = owners * query_tiles;
    std::size_t const part = round_up(std::max<std::int64_t>(count * pitch * 4, 1), workspace_alignment);
    bool const is_given = where.workspace.data() != nullptr;
    on const rest(where.queue, where.workspace.subspan(std::min(2 * part, where.workspace.size())));
    arguments.insert(arguments.end(), {{"room", call.shape.room}, {"query tiles", query_tiles}, {"pitch", pitch}, {}});
    std::vector<argument> classifying = classifier_arguments(call, query_tiles, key_tiles * key_tile_);
    bind_extras(lists.extras, extra, classifying);
    drop_unused(lists.classifier_signature, classifying);
    classifying.emplace_back();
    std::array<argument, 2> sorting;
    auto const place_at = [&](std::uint64_t address) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        auto* const memory = reinterpret_cast<std::byte*>(address);
        sorting[0] = {"lists", view(element_type::i32, memory, {count, pitch})};
        arguments.back() = {"lists", view(element_type::i32, memory, {part / 4})};
        sorting[1] = classifying.back() = {"states", view(element_type::i32, memory + part, {count, key_tiles})};
    };

    // Every check comes before the first launch, with the lists where no tensor is.
    place_at(std::uint64_t{1} << 62U);
    if (is_given) {
        check_workspace_apart(where.workspace, signature_.source, bound_call(signature_, arguments, nullptr).values());
    }
    program const main = kernel_.prepare(rest, arguments);
    std::size_t const needed = 2 * part + main.workspace_bytes();
    workspace_pool::lease own(*lists.memory, where.queue);
    own.reserve({0, is_given ? 0 : 2 * part}, 0);
    if (!runs) {
        return program({lists.classifier.prepare(classifying), lists.sorter.prepare(sorting), main}, 2, needed);
    }
    if (is_given) {
        check_given_workspace(where.workspace, {0, needed});
    }
    place_at(is_given ? reinterpret_cast<std::uint64_t>(where.workspace.data()) : own->address());
    own.begin_work();
    lists.classifier(on(where.queue), classifying);
    lists.sorter(on(where.queue), sorting);
    kernel_(rest, arguments);
    return std::nullopt;
}

} // namespace kernelmill::detail
