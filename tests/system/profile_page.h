// A profile's page in a browser, with short words for what tests do on it.
#pragma once

#include "tests/browser.h"

namespace allocswap::testing {

class ProfilePage : public Browser {
 public:
  // `report` is the arguments of that command.
  explicit ProfilePage(const std::string& report, int width = 1400) : Browser(written(report), width) {}

  Json see(const std::string& expression) { return evaluate(cat(kHelpers, "return ", expression, ";")); }
  void choose(const char* control, const std::string& value) {
    see(cat("set('", control, "', ", Json(value).dump(), ")"));
  }
  void zoom_to(const std::string& name) { click(cat("(() => {", kHelpers, "return box('", name, "');})()")); }
  // The step is undone once the browser has gone back in its history.
  void undo() {
    evaluate("window.undone = new Promise((done) => addEventListener('popstate', done));");
    press("Escape");
    evaluate("await undone;");
  }

 private:
  static constexpr const char* kHelpers = R"js(
    const all = (selector) => [...document.querySelectorAll(selector)];
    const boxes = () => all('#flame button');
    const box = (name) => boxes().find((item) => (item.ariaLabel ?? item.textContent) === name);
    const set = (id, value) => { byId(id).value = value; byId(id).dispatchEvent(new Event(id === 'search' ? 'input' : 'change')); };
    const rows = () => all('#spots tbody tr').filter((row) => row.querySelector('.place'));
    const names = () => rows().map((row) => row.cells[0].firstChild.textContent);
    const row = (name) => rows()[names().indexOf(name)];
    const cell = (line, title) => line.querySelector(`[data-title=${title}]`);
    const amount = (line, title = byId('metric').value) => Number(cell(line, title).dataset.amount ?? 0);
    const total = () => amount(document.querySelector('tfoot tr'));
    const text = (id) => byId(id).textContent;
    const showAll = () => { while (!byId('more').hidden) byId('more').click(); };)js";

  static std::string written(const std::string& report) {
    run("allocswap report -o page.html ", report);
    return "page.html";
  }
};

}  // namespace allocswap::testing
