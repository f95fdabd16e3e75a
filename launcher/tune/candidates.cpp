#include "launcher/tune/candidates.h"

#include <algorithm>

#include "support/error.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

void add_extended(std::vector<Spec>& specs, const Spec& spec, std::string_view modifiers) {
  if (auto extended = modifiers.empty() ? spec : extend(spec, split(modifiers, "+")))
    specs.push_back(std::move(*extended));
}

}  // namespace

std::optional<Spec> extend(Spec spec, const Strings& modifiers) {
  const std::string before = spec.text();
  try {
    for (const std::string& modifier : modifiers) spec.add_modifier(modifier);
  } catch (const Error&) {
    return std::nullopt;
  }
  return spec.text() != before ? std::optional(spec) : std::nullopt;
}

Habits habits_of(const RunSummary& summary) {
  const Counts counts = total_counts(summary.processes);
  double large_bytes = 0;  // At least: each size class is counted at its lower edge.
  for (size_t index = recording::size_class(256 * kKiB); index < counts.sizes.size(); ++index) {
    large_bytes += static_cast<double>(counts.sizes[index]) * static_cast<double>(uint64_t{4} << index);
  }
  return {.threaded = std::any_of(summary.processes.begin(), summary.processes.end(),
                                  [](const auto& process) { return process.threads > 1; }),
          .large_blocks = large_bytes > static_cast<double>(counts.allocated_bytes()) / 4,
          .frequent_calls = static_cast<double>(counts.allocations()) > 2e5 * summary.use.cpu_seconds()};
}

std::vector<Spec> SearchSpace::openings(Knob::Aim aim, const Habits& habits) const {
  const bool has_huge_pages = huge_page_mode == "madvise" || huge_page_mode == "always";
  Strings variations;
  if (aim == Knob::kMemory) {
    variations = {"lean", "trim=1", huge_page_mode == "always" ? "nothp" : ""};
  } else if (habits.large_blocks) {
    variations = {has_huge_pages ? "thp+keep" : "keep", has_huge_pages ? "thp" : "keep", ""};
  } else {
    variations = {has_huge_pages ? "thp" : "", ""};
  }
  std::vector<Spec> specs;
  for (const std::string& variation : variations) {
    for (const Backend& backend : backends) {
      if (!backend.knobs.empty() || !(contains(variation, "keep") || variation == "lean"))
        add_extended(specs, backend.start, variation);
    }
  }
  return specs;
}

std::vector<Spec> SearchSpace::steps_from(const Spec& spec, Knob::Aim aim, const Habits& habits) const {
  std::vector<Spec> specs;
  if (direct && aim == Knob::kSpeed) add_extended(specs, spec, "direct");
  for (const Backend& backend : backends) {
    if (backend.start.backend != spec.backend) continue;
    for (const Knob& knob : backend.knobs) {
      if (knob.aim == aim && (knob.needs == nullptr || habits.*knob.needs))
        add_extended(specs, spec, knob.modifiers);
    }
  }
  if (huge_page_mode == "always") add_extended(specs, spec, "nothp");
  return specs;
}

std::vector<Spec> SearchSpace::simplifications(const Spec& spec) const {
  std::vector<Spec> specs;
  for (const std::string& modifier : spec.modifiers()) {
    const auto keeps_it = [&](const Backend& backend) {
      return backend.start.backend == spec.backend && contains(backend.start.modifiers(), modifier);
    };
    if (std::any_of(backends.begin(), backends.end(), keeps_it)) continue;
    Strings rest = spec.modifiers();
    std::erase(rest, modifier);
    specs.push_back(Spec::of(spec.backend, rest));
  }
  return specs;
}

}  // namespace allocswap
