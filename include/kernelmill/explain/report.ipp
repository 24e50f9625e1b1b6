// Writes the page. Whatever is not the library's own markup goes through `html_text`.
#include <kernelmill/explain/explain.hpp>
#include <kernelmill/explain/report_assets.hpp>
#include <kernelmill/explain/summary.hpp>

#include <algorithm>
#include <map>

namespace kernelmill {
namespace detail {

inline constexpr std::size_t most_timeline_rows = 4000;

inline std::string html_text(std::string_view text) {
    std::string escaped;
    for (char const letter : text) {
        if (std::string_view("&<>\"'").find(letter) != std::string_view::npos) {
            escaped += fmt::format("&#{};", static_cast<int>(letter));
        } else {
            escaped += letter;
        }
    }
    return escaped;
}

inline std::string summary_html(step_explanation const& step) {
    std::string html = "<table class=summary>";
    for (auto const& [label, value] : summary_of(step)) {
        html += fmt::format("<tr><th>{}<td>{}", label, html_text(value));
    }
    return html + "</table>\n";
}

/// Some of the first wave's steps, and the cycles that they span.
class timeline_window {
public:
    explicit timeline_window(emulator::modelled_timing const& timing)
        : timing_(timing), steps_(timing.timeline.front()) {
        if (timing.loop) {
            steps_ = steps_.subspan(timing.loop->sample[0], timing.loop->sample[1] - timing.loop->sample[0]);
        }
        left_out_ = steps_.size() - std::min(steps_.size(), most_timeline_rows);
        steps_ = steps_.first(steps_.size() - left_out_);
        first_ = steps_.front().issued - steps_.front().stalled;
        cycles_ = steps_.back().issued + 4 - first_;
    }

    std::string html() const {
        return fmt::format("<p>{}, in modelled cycles. Hatching is a stall, and a bar lasts until the instruction's "
                           "unit is free or its data has come.{}</p>{}{}{}",
                           timing_.loop ? "One iteration of the main loop" : "The whole kernel",
                           left_out_ == 0 ? "" : fmt::format(" The last {} instructions are left out.", left_out_),
                           legend(), strips(), rows());
    }

private:
    static std::string legend() {
        std::string html = "<p class=legend>";
        for (int kind = 0; kind <= static_cast<int>(emulator::instruction_kind::barrier); ++kind) {
            html += fmt::format("<span><i class={0}></i>{0}</span>",
                                name_of(static_cast<emulator::instruction_kind>(kind)));
        }
        return html + "</p>";
    }

    std::string bar(std::string_view kind, std::int64_t from, std::int64_t to) const {
        auto const percent = [&](std::int64_t cycle) {
            return 100 * std::clamp(static_cast<double>(cycle - first_) / static_cast<double>(cycles_), 0.0, 1.0);
        };
        return fmt::format("<i class={} style=\"left:{:.2f}%;width:{:.2f}%\"></i>", kind, percent(from),
                           percent(to) - percent(from));
    }

    /// Each wave's matrix instructions above the issue of its others.
    std::string strips() const {
        std::string html = "<table class=strips>";
        for (int wave = 0; std::vector<emulator::modelled_step> const& steps : timing_.timeline) {
            std::array<std::string, 2> tracks;
            auto step = std::ranges::lower_bound(steps, first_, {}, &emulator::modelled_step::issued);
            for (; step != steps.end() && step->issued < first_ + cycles_; ++step) {
                emulator::instruction_kind const kind = timing_.instructions[step->instruction].kind;
                bool const multiplies = kind == emulator::instruction_kind::matrix;
                tracks[multiplies ? 0 : 1] +=
                    bar(name_of(kind), step->issued, multiplies ? step->finished : step->issued + 4);
            }
            html += fmt::format("<tr><th>wave {}<td><div class=track>{}</div><div class=track>{}</div>\n", wave++,
                                tracks[0], tracks[1]);
        }
        return html + "</table>";
    }

    std::string rows() const {
        std::string html =
            "<div class=scroll><table class=timeline><tr><th>cycle<th>wave 0<th>stalled<th>offset<th>assembly";
        for (emulator::modelled_step const& step : steps_) {
            emulator::modelled_instruction const& code = timing_.instructions[step.instruction];
            bool const stalls = step.stalled > 0;
            html +=
                fmt::format("<tr><td>{}<td><div class=track>{}{}</div><td>{}<td>{:#x}<td>{}{}\n", step.issued - first_,
                            stalls ? bar("stall", step.issued - step.stalled, step.issued) : "",
                            bar(name_of(code.kind), step.issued, step.finished),
                            stalls ? fmt::format("{} {}", step.stalled, name_of(step.cause)) : "", code.offset,
                            html_text(code.text),
                            code.lds.conflict_cycles == 0
                                ? ""
                                : fmt::format(" <b class=conflict>conflicts +{}</b>", code.lds.conflict_cycles));
        }
        return html + "</table></div>\n";
    }

    emulator::modelled_timing const& timing_;
    std::span<emulator::modelled_step const> steps_;
    std::size_t left_out_ = 0;
    std::int64_t first_ = 0;
    std::int64_t cycles_ = 0;
};

/// A row for each group of lanes, and in each bank the first lane that wants each of its dwords.
inline std::string bank_map_html(emulator::modelled_lds_access const& access) {
    std::map<int, std::vector<std::map<std::uint32_t, int>>> groups;
    for (auto const& lane : access.lanes) {
        auto& banks = groups.try_emplace(lane.group, access.banks).first->second;
        for (std::uint32_t dword = lane.address / 4; dword <= (lane.address + access.lane_bytes - 1) / 4; ++dword) {
            banks[dword % access.banks].try_emplace(dword, lane.number);
        }
    }
    std::string html = "<table class=banks><tr><th>bank";
    for (int bank = 0; bank < access.banks; ++bank) {
        html += fmt::format("<th>{}", bank);
    }
    for (auto const& [group, banks] : groups) {
        html += fmt::format("<tr><th>group {}", group);
        for (auto const& dwords : banks) {
            html += dwords.empty() ? "<td>" : dwords.size() == 1 ? "<td class=used>" : "<td class=conflict>";
            for (auto const& [dword, lane] : dwords) {
                html += fmt::format("{}<br>", lane);
            }
        }
    }
    return html + "</table>\n";
}

/// One map for each mnemonic and count of conflicts.
inline std::string bank_maps_html(emulator::modelled_timing const& timing) {
    std::map<std::pair<std::string, int>, std::vector<emulator::modelled_instruction const*>> alike;
    for (emulator::modelled_instruction const& code : timing.instructions) {
        if (!code.lds.lanes.empty()) {
            alike[{code.text.substr(0, code.text.find(' ')), code.lds.conflict_cycles}].push_back(&code);
        }
    }
    std::string html = alike.empty()
                           ? "<p>No instruction reads or writes LDS.</p>"
                           : "<p>The lanes that want each bank. LDS serves one group at a time; red is a conflict.</p>";
    for (auto const& [key, codes] : alike) {
        html +=
            fmt::format("<h4><code>{}</code>{}: {}</h4>{}", html_text(codes.front()->text),
                        codes.size() == 1 ? "" : fmt::format(" and {} like it", codes.size() - 1),
                        key.second == 0 ? "no conflict" : fmt::format("conflicts add {} modelled cycles", key.second),
                        bank_map_html(codes.front()->lds));
    }
    return html;
}

/// The script draws it, from the digits of the layout.
inline std::string tile_map_html(tile_map const& map, int wave_size) {
    auto const digits_json = [](layout_digits const& digits) {
        std::string json;
        for (layout_digit const& digit : digits) {
            json += fmt::format("{}[{},{},{}]", json.empty() ? "" : ",", digit.size, digit.axis, digit.stride);
        }
        return json;
    };
    std::string names;
    for (std::string const& name : map.dimensions) {
        names += fmt::format("<data>{}</data>", html_text(name));
    }
    return fmt::format("<details class=tile data-lanes=\"[{}]\" data-values=\"[{}]\" data-wave={}{}><summary>tile #{} "
                       "of {}{}</summary>{}</details>\n",
                       digits_json(map.layout.lanes), digits_json(map.layout.values), wave_size,
                       map.holds_sums ? " open" : "", map.coordinate, name_of(map.type), map.holds_sums ? " sums" : "",
                       names);
}

/// A row for each operand that is fetched ahead, and a column for each of a few trips.
inline std::string pipeline_html(step_explanation const& step) {
    std::string html = "<ul>";
    for (wave_role const& role : step.roles) {
        html += fmt::format("<li>{} wave{} of {} lanes: {}", role.waves, role.waves == 1 ? "" : "s",
                            describe(step.code.target()).wave_size, html_text(role.name));
    }
    html += "</ul>";
    int deepest = 0;
    for (operand_path const& operand : step.operands) {
        deepest = std::max(deepest, operand.tiles_ahead);
    }
    if (deepest == 0) {
        return html + "<p>Nothing is fetched ahead of its trip.</p>";
    }
    auto const row = [&](std::string const& heading, std::string_view kind, int ahead) {
        html += "<tr><th>" + html_text(heading);
        for (int trip = -deepest; trip < 3; ++trip) {
            html += trip + ahead < 0 ? "<td>" : fmt::format("<td class={}>{}", kind, trip + ahead);
        }
    };
    html += fmt::format("<p>The number of the tile that each stage can be at, in each trip of the loop.</p><table "
                        "class=stages><tr><th>trip<th colspan={}>before<th>0<th>1<th>2",
                        deepest);
    for (operand_path const& operand : step.operands) {
        if (operand.tiles_ahead != 0) {
            row(fmt::format("{} goes {}", operand.name, operand.path), "memory", operand.tiles_ahead);
        }
    }
    row("multiply", "matrix", 0);
    return html + "</table>\n";
}

inline std::string passes_html(step_explanation const& step) {
    std::string html = "<p>Operations are on the left, nested and in order, and coordinates on the right. Point at one "
                       "to see what it is joined to.</p>";
    for (pass_graph const& pass : step.passes) {
        html +=
            fmt::format("<details class=graph><summary>{} <small>{:.2f} ms</small></summary><pre>{}</pre></details>\n",
                        html_text(pass.pass), pass.milliseconds, html_text(pass.dot));
    }
    return html + fmt::format("<details><summary>the back end's {} <small>{:.2f} ms</small></summary><pre "
                              "class=scroll>{}</pre></details>\n",
                              describe(step.code.target()).isa == instruction_set::ptx ? "PTX" : "assembly",
                              step.back_end_milliseconds, html_text(step.code.text()));
}

inline std::string step_html(step_explanation const& step) {
    std::string const absent = fmt::format("<p>Not modelled: {}.</p>", html_text(step.not_modelled));
    std::string tiles;
    for (tile_map const& map : step.tile_maps) {
        tiles += tile_map_html(map, describe(step.code.target()).wave_size);
    }
    return fmt::format("<h2>{}</h2>{}<h3>Roles and stages</h3>{}<h3>Timeline</h3>{}<h3>LDS banks</h3>{}<h3>Tiles in "
                       "lanes</h3>{}<h3>The graph "
                       "after each pass</h3>{}",
                       html_text(step.code.symbol()), summary_html(step), pipeline_html(step),
                       step.timing ? timeline_window(*step.timing).html() : absent,
                       step.timing ? bank_maps_html(*step.timing) : absent,
                       tiles.empty() ? "<p>No tile is spread over lanes.</p>" : tiles, passes_html(step));
}

} // namespace detail

KERNELMILL_INLINE std::string to_html(explanation const& explained) {
    std::string html(detail::report_opening);
    for (step_explanation const& step : explained.steps) {
        html += detail::step_html(step);
    }
    return html.append(detail::report_closing);
}

} // namespace kernelmill
