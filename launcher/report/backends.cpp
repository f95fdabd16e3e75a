#include "launcher/report/backends.h"

#include "launcher/backend/packages.h"
#include "launcher/system/huge_page_mode.h"
#include "launcher/system/spawn.h"
#include "support/error.h"
#include "support/escape.h"
#include "support/quantity.h"
#include "support/table.h"

namespace allocswap {

std::string backend_list(const Style& style) {
  Table table({"backend", "version", "library"}, "lll");
  for (const Description* description : all_backends()) {
    const std::string name(description->name);
    try {
      const auto library = find_installed(*description);
      table.add(library ? Strings{name, library->version().text(), printable(library->path)}
                        : Strings{name, style.bad("missing"), install_hint(*description)});
    } catch (const Error& error) {
      table.add({name, style.bad("unusable"), printable(error.what())});
    }
  }
  const std::string mode = kernel_huge_page_mode();
  const char* meaning = mode == "madvise"  ? "+thp turns them on"
                        : mode == "always" ? "on by default; +nothp turns them off"
                                           : "+thp has no effect";
  return cat(table.to_text(style), "\nHuge pages: ", mode, " (", meaning,
             ")\nNext: allocswap compare -- COMMAND\n");
}

std::string check_report(const std::vector<BackendCheck>& checks, const Style& style) {
  const Strings header{"backend", "malloc", "+thp", "+keep", "+lean", "+trim"};
  constexpr std::array kShares{"of the calls reached it", "of the heap was on huge pages",
                               "of the freed memory was kept", "of the freed memory was given back at once",
                               "of the freed memory was given back"};
  Table table(header, "llllll");
  std::string problems;
  for (const auto& [library, trials] : checks) {
    Strings cells{printable(library.title())};
    for (const ProbeResult& trial : trials) {
      const std::string share = format_percent(trial.share);
      cells.push_back(Strings{style.good(cat("yes, ", share)), style.bad(cat("NO, ", share)),
                              style.bad("FAILED"), "not offered"}[trial.outcome]);
      if (!trial.is_fault()) continue;
      problems += style.paragraph(cat(cells[0], ", ", header[trial.subject + 1], ": ",
                                      trial.outcome == ProbeResult::kFailed
                                          ? cat("the probe ended with ", describe_status(trial.wait_status))
                                          : cat("only ", share, " ", kShares[trial.subject]),
                                      "."));
    }
    table.add(cells);
  }
  return cat(
      table.to_text(style), "\n",
      style.paragraph(cat("The figures are the shares of calls served, of the heap on huge pages, of freed "
                          "memory kept, and of freed memory "
                          "given back. The kernel's huge-page mode is '",
                          kernel_huge_page_mode(), "'.")),
      problems,
      style.paragraph(problems.empty() ? "Everything that is offered takes effect."
                                       : "Do not rely on those here. Look for variables of the allocator in "
                                         "your environment, or try another version of it by path."));
}

}  // namespace allocswap
