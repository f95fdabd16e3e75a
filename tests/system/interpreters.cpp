// The lines of Python and Ruby in stacks, held against what the interpreters themselves report.
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

const std::string kPython = "/usr/bin/python3 $SOURCE/tests/programs/scripts/";
const std::string kRuby = "ruby $SOURCE/tests/programs/scripts/";

std::string folded_stacks(const std::string& arguments) {
  return run("allocswap profile -o p ", arguments, " && allocswap report p --format folded").out;
}

// It runs until its report has a cause with a site, of which `condition` is true.
Json report_of_service(const std::string& command, bool is_attached,
                       const std::string& condition = R"(.site.place != \"\")") {
  run(is_attached ? cat("start_patient ", command,
                        "; allocswap profile -o whole --pid $patient 2>log & await 'grep -q ttached log'")
                  : cat("start_patient allocswap profile -o whole ", command, " 2>log"),
      R"sh(; await 'allocswap top $patient --snapshot p && allocswap report p --format json |
        jq -e ".resources.seconds > 2 and any(.findings[]; .site and )sh",
      condition, R"sh()" >/dev/null'; seen=$?; touch stop; wait; exit $seen)sh");
  return run("allocswap report p --format json").json();
}

}  // namespace

TEST_CASE("interpreters: sampled stacks are those of the interpreter's own tracebacks") {
  require_programs({"/usr/bin/python3", "ruby"});
  for (const std::string& command : {kPython + "varied.py", kRuby + "varied.rb"}) {
    const Json agreement = run(command, " seen && allocswap profile -o p ", command, " && ", kPython,
                               "agreement.py stacks p seen")
                               .json();
    INFO(agreement.dump());
    CHECK(agreement["samples"] > 500);
    CHECK(agreement["share"] >= 0.99);
  }
}

TEST_CASE("interpreters: each line of Python has the bytes that tracemalloc gives it, counted once") {
  require_programs({"/usr/bin/python3"});
  const Json lines = run(kPython, "keeper.py theirs && allocswap profile --exact -o p ", kPython,
                         "keeper.py && ", kPython, "agreement.py bytes p theirs")
                         .json();
  CHECK(lines.size() == 5);
  for (const Json& line : lines)
    CHECK(line["ours"].get<double>() == doctest::Approx(line["theirs"].get<double>()).epsilon(0.01));
  const double exact = run("allocswap report p --format json").json()["totals"]["leaked_bytes"];
  for (const char* start : {"-b jemalloc ", "env PYTHONMALLOC=malloc "})
    CHECK(profile_of(cat(start, kPython, "keeper.py"))["totals"]["leaked_bytes"].get<double>() ==
          doctest::Approx(exact).epsilon(0.05));
}

TEST_CASE("interpreters: native frames stand between the lines that call them and that they call") {
  require_programs({"/usr/bin/python3", "ruby", "cc"});
  run(R"sh(echo '#include <stdlib.h>
    void* volatile kept;
    void visit(void (*back)(void)) { back(); kept = malloc(777777); }' | cc -x c -g -shared -fPIC -o visitor.so -
    cat >äpp.py <<END
import ctypes
def größe(): return bytes(99999)
def outer(): ctypes.CDLL("./visitor.so").visit(ctypes.CFUNCTYPE(None)(größe))
outer()
END)sh");
  const auto matches = [](const std::string& pattern) {
    return shell(cat("allocswap report p --format folded | grep -E '", pattern, "'")).code == 0;
  };
  const Json site = site_of(profile_of("--exact /usr/bin/python3 äpp.py"), "visit");
  CHECK(site["own_frame"]["function"] == "outer");
  CHECK(site["own_frame"]["place"] == "äpp.py:3");
  CHECK(matches("<module> .äpp.py.;outer .äpp.py.;.*;visit;.*;größe .äpp.py. [0-9]+$"));
  CHECK(!matches("PyEval"));
  CHECK_HAS(gunzip(run("allocswap report p --format pprof").out), "größe");
  CHECK_HAS(run("allocswap report p --metric peak").out, "outer (äpp.py:3) via visit");
  CHECK_HAS(folded_stacks("--exact --interpreter-frames /usr/bin/python3 äpp.py"),
            "_PyEval_EvalFrameDefault;");

  folded_stacks(R"sh(--exact ruby -rjson -e 'class Row; def to_json(*) = ("1" * 9999); end
    def outer = JSON.generate([Row.new]); outer')sh");
  CHECK(matches("outer .-e.;.*generator.so.*;to_json .-e. [0-9]+$"));
  folded_stacks("--exact ruby -rzlib -e 'def outer = Zlib.inflate(Zlib.deflate(\"x\" * 999_999)); outer'");
  CHECK(matches("outer .-e.;.*zlib.so"));
  CHECK(!matches("zlib.so.*;outer"));
}

TEST_CASE("interpreters: files of one name, and a function that is loaded again, keep their own lines") {
  require_programs({"/usr/bin/python3"});
  run(R"sh(cat >app.py <<'END'
for file, gap in [("cart/views.py", 0), ("user/views.py", 0), ("user/views.py", 20)]:
    exec(compile("def index():" + "\n" * gap + "\n return bytes(9_000_000)\nindex()", file, "exec"))
END)sh");
  const Json sites = profile_of("/usr/bin/python3 app.py")["sites"];
  for (const char* place : {"cart/views.py:2", "user/views.py:2", "user/views.py:22"})
    CHECK(item_with(sites, "place", place)["bytes"]["estimate"].get<double>() ==
          doctest::Approx(9e6).epsilon(0.01));
}

TEST_CASE("interpreters: the handler that keeps small objects is blamed, and a busier one is not") {
  require_programs({"/usr/bin/python3", "ruby"});
  require_census();
  for (const bool is_attached : {false, true}) {
    CAPTURE(is_attached);
    const Json python = report_of_service(kPython + "handlers.py", is_attached);
    CHECK(python["findings"][0]["site"]["place"] == "handlers.py:9");
    CHECK_LACKS(python["findings"].dump(), "render_reply");
    CHECK(python["findings"][0]["held_by"].is_null());
    const Json ruby = report_of_service(kRuby + "handlers.rb 1000", is_attached);
    CHECK(ruby["findings"][0]["site"]["place"] == "handlers.rb:6");
  }
  const Json small = report_of_service(kRuby + "handlers.rb 5", false,
                                       R"(.kind == \"outside-malloc\" and .bytes_per_second)");
  CHECK_HAS(item_with(small["findings"], "kind", "outside-malloc")["evidence"],
            "Outside malloc: Ruby's object heap rose");
  CHECK_LACKS(small["findings"].dump(), "render_reply");
}

TEST_CASE("interpreters: Python gets its own allocator back when we detach") {
  require_programs({"/usr/bin/python3"});
  require_census();
  const Outcome outcome = run(R"sh(start_patient /usr/bin/python3 -c 'import ctypes, os, time
name = ctypes.pythonapi._PyMem_GetCurrentAllocatorName; name.restype = ctypes.c_char_p
print("ready", flush=True); seen = []
while not os.path.exists("stop"): seen.append(name()); time.sleep(0.005)
print(None in seen, name())'
    allocswap profile -o p --pid $patient --duration 0.3; touch stop; wait $patient; tail -1 said)sh");
  CHECK(outcome.out == "True b'pymalloc'\n");
}

TEST_CASE("interpreters: the lines of workers that have ended and been summed keep their names") {
  require_programs({"/usr/bin/python3"});
  // Each takes two pages or more of the recording, which is this small only once some have been summed.
  const Json report = profile_of(R"sh(/usr/bin/python3 -c 'import os, time
def work(number): exec(f"def job_{number}(): return bytes(999_999)\njob_{number}()", {})
for number in range(800):
    if os.fork() == 0: work(number); os._exit(0)
    os.wait()
while os.stat(os.environ["ALLOCSWAP_RECORDING"].split()[0]).st_blocks * 512 > 6 << 20: time.sleep(0.05)')sh");
  CHECK(std::any_of(report["processes"].begin(), report["processes"].end(),
                    [](const Json& process) { return process["count"] > 1; }));
  CHECK(run("allocswap report p --format folded | grep -o 'job_[0-9]* ' | sort -u | wc -l").number() == 800);
}

TEST_CASE("interpreters: one that is loaded late is found, and one that is unknown is only named") {
  require_programs({"ruby", "cc"});
  run(R"sh(echo '#include <dlfcn.h>
    int main(int count, char** words) {
      void* ruby = dlopen(words[1], RTLD_NOW);
      ((void (*)(void))dlsym(ruby, "ruby_init"))();
      ((void (*)(char*))dlsym(ruby, "rb_eval_string"))("def late = \"x\" * 999999; late");
    }' | cc -x c -o host -
    echo 'char PyCode_Type[400]; char* Py_GetVersion(void) { return "3.99.0 (main)"; }
    void* malloc(unsigned long); int main(void) { return !malloc(99); }' | cc -x c -rdynamic -o future -)sh");
  CHECK_HAS(folded_stacks("./host $(ldd $(command -v ruby) | grep -o '/.*libruby[^ ]*')"), "late (");
  const Json report = profile_of("./future");
  CHECK_HAS(report["notes"].dump(), "does not know this build of Python 3.99.0");
  CHECK(report["sites"][0]["function"] == "main");
}

}  // namespace allocswap::testing
