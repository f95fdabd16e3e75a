#include "launcher/cli/commands.h"
#include "launcher/cli/options.h"
#include "launcher/report/deployment.h"
#include "launcher/report/launch_text.h"
#include "support/error.h"
#include "support/escape.h"
#include "support/terminal.h"

namespace allocswap {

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
  if (spec->is_direct())
    fail("+direct needs the launcher; leave it out, or start the program with: allocswap --backend ",
         shell_quote(spec->text()));
  if (spec->is_stock()) spec->backend = stock_backend(Target{});

  // The deployment has an environment of its own, so nothing of ours is merged in.
  const Launch launch = prepare_launch(*spec, Target{}, {}, Environment());
  announce(launch, false);
  print(deployment_lines(*spec, launch, format));
  return 0;
}

}  // namespace allocswap
