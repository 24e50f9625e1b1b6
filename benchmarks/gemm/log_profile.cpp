// The keys are those of logProfileFromTensileDataGemm in hipBLASLt's tensile_host.cpp. Most are hipblaslt-bench's
// flags.
#include "log_profile.hpp"

#include "flags.hpp"

#include <kernelmill/support/error.hpp>
#include <kernelmill/support/text.hpp>

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>

namespace kernelmill::client {
namespace {

using detail::fail;

/// Every version logs these. hipblaslt-bench has other defaults for a file than for its flags, so none is assumed.
constexpr std::string_view needed_keys[]{"M", "N", "K", "transA", "transB", "a_type", "b_type", "c_type", "d_type"};
/// These name or choose hipBLASLt's kernel, and have no flag.
constexpr std::string_view passed_keys[]{
    "solution_name", "kernel_name", "requested_solution_num", "user_allocated_workspace", "name", "category"};

std::string flag_for(std::string const& key) {
    // A record of groups has the sizes in lower case.
    std::string const lower = detail::normalized(key);
    return lower == "m" || lower == "n" || lower == "k" ? "--size" + lower : "--" + key;
}

/// hipBLASLt's record of groups is not YAML: "grouped_gemm:" has no value before the first group's "m:", and the last
/// group's "stride_e:" has no comma before it.
std::string mended(std::string record) {
    constexpr std::string_view key = "grouped_gemm:";
    std::size_t const start = record.find(key);
    std::size_t const first = start == std::string::npos ? start : record.find_first_not_of(" \n", start + key.size());
    if (first == std::string::npos || !std::string_view(record).substr(first).starts_with("m:")) {
        return record;
    }
    if (std::size_t const last = record.rfind(" stride_e:"); last != std::string::npos && last > first) {
        record.insert(last, record[record.find_last_not_of(" \n", last)] == ',' ? "" : ",");
    }
    return record.insert(first, " true, ");
}

void add_pair(std::string const& key, YAML::Node const& value, log_entry& made) {
    if (value.IsNull() || std::ranges::count(passed_keys, detail::normalized(key)) > 0) {
        return;
    }
    if (!value.IsScalar()) {
        fail("its {} is not a single value", key);
    }
    if (key == "call_count") {
        // More would overflow as the counts are added up.
        made.calls = detail::decimal_number<std::int64_t>(value.Scalar()).value_or(-1);
        if (made.calls < 0 || made.calls > std::int64_t{1} << 40U) {
            fail("its call_count is \"{}\"", value.Scalar());
        }
    } else if (role_of(flag_for(key)) == flag_role::unknown) {
        fail("it has the key \"{}\", which is not known", key);
    } else if (takes_value(flag_for(key)) && !value.Scalar().empty()) {
        made.flags.insert(made.flags.end(), {flag_for(key), value.Scalar()});
    } else if (!value.Scalar().empty()) {
        made.flags.push_back(flag_for(key) + '=' + value.Scalar());
    }
}

void read_pairs(YAML::Node const& pairs, log_entry& made) {
    if (!pairs.IsMap()) {
        fail("it is not a mapping");
    }
    bool const has_groups = pairs["grouped_gemm"].as<bool>(false);
    std::set<std::string, std::less<>> seen;
    for (auto const& pair : pairs) {
        std::string const flag = flag_for(pair.first.Scalar());
        if (!seen.insert(flag).second && !(has_groups && is_group_flag(flag))) {
            fail("it has {} twice", pair.first.Scalar());
        }
        add_pair(pair.first.Scalar(), pair.second, made);
    }
    for (std::string_view const key : needed_keys) {
        if (std::ranges::count(made.flags, flag_for(std::string(key))) == 0) {
            fail("it has no {}", key);
        }
    }
}

} // namespace

bool has_profile_keys(std::string_view text) {
    constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";
    if (text.find("rocblas_function") != std::string_view::npos) {
        return false;
    }
    int count = 0;
    for (std::size_t colon = 0; count < 2 && (colon = text.find(':', colon + 1)) != std::string_view::npos;) {
        std::string_view key = text.substr(0, colon - (text[colon - 1] == '"' ? 1 : 0));
        key.remove_prefix(key.find_last_not_of(letters) + 1);
        if (key == "function" && text.substr(colon, 12).find("matmul") != std::string_view::npos) {
            return true;
        }
        count += key == "call_count" || (key.size() > 2 && is_peculiar_flag("--" + std::string(key))) ? 1 : 0;
    }
    return count >= 2;
}

log_entry read_profile_record(std::string const& record, std::int64_t line) {
    log_entry made{log_format::profile, line};
    auto const refused = [&](std::string const& cause) {
        return log_entry{log_format::profile, line, {record}, cause};
    };
    if (record.starts_with('{') && !record.ends_with('}')) {
        return refused("the line is cut: its record has no closing brace");
    }
    try {
        YAML::Node const whole = YAML::Load(mended(record));
        read_pairs(whole.IsSequence() ? whole[0] : whole, made);
    } catch (YAML::Exception const& mistake) {
        return refused("the record is unreadable: " + mistake.msg);
    } catch (error const& mistake) {
        return refused(std::string("the record is unreadable: ") + mistake.what());
    }
    return made;
}

} // namespace kernelmill::client
