#include "launcher/backend/huge_page_mode.h"
#include "launcher/backend/packages.h"
#include "launcher/cli/commands.h"
#include "launcher/cli/options.h"
#include "launcher/compare/backend_check.h"
#include "launcher/process/spawn.h"
#include "support/error.h"
#include "support/escape.h"
#include "support/quantity.h"
#include "support/table.h"

namespace allocswap {
namespace {

void list_backends(const Style& style) {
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
  print(cat(table.to_text(style), "\nHuge pages: ", mode, " (", meaning,
            ")\nNext: allocswap compare -- COMMAND\n"));
}

int check_backends(Strings backends, const Style& style) {
  static constexpr std::array kSubjects{"malloc", "+thp", "+keep", "+lean", "+trim"};
  static constexpr std::array kShares{
      "of the calls reached it", "of the heap was on huge pages", "of the freed memory was kept",
      "of the freed memory was given back at once", "of the freed memory was given back"};
  for (const Description* description :
       backends.empty() ? all_backends() : std::vector<const Description*>()) {
    if (find_installed(*description)) backends.emplace_back(description->name);
  }
  Table table({"backend", kSubjects[0], kSubjects[1], kSubjects[2], kSubjects[3], kSubjects[4]}, "llllll");
  Strings problems;
  ProgressBar progress;
  for (const std::string& text : backends) {
    const Spec spec = Spec::parse(text);
    if (spec.is_stock() || !spec.modifiers().empty())
      fail("--check takes an allocator's name or path, such as mimalloc, and '", text, "' is neither");
    const Library library = open_library(spec.backend);
    progress.show(static_cast<double>(&text - backends.data()) / static_cast<double>(backends.size()),
                  cat("checking ", library.title()));
    Strings cells{printable(library.title())};
    for (const Trial& trial : check_backend(spec.backend, library)) {
      const std::string share = format_percent(trial.share);
      cells.push_back(std::array{style.good(cat("yes, ", share)), style.bad(cat("NO, ", share)),
                                 style.bad("FAILED"), std::string("not offered")}[trial.outcome]);
      const std::string start = cat(library.title(), ", ", kSubjects[trial.subject], ": ");
      if (trial.outcome == Trial::kNoEffect)
        problems.push_back(cat(start, "only ", share, " ", kShares[trial.subject], "."));
      if (trial.outcome == Trial::kFailed)
        problems.push_back(cat(start, "the probe ended with ", describe_status(trial.wait_status), "."));
    }
    table.add(cells);
  }
  progress.clear();
  std::string text = cat(table.to_text(style), "\n",
                         style.paragraph(cat("The figures are the shares of calls served, of the heap on "
                                             "huge pages, of freed memory kept, and of freed memory "
                                             "given back. The kernel's huge-page mode is '",
                                             kernel_huge_page_mode(), "'.")));
  for (const std::string& problem : problems) text += style.paragraph(printable(problem), "  ");
  print(cat(text, style.paragraph(problems.empty()
                                      ? "Everything that is offered takes effect."
                                      : "Do not rely on those here. Look for variables of the allocator in "
                                        "your environment, or try another version of it by path.")));
  return problems.empty() ? 0 : 1;
}

}  // namespace

int backends_command(const Strings& arguments) {
  bool check = false;
  const Strings backends = parse_options(
      {"allocswap backends",
       "[--check [NAME|PATH]...]",
       "List the installed allocators, and how to get the others.",
       Usage::kOthers,
       {switch_option("check", 0, "try each one, or those named, and say which modifiers take effect here",
                      check)}},
      arguments);
  const Style style = Style::of(STDOUT_FILENO);
  if (check) return check_backends(backends, style);
  if (!backends.empty()) fail("backends takes no arguments; to try '", backends[0], "', add --check");
  list_backends(style);
  return 0;
}

}  // namespace allocswap
