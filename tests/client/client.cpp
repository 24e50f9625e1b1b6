// kernelmill-gemm, run as a user runs it.
#include "devices.hpp"
#include "scratch.hpp"

#ifdef KERNELMILL_HAS_LLVM
#include <kernelmill/emulator/code_object.hpp>
#endif

#include <nlohmann/json.hpp>
#include <sys/wait.h>

#include <cstring>
#include <filesystem>
#include <fstream>

namespace km = kernelmill;
namespace fs = std::filesystem;
using doctest::Contains;
using nlohmann::json;

namespace {

/// Commands run in a new directory, where files have short names.
class shell : public km::test::scratch {
public:
    struct reply {
        int status;
        std::string output;
        doctest::String errors;
    };

    reply run(std::string const& command) const {
        std::string const line = "cd '" + path() + "' && " + command + " >.output 2>.errors";
        int const status = std::system(line.c_str()); // NOLINT(bugprone-command-processor)
        return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read(".output"), read(".errors").c_str()};
    }

    /// The client is built beside this program.
    reply client(std::string const& flags) const {
        return run("'" + fs::read_symlink("/proc/self/exe").replace_filename("kernelmill-gemm").string() + "' " +
                   flags);
    }

    json report(std::string const& flags) const {
        reply const answer = client(flags + " --json");
        REQUIRE_MESSAGE(answer.status == 0, flags, ": ", answer.errors);
        return json::parse(answer.output);
    }
};

std::string raw(std::vector<float> const& values) {
    return {reinterpret_cast<char const*>(values.data()), values.size() * sizeof(float)};
}

} // namespace

TEST_CASE_FIXTURE(shell, "a line that hipBLASLt logs runs as it is") {
    for (std::string const& device : km::test::device_names()) {
        json const result = report(
            "--api_method c -m 1024 -n 512 -k 1024 --lda 1024 --ldb 1024 --ldc 1024 --ldd 1024 --stride_a 0 --stride_b "
            "0 "
            "--stride_c 0 --stride_d 0 --alpha 1.000000 --beta 1.000000 --transA N --transB N --batch_count 1 --a_type "
            "f16_r --b_type f16_r --c_type f16_r --d_type f16_r --scale_type f32_r --bias_type f32_r --compute_type "
            "f32_r "
            "--verify --device " +
            device);
        CHECK(result["verified"] == true);
        CHECK(result["device"] == device);
        CHECK(result["generate_ms"] > 0);
        CHECK(result["assemble_ms"] > 0);
        CHECK(result["run_ms"] > 0);
        CHECK(result["tflops"].is_null() == device.starts_with("emulator"));
        CHECK(result["unused_flags"] == json{"--api_method"});
    }
}

TEST_CASE_FIXTURE(shell, "so does a later version's line, pasted whole, with a flag appended") {
    for (std::string const& device : km::test::device_names()) {
        reply const answer = client(
            "hipblaslt-bench --api_method cpp -m 9999 -n 40 -k 72 --stride_a 0 --stride_b 2880 --stride_c 1920 "
            "--stride_d "
            "1920 --alpha -0.500000 --alphai 0.000000 --beta 2.000000 --betai 0.000000 --transA T --transB n "
            "--batch_count 3 "
            "--batch_mode 0 --scaleA 0 --scaleB 0 --bias_vector --bias_source d --a_type bf16_r --b_type bf16_r "
            "--c_type "
            "F32_R --d_type f32_r --bias_type bf16_r --aux_type f32_r --compute_type f32_r --algo_method index "
            "--solution_index -1 --activation_type gelu --any_stride --rotating 0 --cold_iters 0 --iters 0 --flush -v "
            "--c_equal_d --device " +
            device + " -m '48\r'");
        CHECK(answer.status == 0);
        CHECK(answer.errors ==
              Contains("unused: --api_method --algo_method --solution_index --rotating --aux_type --flush"));
        CHECK(answer.output.find("verified   yes") != std::string::npos);
    }
}

TEST_CASE_FIXTURE(shell,
                  "files are loaded and saved with their padding, and a stride of 0 repeats only with --any_stride") {
    write("a", raw({1, 4, -9, 2, 5, -9}));
    write("b", raw({1, 0, 10, 10}));
    write("d", raw({7, 7, 7, 7, 7, 7}));
    for (std::string const& device : km::test::device_names()) {
        std::string const flags = "-r f32_r -m 2 -n 1 -k 2 --lda 3 --ldd 3 --batch_count 2 --stride_a 0 --load a=a "
                                  "--load b=b --load d=d --save d=out --device " +
                                  device;
        CHECK(report(flags + " --any_stride")["verified"].is_null());
        CHECK(read("out") == raw({1, 4, 7, 30, 90, 7}));
        CHECK(client(flags).errors == Contains("has 24 bytes, but a needs 48"));
    }
}

TEST_CASE_FIXTURE(shell, "a wrong result gives status 1") {
    // The products overflow f32, where the host's sum, in double precision, is 0.
    write("a", raw({0x1p100F, 0x1p100F}));
    write("b", raw({0x1p100F, -0x1p100F}));
    for (std::string const& device : km::test::device_names()) {
        reply const answer =
            client("-r f32_r -m 1 -n 1 -k 2 --alpha 1e-30 --load a=a --load b=b -v --json --device " + device);
        CHECK(answer.status == 1);
        CHECK(answer.errors == Contains("1 elements of D are wrong"));
        CHECK(json::parse(answer.output)["verified"] == false);
    }
}

TEST_CASE_FIXTURE(shell, "refused input gives status 2 and its cause, and writes nothing") {
    write("out", "kept");
    write("short", "123");
    std::vector<std::pair<std::string, char const*>> cases{
        {"--target gfx1 --emit new", "unknown target \"gfx1\"; the targets are"},
        {"--target sm_90 --emit new --schedule tile=100x100", "multiple"},
        {"--target sm_90 --emit out", "cannot make the directory \"out\""},
        {"--target sm_90 --emit new -v", "does not go with --verify"},
        {"--target sm_90", "goes with --emit"},
        {"--save d=out --device cuda:99", "cannot open the device \"cuda:99\""}};
    for (std::string const& device : km::test::device_names()) {
        for (auto const& [flags, cause] : {std::pair{"--lda 100", "lda is 100, but a is stored with 128 rows"},
                                           {"--batch_count 2 --stride_d 0 --any_stride", "\"d\""},
                                           {"--c_equal_d --ldc 200", "needs C and D alike"},
                                           {"--schedule tile=128x128x256,stages=8", "LDS"},
                                           {"--schedule split=2000", "from 1 to 1024"},
                                           {"--load a=short", "\"short\" has 3 bytes, but a needs 32768"},
                                           {"--load a=absent", "cannot load a from \"absent\""},
                                           {"--load e=short", "NAME is one of a, b, c, d, bias, scale_a"},
                                           {"--load scale_a=short", "there is no scale_a without --scaleA"},
                                           {"--save a=absent/a", "cannot write \"absent/a\""},
                                           {"--save a=.", "not a regular file"},
                                           {"--save a=./out", "name the same file"},
                                           {"-m -1", "--sizem is \"-1\""},
                                           {"-k 12x", "--sizek is \"12x\""},
                                           {"-m 1000000 -n 1000000 -k 1", "bytes on the host"},
                                           {"--a_type f32_c", "--a_type f32_c is not supported"},
                                           {"-r f64_r --compute_type f32_r", "multiplied in f64, and summed in f64"},
                                           {"-r f4_r", "d_type is e2m1"},
                                           {"--compute_type xf32_r", "--compute_type xf32_r is not supported"},
                                           {"--scaleA 6", "--scaleA 6 is not supported"},
                                           {"--activation_type swish", "it takes none, relu, gelu"},
                                           {"--gradient", "--gradient changes what is computed"},
                                           {"--no_such_flag", "--no_such_flag"}}) {
            cases.emplace_back("--save d=out --device " + device + ' ' + flags, cause);
        }
    }
    for (auto const& [flags, cause] : cases) {
        INFO(std::string(flags));
        reply const answer = client(flags);
        CHECK(answer.status == 2);
        CHECK(answer.errors == Contains(cause));
        CHECK(answer.output == "");
        CHECK(read("out") == "kept");
        CHECK(file_count() == 4);
    }
}

TEST_CASE_FIXTURE(shell, "--from runs each problem of a log once, and goes on past those that it refuses") {
    write("log",
          "\xEF\xBB\xBFhipblaslt-bench --api_method c -m 16 -n 8 -k 32 --transA T --solution_index 1 --iters 0\r\n"
          "step 1: loss \"0.3 \xff; try hipblaslt-bench later\r\n"
          "[rank 0] \x1b[32mhipblaslt-bench\x1b[0m --api_method c  -m 16 -n 8 -k 32 --transA T --solution_index 2\r\n"
          "-----\r\n"
          "/opt/rocm/bin/hipblaslt-bench -m 24 \\\r\n  -n \\\r\n 8\r\n  -k\r\n40 -r bf16_r --bias_vector\r\n"
          "done\r\n"
          "# hipblaslt-bench -m 7\r\n"
          "hipblaslt-bench -m 8 --gradient\r\n"
          "hipblaslt-bench -m 8 --save d=stolen\r\n"
          "--api_method c -m 16 -n 8 -k 32 --transA T");
    for (std::string const& device : km::test::device_names()) {
        reply const answer = client("--from log -v --json --device " + device);
        CHECK(answer.status == 2);
        json const report = json::parse(answer.output);
        std::vector<std::string> rows;
        for (json const& row : report["problems"]) {
            rows.push_back(fmt::format("{} {} {}", row["line"].get<int>(), row["calls"].get<int>(),
                                       row[row.value("verified", false) ? "problem" : "error"].get<std::string>()));
        }
        CHECK(rows == std::vector<std::string>{
                          "1 3 16x8x32 TN a=f16 b=f16 d=f16", "5 1 24x8x40 NN a=bf16 b=bf16 d=bf16 bias=bf16",
                          "12 1 --gradient changes what is computed, and is not supported",
                          "13 1 --from runs many problems, so it does not go with --load or --save"});
        CHECK(client("--from log --device " + device).output.find("     12       1 refused: --gradient") !=
              std::string::npos);
    }
    write("log", "no calls\n");
    CHECK(client("--from log").errors == Contains("HIPBLASLT_LOG_MASK=32"));
    CHECK(client("--from absent").errors == Contains("cannot read \"absent\""));
}

TEST_CASE_FIXTURE(shell, "later runs use what --tune and --cache keep, and --emit uses neither") {
    for (std::string const& device : km::test::device_names()) {
        std::string const flags = "-m 64 -n 64 -k 64 --cache cache --device " + device;
        json const tuned = report(flags + " --tune --tune-seconds 0 --schedule stages=3 -v");
        CHECK(tuned["verified"] == true);
        CHECK(tuned["untuned_ms"] > 0);
        json const later = report(flags + " -v");
        CHECK(later["schedule"] == tuned["schedule"]);
        CHECK(later["cached"] == true);
        CHECK(later["verified"] == true);
        CHECK(report(flags + " --schedule stages=1")["cached"] == false);
        CHECK(report(flags + " --emit new")["unused_flags"] == json{"--cache"});
        CHECK(client(flags + " --tuning absent").errors == Contains("--tune would make it"));
        CHECK(client(flags + " --tune --tuning absent/file").errors == Contains("cannot write"));
    }
}

TEST_CASE_FIXTURE(shell, "--explain and --report describe the kernel, and run nothing") {
    std::string const problem = "-m 256 -n 256 -k 1024 --transA T -r bf16_r --schedule tile=64x64x64 ";
    json const hopper = report(problem + "--target sm_90 --explain")["explanation"];
    CHECK(hopper["modelled"].is_null());
    CHECK(hopper["not_modelled"].is_string());
    CHECK(hopper["pass_ms"].size() > 10);

    reply const answer = client(problem + "--target gfx950 --explain --report page.html");
    REQUIRE_MESSAGE(answer.status == 0, answer.errors);
    CHECK(doctest::String(answer.output.c_str()) == Contains("stage_operands"));
    doctest::String const page = read("page.html").c_str();
    CHECK(page == Contains("v_mfma_f32_16x16x32_bf16"));
    CHECK_FALSE(page == Contains("src=\"http"));
    CHECK(client(problem + "--target gfx950 --report missing/page.html").status == 2);
#ifdef KERNELMILL_HAS_LLVM
    if (kernelmill::test::llvm_lacks("gfx950")) {
        return;
    }
    json const amd = report(problem + "--target gfx950 --explain")["explanation"];
    CHECK(amd["occupancy"]["workgroups"] >= 1);
    CHECK(amd["modelled"]["loop"]["matrix_busy"] > 0);
    CHECK(amd["modelled"]["loop"]["matrix_busy"] <= 1);
    CHECK(amd["modelled"]["cycles"] > amd["modelled"]["loop"]["cycles_per_iteration"]);
#endif
}

TEST_CASE_FIXTURE(shell, "an empty problem has no steps") {
    report("-m 0 --target sm_90 --emit new");
    CHECK(json::parse(read("new/launch.json"))["steps"] == json::array());
}

TEST_CASE_FIXTURE(shell, "so do its lines for 8-bit floats, integers and f64") {
    for (std::string const& device : km::test::device_names()) {
        std::string const fp8 = device.ends_with("gfx942") ? "f8_fnuz_r" : "f8_r";
        for (std::string const& flags :
             {"--scaleA s --scaleB 2 --scaleC --scaleD --bias_vector --compute_type f32_r -r " + fp8,
              "--scaleD 0 -r f16_r --compute_type f32_f16_r --a_type " + fp8,
              std::string(
                  "-r i8_r --c_type i32_r --d_type i32_r --scale_type i32_r --compute_type i32_r --alpha 16777217"),
              std::string("-r f64_r --scale_type f64_r --compute_type f64_r --alpha 1e-60")}) {
            if (!device.ends_with("gfx90a") || flags.find(fp8) == std::string::npos) {
                CHECK(report(fmt::format("-m 48 -n 32 -k 96 --transA T --beta 1 -v --device {} {}", device,
                                         flags))["verified"] == true);
            }
        }
    }
}

#ifdef KERNELMILL_HAS_LLVM
TEST_CASE_FIXTURE(shell, "files of 4-bit floats are packed from the low bit up, and their scales have k contiguous") {
    if (kernelmill::test::llvm_lacks("gfx950")) {
        return;
    }
    // Each row of op(A) is 1, 0, 1, 0 and so on. B is 2, 6, 2, 6.
    write("a", std::string(64, '\x02'));
    write("b", std::string(32, '\x74'));
    write("scale_a", "\x7f\x80\x81\x82");
    write("scale_b", "\x7f\x83");
    report(
        "-m 2 -n 1 -k 64 --transA T -r f32_r --a_type f4_r --b_type f4_r --scaleA 3 --scaleB 3 --load a=a --load b=b "
        "--load scale_a=scale_a --load scale_b=scale_b --save d=d --device emulator:gfx950");
    CHECK(read("d") == raw({32 * (1 + 2 * 16), 32 * (4 + 8 * 16)}));
}

TEST_CASE_FIXTURE(shell, "launch.json and kernel.hsaco are all that another runtime needs") {
    for (auto const& [target, types] : {std::pair{"gfx942", "--scaleA 1 --scaleB 2"},
                                        {"gfx950", "--a_type f4_r --b_type f6_r --scaleA 3 --scaleB 3"}}) {
        if (kernelmill::test::llvm_lacks(target)) {
            continue;
        }
        std::string const problem =
            fmt::format("-m 72 -n 50 -k 104 --batch_count 2 --beta 2 --bias_vector -r bf16_r {}", types);
        report(fmt::format("{} -v --save a=a --save b=b --save c=c --save bias=bias --save d=d --save scale_a=scale_a "
                           "--save scale_b=scale_b --device emulator:{}",
                           problem, target));
        report(fmt::format("{} --emit made/here --target {}", problem, target));
        CHECK(read("made/here/kernel.s").find("v_mfma") != std::string::npos);
        json const launch = json::parse(read("made/here/launch.json"));
        CHECK(launch["version"] == 1);
        CHECK(launch["workspace_bytes"] == 0);
        json const& step = launch["steps"].at(0);

        km::emulator::memory memory;
        std::map<std::string, std::uint64_t> addresses{{"workspace", 0}};
        for (std::string const name : {"a", "b", "c", "d", "bias", "scale_a", "scale_b"}) {
            std::string const contents = name == "d" ? std::string(read(name).size(), '\xff') : read(name);
            memory.write(addresses[name] = memory.allocate(contents.size()), std::as_bytes(std::span(contents)));
        }
        std::vector<std::byte> arguments;
        for (json const& argument : step["arguments"]) {
            std::size_t const offset = argument["offset"];
            std::size_t const size = argument["size"];
            arguments.resize(std::max(arguments.size(), offset + size));
            for (std::size_t at = 0; at < size; ++at) {
                arguments[offset + at] = static_cast<std::byte>(
                    argument.contains("buffer")
                        ? addresses.at(argument["buffer"]) >> (8 * at)
                        : std::stoul(argument["bytes"].get<std::string>().substr(2 * at, 2), nullptr, 16));
            }
        }
        std::string const image = read("made/here/kernel.hsaco");
        km::emulator::code_object(memory, std::as_bytes(std::span(image)))
            .launch(step["symbol"].get<std::string>(), {step["grid"], step["workgroup"], step["dynamic_lds_bytes"]},
                    arguments);
        std::string result(read("d").size(), '\0');
        memory.read(addresses["d"], std::as_writable_bytes(std::span(result)));
        CHECK((result == read("d")));
    }
}
#endif

TEST_CASE_FIXTURE(shell, "aligned operands reach sm_90 as tensor maps") {
    report("-m 256 -n 128 -k 64 --lda 264 --target sm_90 --emit new");
    json const launch = json::parse(read("new/launch.json"));
    std::map<std::string, json> maps;
    for (json const& argument : launch["steps"].at(0)["arguments"]) {
        if (argument.contains("tensor_map")) {
            maps[argument["tensor_map"]["buffer"]] = argument["tensor_map"];
        }
    }
    CHECK(maps["a"]["extents"][0] == 256);
    CHECK(maps["a"]["byte_strides"][0] == 2 * 264);
    CHECK(maps["b"]["extents"][0] == 64);
}

TEST_CASE_FIXTURE(shell, "ptxas takes the PTX, with no spill and no serialised wgmma") {
    if (!fs::exists(PTXAS_PATH)) {
        km::test::skip("ptxas was not found");
        return;
    }
    for (std::string const flags :
         {"-m 4096 -n 4096 -k 4096 -r bf16_r --transA T",
          // With Stream-K, which is its default, this one spills two registers.
          "-m 4096 -n 4096 -k 4096 --transB T --beta 1 --schedule split=1",
          "-m 4096 -n 4096 -k 4096 -r bf16_r --bias_vector --activation_type gelu", "-m 4095 -n 4097 -k 4099 -r bf16_r",
          "-m 1024 -n 512 -k 1024 --transA T --transB T --d_type f32_r", "-m 4096 -n 16 -k 4096 --transA T",
          "-m 2048 -n 2048 -k 2048 -r f32_r", "-m 33 -n 35 -k 37 --batch_count 3 --b_type bf16_r",
          "-m 4096 -n 4096 -k 4096 --transA T -r bf16_r --a_type f8_r --b_type f8_r --scaleA 1 --scaleB 1",
          "-m 4096 -n 4096 -k 4096 --transA T -r i32_r --a_type i8_r --b_type i8_r",
          "-m 512 -n 512 -k 512 --transB T -r bf16_r --a_type bf8_r --b_type f8_r", "-m 512 -n 512 -k 512 -r f64_r",
          "-m 512 -n 512 -k 512 -r bf16_r --schedule operands=direct"}) {
        INFO(flags);
        report(flags + " --target sm_90 --emit new");
        reply const answer =
            run("'" PTXAS_PATH "' -arch=sm_90a -v --warning-as-error new/kernel.ptx -o new/kernel.cubin");
        INFO(answer.errors);
        CHECK(answer.status == 0);
        CHECK(answer.errors == Contains(" 0 bytes spill stores, 0 bytes spill loads"));
        CHECK_FALSE(answer.errors == Contains("serialized"));
    }
}
