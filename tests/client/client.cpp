// kernelmill-gemm, run as a user runs it.
#include "devices.hpp"
#include "shell.hpp"

#ifdef KERNELMILL_HAS_LLVM
#include <kernelmill/emulator/code_object.hpp>
#endif

#include <cstring>
#include <filesystem>
#include <fstream>

namespace km = kernelmill;
namespace fs = std::filesystem;
using doctest::Contains;
using km::test::shell;
using nlohmann::json;

namespace {

std::string raw(std::vector<float> const& values) {
    return {reinterpret_cast<char const*>(values.data()), values.size() * sizeof(float)};
}

/// Of a step in launch.json.
[[maybe_unused]] std::vector<std::byte> packed_arguments(json const& step,
                                                         std::map<std::string, std::uint64_t> const& addresses) {
    std::vector<std::byte> packed;
    for (json const& argument : step["arguments"]) {
        std::size_t const offset = argument["offset"];
        std::size_t const size = argument["size"];
        packed.resize(std::max(packed.size(), offset + size));
        for (std::size_t at = 0; at < size; ++at) {
            packed[offset + at] = static_cast<std::byte>(
                argument.contains("buffer")
                    ? (addresses.at(argument["buffer"]) + argument.value("buffer_offset", 0UL)) >> (8 * at)
                    : std::stoul(argument["bytes"].get<std::string>().substr(2 * at, 2), nullptr, 16));
        }
    }
    return packed;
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
              Contains("unused: --api_method --algo_method --solution_index --rotating --flush --aux_type"));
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
        {"--target sm_90 --emit new --swizzleA", "no kernel takes a pre-shuffled matrix"},
        {"--target sm_90", "goes with --emit"},
        {"--save d=out --device cuda:99", "cannot open the device \"cuda:99\""}};
    for (std::string const& device : km::test::device_names()) {
        for (auto const& [flags, cause] : {std::pair{"--a_type f6_r --lda 130", "multiples of 4"},
                                           {"--batch_count 2 --stride_d 0 --any_stride", "\"d\""},
                                           {"--c_equal_d --ldc 200", "needs C and D alike"},
                                           {"--schedule tile=128x128x256,stages=8", "LDS"},
                                           {"--schedule split=2000", "from 1 to 1024"},
                                           {"--load a=short", "\"short\" has 3 bytes, but a needs 32768"},
                                           {"--load a=absent", "cannot load a from \"absent\""},
                                           {"--load f=short", "NAME is one of a, b, c, d, bias, scale_a"},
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
                                           {"-r f64_r --compute_type xf32_r", "--compute_type xf32_r is not supported"},
                                           {"--scaleA 8", "block scales of e5m3"},
                                           {"--activation_type tanh", "it takes none, relu, gelu"},
                                           {"--gradient --activation_type gelu", "it needs --use_e"},
                                           {"--gradient --use_e --activation_type swish", "must be relu or gelu"},
                                           {"--bias_vector --bias_source b", "it needs --gradient"},
                                           {"--grouped_gemm -n 8 -n 9", "--save takes one problem"},
                                           {"--scaleA block_128", "only floats of 8 bits or fewer have block scales"},
                                           {"--verify=2", "one of 0, 1, false and true"},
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

TEST_CASE_FIXTURE(shell, "later runs use what --tune and --cache keep, and --emit uses neither") {
    for (std::string const& device : km::test::device_names()) {
        std::string const flags = "-m 64 -n 64 -k 64 --cache cache --device " + device;
        json const tuned = report(flags + " --tune --tune-seconds 0 --schedule stages=3 -v");
        CHECK(tuned["verified"] == true);
        CHECK(tuned["untuned_ms"] > 0);
        json const later = report(flags + " -v");
        CHECK(later["schedule"] == tuned["schedule"]);
        CHECK(later["cached"] == (later["target"] != "sm_90"));
        CHECK(later["tuning_file"] == "kernelmill-tuning.txt");
        CHECK(client(flags).output.find(fmt::format("from kernelmill-tuning.txt, line {}\n",
                                                    later["tuning_line"].get<int>())) != std::string::npos);
        CHECK(report(flags + " -m 32")["tuning_file"].is_null());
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
    CHECK(doctest::String(answer.output.c_str()) == Contains("ms on the host; the slowest are "));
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

TEST_CASE_FIXTURE(shell, "output that cannot be written is a failure") {
    write("log", "hipblaslt-bench -m 8\n");
    for (std::string const flags : {"--json", "", "--from log", "--from log --json", "--help"}) {
        reply const answer = client("--target sm_90 --emit new " + flags + " > /dev/full");
        CHECK(answer.status == 1);
        CHECK(answer.errors == Contains("cannot write to standard output: No space left"));
    }
}

TEST_CASE_FIXTURE(shell, "f8_r and bf8_r are the target's own family, and each family has an exact name") {
    for (auto const& [flags, types] :
         {std::pair{"--target gfx942 --a_type f8_r --b_type bf8_r", "a=e4m3fnuz b=e5m2fnuz d=f16"},
          {"--target gfx942 --a_type f8_r", "a=e4m3fnuz b=f16 d=f16"},
          {"--target gfx942 --d_type bf8_r --use_e --aux_type f8_r", "a=f16 b=f16 d=e5m2fnuz e_output=e4m3fnuz"},
          {"--target gfx942 --a_type e4m3", "a=e4m3 b=f16 d=f16"},
          {"--target sm_90 --a_type f8_r --b_type bf8_r", "a=e4m3 b=e5m2 d=f16"},
          {"--target sm_90 --a_type f8_fnuz_r", "a=e4m3fnuz b=f16 d=f16"}}) {
        CHECK(report(fmt::format("-m 16 -n 16 -k 32 --report page.html {}", flags))["problem"] ==
              fmt::format("16x16x32 NN {}", types));
    }
    CHECK(client("-m 16 -n 16 -k 32 --report page.html --target gfx942 --a_type f8_r").errors ==
          Contains("f8_r is e4m3fnuz on gfx942"));
}

TEST_CASE_FIXTURE(shell, "the epilogue's flags mean what they do to hipblaslt-bench") {
    write("a", raw({1, 2}));
    write("b", raw({-3, 5}));
    write("e", raw({1, 1, -1, 1}));
    write("factors", raw({1, 10}));
    for (std::string const& device : km::test::device_names()) {
        std::string const flags = "-r f32_r -m 2 -n 2 -k 1 --load a=a --load b=b --save d=d -v --device " + device;
        report(flags + " --activation_type clamp --activation_arg1 -8 --activation_arg2 7 --scaleAlpha_vector --load "
                       "alpha_vector=factors --use_e --save e=saved --amaxD --save amax_d=amax");
        CHECK(read("saved") == raw({-3, -60, 5, 100}));
        CHECK(read("d") == raw({-3, -8, 5, 7}));
        CHECK(read("amax") == raw({8}));
        report(flags + " --gradient --activation_type relu --use_e --load e=e --bias_vector --save bias_gradient=sums");
        CHECK(read("d") == raw({-3, -6, 0, 10}));
        CHECK(read("sums") == raw({-3, 4}));
    }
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
            if (km::test::has_fp8_products(device) || flags.find(fp8) == std::string::npos) {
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
    using names = std::vector<std::string>;
    for (auto const& [target, flags, inputs, outputs, first_file] :
         {std::tuple{"gfx942", "--scaleA 1 --scaleB 2", names{"bias", "scale_a", "scale_b"}, names{"d"}, "kernel"},
          {"gfx950",
           "--a_type f4_r --b_type f6_r --scaleA 3 --scaleB 3",
           {"bias", "scale_a", "scale_b"},
           {"d"},
           "kernel"},
          {"gfx942", "--gradient --amaxD", {}, {"d", "bias_gradient", "amax_d"}, "kernel_step0"}}) {
        if (kernelmill::test::llvm_lacks(target)) {
            continue;
        }
        std::string const problem =
            fmt::format("-m 72 -n 50 -k 104 --batch_count 2 --beta 2 --bias_vector -r bf16_r {}", flags);
        names operands{"a", "b", "c"};
        operands.insert(operands.end(), inputs.begin(), inputs.end());
        operands.insert(operands.end(), outputs.begin(), outputs.end());
        std::string saves;
        for (std::string const& name : operands) {
            saves += fmt::format(" --save {0}={0}", name);
        }
        report(fmt::format("{} -v {} --device emulator:{}", problem, saves, target));
        report(fmt::format("{} --emit made/here --target {}", problem, target));
        CHECK(read(fmt::format("made/here/{}.s", first_file)).find("v_mfma") != std::string::npos);
        json const launch = json::parse(read("made/here/launch.json"));
        CHECK(launch["version"] == 1);
        CHECK((launch["workspace_bytes"] == 0) == (outputs.size() == 1));
        CHECK(launch["steps"].at(0)["file"] == fmt::format("{}.hsaco", first_file));

        km::emulator::memory memory;
        std::map<std::string, std::uint64_t> addresses{
            {"workspace", memory.allocate(launch["workspace_bytes"].get<std::size_t>() + 1)}};
        for (std::string const& name : operands) {
            std::string const contents =
                std::ranges::count(outputs, name) > 0 ? std::string(read(name).size(), '\xff') : read(name);
            memory.write(addresses[name] = memory.allocate(contents.size()), std::as_bytes(std::span(contents)));
        }
        for (json const& step : launch["steps"]) {
            std::string const image = read("made/here/" + step["file"].get<std::string>());
            km::emulator::code_object(memory, std::as_bytes(std::span(image)))
                .launch(step["symbol"].get<std::string>(), {step["grid"], step["workgroup"], step["dynamic_lds_bytes"]},
                        packed_arguments(step, addresses));
        }
        for (std::string const& name : outputs) {
            std::string result(read(name).size(), '\0');
            memory.read(addresses[name], std::as_writable_bytes(std::span(result)));
            CHECK_MESSAGE((result == read(name)), name);
        }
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
