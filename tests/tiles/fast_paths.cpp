// Loops that do not look like a GEMM's keep its copies and its prefetching, and their steady trips need no masks.
#include "attention_trial.hpp"

#include <map>
#include <sstream>

namespace km = kernelmill;
using km::test::attention_form;
using km::test::attention_trial;

namespace {

constexpr std::array all_forms{attention_form::full,    attention_form::ranged,   attention_form::backwards,
                               attention_form::counted, attention_form::branched, attention_form::indexed,
                               attention_form::ragged,  attention_form::paged};

struct code_lines {
    std::vector<std::string> lines;

    int count(std::string_view part) const {
        return static_cast<int>(std::ranges::count_if(
            lines, [&](std::string const& line) { return line.find(part) != std::string::npos; }));
    }
};

code_lines lines_of(std::string const& text) {
    code_lines all;
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);) {
        line = line.substr(0, std::min(line.find("//"), line.find(';')));
        if (line.find_first_not_of(" \t") != std::string::npos) {
            all.lines.push_back(line.substr(0, line.find_last_not_of(" \t") + 1));
        }
    }
    return all;
}

/// Of the loops that hold an instruction, the one with the fewest lines for each such.
code_lines leanest_loop(code_lines const& all, std::string_view instruction) {
    std::map<std::string, std::ptrdiff_t> labels;
    code_lines leanest;
    for (auto line = all.lines.begin(); line != all.lines.end(); ++line) {
        std::string const last = line->substr(line->find_last_of(" \t") + 1);
        if (last.ends_with(':')) {
            labels[last.substr(0, last.size() - 1)] = line - all.lines.begin();
        } else if (labels.contains(last)) {
            code_lines const loop{{all.lines.begin() + labels[last], line}};
            if (loop.count(instruction) != 0 &&
                (leanest.lines.empty() ||
                 loop.lines.size() * leanest.count(instruction) < leanest.lines.size() * loop.count(instruction))) {
                leanest = loop;
            }
        }
    }
    return leanest;
}

/// The fewest matrix instructions between a load and the next wait for all loads, going round the loop.
int multiplies_under_loads(code_lines const& loop) {
    int fewest = loop.count("v_mfma");
    int since_load = fewest;
    for (std::size_t at = 0; at < 2 * loop.lines.size(); ++at) {
        code_lines const next{{loop.lines[at % loop.lines.size()]}};
        since_load = next.count("buffer_load") != 0 ? 0 : since_load + next.count("v_mfma");
        fewest = next.count("vmcnt(0)") != 0 ? std::min(fewest, since_load) : fewest;
    }
    return fewest;
}

} // namespace

TEST_CASE("each form of an attention loop gives the host's result") {
    for (attention_form const form : all_forms) {
        attention_trial test(form, {});
        for (km::device const& where : km::test::devices()) {
            test.check(where);
        }
    }
}

TEST_CASE("each form of an attention loop keeps tensor copies and a producer on sm_90") {
    for (attention_form const form : all_forms) {
        CAPTURE(static_cast<int>(form));
        code_lines const all = lines_of(attention_trial(form, {512, 512, 128}).text_for(km::target::sm_90));
        CHECK(all.count("setmaxnreg.dec") == 1);
        code_lines const producer = leanest_loop(all, "cp.async.bulk.tensor");
        CHECK(producer.count("cp.async.bulk.tensor") >= 2);
        CHECK(producer.count("wgmma") == 0);
        code_lines const steady = leanest_loop(all, "wait_group.sync.aligned 1");
        // A lane's 64 scores, under the second product of the trip before.
        CHECK(steady.count("ex2.") >= 64);
        CHECK(steady.count("wgmma.commit_group") == 2);
        CHECK(steady.count("bar.arrive") == 1);
        CHECK(steady.count("selp.") < 8);
        for (std::string_view const absent : {"ld.global", "st.shared", "ld.shared", "bar.sync 1,"}) {
            CAPTURE(absent);
            CHECK(steady.count(absent) == 0);
        }
    }
}

TEST_CASE("each form of an attention loop keeps its loads direct to LDS, and ahead of their trip, on gfx950") {
    for (attention_form const form : all_forms) {
        CAPTURE(static_cast<int>(form));
        code_lines const steady =
            leanest_loop(lines_of(attention_trial(form, {512, 512, 128}).text_for(km::target::gfx950)), "v_mfma");
        CHECK(steady.count("buffer_load") > 0);
        CHECK(steady.count("buffer_load") == steady.count(" lds"));
        // A view that may pass the end of its tensor masks its loads, but no score is masked.
        CHECK(steady.count("v_cndmask") <= (form >= attention_form::indexed ? 3 * steady.count("buffer_load") : 0));
        CHECK(multiplies_under_loads(steady) >= 16);
        for (std::string_view const absent : {"ds_write", "v_accvgpr"}) {
            CAPTURE(absent);
            CHECK(steady.count(absent) == 0);
        }
    }
}

TEST_CASE("persistent workgroups take every tile of a causal attention once, in whole rounds or not") {
    attention_trial test(attention_form::ranged, {.queries = 520, .keys = 128});
    for (int const workgroups : {3, 4, 5}) {
        for (km::device const& where : km::test::devices()) {
            test.check(where, km::schedule{}.options({.most_workgroups = workgroups}));
        }
    }
}

TEST_CASE("a causal attention of depth 256 fits every target with no schedule") {
    for (km::device const& where : km::test::every_device()) {
        // On RDNA3, 128 such queries would fill half of the registers, or all of LDS.
        int const tile = where.name().find("gfx11") != std::string::npos ? 64 : 128;
        attention_trial(attention_form::ranged, {.queries = 40, .keys = 50, .depth = 256, .causal_tile = tile})
            .check(where);
    }
}

TEST_CASE("a few queries get a side of 8 or 16") {
    for (int const queries : {3, 8, 16}) {
        attention_trial test(attention_form::ragged, {.queries = queries});
        for (km::device const& where : km::test::devices()) {
            test.check(where);
            if (where.target() == km::target::sm_90) {
                test.check(where, km::schedule{}.tile(km::dimension_value{"query", 8}));
            }
        }
        CHECK(test.text_for(km::target::sm_90).find(".m64n16k16.") != std::string::npos);
        CHECK(
            test.text_for(km::target::sm_90, km::schedule{}.tile(km::dimension_value{"query", 8})).find(".m64n8k16.") !=
            std::string::npos);
    }
}

TEST_CASE("a WMMA that overwrites its accumulator shares no register of that with its operands") {
    for (km::target const gpu : {km::target::gfx1100, km::target::gfx1201, km::target::gfx1250}) {
        int overwriting = 0;
        code_lines const all = lines_of(attention_trial(attention_form::full, {}).text_for(gpu));
        for (std::string line : all.lines) {
            if (line.find("v_wmma") == std::string::npos || !line.ends_with(", 0")) {
                continue;
            }
            CAPTURE(line);
            ++overwriting;
            line.erase(0, line.find('['));
            std::ranges::replace_if(line, [](char letter) { return letter < '0' || letter > '9'; }, ' ');
            std::array<int, 6> ends{};
            std::istringstream(line) >> ends[0] >> ends[1] >> ends[2] >> ends[3] >> ends[4] >> ends[5];
            CHECK((ends[1] < ends[2] || ends[3] < ends[0]));
            CHECK((ends[1] < ends[4] || ends[5] < ends[0]));
        }
        CHECK(overwriting > 0);
    }
}
