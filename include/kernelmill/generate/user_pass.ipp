#include <kernelmill/analysis/traced_arguments.hpp>
#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/define/building/value_builder.hpp>
#include <kernelmill/generate/user_pass.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill {

namespace detail {

inline graph_operation handle_of(kernel_graph const& data, op_id which) {
    return {which.index, name_of(data.operations[which])};
}

inline std::vector<graph_operation> handles_of(kernel_graph const& data, op_list const& list) {
    std::vector<graph_operation> all(list.size());
    ranges::transform(list, all.begin(), [&](op_id which) { return handle_of(data, which); });
    return all;
}

inline graph_coordinate handle_of(kernel_graph const& data, coordinate_id which) {
    graph_coordinate made{which.index, kind_name(data.coordinates[which].kind)};
    if (data.is<coord::tensor>(which)) {
        made.name = data.source->tensors.at(data.at<coord::tensor>(which).argument).name;
    } else if (data.is<coord::index>(which)) {
        made.name = data.at<coord::index>(which).meaning;
    } else if (data.is<coord::dimension>(which) && data.at<coord::dimension>(which).number < unit_m) {
        made.name = data.source->dimensions.at(data.at<coord::dimension>(which).number);
    }
    return made;
}

inline std::vector<graph_access> accesses_in(kernel_graph const& data, tracer const& trace) {
    std::vector<graph_access> all(trace.events().size());
    ranges::transform(trace.events(), all.begin(), [&](trace_event const& event) {
        return graph_access{handle_of(data, event.by), handle_of(data, event.of), event.reads(), event.writes()};
    });
    return all;
}

inline coordinate_id checked_coordinate(kernel_graph const& data, graph_coordinate given) {
    if (given.id >= data.coordinates.size()) {
        fail("coordinate #{} is not in this graph; a handle is good only for the pass that it was given to", given.id);
    }
    return {given.id};
}

inline op_list& list_holding(kernel_graph& data, graph_operation held, bool to_edit) {
    for (body_id const body : data.all_bodies()) {
        if (ranges::count(data.bodies[body], op_id{held.id}) == 0) {
            continue;
        }
        auto const is_its_group = [&](operation const& other) {
            auto const* group = held_if<op::fused>(other);
            return group != nullptr && group->body == body;
        };
        if (to_edit && ranges::any_of(data.operations, is_its_group)) {
            fail("{} #{} runs piece by piece with others; edit around the \"fused\" that holds it", held.kind, held.id);
        }
        return data.bodies[body];
    }
    fail("operation #{} is not in this graph; it was removed, or given to another pass", held.id);
}

KERNELMILL_INLINE std::shared_ptr<attached_pass const> attach(user_pass const& added) {
    check_name("pass", added.name);
    if (!added.run) {
        fail("the pass \"{}\" has no function to run; give it one", added.name);
    }
    return std::make_shared<attached_pass const>(attached_pass{added.name, added.stage, [added](kernel_graph& data) {
                                                                   graph_editor editor(data, added.stage);
                                                                   added.run(editor);
                                                               }});
}

} // namespace detail

KERNELMILL_INLINE dynamic with_pass(dynamic const& kernel, user_pass const& added) {
    return detail::copy_with_pass(kernel, detail::attach(added));
}

KERNELMILL_INLINE std::vector<graph_operation> graph_editor::operations() const {
    return handles_of(data_, data_.flatten(data_.bodies[data_.root]));
}

KERNELMILL_INLINE std::vector<graph_operation> graph_editor::body(graph_operation nesting) const {
    list_holding(data_, nesting, false);
    detail::body_id const nested = data_.body_of({nesting.id});
    return handles_of(data_, nested ? data_.bodies[nested] : detail::op_list{});
}

KERNELMILL_INLINE std::vector<graph_access> graph_editor::trace() const {
    return accesses_in(data_, detail::tracer(data_));
}

KERNELMILL_INLINE std::vector<graph_access> graph_editor::trace(graph_operation within) const {
    list_holding(data_, within, false);
    return accesses_in(data_, detail::tracer(data_, {detail::op_id{within.id}}));
}

KERNELMILL_INLINE std::vector<graph_access> graph_editor::trace(graph_coordinate of) const {
    detail::coordinate_id const wanted = checked_coordinate(data_, of);
    std::vector<graph_access> found = trace();
    std::erase_if(found, [&](graph_access const& access) {
        auto const* window = detail::held_if<detail::coord::window>(data_.coordinates[{access.of.id}].kind);
        return access.of.id != of.id && (window == nullptr || window->tensor != wanted);
    });
    return found;
}

KERNELMILL_INLINE std::vector<graph_coordinate> graph_editor::sources(graph_coordinate of) const {
    auto const found = sources_of(data_, {checked_coordinate(data_, of)});
    std::vector<graph_coordinate> all(found.size());
    detail::ranges::transform(found, all.begin(), [&](detail::coordinate_id which) { return handle_of(data_, which); });
    std::erase(all, handle_of(data_, detail::coordinate_id{of.id}));
    return all;
}

KERNELMILL_INLINE std::vector<graph_operation> graph_editor::dependencies(graph_operation of) const {
    list_holding(data_, of, false);
    detail::tracer const whole(data_);
    detail::id_set<detail::op_id> found;
    for (detail::op_list waiting{{of.id}}; !waiting.empty();) {
        detail::op_id const next = waiting.back();
        waiting.pop_back();
        detail::id_set<detail::coordinate_id> read = sources_of(data_, indices_of(data_, next));
        for (detail::trace_event const& event : whole.events_by(next)) {
            event.reads() ? read.insert(event.of) : read.erase(event.of);
        }
        for (detail::coordinate_id const input : read) {
            for (detail::op_id const writer : whole.writers(input)) {
                if (!found.contains(writer)) {
                    found.insert(writer);
                    waiting.push_back(writer);
                }
            }
        }
    }
    std::vector<graph_operation> ordered = operations();
    std::erase_if(ordered, [&](graph_operation other) { return !found.contains({other.id}); });
    return ordered;
}

KERNELMILL_INLINE std::vector<std::string> graph_editor::arguments(graph_operation of) const {
    list_holding(data_, of, false);
    detail::argument_tracer trace(data_);
    auto const names = trace.names_of(trace.traced_for({of.id}));
    return {names.begin(), names.end()};
}

KERNELMILL_INLINE void graph_editor::remove(graph_operation removed) {
    if (removed.kind == detail::op::repeat_if::name) {
        detail::fail("repeat_if #{} ends its loop, and cannot be moved or removed", removed.id);
    }
    detail::erase(list_holding(data_, removed, true), detail::op_id{removed.id});
}

KERNELMILL_INLINE void graph_editor::move_before(graph_operation moved, graph_operation next) {
    list_holding(data_, moved, true);
    detail::op_list& list = list_holding(data_, next, true);
    if (detail::ranges::count(data_.flatten({detail::op_id{moved.id}}), detail::op_id{next.id}) != 0) {
        detail::fail("{} #{} cannot move into itself: the graph would be cyclic", moved.kind, moved.id);
    }
    remove(moved);
    list.insert(detail::ranges::find(list, detail::op_id{next.id}), {moved.id});
}

KERNELMILL_INLINE graph_operation graph_editor::insert_before(graph_operation next, std::string_view kind) {
    namespace op = detail::op;
    detail::op_list& list = list_holding(data_, next, true);
    for (detail::operation const& added : {detail::operation{op::barrier{}}, {op::wait_all{}}, {op::no_op{}}}) {
        if (detail::name_of(added) == kind) {
            return handle_of(data_, *list.insert(detail::ranges::find(list, detail::op_id{next.id}), data_.add(added)));
        }
    }
    detail::fail(R"(a pass cannot insert "{}"; it can insert "barrier", "wait_all" and "no_op")", kind);
}

KERNELMILL_INLINE void graph_editor::unroll(graph_operation loop, int factor) {
    list_holding(data_, loop, true);
    auto* found = detail::held_if<detail::op::for_loop>(data_.operations[{loop.id}]);
    if (found == nullptr || stage_ != pass_stage::tiled || factor < 1 || factor > detail::most_unroll) {
        detail::fail("{} #{} cannot be unrolled {} times: that takes a for_loop of the tiled graph, and from 1 to {}",
                     loop.kind, loop.id, factor, detail::most_unroll);
    }
    found->unroll = factor;
}

} // namespace kernelmill
