#include "launcher/backend/library.h"
#include "launcher/backend/settings.h"
#include "launcher/tune/candidates.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

std::string variables_for(const Description& backend, Version version, const Strings& modifiers) {
  const Spec spec = Spec::of(backend.name, modifiers);
  Values values = backend.presets(spec, version).values;
  values.insert(values.end(), spec.settings.begin(), spec.settings.end());
  Notices notes;
  Environment environment;
  backend.write(translate_settings(values, backend, version, notes), environment);
  CHECK(notes.empty());
  return join(environment.entries(), " ");
}

}  // namespace

TEST_CASE("unit: a spec prints in one form, which parses back") {
  const std::string text = Spec::parse("JeMalloc+direct+NArenas=1+TRIM=500ms+thp+lean").text();
  CHECK(text == "jemalloc+thp+lean+trim=0.5+narenas=1+direct");
  CHECK(Spec::parse(text).text() == text);
  for (const char* bad : {"", "+thp", "glibc+", "glibc++thp", "glibc+keep+lean", "glibc+a=", "glibc+trim=0"})
    CHECK_THROWS_AS(Spec::parse(bad), Error);
}

TEST_CASE("unit: settings follow the allocator's version") {
  const Description& mimalloc = mimalloc_backend();
  CHECK_HAS(variables_for(mimalloc, {2, 0, 9}, {"thp"}), "MIMALLOC_LARGE_OS_PAGES=1");
  CHECK_HAS(variables_for(mimalloc, {2, 1, 2}, {"thp"}), "MIMALLOC_ALLOW_LARGE_OS_PAGES=1");
  CHECK_HAS(variables_for(mimalloc, {3, 1, 5}, {"thp"}), "MIMALLOC_ALLOW_LARGE_OS_PAGES=2");
  CHECK_HAS(variables_for(mimalloc, {2, 2, 6}, {"thp"}), "MIMALLOC_ALLOW_THP=1");
  CHECK_HAS(variables_for(mimalloc, {2, 0, 9}, {"purge_delay=2s"}), "MIMALLOC_DECOMMIT_DELAY=2000");
  CHECK_HAS(variables_for(mimalloc, {3, 4, 1}, {"decommit_delay=5"}), "MIMALLOC_PURGE_DELAY=5");
  CHECK_THROWS_AS(variables_for(mimalloc, {2, 0, 9}, {"arena_reserve=1G"}), Error);
  CHECK_HAS(variables_for(tcmalloc_backend(), {2, 10}, {"aggressive_decommit=on"}),
            "TCMALLOC_AGGRESSIVE_DECOMMIT=1");
  CHECK_HAS(variables_for(jemalloc_backend(), {5, 3}, {"background_thread=1"}), "background_thread:true");
  CHECK_HAS(variables_for(glibc_backend(), {2, 36}, {"top_pad=1M"}), "mmap_threshold=33554432");
}

TEST_CASE("unit: a setting that this version ignores is left out, with a note") {
  for (const auto& [spec, version] : std::initializer_list<std::pair<const char*, Version>>{
           {"glibc+mxfast=0", {2, 43}},
           {"jemalloc+cache_oblivious=false", {5, 3}},
           {"mimalloc+eager_commit=0", {3, 0, 1}},
           {"mimalloc+eager_commit_delay=0", {3, 1, 5}},
           {"mimalloc+abandoned_page_purge=1", {3, 4, 1}}}) {
    const Spec parsed = Spec::parse(spec);
    Notices notes;
    CHECK(translate_settings(parsed.settings, *open_library(parsed.backend).description, version, notes)
              .empty());
    CHECK(notes.at(0).kind == Notice::kSettingIgnored);
  }
}

TEST_CASE("unit: the allocators' less usual settings are accepted") {
  CHECK_HAS(variables_for(glibc_backend(), {2, 42}, {"tcache_max=4M"}), "tcache_max=4194280");
  CHECK_HAS(variables_for(jemalloc_backend(), {5, 3},
                          {"hpa=on", "narenas_ratio=0.5", "prof_accum=1", "bin_shards=1-160:16"}),
            "hpa:true,narenas_ratio:0.5,prof_accum:true,bin_shards:1-160:16");
  CHECK_HAS(variables_for(mimalloc_backend(), {3, 1, 5}, {"page_max_reclaim=4"}),
            "MIMALLOC_PAGE_MAX_RECLAIM=4");
  CHECK_HAS(variables_for(mimalloc_backend(), {2, 0, 9}, {"disallow_os_alloc=1"}),
            "MIMALLOC_LIMIT_OS_ALLOC=1");
  CHECK_HAS(variables_for(tcmalloc_backend(), {2, 10}, {"memfs_abort_on_fail=yes"}),
            "TCMALLOC_MEMFS_ABORT_ON_FAIL=1");
}

TEST_CASE("unit: each version of mimalloc is timed with huge pages and without") {
  const Description& mimalloc = mimalloc_backend();
  CHECK(mimalloc.page_modifiers({2, 0, 9}, "madvise") == Strings{"thp"});
  CHECK(mimalloc.page_modifiers({2, 0, 9}, "always") == Strings{"thp", "nothp"});
  CHECK(mimalloc.page_modifiers({2, 1, 7}, "always") == Strings{"thp"});
  CHECK(mimalloc.page_modifiers({2, 2, 6}, "madvise") == Strings{"nothp"});
  CHECK(mimalloc.page_modifiers({3, 0, 1}, "madvise") == Strings{"thp"});
  CHECK(mimalloc.page_modifiers({3, 3, 2}, "madvise") == Strings{"nothp"});
  CHECK(mimalloc.page_modifiers({3, 3, 2}, "never").empty());
  const SearchSpace space{{{Spec::parse("mimalloc"), &mimalloc, {3, 4, 1}}}, "madvise"};
  CHECK(space.openings(Knob::kSpeed, {})[0].text() == "mimalloc");
  CHECK(space.openings(Knob::kSpeed, {})[1].text() == "mimalloc+nothp");
  CHECK(mimalloc.presets(Spec::parse("mimalloc+thp"), {3, 0, 1}).page_helper == "thp-mmap");
  CHECK(mimalloc.presets(Spec::parse("mimalloc+thp+lean"), {2, 1, 7}).notices.at(0).kind ==
        Notice::kHugePagesStayPinned);
}

TEST_CASE("unit: every preset and knob is valid on every version") {
  const std::vector<std::pair<const Description*, Version>> builds{
      {&glibc_backend(), {2, 35}},      {&glibc_backend(), {2, 43}},      {&tcmalloc_backend(), {2, 10}},
      {&jemalloc_backend(), {5, 2, 1}}, {&jemalloc_backend(), {5, 3}},    {&mimalloc_backend(), {2, 0, 9}},
      {&mimalloc_backend(), {2, 1, 7}}, {&mimalloc_backend(), {3, 0, 1}}, {&mimalloc_backend(), {3, 4, 1}}};
  for (const auto& build : builds) {
    for (const Knob& knob : build.first->knobs(build.second)) {
      CHECK_NOTHROW(variables_for(*build.first, build.second, split(cat("thp+", knob.modifiers), "+")));
    }
  }
}

TEST_CASE("unit: the allocation summary steers tune") {
  SearchSpace space{{}, "madvise"};
  space.add(Spec::parse("glibc"), open_library("glibc"));
  const auto steps = [&](const AllocationPattern& pattern) {
    Strings names;
    for (const Spec& spec : space.steps_from(Spec::parse("glibc"), Knob::kMemory, pattern))
      names.push_back(spec.text());
    return join(names, " ");
  };
  CHECK_LACKS(steps({}), "arena_max");
  CHECK_HAS(steps({.threaded = true}), "arena_max");
  CHECK(space.openings(Knob::kSpeed, {.large_blocks = true})[0].text() == "glibc+thp+keep");
}

TEST_CASE("unit: tune tries no setting that a modifier already makes") {
  const SearchSpace space{{{Spec::parse("mimalloc"), &mimalloc_backend(), {2, 0, 9}}}, "madvise"};
  const auto steps = [&](const char* from) {
    Strings names;
    for (const Spec& spec : space.steps_from(Spec::parse(from), Knob::kSpeed, {.threaded = true}))
      names.push_back(spec.text());
    return join(names, " ");
  };
  CHECK(steps("mimalloc+thp+keep").empty());
  CHECK(steps("mimalloc+thp+allow_decommit=0") == "mimalloc+thp+keep");
}

}  // namespace allocswap::testing
