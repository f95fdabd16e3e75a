#include "launcher/cli/identity.h"

#include <sched.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>

#include "launcher/system/huge_page_mode.h"
#include "launcher/workload/each_input.h"
#include "support/error.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

constexpr const char* kRestInIdentity = "--rest";

// An input may be vast, so its size stands for all but its start.
std::string digest_of_start(const std::string& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return digest_of_text(cat(status.st_size, " ", read_file(path, 16 * kMiB).value_or("")));
}

std::string variables_of_allocators() {
  Strings entries = Environment::inherited().entries();
  std::erase_if(entries, [](const std::string& entry) {
    const std::string name = upper_case(entry.substr(0, entry.find('=')));
    return !contains(name, "MALLOC") && name != "GLIBC_TUNABLES";
  });
  std::sort(entries.begin(), entries.end());
  return join(entries, "\n");
}

std::string name_of_output(const std::string& output) {
  return cat("stock's output (", printable(output), ")");
}

std::string processor_model() {
  for (const std::string& line : split(read_file("/proc/cpuinfo").value_or(""), "\n")) {
    if (line.starts_with("model name") || line.starts_with("CPU part")) return line;
  }
  return "";
}

}  // namespace

Identity identity_of_request(const ComparisonRequest& request, const std::vector<Variant>& variants) {
  utsname system{};
  uname(&system);
  cpu_set_t processors{};
  sched_getaffinity(0, sizeof processors, &processors);
  std::map<std::string, std::string> texts{{"the command", shell_join(request.command)},
                                           {"the machine's name", system.nodename},
                                           {"the kernel", system.release},
                                           {"the processors", cat(CPU_COUNT(&processors), processor_model())},
                                           {"the kernel's mode of huge pages", kernel_huge_page_mode()},
                                           {"LD_PRELOAD", std::string(inherited_variable("LD_PRELOAD"))}};
  // The other options only say how long to go on, and how to judge and report.
  for (const char* name :
       {"metric", "schedule", "slice", "pin", "setup", "prepare", "input", "check", "no-check-output",
        "ignore-failure", "parameter-list", "load", "ready", "side-by-side", "soak", "idle"})
    texts[cat("--", name)];
  for (const auto& [name, value] : request.given_options) {
    if (const auto text = texts.find(cat("--", name)); text != texts.end())
      text->second += cat(shell_quote(value.value_or("")), " ");
  }
  texts["--goal"] = request.goal.aim == Knob::kSpeed ? "time" : "memory";
  texts[kRestInIdentity] = request.method.rest ? cat(*request.method.rest) : "";
  texts["the allocators' variables"] = variables_of_allocators();
  for (const Variant& variant : variants) {
    texts["the list of variants"] += cat(shell_quote(variant.name), " ");
    if (!variant.spec.is_stock())
      texts[cat("the library ", variant.spec.backend)] =
          digest_of_start(open_library(variant.spec.backend).real_path);
  }
  Identity identity;
  for (const auto& [what, text] : texts) identity[what] = digest_of_text(text);
  return identity;
}

Identity identity_of_work(const ComparisonRequest& request, const Comparison& comparison) {
  Identity identity;
  // A file that it writes often has the date in it.
  for (const auto& [name, digest] : comparison.steady_outputs()) {
    if (!name.starts_with('/')) identity[name_of_output(name)] = cat(digest);
  }
  const RunResult& traced = *comparison.baseline().proof;
  for (size_t index = 0; index < std::max<size_t>(comparison.inputs.size(), 1); ++index) {
    const Input input = comparison.inputs.empty() ? Input() : comparison.inputs[index];
    const std::optional<Strings>& written =
        (comparison.inputs.empty() ? traced : traced.parts[index]).written_files;
    const Target target = inspect_target(expand_input(comparison.baseline().variant, input).command);
    Strings files{target.path, target.binary, request.execution.input};
    // Only a trace tells the files that it reads from those that it writes.
    for (const std::string& word : written ? target.arguments : Strings()) {
      for (std::string& piece : split(word, " \t\n|&;<>()'\"=")) files.push_back(std::move(piece));
    }
    for (const std::string& file : files) {
      const std::string word = expand_input(file, input), path = real_path(word).value_or("");
      if (is_regular_file(path) && !contains(written.value_or(Strings()), path))
        identity[cat("the file ", printable(word))] = digest_of_start(path);
    }
  }
  return identity;
}

Identity without_varying_outputs(Identity identity, const Quirks& quirks) {
  for (const std::string& name : quirks.varying_outputs) identity.erase(name_of_output(name));
  return identity;
}

void drop_other_rests(SavedRounds& saved, const Identity& present) {
  if (std::exchange(saved.identity[kRestInIdentity], present.at(kRestInIdentity)) ==
      present.at(kRestInIdentity))
    return;
  std::erase_if(saved.events, [](const Event& event) {
    const auto* round = std::get_if<Round>(&event);
    return round != nullptr && round->purpose == Round::kRested;
  });
}

void require_same(const Identity& saved, const Identity& present, const std::string& path) {
  Strings changed;
  for (const auto& [what, digest] : present) {
    if (saved.contains(what) && saved.at(what) != digest) changed.push_back(what);
  }
  if (changed.empty()) return;
  changed.resize(std::min<size_t>(changed.size(), 3));
  fail("--resume: this is not as it was for '", path, "': ", join(changed, ", "),
       "; give the same line on the same machine, or start afresh without --resume");
}

}  // namespace allocswap
