#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/explain/operand_paths.hpp>
#include <kernelmill/graph/moves.hpp>
#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/passes/staging/matrix_layouts.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace kernelmill::detail {

/// What a tile or a ring is made of.
struct operand_origin {
    /// Those that only give a gather its places are left out.
    lean_vector<op::load> loads;
    bool has_arithmetic = false;
    bool has_results = false;
};

inline void follow_operand(kernel_graph const& data, tracer const& trace, coordinate_id held,
                           id_set<coordinate_id>& seen, operand_origin& found) {
    if (seen.contains(held)) {
        return;
    }
    seen.insert(held);
    for (op_id const writer : trace.writers(held)) {
        if (auto const* load = data.get_if<op::load>(writer)) {
            found.loads.push_back(*load);
            continue;
        }
        auto const* assign = data.get_if<op::assign>(writer);
        if (assign == nullptr && !view_move(data.operations[writer]).tile) {
            found.has_results = found.has_results || data.is<coord::tile>(held);
            continue;
        }
        found.has_arithmetic = found.has_arithmetic || (assign != nullptr && !data.as_tile(assign->value));
        for (trace_event const& event : trace.events_by(writer)) {
            if (event.reads() && (data.is<coord::tile>(event.of) || data.is<coord::ring>(event.of))) {
                follow_operand(data, trace, event.of, seen, found);
            }
        }
    }
}

inline std::string quoted_name(kernel_graph const& data, coordinate_id tensor) {
    return '"' + data.source->tensors.at(data.at<coord::tensor>(tensor).argument).name + '"';
}

inline std::string name_of(kernel_graph const& data, operand_origin const& origin) {
    std::vector<std::string> names;
    for (op::load const& load : origin.loads) {
        if (ranges::count(names, quoted_name(data, load.tensor)) == 0) {
            names.push_back(quoted_name(data, load.tensor));
        }
    }
    return origin.has_results || names.empty() ? "a value that the kernel computes"
           : origin.has_arithmetic             ? fmt::format("a value from {}", fmt::join(names, " and "))
                                               : names.front();
}

/// A cause and its remedy.
using obstacle = std::pair<std::string, std::string>;

/// What keeps a tensor's accesses narrow, if its view does.
inline obstacle obstacle_in_view(kernel_graph const& data, coordinate_id which) {
    auto const& tensor = data.at<coord::tensor>(which);
    if (tensor.lies.aligned || tensor.inner() < 0) {
        return {};
    }
    std::string const name = quoted_name(data, which);
    std::string const& inner = data.source->dimensions.at(tensor.inner());
    if (!tensor.lies.contiguous) {
        return {fmt::format("the stride of {} along its last dimension, \"{}\", is not 1", name, inner),
                "declare its dimensions in the order in which they lie in memory"};
    }
    return {fmt::format("the rows of {} do not start and end on 16 bytes", name),
            fmt::format("align its address, and make its extent along \"{}\" and its other strides multiples of {}",
                        inner, tensor.grain.chunk_elements())};
}

/// Why work-items move an operand to LDS themselves.
inline obstacle obstacle_to_copy(kernel_graph const& data, operand_origin const& origin, coord::ring const& ring,
                                 int k) {
    code_options const& options = data.tiling.options;
    if (options.operands == data_path::registers || options.widest_access < widest_access_bytes) {
        return {"the schedule asks for that", "leave out the options operands and widest_access"};
    }
    if (origin.has_arithmetic || origin.loads.empty()) {
        return {"it is computed on its way",
                "contract the tensor as it is, and apply a factor to the result; or compute it in an earlier kernel"};
    }
    op::load const& load = origin.loads.front();
    auto const& tensor = data.at<coord::tensor>(load.tensor);
    std::string const name = quoted_name(data, load.tensor);
    if (obstacle const found = obstacle_in_view(data, load.tensor); !found.first.empty()) {
        return found;
    }
    if (!load.picks.empty()) {
        return {fmt::format("each place along \"{}\" is looked up on its own",
                            data.source->dimensions.at(load.picks[0].dimension)),
                "gather by one start for a tile, plus km::index or through km::part"};
    }
    if (tensor.inner() != ring.inner) {
        return {fmt::format("the matrix unit takes this type only along \"{}\", which is not the last dimension of {}",
                            data.source->dimensions.at(k), name),
                "store it with that dimension last"};
    }
    if (data.tiling.frugal) {
        return {"the kernel has too many tensors to keep their addresses", "split the kernel"};
    }
    if (data.gpu->masks_by_offset && !tensor.lies.offset32) {
        return {fmt::format("a tile of {} spans 2 GiB or more", name), "use a smaller stride, or a smaller tile"};
    }
    return {"its tile is too small for a copy, or its elements have 6 bits or lie in blocks",
            "use a larger tile, or another type"};
}

/// Why no wave can fetch an operand before the trip that multiplies it.
inline obstacle obstacle_to_prefetch(kernel_graph const& data, operand_origin const& origin) {
    if (origin.has_results) {
        return {"it cannot stay in the registers in which it is computed",
                "cast it to 16 bits, and give waves only to its own dimension"};
    }
    for (op::load const& load : origin.loads) {
        if (data.at<coord::tensor>(load.tensor).aliases.stored) {
            return {fmt::format("the kernel stores to {}", quoted_name(data, load.tensor)), "store to another tensor"};
        }
    }
    return {"its places, or the loops and conditions around it, depend on a variable; or it is a variable that is read "
            "elsewhere too",
            "contract the tensor itself, under bounds and conditions that follow from indices, scalars and tensors "
            "that are only read"};
}

inline std::string path_name(target_info const& gpu, data_path path) {
    bool const is_ptx = gpu.isa == instruction_set::ptx;
    return path == data_path::mover    ? fmt::format("to LDS by the tensor mover ({})", is_ptx ? "TMA" : "TDM")
           : path == data_path::direct ? fmt::format("straight to LDS, by {}", is_ptx ? "cp.async" : "direct loads")
                                       : "to LDS through registers";
}

KERNELMILL_INLINE void path_finder::find_operands(kernel_graph const& data) {
    tracer const trace(data);
    id_set<coordinate_id> done;
    bool const has_copies = data.gpu->direct_bytes == widest_access_bytes;
    for (op_id const which : data.flatten(data.bodies[data.root])) {
        auto const* product = data.get_if<op::multiply>(which);
        for (coordinate_id const held :
             product != nullptr ? lean_vector{product->a, product->b} : lean_vector<coordinate_id>{}) {
            if (done.contains(held)) {
                continue;
            }
            done.insert(held);
            operand_origin origin;
            id_set<coordinate_id> seen;
            follow_operand(data, trace, held, seen, origin);
            operand_path found{name_of(data, origin), "stays in registers"};
            for (coordinate_id const on_the_way : seen) {
                if (ranges::count(data.rings, on_the_way) != 0) {
                    auto const& ring = data.at<coord::ring>(on_the_way);
                    found.tiles_ahead = std::max(found.tiles_ahead, ring.slots - 1);
                    found.path = path_name(*data.gpu, ring.path) +
                                 (on_the_way != held ? ", and is then unpacked in registers" : "");
                }
            }
            bool const is_filled = ranges::count(data.rings, held) != 0;
            if (auto const* ring = held_if<coord::ring>(data.coordinates[held].kind); ring != nullptr && !is_filled) {
                found.path = "to LDS through registers, just before its multiply";
                std::tie(found.cause, found.remedy) = obstacle_to_prefetch(data, origin);
            } else if (ring != nullptr && ring->path == data_path::registers) {
                std::tie(found.cause, found.remedy) = has_copies ? obstacle_to_copy(data, origin, *ring, product->k)
                                                      : origin.loads.empty()
                                                          ? obstacle{}
                                                          : obstacle_in_view(data, origin.loads.front().tensor);
            }
            if (found.cause.empty() && is_filled && data.tiling.stages == 1 && has_copies) {
                found.cause = "LDS holds one tile of it, so nothing is fetched ahead";
                found.remedy = "give the schedule 2 stages or more, with smaller tiles if those do not fit";
            }
            for (op::load const& load : origin.loads) {
                staged_ |= origin.has_results ? 0 : tensor_set{1} << data.at<coord::tensor>(load.tensor).argument;
            }
            paths.push_back(found);
            rings_.push_back(is_filled ? held : coordinate_id{});
        }
    }
}

/// Of the tensors that are no contraction's operands: how wide their accesses are.
KERNELMILL_INLINE void path_finder::find_accesses(kernel_graph const& data) {
    std::array<tensor_set, 2> done{staged_, 0};
    for (op_id const which : data.flatten(data.bodies[data.root])) {
        move_view const move = view_move(data.operations[which]);
        auto const* tensor = move.memory ? held_if<coord::tensor>(data.coordinates[move.memory].kind) : nullptr;
        if (tensor == nullptr || data.plans[move.plan].pieces.empty() ||
            (done.at(move.stores ? 1 : 0) >> tensor->argument & 1U) != 0) {
            continue;
        }
        done.at(move.stores ? 1 : 0) |= tensor_set{1} << tensor->argument;
        if (auto const* store = data.get_if<op::store>(which); store != nullptr && store->through) {
            paths.push_back({quoted_name(data, move.memory), "stored from LDS by the tensor mover (TMA)"});
            continue;
        }
        lean_vector<piece> const& pieces = data.plans[move.plan].pieces;
        int const bytes = tensor->grain.bytes_of(pieces.front().count);
        operand_path found{quoted_name(data, move.memory),
                           fmt::format("{} {} byte{} at a time by each lane", move.stores ? "stored" : "loaded", bytes,
                                       bytes == 1 ? "" : "s")};
        // What has few dimensions, such as a bias or a row's scale, takes no time.
        if (bytes < widest_access_bytes && pieces.size() > 2 &&
            std::popcount(data.at<coord::tile>(move.tile).dimensions) >=
                std::min<int>(2, data.source->dimensions.size())) {
            std::tie(found.cause, found.remedy) =
                ranges::count(move.picks, tensor->inner(), &pick::dimension) != 0
                    ? obstacle{"each place along its last dimension is looked up on its own",
                               "gather along another dimension, or from one start"}
                    : obstacle_in_view(data, move.memory);
        }
        paths.push_back(found);
    }
}

KERNELMILL_INLINE void path_finder::watch(std::string_view pass, kernel_graph const& data) {
    // A kernel that did not fit starts again.
    if (data.history.size() == 1) {
        *this = {};
    }
    if (pass == "stage_operands") {
        find_operands(data);
    }
    if (pass != "compute_indices") {
        return;
    }
    for (std::size_t at = 0; at < rings_.size(); ++at) {
        // A gather has become a copy since.
        if (rings_[at] && data.at<coord::ring>(rings_[at]).path == data_path::direct &&
            paths[at].path != path_name(*data.gpu, data_path::direct)) {
            paths[at] = {paths[at].name, path_name(*data.gpu, data_path::direct) + ", row by row",
                         paths[at].tiles_ahead};
        }
    }
    find_accesses(data);
    for (op_id const which : data.flatten(data.bodies[data.root])) {
        if (auto const* region = data.get_if<op::wave_region>(which)) {
            roles.push_back({region->first_wave == 0 ? "multiply and compute" : "fetch operands", region->waves});
        }
    }
    if (roles.empty()) {
        roles.push_back(
            {rings_.empty() ? "load, compute and store" : "fetch operands, multiply and compute", data.waves});
    }
}

} // namespace kernelmill::detail
