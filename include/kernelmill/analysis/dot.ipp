#include <kernelmill/analysis/dot.hpp>
#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/support/overloaded.hpp>

namespace kernelmill::detail {

class dot_writer {
public:
    explicit dot_writer(kernel_graph const& graph) : graph_(&graph) {}

    std::string write() {
        text_ = formatted("digraph {} {{\n  kernel [shape=box];\n", quoted(graph_->source->name));
        write_body("kernel", graph_->root);
        tracer const trace(*graph_);
        for (trace_event const& event : trace.events()) {
            write_coordinate(event.of);
            std::string_view const direction = event.how == use::read ? "back" : event.reads() ? "both" : "forward";
            text_ += formatted("  o{} -> c{} [style=dashed, dir={}];\n", event.by.index, event.of.index, direction);
        }
        return text_ + "}\n";
    }

private:
    /// Graphviz also expands HTML entities in a label.
    static std::string quoted(std::string_view label) {
        std::string text = "\"";
        for (char const letter : label) {
            text += letter == '&'                     ? "&amp;"
                    : letter == '"' || letter == '\\' ? std::string{'\\', letter}
                                                      : std::string{letter};
        }
        return text + '"';
    }

    void write_body(std::string const& owner, body_id body) {
        std::string previous = owner;
        for (op_id const which : graph_->bodies[body]) {
            std::string const node = formatted("o{}", which.index);
            std::string const detail = visit_any<std::string>(
                graph_->operations[which],
                overloaded{
                    [&](op::assign const& kind) { return ' ' + graph_->pool.text_of(kind.value); },
                    [&](op::set_coordinate const& kind) { return ' ' + graph_->pool.text_of(kind.value); },
                    [&](op::for_loop const& kind) { return " to " + graph_->pool.text_of(kind.end); },
                    [](auto const&) { return std::string{}; },
                });
            text_ += formatted("  {} [shape=box, label={}];\n", node,
                               quoted(std::string(name_of(graph_->operations[which])) + detail));
            text_ += formatted("  {} -> {} [label={}];\n", previous, node, previous == owner ? "body" : "sequence");
            if (body_id const nested = graph_->body_of(which)) {
                write_body(node, nested);
            }
            previous = node;
        }
    }

    void write_edge(coordinate_id from, coordinate_id to, std::string_view label) {
        if (from) {
            write_coordinate(from);
            text_ += formatted("  c{} -> c{} [label={}];\n", from.index, to.index, label);
        }
    }

    std::string dimension_label(int number) const {
        return number < unit_m ? graph_->source->dimensions.at(number) : "1";
    }

    /// With all that it derives from.
    void write_coordinate(coordinate_id which) {
        if (written_.contains(which)) {
            return;
        }
        written_.insert(which);
        coordinate_node const& node = graph_->coordinates[which];
        std::string const label = visit_any<std::string>(
            node.kind, overloaded{
                           [](coord::index const& kind) { return std::string(kind.meaning); },
                           [&](coord::dimension const& kind) { return "dimension " + dimension_label(kind.number); },
                           [&](coord::tensor const& kind) {
                               write_edge(kind.offset, which, "view");
                               return "tensor " + graph_->source->tensors.at(kind.argument).name;
                           },
                           [&](coord::window const& kind) {
                               write_edge(kind.tensor, which, "view");
                               return std::string("window");
                           },
                           [&](coord::tile const& kind) {
                               std::string text = formatted("tile of {}", name_of(kind.type));
                               for (int const number : members(kind.dimensions)) {
                                   write_edge(kind.origin.at(number), which, "layout");
                                   text += ", " + dimension_label(number);
                               }
                               return text;
                           },
                           [&](coord::ring const& kind) {
                               write_edge(kind.offset, which, "view");
                               return formatted("ring of {} x {} bytes", kind.slots, kind.slot_bytes);
                           },
                       });
        text_ += formatted("  c{} [label={}];\n", which.index, quoted(formatted("#{} {}", which.index, label)));
        if (node.given_by) {
            visit_any(graph_->transforms[node.given_by],
                      overloaded{
                          [&](transform::join const& edge) {
                              for (coordinate_id const part : edge.parts) {
                                  write_edge(part, which, edge.name);
                              }
                          },
                          [&](transform::placement const& edge) {
                              for (coordinate_id const place : edge.places) {
                                  if (place) {
                                      write_edge(place, which,
                                                 graph_->layouts[edge.by].before.empty() ? edge.name : "swizzle");
                                  }
                              }
                          },
                          [&](auto const& edge) { write_edge(edge.whole, which, edge.name); },
                      });
        }
    }

    kernel_graph const* graph_;
    std::string text_;
    id_set<coordinate_id> written_;
};

KERNELMILL_INLINE std::string to_dot(kernel_graph const& graph) { return dot_writer(graph).write(); }

} // namespace kernelmill::detail
