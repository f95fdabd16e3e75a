// A page works its figures out in the browser. Under any view they must be those of the other reports.
#include <map>
#include <random>

#include "tests/system/profile_page.h"

namespace allocswap::testing {
namespace {

constexpr int kViews = 10;
class RandomViews {
 public:
  explicit RandomViews(const std::string& report) : report_(report), page_(report) {}

  void check(int count) {
    for (; count > 0; --count) {
      choose_view();
      INFO("allocswap report ", report_, options_);
      check_rows(run("allocswap report --format json ", report_, options_).json());
      check_sums();
      if (!contains(report_, "--diff")) check_zoom();
    }
  }

 private:
  Json any_of(const Json& list) { return list[random_() % list.size()]; }
  std::string choose_any(const char* control) {
    const Json values = page_.see(cat("all('#", control, " option').map((option) => option.value)"));
    if (values.empty()) return "";
    // Half of the time, all but the metric are left open.
    const std::string_view name = control;
    const Json& open = name == "to" ? values.back() : values.front();
    std::string value = random_() % 2 == 0 && name != "metric" ? open : any_of(values);
    page_.choose(control, value);
    return value;
  }

  void choose_view() {
    page_.see("byId('reset').click()");
    options_.clear();
    choose_any("metric");
    if (const Strings process = split(choose_any("process"), " "); !process.empty())
      options_ +=
          process[0] == "pid" ? cat(" --process ", process[1]) : cat(" --process '^\\Q", process[1], "\\E$'");
    choose_any("from");
    choose_any("to");
    for (const char* end : {"from", "to"}) {
      const Json seconds =
          page_.see(cat("(await page).stacks.outline.moments[byId('", end, "').value] ?? null"));
      if (!seconds.is_null()) options_ += cat(" --", end, " ", seconds.dump(), "s");
    }
    metric_ = page_.see("byId('metric').value");
    const Json words =
        page_.see("boxes().slice(1).flatMap((item) => item.textContent.match(/\\w{4,}/g) ?? [])");
    if (words.empty() || random_() % 4 == 0) return;
    const std::string word = any_of(words), search = word.substr(random_() % 2, 3 + random_() % word.size());
    page_.choose("search", search);
    options_ += cat(" --focus '(?i)", search, "[^/]*$'");
  }

  // Every row, in each column that the page shows.
  void check_rows(const Json& report) {
    using Figures = std::map<std::pair<std::string, std::string>, std::pair<double, double>>;
    const auto add = [](Figures& figures, const std::string& site, const std::string& column, double amount,
                        double margin) {
      figures[{site, column}].first += amount;
      figures[{site, column}].second += margin;
    };
    Figures shown, wanted;
    const Json cells = page_.see(
        R"js((showAll(), rows().flatMap((line) => [...line.querySelectorAll('[data-amount]')].map(({dataset}) =>
      [line.cells[0].firstChild.textContent + line.querySelector('.place').textContent, dataset.title, +dataset.amount, +dataset.margin]))))js");
    for (const Json& cell : cells) add(shown, cell[0], cell[1], cell[2], cell[3]);
    const Json columns = page_.see("all('#spots th').map((item) => item.textContent)");
    for (const std::string column : columns) {
      for (const Json& site : report["sites"]) {
        if (site.contains(column) && site[column].is_object())
          add(wanted, name_of(site), column, site[column]["estimate"], site[column]["margin"]);
        if (site.contains(column + "_bytes"))
          add(wanted, name_of(site), column,
              site[column + "_bytes"].is_null() ? 0 : site[column + "_bytes"].get<double>(), NAN);
      }
      for (const Json& site : column == "resident" ? report["mappings"] : Json::array())
        add(wanted, name_of(site), column,
            site["resident_bytes"].get<double>() - site.value("base_resident_bytes", 0.0), NAN);
    }
    Strings wrong;
    for (const auto& [key, figure] : wanted) {
      const auto [amount, margin] = shown.contains(key) ? shown[key] : std::pair(0.0, double{NAN});
      if (std::abs(amount - figure.first) > 1 + 1e-6 * std::abs(figure.first) ||
          std::abs(margin - figure.second) > 1 + 0.01 * figure.second)
        wrong.push_back(cat(key.first, " ", key.second, ": ", amount, " ±", margin, " against ", figure.first,
                            " ±", figure.second));
    }
    for (const auto& [key, figure] : shown) {
      if (!wanted.contains(key) && key.second != "copied" && figure.first != 0)
        wrong.push_back(cat(key.first, " ", key.second, " is only on the page"));
    }
    CHECK(join(wrong, "\n").substr(0, 1000) == "");
  }

  static std::string name_of(const Json& site) {
    const auto with_place = [](const Json& frame) {
      const std::string place = frame["place"];
      return cat(frame["function"].get<std::string>(), place.empty() ? "" : cat(" (", place, ")"));
    };
    return site["own_frame"].is_null() ? with_place(site)
                                       : cat(with_place(site["own_frame"]), " via ", with_place(site));
  }

  // The rows add up to the total, which the line above the graph has too, and each names a frame that
  // matches.
  void check_sums() {
    const Json seen = page_.see(R"js({
      gap: all('#spots tbody tr').reduce((sum, line) => sum + amount(line), 0) - total(),
      total: cell(document.querySelector('tfoot tr'), byId('metric').value).firstChild.textContent,
      told: text('matched').split(/Under .*?: (?=[-+\d])/).at(-1).replace(/^(Matched|In all): /, ''),
      unmatched: rows().filter((line) => byId('search').value !== '' && amount(line) !== 0 && !line.querySelector('mark')).length})js");
    CHECK(std::abs(seen["gap"].get<double>()) < 0.01);
    CHECK_MESSAGE((seen["told"].get<std::string>().starts_with(seen["total"].get<std::string>()) ||
                   seen["told"] == "No stack matches."),
                  seen.dump());
    CHECK(seen["unmatched"] == 0);
  }

  // No option of `report` zooms, so the frame's stacks are picked from the folded ones.
  void check_zoom() {
    if (!contains({"allocations", "bytes", "peak", "leaked", "temporary"}, metric_) ||
        page_.see("total()") == 0)
      return;
    page_.see(cat("boxes()[", random_(), " % boxes().length].click()"));
    check_sums();
    const std::string path = page_.see("(await page).steps.view.zoom.map((name) => `${name};`).join('')");
    double amount = 0;
    for (const std::string& line : split(
             run("allocswap report --format folded --metric ", metric_, " ", report_, options_).out, "\n")) {
      const size_t space = line.rfind(' ');
      if ((line.substr(0, space) + ";").starts_with(path)) amount += std::stod(line.substr(space));
    }
    // In part of the run a stack may have part of a call, which that format rounds.
    const bool is_part = contains(options_, "--from") || contains(options_, "--to");
    const double stacks = page_.see("(await page).selected.chosen.length");
    CHECK_MESSAGE(
        std::abs(page_.see("total()").get<double>() - amount) <= (is_part ? stacks / 2 : 0) + 1e-6 * amount,
        path);
  }

  std::string report_, options_, metric_;
  ProfilePage page_;
  std::mt19937 random_{33};
};

}  // namespace

TEST_CASE("page: under any view, the rows add up and agree with the other reports") {
  const std::string samples = "$SOURCE/tests/samples/growth/";
  for (const char* name : {"two-causes", "forking-server", "pinned-fragments", "recycled-workers"})
    RandomViews(cat(samples, name, ".profile")).check(kViews);
  RandomViews(cat(samples, "two-causes.profile ", samples, "mmap-leak.profile --diff ", samples,
                  "forking-server.profile"))
      .check(kViews);
}

TEST_CASE("page: the same holds for a compiler, whose functions call many sites") {
  RandomViews("$SOURCE/tests/samples/compiler.profile").check(2 * kViews);
}

}  // namespace allocswap::testing
