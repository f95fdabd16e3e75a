// The profile's page: what it opens on, and what a user does with it.
#include <random>

#include "profiler/format/profile_file.h"
#include "support/output_file.h"
#include "support/quantity.h"
#include "tests/system/profile_page.h"

namespace allocswap::testing {
namespace {

const std::string kGrowthSamples = "$SOURCE/tests/samples/growth/";

// Adds 1,200 small sites with long names to the profile "p".
void add_small_sites() {
  Profile profile = load_profile("p");
  for (int index = 0; index < 1200; ++index) {
    Profile::Site site{0, {static_cast<uint32_t>(profile.locations.size())}, {}};
    site.figures.samples = 1;
    site.figures.allocations = site.figures.bytes = {1};
    profile.sites.push_back(site);
    profile.locations.push_back({.module = profile.locations[profile.sites[0].stack.back()].module,
                                 .named = true,
                                 .lines = {{cat("deeply::nested::namespace_of_", std::string(60, 'x'), index),
                                            cat("rare", index, ".c"), 1}}});
  }
  OutputFile("p").write(encode_profile(profile));
}

// How high the chart of resident memory reaches, in bytes: with all that it draws, and with its bands.
constexpr const char* kChartsTop = R"js(['polyline, polygon', 'polygon'].map((selector) => {
  const plot = document.querySelector('.plot'), { x, y, width, height } = plot.getBBox();
  const points = [...plot.parentNode.querySelectorAll(selector)].flatMap((shape) => [...shape.points]);
  return (1 - (Math.min(...points.filter((point) => point.x <= x + width + 1).map((point) => point.y)) - y) / height) * plot.dataset.top;
}))js";

}  // namespace

TEST_CASE("page: it zooms, searches and sorts, and names stay text") {
  run("allocswap profile -o p sites known");
  Profile profile = load_profile("p");
  for (Location& location : profile.locations) {
    for (SourceLine& line : location.lines) {
      if (contains(line.function, "shop::leak")) line = {"shop::leak", "</script><img src=x>\033[2J", 1};
    }
  }
  profile.summary.command = profile.summary.processes[0].program = "<img src=x>";
  OutputFile("p").write(encode_profile(profile));
  CHECK_LACKS(run("allocswap report p").out, "\033");
  ProfilePage page("p --metric leaked");
  CHECK(page.see("names()[0]") == "shop::leak");
  page.choose("metric", "allocations");
  CHECK(page.see("names()[0]") == "shop::tiny_temporaries");
  page.see("all('th button').find((button) => button.textContent === 'bytes').click()");
  CHECK(page.see("names()[0]") == "shop::build_peak");
  page.choose("metric", "leaked");
  page.choose("direction", "callers");
  CHECK(page.see("boxes()[1].textContent") == "shop::leak");
  page.zoom_to("shop::leak");
  CHECK(page.see("box('shop::leak').style.width") == "100%");
  CHECK(page.see("names()") == Json{"shop::leak"});
  CHECK_HAS(page.see("text('spots')"), "<img src=x>");
  CHECK_HAS(page.see("text('detail')"), "<img src=x>");
  page.choose("metric", "allocations");
  page.choose("search", "TINY");
  CHECK_HAS(page.see("text('matched')"), "Matched: 500 allocations");
  page.choose("search", "<img src=x>");
  CHECK(page.see("[total(), document.images.length]") == Json{10, 0});
}

TEST_CASE(
    "page: among many sites, a small one is found by its file, and a narrow window keeps every column") {
  run("allocswap profile -o p sites known");
  add_small_sites();
  ProfilePage page("p");
  CHECK_HAS(page.see("text('listed')"), "Showing 50 of 1,2");
  CHECK(page.see("all('#spots tbody tr').reduce((sum, line) => sum + amount(line), 0) - total()") == 0);
  for (const int width : {500, 800, 1024, 1300}) {
    page.resize(width);
    CHECK(
        page.see(
            "all('#spots td, #spots th').filter((item) => item.scrollWidth > item.clientWidth + 1).length") ==
        0);
    CHECK(page.see("document.documentElement.scrollWidth") <= width);
    CHECK(page.see("rows()[0].cells[0].offsetWidth") > 400);
  }
  CHECK(page.see("(showAll(), names().length)") > 1200);
  page.choose("search", "rare1199.c");
  CHECK(page.see("names().length") == 1);
  CHECK(page.see("document.querySelector('.match').offsetWidth") > 100);
}

TEST_CASE("page: a row has the caller that leads the metric or the search, and the others on request") {
  require_programs({"gcc"});
  run(R"sh(echo 'void* malloc(unsigned long); void* kept;
    void make_item(int size) { kept = malloc(size); }
    void often(void) { for (int count = 0; count < 90; ++count) make_item(10); }
    void greedy(void) { for (int count = 0; count < 10; ++count) make_item(9000); }
    int main(void) { often(); greedy(); }' | gcc -g -x c -o two - && allocswap profile -o p ./two)sh");
  ProfilePage page("p");
  const std::string callers = "row('make_item').querySelector('small').innerText";
  CHECK(page.see(callers) == "< often 90% < main 2 callers");
  page.choose("metric", "bytes");
  CHECK(page.see(callers) == "< greedy 99.0% < main 2 callers");
  page.click("document.querySelector('#spots small button')");
  CHECK(page.see("all('#spots li').map((item) => item.innerText)") ==
        Json{"87.9 KiB greedy < main", "900 B often < main"});
  page.choose("search", "often");
  CHECK(page.see(callers) == "< often < main");
  CHECK(page.see("total()") == 900);
}

TEST_CASE("page: Escape undoes the last step, and Back, a reload and a link keep the view") {
  run("allocswap profile -o p sites known");
  ProfilePage page("p");
  const auto view = [&] {
    return page.see("[byId('metric').value, byId('search').value, text('matched'), names(), boxes().length]");
  };
  const std::array<std::function<void()>, 3> steps{[&] { page.zoom_to("main"); },
                                                   [&] { page.choose("metric", "bytes"); },
                                                   [&] {
                                                     page.click("byId('search')");
                                                     page.type("shop::");
                                                   }};
  std::array order{0, 1, 2};
  do {
    std::vector<Json> views{view()};
    for (const int step : order) {
      steps[step]();
      CHECK(view() != views.back());
      views.push_back(view());
    }
    page.reload();
    CHECK(view() == views[3]);
    page.undo();
    CHECK(view() == views[2]);
    page.go_back();
    CHECK(view() == views[1]);
    page.undo();
    CHECK(view() == views[0]);
    page.press("Escape");
    CHECK(view() == views[0]);
  } while (std::next_permutation(order.begin(), order.end()));

  const Json opening = view();
  for (const auto& step : steps) step();
  const Json linked = view();
  page.open(cat("page.html", page.see("location.hash").get<std::string>()));
  CHECK(view() == linked);
  page.press("Escape");
  CHECK(view() == opening);
  page.open("page.html#metric=none&from=7&to=x&zoom=gone&process=pid+0&sort=-%3Cb%3E");
  CHECK(view() == opening);
}

TEST_CASE("page: the keyboard reaches frames, and the line above them follows") {
  run("allocswap profile -o p sites known");
  ProfilePage page("p");
  page.see("boxes().find((item) => item.tabIndex === 0).focus()");
  for (int step = 0; step < 20; ++step) page.press("ArrowDown");
  page.press("ArrowUp");
  CHECK_HAS(page.see("text('detail')"), ": shop::tiny_temporaries");
  page.press("Enter");
  CHECK(page.see("[document.activeElement.textContent, total()]") == Json{"shop::tiny_temporaries", 500});
  page.undo();
  CHECK(page.see("document.activeElement.textContent") == "all");
  page.see("box('shop::leak').dispatchEvent(new Event('mouseover', {bubbles: true}))");
  CHECK_HAS(page.see("text('detail')"), "shop::leak");
  page.see("byId('flame').dispatchEvent(new Event('mouseleave'))");
  CHECK_HAS(page.see("text('detail')"), ": all");
}

TEST_CASE("page: matches stand out and can be read, however much they cover") {
  run("allocswap profile -o p sites known");
  ProfilePage page("p");
  page.choose("search", "main");
  const Json contrasts = page.see(R"js((() => {
    const light = (colour) => colour.match(/\d+/g).slice(0, 3).reduce((sum, part, at) => sum + [0.2126, 0.7152, 0.0722][at] * (part / 255) ** 2.2, 0.05);
    const contrast = (one, other) => Math.max(light(one) / light(other), light(other) / light(one));
    const match = getComputedStyle(box('main')), other = getComputedStyle(box('shop::tiny_temporaries'));
    return [[match.color, match.backgroundColor], [other.color, other.backgroundColor], [match.backgroundColor, other.backgroundColor]].map((pair) => contrast(...pair));
  })())js");
  for (const Json& contrast : contrasts) CHECK(contrast > 4.5);
}

TEST_CASE("page: a diff has two colours, and totals before and after") {
  run("allocswap profile -o old sites known; allocswap profile --exact -o new sites twins");
  ProfilePage page("new --diff old --metric bytes");
  CHECK(page.see("box('shop::build_peak').className") == "shrank");
  CHECK(page.see("box('shop::right_twin').className") == "grew");
  CHECK(page.see("cell(rows()[0], 'bytes').className") == "shrank");
  CHECK_LACKS(page.see("rows().map((line) => cell(line, 'size').textContent).join()"), "-");
  CHECK_HAS(page.see("document.querySelector('table').innerText"), "before");
}

TEST_CASE("page: a diff lists a mapping that grew with the other sites") {
  const std::string diff =
      cat(kGrowthSamples, "two-causes.profile --diff ", kGrowthSamples, "steady-leak.profile");
  const Json mapping =
      item_with(run("allocswap report --format json ", diff).json()["mappings"], "function", "map_segment");
  CHECK(mapping["base_resident_bytes"] == 0);
  CHECK(mapping["resident_bytes"] > 50 * kMiB);
  CHECK_HAS(run("allocswap report ", diff, " | grep -A1 'site outside malloc'").out, "map_segment");
  ProfilePage page(diff);
  CHECK(page.see("[names()[0], amount(rows()[0])]") == Json{"map_segment", mapping["resident_bytes"]});
  CHECK(page.see("names().includes('keep_session')") == true);
  CHECK(page.see("box('map_segment').className") == "grew");
  run("allocswap report -o page.html ", kGrowthSamples, "steady-leak.profile --diff ", kGrowthSamples,
      "two-causes.profile");
  page.reload();
  CHECK(page.see("amount(row('map_segment'))") == -mapping["resident_bytes"].get<double>());
}

TEST_CASE("page: it opens on what the verdict is about, with that stack marked") {
  ProfilePage page(kGrowthSamples + "two-causes.profile");
  for (const char* words : {"Leak: ", "Outside malloc: "})
    CHECK_HAS(page.see("all('.verdict').map((item) => item.textContent).join()"), words);
  for (const char* words : {"lost", "keep_session", "mapped", "map_segment"})
    CHECK_HAS(page.see("document.querySelector('table').textContent"), words);
  for (const char* words : {"live blocks", "allocator", "keep_session", "map_segment (mmap)"})
    CHECK_HAS(page.see("text('charts')"), words);
  for (const auto& [sample, metric] : {std::pair("steady-leak", "lost"),
                                       {"growing-map", "resident"},
                                       {"freed-at-exit", "resident"},
                                       {"mmap-leak", "resident"},
                                       {"pinned-fragments", "pinned"},
                                       {"forked-writers", "copied"},
                                       {"batch-job", "peak"}}) {
    const std::string name = sample;
    CAPTURE(name);
    const Json finding =
        run("allocswap report --format json ", kGrowthSamples, sample, ".profile").json()["findings"][0];
    const Json site = (finding.contains("sites") ? finding["sites"][0] : finding["site"])["function"];
    run("allocswap report -o page.html ", kGrowthSamples, sample, ".profile");
    page.reload();
    CHECK(page.see("byId('metric').value") == metric);
    CHECK(page.see("all('#spots .marked').map((line) => line.cells[0].firstChild.textContent)") ==
          Json::array({site}));
    CHECK(page.see(cat("all('#flame .marked').some((item) => item.textContent === ", site.dump(), ")")) ==
          true);
  }
}

TEST_CASE("page: a site has its lost and referenced bytes, and its holder") {
  const std::string sample = kGrowthSamples + "growing-map.profile";
  const Json finding = run("allocswap report --format json ", sample).json()["findings"][0];
  ProfilePage page(sample);
  CHECK_HAS(page.see("rows()[0].cells[0].textContent"),
            cat("held by ", finding["held_by"].get<std::string>()));
  CHECK(page.see("amount(rows()[0], 'referenced')") > kMiB);
  CHECK(page.see("amount(rows()[0], 'lost')") == 0);
}

TEST_CASE("page: the chart of resident memory reaches the peak, and never passes it") {
  // The spike is over long before any reading could have its parts.
  run("allocswap profile -o p sh -c 'sleep 0.3; sites known; dd bs=150M count=1 </dev/zero >/dev/null'");
  Profile profile = load_profile("p");
  const double peak = profile.summary.use.peak_resident_bytes;
  CHECK(peak > 150 * kMiB);
  ProfilePage page("p");
  CHECK(page.see(kChartsTop)[0] == doctest::Approx(peak).epsilon(0.005));
  profile.moments.at(0).parts[MemorySample::kHeld] += 2 * peak;
  profile.timeline.at(0).resident_bytes = 3 * peak;
  OutputFile("p").write(encode_profile(profile));
  run("allocswap report p -o page.html");
  page.reload();
  for (const Json& top : page.see(kChartsTop)) CHECK(top == doctest::Approx(peak).epsilon(0.005));
}

TEST_CASE("page: dragging over the chart narrows the sites to that time") {
  const std::string sample = kGrowthSamples + "steady-leak.profile --metric bytes";
  ProfilePage page(sample);
  const double whole = page.see("total()");
  const double last =
      page.see("(await page).stacks.outline.moments.at(-1) / document.querySelector('.plot').dataset.right");
  page.drag("document.querySelector('.plot')", 0.75 * last, 0.25 * last);
  const Json times = page.see(
      "(await page).stacks.outline.moments.filter((_, at) => ['from', 'to'].some((id) => byId(id).value == "
      "at))");
  REQUIRE(times.size() == 2);
  const Json report =
      run("allocswap report --format json --from ", times[0].dump(), "s --to ", times[1].dump(), "s ", sample)
          .json();
  CHECK(page.see("total()") == doctest::Approx(report["totals"]["allocated_bytes"].get<double>()));
  CHECK(page.see("total()") == doctest::Approx(whole / 2).epsilon(0.2));
  CHECK(page.see("all('.shade').map((shade) => shade.getBBox().width > 50)") == Json{true, true});
  page.undo();
  CHECK(page.see("total()") == whole);

  run("allocswap report -o page.html --metric leaked ", kGrowthSamples, "freed-at-exit.profile");
  page.reload();
  page.drag("document.querySelector('.plot')", 0.1, 0.999);
  CHECK(page.see("total()") > 10 * kMiB);
  CHECK_HAS(page.see("byId('metric').selectedOptions[0].text"), "gained");
}

TEST_CASE("page: the user's frames can be shown alone") {
  require_programs({"/usr/bin/python3"});
  run(R"sh(printf 'import json\ndef handle(): return json.loads("[" + "[1]," * 99999 + "1]")\nhandle()\n' >app.py
    allocswap profile -o p /usr/bin/python3 app.py)sh");
  ProfilePage page("p --metric bytes");
  const std::string frames = "boxes().map((item) => item.textContent).filter((name) => name !== '').sort()";
  const Json whole = page.see("total()");
  CHECK_HAS(page.see(frames).dump(), "raw_decode");
  page.choose("frames", "own");
  CHECK(page.see(frames) == Json{"<module> (app.py)", "[none of your frames]", "all", "handle (app.py)"});
  CHECK(page.see("total()") == whole);
}

TEST_CASE("page: one of too many stacks sums the smallest, keeps its totals, and says how much") {
  require_real_speed();
  run("allocswap profile -o p sites known");
  Profile profile = load_profile("p");
  const std::vector<uint32_t> start = profile.sites[0].stack;
  std::mt19937 random(1);
  for (int count = 0; count < 150'000; ++count) {
    Profile::Site& site = profile.sites.emplace_back(Profile::Site{0, start, {}});
    while (site.stack.size() < 32) site.stack.push_back(random() % profile.locations.size());
    site.figures.samples = 1;
    site.figures.allocations = site.figures.bytes = {count < 1000 ? 1000.0 : 1.0};
  }
  OutputFile("p").write(encode_profile(profile));
  ProfilePage page("p");
  CHECK(run("stat -c %s page.html").number() < 5e6);
  CHECK(page.see("total()") == profile.total().allocations.value);
  page.choose("search", "[small stacks]");
  const double share = 100 * page.see("total()").get<double>() / profile.total().allocations.value;
  CHECK((share > 1 && share < 10));
  CHECK_HAS(page.see("text('legend')"), cat(format_fixed(share, 1), "% of the allocations"));
  page.choose("metric", "bytes");
  page.choose("search", "build_peak");
  CHECK(page.see("amount(row('shop::build_peak'))") >= 40 * kMiB);
}

}  // namespace allocswap::testing
