// Which frame a report leads with, and where its name comes from.
#include "profiler/analysis/own_code.h"
#include "tests/harness.h"

namespace allocswap::testing {

TEST_CASE("own frames: what a system library allocates is told apart by the user's function that asked") {
  require_programs({"cc"});
  run(R"sh(cat >app.c <<END
void* gzopen(const char*, const char*);
void open_logs(void) { for (int count = 0; count < 30; ++count) gzopen("/dev/null", "r"); }
void open_index(void) { gzopen("/dev/null", "r"); }
int main(void) { open_logs(); open_index(); }
END
    cc -g -Wl,--build-id -o app app.c -lz)sh");
  const Json site = profile_of("./app")["sites"][0];
  CHECK_HAS(site["module"], "libz.so");
  CHECK(site["own_frame"]["place"] == "app.c:2");
  CHECK(site["own_frame"]["callers"][0] == "main");
  CHECK_HAS(run("allocswap report p").out, "open_index (app.c:3) via ");

  run("mkdir -p store/2 && objcopy --only-keep-debug app store/2/build-7.sym && strip app && cp app "
      "store/stripped");
  CHECK(profile_of("./app")["sites"][0]["own_frame"].is_null());
  CHECK_HAS(run("allocswap report p --debug-dir store").out, "open_logs (app.c:2) via ");
}

TEST_CASE("own frames: the option that the report gives for Node names the user's function") {
  require_programs({"node"});
  require_real_speed();
  run("echo 'function keepUpload() { return Buffer.alloc(9e6) }; global.kept = keepUpload()' >app.js");
  const std::string note = profile_of("node app.js")["notes"].back();
  const Json report = profile_of(cat("node ", note.substr(note.find("--")), " app.js"));
  run("rm /tmp/perf-", report["processes"][0]["pid"].get<int>(), ".map");
  CHECK_LACKS(report["notes"].dump(), "--perf");
  CHECK_HAS(run("allocswap report p --metric peak --format json").json()["sites"][0]["own_frame"].dump(),
            "keepUpload");
}

TEST_CASE("unit: the user's code is told from packages and the language") {
  for (const char* file : {"/srv/shop/app.py", "app.rb", "/usr/src/app/bin/worker.py", "-e"})
    CHECK(is_users_script(file));
  for (const char* file :
       {"/usr/lib/python3.11/json/decoder.py", "/srv/venv/lib/python3.12/site-packages/flask/app.py",
        "<frozen os>", "/usr/bin/gunicorn", "/var/lib/gems/3.1.0/gems/rack-3.0/lib/rack.rb",
        "<internal:kernel>"})
    CHECK(!is_users_script(file));
  CHECK(is_users_source("<artificial>"));
  CHECK(!is_users_source("/srv/.cargo/registry/src/serde-1.0/src/de.rs"));
  for (const char* name : {"JS:*handle /srv/server.js:12:3", "void shop.Cart.add(java.lang.String)"})
    CHECK(is_users_generated_code(name));
  for (const char* name :
       {"JS:*send /srv/node_modules/express/lib/response.js:1:1", "JS:~alloc node:buffer:3:1", "Interpreter",
        "java.nio.ByteBuffer java.nio.ByteBuffer.allocateDirect(int)", "[code in no file]"})
    CHECK(!is_users_generated_code(name));
}

}  // namespace allocswap::testing
