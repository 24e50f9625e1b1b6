#include <kernelmill/analysis/tracer.hpp>
#include <kernelmill/graph/tensor_views.hpp>
#include <kernelmill/layout/tile_layouts.hpp>
#include <kernelmill/passes/staging/lds_layouts.hpp>
#include <kernelmill/passes/staging/matrix_layouts.hpp>
#include <kernelmill/passes/staging/operand_paths.hpp>
#include <kernelmill/passes/staging/operand_sources.hpp>
#include <kernelmill/passes/staging/scale_fragments.hpp>
#include <kernelmill/passes/staging/stage_operands.hpp>
#include <kernelmill/passes/staging/unpacking.hpp>
#include <kernelmill/support/overloaded.hpp>
#include <kernelmill/support/ranges.hpp>

namespace kernelmill::detail {

class operand_stager {
public:
    explicit operand_stager(kernel_graph& data) : data_(data), trace_(data) {}

    /// What lies around a body.
    struct surroundings {
        body_id body;
        /// Producers can run the same control flow, if the target has any.
        bool can_fill = true;
        /// A fill here can run while an earlier tile is in use.
        bool runs_ahead = false;
        /// Some loop has a range along these.
        dimension_set ranged = 0;
    };

    void stage_body(surroundings const& here) {
        for (op_id const which : op_list(data_.bodies[here.body])) {
            for (op_id const inner : data_.flatten({which})) {
                if (data_.get_if<op::multiply>(inner) != nullptr) {
                    stage_multiply(here, inner, which);
                }
            }
            if (data_.body_of(which)) {
                stage_body(inside(which, here));
            }
        }
    }

private:
    struct staged {
        /// A tile that is written more than once is staged anew for each multiply, which `only_for` names.
        struct purpose {
            body_id body;
            coordinate_id tile;
            int along = 0;
            int k = 0;
            element_type type{};
            op_id only_for;

            bool operator==(purpose const&) const = default;
        } wanted;
        coordinate_id ring;
        op_id release;
    };

    surroundings inside(op_id nesting, surroundings around) const {
        bool const has_producers = data_.gpu->has_arrival_barriers();
        around.body = data_.body_of(nesting);
        around.runs_ahead = around.runs_ahead && has_producers;
        visit_kinds(op::nesting_kinds{}, data_.operations[nesting],
                    overloaded{
                        [&](op::for_loop const& loop) {
                            std::optional<tile_sweep> const sweep = data_.sweep_of(loop.counter);
                            around.ranged |= sweep && sweep->first_place ? only(sweep->dimension) : 0;
                            around.runs_ahead = true;
                        },
                        [&](op::conditional const& branch) {
                            around.can_fill = around.can_fill &&
                                              (!has_producers || data_.at<coord::tile>(branch.condition).index_value);
                        },
                        [](op::set_coordinate const&) {},
                        [&](op::nesting auto const&) { around.can_fill = around.can_fill && !has_producers; },
                    });
        return around;
    }

    void insert(body_id body, op_id next_to, bool after, op_id added) {
        op_list& list = data_.bodies[body];
        list.insert(ranges::find(list, next_to) + (after ? 1 : 0), added);
    }

    /// Stages the operands that belong in `body`: those computed there, and at the multiply itself any that are left.
    /// `user` is the operation of `body` that is or holds the multiply.
    void stage_multiply(surroundings const& here, op_id multiply, op_id user) {
        body_id const body = here.body;
        op::multiply product = *data_.get_if<op::multiply>(multiply);
        product.interleave = interleave_for(data_, product);
        for (bool const is_a : {true, false}) {
            coordinate_id* const operand = is_a ? &product.a : &product.b;
            if (!data_.is<coord::tile>(*operand) || data_.at<coord::tile>(*operand).operand_group != 0 ||
                (user == multiply && unpack_in_registers(here, product, is_a)) ||
                (user == multiply && is_a && transpose_in_registers(here, product, multiply))) {
                continue;
            }
            op_list const writers = trace_.writers(*operand);
            staged::purpose const wanted{body,
                                         *operand,
                                         is_a ? product.m : product.n,
                                         product.k,
                                         is_a ? product.types.a : product.types.b,
                                         writers.size() == 1 ? op_id{} : multiply};
            bool const computed_here = writers.size() == 1 && ranges::count(data_.bodies[body], writers[0]) != 0;
            auto known = ranges::find(rings_, wanted, &staged::wanted);
            if (known != rings_.end()) {
                detail::erase(data_.bodies[body], known->release);
            } else if (computed_here || user == multiply) {
                known = rings_.insert(known, stage_operand(here, wanted, product, is_a, user));
            } else {
                continue;
            }
            *operand = known->ring;
            data_.at<coord::ring>(known->ring).transient &= user == multiply;
            if (known->release) {
                insert(body, user, true, known->release);
            }
        }
        if (user == multiply && product.types.promoted != 0) {
            stage_promoted_scales(here, product, true);
            stage_promoted_scales(here, product, false);
        } else if (user == multiply && here.can_fill && here.runs_ahead) {
            stage_scales(here, user, product.a_scales, product.m, product);
            stage_scales(here, user, product.b_scales, product.n, product);
        }
        data_.operations[multiply] = product;
    }

    /// The ring that each operation of a slice could read from in place of a tensor, if any.
    lean_vector<std::optional<coord::ring>> rings_for_slice(surroundings const& here, op_list const& slice, int along,
                                                            int k) {
        lean_vector<std::optional<coord::ring>> rings(slice.size());
        for (std::size_t at = 0; at < slice.size() && here.can_fill && here.runs_ahead; ++at) {
            if (auto const* load = data_.get_if<op::load>(slice[at]); load != nullptr && load->picks.empty()) {
                rings[at] = ring_for_source(data_, coord::tensor(data_.at<coord::tensor>(load->tensor)), along, k);
            }
        }
        return rings;
    }

    /// The slice stays where it is, between the steps of its rings.
    void read_through(surroundings const& here, op_list const& slice,
                      lean_vector<std::optional<coord::ring>> const& rings) {
        for (std::size_t at = 0; at < slice.size(); ++at) {
            std::optional<coord::ring> const& wanted = rings[at];
            if (!wanted) {
                continue;
            }
            op::load const load = *data_.get_if<op::load>(slice[at]);
            coord::tile const shape = data_.at<coord::tile>(load.tile);
            coordinate_id const copied = wanted->plain_row_bytes != 0 ? add_blocks_to_stage(data_, *wanted, load.tensor)
                                                                      : data_.add_tile(shape.type, shape.dimensions);
            coordinate_id const ring = add_ring(here, *wanted);
            add_fill(
                here.body, slice.front(), ring,
                {data_.add(op::load{copied, as_it_lies(data_, load.tensor)}), data_.add(op::lds_store{copied, ring})});
            data_.operations[slice[at]] = op::lds_load{load.tile, ring};
            insert(here.body, slice.back(), true, data_.add(op::release_slot{{ring}}));
        }
    }

    /// An operand that is computed from narrow elements crosses LDS as those, and each lane computes what it will
    /// multiply.
    bool unpack_in_registers(surroundings const& here, op::product const& product, bool is_a) {
        if (!can_come_from_registers(data_, product, is_a) || data_.tiling.options.operands == data_path::registers) {
            return false;
        }
        op_list const slice = private_slice(data_, trace_, here.body, is_a ? product.a : product.b);
        auto const rings = rings_for_slice(here, slice, is_a ? product.m : product.n, product.k);
        if (ranges::none_of(rings,
                            [](std::optional<coord::ring> const& ring) { return ring && ring->row_bytes != 0; }) ||
            count_of(whole_operand_layout(data_, product, is_a).values) > most_lane_elements) {
            return false;
        }
        for (op_id const added : separate_scale_work(data_, slice, product.k)) {
            insert(here.body, slice.back(), false, added);
        }
        held_as<op::assign>(data_.operations[slice.back()]).masked |= only(product.k);
        lay_out_whole_operand(data_, product, is_a);
        for (std::size_t at = 0; at < slice.size(); ++at) {
            if (rings[at] && rings[at]->grain.ways > 1) {
                data_.lay_out(
                    data_.get_if<op::load>(slice[at])->tile,
                    in_dealt_words(whole_operand_layout(data_, product, is_a), product.k, rings[at]->grain.ways));
            }
        }
        read_through(here, slice, rings);
        return true;
    }

    /// An operand A whose k is not contiguous crosses LDS as it lies, and each lane reads what it will multiply.
    bool transpose_in_registers(surroundings const& here, op::product& product, op_id multiply) {
        op_list const writers = trace_.writers(product.a);
        if (!instruction_of(data_, product).lanes_transpose_a() || !here.can_fill || !here.runs_ahead ||
            data_.dimension(product.n).waves != 1 || data_.tiling.stages_all_operands || writers.size() != 1 ||
            trace_.readers(product.a).size() != 1 || ranges::count(data_.bodies[here.body], writers[0]) == 0) {
            return false;
        }
        auto const* load = data_.get_if<op::load>(writers[0]);
        std::optional<coord::ring> const ring =
            load != nullptr && load->picks.empty()
                ? ring_to_transpose(data_, coord::tensor(data_.at<coord::tensor>(load->tensor)), product.m, product.k)
                : std::nullopt;
        if (!ring) {
            return false;
        }
        op_list slice = writers;
        product.a = zeroed_beyond(product.k, product.a, slice);
        insert(here.body, multiply, false, slice.back());
        lay_out_whole_operand(data_, product, true);
        read_through(here, slice, {ring, std::nullopt});
        return true;
    }

    void stage_promoted_scales(surroundings const& here, op::product const& product, bool is_a) {
        if (coordinate_id const scales = is_a ? product.a_scales : product.b_scales) {
            data_.lay_out(scales, promoted_scale_layout(data_, product, is_a));
            op_list const slice = data_.tiling.options.scales <= scale_path::lds
                                      ? private_slice(data_, trace_, here.body, scales)
                                      : op_list{};
            read_through(here, slice, rings_for_slice(here, slice, is_a ? product.m : product.n, product.k));
        }
    }

    /// Scales that stay in their tensor are loaded by the lanes that need them.
    void stage_scales(surroundings const& here, op_id multiply, coordinate_id& scales, int along,
                      op::product const& product) {
        if (!scales || path_of_scales(data_, scales) != scale_path::lds || data_.is_stored(scales)) {
            return;
        }
        coordinate_id const tensor = scales;
        coord::ring const ring = ring_for_scales(data_, scales, along, product);
        coordinate_id const tile = add_blocks_to_stage(data_, ring, scales);
        scales = add_ring(here, ring);
        add_fill(here.body, multiply, scales,
                 {data_.add(op::load{tile, tensor}), data_.add(op::lds_store{tile, scales})});
        insert(here.body, multiply, true, data_.add(op::release_slot{{scales}}));
    }

    coordinate_id add_ring(surroundings const& here, coord::ring ring) {
        ring.slots = here.runs_ahead ? data_.tiling.stages : 1;
        ring.filling_waves = data_.gpu->has_arrival_barriers() ? data_.gpu->producer_waves : data_.tiling.wave_count();
        data_.rings.push_back(data_.coordinates.add({ring}));
        return data_.rings.back();
    }

    void add_fill(body_id body, op_id user, coordinate_id ring, op_list work) {
        work.insert(work.begin(), data_.add(op::acquire_slot{{ring}}));
        work.push_back(data_.add(op::commit_slot{{ring}}));
        insert(body, user, false, data_.add(op::fill{ring, data_.add_body(std::move(work)), true}));
        insert(body, user, false, data_.add(op::await_slot{{ring}}));
    }

    staged stage_operand(surroundings const& here, staged::purpose const& wanted, op::product const& product, bool is_a,
                         op_id user) {
        op_list work = here.can_fill && staged_one_way(wanted)
                           ? independent_slice(data_, trace_, here.body, wanted.tile)
                           : op_list{};
        bool const has_zeros = (here.ranged & only(wanted.k)) == 0 &&
                               ranges::all_of(trace_.writers(wanted.tile),
                                              [&](op_id writer) { return ends_in_zeros(data_, writer, wanted.k); });
        if (work.empty()) {
            coord::ring space = ring_for_operand(data_, product, is_a, nullptr, false);
            space.transient = true;
            coordinate_id const ring = data_.coordinates.add({space});
            coordinate_id const stored = has_zeros ? wanted.tile : zeroed_beyond(wanted.k, wanted.tile, work);
            work.push_back(data_.add(op::lds_store{stored, ring}));
            ranges::for_each(work, [&](op_id step) { insert(here.body, user, false, step); });
            return {wanted, ring};
        }
        erase_if(data_.bodies[here.body], [&](op_id which) { return ranges::count(work, which) != 0; });
        copied_operand const copy = as_copy(data_, work);
        bool const clears_along_k =
            copy.load && ((here.ranged & only(wanted.k)) != 0 || !ends_in_zeros(data_, copy.load, wanted.k));
        bool const clears = clears_along_k || copy.condition;
        bool const is_copy = copy.load && !(clears && is_packed(wanted.type));
        auto const* first =
            data_.get_if<op::load>(copy.load ? copy.load : main_load(data_, work, only(wanted.along) | only(wanted.k)));
        coordinate_id const ring = add_ring(here, ring_for_operand(data_, product, is_a, first, is_copy));
        if (data_.at<coord::ring>(ring).path == data_path::registers) {
            coordinate_id const stored = has_zeros ? wanted.tile : zeroed_beyond(wanted.k, wanted.tile, work);
            work.push_back(data_.add(op::lds_store{stored, ring}));
            add_fill(here.body, user, ring, work);
        } else {
            add_fill(here.body, user, ring,
                     {copy.load, data_.add(op::lds_store{data_.get_if<op::load>(copy.load)->tile, ring})});
            if (clears) {
                insert(here.body, user, false,
                       add_edge_clearing(data_, ring, clears_along_k ? only(wanted.k) : 0, copy.condition));
            }
        }
        return {wanted, ring, data_.add(op::release_slot{{ring}})};
    }

    /// Whether every multiply that reads the tile wants the same ring.
    bool staged_one_way(staged::purpose const& wanted) const {
        return ranges::all_of(trace_.readers(wanted.tile), [&](op_id reader) {
            auto const* product = data_.get_if<op::multiply>(reader);
            auto const agrees = [&](coordinate_id operand, int along, element_type type) {
                return operand != wanted.tile || (along == wanted.along && type == wanted.type);
            };
            return product == nullptr || (product->k == wanted.k && agrees(product->a, product->m, product->types.a) &&
                                          agrees(product->b, product->n, product->types.b));
        });
    }

    /// What lies at the places along k that do not exist would enter the sum.
    coordinate_id zeroed_beyond(int k, coordinate_id tile, op_list& filling) {
        if (auto* last = filling.empty() ? nullptr : held_if<op::assign>(data_.operations[filling.back()]);
            last && last->tile == tile) {
            last->masked |= only(k);
            return tile;
        }
        coord::tile const shape = data_.at<coord::tile>(tile);
        coordinate_id const copy = data_.add_tile(shape.type, shape.dimensions);
        filling.push_back(data_.add(op::assign{copy, data_.value_of(tile), only(k)}));
        return copy;
    }

    kernel_graph& data_;
    tracer const trace_;
    lean_vector<staged> rings_;
};

KERNELMILL_INLINE void stage_operands::apply(kernel_graph& data) { operand_stager(data).stage_body({data.root}); }

} // namespace kernelmill::detail
