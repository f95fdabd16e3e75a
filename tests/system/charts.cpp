// The pieces that all pages share, in a browser.
#include "support/html.h"
#include "support/output_file.h"
#include "support/quantity.h"
#include "tests/browser.h"

namespace allocswap::testing {

TEST_CASE("page: a row with too few rounds looks unsure") {
  run("allocswap compare -r 1 -b jemalloc --export-html r.html -- true");
  const Json widths = Browser("r.html").evaluate(
      "return [...document.querySelectorAll('.unbounded')].map((path) => path.getBBox().width);");
  REQUIRE(widths.size() == 1);
  CHECK(widths[0] > 300);
}

TEST_CASE("page: a comparison with long names and many columns fits a window of 800 pixels") {
  run("allocswap compare -r 3 -b jemalloc+thp+narenas=4+dirty_decay_ms=10000,glibc+tcache_count=65535 "
      "--export-html r.html -- sites mixed");
  const Json seen = Browser("r.html", 800).evaluate(R"js(
    const boxes = [document.documentElement, ...document.querySelectorAll('.figures')];
    return [document.querySelectorAll('th').length, boxes.filter((box) => box.scrollWidth > box.clientWidth).length];)js");
  CHECK(seen[0] >= 8);
  CHECK(seen[1] == 0);
}

TEST_CASE("page: Copy selects the line where there is no clipboard, and says so") {
  OutputFile("r.html").write(html_page("", html_command("allocswap -b mimalloc -- app '<b>'")));
  const Json seen = Browser("r.html").evaluate(R"js(
    Object.defineProperty(navigator, 'clipboard', {value: undefined});
    const button = document.querySelector('button');
    button.click();
    return [button.textContent, getSelection().toString().trim()];)js");
  CHECK_HAS(seen[0], "Selected");
  CHECK(seen[1] == "allocswap -b mimalloc -- app '<b>'");
}

TEST_CASE("page: eight curves are told apart without colour, and each has its pattern beside its name") {
  std::vector<Series> curves;
  for (const char* name : {"a", "b", "c", "d", "e", "f", "g", "h"})
    curves.push_back({name, {{0, 0}, {5, 9}, {9, 9}}});
  OutputFile("r.html").write(
      html_page("", xy_chart(curves, {"time", format_duration}, {"memory", format_bytes}, Marks::kLines)));
  const Json seen = Browser("r.html").evaluate(R"js(
    const patterns = (count) => [...document.querySelectorAll('polyline')].filter((line) => line.points.length === count)
      .map((line) => getComputedStyle(line).strokeDasharray);
    return {different: new Set(patterns(3)).size, hasKeys: patterns(3).join('|') === patterns(2).join('|')};)js");
  CHECK(seen["different"] == 8);
  CHECK(seen["hasKeys"] == true);
}

}  // namespace allocswap::testing
