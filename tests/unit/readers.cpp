// Seeded fuzzing of each reader of untrusted bytes. FUZZ_ROUNDS makes it longer.
#include <random>

#include "launcher/report/launch_text.h"
#include "launcher/run/run_summary.h"
#include "profiler/analysis/symbolizer.h"
#include "profiler/export/report.h"
#include "profiler/format/gzip.h"
#include "profiler/format/profile_file.h"
#include "profiler/recording/recording.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

int fuzz_rounds() {
  return std::getenv("FUZZ_ROUNDS") != nullptr ? std::stoi(std::getenv("FUZZ_ROUNDS")) : 400;
}

template <typename Byte>
void scribble(std::span<Byte> bytes, std::mt19937& random) {
  for (unsigned left = 1 + random() % 12; left > 0; --left) {
    const size_t at = random() % bytes.size();
    const auto value = static_cast<Byte>(std::array<unsigned long, 3>{0, 0xff, random()}[random() % 3]);
    std::fill_n(bytes.begin() + at, std::min<size_t>(1 + random() % 8, bytes.size() - at), value);
  }
}

void render_all(const Profile& profile) {
  for (const auto write : {text_report, json_report, html_report, pprof_report, folded_report})
    write({profile});
}

}  // namespace

TEST_CASE("fuzz: a damaged profile gives an error or a report") {
  const Json sound = Json::parse(gunzip(*read_file(SOURCE_DIR "/tests/samples/version-2.profile")));
  const Json flat = sound.flatten();
  const Json oddities =
      Json::parse(R"([null, -1, 0, 1, 7, 1e18, 1e308, 18446744073709551615, "", "x", [], {}, true])");
  std::mt19937 random(1);
  int opened = 0;
  for (int round = 0; round < fuzz_rounds(); ++round) {
    Json damaged = sound;
    damaged[Json::json_pointer(std::next(flat.begin(), random() % flat.size()).key())] =
        oddities[random() % oddities.size()];
    std::string bytes = round % 8 == 0 ? gzip(damaged.dump()) : damaged.dump();
    if (round % 4 == 0) scribble(std::span(bytes), random);
    try {
      render_all(decode_profile(bytes, "fuzzed"));
      ++opened;
    } catch (const Error& error) {
      CHECK_HAS(error.what(), "'fuzzed'");
    }
  }
  CHECK(opened > fuzz_rounds() / 10);
  CHECK(opened < fuzz_rounds());
  CHECK_THROWS_AS(
      decode_profile(cat(R"({"format":"allocswap-profile","x":)", std::string(1'000'000, '[')), "deep"),
      Error);
}

TEST_CASE("fuzz: a recording that the program wrote over is still read") {
  const Recording recording(recording::Mode::kExact, "sites", "stock", 1 << 20);
  run("ALLOCSWAP_RECORDING='", recording.address(),
      "' LD_PRELOAD=$BUILD/shim/liballocswap-profile.so sites known");
  const std::span<std::byte> used =
      recording.bytes().first(reinterpret_cast<recording::Header*>(recording.bytes().data())->reserved);
  const std::vector<std::byte> sound(used.begin(), used.end());
  REQUIRE(recording.read(Detail::kSites).sites.size() > 8);
  std::mt19937 random(2);
  Symbolizer symbolizer;
  uint64_t noticed = 0;
  for (int round = 0; round < fuzz_rounds(); ++round) {
    std::copy(sound.begin(), sound.end(), used.begin());
    for (int times = 0; times < 8; ++times) scribble(used.subspan(sizeof recording::kMagic), random);
    const Snapshot snapshot = recording.read(Detail::kSites);
    noticed += snapshot.losses.damaged_records;
    render_all(symbolizer.make_profile(snapshot, summarise(snapshot)));
  }
  CHECK(noticed > 0);
}

TEST_CASE("fuzz: a full recording keeps its totals, in the overflow bucket") {
  const Recording recording(recording::Mode::kExact, "perl", "stock",
                            std::max<size_t>(64 << 10, 2 * recording::kFirstChunk));
  run("ALLOCSWAP_RECORDING='", recording.address(),
      "' LD_PRELOAD=$BUILD/shim/liballocswap-profile.so perl -e 'use strict'");
  const Snapshot snapshot = recording.read(Detail::kSites);
  const Profile profile = Symbolizer().make_profile(snapshot, summarise(snapshot));
  CHECK(profile.total().allocations.value == total_counts(snapshot.processes).allocations());
  CHECK_HAS(text_report({profile}), "[overflow");
}

TEST_CASE("fuzz: a damaged program cannot crash the check of the target") {
  const std::string sound = *read_file(BUILD_DIR "/tests/programs/own_api");
  const auto finding_in = [](const std::string& bytes) {
    const std::vector<char> exact(bytes.begin(),
                                  bytes.end());  // So that a sanitizer sees any read past the end.
    const ElfFile file({exact.data(), exact.size()});
    Target target;
    inspect_binary(file, target);
    return cat(target.obstacle ? describe(*target.obstacle) : "", file.build_id());
  };
  CHECK_HAS(finding_in(sound), "nallocx");
  CHECK_HAS(finding_in(replace_all(sound, "ld-linux-", "ld-musl-x")), "musl");
  CHECK_HAS(finding_in(replace_all(sound, "ELF\x02", "ELF\x01")), "32-bit");
  std::mt19937 random(3);
  for (int round = 0; round < 20 * fuzz_rounds(); ++round) {
    std::string bytes = sound;
    scribble(std::span(bytes).first(round % 2 == 0 ? 2000 : 13'000), random);
    finding_in(round % 5 == 0 ? bytes.substr(0, random() % bytes.size()) : bytes);
  }
}

}  // namespace allocswap::testing
