// The profile's page, in a browser.
#include "profiler/format/profile_file.h"
#include "support/output_file.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

constexpr const char* kPageHelpers = R"js(
  const boxes = () => [...byId('flame').children];
  const box = (name) => boxes().find((item) => item.textContent === name);
  const set = (id, value, event) => { byId(id).value = value; byId(id).dispatchEvent(new Event(event)); };
  const names = () => [...byId('spots').rows].slice(1).map((row) => row.cells[0].firstChild.textContent);
  const detail = () => byId('detail').textContent;
  const seen = {};)js";

// The script fills in `seen`.
Json seen_on_page(const std::string& report, const std::string& script, int width = 1400) {
  run("allocswap report -o page.html ", report);
  return evaluate_in_browser("page.html", cat(kPageHelpers, script, "return seen;"), width);
}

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

}  // namespace

TEST_CASE("page: it zooms, searches and sorts, and names stay text") {
  run("allocswap profile -o p sites known");
  Profile profile = load_profile("p");
  for (Location& location : profile.locations) {
    for (SourceLine& line : location.lines) {
      if (contains(line.function, "shop::leak")) line = {"shop::leak", "</script><img src=x>\033[2J", 1};
    }
  }
  profile.summary.command = "<img src=x>";
  OutputFile("p").write(encode_profile(profile));
  CHECK_LACKS(run("allocswap report p").out, "\033");
  const Json seen = seen_on_page("p", R"js(
    seen.before = box('shop::leak').style.width;
    box('shop::leak').click();
    seen.after = box('shop::leak').style.width;
    seen.table = byId('spots').textContent;
    seen.images = document.images.length;
    set('metric', '3', 'change');
    seen.byLeaks = names()[0];
    set('direction', 'callers', 'change');
    seen.first = boxes()[1].textContent;
    [...document.querySelectorAll('th button')].find((button) => button.textContent === 'bytes').click();
    seen.byBytes = names()[0];
    set('metric', '0', 'change');
    set('search', 'TINY', 'input');
    seen.matched = byId('matched').textContent;)js");
  CHECK(seen["images"] == 0);
  CHECK(seen["before"] != "100%");
  CHECK(seen["after"] == "100%");
  CHECK_HAS(seen["table"], "<img src=x>");
  CHECK(seen["byLeaks"] == "shop::leak");
  CHECK(seen["first"] == "shop::leak");
  CHECK(seen["byBytes"] == "shop::build_peak");
  CHECK_HAS(seen["matched"], "500 allocations");
}

TEST_CASE("page: among many sites, a small one is found by its file, and the cut is stated") {
  run("allocswap profile -o p sites known");
  add_small_sites();
  const Json seen = seen_on_page("p", R"js(
    seen.listed = byId('listed').textContent;
    while (!byId('more').hidden) byId('more').click();
    seen.all = names().length;
    set('search', 'rare1199.c', 'input');
    seen.rows = names();
    seen.lit = byId('flame').querySelector('.match').offsetWidth;)js");
  CHECK_HAS(seen["listed"], "Showing 50 of 1,2");
  CHECK(seen["all"] > 1200);
  CHECK(seen["rows"].size() == 1);
  CHECK(seen["lit"] > 100);
}

TEST_CASE("page: a narrow window keeps every column, and room for the names") {
  run("allocswap profile -o p sites known");
  add_small_sites();
  for (const int width : {500, 800, 1024}) {
    const Json seen = seen_on_page("p", R"js(
      const cells = [...byId('spots').querySelectorAll('td')];
      seen.right = Math.max(...cells.map((cell) => cell.getBoundingClientRect().right));
      seen.name = cells[0].offsetWidth;
      seen.page = document.documentElement.scrollWidth;)js",
                                   width);
    CHECK(seen["right"] <= width);
    CHECK(seen["page"] <= width);
    CHECK(seen["name"] > width / 2);
  }
}

TEST_CASE("page: after Back, the frames are those of the metric that is shown") {
  run("allocswap profile -o p sites known");
  const Json seen = seen_on_page("p", R"js(
    byId('metric').value = '3';
    box('shop::leak').click();
    seen.early = detail();
    window.dispatchEvent(new Event('pageshow'));
    box('shop::leak').click();
    seen.late = detail();
    seen.first = names()[0];)js");
  CHECK_HAS(seen["early"], "10 allocations");
  CHECK_HAS(seen["late"], "9.77 KiB never freed");
  CHECK(seen["first"] == "shop::leak");
}

TEST_CASE("page: the keyboard reaches frames, and the line above them follows") {
  run("allocswap profile -o p sites known");
  const Json seen = seen_on_page("p", R"js(
    const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent('keydown', {key}));
    boxes().find((item) => item.tabIndex === 0).focus();
    for (let step = 0; step < 20; step++) press('ArrowDown');
    press('ArrowUp');
    seen.reached = document.activeElement.textContent;
    document.activeElement.click();
    press('Escape');
    seen.back = document.activeElement.textContent;
    box('shop::leak').dispatchEvent(new Event('mouseenter'));
    seen.hovered = detail();
    seen.top = byId('detail').getBoundingClientRect().top / innerHeight;
    byId('flame').dispatchEvent(new Event('mouseleave'));
    seen.left = detail();)js");
  CHECK(seen["reached"] == "shop::tiny_temporaries");
  CHECK(seen["back"] == "all");
  CHECK_HAS(seen["hovered"], "shop::leak");
  CHECK((seen["top"] >= 0 && seen["top"] < 1));
  CHECK_HAS(seen["left"], ": all");
}

TEST_CASE("page: a diff has two colours, and totals before and after") {
  run("allocswap profile -o old sites known; allocswap profile --exact -o new sites twins");
  const Json seen = seen_on_page("new --diff old --metric bytes", R"js(
    seen.gone = box('shop::build_peak').className;
    seen.added = box('shop::right_twin').className;
    seen.sizes = [...document.querySelectorAll('[data-title=size]')].map((cell) => cell.textContent).join();
    seen.first = byId('spots').rows[1].cells[2].className;
    seen.totals = document.querySelector('table').innerText;)js");
  CHECK(seen["gone"] == "shrank");
  CHECK(seen["added"] == "grew");
  CHECK(seen["first"] == "shrank");
  CHECK_LACKS(seen["sizes"], "-");
  CHECK_HAS(seen["totals"], "before");
}

TEST_CASE("page: it leads with the verdict, the parts and the growing site") {
  const Json seen = seen_on_page("$SOURCE/tests/samples/growth/two-causes.profile", R"js(
    seen.grown = document.querySelector('table').textContent;
    seen.verdicts = [...document.querySelectorAll('.verdict')].map((item) => item.textContent).join();
    seen.charts = document.querySelector('.pair').textContent;)js");
  for (const char* words : {"Leak: ", "Outside malloc: "}) CHECK_HAS(seen["verdicts"], words);
  for (const char* words : {"lost", "keep_session", "mapped", "map_segment"}) CHECK_HAS(seen["grown"], words);
  for (const char* words : {"live blocks", "allocator", "keep_session", "map_segment (mmap)"})
    CHECK_HAS(seen["charts"], words);
}

}  // namespace allocswap::testing
