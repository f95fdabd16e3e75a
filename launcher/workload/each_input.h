// Makes one run out of a run on each input. So one ranking and one proof serve all the inputs, and their
// number adds nothing to the risk of a false one.
#pragma once

#include "launcher/workload/executor.h"

namespace allocswap {

// With the input's values in place of {NAME}.
std::string expand_input(std::string text, const Input& input);
Variant expand_input(Variant variant, const Input& input);

class EachInput : public Executor {
 public:
  // Each input has an executor of its own, which must outlive this one.
  EachInput(std::vector<Input> inputs, std::vector<Executor*> executors)
      : inputs_(std::move(inputs)), executors_(std::move(executors)) {}

  RunResult run_alone(const Entrant& entrant, Watch watch) override;
  std::vector<RunResult> run_in_lockstep(const std::vector<Entrant>& entrants) override;
  std::vector<RunResult> run_side_by_side(const std::vector<Entrant>& entrants, const LoadPlan& loads,
                                          const std::function<void()>& on_soak) override;
  std::optional<Obstacle> known_obstacle(const Variant& variant) override;
  std::string own_backend(const Variant& variant) override {
    return executors_[0]->own_backend(expand_input(variant, inputs_[0]));
  }
  void begin_round() override {
    for (Executor* executor : executors_) executor->begin_round();
  }
  [[nodiscard]] double clock() const override { return executors_[0]->clock(); }
  void sit_out() override { executors_[0]->sit_out(); }
  [[nodiscard]] double memory_to_spare() const override { return executors_[0]->memory_to_spare(); }
  [[nodiscard]] double processors_allowed() const override { return executors_[0]->processors_allowed(); }

 private:
  using Run = std::function<std::vector<RunResult>(Executor&, const std::vector<Entrant>&)>;

  std::vector<RunResult> run_on_each(std::vector<Entrant> entrants, const Run& run);

  std::vector<Input> inputs_;
  std::vector<Executor*> executors_;
};

}  // namespace allocswap
