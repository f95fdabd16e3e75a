// A profile is never lost, and gets its names whatever has happened to the files.
#include <set>

#include "launcher/system/search.h"
#include "profiler/format/gzip.h"
#include "profiler/format/profile_file.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

void write_source() {
  run("echo 'void* malloc(unsigned long); int access(char*, int); void* volatile kept;\n"
      "static inline __attribute__((always_inline)) void INNER(void) { kept = malloc(64); }\n"
      "__attribute__((noinline)) void OUTER(void) { INNER(); }\n"
      "int main(int count, char** words) { OUTER(); while (count > 1 && access(words[1], 0)); }' >p.c");
}

}  // namespace

TEST_CASE("saving: a stalled stderr or server costs nothing, and signals work") {
  require_programs({"python3"});
  CHECK(run(R"sh(mkfifo full; exec 7<>full
    allocswap profile -o p sh -c 'sites known; head -c $((16 * $(getconf PAGESIZE))) /dev/zero >&2' 2>full &
    await 'allocswap report p 2>/dev/null | grep -q shop::leak'; kill -TERM $!; wait $!; echo $?)sh")
            .number() == 143);
  if (!find_library("libdebuginfod.so.1")) skip("libdebuginfod is not installed");
  CHECK(run(R"sh(python3 -uc 'import socket, time
server = socket.create_server(("127.0.0.1", 0)); print(server.getsockname()[1]); held = server.accept(); print("asked"); time.sleep(60)' >log &
    trap "kill $!" EXIT; await 'test -s log'; strip -o stripped $P/sites
    no_proxy=127.0.0.1 DEBUGINFOD_URLS=http://127.0.0.1:$(head -1 log) allocswap profile -o q ./stripped known &
    await 'grep -q asked log'; kill -TERM $!; wait $!; echo $?)sh")
            .number() == 143);
  CHECK(run("allocswap report q --format json").json()["totals"]["peak_bytes"] > 40 << 20);
}

TEST_CASE("saving: a profile whose folder is gone goes to a spare file") {
  const Outcome outcome = shell(
      "mkdir gone spare; TMPDIR=$PWD/spare allocswap profile -o gone/p sh -c 'sites known; rmdir gone'");
  CHECK(outcome.code == 125);
  CHECK_HAS(outcome.err, cat("the profile is in ", run("ls -d $PWD/spare/*").out, " instead"));
  CHECK_HAS(run("allocswap report spare/*").out, "shop::leak");
  CHECK_HAS(run("rm spare/*; TMPDIR=$PWD/spare allocswap profile -o - sites known | allocswap report -; "
                "rmdir spare")
                .out,
            "shop::leak");
}

TEST_CASE("names: report adds them later, by build id alone") {
  require_programs({"python3"});
  run(R"sh(id=$(readelf -n $P/sites | awk '/Build ID/ {print $3}'); mkdir -p debug/.build-id/${id:0:2} served/buildid/$id plain wrong
         objcopy --only-keep-debug $P/sites served/buildid/$id/debuginfo; strip -o stripped $P/sites; cp $P/sites plain/stripped
         cp served/buildid/$id/debuginfo debug/.build-id/${id:0:2}/${id:2}.debug; cp $P/heaps wrong/stripped
         allocswap profile -o p ./stripped known; rm stripped)sh");
  CHECK_LACKS(run("allocswap report p --debug-dir wrong").out, ".cpp:");
  for (const char* folder : {"debug", "plain"})
    CHECK_HAS(run("allocswap report p --debug-dir ", folder).out, "shop::leak (sites.cpp:");
  if (!find_library("libdebuginfod.so.1")) skip("libdebuginfod is not installed");
  CHECK_HAS(
      run(R"sh(python3 -u -m http.server 0 --bind 127.0.0.1 --directory served >log 2>&1 & trap 'kill $!' EXIT; await 'grep -q port log'
         no_proxy=127.0.0.1 DEBUGINFOD_URLS=http://127.0.0.1:$(grep -oP 'port \K\d+' log) allocswap report p)sh")
          .out,
      "shop::leak");
}

TEST_CASE("names: a debug file beside the program is not used if another user could have written it") {
  run("objcopy --only-keep-debug $P/sites app.debug; strip -o app $P/sites; allocswap profile -o p ./app "
      "known");
  CHECK_HAS(run("allocswap report p").out, "shop::leak");
  CHECK_LACKS(run("chmod 666 app.debug; allocswap profile -o p ./app known").err, "shop::leak");
}

TEST_CASE("names: they come from the code that ran, though its file is replaced") {
  write_source();
  for (const char* id : {"sha1", "none"}) {
    const std::string compile = cat("cc -g -Wl,--build-id=", id, " p.c -DOUTER=outer");
    run(compile, " -DINNER=old_name -o app; ", compile, " -DINNER=new_name -o newer");
    const std::string report =
        run("allocswap profile -o p sh -c './app go & until ls -l /proc/$PPID/fd | grep -q /app$; do sleep "
            "0.01; "
            "done; touch go; wait; mv newer app'; rm go; allocswap report p --format folded")
            .out;
    CHECK_HAS(report, "old_name");
    CHECK_LACKS(report, "new_name");
    run(compile, " -DINNER=old_name -o app; ", compile, " -DINNER=new_name -o newer");
    CHECK_LACKS(run("allocswap profile -o p sh -c './app; sleep 0.1; cat newer >app'; allocswap report p "
                    "--format folded")
                    .out,
                "new_name");
  }
}

TEST_CASE("names: split DWARF, a start through the loader, and a plugin that is reloaded elsewhere") {
  write_source();
  for (const char* flags : {"-gsplit-dwarf", "-gdwarf-4 -gsplit-dwarf"}) {
    run("cc -g -O2 -DINNER=inner -DOUTER=outer -c p.c ", flags, " && cc p.o -o app");
    CHECK_HAS(run("allocswap profile -o p $LOADER ./app").err, "inner (p.c:2) < outer");
  }
  CHECK(site_of(profile_of("--exact plugin_host --moving $P/libplain_plugin.so"),
                "plugin_make")["allocations"]["estimate"] == 4000);
}

TEST_CASE("saving: a file beyond the limits is refused before it is read whole") {
  const std::string start = R"({"format":"allocswap-profile","format_version":2,)";
  std::string fields = start;
  for (int field = 0; field < 3000; ++field) fields += cat("\"k", field, "\":0,");
  const std::string letters = gzip(std::string(1 << 20, 'a'));
  std::string long_text = gzip(start + R"("x":")");
  std::string values = start + "\"x\":[";
  for (int part = 0; part < 2000; ++part) long_text += letters;
  for (int part = 0; part < 200'000; ++part) values += "0,";
  for (const std::string& bytes : {fields, long_text, values})
    CHECK_THROWS_WITH(decode_profile(bytes, "big"), doctest::Contains("beyond the limits"));
}

TEST_CASE("saving: many stacks come back as they were") {
  run("allocswap profile --exact -o p heaps stacks 30000");
  const Profile profile = load_profile("p");
  std::set<std::vector<uint32_t>> stacks;
  for (const Profile::Site& site : profile.sites) stacks.insert(site.stack);
  CHECK(stacks.size() >= 30'000);
  CHECK(profile.total().allocations.value == total_counts(profile.summary.processes).allocations());
  CHECK(run("allocswap report p --format folded | grep descend | grep -vc ^_start || :").number() == 0);
}

}  // namespace allocswap::testing
