#include "launcher/workload/each_input.h"

#include <algorithm>
#include <cmath>

#include "launcher/run/server.h"
#include "support/error.h"

namespace allocswap {
namespace {

bool went_wrong(const RunResult& run) { return run.failure || run.wait_status != 0 || run.check_status != 0; }

// Times and counts add up. Memory and printed numbers are averaged, and a peak is the highest.
void add_figures(RunResult& all, const std::vector<RunResult>& parts) {
  const auto count = static_cast<double>(parts.size());
  const auto sum = [&](auto figure) {
    double total = 0;
    for (const RunResult& part : parts) total += std::invoke(figure, part);
    return total;
  };
  all.seconds = sum(&RunResult::seconds);
  all.span_seconds = sum(&RunResult::span_seconds);
  all.mean_bytes = all.held_bytes = sum(&RunResult::mean_bytes) / count;
  for (const auto figure : {&ResourceUse::seconds, &ResourceUse::user_seconds, &ResourceUse::system_seconds,
                            &ResourceUse::minor_faults, &ResourceUse::major_faults})
    all.use.*figure = sum([&](const RunResult& part) { return part.use.*figure; });
  for (size_t index = 0; index < all.metrics.size() && !all.failure; ++index)
    all.metrics[index] =
        std::exp(sum([&](const RunResult& part) { return std::log(part.metrics[index]); }) / count);
  for (const RunResult& part : parts) {
    all.use.peak_resident_bytes = std::max(all.use.peak_resident_bytes, part.use.peak_resident_bytes);
    all.idle_share = std::fmax(all.idle_share, part.idle_share);
  }
}

// What cannot be added up comes from the part that went wrong, or else from the longest.
RunResult join_parts(std::vector<RunResult> parts, const std::vector<Input>& inputs) {
  const auto main =
      std::max_element(parts.begin(), parts.end(), [](const RunResult& left, const RunResult& right) {
        return std::tuple(left.failure.has_value(), went_wrong(left), left.seconds) <
               std::tuple(right.failure.has_value(), went_wrong(right), right.seconds);
      });
  RunResult all = *main;
  if (went_wrong(all)) all.log = cat("With ", name_of_input(inputs[main - parts.begin()]), ":\n", all.log);
  add_figures(all, parts);
  all.outputs.clear();
  auto summary = all.summary ? std::make_shared<RunSummary>(*all.summary) : nullptr;
  for (size_t index = 0; index < parts.size(); ++index) {
    const RunResult& part = parts[index];
    for (const auto& [name, digest] : part.outputs)
      all.outputs[cat(name, " with ", name_of_input(inputs[index]))] = digest;
    if (&part == &*main) continue;
    if (!all.side_effect) all.side_effect = part.side_effect;
    if (!all.obstacle) all.obstacle = part.obstacle;
    if (!part.written_files) all.written_files.reset();
    all.unlisted_files += part.unlisted_files;
    all.left_running |= part.left_running;
    all.plt.add(part.plt);
    if (summary && part.summary)
      summary->processes.insert(summary->processes.end(), part.summary->processes.begin(),
                                part.summary->processes.end());
  }
  all.summary = std::move(summary);
  all.parts = std::move(parts);
  return all;
}

}  // namespace

std::string expand_input(std::string text, const Input& input) {
  for (const auto& [name, value] : input) text = expand_placeholder(text, cat("{", name, "}"), value);
  return text;
}

Variant expand_input(Variant variant, const Input& input) {
  for (std::string& word : variant.command) word = expand_input(word, input);
  return variant;
}

std::vector<RunResult> EachInput::run_on_each(std::vector<Entrant> entrants, const Run& run) {
  std::vector<std::vector<RunResult>> parts(entrants.size());
  const std::vector<Entrant> given = entrants;
  for (size_t input = 0; input < inputs_.size(); ++input) {
    std::vector<Variant> variants(given.size());
    for (size_t index = 0; index < given.size(); ++index) {
      variants[index] = expand_input(*given[index].variant, inputs_[input]);
      entrants[index].variant = &variants[index];
    }
    size_t index = 0;
    for (RunResult& result : run(*executors_[input], entrants)) parts[index++].push_back(std::move(result));
  }
  std::vector<RunResult> results(parts.size());
  for (size_t index = 0; index < parts.size(); ++index)
    results[index] = join_parts(std::move(parts[index]), inputs_);
  return results;
}

RunResult EachInput::run_alone(const Entrant& entrant, Watch watch) {
  return run_on_each({entrant}, [&](Executor& executor, const std::vector<Entrant>& lone) {
    return std::vector{executor.run_alone(lone[0], watch)};
  })[0];
}

std::vector<RunResult> EachInput::run_in_lockstep(const std::vector<Entrant>& entrants) {
  return run_on_each(entrants, &Executor::run_in_lockstep);
}

std::vector<RunResult> EachInput::run_side_by_side(const std::vector<Entrant>& /*entrants*/,
                                                   const LoadPlan& /*loads*/,
                                                   const std::function<void()>& /*on_soak*/) {
  fail("-L is for a command that ends");
}

std::optional<Obstacle> EachInput::known_obstacle(const Variant& variant) {
  for (size_t input = 0; input < inputs_.size(); ++input) {
    if (auto obstacle = executors_[input]->known_obstacle(expand_input(variant, inputs_[input])))
      return obstacle;
  }
  return std::nullopt;
}

}  // namespace allocswap
