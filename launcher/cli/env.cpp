
#include "launcher/backend/launch.h"
#include "launcher/backend/packages.h"
#include "launcher/cli/commands.h"
#include "launcher/cli/options.h"
#include "profiler/recording/layout.h"
#include "support/error.h"
#include "support/escape.h"
#include "support/terminal.h"

namespace allocswap {
namespace {

// A backslash escapes a quote in systemd's, Docker's and YAML's double quotes alike.
std::string in_double_quotes(std::string_view text) {
  return cat("\"", replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\""), "\"");
}

std::string line_for(const std::string& format, const std::string& name, const std::string& value) {
  if (format == "systemd")
    return cat("Environment=", in_double_quotes(replace_all(cat(name, "=", value), "%", "%%")));
  if (format == "docker") return cat("ENV ", name, "=", replace_all(in_double_quotes(value), "$", "\\$"));
  if (format == "kubernetes")
    return cat("  - name: ", name, "\n    value: ", in_double_quotes(replace_all(value, "$", "$$")));
  return cat("export ", name, "=", shell_quote(value));
}

Strings requirements(const Spec& spec, const Launch& launch) {
  Strings lines{cat("allocswap --backend ", spec.text(), ", for ", launch.library->title())};
  for (const std::string& file : launch.preloads) {
    const std::string package = package_of(*launch.library->description).name;
    const bool is_packaged = file == launch.library->path && !spec.is_path() && !package.empty();
    const bool is_ours = base_name(file).starts_with(recording::kOwnLibraryPrefix);
    lines.push_back(cat("Needs ", file,
                        is_ours       ? " (package allocswap, or copy the file)"
                        : is_packaged ? cat(" (package ", package, ")")
                                      : ""));
  }
  if (spec.huge_pages == true)
    lines.emplace_back("Needs the host's transparent huge pages set to madvise or always");
  return lines;
}

}  // namespace

int env_command(const Strings& arguments) {
  std::optional<Spec> spec;
  std::string format = "sh";
  bool huge_pages = false;
  const Strings rest =
      parse_options({"allocswap env",
                     "--backend SPEC [OPTION]...",
                     "Print the variables that give a deployment the same behaviour with no launcher.",
                     Usage::kOthers,
                     {
                         {"backend", 'b', "SPEC", "the allocator and its settings",
                          [&](const std::string& value) { spec = Spec::parse(value); }},
                         switch_option("thp", 0, "add +thp to the SPEC", huge_pages),
                         {"format", 0, "FORMAT", "sh (the default), systemd, docker or kubernetes",
                          [&](const std::string& value) {
                            format = choose_one(value == "k8s" ? "kubernetes" : value,
                                                {"sh", "systemd", "docker", "kubernetes"}, "--format");
                          }},
                     }},
                    arguments);
  if (!spec || !rest.empty()) fail("env needs --backend SPEC; to run env(1), write: allocswap -b SPEC env");
  if (huge_pages) spec->add_modifier("thp");
  if (spec->direct)
    fail("+direct needs the launcher; leave it out, or start the program with: allocswap --backend ",
         shell_quote(spec->text()));
  if (spec->is_stock()) spec->backend = glibc_backend().name;

  // The deployment has an environment of its own, so nothing of ours is merged in.
  const Launch launch = prepare_launch(*spec, Target{}, {}, Environment());
  for (const std::string& note : launch.notes) warn(note);
  Strings lines;
  for (const std::string& comment : requirements(*spec, launch))
    lines.push_back(cat("# ", printable(comment), "."));
  const Strings& names = launch.environment.changed_names();
  if (names.empty()) lines.emplace_back("# No variable is needed.");
  if (format == "systemd") lines.emplace_back("[Service]");
  if (format == "kubernetes") lines.emplace_back(names.empty() ? "env: []" : "env:");
  for (const std::string& name : names) {
    const std::string value = launch.environment.get(name).value_or("");
    if (printable(value) != value)
      fail("the value of ", name, " has a control character; rename the file that it names");
    lines.push_back(line_for(format, name, value));
  }
  print(cat(join(lines, "\n"), "\n"));
  return 0;
}

}  // namespace allocswap
